"""Minimization of the information ratio over action distributions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import ArrayLike

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.numerics.convex_hull import compute_lower_hull, compute_slope
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    check_argument,
    check_label_order,
    validate_distribution,
    validate_float_array,
    validate_number,
)

# A smaller relative difference between two regrets or two gains is rounding error.
_TIE_TOLERANCE = 1e-10
_MAX_PRICE = 1e200  # stands in for infinity, whose product with a gain of 0 is undefined


class RatioSolution[P](NamedTuple):
    """A minimizer of the information ratio.

    Attributes:
        probabilities: The action distribution, or a list with one distribution per context.
        ratio: The minimum information ratio.
    """

    probabilities: P
    ratio: float


class RatioWorkspace(NamedTuple):
    """The buffers and the solution of `minimize_ratio_into`.

    Context c plays `vertices[vertex_indices[c]]` with probability 1 − `mixing_weights[c]`, and
    otherwise the next entry of `vertices`.

    Attributes:
        vertices: Each context's lower-hull vertices, as indices into its action set. They start
            at the context's row offset.
        vertex_indices: Index into `vertices` of each context's solution, shape (contexts,).
        mixing_weights: Probability of the next vertex, shape (contexts,).
        edge_order: Indices of the hull edges of all contexts, by increasing slope.
        edge_slopes: Regret per unit of gain along each edge.
        edge_contexts: Context of each edge.
    """

    vertices: IntArray
    vertex_indices: IntArray
    mixing_weights: FloatArray
    edge_order: IntArray
    edge_slopes: FloatArray
    edge_contexts: IntArray


@register_jitable
def allocate_ratio_workspace(entry_count: int, context_count: int) -> RatioWorkspace:
    """Return a workspace for `context_count` action sets of total size `entry_count`."""
    return RatioWorkspace(
        vertices=np.zeros(entry_count, np.int64),
        vertex_indices=np.zeros(context_count, np.int64),
        mixing_weights=np.zeros(context_count),
        edge_order=np.zeros(entry_count, np.int64),
        edge_slopes=np.zeros(entry_count),
        edge_contexts=np.zeros(entry_count, np.int64),
    )


@jit_inline
def compute_information_ratio(regret: float, gain: float, power: float, slack: float) -> float:
    """Return max(0, `regret` − `slack`)^`power` / `gain`, with 0/0 defined as 0."""
    excess = max(regret - slack, 0.0)
    numerator = excess * excess if power == 2 else excess**power
    if numerator == 0:
        return 0.0
    return numerator / gain if gain > 0 else math.inf


@jit_inline
def compute_price(regret: float, gain: float, power: float, slack: float) -> float:
    """Return the slope below which more gain lowers the ratio at this `regret` and `gain`.

    It is (`regret` − `slack`) / (`power`·`gain`), limited to a finite value that is not negative.
    """
    return min((regret - slack) / (power * gain), _MAX_PRICE) if regret > slack else 0.0


@jit_inline
def compute_optimal_step(
    regret: float, gain: float, slope: float, power: float, slack: float
) -> float:
    """Return the s that minimizes (`regret` + `slope`·s − `slack`)^`power` / (`gain` + s)."""
    return ((regret - slack) / slope - power * gain) / (power - 1)


@jit_kernel
def minimize_ratio_into(
    regret: FloatArray,
    gain: FloatArray,
    starts: IntArray,
    stops: IntArray,
    weights: FloatArray,
    first_context: int,
    stop_context: int,
    power: float,
    slack: float,
    out: RatioWorkspace,
) -> float:
    """Minimize the marginal information ratio of a range of contexts (Hao et al., equation 4.3).

    The attainable (mean gain, mean regret) pairs form the weighted Minkowski sum of the contexts'
    convex hulls, whose edges are the hulls' edges sorted by slope. The search traverses them from
    the greedy policy while the ratio decreases. With one context, this is Algorithm 1 of Russo
    and Van Roy.

    Args:
        regret: Expected regret of each action of each context, concatenated.
        gain: Information gain, in the same layout.
        starts: Offset of each context in `regret` and `gain`, shape (contexts,).
        stops: Exclusive end of each context in them.
        weights: Probability of each context. Ignored if the range has one context.
        first_context: Start of the range.
        stop_context: Exclusive end of the range.
        power: Exponent of the regret, greater than 1.
        slack: Amount subtracted from the mean regret.
        out: Receives the minimizing distributions.

    Returns:
        The minimum ratio.
    """
    is_single_context = stop_context - first_context == 1
    mean_regret = mean_gain = 0.0
    edge_count = 0
    for context in range(first_context, stop_context):
        start, stop = starts[context], stops[context]
        vertices = out.vertices[start:stop]
        vertex_count = compute_lower_hull(regret[start:stop], gain[start:stop], vertices)
        weight = 1.0 if is_single_context else weights[context]
        mean_regret += weight * regret[start + vertices[0]]
        mean_gain += weight * gain[start + vertices[0]]
        out.vertex_indices[context] = start
        out.mixing_weights[context] = 0.0
        for i in range(vertex_count - 1):
            source, target = start + vertices[i], start + vertices[i + 1]
            out.edge_slopes[edge_count] = compute_slope(regret, gain, source, target)
            out.edge_order[edge_count] = edge_count
            out.edge_contexts[edge_count] = context
            edge_count += 1
    if not is_single_context:
        sort_by_key(out.edge_slopes, out.edge_order[:edge_count])

    for edge in out.edge_order[:edge_count]:
        slope = out.edge_slopes[edge]
        optimal_step = compute_optimal_step(mean_regret, mean_gain, slope, power, slack)
        if not optimal_step > 0:
            break
        context = out.edge_contexts[edge]
        source = starts[context] + out.vertices[out.vertex_indices[context]]
        target = starts[context] + out.vertices[out.vertex_indices[context] + 1]
        weight = 1.0 if is_single_context else weights[context]
        max_step = weight * (gain[target] - gain[source])
        mixing_weight = optimal_step / max_step if optimal_step < max_step else 1.0
        mean_regret += mixing_weight * weight * (regret[target] - regret[source])
        mean_gain += mixing_weight * max_step
        if mixing_weight < 1:
            out.mixing_weights[context] = mixing_weight
            break
        out.vertex_indices[context] += 1
    return compute_information_ratio(mean_regret, mean_gain, power, slack)


@jit_kernel
def write_distribution(
    regret: FloatArray, gain: FloatArray, solution: RatioWorkspace, context: int, out: FloatArray
) -> None:
    """Write one context's minimizer, dividing each vertex's weight among the actions tied there.

    Args:
        regret: Expected regret of the context's actions.
        gain: Their information gain.
        solution: The output of `minimize_ratio_into`.
        context: Index of the context.
        out: Receives the probability of each of those actions.
    """
    mixing_weight = solution.mixing_weights[context]
    for i in range(len(regret)):
        out[i] = 0.0
    for endpoint in range(2 if mixing_weight else 1):
        vertex = solution.vertices[solution.vertex_indices[context] + endpoint]
        vertex_regret = regret[vertex]
        vertex_gain = gain[vertex]
        tie_count = 0
        for i in range(len(regret)):
            tie_count += _is_close(regret[i], vertex_regret) & _is_close(gain[i], vertex_gain)
        probability = (mixing_weight if endpoint else 1 - mixing_weight) / tie_count
        if tie_count == 1:
            out[vertex] += probability
            continue
        for i in range(len(regret)):
            is_tied = _is_close(regret[i], vertex_regret) & _is_close(gain[i], vertex_gain)
            out[i] += probability * is_tied


@jit_inline
def _is_close(value: float, reference: float) -> bool:
    return abs(value - reference) <= _TIE_TOLERANCE * reference


def check_ratio_parameters(power: float, slack: float) -> None:
    """Raise ValueError unless `power` > 1 and `slack` ≥ 0, and both are finite."""
    check_argument(validate_number("power", power) > 1, f"power must be above 1; got {power}")
    validate_number("slack", slack, 0)


def minimize_ratio(
    regret: ArrayLike, gain: ArrayLike, power: float = 2, slack: float = 0
) -> RatioSolution[FloatArray]:
    """Minimize max(0, π·regret − slack)^power / π·gain over action distributions π.

    The minimizer mixes at most two points, and actions that tie at one share its probability. It
    is greedy if the minimum regret is at most `slack`, or if every gain is zero.

    Compiled code can call this function too, on float arrays.

    Args:
        regret: Non-negative expected regret of each action, shape (actions,).
        gain: Non-negative information gain of each action, shape (actions,).
        power: Exponent of the regret, greater than 1.
        slack: Non-negative amount subtracted from the expected regret.

    Returns:
        The minimizer `probabilities`, shape (actions,), and its `ratio`.

    Raises:
        ValueError: If a value is out of range or not finite, or the shapes differ.
    """
    row = _validate_regret_and_gain("regret", regret, "gain", gain)
    solution = _solve_contexts([row], np.ones(1), power, slack)
    return RatioSolution(solution.probabilities[0], solution.ratio)


@overload(minimize_ratio, strict=False)
def _compile_minimize_ratio(regret: Any, gain: Any, power: Any = 2, slack: Any = 0) -> Any:
    def minimize_in_compiled_code(regret: Any, gain: Any, power: Any = 2, slack: Any = 0) -> Any:
        if len(regret) != len(gain) or not len(regret):
            raise ValueError("regret and gain must have the same positive length")
        if not (1 < power < math.inf and 0 <= slack < math.inf):
            raise ValueError("power must be above 1, and slack must not be negative")
        count = len(regret)
        regrets, gains, probabilities = np.zeros(count), np.zeros(count), np.zeros(count)
        for action in range(count):
            if not (-1e-9 <= regret[action] < math.inf and -1e-9 <= gain[action] < math.inf):
                raise ValueError("regret and gain must be finite and must not be negative")
            regrets[action] = regret[action] * (regret[action] > 0)
            gains[action] = gain[action] * (gain[action] > 0)
        workspace = allocate_ratio_workspace(count, 1)
        starts, stops = np.zeros(1, np.int64), np.zeros(1, np.int64)
        stops[0] = count
        ratio = minimize_ratio_into(
            regrets,
            gains,
            starts,
            stops,
            probabilities,  # as `weights`, which is not read if there is one context
            0,
            1,
            float(power),
            float(slack),
            workspace,
        )
        write_distribution(regrets, gains, workspace, 0, probabilities)
        return RatioSolution(probabilities, ratio)

    return minimize_in_compiled_code


def minimize_marginal_ratio(
    regrets: Sequence[ArrayLike],
    gains: Sequence[ArrayLike],
    weights: ArrayLike,
    power: float = 2,
    slack: float = 0,
) -> RatioSolution[list[FloatArray]]:
    """Minimize the information ratio of expectations over contexts (Hao et al., equation 4.3).

    The objective is max(0, E[π[c]·regrets[c]] − slack)^power / E[π[c]·gains[c]], where context c
    has probability `weights[c]`. The minimizer randomizes in at most one context.

    Args:
        regrets: For each context, the non-negative expected regret of each of its actions.
            Contexts may have different numbers of actions.
        gains: Non-negative information gains, with the same shapes as `regrets`.
        weights: Probability of each context, shape (contexts,).
        power: Exponent of the regret, greater than 1.
        slack: Non-negative amount subtracted from the expected regret.

    Returns:
        The minimizer `probabilities`, a list with one distribution per context, and its `ratio`.

    Raises:
        ValueError: If a value is out of range or not finite, the shapes differ, or `weights` is
            not a distribution.
    """
    context_weights = validate_distribution("weights", weights, None)
    context_count = len(context_weights)
    for name, values in ("regrets", regrets), ("gains", gains):
        actual = len(values) if hasattr(values, "__len__") else type(values).__name__
        check_argument(
            actual == context_count,
            f"{name} must have a row for each of the {context_count} weights; got {actual}",
        )
    rows = [
        _validate_regret_and_gain(f"regrets[{c}]", regrets[c], f"gains[{c}]", gains[c])
        for c in range(context_count)
    ]
    return _solve_contexts(rows, context_weights, power, slack)


def _validate_regret_and_gain(
    regret_name: str, regret: ArrayLike, gain_name: str, gain: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Return both as arrays of equal length, with negative rounding errors clipped to 0."""
    check_label_order(**{regret_name: (regret, 0), gain_name: (gain, 0)})
    regret_array = validate_float_array(regret_name, regret, None)
    gain_array = validate_float_array(gain_name, gain, len(regret_array))
    for name, values in (regret_name, regret_array), (gain_name, gain_array):
        if (minimum := values.min()) < 0:
            tolerance = 1e-9 * max(1, values.max())
            check_argument(minimum >= -tolerance, f"{name} must not be negative; got {minimum:g}")
            values.clip(min=0, out=values)
    return regret_array, gain_array


def _solve_contexts(
    rows: list[tuple[FloatArray, FloatArray]], weights: FloatArray, power: float, slack: float
) -> RatioSolution[list[FloatArray]]:
    """Run `minimize_ratio_into` on one (regret, gain) pair of arrays per context."""
    check_ratio_parameters(power, slack)
    regret, gain = map(np.concatenate, zip(*rows, strict=True))
    action_counts = [len(context_regret) for context_regret, _ in rows]
    starts = np.cumsum([0, *action_counts])
    workspace = allocate_ratio_workspace(len(regret), len(rows))
    ratio = minimize_ratio_into(
        regret,
        gain,
        starts[:-1],
        starts[1:],
        weights,
        0,
        len(rows),
        float(power),
        float(slack),
        workspace,
    )
    distributions = [np.zeros(action_count) for action_count in action_counts]
    for context, (row, probabilities) in enumerate(zip(rows, distributions, strict=True)):
        write_distribution(*row, workspace, context, probabilities)
    return RatioSolution(distributions, ratio)

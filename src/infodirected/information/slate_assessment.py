"""Regret and gain for slates of m independent arms with semi-bandit feedback.

Let tᵢ be the density of the m-th largest mean among the arms other than i. Arm i is in the best
slate with probability pᵢ = ∫(1 − Fᵢ)tᵢ, and by Stein's identity its mean has the covariance
cᵢ = τᵢ∫fᵢtᵢ with that event. Its gain is the variance of its mean given the event,

    gᵢ = cᵢ² / (pᵢ(1 − pᵢ)),

which is at most the variance gain about the whole best slate. A slate's gain is the sum over its
arms. The Poisson binomial recurrence over the arms before and after i gives every tᵢ in O(dm).
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import Assessment, AssessmentQuery
from infodirected.information.independent_arms import (
    IndependentArms,
    compute_mean,
    estimate_aliasing,
)
from infodirected.information.quadrature_grid import (
    MAX_NODES,
    compute_required_step,
    get_row_start,
    measure_grid,
    tabulate_grid,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    load_lanes,
    reduce_any,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float32,
)
from infodirected.numerics.maxima import find_order_statistic
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import check_limit

MAX_SLATE_ENTRIES = 2 * 10**6  # arms × slate size
_NEW_GRID_TOLERANCE = 1e-3
_REUSED_GRID_TOLERANCE = 3e-3
_MAX_MASS_ERROR = 3e-5  # of any tᵢ
_NEGLIGIBLE_PROBABILITY = 1e-13
_FLOOR = 1e-25  # keeps subnormal numbers, which are slow, out of the recurrence


class SlateWorkspace(NamedTuple):
    """Buffers for `SlateMethods`. Those with a last axis of `LANE_COUNT` hold one block of nodes.

    Attributes:
        slate_size: m.
        prefixes: For each i, the probability that k earlier arms exceed z, and the density of the
            (k + 1)-th largest of them. Shape (arms + 1, m + 1, 2, LANE_COUNT).
        suffix: The same for the later arms, for the current i.
        survivals: 1 − Fᵢ, shape (arms, LANE_COUNT).
        sums: The integrals of pᵢ, 1 − pᵢ and cᵢ, shape (arms, 3, LANE_COUNT).
        values: A value for each arm, shape (arms,).
        heap: Shape (m + 1,).
        order: The offered arms by decreasing mean.
        representatives: One arm of each posterior among those with equal means.
    """

    slate_size: int
    prefixes: np.ndarray
    suffix: np.ndarray
    survivals: np.ndarray
    sums: np.ndarray
    values: FloatArray
    heap: FloatArray
    order: IntArray
    representatives: IntArray


class SlateArms(IndependentArms, Protocol):
    """A state of independent arms that has a `SlateWorkspace`."""

    @property
    def extra_workspace(self) -> SlateWorkspace:
        """The buffers of this module."""

    def compute_survival(self, arm: int, node: int) -> Lanes:
        """Return 1 − F of `arm` in single precision, on the block that starts at `node`."""


def allocate_slate_workspace(arm_count: int, slate_size: int) -> SlateWorkspace:
    """Return the buffers for `slate_size` of `arm_count` arms, or raise ValueError if too many."""
    check_limit("the number of arms × slate_size", arm_count * slate_size, MAX_SLATE_ENTRIES)
    counts_shape = slate_size + 1, 2, LANE_COUNT
    return SlateWorkspace(
        slate_size=slate_size,
        prefixes=allocate_aligned(arm_count + 1, *counts_shape, dtype=np.float32),
        suffix=allocate_aligned(*counts_shape, dtype=np.float32),
        survivals=allocate_aligned(arm_count, LANE_COUNT, dtype=np.float32),
        sums=allocate_aligned(arm_count, 3, LANE_COUNT, dtype=np.float32),
        values=np.zeros(arm_count),
        heap=np.zeros(slate_size + 1),
        order=np.zeros(arm_count, np.int64),
        representatives=np.zeros(arm_count, np.int64),
    )


class SlateMethods:
    """The methods that make a state of independent arms assess slates."""

    def assess_into(self: Any, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the values of the arms of `query` to `out`. `rng` is unused.

        `p_best` is pᵢ. `regret` is the best slate's expected mean reward less the arm's, so a
        slate's regret is the mean over its arms.
        """
        has_choice = len(query.offered) > self.extra_workspace.slate_size
        is_tabulated = self.grid_context[0] == query.context and not query.is_restricted
        refinement = 0.0  # 0 while the existing grid is reused
        while has_choice:
            if is_tabulated:
                tolerance = _NEW_GRID_TOLERANCE if refinement else _REUSED_GRID_TOLERANCE
                if _integrate_arms(self, query.offered) <= tolerance:
                    break
                if refinement and self.grid.parameters[0].node_count == MAX_NODES:
                    break
            refinement = 1.5 * refinement if refinement else 1.0
            _build_grid(self, query.offered, refinement)
            is_tabulated = True
            self.grid_context[0] = -1 if query.is_restricted else query.context
        _write_assessment(self, query.offered, has_choice, out)

    def find_boundary_arm(self: Any, scores: FloatArray, offered: IntArray) -> int:
        """Return an `offered` arm with the m-th largest of `scores`."""
        workspace = self.extra_workspace
        score = find_order_statistic(scores, offered, workspace.heap[: workspace.slate_size])
        boundary_arm = offered[0]
        for arm in offered:
            boundary_arm = arm if scores[arm] == score else boundary_arm
        return boundary_arm

    def find_boundary_means(self: Any, offered: IntArray) -> tuple[float, float]:
        """Return the m-th and the (m + 1)-th largest mean of the `offered` arms."""
        workspace = self.extra_workspace
        for arm in offered:
            workspace.values[arm] = compute_mean(self, arm)
        return _find_value(workspace, offered, 0), _find_value(workspace, offered, 1)


@jit_inline
def _find_value(workspace: SlateWorkspace, offered: IntArray, extra_rank: int) -> float:
    """Return the (m + `extra_rank`)-th largest of `values[offered]`, or −inf if there is none."""
    heap = workspace.heap[: workspace.slate_size + extra_rank]
    return find_order_statistic(workspace.values, offered, heap)


@jit_function
def _build_grid(arms: SlateArms, offered: IntArray, refinement: float) -> None:
    """Place nodes over the support of every tᵢ, densest at the arms near the slate's boundary."""
    workspace = arms.extra_workspace
    parameters = arms.grid.parameters[0]
    for arm in offered:
        workspace.values[arm] = arms.compute_lower_limit(arm)
    parameters.lower_limit = _find_value(workspace, offered, 1)
    for arm in offered:
        workspace.values[arm] = arms.compute_upper_limit(arm)
    parameters.upper_limit = _find_value(workspace, offered, 0)
    for arm in offered:
        workspace.values[arm] = arms.compute_center_and_width(arm)[0]
    lower, upper = _find_value(workspace, offered, 1), _find_value(workspace, offered, 0)
    parameters.scale = required_step = math.inf
    for has_center in (False, True):
        for arm in offered:
            center, width = arms.compute_center_and_width(arm)
            if lower - 3 * width <= center <= upper + 3 * width:
                if has_center:
                    step = compute_required_step(parameters, center, width)
                    required_step = min(required_step, step)
                elif 4 * width < parameters.scale:
                    parameters.center = center
                    parameters.scale = 4 * width
    u_min, u_max, block_count = measure_grid(parameters, min(required_step, 0.25), refinement)
    tabulate_grid(arms, offered, u_min, u_max, block_count)
    # No update invalidates this grid. The checks on the integrals decide when to rebuild it.
    parameters.lower_limit = parameters.upper_limit = math.inf


@jit_function
def _integrate_arms(arms: SlateArms, offered: IntArray) -> float:
    """Write `sums`; return the aliasing estimate, or inf if the grid misses any of the mass."""
    workspace = arms.extra_workspace
    grid = arms.grid
    node_count = grid.parameters[0].node_count
    for i in range(len(offered)):
        for integral in range(3):
            store_lanes(workspace.sums, (i, integral, 0), to_float32(0.0))
    center_node = 0
    while center_node + LANE_COUNT < node_count and grid.offset[center_node + LANE_COUNT] < 0:
        center_node += LANE_COUNT
    # Go down from the center and then up, each time until the remaining mass is negligible.
    node, direction = center_node, -LANE_COUNT
    covariances = to_float32(0.0)
    is_covered = True
    while True:
        is_lowest, is_highest = _count_earlier_arms(arms, offered, node)
        covariances += _count_later_arms(arms, offered, node)
        is_last = is_lowest if direction < 0 else is_highest
        node += direction
        if is_last or not 0 <= node < node_count:
            is_covered &= is_last
            if direction > 0:
                break
            node, direction = center_node + LANE_COUNT, LANE_COUNT
            if node == node_count:
                break
    for i in range(len(offered)):
        mass = load_lanes(workspace.sums, (i, 0, 0)) + load_lanes(workspace.sums, (i, 1, 0))
        is_covered &= abs(reduce_sum(mass) - 1) < _MAX_MASS_ERROR
    return estimate_aliasing(covariances) if is_covered else math.inf


@jit_inline
def _load_arm(arms: SlateArms, arm: int, node: int) -> tuple[Lanes, Lanes]:
    """Return F and f·dz of `arm`."""
    index = get_row_start(arms.grid, arm) + node
    cdf = load_lanes(arms.grid.cdf, index)
    return cdf, cdf * load_lanes(arms.grid.hazard, index)


@jit_inline
def _clear_counts(counts: np.ndarray) -> None:
    for k in range(len(counts)):
        store_lanes(counts, (k, 0, 0), to_float32(1.0 if k == 0 else 0.0))
        store_lanes(counts, (k, 1, 0), to_float32(0.0))


@jit_inline
def _add_arm(
    counts: np.ndarray, cdf: Lanes, survival: Lanes, density: Lanes, out: np.ndarray
) -> None:
    """Write to `out` the `counts` of one more arm. They may be the same array."""
    fewer = fewer_density = to_float32(0.0)
    for k in range(len(counts)):
        probability, order_density = load_lanes(counts, (k, 0, 0)), load_lanes(counts, (k, 1, 0))
        store_lanes(out, (k, 0, 0), probability * cdf + (fewer * survival + _FLOOR))
        own_density = probability * density + _FLOOR
        store_lanes(out, (k, 1, 0), order_density * cdf + (fewer_density * survival + own_density))
        fewer, fewer_density = probability, order_density


@jit_inline
def _count_earlier_arms(arms: SlateArms, offered: IntArray, node: int) -> tuple[bool, bool]:
    """Write `prefixes` on one block. Return whether no mass lies below it, and whether above."""
    workspace = arms.extra_workspace
    prefixes = workspace.prefixes
    _clear_counts(prefixes[0])
    for i in range(len(offered)):
        cdf, density = _load_arm(arms, offered[i], node)
        survival = arms.compute_survival(offered[i], node)
        store_lanes(workspace.survivals, (i, 0), survival)
        _add_arm(prefixes[i], cdf, survival, density, prefixes[i + 1])
    counts = prefixes[len(offered)]
    size = workspace.slate_size
    fewer = to_float32(0.0)
    for k in range(size):
        fewer += load_lanes(counts, (k, 0, 0))
    density = load_lanes(counts, (size - 1, 1, 0)) + load_lanes(counts, (size, 1, 0))
    is_lowest = reduce_any(fewer + load_lanes(counts, (size, 0, 0)) < _NEGLIGIBLE_PROBABILITY)
    return is_lowest, reduce_any(
        select_lanes(fewer > 0.999, density, 1.0) < _NEGLIGIBLE_PROBABILITY
    )


@jit_inline
def _count_later_arms(arms: SlateArms, offered: IntArray, node: int) -> Lanes:
    """Add one block to `sums`, and return its part of Σ fᵢtᵢ."""
    workspace = arms.extra_workspace
    size = workspace.slate_size
    suffix = workspace.suffix[:size]
    sums = workspace.sums
    inverse_spacing = to_float32(
        arms.grid.parameters[0].scale / load_lanes(arms.grid.spacing, node)
    )
    _clear_counts(suffix)
    covariances = to_float32(0.0)
    for step in range(len(offered)):
        i = max(len(offered) - 1 - step, 0)  # lets LLVM remove the handling of negative indices
        prefix = workspace.prefixes[i]
        earlier = later = to_float32(_FLOOR)
        for k in range(size):
            other = max(size - 1 - k, 0)
            earlier += load_lanes(prefix, (other, 1, 0)) * load_lanes(suffix, (k, 0, 0))
            later += load_lanes(prefix, (other, 0, 0)) * load_lanes(suffix, (k, 1, 0))
        threshold_density = earlier + later
        cdf, density = _load_arm(arms, offered[i], node)
        survival = load_lanes(workspace.survivals, (i, 0))
        covariances += density * inverse_spacing * threshold_density
        for integral in range(3):
            factor = (survival, cdf, density * inverse_spacing)[integral]
            index = i, integral, 0
            store_lanes(sums, index, load_lanes(sums, index) + factor * threshold_density)
        _add_arm(suffix, cdf, survival, density, suffix)
    return covariances


@jit_inline
def _write_assessment(
    arms: SlateArms, offered: IntArray, has_choice: bool, out: Assessment
) -> None:
    workspace = arms.extra_workspace
    size = workspace.slate_size
    order = workspace.order[: len(offered)]
    for i in range(len(offered)):
        order[i] = i
        workspace.values[i] = -compute_mean(arms, offered[i])
    sort_by_key(workspace.values, order)
    boundary_mean = -workspace.values[order[size - 1]]
    # The greedy slate's regret, as a sum of terms that all vanish with the probability of a swap.
    greedy_regret = greedy_mean = 0.0
    class_count = 0
    for rank in range(len(order)):
        arm = offered[order[rank]]
        mean, tau = arms.compute_mean_and_tau(arm)
        if rank and workspace.values[order[rank - 1]] != -mean:
            class_count = 0
        # Equal posteriors share one arm's integrals, so that rounding does not break their tie.
        index = 0
        while index < class_count:
            if arms.compute_mean_and_tau(offered[workspace.representatives[index]])[1] == tau:
                break
            index += 1
        if index == class_count:
            workspace.representatives[index] = order[rank]
            class_count += 1
        inside, outside, covariance = 1.0, 0.0, 0.0
        if has_choice:
            sums = workspace.sums[workspace.representatives[index]]
            inside = float(reduce_sum(load_lanes(sums, (0, 0))))
            outside = float(reduce_sum(load_lanes(sums, (1, 0))))
            inside, outside = inside / (inside + outside), outside / (inside + outside)
            covariance = tau * reduce_sum(load_lanes(sums, (2, 0))) / arms.grid.parameters[0].scale
        is_resolved = inside * outside > _NEGLIGIBLE_PROBABILITY
        gain = covariance * covariance / (inside * outside) if is_resolved else 0.0
        out.gain[arm] = gain * arms.compute_gain_weight(arm)
        out.p_best[arm] = inside
        greedy_regret += covariance + (-outside if rank < size else inside) * (mean - boundary_mean)
        greedy_mean += mean * (rank < size)
    for arm in offered:
        out.regret[arm] = max(greedy_regret, 0.0) / size + (
            greedy_mean / size - compute_mean(arms, arm)
        )

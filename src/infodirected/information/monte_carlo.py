"""Monte Carlo regret and gain from posterior draws: Algorithm 3 of Russo and Van Roy (2014)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from infodirected.core.assessment import (
    VARIANCE_GAIN,
    Assessment,
    AssessmentQuery,
    allocate_assessment,
    build_query,
    check_output_length,
)
from infodirected.core.contexts import build_feedback_structure
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.sorting import sort_by_key
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_limit, validate_float_array

MAX_ACTIONS = 20_000
_HASH_MULTIPLIER = 1_000_003
_HASH_MASK = 2**40 - 1  # keeps a hash times the multiplier within int64
_SINGLE_GROUP_TOLERANCE = 1e-9


class MonteCarloWorkspace(NamedTuple):
    """Buffers for `assess_table`, which sums the draws that have the same set of optimal actions.

    Attributes:
        mean: Sample mean of each arm's mean reward, of shape (actions,).
        variance: Sample variance of each arm's mean reward, of shape (actions,).
        squared_shares: For each action, the sum of the squares of its shares of the draws.
        row_total: Workspace for a sum of rows, or one row's weights, of shape (actions,).
        action_rows: The row of the draws in which only this action is optimal, or −1.
        max_rewards: The optimal reward of each draw, of shape (draws,).
        tie_hashes: A hash of the optimal actions of each draw that has several.
        tied_draws: The indices of those draws.
        row_draws: One draw of each row that has several optimal actions, of shape (draws,).
        deviation_sums: A row for each set of optimal actions: the sum of its draws' deviations
            from `mean`, divided by the sizes of the sample and the set. Shape (draws, actions).
    """

    mean: FloatArray
    variance: FloatArray
    squared_shares: FloatArray
    row_total: FloatArray
    action_rows: IntArray
    max_rewards: FloatArray
    tie_hashes: FloatArray
    tied_draws: IntArray
    row_draws: IntArray
    deviation_sums: FloatMatrix


def allocate_monte_carlo_workspace(draw_count: int, action_count: int) -> MonteCarloWorkspace:
    """Return a workspace for `draw_count` draws of `action_count` actions."""
    return MonteCarloWorkspace(
        mean=np.zeros(action_count),
        variance=np.zeros(action_count),
        squared_shares=np.empty(action_count),
        row_total=np.empty(action_count),
        action_rows=np.empty(action_count, np.int64),
        max_rewards=np.empty(draw_count),
        tie_hashes=np.empty(draw_count),
        tied_draws=np.empty(draw_count, np.int64),
        row_draws=np.empty(draw_count, np.int64),
        deviation_sums=np.empty((draw_count, action_count)),  # unused rows occupy no memory
    )


def assess_draws(mean_rewards: ArrayLike) -> Assessment:
    """Estimate each action's regret, variance gain and probability of being optimal.

    This is Algorithm 3 of Russo and Van Roy (2014), with no bias correction. For mean rewards μ and
    optimal action A*, regret[a] = E[μ(A*) − μ(a)] and gain[a] = Var E[μ(a) | A*].

    Actions that tie for optimal in a draw share its weight equally. Events of probability below
    about 1/draws are not sampled: if one action is optimal in every draw, every gain is 0.

    Args:
        mean_rewards: Posterior draws of the mean rewards, of shape (draws, actions).

    Returns:
        An `Assessment` whose `regret`, `gain` and `p_best` have shape (actions,).

    Raises:
        ValueError: If `mean_rewards` is not a nonempty matrix of finite numbers, or has more than
            20,000 columns.
    """
    draws = validate_float_array("mean_rewards", mean_rewards, None, None)
    action_count = draws.shape[1]
    check_limit("the number of actions in mean_rewards", action_count, MAX_ACTIONS)
    query = build_query(build_feedback_structure(action_count), 0, VARIANCE_GAIN, True, 0)
    out = allocate_assessment(action_count)
    assess_table(draws, query, False, allocate_monte_carlo_workspace(*draws.shape), out)
    return Assessment(*(column[:action_count] for column in out))


@jit_kernel
def assess_table(
    draws: FloatArray,
    query: AssessmentQuery,
    unbiased: bool,
    workspace: MonteCarloWorkspace,
    out: Assessment,
) -> None:
    """Estimate regret, variance gain and `p_best` from posterior draws.

    The gain is Var E[mean reward | optimal action]. If `query.gain_type.targets_policy`, it is
    Var(mean reward): a sample has about one draw for each optimal policy, so the parameter is used
    as the target instead of the policy.

    Args:
        draws: Posterior draws of the mean rewards, of shape (draws, actions).
        query: The action set, the range of arms and the target.
        unbiased: Whether to subtract the variance of the conditional means that is due to sampling
            error, as in an analysis of variance. Algorithm 3 counts it as gain, which inflates the
            gain severalfold if each optimal action has few draws.
        workspace: Buffers, which are overwritten.
        out: Receives `regret` and `p_best` for the action set, and `gain` for the range of arms.
    """
    draw_count = len(draws)
    offered = query.offered
    arm_slice = slice(query.first_arm, query.stop_arm)
    mean = workspace.mean[arm_slice]
    variance = workspace.variance[arm_slice]
    for arm in range(len(mean)):
        mean[arm] = variance[arm] = out.gain[query.first_arm + arm] = 0.0
    for action in offered:
        out.p_best[action] = workspace.squared_shares[action] = 0.0
        workspace.action_rows[action] = -1
    for draw in range(draw_count):
        add_scaled(1 / draw_count, draws[draw, arm_slice], mean)
    greedy_action = find_greedy_action(workspace.mean, offered)

    row_count = tied_count = 0
    greedy_regret = 0.0
    for draw in range(draw_count):
        max_reward = -math.inf
        optimal_action = 0
        is_tied = False
        for action in offered:
            if draws[draw, action] >= max_reward:
                is_tied = draws[draw, action] == max_reward
                max_reward = draws[draw, action]
                optimal_action = action
        workspace.max_rewards[draw] = max_reward
        greedy_regret += (max_reward - draws[draw, greedy_action]) / draw_count
        rewards = draws[draw, arm_slice]
        for arm in range(len(mean)):
            variance[arm] += (rewards[arm] - mean[arm]) ** 2 * (1 / draw_count)
        if is_tied:
            workspace.tied_draws[tied_count] = draw
            tied_count += 1
            continue
        out.p_best[optimal_action] += 1 / draw_count
        workspace.squared_shares[optimal_action] += 1
        if workspace.action_rows[optimal_action] < 0:
            workspace.action_rows[optimal_action] = row_count
            fill_zeros(workspace.deviation_sums[row_count, : len(mean)])
            row_count += 1
        sums = workspace.deviation_sums[workspace.action_rows[optimal_action]]
        _add_deviations(1 / draw_count, rewards, mean, sums)

    first_tied_row = row_count
    row_count, member_count = _sum_tied_draws(draws, query, tied_count, row_count, workspace, out)
    # Ties can make every action optimal in some draw, and summing by action would be quadratic.
    if member_count <= (row_count - first_tied_row) * row_count:
        _sum_gains_by_action(draws, query, first_tied_row, row_count, workspace, out)
    else:
        _sum_gains_by_row(draws, query, first_tied_row, row_count, workspace, out)

    group_count = 0.0
    for action in offered:
        gap = workspace.mean[greedy_action] - workspace.mean[action]
        out.regret[action] = greedy_regret + gap
        if out.p_best[action]:
            group_count += workspace.squared_shares[action] / (out.p_best[action] * draw_count)
    finalize_gains(query, workspace.variance, group_count, draw_count, unbiased, out.gain)


@jit_inline
def find_greedy_action(means: FloatArray, offered: IntArray) -> int:
    """Return the first action of `offered` that has the maximum entry of `means`."""
    greedy_action = offered[0]
    for action in offered:
        if means[action] > means[greedy_action]:
            greedy_action = action
    return greedy_action


@jit_inline
def compute_bias_factor(group_count: float, draw_count: int) -> float:
    """Return the bias per unit of within-group variance, at `group_count` and `draw_count`."""
    freedom = draw_count - group_count
    return (group_count - 1) / freedom if freedom > 0.5 else 0.0


@jit_inline
def finalize_gains(
    query: AssessmentQuery,
    variance: FloatArray,
    group_count: float,
    draw_count: int,
    unbiased: bool,
    gain: FloatArray,
) -> None:
    """Convert each arm's variance between groups of draws to the gain that `query` asks for.

    Args:
        query: The range of arms and the target.
        variance: Each arm's variance over all draws.
        group_count: The sum over the optimal actions of Σ share² / Σ share, where a draw with n
            optimal actions gives each the share 1/n. Without ties, it is the number of actions.
        draw_count: Number of draws.
        unbiased: As in `assess_table`.
        gain: The variances between groups, which are replaced by the gains.
    """
    bias_factor = compute_bias_factor(group_count, draw_count) if unbiased else 0.0
    for arm in range(query.first_arm, query.stop_arm):
        if query.gain_type.targets_policy:
            gain[arm] = variance[arm]
        elif group_count < 1 + _SINGLE_GROUP_TOLERANCE:
            gain[arm] = 0.0
        else:
            gain[arm] = max(gain[arm] - bias_factor * (variance[arm] - gain[arm]), 0.0)


@jit_inline
def _add_deviations(weight: float, rewards: FloatArray, mean: FloatArray, sums: FloatArray) -> None:
    for arm in range(len(mean)):
        sums[arm] += weight * (rewards[arm] - mean[arm])


@jit_inline
def _add_products(weight: float, left: FloatArray, right: FloatArray, out: FloatArray) -> None:
    for arm in range(len(out)):
        out[arm] += weight * left[arm] * right[arm]


@jit_inline
def _is_optimal(draws: FloatMatrix, workspace: MonteCarloWorkspace, draw: int, action: int) -> bool:
    return draws[draw, action] == workspace.max_rewards[draw]


@jit_inline
def _sum_tied_draws(
    draws: FloatMatrix,
    query: AssessmentQuery,
    tied_count: int,
    row_count: int,
    workspace: MonteCarloWorkspace,
    out: Assessment,
) -> tuple[int, int]:
    """Append a row for each set of tied actions; return the row count and the sets' total size."""
    arm_slice = slice(query.first_arm, query.stop_arm)
    mean = workspace.mean[arm_slice]
    tied_draws = workspace.tied_draws[:tied_count]
    for draw in tied_draws:
        tie_hash = 0
        for action in query.offered:
            if _is_optimal(draws, workspace, draw, action):
                tie_hash = (tie_hash * _HASH_MULTIPLIER + action + 1) & _HASH_MASK
        workspace.tie_hashes[draw] = tie_hash
    sort_by_key(workspace.tie_hashes, tied_draws)
    member_count = 0
    for i in range(tied_count):
        draw = tied_draws[i]
        is_new_set = i == 0
        optimal_count = 0
        for action in query.offered:
            is_optimal = _is_optimal(draws, workspace, draw, action)
            optimal_count += is_optimal
            is_new_set |= is_optimal != _is_optimal(draws, workspace, tied_draws[i - 1], action)
        if is_new_set:
            workspace.row_draws[row_count] = draw
            fill_zeros(workspace.deviation_sums[row_count, : len(mean)])
            row_count += 1
            member_count += optimal_count
        weight = 1 / (optimal_count * len(draws))
        _add_deviations(
            weight, draws[draw, arm_slice], mean, workspace.deviation_sums[row_count - 1]
        )
        for action in query.offered:
            if _is_optimal(draws, workspace, draw, action):
                out.p_best[action] += weight
                workspace.squared_shares[action] += 1 / optimal_count**2
    return row_count, member_count


@jit_inline
def _sum_gains_by_action(
    draws: FloatMatrix,
    query: AssessmentQuery,
    first_tied_row: int,
    row_count: int,
    workspace: MonteCarloWorkspace,
    out: Assessment,
) -> None:
    """Add to the gains, for each action, the squared sum of its rows divided by its `p_best`."""
    gain = out.gain[query.first_arm : query.stop_arm]
    total = workspace.row_total[: len(gain)]
    for action in query.offered:
        if not out.p_best[action]:
            continue
        fill_zeros(total)
        if workspace.action_rows[action] >= 0:
            add_scaled(
                1.0, workspace.deviation_sums[workspace.action_rows[action], : len(gain)], total
            )
        for row in range(first_tied_row, row_count):
            if _is_optimal(draws, workspace, workspace.row_draws[row], action):
                add_scaled(1.0, workspace.deviation_sums[row, : len(gain)], total)
        _add_products(1 / out.p_best[action], total, total, gain)


@jit_inline
def _sum_gains_by_row(
    draws: FloatMatrix,
    query: AssessmentQuery,
    first_tied_row: int,
    row_count: int,
    workspace: MonteCarloWorkspace,
    out: Assessment,
) -> None:
    """Expand the squares of `_sum_gains_by_action` into products of rows that share an action."""
    gain = out.gain[query.first_arm : query.stop_arm]
    sums = workspace.deviation_sums
    row_weights = workspace.row_total
    for action in query.offered:
        row = workspace.action_rows[action]
        if row >= 0:
            _add_products(1 / out.p_best[action], sums[row], sums[row], gain)
    for row in range(first_tied_row, row_count):
        draw = workspace.row_draws[row]
        for action in query.offered:
            is_member = _is_optimal(draws, workspace, draw, action)
            row_weights[action] = 1 / out.p_best[action] if is_member else 0.0
            other_row = workspace.action_rows[action]
            if is_member and other_row >= 0:
                _add_products(2 * row_weights[action], sums[row], sums[other_row], gain)
        for other_row in range(first_tied_row, row + 1):
            other_draw = workspace.row_draws[other_row]
            weight = 0.0
            for action in query.offered:  # without a branch, which would be unpredictable
                weight += row_weights[action] * _is_optimal(draws, workspace, other_draw, action)
            if weight:
                _add_products(weight * (1 + (other_row < row)), sums[row], sums[other_row], gain)


@jit_kernel
def average_into(draws: FloatArray, out: FloatArray) -> None:
    """Write the column means of `draws`, of shape (draws, actions), to `out[:actions]`.

    Raises:
        ValueError: If `out` has fewer entries than `draws` has columns.
    """
    check_output_length(out, draws.shape[1])
    for arm in range(draws.shape[1]):
        out[arm] = 0.0
    for draw in range(len(draws)):
        for arm in range(draws.shape[1]):
            out[arm] += draws[draw, arm] * (1 / len(draws))

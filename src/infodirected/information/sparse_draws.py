"""Monte Carlo regret and gain of a linear bandit, from sparse posterior draws of θ.

This is Algorithm 4 of Russo and Van Roy (2014), with the bias correction of `assess_table`. Draws
are summed by their optimal action in the space of θ, so no table of all rewards is formed. They
come in batches of `LANE_COUNT` that share a support, with one draw in each SIMD lane.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.core.assessment import Assessment, AssessmentQuery
from infodirected.information.gain_shrinkage import shrink_gains
from infodirected.information.monte_carlo import (
    compute_bias_factor,
    finalize_gains,
    find_greedy_action,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import (
    LANE_COUNT,
    get_padded_length,
    load_lanes,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float64,
)
from infodirected.numerics.least_squares import add_outer_product, eliminate_columns
from infodirected.numerics.simd_math import fill_zeros, max_lanes
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray

_PANEL_WIDTH = 2 * LANE_COUNT  # actions whose projections are accumulated together
_GROUPS_PER_FEATURE = 4  # above this, groups are first reduced to one row per feature
_PIVOT_TOLERANCE = 1e-13
_DRAW_EFFICIENCY = 0.75  # the draws of a batch are dependent
_TIE_UNIT = 2.0**20  # exceeds every action index


class SparseDraws(NamedTuple):
    """Batches of draws of θ, in compressed sparse row format.

    Attributes:
        starts: Offset of each batch in the next two arrays, shape (batches + 1,).
        features: The support of each batch.
        coefficients: The draws of those coefficients, shape (entries, `LANE_COUNT`).
        mean: The mean of all draws, shape (features,).
        sample_variance: Their variance, shape (features,).
        precise_variance: A more accurate estimate of the variance of θ, shape (features,).
    """

    starts: IntArray
    features: IntArray
    coefficients: FloatMatrix
    mean: FloatArray
    sample_variance: FloatArray
    precise_variance: FloatArray


class SparseWorkspace(NamedTuple):
    """Buffers for `assess_sparse_draws`. A group holds the draws in which an action is optimal.

    Attributes:
        mean: Sample mean of each arm's mean reward.
        variance: Its sample variance.
        squared_shares: For each action, the sum of the squares of its shares of the draws.
        gain: Each arm's gain, padded for SIMD.
        rewards: Each arm's mean reward in one batch, shape (actions + 1, `LANE_COUNT`).
        optima: For each draw of that batch, the maximum reward, and the sum of `_TIE_UNIT` + a
            over its optimal actions a. Shape (2, `LANE_COUNT`).
        group_indices: Each action's group, or −1 if it has none.
        group_sums: The sum of each group's draws, shape (groups, features).
        group_features: The features of each row of `group_sums`, once that is compressed.
        group_sizes: The number of those features.
        group_offsets: The multiple of the mean reward to subtract from each row's projection.
        covariance: Workspace for Cov E[θ | optimal action], shape (features, features).
        min_pivots: Workspace, shape (features,).
        summary: Record of the last assessment: the `row_count` of `group_sums`, the
            `ungrouped_probability` of the actions without a row, and the `bias_factor`.
    """

    mean: FloatArray
    variance: FloatArray
    squared_shares: FloatArray
    gain: FloatArray
    rewards: FloatMatrix
    optima: FloatMatrix
    group_indices: IntArray
    group_sums: FloatMatrix
    group_features: IntArray
    group_sizes: IntArray
    group_offsets: FloatArray
    covariance: FloatMatrix
    min_pivots: FloatArray
    summary: Any


def allocate_sparse_draws(batch_count: int, feature_count: int) -> SparseDraws:
    """Return storage for `batch_count` batches with up to `feature_count` features."""
    entry_count = batch_count * feature_count
    return SparseDraws(
        starts=np.zeros(batch_count + 1, np.int64),
        features=np.empty(entry_count, np.int64),
        coefficients=np.empty((entry_count, LANE_COUNT)),
        mean=np.zeros(feature_count),
        sample_variance=np.zeros(feature_count),
        precise_variance=np.zeros(feature_count),
    )


def allocate_action_columns(action_count: int, feature_count: int) -> FloatMatrix:
    """Return padded zeros for `action_count` columns of `feature_count` features each."""
    return allocate_aligned(feature_count, get_padded_length(action_count) + _PANEL_WIDTH)


def allocate_sparse_workspace(action_count: int, feature_count: int) -> SparseWorkspace:
    """Return a workspace for `action_count` actions with `feature_count` features."""
    mean, variance, squared_shares, gain = allocate_action_columns(action_count, 4)
    return SparseWorkspace(
        mean=mean,
        variance=variance,
        squared_shares=squared_shares,
        gain=gain,
        rewards=allocate_aligned(action_count + 1, LANE_COUNT),
        optima=np.empty((2, LANE_COUNT)),
        group_indices=np.empty(action_count, np.int64),
        group_sums=np.empty((action_count, feature_count)),
        group_features=np.empty((action_count, feature_count), np.int32),
        group_sizes=np.empty(action_count, np.int64),
        group_offsets=np.empty(action_count),
        covariance=np.empty((feature_count, feature_count)),
        min_pivots=np.empty(feature_count),
        summary=allocate_record(row_count=0, ungrouped_probability=0.0, bias_factor=0.0),
    )


@jit_inline
def compute_sample_variance(draws: SparseDraws) -> None:
    """Write the sample variance of `draws`, whose `mean` is complete, to both variance fields."""
    batch_count = len(draws.starts) - 1
    variance = draws.sample_variance
    nonzero_counts = draws.precise_variance
    fill_zeros(variance)
    fill_zeros(nonzero_counts)
    for entry in range(draws.starts[batch_count]):
        feature = draws.features[entry]
        deviations = load_lanes(draws.coefficients, (entry, 0)) - draws.mean[feature]
        variance[feature] += reduce_sum(deviations * deviations) / LANE_COUNT
        nonzero_counts[feature] += 1
    for feature in range(len(variance)):
        zero_count = batch_count - nonzero_counts[feature]
        variance[feature] = (
            variance[feature] + zero_count * draws.mean[feature] ** 2
        ) / batch_count
        draws.precise_variance[feature] = variance[feature]


@jit_function
def project_actions(
    action_columns: FloatMatrix, theta: FloatArray, first_arm: int, stop_arm: int, out: FloatArray
) -> None:
    """Write `theta`·`action_columns[:, a]` to `out[a]`, for `first_arm` ≤ a < `stop_arm`."""
    means = out[first_arm:stop_arm]
    fill_zeros(means)
    for feature in range(len(theta)):
        if theta[feature]:
            add_scaled(theta[feature], action_columns[feature, first_arm:stop_arm], means)


@jit_function
def assess_sparse_draws(
    draws: SparseDraws,
    action_columns: FloatMatrix,
    query: AssessmentQuery,
    workspace: SparseWorkspace,
    out: Assessment,
) -> None:
    """Estimate regret, variance gain and `p_best`, as `assess_table` does with `unbiased`.

    Args:
        draws: Posterior draws of θ.
        action_columns: The transposed actions, from `allocate_action_columns`.
        query: The action set, the range of arms and the target.
        workspace: Buffers. Its `mean` and `variance` stay valid for the range of arms.
        out: Receives `regret` and `p_best` for the action set, and `gain` for the range of arms.
    """
    offered = query.offered
    mean = workspace.mean
    variance = workspace.variance
    p_best = out.p_best  # holds numbers of draws until the groups are complete
    batch_count = len(draws.starts) - 1
    draw_count = batch_count * LANE_COUNT
    project_actions(action_columns, draws.mean, query.first_arm, query.stop_arm, mean)
    fill_zeros(variance[query.first_arm : query.stop_arm])
    for action in offered:
        p_best[action] = workspace.squared_shares[action] = 0.0
        workspace.group_indices[action] = -1
    greedy_action = find_greedy_action(mean, offered)
    greedy_regret = 0.0
    group_count = empty_count = 0
    for batch in range(batch_count):
        entries = slice(draws.starts[batch], draws.starts[batch + 1])
        features = draws.features[entries]
        coefficients = draws.coefficients[entries]
        if not len(features):  # θ = 0, so all actions tie and no sum changes
            empty_count += LANE_COUNT
            continue
        _compute_rewards(
            features, coefficients, action_columns, query.first_arm, query.stop_arm, workspace
        )
        _find_optima(offered, workspace)
        greedy_rewards = load_lanes(workspace.rewards, (greedy_action, 0))
        greedy_regret += reduce_sum(load_lanes(workspace.optima, (0, 0)) - greedy_rewards)
        group_count = _add_to_groups(
            features, coefficients, offered, group_count, workspace, p_best
        )

    effective_group_count = ungrouped_probability = 0.0
    for action in offered:
        share_total = p_best[action] + empty_count / len(offered)
        if share_total:
            squared_shares = workspace.squared_shares[action] + empty_count / len(offered) ** 2
            effective_group_count += squared_shares / share_total
        p_best[action] = share_total / draw_count
        out.regret[action] = greedy_regret / draw_count + (mean[greedy_action] - mean[action])
        if workspace.group_indices[action] < 0:
            ungrouped_probability += p_best[action]
    if not query.gain_type.targets_policy:
        _normalize_groups(offered, p_best, draw_count, workspace)
        if min(group_count, query.stop_arm) > _GROUPS_PER_FEATURE * len(draws.mean):
            group_count = _reduce_groups(draws.mean, group_count, workspace)
        _project_groups(action_columns, group_count, query.first_arm, query.stop_arm, workspace)
    for arm in range(query.first_arm, query.stop_arm):
        variance[arm] = (variance[arm] + empty_count * mean[arm] ** 2) / draw_count
        out.gain[arm] = workspace.gain[arm] + ungrouped_probability * mean[arm] ** 2
    summary = workspace.summary
    summary.row_count, summary.ungrouped_probability = group_count, ungrouped_probability
    summary.bias_factor = compute_bias_factor(effective_group_count, draw_count)
    finalize_gains(query, variance, effective_group_count, draw_count, True, out.gain)
    if not query.gain_type.targets_policy:
        arms = slice(query.first_arm, query.stop_arm)
        sample_scale = workspace.gain[arms]
        precise_scale = workspace.squared_shares[arms]
        _sum_coordinate_variances(draws, action_columns, arms, sample_scale, precise_scale)
        shrink_gains(
            variance[arms],
            sample_scale,
            precise_scale,
            effective_group_count,
            draw_count * _DRAW_EFFICIENCY,
            out.gain[arms],
        )


@jit_inline
def write_group_rows(draws: SparseDraws, workspace: SparseWorkspace, out: FloatMatrix) -> int:
    """Write M to `out`, with MᵀM = Cov E[θ | optimal action], and return its number of rows.

    `workspace` holds the last assessment of `draws`.
    """
    row_count = int(workspace.summary.row_count)
    for group in range(row_count + 1):
        fill_zeros(out[group])
    for group in range(row_count):
        add_scaled(-workspace.group_offsets[group], draws.mean, out[group])
        for i in range(workspace.group_sizes[group]):
            out[group, workspace.group_features[group, i]] += workspace.group_sums[group, i]
    add_scaled(math.sqrt(workspace.summary.ungrouped_probability), draws.mean, out[row_count])
    return row_count + 1


@jit_inline
def _sum_coordinate_variances(
    draws: SparseDraws,
    action_columns: FloatMatrix,
    arms: slice,
    sample_scale: FloatArray,
    precise_scale: FloatArray,
) -> None:
    """Write Σ aⱼ²·Var θⱼ for each action a, under both estimates of the variances."""
    fill_zeros(sample_scale)
    fill_zeros(precise_scale)
    for feature in range(len(draws.mean)):
        values = action_columns[feature, arms]
        sample_variance = draws.sample_variance[feature]
        precise_variance = draws.precise_variance[feature]
        for arm in range(len(values)):
            sample_scale[arm] += sample_variance * values[arm] ** 2
            precise_scale[arm] += precise_variance * values[arm] ** 2


@jit_inline
def _compute_rewards(
    features: IntArray,
    coefficients: FloatMatrix,
    action_columns: FloatMatrix,
    first_arm: int,
    stop_arm: int,
    workspace: SparseWorkspace,
) -> None:
    """Write one batch's `rewards`, and add their squared deviations to `variance`."""
    rewards = workspace.rewards
    mean = workspace.mean
    variance = workspace.variance
    for arm in range(first_arm, stop_arm, 2):  # two arms share each load of the coefficients
        first = second = to_float64(0.0)
        for i in range(len(features)):
            values = load_lanes(coefficients, (i, 0))
            feature = np.uint64(features[i])  # unsigned indices skip the check for wraparound
            first += action_columns[feature, np.uint64(arm)] * values
            second += action_columns[feature, np.uint64(arm + 1)] * values
        store_lanes(rewards, (arm, 0), first)
        store_lanes(rewards, (arm + 1, 0), second)
        first -= mean[arm]
        variance[arm] += reduce_sum(first * first)
        if arm + 1 < stop_arm:
            second -= mean[arm + 1]
            variance[arm + 1] += reduce_sum(second * second)


@jit_inline
def _find_optima(offered: IntArray, workspace: SparseWorkspace) -> None:
    rewards = workspace.rewards
    maximum = to_float64(-math.inf)
    for action in offered:
        maximum = max_lanes(load_lanes(rewards, (action, 0)), maximum)
    code = to_float64(0.0)
    for action in offered:
        is_lower = load_lanes(rewards, (action, 0)) < maximum
        code += select_lanes(is_lower, 0.0, to_float64(_TIE_UNIT + action))
    store_lanes(workspace.optima, (0, 0), maximum)
    store_lanes(workspace.optima, (1, 0), code)


@jit_inline
def _add_to_groups(
    features: IntArray,
    coefficients: FloatMatrix,
    offered: IntArray,
    group_count: int,
    workspace: SparseWorkspace,
    share_totals: FloatArray,
) -> int:
    """Share each draw of one batch among its optimal actions, and return the number of groups."""
    rewards = workspace.rewards
    optima = workspace.optima
    group_indices = workspace.group_indices
    group_sums = workspace.group_sums
    squared_shares = workspace.squared_shares
    for lane in range(LANE_COUNT):
        maximum = optima[0, lane]
        is_tied = optima[1, lane] >= 2 * _TIE_UNIT
        share = 1.0
        if is_tied:
            tie_count = 0
            for action in offered:
                tie_count += rewards[action, lane] == maximum
            share /= tie_count
        for candidate in range(len(offered) if is_tied else 1):
            action = offered[candidate] if is_tied else int(optima[1, lane] - _TIE_UNIT)
            if is_tied and rewards[action, lane] != maximum:
                continue
            if group_indices[action] < 0:
                group_indices[action] = group_count
                fill_zeros(group_sums[group_count])
                group_count += 1
            share_totals[action] += share
            squared_shares[action] += share * share
            group = np.uint64(group_indices[action])
            for i in range(len(features)):
                group_sums[group, np.uint64(features[i])] += share * coefficients[i, lane]
    return group_count


@jit_inline
def _normalize_groups(
    offered: IntArray, p_best: FloatArray, draw_count: int, workspace: SparseWorkspace
) -> None:
    """Make each group's row √p·E[θ | group], and its offset √p, where p is its probability."""
    for action in offered:
        group = workspace.group_indices[action]
        if group >= 0:
            root = workspace.group_offsets[group] = math.sqrt(p_best[action])
            row = workspace.group_sums[group]
            scale = 1 / (root * draw_count)
            for feature in range(len(row)):
                row[feature] *= scale


@jit_inline
def _reduce_groups(mean_theta: FloatArray, group_count: int, workspace: SparseWorkspace) -> int:
    """Replace the rows by the Cholesky factor of their covariance, and return their new number.

    Ties can give every action a group, and projecting each on every action would be quadratic.
    """
    covariance = workspace.covariance
    feature_count = len(mean_theta)
    for feature in range(feature_count):
        fill_zeros(covariance[feature])
    for group in range(group_count):
        add_scaled(-workspace.group_offsets[group], mean_theta, workspace.group_sums[group])
        add_outer_product(workspace.group_sums[group], 1.0, covariance)
    for feature in range(feature_count):
        workspace.min_pivots[feature] = _PIVOT_TOLERANCE * covariance[feature, feature] + 1e-300
    eliminate_columns(covariance, feature_count, workspace.min_pivots, False)
    for group in range(feature_count):
        workspace.group_offsets[group] = 0.0
        for feature in range(feature_count):
            workspace.group_sums[group, feature] = covariance[group, feature]
    return feature_count


@jit_inline
def _project_groups(
    action_columns: FloatMatrix,
    group_count: int,
    first_arm: int,
    stop_arm: int,
    workspace: SparseWorkspace,
) -> None:
    """Write Σ (row·a − offset·E[a·θ])² over the groups to `gain`, for each action a."""
    values = workspace.group_sums
    features = workspace.group_features
    sizes = workspace.group_sizes
    offsets = workspace.group_offsets
    for group in range(group_count):
        size = 0
        for feature in range(values.shape[1]):
            value = values[group, size] = values[group, feature]
            features[group, size] = feature
            size += value != 0
        sizes[group] = size
    for arm in range(first_arm, stop_arm, _PANEL_WIDTH):
        second_arm = arm + LANE_COUNT
        first_gain = second_gain = to_float64(0.0)
        for group in range(group_count):
            first = -offsets[group] * load_lanes(workspace.mean, arm)
            second = -offsets[group] * load_lanes(workspace.mean, second_arm)
            for i in range(sizes[group]):
                first += values[group, i] * load_lanes(action_columns, (features[group, i], arm))
                second += values[group, i] * load_lanes(
                    action_columns, (features[group, i], second_arm)
                )
            first_gain += first * first
            second_gain += second * second
        store_lanes(workspace.gain, arm, first_gain)
        store_lanes(workspace.gain, second_arm, second_gain)

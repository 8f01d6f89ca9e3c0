"""Posterior means and variances of the rewards of a `FiniteLinearState`."""

from infodirected.beliefs.finite_hypotheses import MIN_PROBABILITY
from infodirected.beliefs.finite_linear_arrays import (
    CACHE_EMPTY,
    CACHED_MEAN,
    CACHED_SECOND_MOMENTS,
    CACHED_TOTAL_WEIGHT,
    FiniteLinearArrays,
)
from infodirected.information.optimal_actions import OptimalActionGroups
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, store_lanes, to_float64
from infodirected.numerics import action_matrix
from infodirected.numerics.maxima import find_maximum
from infodirected.numerics.simd_math import exp_lanes, fill_zeros
from infodirected.numerics.sparse_rows import add_scaled_row, compute_moments_into, expand_row
from infodirected.utils.array_types import FloatArray

# A variance below this fraction of the squared mean has under four digits left in E[x²] − E[x]².
_CANCELLATION_THRESHOLD = 1e-12
# A posterior whose samples differ with at most this probability has a negligible variance anyway.
_MIN_IMPURITY = 1e-6


@jit_function
def multiply_actions(
    state: FiniteLinearArrays, theta: FloatArray, start: int, stop: int, out: FloatArray
) -> None:
    """Write a · `theta` to the padded `out`, for the actions `start` ≤ a < `stop` of `state`."""
    action_matrix.multiply_vector_into(
        state.model.actions, theta, start, stop, state.workspace.block_results, out
    )


@jit_inline
def compute_hypothesis_means(
    state: FiniteLinearArrays, h: int, first_arm: int, stop_arm: int
) -> FloatArray:
    """Return the means of `state` under `h` by action, valid from `first_arm` to `stop_arm` − 1."""
    workspace = state.workspace
    rewards = workspace.hypothesis_rewards
    expand_row(state.model.hypotheses, h, workspace.hypothesis_theta)
    multiply_actions(state, workspace.hypothesis_theta, first_arm, stop_arm, rewards)
    for arm in range(first_arm, stop_arm, LANE_COUNT):
        offsets = load_lanes(state.model.reward_offsets, arm)
        store_lanes(rewards, arm, load_lanes(rewards, arm) + offsets)
    return rewards


@jit_inline
def compute_variances_into(
    state: FiniteLinearArrays,
    start: int,
    stop: int,
    groups: OptimalActionGroups,
    target: int,
    out: FloatArray,
) -> None:
    """Write Var E[a · θ | target] to `out`, and E[a · θ] to `workspace.mean_rewards`.

    Args:
        state: The state.
        start: The first action a.
        stop: One more than the last.
        groups: The hypotheses, grouped by the values of some targets.
        target: The index of one of those.
        out: Padded. Rounding error can make an entry slightly negative.
    """
    workspace = state.workspace
    identifies_theta = groups.identifies_hypothesis[target]
    update_cached_moments(state, CACHED_SECOND_MOMENTS if identifies_theta else CACHED_MEAN)
    multiply_actions(state, workspace.moments.mean, start, stop, workspace.mean_rewards)
    if not identifies_theta or _has_cancellation(state):
        _compute_between_group_variance_into(state, start, stop, groups, target, out)
        return
    action_matrix.compute_quadratic_forms_into(
        state.model.actions,
        workspace.moments,
        start,
        stop,
        workspace.block_results,
        workspace.squared_rewards,
    )
    for arm in range(start, stop, LANE_COUNT):
        mean = load_lanes(workspace.mean_rewards, arm)
        store_lanes(out, arm, load_lanes(workspace.squared_rewards, arm) - mean * mean)


@jit_inline
def _has_cancellation(state: FiniteLinearArrays) -> bool:
    """Return whether the plausible hypotheses are too close together for raw second moments."""
    moments = state.workspace.moments
    variance = squared_mean = 0.0
    for i in range(0, state.model.feature_count, LANE_COUNT):
        scale = load_lanes(state.model.feature_scales, i)
        mean = scale * load_lanes(moments.mean, i)
        variance += reduce_sum(scale * load_lanes(moments.squares, i) * scale - mean * mean)
        squared_mean += reduce_sum(mean * mean)
    if variance >= _CANCELLATION_THRESHOLD * squared_mean:
        return False
    lane_sums = to_float64(0.0)
    for h in range(0, len(state.log_weights), LANE_COUNT):
        weights = load_lanes(state.workspace.weights, h)
        lane_sums += weights * weights
    return reduce_sum(lane_sums) < (1 - _MIN_IMPURITY) * state.total_weight[0] ** 2


@jit_function
def update_cached_moments(state: FiniteLinearArrays, required_level: int) -> None:
    """Recompute the cached values of `state` until `cache_level` is at least `required_level`."""
    log_weights = state.log_weights
    weights = state.workspace.weights
    while state.cache_level[0] < CACHED_TOTAL_WEIGHT:
        needs_rescaling = state.cache_level[0] == CACHE_EMPTY
        if needs_rescaling:
            max_log_weight = find_maximum(log_weights)
            for h in range(len(log_weights)):
                log_weights[h] = weights[h] = log_weights[h] - max_log_weight
            for h in range(0, len(log_weights), LANE_COUNT):
                store_lanes(weights, h, exp_lanes(load_lanes(weights, h)))
            fill_zeros(weights[len(log_weights) :])
        lane_sums = to_float64(0.0)
        for h in range(0, len(log_weights), LANE_COUNT):
            lane_sums += load_lanes(weights, h)
        state.total_weight[0] = reduce_sum(lane_sums)
        # Sparse updates do not rescale, so the total can drift toward underflow or overflow.
        is_in_range = needs_rescaling or 1e-100 < state.total_weight[0] < 1e100
        state.cache_level[0] = CACHED_TOTAL_WEIGHT if is_in_range else CACHE_EMPTY
    if state.cache_level[0] < required_level:
        compute_moments_into(
            state.model.hypotheses,
            weights,
            1 / state.total_weight[0],
            required_level == CACHED_SECOND_MOMENTS,
            state.workspace.moments,
        )
        state.cache_level[0] = required_level


@jit_inline
def _compute_between_group_variance_into(
    state: FiniteLinearArrays,
    start: int,
    stop: int,
    groups: OptimalActionGroups,
    target: int,
    out: FloatArray,
) -> None:
    """Write Σᵥ P(v) (a · (E[θ | v] − E[θ]))² for each arm a, over the values v of the target."""
    model = state.model
    workspace = state.workspace
    fill_zeros(out[start:stop])
    group_range = range(groups.group_starts[target], groups.group_starts[target + 1])
    if len(group_range) == 1:
        return
    for group in group_range:
        group_probability = 0.0
        fill_zeros(workspace.group_theta)
        for entry in range(groups.entry_starts[group], groups.entry_starts[group + 1]):
            h = groups.hypothesis_indices[entry]
            probability = groups.tie_fractions[entry] * workspace.weights[h] / state.total_weight[0]
            group_probability += probability
            add_scaled_row(model.hypotheses, h, probability, workspace.group_theta)
        if group_probability > MIN_PROBABILITY:
            multiply_actions(state, workspace.group_theta, start, stop, workspace.group_rewards)
            for arm in range(start, stop, LANE_COUNT):
                group_mean = load_lanes(workspace.group_rewards, arm) * (1 / group_probability)
                difference = group_mean - load_lanes(workspace.mean_rewards, arm)
                variance = load_lanes(out, arm) + group_probability * difference * difference
                store_lanes(out, arm, variance)

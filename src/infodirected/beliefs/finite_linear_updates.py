"""How one outcome changes the weights of a `FiniteLinearState`."""

import math

from infodirected.beliefs.finite_hypotheses import IMPOSSIBLE_OUTCOME_MESSAGE, add_evidence
from infodirected.beliefs.finite_linear_arrays import (
    CACHE_EMPTY,
    CACHED_WEIGHTS,
    FiniteLinearArrays,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.sparse_rows import expand_row, multiply_row, sum_magnitudes
from infodirected.utils.array_types import FloatArray

_MIN_LOG_WEIGHT = -700  # lower log weights are near underflow, and give a weight of 0
# A log-likelihood ratio up to this keeps an absolute precision of 1e-9.
_MAX_SPARSE_LOG_RATIO = 1e7
# A noiseless outcome may have been rounded by this fraction of its value or of its action's range,
# but by no more than `_MAX_RANGE_FRACTION` of that range.
_OUTCOME_TOLERANCE = 1e-9
_RANGE_TOLERANCE = 1e-12
_MAX_RANGE_FRACTION = 1e-2


@jit_inline
def predict_rewards(state: FiniteLinearArrays, arm: int) -> FloatArray:
    """Return the centered reward of `arm` under each hypothesis of `state`."""
    workspace = state.workspace
    hypothesis_count = len(state.log_weights)
    expand_row(state.model.actions.rows, arm, workspace.arm_features)
    for h in range(hypothesis_count):
        workspace.predictions[h] = multiply_row(state.model.hypotheses, h, workspace.arm_features)
    return workspace.predictions[:hypothesis_count]


@jit_inline
def add_noisy_outcome(state: FiniteLinearArrays, arm: int, outcome: float, weight: float) -> bool:
    """Add the Gaussian log-likelihood of `outcome`, and return whether a weight may have changed.

    Args:
        state: The state.
        arm: The observed arm.
        outcome: Its reward.
        weight: The power of the likelihood.
    """
    model = state.model
    action_rows = model.actions.rows
    nonzero_count = action_rows.indptr[arm + 1] - action_rows.indptr[arm]
    centered_outcome = outcome - model.reward_offsets[arm]
    precision = get_precision(state, arm, weight)
    bound = model.reward_bounds[arm]
    is_sparse = 4 * nonzero_count <= model.feature_count and not len(state.log_likelihoods)
    if is_sparse and bound * bound * precision < _MAX_SPARSE_LOG_RATIO:
        return _update_affected_hypotheses(state, arm, centered_outcome, precision)
    # A reference near the outcome keeps the terms of the plausible hypotheses small.
    reference = min(max(centered_outcome, -bound), bound)
    predictions = predict_rewards(state, arm)
    out = get_likelihood_totals(state)
    for h in range(len(predictions)):
        out[h] += _compute_log_likelihood_ratio(
            predictions[h] - reference, centered_outcome - reference, precision
        )
    state.cache_level[0] = CACHE_EMPTY
    return nonzero_count > 0


@jit_inline
def replace_noisy_outcome(
    state: FiniteLinearArrays, arm: int, previous_outcome: float, outcome: float, weight: float
) -> None:
    """Replace `previous_outcome` of `arm` with `outcome` in `state`. Both have this `weight`."""
    # The log-likelihood ratio of the two is linear in the mean reward, and 0 at their midpoint.
    bound = state.model.reward_bounds[arm]
    midpoint = (previous_outcome + outcome) / 2 - state.model.reward_offsets[arm]
    reference = min(max(midpoint, -bound), bound)
    slope = (outcome - previous_outcome) * get_precision(state, arm, weight)
    predictions = predict_rewards(state, arm)
    out = get_likelihood_totals(state)
    for h in range(len(predictions)):
        out[h] += slope * (predictions[h] - reference)
    state.cache_level[0] = CACHE_EMPTY


@jit_inline
def get_precision(state: FiniteLinearArrays, arm: int, weight: float) -> float:
    """Return `weight` over the noise variance of `arm`, or over 1 if `state` estimates that."""
    return weight if state.estimates_noise else weight / state.noise_variance[arm]


@jit_inline
def get_likelihood_totals(state: FiniteLinearArrays) -> FloatArray:
    """Return the array of `state` that accumulates log-likelihoods."""
    return state.log_likelihoods if len(state.log_likelihoods) else state.log_weights


@jit_inline
def _compute_log_likelihood_ratio(mean: float, outcome: float, precision: float) -> float:
    """Return the log-likelihood relative to mean 0, so unaffected hypotheses need no update."""
    return mean * (outcome - 0.5 * mean) * precision


@jit_inline
def _update_affected_hypotheses(
    state: FiniteLinearArrays, arm: int, centered_outcome: float, precision: float
) -> bool:
    """Update only the hypotheses that share a feature with `arm`; return whether there are any."""
    action_rows = state.model.actions.rows
    columns = state.model.hypothesis_columns
    workspace = state.workspace
    affected_count = 0
    for row_entry in range(action_rows.indptr[arm], action_rows.indptr[arm + 1]):
        feature = action_rows.indices[row_entry]
        for column_entry in range(columns.indptr[feature], columns.indptr[feature + 1]):
            h = columns.indices[column_entry]
            if not workspace.is_affected[h]:
                workspace.is_affected[h] = True
                workspace.predictions[h] = 0.0
                workspace.affected_indices[affected_count] = h
                affected_count += 1
            workspace.predictions[h] += action_rows.values[row_entry] * columns.values[column_entry]
    for h in workspace.affected_indices[:affected_count]:
        workspace.is_affected[h] = False
        state.log_weights[h] += _compute_log_likelihood_ratio(
            workspace.predictions[h], centered_outcome, precision
        )
        log_weight = state.log_weights[h]
        workspace.weights[h] = math.exp(log_weight) if log_weight > _MIN_LOG_WEIGHT else 0.0
    if affected_count:
        state.cache_level[0] = min(state.cache_level[0], CACHED_WEIGHTS)
    return affected_count > 0


@jit_function
def add_noiseless_outcome(
    state: FiniteLinearArrays, arm: int, outcome: float, weight: float
) -> bool:
    """Rule out the hypotheses that contradict `outcome`; return whether a weight may have changed.

    Args:
        state: The state.
        arm: The observed arm.
        outcome: Its reward.
        weight: The number of such outcomes. If it is negative, they are removed.

    Raises:
        ValueError: If no remaining hypothesis predicts `outcome`, or it cannot be removed.
    """
    likelihoods = _match_outcome(state, arm, outcome)
    if len(state.log_likelihoods):
        add_evidence(state, likelihoods, weight)
        return True
    support_size = consistent_count = 0
    for h in range(len(likelihoods)):
        is_in_support = state.log_weights[h] > -math.inf
        support_size += is_in_support
        consistent_count += is_in_support & (likelihoods[h] > 0)
    if not consistent_count:
        raise ValueError(IMPOSSIBLE_OUTCOME_MESSAGE)
    if consistent_count < support_size:
        state.cache_level[0] = CACHE_EMPTY
        for h in range(len(likelihoods)):
            state.log_weights[h] = state.log_weights[h] if likelihoods[h] else -math.inf
    return consistent_count < support_size


@jit_inline
def _match_outcome(state: FiniteLinearArrays, arm: int, outcome: float) -> FloatArray:
    """Return 1 for the hypotheses whose reward is nearest to `outcome` up to rounding, else 0.

    All are 0 if even the nearest is not within the tolerance.
    """
    model = state.model
    centered_outcome = outcome - model.reward_offsets[arm]
    bound = model.reward_bounds[arm]
    distances = predict_rewards(state, arm)
    offset_error = model.relative_error * model.offset_magnitudes[arm]
    max_error = offset_error + model.relative_error * bound
    exact_count = close_count = 0
    for h in range(len(distances)):
        distances[h] = abs(distances[h] - centered_outcome)
        exact_count += distances[h] == 0
        close_count += distances[h] <= max_error
    tolerance = 0.0
    if not exact_count:
        tolerance = _OUTCOME_TOLERANCE * abs(outcome) + _RANGE_TOLERANCE * bound
        if bound:
            tolerance = min(tolerance, _MAX_RANGE_FRACTION * bound)
        for h in range(len(distances)):
            tolerance = min(tolerance, distances[h])
    if close_count > exact_count or not exact_count:
        for h in range(len(distances)):
            if distances[h] <= tolerance + max_error:
                magnitude = sum_magnitudes(model.hypotheses, h, state.workspace.arm_features)
                distances[h] -= offset_error + model.relative_error * magnitude
    for h in range(len(distances)):
        distances[h] = distances[h] <= tolerance
    return distances

"""The posterior of `FiniteLinear` when the noise variance is unknown.

Under an inverse-gamma prior on the variance, hypothesis h has the marginal likelihood

    (1 + (SSEₕ − min SSE) / (ν·σ²))^(−ν/2),

where SSEₕ is its sum of squared errors, ν is the number of outcomes plus `PRIOR_COUNT`, and σ² is
the estimated variance. For Gaussian noise of one variance, the ν and σ² below come close to those
exact values. They depart from them where the outcomes understate the noise: on a noiseless arm, and
in a run of zeros, which may be the start of rare and large rewards.
"""

import math

from infodirected.beliefs.finite_linear_arrays import FiniteLinearArrays
from infodirected.beliefs.finite_linear_moments import compute_hypothesis_means
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes
from infodirected.numerics.sample_moments import add_to_moments, replace_in_moments
from infodirected.numerics.simd_math import log_lanes
from infodirected.utils.validation import MAX_MAGNITUDE

# With ν = 2, a run of n zeros gives odds of order n, as Laplace's rule of succession does.
PRIOR_COUNT = 2.0
# No arm has more weight in the pooled variance, so playing a low-noise arm cannot dilute it.
_MAX_POOLED_COUNT = 10.0
_ROUNDING_TOLERANCE = 1e-30  # on a variance, relative to the squared mean
_TIE_TOLERANCE = 1e-12  # on a log-likelihood, whose rounding error depends on the outcomes' order
_MIN_VARIANCE = 1 / MAX_MAGNITUDE


@jit_inline
def add_sample(state: FiniteLinearArrays, arm: int, outcome: float, weight: float) -> None:
    """Add `outcome` of `arm` to `state` (Welford), before `outcome_counts` gains `weight`."""
    add_to_moments(state, arm, outcome, weight)
    state.nonzero_counts[arm] += weight if outcome else 0.0


@jit_inline
def replace_sample(
    state: FiniteLinearArrays, arm: int, previous_outcome: float, outcome: float, weight: float
) -> None:
    """Replace `previous_outcome` of `arm` with `outcome` in `state`. Both have this `weight`."""
    replace_in_moments(state, arm, previous_outcome, outcome)
    count_change = (weight if outcome else 0.0) - (weight if previous_outcome else 0.0)
    state.nonzero_counts[arm] = max(state.nonzero_counts[arm] + count_change, 0.0)


@jit_inline
def infer_with_noise(state: FiniteLinearArrays) -> None:
    """Write the estimated noise variance and the log posterior to `state`."""
    log_likelihoods = state.log_likelihoods  # −SSE/2, up to a constant
    max_log_likelihood = -math.inf
    for h in range(len(log_likelihoods)):
        if state.prior_log_weights[h] > -math.inf and log_likelihoods[h] > max_log_likelihood:
            max_log_likelihood = log_likelihoods[h]
    threshold = max_log_likelihood - _TIE_TOLERANCE * abs(max_log_likelihood)
    best_hypothesis = 0
    while (
        state.prior_log_weights[best_hypothesis] == -math.inf
        or log_likelihoods[best_hypothesis] < threshold
    ):
        best_hypothesis += 1
    variance, degrees_of_freedom = _estimate_noise(state, best_hypothesis)
    for arm in range(len(state.noise_variance)):
        state.noise_variance[arm] = variance
    scale = 2 / (degrees_of_freedom * variance)
    # The SIMD logarithm needs a padded array.
    terms = state.workspace.predictions
    for h in range(len(log_likelihoods)):
        terms[h] = min(max(max_log_likelihood - log_likelihoods[h], 0.0) * scale, MAX_MAGNITUDE)
    for h in range(0, len(log_likelihoods), LANE_COUNT):
        store_lanes(terms, h, log_lanes(1.0 + load_lanes(terms, h)))
    for h in range(len(log_likelihoods)):
        state.log_weights[h] = state.prior_log_weights[h] - 0.5 * degrees_of_freedom * terms[h]


@jit_inline
def _is_constant(state: FiniteLinearArrays, arm: int) -> bool:
    """Return whether all outcomes of `arm` are equal, up to rounding."""
    rounding_error = _ROUNDING_TOLERANCE * state.sample_means[arm] ** 2
    return state.squared_deviations[arm] <= state.outcome_counts[arm] * rounding_error


@jit_inline
def _get_relevant_count(state: FiniteLinearArrays, arm: int) -> float:
    """Return the outcome count of `arm`, or 0 if it reveals neither θ nor any noise."""
    count = state.outcome_counts[arm]
    return (
        count if count and (state.model.reward_bounds[arm] or not _is_constant(state, arm)) else 0.0
    )


@jit_inline
def _estimate_noise(state: FiniteLinearArrays, best_hypothesis: int) -> tuple[float, float]:
    """Return σ² and ν, from the residuals of the least-squares hypothesis `best_hypothesis`."""
    action_count = len(state.outcome_counts)
    means = compute_hypothesis_means(state, best_hypothesis, 0, action_count)
    arm_count = 0.0
    for arm in range(action_count):
        arm_count += min(_get_relevant_count(state, arm), 1.0)
    variance = _MIN_VARIANCE
    pooled_total = pooled_count = zero_misfit = first_count = repeat_count = repeat_total = 0.0
    for arm in range(action_count):
        count = _get_relevant_count(state, arm)
        if count:
            squared_bias = (state.sample_means[arm] - means[arm]) ** 2
            mean_squared_error = state.squared_deviations[arm] / count + squared_bias
            pooled_total += min(count, _MAX_POOLED_COUNT) * mean_squared_error
            pooled_count += min(count, _MAX_POOLED_COUNT)
            # The other arms shrink an arm's own variance, or the maximum would be an overestimate.
            shrinkage = count / (count + (arm_count - min(count, 1.0)))
            variance = max(variance, shrinkage * mean_squared_error)
            variance = max(variance, _ROUNDING_TOLERANCE * means[arm] ** 2)
            nonzero_count = state.nonzero_counts[arm]
            zero_misfit += (count - nonzero_count) * squared_bias
            first_count += min(nonzero_count, 1.0)
            if nonzero_count > 1 and not _is_constant(state, arm):
                repeat_count += nonzero_count - 1
                repeat_total += (nonzero_count - 1) * mean_squared_error
    variance = max(variance, pooled_total / pooled_count if pooled_count else 0.0)
    # Zeros say nothing about the variance. Nor do repeats of an arm with much less noise.
    informative_count = first_count + min(repeat_count, repeat_total / variance)
    # If n zeros miss a mean by δ, the rewards that have not occurred yet have a variance of n·δ².
    variance = max(variance, zero_misfit / (1 + informative_count))
    # The prior's scale decays geometrically, or a vague one would always inflate the estimate.
    variance = max(variance, state.model.initial_noise_variance * 0.5**informative_count)
    return variance, PRIOR_COUNT + informative_count

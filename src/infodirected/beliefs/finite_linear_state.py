"""The compiled state of `FiniteLinear`."""

import math

from numpy.random import Generator

from infodirected.beliefs.finite_hypotheses import (
    combine_evidence,
    discount_evidence,
    write_pending_factors,
)
from infodirected.beliefs.finite_linear_arrays import (
    CACHE_EMPTY,
    CACHED_MEAN,
    CACHED_TOTAL_WEIGHT,
    FiniteLinearArrays,
)
from infodirected.beliefs.finite_linear_moments import (
    compute_hypothesis_means,
    compute_variances_into,
    multiply_actions,
    update_cached_moments,
)
from infodirected.beliefs.finite_linear_noise import add_sample, infer_with_noise, replace_sample
from infodirected.beliefs.finite_linear_updates import (
    add_noiseless_outcome,
    add_noisy_outcome,
    predict_rewards,
    replace_noisy_outcome,
)
from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
)
from infodirected.information.mixture_information import compute_mixture_information
from infodirected.information.optimal_actions import compute_p_best_into
from infodirected.information.restricted_groups import select_groups
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, store_lanes, to_float64
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.simd_math import max_lanes
from infodirected.numerics.sparse_rows import expand_row, sum_magnitudes
from infodirected.numerics.vectors import scale_values
from infodirected.utils.array_types import FloatArray


class FiniteLinearState(FiniteLinearArrays):
    """The compiled state of a `FiniteLinear` belief with noise."""

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on the reward `outcome` of `arm`. Return False if the posterior is unchanged.

        `weight` is the power of its likelihood, and `action_features` is unused.
        """
        if len(self.sample_means):
            add_sample(self, arm, outcome, weight)
        if len(self.outcome_counts):
            self.outcome_counts[arm] += weight
        return add_noisy_outcome(self, arm, outcome, weight)

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused."""
        weight = _get_revised_weight(self, arm)
        if len(self.sample_means) and weight:
            replace_sample(self, arm, previous_outcome, outcome, weight)
        replace_noisy_outcome(self, arm, previous_outcome, outcome, weight)

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        discount_evidence(self, factor)
        scale_values(self.nonzero_counts, factor)
        scale_values(self.squared_deviations, factor)

    def refit_posterior(self) -> None:
        """Recompute the posterior, and any estimate of the noise, from the prior and evidence."""
        for h in range(len(self.log_weights)):
            self.log_weights[h] = self.prior_log_weights[h] + self.log_likelihoods[h]
        if self.estimates_noise:
            infer_with_noise(self)
        self.cache_level[0] = CACHE_EMPTY

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        workspace = self.workspace
        cache = workspace.variance_cache
        start, stop = query.first_arm, query.stop_arm
        if cache.version == query.version:
            # Each decision of a batch visits all contexts, so the range grows to cover them.
            start, stop = min(start, cache.start), max(stop, cache.stop)
        if cache.version != query.version or stop - start > cache.stop - cache.start:
            hypothesis_target = len(self.groups.identifies_hypothesis) - 1
            compute_variances_into(
                self, start, stop, self.groups, hypothesis_target, workspace.reward_variances
            )
            cache.version = query.version
            cache.start = start
            cache.stop = stop
        write_pending_factors(self.noise_variance, workspace.reward_variances, query, pending, out)

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Sample θ from the posterior with `rng`, and write its mean rewards to `means`."""
        update_cached_moments(self, CACHED_TOTAL_WEIGHT)
        workspace = self.workspace
        weights = workspace.weights[: len(self.log_weights)]
        h = sample_categorical(weights, rng.random() * self.total_weight[0])
        expand_row(self.model.hypotheses, h, workspace.hypothesis_theta)
        _compute_rewards_into(self, workspace.hypothesis_theta, means)

    def compute_hypothesis_means(self, h: int, first_arm: int, stop_arm: int) -> FloatArray:
        """Return the mean rewards under `h` by action, valid from `first_arm` to `stop_arm` − 1."""
        return compute_hypothesis_means(self, h, first_arm, stop_arm)

    @property
    def max_rounding_error(self) -> float:
        """An upper bound on `compute_rounding_error`."""
        return self.model.max_rounding_error

    def compute_rounding_error(self, h: int, action: int) -> float:
        """Bound the rounding error of `action` in the last `compute_hypothesis_means`, of `h`."""
        model = self.model
        magnitude = sum_magnitudes(model.actions.rows, action, self.workspace.hypothesis_theta)
        return model.relative_error * (magnitude + model.offset_magnitudes[action])

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample a reward of `arm` with `rng`, given the true mean rewards `truth`."""
        return truth[arm] + math.sqrt(self.noise_variance[arm]) * rng.standard_normal()

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean reward to `out`. `rng` is unused."""
        update_cached_moments(self, CACHED_MEAN)
        _compute_rewards_into(self, self.workspace.moments.mean, out)

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, gain and `p_best` that `query` selects to `out`. `rng` is unused.

        The gain is aᵀLa (equation 9 of Russo and Van Roy, 2014) times the noise precision, where
        L = Cov(E[θ | target]). If the target identifies θ, L is the posterior covariance.
        """
        _assess_actions(self, query, out)


class FiniteLinearInformationState(FiniteLinearState):
    """The compiled state of a `FiniteLinear` belief that also has the mutual information."""

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, gain and `p_best` that `query` selects to `out`. `rng` is unused."""
        _assess_actions(self, query, out)
        if not query.gain_type.uses_kl:
            return
        _, _, groups, target = select_groups(self, query)
        for arm in query.offered:
            out.gain[arm] = compute_mixture_information(
                predict_rewards(self, arm),
                self.noise_variance[arm],
                self.workspace.weights,
                self.total_weight[0],
                groups,
                target,
                self.workspace.mixture,
            )


class NoiselessState(FiniteLinearState):
    """The compiled state of a `FiniteLinear` belief whose noise variance is 0.

    It is a separate class so that a belief with noise does not compile these methods.
    """

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on the reward `outcome` of `arm`. Return False if the posterior is unchanged.

        `weight` is the number of such outcomes, and `action_features` is unused.

        Raises:
            ValueError: If no remaining hypothesis predicts `outcome`.
        """
        has_changed = add_noiseless_outcome(self, arm, outcome, weight)
        if len(self.outcome_counts):
            self.outcome_counts[arm] += weight
        return has_changed

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused.

        Raises:
            ValueError: If `previous_outcome` cannot be undone, or `outcome` is then impossible.
        """
        weight = _get_revised_weight(self, arm)
        add_noiseless_outcome(self, arm, previous_outcome, -weight)
        add_noiseless_outcome(self, arm, outcome, weight)

    def refit_posterior(self) -> None:
        """Recompute the posterior from the prior and the evidence."""
        combine_evidence(self)
        self.cache_level[0] = CACHE_EMPTY


@jit_inline
def _assess_actions(state: FiniteLinearState, query: AssessmentQuery, out: Assessment) -> None:
    """Answer `query` with the variance gain."""
    model = state.model
    action_groups, context, groups, target = select_groups(state, query)
    workspace = state.workspace
    compute_variances_into(state, query.first_arm, query.stop_arm, groups, target, out.gain)
    lane_sums = to_float64(0.0)
    for h in range(0, len(state.log_weights), LANE_COUNT):
        max_means = load_lanes(action_groups.max_means, (context, h))
        lane_sums += load_lanes(workspace.weights, h) * max_means
    expected_max_mean = reduce_sum(lane_sums) / state.total_weight[0]
    precision = 1 / state.noise_variance[0] if state.noise_variance[0] else 1.0
    for arm in range(query.first_arm, query.stop_arm, LANE_COUNT):
        variance = max_lanes(load_lanes(out.gain, arm), 0.0)
        gain = variance * (precision * load_lanes(model.relative_precision, arm))
        store_lanes(out.gain, arm, gain)
        mean = load_lanes(workspace.mean_rewards, arm)
        regret = expected_max_mean - load_lanes(model.reward_offsets, arm) - mean
        store_lanes(out.regret, arm, max_lanes(regret, 0.0))
    if query.needs_p_best:
        compute_p_best_into(
            action_groups,
            context,
            query.offered,
            workspace.weights,
            state.total_weight[0],
            out.p_best,
        )


@jit_inline
def _get_revised_weight(state: FiniteLinearState, arm: int) -> float:
    """Return the weight of an earlier outcome of `arm`, part of which may have been forgotten."""
    return min(state.outcome_counts[arm], 1.0) if len(state.outcome_counts) else 1.0


@jit_inline
def _compute_rewards_into(state: FiniteLinearState, theta: FloatArray, out: FloatArray) -> None:
    """Write each action's mean reward, including its offset, under the centered `theta`."""
    rewards = state.workspace.output_rewards
    action_count = len(state.noise_variance)
    multiply_actions(state, theta, 0, action_count, rewards)
    check_output_length(out, action_count)
    for action in range(action_count):
        out[action] = rewards[action] + state.model.reward_offsets[action]

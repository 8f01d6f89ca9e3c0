"""The compiled state of a `Gaussian` belief."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
    copy_into,
)
from infodirected.information.gaussian_information import write_mutual_information
from infodirected.information.independent_arms import (
    QuadratureWorkspace,
    assess_arms,
    find_two_largest_means,
)
from infodirected.information.pending import compute_pending_factor
from infodirected.information.quadrature_grid import (
    TAIL_EXPONENT,
    QuadratureGrid,
    is_grid_valid,
    store_distribution,
)
from infodirected.information.slate_assessment import SlateMethods
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import LANE_COUNT, Lanes, load_lanes, to_float32, to_float64
from infodirected.numerics.least_squares import estimate_pooled_variance
from infodirected.numerics.normal import (
    compute_density_and_cdf,
    compute_expected_excess,
    compute_expectile,
    compute_upper_quantile,
)
from infodirected.numerics.sample_moments import add_to_moments, replace_in_moments
from infodirected.numerics.simd_math import fill_zeros, max_lanes
from infodirected.utils.array_types import FloatArray, IntArray

_TRUNCATION_RADIUS = math.sqrt(2 * TAIL_EXPONENT)  # in standard deviations
# The single-precision grid fails above a ratio of about 1e30, and updates increase the ratio.
MAX_VARIANCE_RATIO = 1e22
_ROUNDING_TOLERANCE = 1e-26  # on the sum of squared deviations, relative to the sum of squares


class GaussianState(NamedTuple):
    """The compiled state of `Gaussian`. It implements `IndependentArms`.

    Attributes:
        mean: Posterior means, of shape (arm_count,).
        variance: Posterior variances, of shape (arm_count,).
        noise_variance: Observation noise variances, of shape (arm_count,).
        precision_ratios: Each arm's posterior precision divided by its prior precision.
        estimates_noise: Whether `refit_posterior` estimates `noise_variance`.
        prior_mean: Prior means. This and the next four are empty without `refit_posterior`.
        prior_variance: Prior variances.
        outcome_counts: Total weight of each arm's outcomes.
        sample_means: Their weighted mean.
        squared_deviations: The weighted sum of their squared deviations from that mean.
        grid_context: The context for which `grid` is valid, or −1 for none, of shape (1,).
        grid: The quadrature nodes and the tabulated posteriors.
        workspace: The buffers of `assess_arms`.
        extra_workspace: Those of a subclass, for slates or the mutual information.
    """

    mean: FloatArray
    variance: FloatArray
    noise_variance: FloatArray
    precision_ratios: FloatArray
    estimates_noise: bool
    prior_mean: FloatArray
    prior_variance: FloatArray
    outcome_counts: FloatArray
    sample_means: FloatArray
    squared_deviations: FloatArray
    grid_context: IntArray
    grid: QuadratureGrid
    workspace: QuadratureWorkspace
    extra_workspace: Any

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition the posterior on one observation.

        Args:
            arm: Index of the observed arm.
            action_features: Unused.
            outcome: The reward.
            weight: The number of such observations.

        Returns:
            True, because every observation changes the posterior.
        """
        if len(self.outcome_counts):
            add_to_moments(self, arm, outcome, weight)
            self.outcome_counts[arm] += weight
            return True
        noise_variance = self.noise_variance[arm] / weight
        kalman_gain = self.variance[arm] / (self.variance[arm] + noise_variance)
        self.mean[arm] += kalman_gain * (outcome - self.mean[arm])
        self.precision_ratios[arm] *= 1 + self.variance[arm] / noise_variance
        self.variance[arm] = kalman_gain * noise_variance
        if self.grid_context[0] >= 0 and is_grid_valid(self, arm):
            self.tabulate_arm(arm)
        else:
            self.grid_context[0] = -1
        return True

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused."""
        self.grid_context[0] = -1
        if len(self.outcome_counts):
            replace_in_moments(self, arm, previous_outcome, outcome)
        else:
            change = outcome - previous_outcome
            self.mean[arm] += change * self.variance[arm] / self.noise_variance[arm]

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        for arm in range(len(self.mean)):
            self.outcome_counts[arm] *= factor
            self.squared_deviations[arm] *= factor

    def refit_posterior(self) -> None:
        """Recompute the noise variances and the posterior, from order-independent statistics."""
        if self.estimates_noise:
            _estimate_noise(self)
        for arm in range(len(self.mean)):
            data_precision = self.outcome_counts[arm] / self.noise_variance[arm]
            self.variance[arm] = 1 / (1 / self.prior_variance[arm] + data_precision)
            self.precision_ratios[arm] = 1 + self.prior_variance[arm] * data_precision
            deviation = self.sample_means[arm] - self.prior_mean[arm]
            self.mean[arm] = self.prior_mean[arm] + deviation * (
                data_precision * self.variance[arm]
            )
        self.grid_context[0] = -1

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        for arm in range(query.first_arm, query.stop_arm):
            out[arm] = compute_pending_factor(
                pending.counts[arm], self.noise_variance[arm] / self.variance[arm]
            )

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Sample each arm's mean reward with `rng`, and write it to `means[arm]`."""
        check_output_length(means, len(self.mean))
        for arm in range(len(self.mean)):
            means[arm] = self.mean[arm] + math.sqrt(self.variance[arm]) * rng.standard_normal()

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample a reward from N(truth[arm], noise_variance[arm]) with `rng`."""
        return truth[arm] + math.sqrt(self.noise_variance[arm]) * rng.standard_normal()

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Compute each offered arm's regret, gain and probability of being optimal.

        Args:
            query: The offered arms and the type of gain. With `targets_policy`, the gain is
                variance / noise_variance.
            rng: Unused, because the quadrature is deterministic.
            out: Output arrays, indexed by arm.
        """
        assess_arms(self, query, not query.gain_type.targets_policy, out)
        if query.gain_type.targets_policy:
            for arm in range(query.first_arm, query.stop_arm):
                out.gain[arm] = self.variance[arm] / self.noise_variance[arm]

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each arm's posterior mean to `out[arm]`. `rng` is unused."""
        self.upper_bounds_into(0.0, out)

    def upper_bounds_into(self, deviations: float, out: FloatArray) -> None:
        """Write each arm's posterior mean plus `deviations` standard deviations to `out[arm]`."""
        check_output_length(out, len(self.mean))
        for arm in range(len(self.mean)):
            out[arm] = self.mean[arm] + deviations * math.sqrt(self.variance[arm])

    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        """Compute each arm's upper posterior quantile.

        Args:
            tail: Probability above the quantile, in (0, 0.5].
            offered: Unused: every arm is evaluated.
            out: Output array, indexed by arm.
        """
        self.upper_bounds_into(compute_upper_quantile(tail), out)

    def expectiles_into(self, odds: float, offered: IntArray, out: FloatArray) -> None:
        """Write each arm's expectile at these `odds` to `out`. `offered` is unused."""
        self.upper_bounds_into(compute_expectile(odds), out)

    def moments_into(self, means: FloatArray, variances: FloatArray) -> None:
        """Write the posterior `means` and `variances`."""
        copy_into(self.mean, means)
        copy_into(self.variance, variances)

    def covariances_into(self, arm: int, out: FloatArray) -> None:
        """Write each arm's covariance with `arm` to `out`."""
        fill_zeros(out)
        out[arm] = self.variance[arm]

    def compute_log_precision_ratio(self) -> float:
        """Return the sum of the logarithms of `precision_ratios`."""
        total = 0.0
        for ratio in self.precision_ratios:
            total += math.log(ratio)
        return total

    def lookahead_into(self, offered: IntArray, out: FloatArray) -> None:
        """Compute the expected increase in the maximum posterior mean from one observation.

        Args:
            offered: Indices of the arms to evaluate and to maximize over.
            out: Output array, indexed by arm.
        """
        last_included, first_excluded = self.find_boundary_means(offered)
        for arm in offered:
            mean = self.mean[arm]
            variance = self.variance[arm]
            gap = mean - first_excluded if mean >= last_included else last_included - mean
            # The standard deviation of the change in the posterior mean.
            shift_std = variance / math.sqrt(variance + self.noise_variance[arm])
            out[arm] = shift_std * compute_expected_excess(gap / shift_std)

    def find_boundary_means(self, offered: IntArray) -> tuple[float, float]:
        """Return the largest and the second largest mean of the `offered` arms."""
        return find_two_largest_means(self, offered)

    # The methods of the `IndependentArms` protocol.

    @property
    def is_tabulation_slow(self) -> bool:
        """False: each node takes one polynomial."""
        return False

    def compute_mean_and_tau(self, arm: int) -> tuple[float, float]:
        """Return the posterior mean and variance of `arm`."""
        return self.mean[arm], self.variance[arm]

    def compute_gain_weight(self, arm: int) -> float:
        """Return the noise precision of `arm`."""
        return 1 / self.noise_variance[arm]

    def compute_divergence(self, shift: Lanes, mean: Lanes, uses_kl: bool) -> Lanes:
        """Return `shift`². `mean` and `uses_kl` are unused: a mean gives no KL gain."""
        return shift * shift

    def compute_center_and_width(self, arm: int) -> tuple[float, float]:
        """Return the posterior mean and standard deviation of `arm`."""
        return self.mean[arm], math.sqrt(self.variance[arm])

    def compute_lower_limit(self, arm: int) -> float:
        """Return a point below which the density of `arm` is negligible."""
        return self.mean[arm] - _TRUNCATION_RADIUS * math.sqrt(self.variance[arm])

    def compute_upper_limit(self, arm: int) -> float:
        """Return a point above which the density of `arm` is negligible."""
        return self.mean[arm] + _TRUNCATION_RADIUS * math.sqrt(self.variance[arm])

    def update_node_tables(self) -> None:
        """Do nothing: no Gaussian table depends only on the nodes."""

    def compute_survival(self, arm: int, node: int) -> Lanes:
        """Return 1 − F of `arm`, on the block that starts at `node`."""
        distance = (
            self.mean[arm] - self.grid.parameters[0].center - load_lanes(self.grid.offset, node)
        )
        t = to_float32(distance * (1 / math.sqrt(self.variance[arm])))
        return max_lanes(compute_density_and_cdf(t)[1], 1e-18)

    def tabulate_arm(self, arm: int) -> None:
        """Evaluate the density and the distribution function of `arm` at every node."""
        parameters = self.grid.parameters[0]
        inverse_std = 1 / math.sqrt(self.variance[arm])
        for node in range(0, parameters.node_count, LANE_COUNT):
            distance = load_lanes(self.grid.offset, node) + (parameters.center - self.mean[arm])
            density, cdf = compute_density_and_cdf(to_float32(distance * inverse_std))
            store_distribution(self.grid, arm, node, to_float64(density) * inverse_std, cdf)


class GaussianInformationState(GaussianState):
    """The compiled state of `Gaussian` that also has the mutual information."""

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, the KL gain and `p_best` of `query` to `out`. `rng` is unused."""
        class_count = assess_arms(self, query, True, out)
        if query.gain_type.uses_kl:
            write_mutual_information(self, query.offered, class_count, out.gain)


class GaussianSlateState(SlateMethods, GaussianState):
    """The state for rounds that select several arms."""


@jit_inline
def _estimate_noise(state: GaussianState) -> None:
    """Give each arm the larger of its own sample variance and the pooled one.

    With only its own, an arm's run of zeros would look like certainty. With only the pooled one,
    a noiseless arm would dilute the noise of the others.
    """
    squared_deviations = degrees_of_freedom = sum_of_squares = max_prior_variance = 0.0
    for arm in range(len(state.mean)):
        count = state.outcome_counts[arm]
        squared_deviations += state.squared_deviations[arm]
        degrees_of_freedom += max(count - 1, 0.0)
        sum_of_squares += count * state.sample_means[arm] * state.sample_means[arm]
        max_prior_variance = max(max_prior_variance, state.prior_variance[arm])
    pooled = estimate_pooled_variance(
        squared_deviations, degrees_of_freedom, _ROUNDING_TOLERANCE * sum_of_squares
    )
    for arm in range(len(state.mean)):
        # Once the data define it, the prior is excluded: a vague one would always inflate it.
        variance = pooled if pooled else state.prior_variance[arm]
        if state.outcome_counts[arm] >= 2:
            variance = max(
                variance, state.squared_deviations[arm] / (state.outcome_counts[arm] - 1)
            )
        state.noise_variance[arm] = max(variance, max_prior_variance / MAX_VARIANCE_RATIO)

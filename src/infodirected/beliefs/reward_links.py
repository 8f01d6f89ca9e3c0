"""The two links from Gaussian scores z to rewards, as methods of a compiled state.

The linear and the disjoint states supply the scores: `score_means`, `score_variances`,
`compute_scores`, `assess_scores`, `sample_scores_into`, `add_score_target`,
`target_variances_into` and `get_regression`. The methods here implement the Protocols of
`core.belief_state`.
"""

import math
from typing import Any

from numpy.random import Generator

from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
    copy_into,
)
from infodirected.information.logistic_rewards import compute_outcome_variance, convert_to_rates
from infodirected.numerics.logistic_normal import compute_mean_rate, compute_sigmoid, match_moments
from infodirected.numerics.normal import compute_expectile, compute_upper_quantile
from infodirected.numerics.online_regression import (
    apply_outcome,
    replace_outcome,
)
from infodirected.numerics.square_root_filter import whiten_features
from infodirected.numerics.vectors import compute_dot_product, sum_values
from infodirected.utils.array_types import FloatArray, IntArray


class _Link:
    def draw_into(self: Any, rng: Generator, means: FloatArray) -> None:
        check_output_length(means, self.action_count)
        self.sample_scores_into(rng, means)
        for arm in range(self.action_count):
            means[arm] = self.apply_link(means[arm])

    def upper_bounds_into(self: Any, deviations: float, out: FloatArray) -> None:
        check_output_length(out, self.action_count)
        self.compute_scores(0, self.action_count)
        means, variances = self.score_means, self.score_variances
        for arm in range(self.action_count):
            out[arm] = self.apply_link(means[arm] + deviations * math.sqrt(variances[arm]))

    def quantiles_into(self: Any, tail: float, offered: IntArray, out: FloatArray) -> None:
        self.upper_bounds_into(compute_upper_quantile(tail), out)

    def compute_log_precision_ratio(self: Any) -> float:
        return sum_values(self.log_precision_ratio)

    def target_gains_into(self: Any, query: AssessmentQuery, index: int, out: FloatArray) -> None:
        self.compute_scores(query.first_arm, query.stop_arm)
        self.target_variances_into(query, out)
        for arm in range(query.first_arm, query.stop_arm):
            # A context's own target shifts its logits too far for a first-order gain.
            correction = self.rates.target_corrections[index, arm]
            out[arm] = max(out[arm] * self.compute_gain_scale(arm) + correction, 0.0)

    def add_target(self: Any, query: AssessmentQuery, index: int, weight: float) -> None:
        self.add_score_target(query, index, weight)
        for arm in range(query.first_arm, query.stop_arm):
            self.rates.target_corrections[index, arm] = weight * self.rates.corrections[arm]


class IdentityLink(_Link):
    """The reward is z plus Gaussian noise, and a gain is divided by the noise variance."""

    def apply_link(self: Any, score: float) -> float:
        """Return the mean reward at this `score`."""
        return score

    def get_noise_variance(self: Any, arm: int) -> float:
        """Return the noise variance of `arm`. Arms of larger rounds share that of the last."""
        return self.noise_variance[min(arm, len(self.noise_variance) - 1)]

    def compute_gain_scale(self: Any, arm: int) -> float:
        """Return the gain of `arm` for each unit of variance of its score."""
        return 1 / self.get_noise_variance(arm)

    def compute_pending_precision(self: Any, pending: PendingActions) -> float:
        """Return the precision of a `pending` outcome, times its `noise_variance`."""
        return 1.0

    def update(
        self: Any, arm: int, action_features: FloatArray, outcome: float, weight: float
    ) -> bool:
        """Condition on `outcome` of `arm`, with `action_features` and `weight`, and return True."""
        noise_variance = self.get_noise_variance(arm)
        regression = self.get_regression(arm)
        apply_outcome(regression, arm, action_features, outcome, weight, noise_variance, True)
        return True

    def revise(
        self: Any, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm`, which has `action_features`, with `outcome`."""
        noise_variance = self.get_noise_variance(arm)
        regression = self.get_regression(arm)
        replace_outcome(regression, arm, action_features, previous_outcome, outcome, noise_variance)

    def sample_outcome(self: Any, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Return a draw from N(truth[arm], noise_variance[arm]), using `rng`."""
        return truth[arm] + math.sqrt(self.noise_variance[arm]) * rng.standard_normal()

    def means_into(self: Any, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean reward to `out`. `rng` is unused."""
        check_output_length(out, self.action_count)
        self.score_means_into(out)

    def moments_into(self: Any, means: FloatArray, variances: FloatArray) -> None:
        """Write the posterior `means` and `variances` of the mean rewards."""
        self.compute_scores(0, self.action_count)
        copy_into(self.score_means[: self.action_count], means)
        copy_into(self.score_variances[: self.action_count], variances)

    def expectiles_into(self: Any, odds: float, offered: IntArray, out: FloatArray) -> None:
        """Write each action's expectile at these `odds` to `out`. `offered` is unused."""
        self.upper_bounds_into(compute_expectile(odds), out)

    def assess_into(self: Any, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the answer to `query` to `out`. `rng` is unused.

        The gain is Var E[z | optimal action] / noise variance. About θ, it has Var z instead.
        """
        self.assess_scores(query, out)
        variances = self.score_variances
        for arm in range(query.first_arm, query.stop_arm):
            gain = variances[arm] if query.gain_type.targets_policy else out.gain[arm]
            out.gain[arm] = gain / self.noise_variance[arm]


class LogisticLink(_Link):
    """The reward is 1 with probability σ(z). Updates are by assumed density filtering."""

    def apply_link(self: Any, score: float) -> float:
        """Return the mean reward at this `score`."""
        return compute_sigmoid(score)

    def compute_gain_scale(self: Any, arm: int) -> float:
        """Return the gain of `arm` for each unit of variance of its score, to first order."""
        rate, slope = compute_mean_rate(self.score_means[arm], self.score_variances[arm])
        return slope * slope / compute_outcome_variance(rate)

    def compute_pending_precision(self: Any, pending: PendingActions) -> float:
        """Return the Fisher information of one outcome, at the overall rate in `pending`."""
        count, total = 1.0, 0.5
        for arm in range(len(pending.pulls)):
            count += pending.pulls[arm]
            total += pending.totals[arm]
        rate = min(max(total, 0.5), count - 0.5) / count
        # Rounding it keeps the cached covariances valid from one outcome to the next.
        return 2 ** (round(8 * math.log2(rate * (1 - rate))) / 8)

    def update(
        self: Any, arm: int, action_features: FloatArray, outcome: float, weight: float
    ) -> bool:
        """Condition on `outcome` of `arm`, with `action_features` and `weight` 1; return True."""
        regression = self.get_regression(arm)
        mean = compute_dot_product(action_features, regression.mean)
        variance = whiten_features(regression.factor, action_features, regression.whitened_features)
        value, noise_variance = match_moments(mean, variance, outcome)
        apply_outcome(regression, arm, action_features, value, 1.0, noise_variance, False)
        return True

    def sample_outcome(self: Any, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Return 1 with probability `truth[arm]`, using `rng`."""
        return 1.0 if rng.random() < truth[arm] else 0.0

    def means_into(self: Any, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean rate to `out`. `rng` is unused."""
        check_output_length(out, self.action_count)
        self.compute_scores(0, self.action_count)
        for arm in range(self.action_count):
            out[arm] = compute_mean_rate(self.score_means[arm], self.score_variances[arm])[0]

    def assess_into(self: Any, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the answer to `query` to `out`. `rng` is unused."""
        convert_to_rates(self, query, self.assess_scores(query, out), out)
        self.symmetrize_ties(query, out)
        if query.gain_type.targets_policy:
            for arm in range(query.first_arm, query.stop_arm):
                out.gain[arm] = self.score_variances[arm] * self.compute_gain_scale(arm)

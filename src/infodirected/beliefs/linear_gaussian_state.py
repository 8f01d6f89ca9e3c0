"""The compiled states of `LinearGaussian` and `LinearLogistic`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.reward_links import IdentityLink, LogisticLink
from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    copy_into,
)
from infodirected.information.correlated_gaussian import (
    CorrelatedWorkspace,
    allocate_correlated_workspace,
    assess_correlated,
)
from infodirected.information.gaussian_rewards import GaussianRewards, compute_covariances_into
from infodirected.information.linear_targets import LinearTargets, add_target_rows
from infodirected.information.logistic_rewards import RateWorkspace
from infodirected.information.pending_linear import (
    PendingWorkspace,
    compute_linear_factors,
)
from infodirected.information.tied_actions import symmetrize_tied_actions
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float64
from infodirected.numerics.convex_hull import compute_lower_hull, compute_slope
from infodirected.numerics.matrix_product import (
    combine_rows_into,
    compute_quadratic_forms,
    multiply_transposed_into,
)
from infodirected.numerics.normal import compute_expected_excess
from infodirected.numerics.online_regression import OnlineRegression, forget_outcomes, is_refit_due
from infodirected.numerics.regression_statistics import (
    RegressionWorkspace,
    estimate_noise_variance,
    recompute_posterior,
)
from infodirected.numerics.simd_math import transpose_into
from infodirected.numerics.square_root_filter import (
    sample_gaussian_into,
)
from infodirected.numerics.vectors import scale_values
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import (
    MAX_MAGNITUDE,
)


class LinearModel(NamedTuple):
    """The actions of a `LinearState`."""

    action_columns: FloatArray  # the transposed actions, shape (features, padded capacity)
    action_count: IntArray  # the number of columns in use, shape (1,)
    feature_ranges: IntArray  # a range that has each action's nonzeros, shape (capacity, 2)


class _LookaheadWorkspace(NamedTuple):
    covariances: FloatArray  # of one action with each action, shape (padded actions,)
    negated_means: FloatArray  # shape (offered,)
    slopes: FloatArray  # shape (offered,)
    hull_vertices: IntArray  # shape (offered,)


class _LinearWorkspace(NamedTuple):
    whitened_features: FloatArray  # shape (rank,)
    normals: FloatArray  # shape (rank,)
    sampled_theta: FloatArray  # shape (features,)
    padded_means: FloatArray  # the mean rewards under one θ, shape (padded actions,)
    rewards: GaussianRewards
    correlated: CorrelatedWorkspace
    lookahead: _LookaheadWorkspace


def allocate_workspace(
    max_offered_count: int, rank: int, feature_count: int, padded_action_count: int
) -> _LinearWorkspace:
    """Return the buffers of `LinearScores`, whose `factor` has this `rank`.

    They suit `feature_count` features, `padded_action_count` actions in all, and action sets of up
    to `max_offered_count`.
    """
    return _LinearWorkspace(
        whitened_features=np.zeros(rank),
        normals=np.zeros(rank),
        sampled_theta=np.zeros(feature_count),
        padded_means=allocate_aligned(padded_action_count),
        rewards=GaussianRewards(
            mean=allocate_aligned(padded_action_count),
            variance=allocate_aligned(padded_action_count),
            loadings=allocate_aligned(rank, padded_action_count),
        ),
        correlated=allocate_correlated_workspace(max_offered_count, rank, padded_action_count),
        lookahead=_LookaheadWorkspace(
            covariances=allocate_aligned(padded_action_count),
            negated_means=np.zeros(max_offered_count),
            slopes=np.zeros(max_offered_count),
            hull_vertices=np.zeros(max_offered_count, np.int64),
        ),
    )


class LinearScores(NamedTuple):
    """The Gaussian posterior of the scores a·θ. Output arrays are indexed by action.

    Attributes:
        mean: Posterior mean of θ, shape (features,).
        factor: A square root R of the posterior covariance RRᵀ, shape (features, features).
        noise_variance: Noise variance of each action, shape (capacity,).
        own_noise_variance: The belief's array of that name, which receives an estimate too.
        estimates_noise: Whether `refit_posterior` estimates the noise variance.
        stale_count: Number of updates since the last refit, shape (1,).
        log_precision_ratio: As in `OnlineRegression`.
        prior_mean: This and the next four are as in `RegressionStatistics`. They are empty unless
            `refit_posterior` is in use.
        prior_factor: See `prior_mean`.
        grams: Weighted by the noise precision, unless that is estimated.
        group_weights: See `prior_mean`.
        group_variances: See `prior_mean`.
        model: The actions.
        workspace: Buffers for the posterior of the mean rewards.
        regression: Buffers for `refit_posterior`.
        pending: Buffers for `pending_factors_into`.
        targets: The information about the optimal actions of recent rounds.
        rates: Buffers for the logistic link.
    """

    mean: FloatArray
    factor: FloatArray
    noise_variance: FloatArray
    own_noise_variance: FloatArray
    estimates_noise: bool
    stale_count: FloatArray
    log_precision_ratio: FloatArray
    prior_mean: FloatArray
    prior_factor: FloatMatrix
    grams: FloatArray
    group_weights: FloatArray
    group_variances: FloatArray
    model: LinearModel
    workspace: _LinearWorkspace
    regression: RegressionWorkspace
    pending: PendingWorkspace
    targets: LinearTargets
    rates: RateWorkspace

    @property
    def action_count(self) -> int:
        """The number of current actions."""
        return int(self.model.action_count[0])

    @property
    def score_means(self) -> FloatArray:
        """The means from the last `compute_scores`."""
        return self.workspace.rewards.mean

    @property
    def score_variances(self) -> FloatArray:
        """The variances from the last `compute_scores`."""
        return self.workspace.rewards.variance

    def get_regression(self, arm: int) -> OnlineRegression:
        """Return the regression, which is the same for any `arm`."""
        return OnlineRegression(
            self.mean,
            self.factor,
            self.prior_mean,
            self.prior_factor,
            self.grams,
            self.group_weights,
            self.group_variances,
            self.regression,
            self.estimates_noise,
            self.stale_count,
            self.log_precision_ratio,
            self.workspace.whitened_features,
        )

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        forget_outcomes(self.get_regression(0), factor)

    def refit_posterior(self) -> None:
        """Recompute the noise variance and the posterior, if enough has changed."""
        if not is_refit_due(self.stale_count[0], len(self.mean)):
            return
        self.stale_count[0] = 0
        variance = estimate_noise_variance(self) if self.estimates_noise else 0.0
        if variance >= 1 / MAX_MAGNITUDE:
            for variances in (self.noise_variance, self.own_noise_variance):
                for arm in range(len(variances)):
                    variances[arm] = variance
        recompute_posterior(self, 1 / self.noise_variance[0] if self.estimates_noise else 1.0)

    def pending_factors_into(
        self: Any, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        self.compute_scores(query.first_arm, query.stop_arm)
        compute_linear_factors(
            self.factor,
            pending.gram,
            self.compute_pending_precision(pending) / self.noise_variance[0],
            self.workspace.rewards,
            query,
            self.pending,
            out,
        )

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the actions with the rows of `features`."""
        self.model.action_count[0] = len(features)
        transpose_into(features, self.model.action_columns)

    def compute_scores(self, first_arm: int, stop_arm: int) -> None:
        """Recompute the scores' distribution, for `first_arm` ≤ a < `stop_arm`."""
        _update_reward_distribution(self, first_arm, stop_arm)

    def score_means_into(self, out: FloatArray) -> None:
        """Write each score's mean to `out`."""
        _compute_scores_into(self, self.mean, out)

    def sample_scores_into(self, rng: Generator, out: FloatArray) -> None:
        """Draw θ from the posterior with `rng`, and write its scores to `out`."""
        theta = self.workspace.sampled_theta
        sample_gaussian_into(self.mean, self.factor, rng, self.workspace.normals, theta)
        _compute_scores_into(self, theta, out)

    def assess_scores(self, query: AssessmentQuery, out: Assessment) -> int:
        """Write the answer to `query` for the scores to `out`, and return the number of groups."""
        self.compute_scores(query.first_arm, query.stop_arm)
        correlated = self.workspace.correlated
        assess_correlated(self.workspace.rewards, query, correlated, out)
        return int(correlated.summary.candidate_count) + 1

    def get_group(self, query: AssessmentQuery, group: int, out: Assessment) -> tuple[int, float]:
        """Return the action and the probability of `group`, after assessing `query` into `out`."""
        correlated = self.workspace.correlated
        action = correlated.summary.greedy_action
        if group < correlated.summary.candidate_count:
            action = correlated.candidates.candidate_actions[group]
        return int(action), correlated.argmax.p_best[group]

    def shifts_into(self, query: AssessmentQuery, group: int, out: FloatArray) -> None:
        """Write E[score | `group`] − E[score] to `out`, for the arms of `query`."""
        correlated = self.workspace.correlated
        moment = correlated.argmax.partial_moment[group, : correlated.summary.dimension_count]
        combine_rows_into(moment, correlated.coordinates, query.first_arm, query.stop_arm, out)
        scale_values(out[query.first_arm : query.stop_arm], 1 / correlated.argmax.p_best[group])

    def symmetrize_ties(self, query: AssessmentQuery, out: Assessment) -> None:
        """Average `out` over the symmetric actions of `query`, as `assess_scores` does."""
        workspace = self.workspace
        summary = workspace.correlated.summary
        if summary.is_tied:
            ties = workspace.correlated.ties
            symmetrize_tied_actions(
                workspace.rewards, query.offered, summary.greedy_action, ties, out
            )

    def add_score_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query` target `index`, with this `weight`."""
        correlated = self.workspace.correlated
        summary = correlated.summary
        rank = len(self.targets.information)
        for row in range(summary.moment_count):
            moment = correlated.scaled_moments[row, : summary.dimension_count]
            combine_rows_into(moment, correlated.basis, 0, rank, self.targets.rows[row])
        add_target_rows(self.targets, summary.moment_count, index, weight)

    def target_variances_into(self, query: AssessmentQuery, out: FloatArray) -> None:
        """Write Σ weight·Var E[score | target] to `out`, for the arms of `query`."""
        targets = self.targets
        loadings = self.workspace.rewards.loadings
        compute_quadratic_forms(
            targets.information, loadings, query.first_arm, query.stop_arm, targets.products, out
        )


class LinearLogisticState(LogisticLink, LinearScores):
    """The state of `LinearLogistic`."""


class LinearState(IdentityLink, LinearScores):
    """The state of `LinearGaussian`."""

    def covariances_into(self, arm: int, out: FloatArray) -> None:
        """Write each mean reward's covariance with that of `arm` to the padded `out`."""
        compute_covariances_into(self.workspace.rewards, arm, 0, self.action_count, out)

    def lookahead_into(self, offered: IntArray, out: FloatArray) -> None:
        """Compute the knowledge gradient: the expected increase in the maximum posterior mean.

        After one outcome, each posterior mean is an affine function of one standard normal. The
        upper envelope of these functions is integrated exactly, on each half-line in turn.

        Args:
            offered: The actions to evaluate and to maximize over, in increasing order.
            out: Receives the knowledge gradient of each action in `offered`.
        """
        rewards = self.workspace.rewards
        lookahead = self.workspace.lookahead
        offered_count = len(offered)
        first_arm = offered[0]
        stop_arm = offered[-1] + 1
        _update_reward_distribution(self, first_arm, stop_arm)
        negated_means = lookahead.negated_means[:offered_count]
        slopes = lookahead.slopes[:offered_count]
        for i in range(offered_count):
            negated_means[i] = -rewards.mean[offered[i]]
        for arm in offered:
            compute_covariances_into(rewards, arm, first_arm, stop_arm, lookahead.covariances)
            outcome_std = math.sqrt(rewards.variance[arm] + self.noise_variance[arm])
            out[arm] = 0.0
            for sign in (1.0, -1.0):
                for i in range(offered_count):
                    slopes[i] = sign * lookahead.covariances[offered[i]]
                out[arm] += _integrate_upper_envelope(
                    negated_means, slopes, outcome_std, lookahead.hull_vertices
                )


@jit_inline
def _integrate_upper_envelope(
    negated_means: FloatArray, slopes: FloatArray, outcome_std: float, vertices: IntArray
) -> float:
    """Return E[f(Z) − f(0); Z > 0], for f(Z) = max(slopes·Z / outcome_std − negated_means)."""
    vertex_count = compute_lower_hull(negated_means, slopes, vertices)
    integral = slopes[vertices[0]] * compute_expected_excess(0.0)
    for edge in range(vertex_count - 1):
        i = vertices[edge]
        j = vertices[edge + 1]
        intersection = outcome_std * compute_slope(negated_means, slopes, i, j)
        integral += (slopes[j] - slopes[i]) * compute_expected_excess(intersection)
    return integral / outcome_std


@jit_inline
def _compute_scores_into(state: LinearScores, theta: FloatArray, out: FloatArray) -> None:
    action_count = state.model.action_count[0]
    padded_means = state.workspace.padded_means
    combine_rows_into(theta, state.model.action_columns, 0, action_count, padded_means)
    copy_into(padded_means[:action_count], out)


@jit_kernel
def _update_reward_distribution(state: LinearScores, first_arm: int, stop_arm: int) -> None:
    """Recompute `state.workspace.rewards` from the posterior, for first_arm ≤ a < stop_arm."""
    rewards = state.workspace.rewards
    actions = state.model.action_columns
    rank = len(rewards.loadings)
    for arm in range(first_arm, stop_arm, LANE_COUNT):
        # One-hot and block-diagonal features leave most rows of a few actions' columns at 0.
        start, stop = len(actions), 0
        for other in range(arm, min(arm + LANE_COUNT, stop_arm)):
            start = min(start, state.model.feature_ranges[other, 0])
            stop = max(stop, state.model.feature_ranges[other, 1])
        features = actions[start:stop]
        combine_rows_into(state.mean[start:stop], features, arm, arm + 1, rewards.mean)
        multiply_transposed_into(
            state.factor[start:stop], len(actions) - rank, features, arm, arm + 1, rewards.loadings
        )
        variance = to_float64(0.0)
        for k in range(rank):
            loading = load_lanes(rewards.loadings, (k, arm))
            variance += loading * loading
        store_lanes(rewards.variance, arm, variance)

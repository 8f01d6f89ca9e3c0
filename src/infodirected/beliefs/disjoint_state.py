"""The compiled states of `DisjointLinear` and `DisjointLogistic`.

Given a context x, the scores x·θₐ are independent Gaussians, which the quadrature of `Gaussian`
assesses exactly.
"""

from typing import Any, NamedTuple

from numpy.random import Generator

from infodirected.beliefs.disjoint_loadings import (
    DisjointTargets,
    LoadingCache,
    add_target_term,
    clear_targets,
    compute_target_variance,
    select_slot,
)
from infodirected.beliefs.disjoint_noise import (
    estimate_shared_variance,
    fit_action,
    get_own_variance,
)
from infodirected.beliefs.gaussian_state import MAX_VARIANCE_RATIO, GaussianState
from infodirected.beliefs.reward_links import IdentityLink, LogisticLink
from infodirected.core.assessment import Assessment, AssessmentQuery, PendingActions
from infodirected.information.independent_arms import assess_arms, write_conditional_shifts
from infodirected.information.logistic_rewards import RateWorkspace
from infodirected.information.pending_disjoint import PendingFactors, update_pending_factor
from infodirected.jit.decorators import jit_kernel
from infodirected.numerics.online_regression import OnlineRegression, forget_outcomes, is_refit_due
from infodirected.numerics.regression_statistics import RegressionWorkspace, recompute_posterior
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.square_root_filter import whiten_features
from infodirected.numerics.vectors import compute_dot_product
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix
from infodirected.utils.validation import MAX_MAGNITUDE

_MAX_STALE_FRACTION = 0.02  # of an action's outcomes
_MIN_RELATIVE_STD = 1e-13  # the quadrature cannot resolve a score that is narrower than this


class DisjointWorkspace(NamedTuple):
    """The context, and the buffers of its scores.

    Attributes:
        context: x, shape (features,).
        cache: The loadings Rₐᵀx of this and other recent contexts.
        whitened_features: Buffer, shape (features,).
        scores: The scores, as arms with unit noise.
        score_gains: Var E[score | optimal action], from the last assessment.
        targets: Σ weight·Cov E[Rₐ⁻¹θₐ | target] for each action.
        pending: The covariances that pending outcomes will leave.
    """

    context: FloatArray
    cache: LoadingCache
    whitened_features: FloatArray
    scores: GaussianState
    score_gains: FloatArray
    targets: DisjointTargets
    pending: PendingFactors


class DisjointScores(NamedTuple):
    """The Gaussian posterior of the scores. Its methods match those of `LinearScores`.

    The arrays up to `log_precision_ratio` are those of `OnlineRegression`, for each action.

    Attributes:
        noise_variance: Shape (actions,).
        fits: The least-squares fit of each action, for `disjoint_noise.py`.
        estimates_noise: Whether `refit_posterior` estimates the noise variances.
        has_loadings: Which entries of `workspace.cache` are current, shape (slots, actions).
        regression: Buffers for `refit_posterior`.
        workspace: The other buffers.
        rates: Buffers for the logistic link.
    """

    mean: FloatMatrix
    factor: FloatArray
    prior_mean: FloatMatrix
    prior_factor: FloatArray
    grams: FloatArray
    group_weights: FloatMatrix
    group_variances: FloatMatrix
    stale_count: FloatArray
    log_precision_ratio: FloatArray
    noise_variance: FloatArray
    fits: FloatMatrix
    estimates_noise: bool
    has_loadings: BoolArray
    regression: RegressionWorkspace
    workspace: DisjointWorkspace
    rates: RateWorkspace

    @property
    def action_count(self) -> int:
        """The number of actions."""
        return len(self.mean)

    @property
    def score_means(self) -> FloatArray:
        """The means from the last `compute_scores`."""
        return self.workspace.scores.mean

    @property
    def score_variances(self) -> FloatArray:
        """The variances from the last `compute_scores`."""
        return self.workspace.scores.variance

    def get_regression(self, arm: int) -> OnlineRegression:
        """Return the regression of `arm`, for the caller to change."""
        for slot in range(len(self.has_loadings)):
            self.has_loadings[slot, arm] = False
        return OnlineRegression(
            self.mean[arm],
            self.factor[arm],
            self.prior_mean[arm],
            self.prior_factor[arm],
            self.grams[arm],
            self.group_weights[arm],
            self.group_variances[arm],
            self.regression,
            self.estimates_noise,
            self.stale_count[arm : arm + 1],
            self.log_precision_ratio[arm : arm + 1],
            self.workspace.whitened_features,
        )

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        for arm in range(self.action_count):
            if self.group_weights[arm, 0]:
                forget_outcomes(self.get_regression(arm), factor)

    def is_stale(self, arm: int) -> bool:
        """Return whether `arm` needs a refit. It may get no further outcomes to make one due."""
        count = self.stale_count[arm]
        has_grown = (
            self.estimates_noise and count > _MAX_STALE_FRACTION * self.group_weights[arm, 0]
        )
        return count > 0 and (has_grown or is_refit_due(count, self.mean.shape[1]))

    def refit_posterior(self) -> None:
        """Recompute the noise variances, and each posterior that has changed enough."""
        shared_variance = 0.0
        if self.estimates_noise:
            for arm in range(self.action_count):
                if self.is_stale(arm):
                    fit_action(self, arm)
            shared_variance = estimate_shared_variance(self)
        for arm in range(self.action_count):
            variance = self.noise_variance[arm]
            if shared_variance:
                variance = max(shared_variance, get_own_variance(self, arm))
            is_due = self.is_stale(arm)
            if is_due or variance != self.noise_variance[arm]:
                self.noise_variance[arm] = variance
                self.stale_count[arm] *= not is_due
                precision = 1 / variance if self.estimates_noise else 1.0
                recompute_posterior(self.get_regression(arm), precision)

    def pending_factors_into(
        self: Any, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        workspace = self.workspace
        size = len(workspace.context)
        precision = self.compute_pending_precision(pending)
        for arm in range(self.action_count):
            out[arm] = 1.0
            if pending.counts[arm]:
                update_pending_factor(
                    workspace.pending,
                    arm,
                    self.factor[arm],
                    pending.gram[arm * size : (arm + 1) * size],
                    pending.counts[arm],
                    precision / self.noise_variance[arm],
                    query.version,
                )
                variance = whiten_features(
                    workspace.pending.factors[arm], workspace.context, workspace.whitened_features
                )
                out[arm] = min(variance / self.score_variances[arm], 1.0) ** 2

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the context with the one that each row of `features` repeats."""
        context = self.workspace.context
        for i in range(len(context)):
            context[i] = features[0, i]

    def compute_scores(self, first_arm: int, stop_arm: int) -> None:
        """Recompute the scores' distribution. `first_arm` and `stop_arm` cover all actions."""
        _compute_scores(self)

    def score_means_into(self, out: FloatArray) -> None:
        """Write each score's mean to `out`."""
        for arm in range(self.action_count):
            out[arm] = compute_dot_product(self.workspace.context, self.mean[arm])

    def sample_scores_into(self, rng: Generator, out: FloatArray) -> None:
        """Write a posterior draw of the scores to `out`, using `rng`."""
        _compute_scores(self)
        self.workspace.scores.draw_into(rng, out)

    def assess_scores(self, query: AssessmentQuery, out: Assessment) -> int:
        """Write the answer to `query` for the scores to `out`, and return the number of groups."""
        _compute_scores(self)
        assess_arms(self.workspace.scores, query, True, out)
        for arm in range(self.action_count):
            self.workspace.score_gains[arm] = out.gain[arm]
        return len(query.offered)

    def get_group(self, query: AssessmentQuery, group: int, out: Assessment) -> tuple[int, float]:
        """Return the action and the probability of `group`, after assessing `query` into `out`."""
        return int(query.offered[group]), out.p_best[query.offered[group]]

    def shifts_into(self, query: AssessmentQuery, group: int, out: FloatArray) -> None:
        """Write E[score | `group`] − E[score] to `out`, for the arms of `query`."""
        fill_zeros(out)
        write_conditional_shifts(self.workspace.scores, query.offered, query.offered[group], out)

    def symmetrize_ties(self, query: AssessmentQuery, out: Assessment) -> None:
        """Give the actions of `query` with identical scores the same gain in `out`."""
        classes = self.workspace.scores.workspace
        for arm in query.offered:
            if classes.class_index[arm] >= 0:
                out.gain[arm] = out.gain[classes.representative_arm[classes.class_index[arm]]]

    def add_score_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query` target `index`, with this `weight`."""
        workspace = self.workspace
        loadings = workspace.cache.loadings[workspace.cache.cursor.slot]
        for arm in range(self.action_count):
            if index == 0:
                clear_targets(workspace.targets, arm)
            # The target depends on θₐ only through the score, so this term has rank 1.
            variance = self.score_variances[arm]
            scale = weight * workspace.score_gains[arm] / variance / variance
            if scale:
                add_target_term(workspace.targets, arm, loadings[arm], scale)

    def target_variances_into(self, query: AssessmentQuery, out: FloatArray) -> None:
        """Write Σ weight·Var E[score | target] to `out`, for the arms of `query`."""
        workspace = self.workspace
        loadings = workspace.cache.loadings[workspace.cache.cursor.slot]
        for arm in range(query.first_arm, query.stop_arm):
            out[arm] = compute_target_variance(workspace.targets, arm, loadings[arm])


class DisjointLinearState(IdentityLink, DisjointScores):
    """The state of `DisjointLinear`."""

    def covariances_into(self, arm: int, out: FloatArray) -> None:
        """Write each mean reward's covariance with that of `arm` to `out`."""
        self.workspace.scores.covariances_into(arm, out)


class DisjointLogisticState(LogisticLink, DisjointScores):
    """The state of `DisjointLogistic`."""


@jit_kernel
def _compute_scores(state: DisjointScores) -> None:
    workspace = state.workspace
    means, variances = workspace.scores.mean, workspace.scores.variance
    state.score_means_into(means)
    min_variance = 1 / MAX_MAGNITUDE
    cache = workspace.cache
    slot = select_slot(cache, workspace.context, state.has_loadings)
    for arm in range(len(means)):
        if not state.has_loadings[slot, arm]:
            state.has_loadings[slot, arm] = True
            cache.variances[slot, arm] = whiten_features(
                state.factor[arm], workspace.context, cache.loadings[slot, arm]
            )
        variances[arm] = max(cache.variances[slot, arm], (_MIN_RELATIVE_STD * means[arm]) ** 2)
        min_variance = max(min_variance, variances[arm] / MAX_VARIANCE_RATIO)
    for arm in range(len(means)):
        variances[arm] = max(variances[arm], min_variance)
    workspace.scores.grid_context[0] = -1

"""A linear regression for each action, on a context that all actions share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.beliefs.disjoint_loadings import allocate_loading_cache, allocate_targets
from infodirected.beliefs.disjoint_noise import FIT_COLUMN_COUNT
from infodirected.beliefs.disjoint_state import (
    DisjointLinearState,
    DisjointScores,
    DisjointWorkspace,
)
from infodirected.beliefs.gaussian import Gaussian
from infodirected.core.belief import validate_added_noise_variance, validate_noise_variance
from infodirected.core.context_belief import MAX_ACTIONS, ContextVectorBelief
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.logistic_rewards import allocate_rate_workspace
from infodirected.information.pending_disjoint import allocate_pending_factors
from infodirected.numerics.regression_statistics import allocate_regression_workspace
from infodirected.numerics.square_root_filter import compute_covariance_factor
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import (
    MAX_MAGNITUDE,
    check_argument,
    check_label_order,
    check_limit,
    get_shape,
    validate_float_array,
    validate_variances,
)

MAX_ENTRIES = 10**8


class DisjointLinear(ContextVectorBelief):
    """A Bayesian linear regression for each action, on the round's context x.

    θₐ ~ N(mean, covariance) independently, and action a has reward x·θₐ + N(0, noise_variance[a]).
    Given the noise, the update is exact. The regret and the variance gain come from quadrature.

    Args:
        action_count: Number of actions, up to 10,000.
        mean: Prior mean of each θₐ, shape (features,) or (actions, features).
        covariance: Its prior covariance, shape (features, features) or (actions, features,
            features). It may be singular. At most 10⁸ actions × features².
        noise_variance: Positive variance of the reward noise: a scalar, or shape (actions,).
            If omitted, each action's is estimated from outcomes that come from an `Agent` or an
            environment. Elsewhere an omitted value is a known 1.

    Attributes:
        mean: Posterior means, shape (actions, features).
        factor: Square roots R of the posterior covariances RRᵀ.

    Raises:
        ValueError: If an argument has the wrong shape, is not finite or exceeds a limit, if
            `covariance` is not symmetric and positive semi-definite, or if `noise_variance` is
            not positive.
    """

    statistics = DisjointScores._fields[: DisjointScores._fields.index("estimates_noise")]
    has_infallible_updates = True
    state_class: ClassVar[type[DisjointScores]] = DisjointLinearState

    def __init__(
        self,
        action_count: int,
        mean: ArrayLike,
        covariance: ArrayLike,
        noise_variance: ArrayLike | None = None,
    ) -> None:
        feature_axis = int(len(get_shape("mean", mean)) == 2)
        check_label_order(mean=(mean, feature_axis), covariance=(covariance, 0))
        means = validate_float_array("mean", mean, *[None] * (1 + feature_axis))
        super().__init__(action_count, means.shape[-1])
        count, size = self.actions.shape
        check_limit("actions × features²", count * size**2, MAX_ENTRIES)
        means = validate_float_array("mean", means, *(count, size)[-means.ndim :])
        shape = (count, size, size)[len(get_shape("covariance", covariance)) != 3 :]
        covariances = validate_float_array("covariance", covariance, *shape).reshape(-1, size, size)
        factors = list(map(compute_covariance_factor, covariances))
        self.mean = np.broadcast_to(means, (count, size)).copy()
        self.factor = np.broadcast_to(factors, (count, size, size)).copy()
        self.noise_variance = validate_noise_variance(noise_variance, count)
        self.estimates_noise = noise_variance is None
        for name, values in self._allocate_statistics(needs_refit=False).items():
            setattr(self, name, values)

    def _allocate_statistics(self, needs_refit: bool) -> dict[str, FloatArray]:
        """Return the statistics of no outcomes, which are empty unless `needs_refit`."""
        count = self.action_count
        size = self.feature_count * needs_refit
        return {
            "prior_mean": self.mean[:, :size].copy(),
            "prior_factor": self.factor[:, :size, :size].copy(),
            "grams": np.zeros((count, int(needs_refit), size + 1, size + 1)),
            "group_weights": np.zeros((count, int(needs_refit))),
            "group_variances": np.zeros((count, int(needs_refit))),
            "stale_count": np.zeros(count),
            "log_precision_ratio": np.zeros(count),
            "fits": np.zeros((count, FIT_COLUMN_COUNT)),
        }

    @property
    def covariance(self) -> FloatArray:
        """Posterior covariance of each θₐ, shape (actions, features, features)."""
        return self.factor @ self.factor.mT

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that reproduce the current posterior."""
        names = "action_count", "mean", "covariance", "noise_variance"
        return {name: getattr(self, name) for name in names}

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments with placeholders for what the statistics restore."""
        return {
            "action_count": self.action_count,
            "mean": np.zeros(self.feature_count),
            "covariance": np.zeros((self.feature_count,) * 2),
            "noise_variance": None if self.estimates_noise else 1.0,
        }

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are finite, and the noise variances positive."""
        super().check_statistics()
        validate_variances("noise_variance", self.noise_variance, self.action_count)

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, with the Gram matrices for `forgets` and `has_external_outcomes`."""
        estimates_noise = self.estimates_noise and has_external_outcomes
        needs_refit = estimates_noise or forgets
        changes: dict[str, Any] = {"estimates_noise": estimates_noise, "needs_refit": needs_refit}
        if needs_refit != self.needs_refit:
            changes |= self._allocate_statistics(needs_refit)
            prior_variance = np.square(self.factor).sum() / self.action_count
            if estimates_noise and prior_variance >= 1 / MAX_MAGNITUDE:
                changes["noise_variance"] = np.full(self.action_count, prior_variance)
        return self.replace_attributes(**changes).copy()

    def append_action(  # type: ignore[override]
        self, mean: ArrayLike, covariance: ArrayLike, noise_variance: float | None = None
    ) -> Self:
        """Return a belief with one more action, of this `mean`, `covariance`, `noise_variance`."""
        count = self.action_count + 1
        check_limit("the number of actions", count, MAX_ACTIONS)
        check_limit("actions × features²", count * self.feature_count**2, MAX_ENTRIES)
        check_argument(
            noise_variance is not None or self.estimates_noise or not np.ptp(self.noise_variance),
            "noise_variance is missing, and the existing actions do not share one",
        )
        variance = validate_added_noise_variance(self, noise_variance)
        mean = validate_float_array("mean", mean, self.feature_count)
        added = DisjointLinear(1, mean, covariance, variance).prepare_for_run(
            True, self.needs_refit
        )
        statistics = {
            name: np.concatenate([getattr(self, name), getattr(added, name)])
            for name in (*self.statistics, "actions")
        }
        return self.replace_attributes(action_count=count, **statistics)

    def sample_parameters(self, rng: Generator) -> FloatArray:
        """Return one posterior sample of θ, shape (actions, features), drawn with `rng`."""
        return self.mean + np.matvec(self.factor, rng.standard_normal(self.mean.shape))

    def validate_parameters(self, truth: Any) -> FloatArray:
        """Return `truth` as a value of θ, or raise ValueError."""
        return validate_float_array("truth (a row of θ for each action)", truth, *self.mean.shape)

    def predict_means(self, parameters: FloatArray, features: FloatMatrix) -> FloatArray:
        """Return the means under `parameters` of `features`, which stacks whole rounds."""
        return (features[:: self.action_count] @ parameters.T).ravel()

    def create_state(self, setup: ProblemSetup) -> DisjointScores:
        """Return a state that shares this belief's statistics, with the buffers for `setup`."""
        count, size = self.mean.shape
        slot_count = max(setup.target_count, 1)
        workspace = DisjointWorkspace(
            context=self.actions[0].copy(),
            cache=allocate_loading_cache(slot_count, count, size),
            whitened_features=np.zeros(size),
            scores=Gaussian(np.zeros(count), 1, 1).create_state(ProblemSetup(setup.structure)),
            score_gains=np.zeros(count),
            targets=allocate_targets(setup.target_count, count, size),
            pending=allocate_pending_factors(count, size * setup.has_pending_actions),
        )
        return self.state_class(
            **{name: getattr(self, name) for name in self.statistics},
            estimates_noise=self.estimates_noise,
            has_loadings=np.zeros((slot_count, count), np.bool_),
            regression=allocate_regression_workspace(size * self.needs_refit),
            workspace=workspace,
            rates=allocate_rate_workspace(count, setup.target_count),
        )

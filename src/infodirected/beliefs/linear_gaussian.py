"""A linear bandit with a Gaussian posterior."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.beliefs.linear_gaussian_state import (
    LinearModel,
    LinearScores,
    LinearState,
    allocate_workspace,
)
from infodirected.core.belief import RegressionBelief, validate_noise_variance
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.linear_targets import allocate_linear_targets
from infodirected.information.logistic_rewards import allocate_rate_workspace
from infodirected.information.pending_linear import (
    allocate_pending_workspace,
)
from infodirected.jit.simd import pad_array
from infodirected.numerics.regression_statistics import (
    allocate_regression_workspace,
    allocate_statistics,
)
from infodirected.numerics.square_root_filter import (
    compute_covariance_factor,
    compute_factor_rank,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import (
    MAX_MAGNITUDE,
    check_label_order,
    check_limit,
    validate_float_array,
    validate_variances,
)

MAX_FEATURES = 2000
MAX_ENTRIES = 10**7
_NO_REGRESSION_STATISTICS = frozendict(
    prior_mean=np.zeros(0),
    prior_factor=np.zeros((0, 0)),
    grams=np.zeros((0, 0, 0)),
    group_weights=np.zeros(0),
    group_variances=np.zeros(0),
)


class LinearGaussian(RegressionBelief):
    """A linear bandit with a Gaussian prior on its parameter vector θ.

    θ ~ N(mean, covariance), and action a has reward actions[a]·θ + N(0, noise_variance[a]).
    Given the noise, the update is exact.
    The regret and the variance gain are estimated by quasi-Monte Carlo.

    Args:
        actions: Feature vector of each action, shape (actions, features). At most 10⁷ entries.
        mean: Prior mean of θ, shape (features,). At most 2,000 features.
        covariance: Prior covariance of θ, shape (features, features). It may be singular.
        noise_variance: Positive variance of the reward noise: a scalar, or shape (actions,).
            If omitted, one variance for all actions is estimated from outcomes that come from an
            `Agent` or an environment. Elsewhere an omitted value is a known 1.

    Attributes:
        mean: Posterior mean of θ, shape (features,).
        factor: A square root R of the posterior covariance RRᵀ, shape (features, features).

    Raises:
        ValueError: If an argument has the wrong shape, is not finite or exceeds a limit, if
            `covariance` is not symmetric and positive semi-definite, or if `noise_variance` is
            not positive.
    """

    statistics = (
        "mean",
        "factor",
        "noise_variance",
        "stale_count",
        "log_precision_ratio",
        *_NO_REGRESSION_STATISTICS,
    )
    prior_factor: FloatMatrix
    has_infallible_updates = True
    state_class: ClassVar[type[LinearScores]] = LinearState

    def __init__(
        self,
        actions: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
        noise_variance: ArrayLike | None = None,
    ) -> None:
        check_label_order(mean=(mean, 0), covariance=(covariance, 0), actions=(actions, 1))
        check_label_order(actions=(actions, 0), noise_variance=(noise_variance, 0))
        self.mean = validate_float_array("mean", mean, None)
        self.feature_count = feature_count = len(self.mean)
        self.max_action_count = MAX_ENTRIES // feature_count
        check_limit("the number of features", feature_count, MAX_FEATURES)
        self.factor = compute_covariance_factor(
            validate_float_array("covariance", covariance, feature_count, feature_count)
        )
        self.actions = self._validate_actions(actions)
        self.action_count = len(self.actions)
        self.noise_variance = validate_noise_variance(noise_variance, self.action_count)
        self.estimates_noise = noise_variance is None
        self.stale_count = np.zeros(1)
        self.log_precision_ratio = np.zeros(1)
        for name, empty in _NO_REGRESSION_STATISTICS.items():
            setattr(self, name, empty)

    def _validate_actions(self, actions: ArrayLike) -> FloatMatrix:
        matrix = validate_float_array("actions", actions, None, self.feature_count)
        check_limit("the size of actions", matrix.size, MAX_ENTRIES)
        return matrix

    def with_actions(self, actions: ArrayLike) -> Self:
        """Return this posterior over other `actions`, each with the noise variance of action 0."""
        matrix = self._validate_actions(actions)
        noise_variance = np.full(len(matrix), self.noise_variance[0])
        return self.replace_attributes(
            actions=matrix, action_count=len(matrix), noise_variance=noise_variance
        )

    @property
    def covariance(self) -> FloatArray:
        """Posterior covariance of θ, shape (features, features)."""
        return self.factor @ self.factor.T

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that reproduce the current posterior."""
        names = "actions", "mean", "covariance", "noise_variance"
        return {name: getattr(self, name) for name in names}

    def get_state_constants(self) -> tuple[object, ...]:
        """Return what a state depends on, apart from the statistics."""
        return self.actions, self.estimates_noise, self.needs_refit, self._compute_rank()

    def _compute_rank(self) -> int:
        return compute_factor_rank(self.prior_factor if self.needs_refit else self.factor)

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments with placeholders for what the statistics restore."""
        zeros = np.zeros(self.feature_count)
        noise_variance = None if self.estimates_noise else 1.0
        return {
            "actions": self.actions,
            "mean": zeros,
            "covariance": sparse.csr_array((len(zeros),) * 2),
            "noise_variance": noise_variance,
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
        if not needs_refit:
            changes |= _NO_REGRESSION_STATISTICS
        elif not self.needs_refit:
            changes |= allocate_statistics(self.mean, self.factor, estimates_noise)
            prior_variance = np.square(self.actions @ self.factor).sum(axis=1).mean()
            if estimates_noise and prior_variance >= 1 / MAX_MAGNITUDE:
                changes["noise_variance"] = np.full(self.action_count, prior_variance)
        return self.replace_attributes(**changes).copy()

    def get_sparsity(self) -> int | None:
        """Return the number of features, because θ is dense."""
        return self.feature_count

    def uses_pending_gram(self, setup: ProblemSetup) -> bool:
        """Return True for any `setup`: a pending action also reduces the gain of similar ones."""
        return True

    def sample_parameters(self, rng: Generator) -> FloatArray:
        """Return one posterior sample of θ, drawn with `rng`."""
        return self.mean + self.factor @ rng.standard_normal(self.feature_count)

    def create_state(self, setup: ProblemSetup) -> LinearScores:
        """Return a state that shares `mean` and `factor`, sized for the actions of `setup`."""
        actions = self.actions
        if setup.has_round_features:
            actions = np.ones((setup.action_capacity, self.feature_count))
        action_columns = pad_array(actions.T)
        is_nonzero = actions != 0
        feature_stops = self.feature_count - is_nonzero[:, ::-1].argmax(axis=1)
        feature_ranges = np.column_stack([is_nonzero.argmax(axis=1), feature_stops])
        max_offered_count = int(np.diff(setup.structure.offer_starts).max())
        rank = self._compute_rank()
        pending_size = rank * setup.has_pending_actions
        return self.state_class(
            **{name: getattr(self, name) for name in self.statistics if name != "noise_variance"},
            noise_variance=self.get_noise_variance(setup),
            own_noise_variance=self.noise_variance,
            estimates_noise=self.estimates_noise,
            model=LinearModel(action_columns, np.array([len(actions)]), feature_ranges),
            workspace=allocate_workspace(max_offered_count, rank, *action_columns.shape),
            regression=allocate_regression_workspace(self.feature_count * self.needs_refit),
            pending=allocate_pending_workspace(pending_size, action_columns.shape[1]),
            targets=allocate_linear_targets(rank * bool(setup.target_count), len(actions)),
            rates=allocate_rate_workspace(action_columns.shape[1], setup.target_count),
        )

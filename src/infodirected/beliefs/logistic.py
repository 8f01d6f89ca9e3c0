"""Logistic regressions for binary rewards, with a Gaussian approximation to the posterior."""

from typing import Any, Self

from numpy.typing import ArrayLike
lazy from scipy.special import expit

from infodirected.beliefs.disjoint_linear import DisjointLinear
from infodirected.beliefs.disjoint_state import DisjointLogisticState
from infodirected.beliefs.linear_gaussian import LinearGaussian
from infodirected.beliefs.linear_gaussian_state import LinearLogisticState
from infodirected.core.belief import RegressionBelief
from infodirected.utils.array_types import FloatArray, FloatMatrix


class _LogisticBelief(RegressionBelief):
    """Turns the mean rewards of the linear belief that follows it in the MRO into logits."""

    has_discrete_outcomes = True
    has_logistic_link = True
    depends_on_order = True
    # A Gaussian that was fitted to zeros is too narrow to recover once they become ones.
    can_revise = False

    def check_outcome(self, outcome: float) -> None:
        """Raise ValueError unless `outcome` is 0 or 1."""
        if outcome not in (0, 1):
            raise ValueError(f"outcome must be 0 or 1 for {self.name}; got {outcome:g}")

    def get_sparsity(self) -> None:
        """Return None, because the mean rewards are not linear in θ."""

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that reproduce the current posterior."""
        return _drop_noise_variance(super().get_arguments())  # type: ignore[safe-super]

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments with placeholders for what the statistics restore."""
        return _drop_noise_variance(super().get_loadable_arguments())

    def predict_means(self, parameters: FloatArray, features: FloatMatrix) -> FloatArray:
        """Return the rate of each row of `features`, given that θ is `parameters`."""
        return expit(super().predict_means(parameters, features))


def _drop_noise_variance(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name != "noise_variance"}


class LinearLogistic(_LogisticBelief, LinearGaussian):
    """A logistic bandit: action a has reward 1 with probability σ(actions[a]·θ), and otherwise 0.

    θ ~ N(mean, covariance). After each outcome, the posterior is replaced by the Gaussian that has
    its mean and covariance. The gain is the variance gain of the rate p, divided by p(1 − p).

    Args:
        actions: Feature vector of each action, shape (actions, features). At most 10⁷ entries.
        mean: Prior mean of θ, shape (features,). At most 2,000 features.
        covariance: Prior covariance of θ, shape (features, features). It may be singular.

    Raises:
        ValueError: As `LinearGaussian` does.
    """

    state_class = LinearLogisticState

    def __init__(self, actions: ArrayLike, mean: ArrayLike, covariance: ArrayLike) -> None:
        super().__init__(actions, mean, covariance, 1.0)

    def append_action(self, features: ArrayLike) -> Self:  # type: ignore[override]
        """Return a belief with one more action, which has these `features`."""
        return super().append_action(features)


class DisjointLogistic(_LogisticBelief, DisjointLinear):
    """A logistic regression for each action: in context x, action a has rate σ(x·θₐ).

    θₐ ~ N(mean, covariance) independently. The update and the gain are those of `LinearLogistic`.

    Args:
        action_count: Number of actions, up to 10,000.
        mean: Prior mean of each θₐ, shape (features,) or (actions, features).
        covariance: Its prior covariance, shape (features, features) or (actions, features,
            features). It may be singular.

    Raises:
        ValueError: As `DisjointLinear` does.
    """

    state_class = DisjointLogisticState

    def __init__(self, action_count: int, mean: ArrayLike, covariance: ArrayLike) -> None:
        super().__init__(action_count, mean, covariance, 1.0)

    def append_action(self, mean: ArrayLike, covariance: ArrayLike) -> Self:  # type: ignore[override]
        """Return a belief with one more action, which has this prior `mean` and `covariance`."""
        return super().append_action(mean, covariance)

"""The base classes of beliefs."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.core.assessment import (
    Assessment,
    check_information,
)
from infodirected.core.assessor import Assessor, AssessorPool, ReusableAssessor
from infodirected.core.contexts import (
    Contexts,
    build_feedback_structure,
    list_action_indices,
    sort_action_set,
)
from infodirected.core.problem_setup import ProblemSetup
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import (
    ReadOnlyAttributes,
    check_argument,
    check_limit,
    validate_float_array,
    validate_variances,
)

_MAX_STATISTIC = 1e290  # a larger value overflows in the next update
_ASSESSOR_POOL = AssessorPool()


class Belief(ReadOnlyAttributes, ABC):
    """A posterior distribution over the mean rewards of a finite set of actions.

    A belief validates its arguments and stores its sufficient statistics, which only compiled
    code can write. `create_state` returns a NamedTuple that shares those arrays, and implements
    the Protocols of `core.belief_state`. The top-level arrays of a state are restored between
    trials. Nested tuples hold constants and workspaces, and are not restored.

    Attributes:
        action_count: Number of actions.
        feature_count: Number of features of a regression belief, and otherwise 0.
        estimates_noise: Whether the noise variance was omitted, and so is to be estimated from
            outcomes that come from outside.
        has_actions: False for a regression that relies on the features of each round.
        needs_refit: Whether runners must call the state's `refit_posterior` after its updates.
        can_revise: Whether the state implements `SupportsRevision`.
        has_discrete_outcomes: Whether `check_outcome` rejects some finite numbers.
        has_independent_binary_arms: Whether the arms are independent, with rewards in {0, 1}.
        divides_gain_by_noise: Whether the variance gain is divided by any noise variance.
        has_logistic_link: Whether the variance gain of a rate p is divided by p(1 − p).
        defaults_to_kl: Whether IDS uses the mutual information by default, where it is exact.
        has_independent_arms: Whether an arm's outcome says nothing about the other arms.
        has_infallible_updates: Whether the state accepts every outcome that `check_outcome` does.
        enumerates_policies: Whether the gain about the optimal policy is exact.
        takes_context_vector: Whether a round's features are one vector for all actions.
        depends_on_order: Whether the update is approximate, and needs outcomes in a mixed order.
        needs_training: Whether runners must call `train_model` after the state's updates.
        statistics: Names of the array attributes that the state modifies.
    """

    action_count: int
    feature_count: int = 0
    estimates_noise: bool = False
    has_actions: bool = True
    needs_refit: bool = False
    can_revise: bool = True
    has_discrete_outcomes: ClassVar[bool] = False
    has_independent_binary_arms: ClassVar[bool] = False
    divides_gain_by_noise: ClassVar[bool] = True
    has_logistic_link: ClassVar[bool] = False
    defaults_to_kl: ClassVar[bool] = False
    has_independent_arms: ClassVar[bool] = False
    has_infallible_updates: ClassVar[bool] = False
    enumerates_policies: ClassVar[bool] = False
    takes_context_vector: ClassVar[bool] = False
    depends_on_order: ClassVar[bool] = False
    needs_training: ClassVar[bool] = False
    statistics: ClassVar[tuple[str, ...]]

    @abstractmethod
    def create_state(self, setup: ProblemSetup) -> Any:
        """Return a state for `setup` that updates this belief's statistics in place."""

    @abstractmethod
    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that describe the current posterior."""

    def get_state_constants(self) -> tuple[object, ...] | None:
        """Return all that `create_state` reads besides `get_posterior_arrays()`, or None.

        `assess` reuses a state for every belief of this class that has identical constants (by
        `is`) and posterior arrays of the same shapes. Between calls it overwrites those arrays,
        restores the other top-level ones and increases the version. None disables the reuse, as
        is necessary if a nested field depends on the posterior in any other way.
        """
        return None

    def get_posterior_arrays(self) -> dict[str, np.ndarray]:
        """Return the state's top-level arrays that depend on the posterior, by field name."""
        return {name: getattr(self, name) for name in self.statistics}

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return `get_arguments()` within the constructor's limits, which updates can exceed."""
        return self.get_arguments()

    @abstractmethod
    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return what `draw_into` would write if it sampled the parameter value `truth`."""

    def check_outcome(self, outcome: float) -> None:
        """Raise ValueError if the finite number `outcome` is outside the model's support."""

    def check_outcomes(self, outcomes: FloatArray) -> None:
        """Apply `check_outcome` to every entry of `outcomes`."""
        if self.has_discrete_outcomes:
            for outcome in np.unique_values(outcomes).tolist():
                self.check_outcome(outcome)

    def check_statistics(self) -> None:
        """Raise ValueError if the statistics, as read from a file, are not those of a posterior."""
        for name in self.statistics:
            values = getattr(self, name)
            check_argument(
                (np.abs(values) <= _MAX_STATISTIC).all(),
                f"saved array {name!r} must be finite, and at most {_MAX_STATISTIC}; got {values}",
            )

    def check_simulable(self) -> None:
        """Raise ValueError if this belief's state cannot sample the intended outcomes."""
        check_argument(
            not hasattr(self, "outcome"),
            f"{self.name}.outcome would be ignored, because a built-in belief samples its own "
            "model: pass other outcomes as simulate(environment=...)",
        )

    def check_stationary(self, prior: Belief, true_means: FloatArray) -> None:
        """Raise ValueError if, given `true_means`, outcomes differ from those under `prior`."""

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy that keeps whatever further statistics a run needs.

        Args:
            has_external_outcomes: Whether outcomes come from an `Agent` or an environment. If
                not, the current noise variance is the true one, and is not estimated.
            forgets: Whether the run calls the state's `forget`.
        """
        return self.copy()

    def train_model(self) -> None:
        """Complete, in Python, the updates that the state has received."""

    def append_action(self, *arguments: Any, **keywords: Any) -> Self:
        """Return a belief with one more action, which `arguments` and `keywords` describe."""
        raise ValueError(f"{self.name} does not support add_action")

    def uses_pending_gram(self, setup: ProblemSetup) -> bool:
        """Return whether the state for `setup` needs the features of the pending actions."""
        return setup.has_round_features

    def lists_candidates(self, setup: ProblemSetup) -> bool:
        """Return whether the state for `setup` implements the capabilities that skip actions."""
        return False

    def describe_missing_method(self, method: str) -> str:
        """Return the reason to give when a policy needs the state's `method`, and it has none."""
        return f"it requires a belief that implements {method}()"

    def get_action_features(self) -> FloatMatrix:
        """Return the features of the belief's own actions, shape (actions, feature_count)."""
        return np.empty((self.action_count, 0))

    def get_sparsity(self) -> int | None:
        """Return the expected number of nonzeros of θ, if the mean rewards are `actions`·θ."""
        return None

    def has_reward_outcomes(self) -> bool:
        """Return whether every outcome equals its reward."""
        return True

    def get_noise_variance(self, setup: ProblemSetup) -> FloatArray:
        """Return each action's noise variance under `setup`, or NaN if the model has none.

        Raises:
            ValueError: If actions arrive with the round, and their noise variances would differ.
        """
        variances = np.asarray(getattr(self, "noise_variance", np.nan))
        if variances.ndim and not setup.has_round_features:
            return variances
        self.check_one_noise_variance()
        return np.full(setup.action_capacity, variances.flat[0], np.float64)

    def has_one_noise_variance(self) -> bool:
        """Return whether all actions have the same noise variance, if they have any."""
        return not np.ptp(getattr(self, "noise_variance", 0.0)) > 0

    def check_one_noise_variance(self) -> None:
        """Raise ValueError unless a new action's noise variance is that of the existing ones."""
        if not self.has_one_noise_variance():
            raise ValueError(
                "features can change only if all actions have one noise_variance; "
                f"got {self.get_arguments().get('noise_variance')}"
            )

    def has_exact_kl(self, targets_policy: bool = False) -> bool:
        """Return whether this belief computes the mutual information exactly.

        Args:
            targets_policy: Whether the information is about the optimal policy over all
                contexts, instead of one context's optimal action.
        """
        return False

    @property
    def name(self) -> str:
        """The class name, for messages."""
        return type(self).__name__

    def check_has_actions(self) -> None:
        """Raise ValueError if a round without features has no actions to select from."""
        if not self.has_actions:
            raise ValueError(
                f"{self.name} has no attribute actions, so every round needs features: pass "
                "features= to the agent, or environment= to simulate"
            )

    def copy(self) -> Self:
        """Return a belief with its own statistics. Constant attributes are shared."""
        return self.replace_attributes(
            **{name: getattr(self, name).copy() for name in self.statistics}
        )

    def assess(
        self, information: str = "variance", available: ArrayLike | None = None
    ) -> Assessment:
        """Compute each action's expected regret, information gain and probability of optimality.

        Args:
            information: "variance" for the variance gain, or "kl" for the mutual information
                between the outcome and the optimal action, in nats.
            available: Distinct action indices, or a Boolean mask. The optimal action is the best of
                these. Defaults to all actions.

        Returns:
            An `Assessment` with one entry per action of `available`, in the given order.

        Raises:
            ValueError: If an argument is invalid, or "kl" is not exact for this belief.
        """
        check_information(information)
        self.check_has_actions()
        uses_kl = information == "kl"
        check_argument(
            not uses_kl or self.has_exact_kl(),
            f"information='kl' is not exact for {self.name}: use 'variance'",
        )
        if available is None:
            actions = np.arange(self.action_count)
        else:
            actions = list_action_indices("available", available, self.action_count)
            sort_action_set("available", actions)  # rejects duplicates
        constants = self.get_state_constants()
        if constants is not None:
            return self._assess_with_pool(constants, actions, uses_kl)
        contexts = None if available is None else Contexts([actions])
        setup = ProblemSetup(build_feedback_structure(self.action_count, contexts), uses_kl=uses_kl)
        assessor = Assessor(self.copy().create_state(setup), self.action_count)
        return assessor.assess(actions, uses_kl, is_restricted=False)

    def _assess_with_pool(
        self, constants: tuple[object, ...], actions: IntArray, uses_kl: bool
    ) -> Assessment:
        posterior = self.get_posterior_arrays()
        is_restricted = len(actions) < self.action_count
        shapes = [array.shape for array in posterior.values()]
        key = type(self), is_restricted, uses_kl, *map(id, constants), *shapes
        assessor = _ASSESSOR_POOL.acquire_assessor(key)
        if assessor is None:
            structure = build_feedback_structure(self.action_count)
            state = self.copy().create_state(
                ProblemSetup(structure, has_restrictions=is_restricted, uses_kl=uses_kl)
            )
            assessor = ReusableAssessor(state, self.action_count, posterior, constants)
        else:
            assessor.reset_state(posterior)
        assessment = assessor.assess(actions, uses_kl, is_restricted)
        _ASSESSOR_POOL.release_assessor(key, assessor)
        return assessment

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12, edgeitems=2, linewidth=200):
            arguments = [
                f"{name}={_format_argument(value)}" for name, value in self.get_arguments().items()
            ]
        return f"{self.name}({', '.join(arguments)})"


class RegressionBelief(Belief):
    """A posterior over a parameter vector θ, which gives a mean reward to any feature vector.

    Its state implements `SupportsFeatures`, so each round can bring its own actions.

    Attributes:
        actions: Features of the actions in rounds that bring none, shape (actions, features).
        noise_variance: Noise variance of each of those actions, shape (actions,).
        max_action_count: The limit on the number of actions in a round.
    """

    actions: FloatMatrix
    max_action_count: int
    noise_variance: FloatArray

    @abstractmethod
    def sample_parameters(self, rng: Generator) -> FloatArray:
        """Return one posterior sample of θ, drawn with `rng`."""

    def validate_parameters(self, truth: Any) -> FloatArray:
        """Return `truth` as a value of θ, or raise ValueError."""
        return validate_float_array("truth (the vector θ)", truth, self.feature_count)

    def predict_means(self, parameters: FloatArray, features: FloatMatrix) -> FloatArray:
        """Return the mean reward of each row of `features`, given that θ is `parameters`."""
        return features @ parameters

    def validate_round_features(self, name: str, value: Any, round_count: int) -> FloatArray:
        """Return `value`, the parameter `name`, with shape (`round_count`, actions, features)."""
        return validate_float_array(name, value, round_count, None, self.feature_count)

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return the mean reward of each of `actions`, given that θ is `truth`."""
        return self.predict_means(self.validate_parameters(truth), self.actions)

    def append_action(self, features: ArrayLike, noise_variance: float | None = None) -> Self:
        """Return a belief with one more action, which has these `features` and `noise_variance`."""
        row = validate_float_array("features", features, self.feature_count)
        check_limit("the number of actions", self.action_count + 1, self.max_action_count)
        variance = validate_added_noise_variance(self, noise_variance)
        return self.copy().replace_attributes(
            actions=np.vstack([self.actions, row]),
            action_count=self.action_count + 1,
            noise_variance=np.append(self.noise_variance, variance),
        )

    def get_action_features(self) -> FloatMatrix:
        """Return `actions`."""
        return self.actions


def append_arms[B: Belief](belief: B, other: Belief) -> B:
    """Return `belief` followed by the arms of `other`, if every statistic is indexed by arm."""
    statistics = {
        name: np.append(getattr(belief, name), getattr(other, name)) for name in belief.statistics
    }
    return belief.replace_attributes(
        action_count=belief.action_count + other.action_count, **statistics
    )


def validate_noise_variance(noise_variance: ArrayLike | None, action_count: int) -> FloatArray:
    """Return `noise_variance` for each of `action_count` actions. An omitted one starts at 1."""
    return validate_variances(
        "noise_variance", 1.0 if noise_variance is None else noise_variance, action_count
    )


def validate_added_noise_variance(belief: Any, noise_variance: float | None) -> float:
    """Return the `noise_variance` of an action that is added to `belief`.

    Raises:
        ValueError: If it is invalid, or given although the belief estimates its noise, or omitted
            although the belief's known variances differ.
    """
    variances = belief.noise_variance
    if noise_variance is None:
        check_argument(
            belief.estimates_noise or belief.has_one_noise_variance(),
            "noise_variance is missing, and the existing actions do not share one",
        )
        return float(variances.max())
    check_argument(
        not belief.estimates_noise,
        f"noise_variance must be omitted, because this belief estimates it; got {noise_variance}",
    )
    return float(validate_variances("noise_variance", noise_variance, 1)[0])


def require_regression(belief: Belief) -> RegressionBelief:
    """Return `belief`, or raise ValueError if it cannot take features with each round."""
    if not isinstance(belief, RegressionBelief):
        raise ValueError(
            "features needs a regression belief, such as LinearGaussian, or one of your own with "
            f"draw_parameters(); got {belief.name}"
        )
    return belief


def _format_argument(value: Any) -> str:
    """Format a scalar or vector by its values, and a matrix by its shape."""
    if len(getattr(value, "shape", ())) > 1:
        return f"<{' × '.join(map(str, value.shape))}>"
    return np.array2string(np.asarray(value), separator=", ")

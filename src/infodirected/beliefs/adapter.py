"""The adapter from a user-defined model to `Belief`."""

import copy
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.beliefs import adapter_state
from infodirected.core.belief import Belief, RegressionBelief
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.monte_carlo import MAX_ACTIONS
from infodirected.jit.pinning import combine_state_classes
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import (
    broadcast_to_length,
    check_argument,
    check_limit,
    validate_float_array,
    validate_integer,
)

DEFAULT_DRAW_COUNT = 1000
MAX_DRAW_COUNT = 10**7
_PROBE_COUNT = 64
_USER_METHODS = {"quantiles_into": "compute_quantiles", "upper_bounds_into": "compute_upper_bounds"}


@runtime_checkable
class ArmModel(Protocol):
    """A user's posterior over the mean rewards of fixed arms."""

    def update(self, arm: int, outcome: float) -> None:
        """Condition on `outcome` of `arm`, in place."""

    def draw(self, rng: Generator, count: int) -> ArrayLike:
        """Return `count` draws of the mean rewards from `rng`, shape (count, actions)."""


@runtime_checkable
class RegressionModel(Protocol):
    """A user's posterior over parameters θ. The mean reward is θ·x, or its `predict_means`."""

    def update(self, action_features: FloatArray, outcome: float) -> None:
        """Condition on `outcome` of an action with `action_features`, in place."""

    def draw_parameters(self, rng: Generator, count: int) -> ArrayLike:
        """Return `count` draws of θ from `rng`, shape (count, parameters)."""


def as_belief(belief: Belief | ArmModel | RegressionModel) -> Belief:
    """Return `belief` if it is a `Belief`, and otherwise an adapter that wraps it.

    Raises:
        ValueError: If `belief` is a class, a problem instance, or not a valid model.
    """
    if isinstance(belief, Belief):
        return belief
    if isinstance(belief, type):
        raise ValueError(f"belief must be an instance, not a class: write {belief.__name__}(...)")
    if isinstance(belief, ArmModel):
        return ArmAdapter(belief)
    if isinstance(belief, RegressionModel):
        return RegressionAdapter(belief)
    if hasattr(belief, "belief"):
        raise ValueError(
            f"belief must not be a problem instance; got {type(belief).__name__}: "
            "pass its .belief, .contexts and .graph separately"
        )
    raise ValueError(
        "belief must be a Belief, or an object with the methods update(arm, outcome) and "
        "draw(rng, count), or with update(action_features, outcome) and "
        f"draw_parameters(rng, count); got {type(belief).__name__}"
    )


class BeliefAdapter(Belief):
    """A belief that estimates regret and gain from the posterior draws of a user-defined model.

    docs/extending.md lists the model's optional methods and attributes.

    Args:
        model: The object to wrap. It is not copied.

    Raises:
        ValueError: If `model.draws` is not an integer from 2 to 10⁷.
    """

    divides_gain_by_noise = False

    def __init__(self, model: Any) -> None:
        self.model = model
        self.can_revise = hasattr(model, "revise")
        self.draw_count = validate_integer(
            "draws", getattr(model, "draws", DEFAULT_DRAW_COUNT), 2, MAX_DRAW_COUNT
        )

    @property
    def name(self) -> str:
        """The class name of the model."""
        return type(self.model).__name__

    @property
    def noise_variance(self) -> FloatArray:
        """The model's attribute of that name for each action, or NaN if it has none."""
        try:
            return broadcast_to_length(
                "noise_variance", self.model.noise_variance, self.action_count
            )
        except AttributeError, ValueError:  # the model may use the name for something else
            return np.array(np.nan)

    def copy(self) -> Self:
        """Return an adapter with a deep copy of the model."""
        return self.replace_attributes(model=copy.deepcopy(self.model))

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments for the current posterior."""
        return {"model": self.model}

    def check_simulable(self) -> None:
        """Raise ValueError if the model has no `outcome` method."""
        check_argument(
            hasattr(self.model, "outcome"),
            f"{self.name} needs the method outcome(arm, mean, rng) to be simulated "
            "without environment=",
        )

    def check_stationary(self, prior: Belief, true_means: FloatArray) -> None:
        """Raise ValueError if, given `true_means`, outcomes differ from those under `prior`."""
        expected = _sample_probe_outcomes(prior.copy(), true_means)
        # A model that draws from a global generator does not even agree with itself.
        check_argument(
            _sample_probe_outcomes(self.copy(), true_means) == expected
            or _sample_probe_outcomes(prior.copy(), true_means) != expected,
            f"{self.name}.outcome must depend on (arm, mean, rng) alone, but it changed during a "
            "trial, and regret is scored against fixed means: for drift, pass environment=",
        )

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, for any `has_external_outcomes`. If it `forgets`, it needs `forget`."""
        check_argument(
            not forgets or hasattr(self.model, "forget"),
            f"forgetting_factor needs {self.name} to have the method forget(factor)",
        )
        return self.copy()

    def append_action(self, *arguments: Any, **keywords: Any) -> Self:
        """Return a belief whose model has received `add_action(*arguments, **keywords)`."""
        check_argument(
            hasattr(self.model, "add_action"),
            f"add_action needs {self.name} to have the method add_action",
        )
        model = copy.deepcopy(self.model)
        # A NamedTuple cannot grow its arrays, so it returns a new model.
        returned = model.add_action(*arguments, **keywords)
        belief = type(self)(returned if isinstance(returned, ArmModel | RegressionModel) else model)
        check_argument(
            belief.action_count == self.action_count + 1,
            f"{self.name}.add_action must add one action to {self.action_count}; "
            f"got {belief.action_count}",
        )
        return belief

    def describe_missing_method(self, method: str) -> str:
        """Return the reason to give when the state lacks `method`, in terms of the model."""
        if method not in _USER_METHODS:
            return "it requires a built-in belief"
        return super().describe_missing_method(_USER_METHODS[method])

    def _create_state(self, base: type, mixins: dict[str, type], *fields: Any) -> Any:
        """Return a state with those of `mixins` whose keys the model has as methods."""
        present = [mixin for name, mixin in mixins.items() if hasattr(self.model, name)]
        return combine_state_classes(base, *present)(self.model, self.draw_count, *fields)

    def __repr__(self) -> str:
        return repr(self.model)


def _sample_probe_outcomes(belief: Any, true_means: FloatArray) -> list[float]:
    rng = np.random.default_rng(0)
    arms = np.resize(np.arange(len(true_means)), _PROBE_COUNT).tolist()
    return [float(belief.model.outcome(arm, true_means[arm], rng)) for arm in arms]


class ArmAdapter(BeliefAdapter):
    """The adapter of an `ArmModel`.

    Args:
        model: The object to wrap.

    Raises:
        ValueError: If `model.draw` returns an invalid array, or more than 20,000 actions.
    """

    def __init__(self, model: ArmModel) -> None:
        super().__init__(model)
        draws = copy.deepcopy(model).draw(np.random.default_rng(0), 2)
        draws = validate_float_array(f"{self.name}.draw(rng, 2)", draws, 2, None)
        self.action_count = draws.shape[1]
        check_limit("the number of actions", self.action_count, MAX_ACTIONS)

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Validate and return `truth`, the true mean rewards, of shape (actions,)."""
        return validate_float_array("truth", truth, self.action_count)

    def create_state(self, setup: ProblemSetup) -> adapter_state.ArmAdapterState:
        """Return a state for `setup` that shares, and so updates, the model."""
        workspace = adapter_state.allocate_workspace(
            setup, self.get_action_features(), self.draw_count, 0
        )
        return self._create_state(
            adapter_state.ArmAdapterState, adapter_state.ARM_MIXINS, workspace
        )


class RegressionAdapter(BeliefAdapter, RegressionBelief):  # type: ignore[override]
    """The adapter of a `RegressionModel`.

    Args:
        model: The object to wrap.

    Raises:
        ValueError: If `model.draw_parameters` returns an invalid array, or if `model.actions` or
            `model.feature_count` is invalid.
    """

    max_action_count = MAX_ACTIONS

    def __init__(self, model: RegressionModel) -> None:
        super().__init__(model)
        self._parameter_count = len(self.sample_parameters(np.random.default_rng(0)))
        feature_count = self._parameter_count
        if hasattr(model, "predict_means"):
            feature_count = validate_integer(
                "feature_count", getattr(model, "feature_count", self._parameter_count), 1
            )
        self.feature_count = feature_count
        self.has_actions = hasattr(model, "actions")
        actions = getattr(model, "actions", np.zeros((1, self.feature_count)))
        self.actions = validate_float_array("actions", actions, None, self.feature_count)
        self.action_count = len(self.actions)
        check_limit("the number of actions", self.action_count, MAX_ACTIONS)

    def sample_parameters(self, rng: Generator) -> FloatArray:
        """Return one posterior sample of θ, drawn with `rng` by a copy of the model."""
        draws = copy.deepcopy(self.model).draw_parameters(rng, 1)
        return validate_float_array(f"{self.name}.draw_parameters(rng, 1)", draws, 1, None)[0]

    def validate_parameters(self, truth: Any) -> FloatArray:
        """Return `truth` as a value of θ, or raise ValueError."""
        return validate_float_array("truth (the vector θ)", truth, self._parameter_count)

    def predict_means(self, parameters: FloatArray, features: FloatMatrix) -> FloatArray:
        """Return the mean reward of each row of `features`, given that θ is `parameters`."""
        if not hasattr(self.model, "predict_means"):
            return super().predict_means(parameters, features)
        means = self.model.predict_means(parameters[None], features)
        return validate_float_array(f"{self.name}.predict_means()", means, 1, len(features))[0]

    def create_state(self, setup: ProblemSetup) -> adapter_state.RegressionAdapterState:
        """Return a state for `setup` that shares, and so updates, the model."""
        workspace = adapter_state.allocate_workspace(
            setup, self.actions, self.draw_count, self._parameter_count
        )
        return self._create_state(
            adapter_state.RegressionAdapterState, adapter_state.REGRESSION_MIXINS, workspace
        )

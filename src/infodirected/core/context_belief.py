"""The base class of beliefs that model each action's reward as a function of one context."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infodirected.core.assessment import Assessment
from infodirected.core.belief import RegressionBelief
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_float_array, validate_integer

MAX_ACTIONS = 10_000
MAX_FEATURES = 2000


class ContextVectorBelief(RegressionBelief):
    """A regression whose rounds bring one feature vector, and always have the same actions.

    Runners repeat that vector for each action, so compiled code sees the usual table.

    Args:
        action_count: Number of actions, up to 10,000.
        feature_count: Length of a context, up to 2,000.
    """

    takes_context_vector = True
    has_actions = False
    max_action_count = MAX_ACTIONS

    def __init__(self, action_count: int, feature_count: int) -> None:
        self.action_count = validate_integer("action_count", action_count, 1, MAX_ACTIONS)
        self.feature_count = validate_integer("feature_count", feature_count, 1, MAX_FEATURES)
        self.actions = np.zeros((self.action_count, self.feature_count))

    def assess_context(self, features: ArrayLike, available: ArrayLike | None = None) -> Assessment:
        """Return the `Assessment` of the `available` actions in the context `features`."""
        return self._fix_context(features).assess(available=available)

    def _fix_context(self, features: ArrayLike) -> Self:
        context = validate_float_array("features", features, self.feature_count)
        actions = np.tile(context, (self.action_count, 1))
        return self.replace_attributes(actions=actions, has_actions=True)

    def check_has_actions(self) -> None:
        """Raise ValueError, because a round without features has no context."""
        if not self.has_actions:
            raise ValueError(
                f"{self.name} needs a context of length {self.feature_count}: pass features= to "
                "the agent or to assess_context, or an environment= with features to simulate"
            )

    def has_one_noise_variance(self) -> bool:
        """Return True: a round brings no new action, so none lacks a noise variance."""
        return True

    def validate_round_features(self, name: str, value: Any, round_count: int) -> FloatArray:
        """Return `value`, the `round_count` contexts of `name`, repeated for each action."""
        contexts = validate_float_array(name, value, round_count, self.feature_count)
        return np.broadcast_to(contexts[:, None], (round_count, *self.actions.shape))

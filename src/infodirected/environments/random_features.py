"""Fresh features in every round, with rewards from the belief's own model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.core.belief import Belief, RegressionBelief, require_regression
from infodirected.core.environment import Environment, Rounds
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import check_argument


@dataclass(frozen=True)
class RandomFeatures:
    """An environment that draws each round's actions independently, for a regression belief.

    Each trial draws θ from the belief, unless `simulate` is given `truth=`. Outcomes have the
    belief's own noise.

    Args:
        sample_features: A function `(rng, round_count)` that returns an array of shape
            (round_count, actions, features), or (round_count, features) for a belief that takes
            one context.

    Raises:
        ValueError: If `sample_features` is not callable.
    """

    sample_features: Callable[[Generator, int], ArrayLike]

    def __post_init__(self) -> None:
        check_argument(
            callable(self.sample_features),
            "sample_features must be a function (rng, round_count); "
            f"got {type(self.sample_features).__name__}",
        )

    def create_trial(self, belief: Belief, truth: Any, rng: Generator) -> Environment:
        """Return the rounds of one trial, in which θ is `truth`, or a draw of `belief` by `rng`."""
        model = require_regression(belief)
        parameters = (
            model.sample_parameters(rng) if truth is None else model.validate_parameters(truth)
        )
        return _RandomFeaturesTrial(self.sample_features, model, parameters)


@dataclass(frozen=True)
class _RandomFeaturesTrial:
    sample_features: Callable[[Generator, int], ArrayLike]
    model: RegressionBelief
    parameters: FloatArray

    def sample_rounds(self, rng: Generator, first_round: int, round_count: int) -> Rounds:
        features = self.sample_features(rng, round_count)
        tables = self.model.validate_round_features(
            f"sample_features(rng, {round_count})", features, round_count
        )
        means = self.model.predict_means(self.parameters, tables.reshape(-1, tables.shape[2]))
        return Rounds(means.reshape(round_count, -1), None, features)

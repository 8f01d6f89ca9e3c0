"""The interface of an environment, which supplies a simulation's rounds in blocks."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.random import Generator

from infodirected.core.belief import Belief


class Rounds(NamedTuple):
    """A block of consecutive rounds, for all actions at once.

    Attributes:
        mean_rewards: True mean rewards, against which regret is scored, shape (rounds, actions).
        outcomes: The outcome that each action would have, shape (rounds, actions).
        features: For a regression belief, each action's features, shape (rounds, actions,
            features), or (rounds, features) if it takes one context.
            By default the belief's own actions are used.
        available: Boolean mask of the actions that may be selected, shape (rounds, actions), with
            at least one in each round. By default all are available.
    """

    mean_rewards: Any
    outcomes: Any
    features: Any = None
    available: Any = None


@runtime_checkable
class Environment(Protocol):
    """A source of rounds that does not react to the policy. It needs no base class.

    Each trial runs on its own deep copy. Array attributes that are read-only are shared instead.
    """

    def sample_rounds(self, rng: Generator, first_round: int, round_count: int) -> Rounds:
        """Return `round_count` rounds from `first_round` (counted from 1), drawn with `rng`."""


@runtime_checkable
class SupportsTrialReset(Protocol):
    """An environment that draws a truth for each trial."""

    def reset_trial(self, rng: Generator) -> None:
        """Prepare for a trial's first call of `sample_rounds`, with `rng`."""


@runtime_checkable
class ModelEnvironment(Protocol):
    """An environment whose truth and outcomes come from the belief's own model."""

    def create_trial(self, belief: Belief, truth: Any, rng: Generator) -> Environment:
        """Return one trial's environment, whose rounds have no `outcomes`.

        Args:
            belief: The prior.
            truth: The true parameter, or None to draw it from `belief`.
            rng: The source of that draw.
        """

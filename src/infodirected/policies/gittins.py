"""The optimistic Gittins index, of Gutin and Farias (NeurIPS 2016)."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState, SupportsExpectiles
from infodirected.core.policy import Policy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_number


@dataclass(frozen=True)
class OptimisticGittins(Policy):
    """Select the action with the maximum one-step optimistic Gittins index.

    The index of a mean reward θ is the λ with λ = E[θ] + γ·E[(λ − θ)⁺]: the Gittins index if one
    outcome revealed θ. In round t the discount factor is γ = 1 − 1/(offset + t). It supports
    `BetaBernoulli` and `Gaussian`, and applies the index to each action's marginal posterior under
    `LinearGaussian` and `DisjointLinear`.

    Args:
        offset: Non-negative. The authors' simulation code uses 0, 50, 100 and 150.

    Raises:
        ValueError: If `offset` is negative or not finite.
    """

    offset: float = 100
    required_capabilities = (SupportsExpectiles,)
    supported_beliefs = "use BetaBernoulli, Gaussian, LinearGaussian or DisjointLinear"

    def __post_init__(self) -> None:
        validate_number("offset", self.offset, 0)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> OptimisticGittinsState:
        """Return the state, which is the same for any `belief` and `setup`."""
        return OptimisticGittinsState(float(self.offset))


class OptimisticGittinsState(NamedTuple):
    """The state of `OptimisticGittins`, which is its `offset`."""

    offset: float

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the indices of `belief`; `rng` is unused."""
        if turn.cursor.is_repeat:
            return
        # Rearranged, the index is the expectile with λ − E[θ] = γ/(1 − γ)·E[(θ − λ)⁺].
        belief.expectiles_into(self.offset + turn.t - 1, turn.offered, turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)

"""The knowledge-gradient policy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BeliefState,
    SupportsLookahead,
    SupportsMeans,
)
from infodirected.core.policy import FiniteHorizonPolicy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.jit.simd import LANE_COUNT
from infodirected.utils.array_types import FloatArray


@dataclass(frozen=True)
class KnowledgeGradient(FiniteHorizonPolicy):
    """Select the action that is optimal if learning stops after this round's outcome.

    The score of action a in round t is μ(a) + max(0, T − t)·v(a), where μ is the posterior mean
    and v(a) is the expected increase in max μ from one outcome of a. It supports `BetaBernoulli`,
    `Gaussian` and `LinearGaussian`, without a feedback graph.

    Args:
        horizon: The number of rounds T. `simulate` defaults to its own; `Agent` requires it.

    Raises:
        ValueError: If `horizon` is not a positive integer or None.
    """

    required_capabilities = (SupportsMeans, SupportsLookahead)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> KnowledgeGradientState:
        """Return a state for `belief`. `self.horizon` takes precedence over `setup.horizon`.

        Raises:
            ValueError: If `setup` has a feedback graph, or both horizons are None.
        """
        reason = "its lookahead does not support a feedback graph"
        self.check_compatibility(not setup.structure.has_graph(), belief, reason)
        improvements = np.zeros(setup.action_capacity + LANE_COUNT)
        return KnowledgeGradientState(self.get_horizon(setup), improvements)


class KnowledgeGradientState(NamedTuple):
    """The state of `KnowledgeGradient`.

    Attributes:
        horizon: The number of rounds T.
        improvements: Buffer for v(a), shape (actions + LANE_COUNT,).
    """

    horizon: int
    improvements: FloatArray

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the scores of `belief`, which may use `rng`."""
        if turn.cursor.is_repeat:
            return
        scores = turn.desk.scores
        belief.means_into(rng, scores)
        belief.lookahead_into(turn.offered, self.improvements)
        for action in turn.offered:
            scores[action] += max(self.horizon - turn.t, 0) * self.improvements[action]
        select_maxima(scores, turn.offered, turn.slate_size, probabilities)

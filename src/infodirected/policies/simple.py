"""Thompson sampling and the greedy policy."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from infodirected.core.assessment import (
    VARIANCE_GAIN,
    Assessment,
    allocate_assessment,
    view_assessment,
)
from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BeliefState,
    SupportsAssessment,
    SupportsDraws,
    SupportsMeans,
    SupportsOptimumDraws,
)
from infodirected.core.policy import Policy, select_maxima
from infodirected.core.policy_state import Report
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.numerics.simd_math import fill_zeros
from infodirected.utils.array_types import FloatArray


@dataclass(frozen=True)
class Thompson(Policy):
    """Thompson sampling: select the action that is optimal under one posterior sample.

    Each action is selected with its posterior probability of being optimal. It supports every
    belief.
    """

    report_capabilities = (SupportsAssessment,)

    def get_required_capabilities(self, belief: Belief, setup: ProblemSetup) -> list[type]:
        """Return the capabilities that `choose` uses on `belief` under `setup`."""
        return [SupportsOptimumDraws if _samples_optimum(belief, setup) else SupportsDraws]

    def create_state(self, belief: Belief, setup: ProblemSetup) -> ThompsonState:
        """Return a state with a workspace for `belief` and `setup`."""
        state_class = OptimumThompsonState if _samples_optimum(belief, setup) else ThompsonState
        return state_class(allocate_assessment(setup.action_capacity))


def _samples_optimum(belief: Belief, setup: ProblemSetup) -> bool:
    return not setup.has_restrictions and belief.lists_candidates(setup)


class ThompsonState(NamedTuple):
    """The state of `Thompson`, with an `assessment` buffer that is indexed by arm."""

    assessment: Assessment

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from one sample of `belief`, drawn with `rng`."""
        if turn.cursor.is_repeat:
            # A batch samples the `p_best` that it reports, so its error biases no row.
            for i in range(len(probabilities)):
                probabilities[i] = self.assessment.p_best[turn.offered[i]]
            return
        belief.draw_into(rng, turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        """Write the `p_best` of `belief` in `turn` to `report`. A sampled belief uses `rng`."""
        query = turn.build_query(VARIANCE_GAIN, True)
        if not turn.cursor.is_repeat:
            belief.assess_into(query, rng, view_assessment(self.assessment))
        for i in range(len(query.offered)):
            report.probabilities[i] = self.assessment.p_best[query.offered[i]]
        return math.nan


class OptimumThompsonState(ThompsonState):
    """The state of `Thompson` on a belief that samples the optimal action directly."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from one sample of `belief`, drawn with `rng`."""
        index = belief.sample_optimal_action(turn.build_query(VARIANCE_GAIN, False), rng)
        fill_zeros(probabilities)
        probabilities[index] = 1.0

    def sample_action(self, belief: BeliefState, turn: RoundInfo, rng: Generator) -> int:
        """Return the index in `turn` of the best action of `belief` under a sample from `rng`."""
        index = belief.sample_optimal_action(turn.build_query(VARIANCE_GAIN, False), rng)
        rng.random()  # as sampling from `choose` does, so that recording changes no trial
        return index


@dataclass(frozen=True)
class Greedy(Policy):
    """Select the action with the maximum posterior mean, breaking ties uniformly at random.

    It supports every belief.
    """

    required_capabilities = (SupportsMeans,)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> GreedyState:
        """Return the state, which is the same for any `belief` and `setup`."""
        return GreedyState()


class GreedyState(NamedTuple):
    """The state of `Greedy`."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the means of `belief`, which may use `rng`."""
        if turn.cursor.is_repeat:
            return
        belief.means_into(rng, turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)

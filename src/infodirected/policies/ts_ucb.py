"""TS-UCB, of Baek and Farias (AISTATS 2023), equations 1 and 2."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import (
    Assessment,
    Candidates,
    GainType,
    allocate_assessment,
    view_assessment,
)
from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BeliefState,
    SupportsAssessment,
    SupportsCandidates,
    SupportsMeans,
)
from infodirected.core.policy import Policy, favour_best, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.information.ratio import compute_price
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.simd_math import fill_zeros
from infodirected.utils.array_types import FloatArray, IntArray

# This gain is the posterior variance of the mean reward, divided by any noise variance.
_PARAMETER_GAIN = GainType(uses_kl=False, targets_policy=True, targets_parameter=True)


@dataclass(frozen=True)
class TSUCB(Policy):
    """Select the action with the minimum expected regret ÷ posterior standard deviation.

    The paper estimates the optimal reward from posterior draws. This is its limit of many draws.
    It supports every belief.
    """

    supports_slates = False

    def get_required_capabilities(self, belief: Belief, setup: ProblemSetup) -> list[type]:
        """Return the capabilities that `choose` uses on `belief` under `setup`."""
        if belief.lists_candidates(setup) and not setup.has_restrictions:
            return [SupportsCandidates]
        return [SupportsAssessment, *[SupportsMeans] * belief.has_logistic_link]

    def create_state(self, belief: Belief, setup: ProblemSetup) -> TSUCBState:
        """Return a state with buffers for `belief` and `setup`."""
        capacity = setup.action_capacity
        has_candidates = SupportsCandidates in self.get_required_capabilities(belief, setup)
        state_class = CandidateTSUCBState if has_candidates else TSUCBState
        candidate_capacity = capacity * has_candidates
        candidates = _CandidateBuffers(np.zeros(candidate_capacity, np.int64), np.arange(capacity))
        return state_class(
            belief.divides_gain_by_noise,
            belief.has_logistic_link,
            allocate_assessment(capacity),
            candidates,
        )


class _CandidateBuffers(NamedTuple):
    indices: IntArray  # of each candidate in `turn.offered`
    ranks: IntArray  # 0, 1, 2 and so on


class TSUCBState(NamedTuple):
    """The state of `TSUCB`.

    Attributes:
        divides_gain_by_noise: As in `Belief`.
        has_logistic_link: As in `Belief`.
        assessment: Buffer for the belief's output.
        candidates: Buffers for `CandidateTSUCBState`.
    """

    divides_gain_by_noise: bool
    has_logistic_link: bool
    assessment: Assessment
    candidates: _CandidateBuffers

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the assessment of `belief`, which may use `rng`."""
        if turn.cursor.is_repeat:
            return
        scores = turn.desk.scores
        assessment = view_assessment(self.assessment)
        belief.assess_into(turn.build_query(_PARAMETER_GAIN, False), rng, assessment)
        if self.has_logistic_link:
            belief.means_into(rng, scores)
        for action in turn.offered:
            noise_variance = turn.noise_variances[action]
            if self.has_logistic_link:
                noise_variance = scores[action] * (1 - scores[action])
            elif not (self.divides_gain_by_noise and noise_variance > 0):
                noise_variance = 1.0
            variance = assessment.gain[action] * noise_variance
            scores[action] = _compute_score(assessment.regret[action], variance)
        select_maxima(scores, turn.offered, 1, probabilities)


class CandidateTSUCBState(TSUCBState):
    """The state of `TSUCB` on a belief that implements `SupportsCandidates`.

    An action with a lower ratio than the greedy one lies below the tangent to the latter's curve
    of equal ratio. So the candidates of IDS include it.
    """

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the candidates of `belief`; `rng` is unused."""
        candidate_probabilities = _select_candidates(self, belief, turn)
        fill_zeros(probabilities)
        for i in range(len(candidate_probabilities)):
            probabilities[self.candidates.indices[i]] = candidate_probabilities[i]

    def sample_action(self, belief: BeliefState, turn: RoundInfo, rng: Generator) -> int:
        """Return the index in `turn.offered` of a draw from `rng`, given `belief`."""
        probabilities = _select_candidates(self, belief, turn)
        return self.candidates.indices[sample_categorical(probabilities, rng.random())]


@jit_inline
def _compute_score(regret: float, variance: float) -> float:
    """Return the inverse of the ratio, so that a known suboptimal action scores 0."""
    return math.sqrt(variance) / regret if regret > 0 else math.inf


@jit_inline
def _select_candidates(state: TSUCBState, belief: BeliefState, turn: RoundInfo) -> FloatArray:
    """List the candidates of `belief` in `turn`, and return the probability of each."""
    query = turn.build_query(_PARAMETER_GAIN, False)
    regret, gain, probabilities = view_assessment(state.assessment)
    greedy = belief.assess_greedy_action(query)
    price = compute_price(greedy.regret, greedy.gain, 2.0, 0.0)
    out = Candidates(state.candidates.indices, regret, gain)
    count = belief.candidates_into(query, greedy, price, out)
    scores = turn.desk.scores
    for i in range(count):
        scores[i] = _compute_score(regret[i], gain[i])
    favour_best(scores, state.candidates.ranks[:count], probabilities[:count])
    return probabilities[:count]

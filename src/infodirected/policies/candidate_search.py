"""IDS on a belief that lists the few actions which can minimize the information ratio.

The minimizer plays only actions that minimize regret − price·gain, where the price is
(Δ − slack)/(power·g) for its own mean regret Δ and gain g. That is at most the greedy policy's
price. So an action that is worse than the greedy one at the latter is never played.
"""

from numpy.random import Generator

from infodirected.core.assessment import (
    ActionValue,
    AssessmentQuery,
    Candidates,
    build_query,
    view_assessment,
)
from infodirected.core.belief_state import BeliefState
from infodirected.core.policy_state import Report
from infodirected.core.round_info import RoundInfo
from infodirected.information.action_values import gather_regret_and_gain
from infodirected.information.ratio import compute_price
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.convex_hull import find_extreme_point
from infodirected.numerics.simd_math import fill_zeros
from infodirected.policies.ids_state import IDSState
from infodirected.utils.array_types import FloatArray


class CandidateIDSState(IDSState):
    """The state of IDS on a belief that implements `SupportsCandidates`."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write the minimizer of the ratio for `belief`, `turn` and `rng` to `probabilities`."""
        self.solve_round(belief, turn, rng)
        workspace = self.workspace
        self.write_solution(turn, workspace.candidate_probabilities)
        fill_zeros(probabilities)
        start = workspace.starts[turn.context]
        for i in range(workspace.stops[turn.context] - start):
            index = workspace.candidate_indices[start + i]
            probabilities[index] = workspace.candidate_probabilities[i]

    def sample_action(self, belief: BeliefState, turn: RoundInfo, rng: Generator) -> int:
        """Return the index in `turn.offered` of a draw from `rng`, given `belief`."""
        self.solve_round(belief, turn, rng)
        workspace = self.workspace
        start = workspace.starts[turn.context]
        probabilities = workspace.candidate_probabilities[: workspace.stops[turn.context] - start]
        self.write_solution(turn, probabilities)
        return workspace.candidate_indices[start + sample_categorical(probabilities, rng.random())]

    def assess_contexts(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator
    ) -> tuple[int, int]:
        """List the candidates of `belief`, with `rng`, for `turn`; return the range of contexts."""
        workspace = self.workspace
        first, stop = self.get_context_range(turn)
        mean_regret = mean_gain = 0.0
        for context in range(first, stop):
            if _has_side_observations(turn, context):
                greedy = _list_all_actions(self, belief, turn, rng, context)
            else:
                greedy = belief.assess_greedy_action(_build_query(self, turn, context))
            workspace.greedy_values[context, 0] = greedy.regret
            workspace.greedy_values[context, 1] = greedy.gain
            weight = 1.0 if stop - first == 1 else workspace.weights[context]
            mean_regret += weight * greedy.regret
            mean_gain += weight * greedy.gain
        price = compute_price(mean_regret, mean_gain, self.power, self.slack)
        for context in range(first, stop):
            if not _has_side_observations(turn, context):
                start = workspace.starts[context]
                values = workspace.greedy_values[context]
                out = Candidates(
                    workspace.candidate_indices[start:],
                    workspace.regret[start:],
                    workspace.gain[start:],
                )
                workspace.stops[context] = start + belief.candidates_into(
                    _build_query(self, turn, context), ActionValue(values[0], values[1]), price, out
                )
        return first, stop

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        """Write to `report` the values of all actions of `turn`, from `belief` and `rng`."""
        _assess_all_actions(self, belief, turn, rng, turn.context, report.regret, report.gain)
        return self.workspace.ratios[turn.context]


@jit_inline
def _has_side_observations(turn: RoundInfo, context: int) -> bool:
    starts = turn.structure.side_observation_starts
    return starts[context] < starts[context + 1]


@jit_inline
def _build_query(state: IDSState, turn: RoundInfo, context: int) -> AssessmentQuery:
    gain_type = state.get_gain_type(turn)
    return build_query(turn.structure, context, gain_type, False, int(turn.cursor.version))


@jit_function
def _assess_all_actions(
    state: IDSState,
    belief: BeliefState,
    turn: RoundInfo,
    rng: Generator,
    context: int,
    regret: FloatArray,
    gain: FloatArray,
) -> None:
    query = _build_query(state, turn, context)
    assessment = view_assessment(state.workspace.assessment)
    belief.assess_into(query, rng, assessment)
    gather_regret_and_gain(assessment, turn.structure, query, regret, gain)


@jit_inline
def _list_all_actions(
    state: IDSState, belief: BeliefState, turn: RoundInfo, rng: Generator, context: int
) -> ActionValue:
    """Make every action of `context` a candidate, and return the value of its greedy action."""
    workspace = state.workspace
    start, stop = turn.structure.offer_starts[context], turn.structure.offer_starts[context + 1]
    regret, gain = workspace.regret[start:stop], workspace.gain[start:stop]
    _assess_all_actions(state, belief, turn, rng, context, regret, gain)
    workspace.stops[context] = stop
    indices = workspace.candidate_indices[start:stop]
    for index in range(len(indices)):
        indices[index] = index
    greedy_index = find_extreme_point(regret, gain, 1.0)
    return ActionValue(regret[greedy_index], gain[greedy_index])

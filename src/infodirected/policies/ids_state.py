"""The compiled states of `IDS` and `ContextualIDS`."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import (
    ActionValue,
    Assessment,
    AssessmentQuery,
    GainType,
    PendingActions,
    allocate_assessment,
    build_query,
    view_assessment,
)
from infodirected.core.belief_state import BeliefState
from infodirected.core.contexts import get_observed_arms
from infodirected.core.policy_state import Report
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.information.action_values import gather_regret_and_gain
from infodirected.information.ratio import (
    RatioWorkspace,
    allocate_ratio_workspace,
    minimize_ratio_into,
    write_distribution,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT
from infodirected.policies.recent_contexts import (
    RecentContexts,
    store_round,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class IDSWorkspace(NamedTuple):
    """The buffers of `IDSState`, which also cache each context's solution.

    With round features, the contexts are the distinct recent rounds, the current one first.

    Attributes:
        assessment: The belief's output, indexed by arm.
        regret: Expected regret of the available actions of all contexts.
        gain: Their information gain, summed over each action's observed arms.
        discounted_gain: The same, after the discount for pending outcomes.
        pending_factors: That discount, indexed by arm.
        starts: Offset of each context in `regret` and `gain`, shape (contexts,).
        stops: Exclusive end of each context in them.
        weights: Probability of each context.
        solution: The minimizing distributions.
        assessed_versions: Posterior version of each context's `regret` and `gain`, or 0 if they
            were for a restricted round.
        solution_versions: The same for each context's solution, and 0 if outcomes were pending.
        ratios: Information ratio of each context's solution.
        candidate_indices: If only some actions are listed, their indices into their action sets.
        candidate_probabilities: The solution's probability of each of those.
        greedy_values: The regret and gain of each context's greedy action, shape (contexts, 2).
        slots: With round features, each context's slot in `RecentContexts`.
        shared_gain: Each arm's gain about the optimal actions of all contexts.
    """

    assessment: Assessment
    regret: FloatArray
    gain: FloatArray
    discounted_gain: FloatArray
    pending_factors: FloatArray
    starts: IntArray
    stops: IntArray
    weights: FloatArray
    solution: RatioWorkspace
    assessed_versions: IntArray
    solution_versions: IntArray
    ratios: FloatArray
    candidate_indices: IntArray
    candidate_probabilities: FloatArray
    greedy_values: FloatMatrix
    slots: IntArray
    shared_gain: FloatArray


def allocate_workspace(setup: ProblemSetup, slot_count: int) -> IDSWorkspace:
    """Return a workspace for the contexts of `setup`, or for `slot_count` recent rounds."""
    offsets = setup.structure.offer_starts
    weights = setup.structure.weights
    if slot_count:
        offsets = setup.action_capacity * np.arange(slot_count + 1)
        weights = np.zeros(slot_count)
    entry_count = int(offsets[-1])
    return IDSWorkspace(
        assessment=allocate_assessment(setup.action_capacity),
        regret=np.zeros(entry_count),
        gain=np.zeros(entry_count),
        discounted_gain=np.zeros(entry_count * setup.has_pending_actions),
        pending_factors=np.zeros(setup.action_capacity * setup.has_pending_actions),
        starts=offsets[:-1],
        stops=np.zeros(len(weights), np.int64),
        weights=weights,
        solution=allocate_ratio_workspace(entry_count, len(weights)),
        assessed_versions=np.zeros(len(weights), np.int64),
        solution_versions=np.zeros(len(weights), np.int64),
        ratios=np.zeros(len(weights)),
        candidate_indices=np.zeros(entry_count, np.int64),
        candidate_probabilities=np.zeros(entry_count),
        greedy_values=np.zeros((len(weights), len(ActionValue._fields))),
        slots=np.zeros(slot_count, np.int64),
        shared_gain=np.zeros(setup.action_capacity + LANE_COUNT),
    )


class IDSState(NamedTuple):
    """The state of `IDS` and `ContextualIDS`.

    Attributes:
        averages_contexts: Whether the ratio is marginal over all contexts.
        uses_kl: Whether the gain is the mutual information.
        targets_policy: Whether the gain is about the optimal policy, given several contexts.
        targets_parameter: Whether θ stands in for that policy.
        has_independent_arms: As in `Belief`.
        takes_context_vector: As in `Belief`.
        discounts_pending: Whether pending outcomes reduce the gains.
        power: Exponent of the regret.
        slack: Amount subtracted from the expected regret.
        stored_round_count: Number of rounds ever stored in `recent`, shape (1,).
        recent: Past rounds. It has slots only if the ratio is marginal over round features.
        workspace: Buffers and cached solutions.
    """

    averages_contexts: bool
    uses_kl: bool
    targets_policy: bool
    targets_parameter: bool
    has_independent_arms: bool
    takes_context_vector: bool
    discounts_pending: bool
    power: float
    slack: float
    stored_round_count: IntArray
    recent: RecentContexts
    workspace: IDSWorkspace

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write the minimizer of the information ratio for `turn` to `probabilities`.

        `belief` is assessed, with `rng`, only if the context's cached solution is stale.
        """
        self.solve_round(belief, turn, rng)
        self.write_solution(turn, probabilities)

    def solve_round(self, belief: BeliefState, turn: RoundInfo, rng: Generator) -> None:
        """Minimize the ratio for `turn`, from `belief` and `rng`, unless the solution is cached."""
        workspace = self.workspace
        cursor = turn.cursor
        is_cacheable = not (cursor.is_restricted or self.is_discounting(turn))
        if is_cacheable and workspace.solution_versions[turn.context] == cursor.version:
            return
        first, stop = self.assess_contexts(belief, turn, rng)
        ratio = minimize_ratio_into(
            workspace.regret,
            self.get_gain(turn),
            workspace.starts,
            workspace.stops,
            workspace.weights,
            first,
            stop,
            self.power,
            self.slack,
            workspace.solution,
        )
        for context in range(first, stop):
            workspace.solution_versions[context] = cursor.version if is_cacheable else 0
            workspace.ratios[context] = ratio

    def write_solution(self, turn: RoundInfo, out: FloatArray) -> None:
        """Write to `out` the probability of each listed action of the context of `turn`."""
        workspace = self.workspace
        entries = slice(workspace.starts[turn.context], workspace.stops[turn.context])
        gain = self.get_gain(turn)[entries]
        write_distribution(workspace.regret[entries], gain, workspace.solution, turn.context, out)

    def get_context_range(self, turn: RoundInfo) -> tuple[int, int]:
        """Return the range of the fixed contexts on which the decision of `turn` rests."""
        if self.averages_contexts:
            return 0, len(turn.structure.weights)
        return turn.context, turn.context + 1

    def get_gain_type(self, turn: RoundInfo) -> GainType:
        """Return the gain for the fixed contexts of `turn`."""
        targets_policy = self.targets_policy and len(turn.structure.weights) > 1
        # A restricted action set changes which policy is optimal.
        targets_parameter = self.targets_parameter or bool(turn.cursor.is_restricted)
        return GainType(self.uses_kl, targets_policy, targets_policy and targets_parameter)

    def is_discounting(self, turn: RoundInfo) -> bool:
        """Return whether pending outcomes reduce the gains in `turn`."""
        return self.discounts_pending and turn.cursor.pending_count > 0

    def get_gain(self, turn: RoundInfo) -> FloatArray:
        """Return the gains on which the decision of `turn` rests."""
        return self.workspace.discounted_gain if self.is_discounting(turn) else self.workspace.gain

    def assess_contexts(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator
    ) -> tuple[int, int]:
        """Assess `belief`, with `rng`, in the contexts that `turn` needs; return their range."""
        return _assess_fixed_contexts(self, belief, turn, rng)

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        """Copy the regret and gain of `turn` to `report`. `belief` and `rng` are unused."""
        workspace = self.workspace
        start = workspace.starts[turn.context]
        gain = self.get_gain(turn)
        for i in range(len(report.regret)):
            report.regret[i] = workspace.regret[start + i]
            report.gain[i] = gain[start + i]
        return workspace.ratios[turn.context]


class RecentRoundsIDSState(IDSState):
    """The state of `ContextualIDS` on a regression belief, whose rounds may bring features."""

    def assess_contexts(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator
    ) -> tuple[int, int]:
        """Assess `belief`, with `rng`, in the contexts that `turn` needs; return their range."""
        if not turn.has_round_features:
            return _assess_fixed_contexts(self, belief, turn, rng)
        context_count = store_current_round(self, turn)
        targets_parameter = self.targets_policy and context_count > 1
        gain_type = GainType(self.uses_kl, targets_parameter, targets_parameter)
        for context in range(context_count - 1, -1, -1):  # it ends with this round's features
            query = load_recent_round(self, belief, turn, context, gain_type)
            _assess_context(self, belief, turn, rng, query, context, False)
        return 0, context_count


@jit_inline
def _assess_fixed_contexts(
    state: IDSState, belief: BeliefState, turn: RoundInfo, rng: Generator
) -> tuple[int, int]:
    first, stop = state.get_context_range(turn)
    gain_type = state.get_gain_type(turn)
    cursor = turn.cursor
    for context in range(first, stop):
        is_current = bool(
            cursor.is_repeat
            or (
                state.workspace.assessed_versions[context] == cursor.version
                and not cursor.is_restricted
            )
        )
        query = build_context_query(turn, context, gain_type)
        _assess_context(state, belief, turn, rng, query, context, is_current)
        state.workspace.assessed_versions[context] = 0 if cursor.is_restricted else cursor.version
    return first, stop


@jit_inline
def build_context_query(turn: RoundInfo, context: int, gain_type: GainType) -> AssessmentQuery:
    """Return the query for `gain_type` in a fixed `context`, restricted if it is that of `turn`."""
    if context == turn.context:
        return turn.build_query(gain_type, False)
    return build_query(turn.structure, context, gain_type, False, int(turn.cursor.version))


@jit_inline
def store_current_round(state: IDSState, turn: RoundInfo) -> int:
    """Store `turn` in `state`, list the distinct recent rounds, and return their number."""
    recent = state.recent
    round_index = state.stored_round_count[0]
    # A saved round holds only rows of features, which do not identify a context's actions.
    offered = turn.structure.offered_actions if state.takes_context_vector else turn.offered
    store_round(recent, round_index, turn.features, offered)
    state.stored_round_count[0] += 1
    stored_count = min(round_index + 1, len(recent.multiplicities))
    context_count = 0
    for age in range(stored_count):
        slot = (round_index - age) % stored_count
        if recent.multiplicities[slot]:
            state.workspace.slots[context_count] = slot
            state.workspace.weights[context_count] = recent.multiplicities[slot] / stored_count
            context_count += 1
    return context_count


@jit_inline
def load_recent_round(
    state: IDSState, belief: BeliefState, turn: RoundInfo, context: int, gain_type: GainType
) -> AssessmentQuery:
    """Give `belief` the features of `context` in `state`, and return its query for `gain_type`.

    Context 0 is `turn`.
    """
    recent = state.recent
    slot = state.workspace.slots[context]
    action_count = int(recent.action_counts[slot])
    belief.set_features(recent.features[slot, :action_count])
    offered = recent.offered[slot, : recent.offered_counts[slot]] if context else turn.offered
    version = int(turn.cursor.version)
    return AssessmentQuery(0, offered, True, 0, action_count, gain_type, False, version)


@jit_function
def _assess_context(
    state: IDSState,
    belief: BeliefState,
    turn: RoundInfo,
    rng: Generator,
    query: AssessmentQuery,
    context: int,
    is_current: bool,
) -> None:
    """Write one context's regrets and gains, unless `is_current`, and then discount the gains."""
    # Under a graph the discount applies to each observed arm, and those gains are not cached.
    if not is_current or (state.is_discounting(turn) and turn.structure.has_graph()):
        write_action_values(state, belief, turn, rng, query, context)
    discount_gains(state, belief, turn, query, context, state.workspace.assessment.gain)


@jit_inline
def write_action_values(
    state: IDSState,
    belief: BeliefState,
    turn: RoundInfo,
    rng: Generator,
    query: AssessmentQuery,
    context: int,
) -> None:
    """Assess `query` of `belief` with `rng`, as the regrets and gains of `context` in `state`.

    `turn` gives the feedback graph.
    """
    workspace = state.workspace
    assessment = view_assessment(workspace.assessment)
    start = workspace.starts[context]
    belief.assess_into(query, rng, assessment)
    workspace.stops[context] = start + len(query.offered)
    gather_regret_and_gain(
        assessment, turn.structure, query, workspace.regret[start:], workspace.gain[start:]
    )


@jit_inline
def discount_gains(
    state: IDSState,
    belief: BeliefState,
    turn: RoundInfo,
    query: AssessmentQuery,
    context: int,
    arm_gains: FloatArray,
) -> None:
    """Write the discounted gains of `query`, for `context` of `state`, if `turn` needs them.

    `belief` gives the factors. Under a graph they apply to `arm_gains`.
    """
    if not state.is_discounting(turn):
        return
    workspace = state.workspace
    start = workspace.starts[context]
    factors = workspace.pending_factors
    statistics = turn.statistics
    pending = PendingActions(
        turn.pending_buffer, turn.pending_gram, statistics.pulls, statistics.totals
    )
    belief.pending_factors_into(query, pending, factors)
    discounted_gain = workspace.discounted_gain[start:]
    has_graph = turn.structure.has_graph()
    for i in range(len(query.offered)):
        action = query.offered[i]
        if has_graph:
            discounted_gain[i] = 0.0
            for arm in get_observed_arms(turn.structure, action):
                discounted_gain[i] += arm_gains[arm] * factors[arm]
        else:
            discounted_gain[i] = workspace.gain[start + i] * factors[action]

"""The states of IDS whose gain is about the optimal actions of all contexts.

The gain of action a is Σₛ wₛ·gₛ(a), where gₛ is the gain about the optimal action of context s.
That action is a function of the optimal policy, so the sum is at most the gain about the policy.
Unlike the gain about θ, it ignores the directions that change no decision.
"""

from numpy.random import Generator

from infodirected.core.assessment import VARIANCE_GAIN, AssessmentQuery, GainType
from infodirected.core.belief_state import BeliefState
from infodirected.core.round_info import RoundInfo
from infodirected.information.action_values import gather_gain
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.simd_math import fill_zeros
from infodirected.policies.ids_state import (
    IDSState,
    build_context_query,
    discount_gains,
    load_recent_round,
    store_current_round,
    write_action_values,
)


class FixedTargetsIDSState(IDSState):
    """The state for a fixed distribution of contexts."""

    def assess_contexts(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator
    ) -> tuple[int, int]:
        """Assess `belief`, with `rng`, in the contexts that `turn` needs; return their range."""
        return _assess_fixed_targets(self, belief, turn, rng)


class RecentTargetsIDSState(IDSState):
    """The state for a regression belief, whose rounds may bring features."""

    def assess_contexts(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator
    ) -> tuple[int, int]:
        """Assess `belief`, with `rng`, in the contexts that `turn` needs; return their range."""
        if not turn.has_round_features:
            return _assess_fixed_targets(self, belief, turn, rng)
        workspace = self.workspace
        context_count = store_current_round(self, turn)
        for context in range(context_count):
            query = load_recent_round(self, belief, turn, context, VARIANCE_GAIN)
            write_action_values(self, belief, turn, rng, query, context)
            if context_count == 1:
                discount_gains(self, belief, turn, query, 0, workspace.assessment.gain)
                return 0, 1
            belief.add_target(query, context, workspace.weights[context])
        for context in range(context_count - 1, -1, -1):  # it ends with this round's features
            query = load_recent_round(self, belief, turn, context, VARIANCE_GAIN)
            belief.target_gains_into(query, context, workspace.shared_gain)
            _write_shared_gains(self, belief, turn, query, context)
        return 0, context_count


@jit_inline
def _assess_fixed_targets(
    state: IDSState, belief: BeliefState, turn: RoundInfo, rng: Generator
) -> tuple[int, int]:
    workspace = state.workspace
    cursor = turn.cursor
    gain_type = GainType(state.uses_kl, False, False)
    is_cached = workspace.assessed_versions[0] == cursor.version and not cursor.is_restricted
    if not (cursor.is_repeat or is_cached):
        fill_zeros(workspace.shared_gain)
        for context in range(len(workspace.weights)):
            workspace.solution_versions[context] = 0  # its gains are about to be overwritten
        for context in range(len(workspace.weights)):
            query = build_context_query(turn, context, gain_type)
            if not state.has_independent_arms:  # any arm may be informative about this context
                arm_count = int(cursor.action_count)
                query = AssessmentQuery(
                    context, query.offered, True, 0, arm_count, gain_type, False, query.version
                )
            write_action_values(state, belief, turn, rng, query, context)
            weight = workspace.weights[context]
            for arm in range(query.first_arm, query.stop_arm):
                workspace.shared_gain[arm] += weight * workspace.assessment.gain[arm]
        workspace.assessed_versions[0] = 0 if cursor.is_restricted else cursor.version
    first, stop = state.get_context_range(turn)
    for context in range(first, stop):
        query = build_context_query(turn, context, gain_type)
        _write_shared_gains(state, belief, turn, query, context)
    return first, stop


@jit_inline
def _write_shared_gains(
    state: IDSState, belief: BeliefState, turn: RoundInfo, query: AssessmentQuery, context: int
) -> None:
    workspace = state.workspace
    gain = workspace.gain[workspace.starts[context] :]
    gather_gain(workspace.shared_gain, turn.structure, query, gain)
    discount_gains(state, belief, turn, query, context, workspace.shared_gain)

"""The compiled state of `Exp3G`. A round recomputes only the weights whose losses have changed."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from infodirected.core.belief_state import BeliefState
from infodirected.core.contexts import FeedbackStructure
from infodirected.core.round_info import RoundInfo
from infodirected.jit.decorators import jit_function, jit_inline, jit_kernel
from infodirected.jit.memory import allocate_record
from infodirected.jit.simd import LANE_COUNT, abs_lanes, load_lanes, reduce_any
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.sparse_rows import CompressedMatrix, to_compressed_matrix
from infodirected.numerics.vectors import sum_values
from infodirected.utils.array_types import BoolArray, FloatArray, IntArray

ARM_STATISTICS = (
    "losses",
    "observed_counts",
    "missed_counts",
    "cancelled_counts",
    "importance_weights",
    "exclusions",
    "seen_pulls",
    "seen_totals",
    "seen_pending",
)
SCALAR_STATISTICS = "decision_count", "new_decision_count", "arm_count"
_MAX_TOTAL_WEIGHT = 1e100
_MAX_EXPONENT = 300.0  # beyond that total, and short of overflow


class Exp3GWorkspace(NamedTuple):
    """Constants and cached weights. An entry is an index into `structure.offered_actions`.

    Attributes:
        observers: For each arm, the actions that observe it.
        action_entries: For each action, its entries.
        entry_contexts: The context of each entry.
        is_explored: Whether each action is in the exploration set.
        weights: exp(−η·(L − reference)) for each entry, or 0 if its action is excluded.
        exploration: γ·u for each entry.
        references: For each context, the L that has weight 1.
        weight_shares: For each context, 1 − γ, or 1 if it has no action to explore.
        weight_scales: That share, divided by the sum of the context's weights. 0 if it is stale.
        changed_arms: Buffer for the arms whose losses have changed.
        cursor: Record of whether any arm `is_imputed`, any action `is_restricted`, and any outcome
            `was_pending`, in the last decision.
    """

    observers: CompressedMatrix
    action_entries: CompressedMatrix
    entry_contexts: IntArray
    is_explored: BoolArray
    weights: FloatArray
    exploration: FloatArray
    references: FloatArray
    weight_shares: FloatArray
    weight_scales: FloatArray
    changed_arms: IntArray
    cursor: Any


def allocate_workspace(
    structure: FeedbackStructure, adjacency: sparse.csr_array, is_explored: BoolArray
) -> Exp3GWorkspace:
    """Return a workspace for `structure`, its graph `adjacency`, and the mask `is_explored`."""
    actions = structure.offered_actions
    entries = np.arange(len(actions))
    shape = len(is_explored), len(actions)
    context_count = len(structure.weights)
    return Exp3GWorkspace(
        observers=to_compressed_matrix(adjacency.tocsc()),
        action_entries=to_compressed_matrix(
            sparse.csr_array((np.ones(len(actions)), (actions, entries)), shape)
        ),
        entry_contexts=np.repeat(np.arange(context_count), np.diff(structure.offer_starts)),
        is_explored=is_explored,
        weights=np.zeros(len(actions)),
        exploration=np.zeros(len(actions)),
        references=np.zeros(context_count),
        weight_shares=np.zeros(context_count),
        weight_scales=np.zeros(context_count),
        changed_arms=np.zeros(len(is_explored), np.int64),
        cursor=allocate_record(is_imputed=False, is_restricted=False, was_pending=False),
    )


class Exp3GState(NamedTuple):
    """The state of `Exp3G`. It reads new outcomes from the changes in `turn.desk`.

    Attributes:
        exploration_rate: γ.
        learning_rate: η, per unit of reward.
        min_reward: As in `Exp3G`.
        max_reward: As in `Exp3G`.
        losses: L, in units of reward. It has an entry for each arm, as the next eight do.
        observed_counts: The sum of the importance weights in L.
        missed_counts: Number of decisions that the arm missed: it was unavailable or not yet added,
            or the outcome that stood for them was cancelled. It is charged its mean loss for those.
        cancelled_counts: Number of pending outcomes that were cancelled since the last decision.
        importance_weights: The mean of 1/P(observed) over the arm's last pending outcomes.
        exclusions: One more than the last decision's context if the action was unavailable in it,
            and otherwise 0.
        seen_pulls: `turn.desk.pulls` at that decision, less `cancelled_counts`.
        seen_totals: `turn.desk.totals` at that decision.
        seen_pending: `turn.pending_counts` at that decision.
        decision_count: Number of decisions that `missed_counts` covers, shape (1,).
        new_decision_count: Number of later ones, which all had the same distribution, shape (1,).
        arm_count: Number of arms at the last decision, shape (1,).
        has_weights: Whether `workspace` describes the last decision, shape (1,).
        workspace: Constants and cached weights.
    """

    exploration_rate: float
    learning_rate: float
    min_reward: float
    max_reward: float
    losses: FloatArray
    observed_counts: FloatArray
    missed_counts: FloatArray
    cancelled_counts: FloatArray
    importance_weights: FloatArray
    exclusions: FloatArray
    seen_pulls: FloatArray
    seen_totals: FloatArray
    seen_pending: FloatArray
    decision_count: FloatArray
    new_decision_count: FloatArray
    arm_count: FloatArray
    has_weights: BoolArray
    workspace: Exp3GWorkspace

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` from the arm statistics of `turn`; `belief`, `rng` are unused."""
        if turn.cursor.is_repeat:
            self.new_decision_count[0] += 1
            return
        workspace = self.workspace
        cursor = workspace.cursor
        structure = turn.structure
        if not self.has_weights[0]:
            _compute_all_weights(self, structure)
            self.has_weights[0] = cursor.was_pending = True
        changed_count = _add_new_losses(self, turn)
        needs_all_weights = _count_decisions(self, structure) or cursor.is_imputed
        start, stop = structure.offer_starts[turn.context], structure.offer_starts[turn.context + 1]
        if cursor.is_restricted or len(probabilities) < stop - start:
            needs_all_weights = True
            fill_zeros(self.exclusions)
            for action in structure.offered_actions[start:stop]:
                self.exclusions[action] = turn.context + 1
            for action in turn.offered:
                self.exclusions[action] = 0
        if needs_all_weights:
            _compute_all_weights(self, structure)
        else:
            _update_weights(self, structure, workspace.changed_arms[:changed_count])
        scale = workspace.weight_scales[turn.context]
        weights, exploration = workspace.weights[start:stop], workspace.exploration[start:stop]
        if not cursor.is_restricted:
            for i in range(len(weights)):
                probabilities[i] = scale * weights[i] + exploration[i]
            return
        index = 0
        for i in range(len(weights)):
            if not self.exclusions[structure.offered_actions[start + i]]:
                probabilities[index] = scale * weights[i] + exploration[i]
                index += 1


@jit_inline
def _get_row(matrix: CompressedMatrix, row: int) -> IntArray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


@jit_inline
def _compute_observation_probability(
    workspace: Exp3GWorkspace, structure: FeedbackStructure, arm: int
) -> float:
    """Return the probability, over contexts and actions, that the last decision observed `arm`."""
    total = 0.0
    observers, entries = workspace.observers, workspace.action_entries
    for edge in range(observers.indptr[arm], observers.indptr[arm + 1]):
        action = observers.indices[edge]
        for i in range(entries.indptr[action], entries.indptr[action + 1]):
            entry = entries.indices[i]
            context = workspace.entry_contexts[entry]
            probability = workspace.weight_scales[context] * workspace.weights[entry]
            total += structure.weights[context] * (probability + workspace.exploration[entry])
    return total


@jit_kernel
def _skip_equal_values(values: FloatArray, others: FloatArray, index: int) -> int:
    """Return where `values` and `others` first differ from `index` on, or their length."""
    while index + LANE_COUNT <= len(values):
        if reduce_any(abs_lanes(load_lanes(values, index) - load_lanes(others, index)) > 0.0):
            break
        index += LANE_COUNT
    while index < len(values) and values[index] == others[index]:
        index += 1
    return index


@jit_inline
def _add_new_losses(state: Exp3GState, turn: RoundInfo) -> int:
    """Add the new outcomes of `turn` to `losses` (equation 1). List their arms, and count them."""
    workspace = state.workspace
    pulls, totals, _ = turn.desk
    pending = turn.pending_counts
    has_pending = turn.cursor.pending_count > 0
    next_pull = arm = -1
    next_pending = -1 if has_pending or workspace.cursor.was_pending else len(pulls)
    workspace.cursor.was_pending = has_pending
    changed_count = 0
    while True:
        if next_pull <= arm:
            next_pull = arm + 1
            # After a revealing action every arm has changed, and there is nothing to skip.
            if next_pull < len(pulls) and pulls[next_pull] == state.seen_pulls[next_pull]:
                next_pull = _skip_equal_values(pulls, state.seen_pulls, next_pull)
        if next_pending <= arm:
            next_pending = _skip_equal_values(pending, state.seen_pending, arm + 1)
        arm = min(next_pull, next_pending)
        if arm == len(pulls):
            return changed_count
        settled_count = pulls[arm] - state.seen_pulls[arm]
        earlier_count = state.seen_pending[arm]
        new_count = settled_count + pending[arm] - earlier_count
        if new_count > 0:
            # Outcomes that the last decisions cannot have caused, as from a log, add no weight.
            probability = _compute_observation_probability(workspace, turn.structure, arm)
            caused_count = min(new_count, state.new_decision_count[0]) if probability else 0.0
            probability = probability or 1.0
            earlier_weight = earlier_count * state.importance_weights[arm]
            state.importance_weights[arm] = (earlier_weight * probability + caused_count) / (
                (earlier_count + new_count) * probability
            )
        weight = state.importance_weights[arm]
        arrived_count = settled_count - state.cancelled_counts[arm]
        reward = totals[arm] - state.seen_totals[arm]
        state.losses[arm] += weight * (arrived_count * state.max_reward - reward)
        state.observed_counts[arm] += weight * arrived_count
        state.missed_counts[arm] += weight * state.cancelled_counts[arm]
        workspace.cursor.is_imputed |= state.missed_counts[arm] > 0
        state.cancelled_counts[arm] = 0.0
        state.seen_pulls[arm] = pulls[arm]
        state.seen_totals[arm] = totals[arm]
        state.seen_pending[arm] = pending[arm]
        workspace.changed_arms[changed_count] = arm
        changed_count += 1


@jit_inline
def _count_decisions(state: Exp3GState, structure: FeedbackStructure) -> bool:
    """Add the last decisions to the counts of `state`, and return whether it has new arms."""
    new_count = state.new_decision_count[0]
    arm_count = len(state.losses)
    for arm in range(arm_count if state.workspace.cursor.is_restricted else 0):
        if not _compute_observation_probability(state.workspace, structure, arm):
            state.missed_counts[arm] += new_count
    state.decision_count[0] += new_count
    state.new_decision_count[0] = 1
    known_count = int(min(max(state.arm_count[0], 0), arm_count))
    for arm in range(known_count, arm_count):
        state.missed_counts[arm] = state.decision_count[0]
    state.arm_count[0] = arm_count
    return known_count < arm_count


@jit_inline
def _compute_loss(state: Exp3GState, arm: int) -> float:
    """Return the L of `arm`, with its mean loss in place of the decisions that it missed."""
    mean_loss = state.max_reward - state.min_reward
    if state.observed_counts[arm] > 0:
        mean_loss = state.losses[arm] / state.observed_counts[arm]
    return state.losses[arm] + state.missed_counts[arm] * mean_loss


@jit_function
def _compute_all_weights(state: Exp3GState, structure: FeedbackStructure) -> None:
    workspace = state.workspace
    workspace.cursor.is_imputed = workspace.cursor.is_restricted = False
    for context in range(len(structure.weights)):
        entries = range(structure.offer_starts[context], structure.offer_starts[context + 1])
        min_loss = math.inf
        explored_count = 0
        for entry in entries:
            action = structure.offered_actions[entry]
            is_available = state.exclusions[action] != context + 1
            workspace.cursor.is_restricted |= not is_available
            workspace.cursor.is_imputed |= state.missed_counts[action] > 0
            workspace.weights[entry] = _compute_loss(state, action) if is_available else math.inf
            workspace.exploration[entry] = is_available and workspace.is_explored[action]
            min_loss = min(min_loss, workspace.weights[entry])
            explored_count += workspace.exploration[entry] > 0
        rate = state.exploration_rate if explored_count else 0.0
        total = 0.0
        for entry in entries:
            excess = workspace.weights[entry] - min_loss
            weight = math.exp(-state.learning_rate * excess) if excess < math.inf else 0.0
            workspace.weights[entry] = weight
            workspace.exploration[entry] *= rate / max(explored_count, 1)
            total += weight
        workspace.references[context] = min_loss
        workspace.weight_shares[context] = 1 - rate
        workspace.weight_scales[context] = (1 - rate) / total


@jit_inline
def _update_weights(state: Exp3GState, structure: FeedbackStructure, arms: IntArray) -> None:
    """Recompute the weights of `arms`, and the scales of their contexts."""
    workspace = state.workspace
    for arm in arms:
        for entry in _get_row(workspace.action_entries, arm):
            context = workspace.entry_contexts[entry]
            excess = state.losses[arm] - workspace.references[context]
            workspace.weights[entry] = math.exp(min(-state.learning_rate * excess, _MAX_EXPONENT))
            workspace.weight_scales[context] = 0.0
    starts = structure.offer_starts
    for context in range(len(structure.weights)):
        if workspace.weight_scales[context]:
            continue
        total = sum_values(workspace.weights[starts[context] : starts[context + 1]])
        if not 1 / _MAX_TOTAL_WEIGHT < total < _MAX_TOTAL_WEIGHT:
            _compute_all_weights(state, structure)
            return
        workspace.weight_scales[context] = workspace.weight_shares[context] / total

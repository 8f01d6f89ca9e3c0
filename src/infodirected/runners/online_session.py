"""The compiled side of an `Agent`: one call for each decision and for each report of outcomes."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import SupportsFeatures, SupportsForgetting, SupportsRevision
from infodirected.core.contexts import get_observed_arms
from infodirected.core.policy import Policy
from infodirected.core.policy_state import Report
from infodirected.core.problem_setup import ProblemSetup
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.dispatch import Handle, bind_kernel
from infodirected.jit.snapshot import copy_array
from infodirected.runners.step import (
    BoundPolicy,
    add_training,
    allocate_report,
    apply_observation,
    begin_round,
    bind_policy,
    change_pending,
    finish_observations,
    restrict_round,
    select_action,
    set_round_features,
    write_report,
)
from infodirected.serialization.agent_record import AgentRecord
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import MAX_MAGNITUDE

INVALID_INPUT = -1
MAX_SLICE_LENGTH = 4096  # rows in one call; compiled code cannot be interrupted
DIAGNOSTIC_ROW_COUNT = 2  # regret and gain
# Thompson sampling can select an action whose estimated p_best is 0, and off-policy evaluation
# divides by the probability. Such an action gets the minimum that the estimates can resolve.
_PROPENSITY_RESOLUTION = 1e-4


class Operation(IntEnum):
    """What `OnlineSession.apply_rows` does with each row."""

    OBSERVE = 0  # in order; the extra column is unused
    OBSERVE_COUNTS = 1  # all at one time; the extra column holds repeat counts
    REVISE = 2  # the extra column holds the previous outcomes
    CANCEL = 3


_, _OBSERVE_COUNTS, _REVISE, _CANCEL = map(int, Operation)


class _SessionState(NamedTuple):
    bound: BoundPolicy
    forgetting_factor: float
    report: Report
    is_available: BoolArray
    actions: IntArray


class OnlineSession:
    """The states, workspaces and kernels of one policy on one problem.

    The kernels check values, which is much slower in Python. Their callers must check types, shapes
    and indices.

    Args:
        belief: The belief, which the session updates in place.
        policy: The policy.
        setup: The problem.
        rng: The policy's source of randomness.
        forgetting_factor: The weight that earlier evidence keeps at each outcome.

    Attributes:
        turn: The round, which holds the per-arm statistics and the pending actions.
        has_feedback: Whether the policy has an `update` method.
        is_compiled: False if the belief or the policy is a plain Python class.
        policy_state: The policy's state.
        actions: The actions of the last call of `select`, with a row for each decision.
        select: `_select_actions`, without its first parameter.
        observe: `_observe_one`, without its first parameter.
    """

    def __init__(
        self,
        belief: Belief,
        policy: Policy,
        setup: ProblemSetup,
        rng: Generator,
        forgetting_factor: float,
    ) -> None:
        # Compile now all that a later call could need.
        capabilities = [
            *[SupportsFeatures] * (belief.feature_count > 0),
            *[SupportsRevision] * belief.can_revise,
            *[SupportsForgetting] * (forgetting_factor < 1),
        ]
        bound = bind_policy(belief, policy, setup, rng, capabilities, needs_report=True)
        capacity = setup.action_capacity
        self.actions = np.zeros(
            (MAX_SLICE_LENGTH // setup.slate_size + 1, setup.slate_size), np.int64
        )
        state = _SessionState(
            bound,
            forgetting_factor,
            allocate_report(capacity),
            np.zeros(capacity, np.bool_),
            self.actions,
        )
        self.turn = bound.turn
        self.has_feedback = bound.has_feedback
        self.is_compiled = isinstance(bound.policy, Handle)
        self.policy_state: Any = (
            bound.policy.state if isinstance(bound.policy, Handle) else bound.policy
        )
        self.select = bind_kernel(
            _select_actions, state, int, int, IntArray, FloatMatrix, FloatMatrix
        )
        self.observe = bind_kernel(_observe_one, state, int, FloatMatrix, float)
        self._apply_rows = bind_kernel(
            _apply_rows, state, int, IntArray, FloatMatrix, FloatArray, FloatArray, float, float
        )
        self._forgetting_factor = forgetting_factor
        if belief.needs_training:
            self.observe = add_training(self.observe, belief)
            self._apply_rows = add_training(self._apply_rows, belief)

    def restore_history(self, record: AgentRecord) -> None:
        """Give this new session the counts, pending actions and policy statistics of `record`."""
        turn = self.turn
        arms = slice(len(record.pulls))
        turn.statistics.pulls[arms] = record.pulls
        turn.statistics.totals[arms] = record.totals
        turn.pending_buffer[arms] = record.pending_counts
        turn.cursor.pending_count = record.pending_counts.sum()
        if record.pending_gram.shape[1] == turn.pending_gram.shape[1]:
            turn.pending_gram[: len(record.pending_gram)] = record.pending_gram
        elif turn.pending_gram.size and turn.cursor.pending_count:  # the first round with features
            features = record.belief.get_action_features()
            turn.pending_gram[...] = features.T * record.pending_counts[: len(features)] @ features
        for features in record.recent_features:
            record.policy.add_recent_features(self.policy_state, features)
        for name, values in zip(record.policy.statistics, record.policy_statistics, strict=False):
            getattr(self.policy_state, name)[: len(values)] = values

    def apply_rows(
        self, operation: Operation, slices: Iterable[tuple[Any, ...]], total_count: float
    ) -> None:
        """Apply `operation` to the `slices` of `OutcomeRows`, which repeat `total_count` times."""
        decay = weight = 1.0
        if operation is Operation.OBSERVE_COUNTS and self._forgetting_factor < 1 and total_count:
            # Each outcome gets the mean of the weights that they would have had in sequence.
            log_decay = total_count * math.log(self._forgetting_factor)
            decay = math.exp(log_decay)
            weight = -math.expm1(log_decay) / (total_count * (1 - self._forgetting_factor))
        for rows in slices:
            self._apply_rows(int(operation), *rows, decay, weight)
            decay = 1.0


def _select_actions(
    state: _SessionState,
    t: int,
    context: int,
    available: IntArray,
    features: FloatMatrix,
    out: FloatMatrix,
) -> tuple[int, float, bool]:
    """Select actions, and count each as pending before selecting the next.

    Args:
        state: The session. Its `actions` receives the actions.
        t: The round number.
        context: Index of the context.
        available: The allowed actions, or none to allow all.
        features: One table of features for all decisions, or a table for each, stacked. Unused
            unless the session has round features.
        out: Receives a row of probabilities for each decision, and then the regret and the gain
            of the last, all indexed by action.

    Returns:
        The last action, or `INVALID_INPUT`; its ratio, or NaN; and whether the policy reported
        regret or gain.
    """
    bound = state.bound
    turn = bound.turn
    report = state.report
    action_count = out.shape[1]
    if turn.has_round_features and not _are_finite(features):
        return INVALID_INPUT, math.nan, False
    # Caches are not serialized, so a hit would consume fewer `rng` values than after `Agent.load`.
    turn.cursor.version += 1
    decision_count = len(out) - DIAGNOSTIC_ROW_COUNT
    action = index = 0
    ratio = math.nan
    for row in range(decision_count):
        if row == 0 or len(features) > action_count:
            begin_round(turn, t, context)
            if turn.has_round_features:
                set_round_features(bound, features[row * action_count : (row + 1) * action_count])
            if len(available) and not _apply_available(state, available, action_count):
                return INVALID_INPUT, math.nan, False
        else:
            turn.cursor.is_repeat = True
        select_action(bound)
        ratio = write_report(bound, bound.belief, bound.rng, report)
        offered = turn.offered
        for rank in range(turn.slate_size):
            index = bound.slate[rank]
            if not report.probabilities[index]:
                report.probabilities[index] = _PROPENSITY_RESOLUTION
                for i in range(len(offered)):
                    report.probabilities[i] /= 1 + _PROPENSITY_RESOLUTION / turn.slate_size
            action = state.actions[row, rank] = int(offered[index])
            for arm in get_observed_arms(turn.structure, action):
                change_pending(turn, arm, turn.feature_buffer[arm], 1.0)
        _scatter_values(report.probabilities, offered, 0.0, out[row])
    _scatter_values(report.regret, turn.offered, math.nan, out[decision_count])
    _scatter_values(report.gain, turn.offered, math.nan, out[decision_count + 1])
    return action, ratio, not (math.isnan(report.regret[index]) and math.isnan(report.gain[index]))


@jit_function
def _scatter_values(values: FloatArray, offered: IntArray, default: float, out: FloatArray) -> None:
    if len(offered) == len(out):
        copy_array(values[: len(out)], out)
        return
    for action in range(len(out)):
        out[action] = default
    for i in range(len(offered)):
        out[offered[i]] = values[i]


@jit_inline
def _are_finite(features: FloatMatrix) -> bool:
    are_finite = True
    for action in range(len(features)):
        for feature in range(features.shape[1]):
            are_finite &= abs(features[action, feature]) <= MAX_MAGNITUDE
    return are_finite


@jit_inline
def _apply_available(state: _SessionState, available: IntArray, action_count: int) -> bool:
    """Restrict the round; return False if an index is invalid or repeated, or too few remain."""
    is_available = state.is_available
    for action in range(action_count):
        is_available[action] = False
    for action in available:
        if not 0 <= action < action_count or is_available[action]:
            return False
        is_available[action] = True
    return restrict_round(state.bound.turn, is_available)


def _observe_one(state: _SessionState, arm: int, features: FloatMatrix, outcome: float) -> bool:
    """Apply `outcome` of `arm`, or return False if `features` is not finite. It does not forget."""
    if state.bound.turn.has_round_features and not _are_finite(features):
        return False
    apply_observation(state.bound, arm, features[arm], outcome, 1.0, 1.0)
    finish_observations(state.bound)
    return True


def _apply_rows(
    state: _SessionState,
    operation: int,
    arms: IntArray,
    action_features: FloatMatrix,
    outcomes: FloatArray,
    extra: FloatArray,
    decay: float,
    weight: float,
) -> None:
    """Apply an `Operation` to each row of `arms`, `action_features`, `outcomes` and `extra`.

    For `OBSERVE_COUNTS`, earlier evidence is multiplied by `decay`, and each count by `weight`.
    """
    bound = state.bound
    turn = bound.turn
    has_counts = operation == _OBSERVE_COUNTS
    for row in range(len(arms)):
        arm = arms[row]
        features = action_features[row]
        has_statistics = arm < len(turn.pending_buffer)
        if operation == _CANCEL:
            if has_statistics:
                for observed_arm in get_observed_arms(turn.structure, arm):
                    is_own = observed_arm == arm
                    arm_features = features if is_own else turn.feature_buffer[observed_arm]
                    change_pending(turn, observed_arm, arm_features, -1.0)
        elif operation == _REVISE:
            bound.belief.revise(arm, features, extra[row], outcomes[row])
            if has_statistics:
                turn.statistics.totals[arm] += outcomes[row] - extra[row]
        else:
            factor = (decay if row == 0 else 1.0) if has_counts else state.forgetting_factor
            if factor < 1:
                bound.belief.forget(factor)
            count = extra[row] if has_counts else 1.0
            apply_observation(bound, arm, features, outcomes[row], count, count * weight)
    if operation != _CANCEL:
        finish_observations(bound)

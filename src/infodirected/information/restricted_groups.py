"""The optimal actions under finitely many hypotheses, for an action set of one round only."""

import math
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from infodirected.core.assessment import AssessmentQuery
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.optimal_actions import OptimalActionGroups, get_policy_target
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT, get_padded_length
from infodirected.utils.array_types import FloatArray, IntArray

MAX_COMPARISONS = 10**10  # hypotheses × available actions, in the search for optimal actions
_MAX_TIED_PAIRS = 2**25


class RestrictedGroups(NamedTuple):
    """The groups of the most recent restricted action set, and the buffers that build them.

    Attributes:
        groups: The hypotheses grouped by optimal action, as context 0.
        offered: The action set of `groups`, shape (actions,).
        offered_count: The number of entries of `offered` in use, shape (1,).
        pair_actions: The optimal actions of each hypothesis in turn.
        pair_stops: The exclusive end of each hypothesis in `pair_actions`, shape (hypotheses,).
        next_entries: For each action, its number of pairs, and then its next free entry.
        candidates: The actions that may be optimal under one hypothesis, shape (actions,).
    """

    groups: OptimalActionGroups
    offered: IntArray
    offered_count: IntArray
    pair_actions: IntArray
    pair_stops: IntArray
    next_entries: IntArray
    candidates: IntArray


class FiniteHypothesisState(Protocol):
    """A belief state over finitely many hypotheses."""

    @property
    def groups(self) -> OptimalActionGroups:
        """The groups of the fixed contexts."""

    @property
    def restricted(self) -> RestrictedGroups:
        """The groups of a restricted action set."""

    @property
    def max_rounding_error(self) -> float:
        """An upper bound on `compute_rounding_error`."""

    def compute_rounding_error(self, h: int, action: int) -> float:
        """Bound the rounding error of `action` in the last `compute_hypothesis_means`, of `h`."""

    def compute_hypothesis_means(self, h: int, first_arm: int, stop_arm: int) -> FloatArray:
        """Return the mean rewards under `h` by action, valid from `first_arm` to `stop_arm` − 1."""


def allocate_restricted_groups(hypothesis_count: int, setup: ProblemSetup) -> RestrictedGroups:
    """Return the buffers for `hypothesis_count` hypotheses, or none if `setup` needs none."""
    if setup.has_restrictions:
        return _allocate_buffers(hypothesis_count, setup.action_capacity)
    return _get_unused_buffers()


@cache
def _get_unused_buffers() -> RestrictedGroups:
    return _allocate_buffers(0, 0)


def _allocate_buffers(hypothesis_count: int, action_count: int) -> RestrictedGroups:
    # Only the pages that ties reach are ever touched.
    pair_capacity = min(hypothesis_count * action_count, hypothesis_count + _MAX_TIED_PAIRS)
    return RestrictedGroups(
        groups=OptimalActionGroups(
            max_means=allocate_aligned(1, get_padded_length(hypothesis_count) + LANE_COUNT),
            group_starts=np.zeros(2, np.int64),
            entry_starts=np.zeros(action_count + 1, np.int64),
            target_values=np.zeros(action_count, np.int64),
            hypothesis_indices=np.zeros(pair_capacity, np.int64),
            tie_fractions=np.zeros(pair_capacity),
            identifies_hypothesis=np.zeros(1, np.bool_),
        ),
        offered=np.zeros(action_count, np.int64),
        offered_count=np.zeros(1, np.int64),
        pair_actions=np.zeros(pair_capacity, np.int64),
        pair_stops=np.zeros(hypothesis_count, np.int64),
        next_entries=np.zeros(action_count, np.int64),
        candidates=np.zeros(action_count, np.int64),
    )


@jit_inline
def select_groups(
    state: FiniteHypothesisState, query: AssessmentQuery
) -> tuple[OptimalActionGroups, int, OptimalActionGroups, int]:
    """Return the groups of `state` and the context for the actions, then the gain, of `query`."""
    groups, context = state.groups, query.context
    if query.is_restricted:
        groups, context = state.restricted.groups, 0
        if not _is_current(state.restricted, query.offered):
            _regroup_hypotheses(state, query.context, query.offered)
    if query.gain_type.targets_policy:
        return groups, context, state.groups, get_policy_target(state.groups, query.gain_type)
    return groups, context, groups, context


@jit_inline
def _is_current(restricted: RestrictedGroups, offered: IntArray) -> bool:
    is_current = restricted.offered_count[0] == len(offered)
    for i in range(len(offered)):
        is_current &= restricted.offered[i] == offered[i]
    return is_current


@jit_inline
def _find_optimal_actions(state: FiniteHypothesisState, h: int, offered: IntArray) -> int:
    """Write the optimal actions under `h` to `candidates`, as `find_argmax_set`; count them."""
    candidates = state.restricted.candidates
    means = state.compute_hypothesis_means(h, offered[0], offered[-1] + 1)
    max_mean = -math.inf
    for action in offered:
        max_mean = means[action] if means[action] > max_mean else max_mean
    state.restricted.groups.max_means[0, h] = max_mean
    min_candidate_mean = max_mean - 2 * state.max_rounding_error
    candidate_count = 0
    lower_bound = -math.inf
    for action in offered:
        if means[action] >= min_candidate_mean:
            candidates[candidate_count] = action
            candidate_count += 1
            lower_bound = max(lower_bound, means[action] - state.compute_rounding_error(h, action))
    optimal_count = 0
    for i in range(candidate_count):
        action = candidates[i]
        if means[action] + state.compute_rounding_error(h, action) >= lower_bound:
            candidates[optimal_count] = action
            optimal_count += 1
    return optimal_count


@jit_inline
def _copy_optimal_actions(state: FiniteHypothesisState, context: int, offered: IntArray) -> None:
    """Write to `pair_stops` each hypothesis's only optimal action in `context`, if it is offered.

    Such a hypothesis needs no search; the others get −1. `next_entries[offered]` becomes 0.
    """
    restricted, groups = state.restricted, state.groups
    for h in range(len(restricted.pair_stops)):
        restricted.pair_stops[h] = -1
        restricted.groups.max_means[0, h] = groups.max_means[context, h]
    for action in range(len(restricted.next_entries)):
        restricted.next_entries[action] = -1
    for action in offered:
        restricted.next_entries[action] = 0
    for group in range(groups.group_starts[context], groups.group_starts[context + 1]):
        action = groups.target_values[group]
        if restricted.next_entries[action] == 0:
            for entry in range(groups.entry_starts[group], groups.entry_starts[group + 1]):
                if groups.tie_fractions[entry] == 1:
                    restricted.pair_stops[groups.hypothesis_indices[entry]] = action


@jit_function
def _regroup_hypotheses(state: FiniteHypothesisState, context: int, offered: IntArray) -> None:
    """Find each hypothesis's optimal actions, then sort the pairs by action (a counting sort)."""
    restricted = state.restricted
    groups = restricted.groups
    hypothesis_count = len(restricted.pair_stops)
    if hypothesis_count * len(offered) > MAX_COMPARISONS:
        raise ValueError("hypotheses × available actions is above the limit of 10,000,000,000")
    restricted.offered_count[0] = 0
    _copy_optimal_actions(state, context, offered)
    pair_count = 0
    for h in range(hypothesis_count):
        restricted.candidates[0] = restricted.pair_stops[h]
        optimal_count = 1
        if restricted.pair_stops[h] < 0:
            optimal_count = _find_optimal_actions(state, h, offered)
        if pair_count + optimal_count > len(restricted.pair_actions):
            raise ValueError("the available actions tie for optimal in over 2²⁵ cases")
        for i in range(optimal_count):
            restricted.pair_actions[pair_count] = restricted.candidates[i]
            restricted.next_entries[restricted.candidates[i]] += 1
            pair_count += 1
        restricted.pair_stops[h] = pair_count

    group_count = 0
    for action in offered:
        if restricted.next_entries[action]:
            groups.target_values[group_count] = action
            start = groups.entry_starts[group_count]
            groups.entry_starts[group_count + 1] = start + restricted.next_entries[action]
            restricted.next_entries[action] = start
            group_count += 1
    groups.group_starts[1] = group_count
    groups.identifies_hypothesis[0] = group_count == pair_count == hypothesis_count
    start = 0
    for h in range(hypothesis_count):
        stop = restricted.pair_stops[h]
        for action in restricted.pair_actions[start:stop]:
            groups.hypothesis_indices[restricted.next_entries[action]] = h
            groups.tie_fractions[restricted.next_entries[action]] = 1 / (stop - start)
            restricted.next_entries[action] += 1
        start = stop
    for i in range(len(offered)):
        restricted.offered[i] = offered[i]
    restricted.offered_count[0] = len(offered)

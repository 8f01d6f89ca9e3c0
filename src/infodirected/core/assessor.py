"""Assessments from Python, through bound states that are reused between calls.

Allocating and pinning a state takes twenty times as long as assessing ten arms does.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    GainType,
    allocate_assessment,
    view_assessment,
)
from infodirected.core.belief_state import BELIEF_INTERFACE, BeliefState, SupportsAssessment
from infodirected.jit.dispatch import bind_kernel, create_handle
from infodirected.jit.pinning import count_state_bytes
from infodirected.jit.snapshot import Snapshot, restore_snapshot, take_snapshot
from infodirected.utils.array_types import IntArray

MAX_POOL_SIZE = 16
MAX_POOL_BYTES = 64 * 2**20
_SEED = np.random.SeedSequence(0)


class _AssessmentCall(NamedTuple):
    belief: BeliefState
    offered_buffer: IntArray
    rng: Generator
    out: Assessment


def _run_assessment(
    call: _AssessmentCall, offered_count: int, is_restricted: bool, uses_kl: bool, version: int
) -> None:
    offered = call.offered_buffer[:offered_count]
    gain_type = GainType(uses_kl, False, False)
    first_arm = int(offered[0])
    stop_arm = int(offered[-1]) + 1
    query = AssessmentQuery(
        0, offered, is_restricted, first_arm, stop_arm, gain_type, True, version
    )
    call.belief.assess_into(query, call.rng, view_assessment(call.out))


class Assessor:
    """A belief state with one context, bound to the kernel that assesses it.

    Args:
        state: The state, which an assessment may modify.
        action_count: Number of actions of its belief.
    """

    def __init__(self, state: Any, action_count: int) -> None:
        self._call = _AssessmentCall(
            belief=create_handle(state, BELIEF_INTERFACE, [SupportsAssessment]),
            offered_buffer=np.zeros(action_count, np.int64),
            rng=np.random.default_rng(_SEED),
            out=allocate_assessment(action_count),
        )
        self._run = bind_kernel(_run_assessment, self._call, int, bool, bool, int)
        self._version = 0

    def assess(self, actions: IntArray, uses_kl: bool, is_restricted: bool) -> Assessment:
        """Return new arrays with the assessment of `actions`, in the given order.

        Args:
            actions: Distinct action indices.
            uses_kl: Whether the gain is the mutual information.
            is_restricted: Whether `actions` may differ from the action set of the state's context.
        """
        offered = self._call.offered_buffer[: len(actions)]
        offered[:] = actions
        offered.sort()
        self._version += 1
        self._run(len(actions), is_restricted, uses_kl, self._version)
        regret, gain, p_best = self._call.out
        return Assessment(regret[actions], gain[actions], p_best[actions])


class _RestoreCall(NamedTuple):
    snapshot: Snapshot


def _restore_arrays(call: _RestoreCall) -> None:
    restore_snapshot(call.snapshot)


class ReusableAssessor(Assessor):
    """An assessor whose state can be reset to another posterior, as between trials.

    Args:
        state: A state that shares none of the arrays named in `posterior` with another object.
        action_count: Number of actions of its belief.
        posterior: By field name, the top-level arrays of `state` that depend on the posterior.
        constants: Objects to keep alive, because their ids are part of this assessor's key.

    Attributes:
        byte_count: Size of the arrays that the assessor keeps alive.
    """

    def __init__(
        self,
        state: Any,
        action_count: int,
        posterior: Mapping[str, np.ndarray],
        constants: tuple[object, ...],
    ) -> None:
        super().__init__(state, action_count)
        self._constants = constants
        self._targets = {name: getattr(state, name) for name in posterior if posterior[name].size}
        for target in self._targets.values():
            target.setflags(write=True)
        snapshot = take_snapshot(
            field
            for field in state
            if isinstance(field, np.ndarray)
            and not any(field is target for target in self._targets.values())
        )
        self._restore_arrays = bind_kernel(_restore_arrays, _RestoreCall(snapshot))
        self._rng_state = self._call.rng.bit_generator.state
        self.byte_count = count_state_bytes((state, self._call, snapshot, constants))

    def reset_state(self, posterior: Mapping[str, np.ndarray]) -> None:
        """Make the state equivalent to a new one that has the arrays of `posterior`."""
        self._restore_arrays()
        self._call.rng.bit_generator.state = self._rng_state
        for name, target in self._targets.items():
            target[...] = posterior[name]


class AssessorPool:
    """The most recently used assessors, within `MAX_POOL_SIZE` and `MAX_POOL_BYTES`.

    An assessor is absent while it is in use, so threads never share one. Each operation on the
    dictionary is atomic, so there is no lock that a fork could leave held.
    """

    def __init__(self) -> None:
        self._assessors: dict[Hashable, ReusableAssessor] = {}

    def acquire_assessor(self, key: Hashable) -> ReusableAssessor | None:
        """Remove and return the assessor that was released under `key`, if there is one."""
        return self._assessors.pop(key, None)

    def release_assessor(self, key: Hashable, assessor: ReusableAssessor) -> None:
        """Store `assessor` under `key` if it fits, and evict the least recently used others."""
        if assessor.byte_count > MAX_POOL_BYTES:
            return
        self._assessors[key] = assessor
        byte_count = 0
        for index, (stored_key, stored) in enumerate(reversed(self._assessors.copy().items())):
            byte_count += stored.byte_count
            if index >= MAX_POOL_SIZE or byte_count > MAX_POOL_BYTES:
                self._assessors.pop(stored_key, None)

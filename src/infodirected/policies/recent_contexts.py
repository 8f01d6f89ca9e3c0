"""A ring buffer of recent rounds, which stands in for the distribution of contexts.

At the minimum of the marginal ratio, every context minimizes regret − price·gain for one shared
price. Minimizing over a sample of contexts that includes this round estimates that price.
"""

from typing import NamedTuple

import numpy as np

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_limit

MAX_ENTRIES = 10**9


class RecentContexts(NamedTuple):
    """Round i is in slot i modulo the slot count.

    Attributes:
        features: Shape (slots, action capacity, features).
        action_counts: Number of rows of `features` in use, shape (slots,).
        offered: Available actions, shape (slots, action capacity).
        offered_counts: Number of entries of `offered` in use, shape (slots,).
        multiplicities: Number of stored rounds that each slot represents. Of equal rounds, the
            latest represents all. Shape (slots,).
    """

    features: FloatArray
    action_counts: IntArray
    offered: IntArray
    offered_counts: IntArray
    multiplicities: IntArray


def allocate_recent_contexts(
    slot_count: int, action_capacity: int, feature_count: int
) -> RecentContexts:
    """Return a buffer of `slot_count` rounds, of `action_capacity` × `feature_count` features."""
    shape = slot_count, action_capacity, feature_count
    check_limit("recent × actions × features", int(np.prod(shape)), MAX_ENTRIES)
    return RecentContexts(
        features=np.zeros(shape),
        action_counts=np.zeros(slot_count, np.int64),
        offered=np.zeros((slot_count, action_capacity), np.int64),
        offered_counts=np.zeros(slot_count, np.int64),
        multiplicities=np.zeros(slot_count, np.int64),
    )


@jit_kernel
def store_round(
    recent: RecentContexts, round_index: int, features: FloatMatrix, offered: IntArray
) -> None:
    """Store a round in `recent`, in place of the oldest if it is full.

    Args:
        recent: The buffer.
        round_index: Number of rounds stored before this one.
        features: The round's features, shape (actions, features).
        offered: The round's available actions.
    """
    slot_count = len(recent.multiplicities)
    slot = round_index % slot_count
    if round_index >= slot_count:
        recent.multiplicities[_find_representative(recent, slot, slot_count)] -= 1
    recent.action_counts[slot] = len(features)
    recent.offered_counts[slot] = len(offered)
    for action in range(len(features)):
        for feature in range(features.shape[1]):
            recent.features[slot, action, feature] = features[action, feature]
    for i in range(len(offered)):
        recent.offered[slot, i] = offered[i]
    recent.multiplicities[slot] = 0
    representative = _find_representative(recent, slot, min(round_index, slot_count))
    multiplicity = recent.multiplicities[representative] + 1
    recent.multiplicities[representative] = 0
    recent.multiplicities[slot] = multiplicity


@jit_inline
def _find_representative(recent: RecentContexts, slot: int, stored_count: int) -> int:
    """Return the slot that represents rounds equal to `slot`, or `slot` if there is none."""
    for other in range(stored_count):
        if recent.multiplicities[other] and _are_rounds_equal(recent, slot, other):
            return other
    return slot


@jit_inline
def _are_rounds_equal(recent: RecentContexts, slot: int, other: int) -> bool:
    if recent.offered_counts[slot] != recent.offered_counts[other]:
        return False
    for i in range(recent.offered_counts[slot]):
        row = recent.features[slot, recent.offered[slot, i]]
        other_row = recent.features[other, recent.offered[other, i]]
        for feature in range(len(row)):
            if row[feature] != other_row[feature]:
                return False
    return True


def list_rounds(recent: RecentContexts, round_count: int) -> list[FloatMatrix]:
    """Return the available actions' features in each round of `recent`, oldest first.

    `round_count` is the number of rounds ever stored.
    """
    slot_count = len(recent.multiplicities)
    slots = (index % slot_count for index in range(max(round_count - slot_count, 0), round_count))
    return [
        recent.features[slot, recent.offered[slot, : recent.offered_counts[slot]]] for slot in slots
    ]

"""Outcomes that have occurred, but that batching or delay still withholds from the policy."""

from typing import Any, NamedTuple

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_record
from infodirected.runners.step import BoundPolicy, apply_observation
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_limit

MAX_QUEUE_SIZE = 5 * 10**8  # array elements


class OutcomeQueue(NamedTuple):
    """A first-in, first-out ring buffer. Its capacity is 0 if outcomes arrive at once.

    Attributes:
        batch_size: Outcomes are delivered only after every this many rounds.
        delay: Number of further rounds for which each outcome is withheld.
        cursor: Record with the `head` and `tail` indices, and the `count` of entries.
        rounds: The round of each entry, shape (capacity,).
        arms: The observed arm, shape (capacity,).
        outcomes: Its outcome, shape (capacity,).
        action_features: Its features, shape (capacity, features).
    """

    batch_size: int
    delay: int
    cursor: Any
    rounds: IntArray
    arms: IntArray
    outcomes: FloatArray
    action_features: FloatMatrix


def allocate_outcome_queue(bound: BoundPolicy, batch_size: int, delay: int) -> OutcomeQueue:
    """Return an empty queue for the rounds of `bound`, with this `batch_size` and `delay`.

    Raises:
        ValueError: If the queue would exceed `MAX_QUEUE_SIZE`.
    """
    turn = bound.turn
    feature_count = turn.feature_buffer.shape[1]
    capacity = 0
    if batch_size > 1 or delay:
        max_outcomes_per_round = turn.slate_size * int(
            np.diff(turn.structure.observed_arm_starts).max()
        )
        capacity = min(batch_size + delay, turn.horizon) * max_outcomes_per_round
        size = capacity * (feature_count + 3)
        check_limit("the size of the queue for batch_size + delay rounds", size, MAX_QUEUE_SIZE)
    return OutcomeQueue(
        batch_size=batch_size,
        delay=delay,
        cursor=allocate_record(head=0, tail=0, count=0),
        rounds=np.zeros(capacity, np.int64),
        arms=np.zeros(capacity, np.int64),
        outcomes=np.zeros(capacity),
        action_features=np.zeros((capacity, feature_count)),
    )


@jit_inline
def enqueue_outcome(
    queue: OutcomeQueue, t: int, arm: int, action_features: FloatArray, outcome: float
) -> None:
    """Append to `queue` the `outcome` that `arm`, with `action_features`, had in round `t`."""
    cursor = queue.cursor
    tail = cursor.tail
    queue.rounds[tail] = t
    queue.arms[tail] = arm
    queue.outcomes[tail] = outcome
    for feature in range(len(action_features)):
        queue.action_features[tail, feature] = action_features[feature]
    cursor.tail = tail + 1 if tail + 1 < len(queue.rounds) else 0
    cursor.count += 1


@jit_inline
def deliver_outcomes(queue: OutcomeQueue, bound: BoundPolicy, last_round: int) -> None:
    """Remove the outcomes up to `last_round` from `queue`, and apply them to `bound` in order."""
    cursor = queue.cursor
    while cursor.count and queue.rounds[cursor.head] <= last_round:
        head = cursor.head
        apply_observation(
            bound, queue.arms[head], queue.action_features[head], queue.outcomes[head], 1.0, 1.0
        )
        cursor.head = head + 1 if head + 1 < len(queue.rounds) else 0
        cursor.count -= 1

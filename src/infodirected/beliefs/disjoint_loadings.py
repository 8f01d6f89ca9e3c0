"""The loadings Rₐᵀx of recent contexts x, and the information about their optimal actions.

`ContextualIDS` assesses every recent context in each round, but an outcome changes only one
action's factor Rₐ. So a round computes the loadings of one context and of one action.
"""

from typing import Any, NamedTuple

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_record
from infodirected.numerics.least_squares import add_outer_product
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.vectors import compute_dot_product
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray


class LoadingCache(NamedTuple):
    """A first-in, first-out cache of contexts. Its owner records which loadings are current.

    Attributes:
        cursor: Record of the current context's `slot`, and the `next_slot` to replace.
        contexts: Shape (slots, features).
        loadings: Shape (slots, actions, features).
        variances: The squared norms of the loadings, shape (slots, actions).
    """

    cursor: Any
    contexts: FloatMatrix
    loadings: FloatArray
    variances: FloatMatrix


class DisjointTargets(NamedTuple):
    """For each action, Σ scale·llᵀ over the loadings l of the target contexts.

    Attributes:
        keeps_rows: Whether `terms` holds each √scale·l, which is faster if there are fewer targets
            than features. Otherwise it holds the upper triangle of the sum.
        terms: Shape (actions, targets or features, features).
        row_counts: The number of rows in use, shape (actions,).
    """

    keeps_rows: bool
    terms: FloatArray
    row_counts: IntArray


def allocate_loading_cache(slot_count: int, action_count: int, feature_count: int) -> LoadingCache:
    """Return a cache of `slot_count` contexts, for `action_count` and `feature_count`."""
    return LoadingCache(
        cursor=allocate_record(slot=0, next_slot=0),
        contexts=np.zeros((slot_count, feature_count)),
        loadings=np.zeros((slot_count, action_count, feature_count)),
        variances=np.zeros((slot_count, action_count)),
    )


def allocate_targets(target_count: int, action_count: int, feature_count: int) -> DisjointTargets:
    """Return the buffers of `target_count` targets, for `action_count` and `feature_count`."""
    terms = np.zeros((action_count, min(target_count, feature_count), feature_count))
    return DisjointTargets(target_count < feature_count, terms, np.zeros(action_count, np.int64))


@jit_inline
def select_slot(cache: LoadingCache, context: FloatArray, is_current: BoolArray) -> int:
    """Return the slot of `context` in `cache`. A new slot gets False in its row of `is_current`."""
    cursor = cache.cursor
    slot_count = len(cache.contexts)
    for offset in range(-1, slot_count - 1):  # contexts are visited in order, in either direction
        slot = (cursor.slot + offset) % slot_count
        i = 0
        while i < len(context) and cache.contexts[slot, i] == context[i]:
            i += 1
        if i == len(context):
            cursor.slot = slot
            return slot
    slot = cursor.slot = cursor.next_slot
    cursor.next_slot = (slot + 1) % slot_count
    for i in range(len(context)):
        cache.contexts[slot, i] = context[i]
    for arm in range(is_current.shape[1]):
        is_current[slot, arm] = False
    return slot


@jit_inline
def clear_targets(targets: DisjointTargets, arm: int) -> None:
    """Remove the terms of `arm` from `targets`."""
    targets.row_counts[arm] = 0
    if not targets.keeps_rows:
        for row in targets.terms[arm]:
            fill_zeros(row)


@jit_inline
def add_target_term(targets: DisjointTargets, arm: int, loadings: FloatArray, scale: float) -> None:
    """Add `scale` times the outer product of `loadings` to the sum of `arm` in `targets`."""
    if not targets.keeps_rows:
        add_outer_product(loadings, scale, targets.terms[arm])
        return
    row = targets.terms[arm, targets.row_counts[arm]]
    targets.row_counts[arm] += 1
    root_scale = scale**0.5
    for i in range(len(row)):
        row[i] = root_scale * loadings[i]


@jit_inline
def compute_target_variance(targets: DisjointTargets, arm: int, loadings: FloatArray) -> float:
    """Return the quadratic form of `loadings` in the sum of `arm` in `targets`."""
    terms = targets.terms[arm]
    total = 0.0
    if targets.keeps_rows:
        for row in range(targets.row_counts[arm]):
            total += compute_dot_product(loadings, terms[row]) ** 2
        return total
    for i in range(len(loadings)):
        product = compute_dot_product(loadings[i:], terms[i, i:])
        total += loadings[i] * (2 * product - terms[i, i] * loadings[i])
    return max(total, 0.0)

"""`count_similar_actions` for every action of a round, updated as a batch adds pending actions.

Each row of a batch changes the pending Gram matrix by rank one. Applying that change takes
O(features²) in all, and counting again takes that long for each action.
"""

from typing import NamedTuple

import numpy as np

from infodirected.information.pending import count_similar_actions, extract_rank_one_change
from infodirected.information.sparse_draws import project_actions
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.snapshot import copy_array
from infodirected.utils.array_types import FloatArray, FloatMatrix

_RANK_TOLERANCE = 1e-9  # on the rest of a change, relative to its largest entry


class SimilarCounts(NamedTuple):
    """The counts, with the Gram matrix that they are for.

    Attributes:
        matrix: That Gram matrix, and then one row of workspace. Shape (features + 1, features).
        by_action: Rows for each action's count, its squared norm, and workspace.
    """

    matrix: FloatMatrix
    by_action: FloatMatrix


def allocate_similar_counts(action_count: int, feature_count: int) -> SimilarCounts:
    """Return the buffers for `action_count` actions with `feature_count` features."""
    return SimilarCounts(np.empty((feature_count + 1, feature_count)), np.empty((3, action_count)))


@jit_function
def update_similar_counts(
    cache: SimilarCounts,
    gram: FloatMatrix,
    action_columns: FloatMatrix,
    action_count: int,
    has_same_actions: bool,
) -> None:
    """Write each action's count to the first row of `cache.by_action`.

    Args:
        cache: The result of the previous call, which is updated.
        gram: Gram matrix of the pending actions.
        action_columns: The transposed actions.
        action_count: Number of columns in use.
        has_same_actions: Whether there was a previous call, with these actions.
    """
    counts = cache.by_action[0]
    squared_norms = cache.by_action[1]
    projections = cache.by_action[2]
    vector = cache.matrix[len(gram)]
    if has_same_actions and _factorize_change(cache.matrix, gram, vector):
        project_actions(action_columns, vector, 0, action_count, projections)
        for arm in range(action_count):
            if squared_norms[arm]:
                counts[arm] += (projections[arm] / squared_norms[arm]) ** 2
    else:
        for arm in range(action_count):
            squared_norms[arm] = 0.0
            for feature in range(len(gram)):
                vector[feature] = action_columns[feature, arm]
                squared_norms[arm] += vector[feature] ** 2
            counts[arm] = count_similar_actions(gram, vector)
    copy_array(gram, cache.matrix)


@jit_inline
def _factorize_change(previous: FloatMatrix, gram: FloatMatrix, vector: FloatArray) -> bool:
    """Find the `vector` v with `gram` = `previous` + vvᵀ, and return whether there is one."""
    max_change = extract_rank_one_change(previous, gram, vector)
    mismatch_count = 0
    for i in range(len(gram)):
        for j in range(len(gram)):
            error = gram[i, j] - previous[i, j] - vector[i] * vector[j]
            mismatch_count += abs(error) > _RANK_TOLERANCE * max_change
    return mismatch_count == 0

"""The factors of `pending_linear.py`, for a regression per action.

A decision adds one pending outcome. Each action therefore keeps the factor R′ of the
covariance that it will have, and updates it in O(d²) instead of recomputing it in O(d³).
"""

from typing import NamedTuple

import numpy as np

from infodirected.information.pending import extract_rank_one_change
from infodirected.information.pending_linear import (
    PendingWorkspace,
    allocate_pending_workspace,
    factor_pending_precision,
)
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.least_squares import solve_transposed
from infodirected.numerics.simd_math import fill_zeros, transpose_into
from infodirected.numerics.square_root_filter import apply_potter_update
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray

_TOLERANCE = 1e-12  # on a Gram matrix's entries, relative to its diagonal


class PendingFactors(NamedTuple):
    """Each action's R′, with what it was computed from.

    Attributes:
        factors: R′, shape (actions, features, features).
        grams: The Gram matrix of the pending contexts, with the same shape.
        posterior_factors: R, with the same shape.
        noise_precisions: The precision of an outcome, shape (actions,).
        counts: The number of pending outcomes, shape (actions,).
        versions: The version of the posterior, shape (actions,).
        vectors: Buffers, shape (3, features).
        workspace: Buffers for a recomputation.
    """

    factors: FloatArray
    grams: FloatArray
    posterior_factors: FloatArray
    noise_precisions: FloatArray
    counts: FloatArray
    versions: IntArray
    vectors: FloatMatrix
    workspace: PendingWorkspace


def allocate_pending_factors(action_count: int, feature_count: int) -> PendingFactors:
    """Return the buffers for `action_count` actions and `feature_count` features."""
    shape = action_count, feature_count, feature_count
    return PendingFactors(
        factors=np.zeros(shape),
        grams=np.zeros(shape),
        posterior_factors=np.zeros(shape),
        noise_precisions=np.zeros(action_count),
        counts=np.zeros(action_count),
        versions=np.zeros(action_count, np.int64),
        vectors=np.zeros((3, feature_count)),
        workspace=allocate_pending_workspace(feature_count, feature_count),
    )


@jit_inline
def update_pending_factor(
    cache: PendingFactors,
    arm: int,
    factor: FloatMatrix,
    gram: FloatMatrix,
    count: float,
    noise_precision: float,
    version: int,
) -> None:
    """Bring R′ of `arm` up to date in `cache`.

    Args:
        cache: The factors.
        arm: The action.
        factor: The factor R of its posterior covariance.
        gram: The Gram matrix of its pending contexts.
        count: Their number.
        noise_precision: The precision of each outcome.
        version: The version of the posterior, during which pending outcomes are only added.
    """
    is_same_version = cache.versions[arm] == version
    added_count = count - cache.counts[arm]
    if is_same_version and added_count == 0:
        return
    size = len(factor)
    known_gram, known_factor = cache.grams[arm], cache.posterior_factors[arm]
    context, unused_mean, whitened = cache.vectors[0], cache.vectors[1], cache.vectors[2]
    max_square = extract_rank_one_change(known_gram, gram, context)
    is_rank_one = added_count <= 1 and cache.noise_precisions[arm] == noise_precision
    for i in range(0 if is_same_version else size):
        for j in range(size):
            error = gram[i, j] - known_gram[i, j] - context[i] * context[j]
            is_rank_one &= error * error <= _TOLERANCE**2 * gram[i, i] * gram[j, j]
            is_rank_one &= factor[i, j] == known_factor[i, j]
    if is_rank_one:
        if max_square:
            fill_zeros(unused_mean)
            variance = 1 / noise_precision
            apply_potter_update(unused_mean, cache.factors[arm], context, 0.0, variance, whitened)
    else:
        workspace = cache.workspace
        factor_pending_precision(factor, gram, noise_precision, workspace)
        transpose_into(factor, workspace.loadings)
        solve_transposed(workspace.precision, size, workspace.loadings, size)
        transpose_into(workspace.loadings, cache.factors[arm])
    for i in range(size):
        for j in range(size):
            known_gram[i, j], known_factor[i, j] = gram[i, j], factor[i, j]
    cache.noise_precisions[arm] = noise_precision
    cache.counts[arm] = count
    cache.versions[arm] = version

"""Distributions over actions whose second moment matrix has a large minimum eigenvalue."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infodirected.utils.array_types import FloatArray, IntArray

_ORDER = 8  # of Kiefer's criterion tr M⁻ᵖ, which tends to the E-optimal one
_MAX_ITERATIONS = 40
_MIN_RELATIVE_STEP = 1e-3
_RANK_TOLERANCE = 1e-10
_MAX_CHUNK_ENTRIES = 2**22


class Design(NamedTuple):
    """The `probabilities` of each context's actions, and the `min_eigenvalue` that they attain."""

    probabilities: FloatArray
    min_eigenvalue: float


def compute_design(rows: sparse.csr_array, starts: IntArray, weights: FloatArray) -> Design:
    """Approximately maximize the minimum eigenvalue of M = E[aaᵀ], on the span of the actions.

    This is the multiplicative algorithm: π(a) ← π(a)·(aᵀM⁻ᵖ⁻¹a)^(1/(p + 1)), normalized in each
    context.

    Args:
        rows: The features a of each context's actions, stacked. Not all are 0.
        starts: Offset of each context in `rows`, shape (contexts + 1,).
        weights: Probability of each context.
    """
    sizes = np.diff(starts)
    row_weights = np.repeat(weights, sizes)
    chunk_length = max(_MAX_CHUNK_ENTRIES // rows.shape[1], 1)
    chunks = [
        _densify_if_full(rows[start : start + chunk_length])
        for start in range(0, rows.shape[0], chunk_length)
    ]
    probabilities = np.repeat(1 / sizes, sizes)
    best = Design(probabilities, 0.0)
    rank = None
    for _ in range(_MAX_ITERATIONS):
        masses = np.split(
            row_weights * probabilities, range(chunk_length, len(row_weights), chunk_length)
        )
        moments = sum(
            (chunk.T @ (chunk * mass[:, None]) for chunk, mass in zip(chunks, masses, strict=True)),
            np.zeros((rows.shape[1],) * 2),
        )
        eigenvalues, eigenvectors = np.linalg.eigh(moments)
        rank = rank or np.count_nonzero(eigenvalues > _RANK_TOLERANCE * eigenvalues[-1])
        eigenvalues, eigenvectors = eigenvalues[-rank:], eigenvectors[:, -rank:]
        if eigenvalues[0] < (1 + _MIN_RELATIVE_STEP) * best.min_eigenvalue:
            break
        best = Design(probabilities, float(eigenvalues[0]))
        basis = eigenvectors * (eigenvalues[0] / eigenvalues) ** ((_ORDER + 1) / 2)
        slopes = np.concatenate([np.square(chunk @ basis).sum(axis=1) for chunk in chunks])
        # The floor keeps a context whose actions are all 0 uniform.
        probabilities = probabilities * np.maximum(slopes ** (1 / (_ORDER + 1)), 1e-6)
        probabilities /= np.repeat(np.add.reduceat(probabilities, starts[:-1]), sizes)
    return best


def _densify_if_full(chunk: sparse.csr_array) -> Any:
    return chunk.toarray() if 30 * chunk.nnz > np.prod(chunk.shape) else chunk

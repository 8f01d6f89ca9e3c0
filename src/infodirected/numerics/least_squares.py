"""Residuals and posteriors of a linear regression, from its Gram matrix."""

import math

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix

MIN_FREEDOM = 3  # the fewest degrees of freedom at which the variance has a posterior mean
# A pivot below this fraction of its diagonal entry marks a linearly dependent column.
_RANK_TOLERANCE = 1e-10


@jit_inline
def estimate_pooled_variance(
    squared_residuals: float, degrees_of_freedom: float, rounding_error: float
) -> float:
    """Return the posterior mean of the noise variance under Jeffreys' prior, or 0 if undefined.

    Args:
        squared_residuals: The residual sum of squares.
        degrees_of_freedom: The number of outcomes, less the number of fitted parameters.
        rounding_error: A sum of squares up to this counts as 0.
    """
    if degrees_of_freedom < MIN_FREEDOM or squared_residuals <= rounding_error:
        return 0.0
    return squared_residuals / (degrees_of_freedom - 2)


@jit_inline
def add_outer_product(vector: FloatArray, weight: float, gram: FloatMatrix) -> None:
    """Add `weight` times the outer product of `vector` to the upper triangle of `gram`."""
    for i in range(len(vector)):
        if vector[i]:
            add_scaled(weight * vector[i], vector[i:], gram[i, i:])


@jit_function
def eliminate_columns(
    matrix: FloatMatrix, size: int, min_pivots: FloatArray, drops_small: bool
) -> int:
    """Overwrite the first `size` rows of `matrix` with U, its upper Cholesky factor.

    Further columns receive U⁻ᵀ times themselves, and further rows their Schur complement.

    Args:
        matrix: A symmetric matrix, of which only the upper triangle is read.
        size: The number of columns to eliminate.
        min_pivots: A lower bound on each pivot.
        drops_small: Whether a column with a smaller pivot is left out. If not, its pivot is raised.

    Returns:
        The number of columns that were not left out.
    """
    rank = 0
    for k in range(size):
        if drops_small and not matrix[k, k] > min_pivots[k]:
            continue
        rank += 1
        row = matrix[k, k:]
        row[0] = max(row[0], min_pivots[k])
        scale = 1 / math.sqrt(row[0])
        for i in range(len(row)):
            row[i] *= scale
        for i in range(1, len(row)):
            if row[i]:
                add_scaled(-row[i], row[i:], matrix[k + i, k + i :])
    return rank


@jit_function
def compute_residual(
    gram: FloatMatrix, matrix: FloatMatrix, min_pivots: FloatArray
) -> tuple[float, int]:
    """Return the least-squares residual sum of squares, and the rank of the design.

    Args:
        gram: Upper triangle of [X y]ᵀ[X y].
        matrix: Workspace of the same shape.
        min_pivots: Workspace with one entry per row.
    """
    size = len(gram) - 1
    for i in range(size + 1):
        min_pivots[i] = _RANK_TOLERANCE * gram[i, i]
        for j in range(i, size + 1):
            matrix[i, j] = gram[i, j]
    rank = eliminate_columns(matrix, size, min_pivots, True)
    return max(matrix[size, size], 0.0), rank


@jit_function
def solve_transposed(upper: FloatMatrix, size: int, matrix: FloatMatrix, column_count: int) -> None:
    """Multiply `matrix[:, :column_count]` by U⁻ᵀ, for U = `upper[:size, :size]`."""
    for k in range(size):
        row = matrix[k, :column_count]
        scale = 1 / upper[k, k]
        for j in range(len(row)):
            row[j] *= scale
        for i in range(k + 1, size):
            if upper[k, i]:
                add_scaled(-upper[k, i], row, matrix[i])

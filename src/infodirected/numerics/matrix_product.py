"""Matrix products for kernels, which cannot call BLAS because that allocates."""

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float64
from infodirected.numerics.simd_math import max_lanes
from infodirected.utils.array_types import FloatArray, FloatMatrix


@jit_inline
def combine_rows_into(
    weights: FloatArray, matrix: FloatMatrix, start: int, stop: int, out: FloatArray
) -> None:
    """Write `weights`·`matrix` to `out`, in columns `start` to `stop` − 1. Both are padded."""
    for column in range(start, stop, LANE_COUNT):
        total = to_float64(0.0)
        for k in range(len(weights)):
            total += weights[k] * load_lanes(matrix, (k, column))
        store_lanes(out, column, total)


@jit_function
def multiply_transposed_into(
    left: FloatMatrix, first_row: int, right: FloatMatrix, start: int, stop: int, out: FloatMatrix
) -> None:
    """Write a block of leftᵀ·right to `out`.

    Args:
        left: Shape (n, at least `first_row` + rows).
        first_row: The row of the product that becomes row 0 of `out`.
        right: Shape (at least n, padded columns).
        start: First column to compute.
        stop: One more than the last.
        out: Shape (rows, padded columns).
    """
    for column in range(start, stop, LANE_COUNT):
        # Two rows at a time share each load, and hide the latency of the additions.
        for row in range(0, len(out), 2):
            next_row = min(row + 1, len(out) - 1)
            i, next_i = max(first_row + row, 0), max(first_row + next_row, 0)  # never negative
            total = next_total = to_float64(0.0)
            for k in range(len(left)):
                values = load_lanes(right, (k, column))
                total += left[k, i] * values
                next_total += left[k, next_i] * values
            store_lanes(out, (row, column), total)
            store_lanes(out, (next_row, column), next_total)


@jit_inline
def compute_quadratic_forms(
    matrix: FloatMatrix,
    columns: FloatMatrix,
    start: int,
    stop: int,
    products: FloatMatrix,
    out: FloatArray,
) -> None:
    """Write max(0, xᵀ·`matrix`·x) to `out`, for the `columns` x from `start` to `stop` − 1.

    `products` is a buffer with the shape of `columns`. All last axes are padded.
    """
    multiply_transposed_into(matrix, 0, columns, start, stop, products)
    for column in range(start, stop, LANE_COUNT):
        total = to_float64(0.0)
        for k in range(len(products)):
            total += load_lanes(columns, (k, column)) * load_lanes(products, (k, column))
        store_lanes(out, column, max_lanes(total, 0.0))

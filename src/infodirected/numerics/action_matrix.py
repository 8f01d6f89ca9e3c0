"""Action feature matrices of any density, with vectorized products for their dense rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float64
from infodirected.numerics.sparse_rows import (
    CompressedMatrix,
    Moments,
    compute_quadratic_form,
    multiply_row,
    to_compressed_matrix,
)
from infodirected.utils.array_types import FloatArray, IntArray

# Dense rows per block. Two independent SIMD accumulators hide the latency of the additions.
_BLOCK_WIDTH = 2 * LANE_COUNT


class ActionMatrix(NamedTuple):
    """A sparse matrix whose dense rows are also in a table.

    Attributes:
        rows: The whole matrix.
        table_indices: Each row's index in `table`, or −1 for a sparse row.
        table: The dense rows, shape (blocks, features, block width).
    """

    rows: CompressedMatrix
    table_indices: IntArray
    table: FloatArray


def build_action_matrix(matrix: sparse.csr_array) -> ActionMatrix:
    """Return the canonical CSR `matrix`, of shape (actions, features), split by row density."""
    feature_count = matrix.shape[1]
    is_dense = np.diff(matrix.indptr) > 0.6 * feature_count
    indices = np.arange(np.count_nonzero(is_dense))
    table = allocate_aligned(-(-len(indices) // _BLOCK_WIDTH), feature_count, _BLOCK_WIDTH)
    table[indices // _BLOCK_WIDTH, :, indices % _BLOCK_WIDTH] = matrix[is_dense].toarray()
    table_indices = np.where(is_dense, np.cumsum(is_dense) - 1, -1)
    return ActionMatrix(to_compressed_matrix(matrix), table_indices, table)


def allocate_block_results() -> FloatArray:
    """Return the `block_results` buffer of the products."""
    return allocate_aligned(_BLOCK_WIDTH)


@jit_inline
def multiply_vector_into(
    matrix: ActionMatrix,
    vector: FloatArray,
    start_row: int,
    stop_row: int,
    block_results: FloatArray,
    out: FloatArray,
) -> None:
    """Write `out[r] = matrix[r] · vector` for `start_row` ≤ r < `stop_row`.

    `block_results` is a buffer from `allocate_block_results`.
    """
    block = -1
    for row in range(start_row, stop_row):
        index = matrix.table_indices[row]
        if index < 0:
            out[row] = multiply_row(matrix.rows, row, vector)
            continue
        if index // _BLOCK_WIDTH != block:
            block = index // _BLOCK_WIDTH
            _multiply_block_into(matrix.table[block], vector, block_results)
        out[row] = block_results[index % _BLOCK_WIDTH]


@jit_inline
def compute_quadratic_forms_into(
    matrix: ActionMatrix,
    moments: Moments,
    start_row: int,
    stop_row: int,
    block_results: FloatArray,
    out: FloatArray,
) -> None:
    """Write `out[r] = E[(matrix[r] · x)²]` for `start_row` ≤ r < `stop_row`.

    x has these `moments`, and `block_results` is a buffer from `allocate_block_results`.
    """
    block = -1
    for row in range(start_row, stop_row):
        index = matrix.table_indices[row]
        if index < 0:
            out[row] = compute_quadratic_form(matrix.rows, row, moments)
            continue
        if index // _BLOCK_WIDTH != block:
            block = index // _BLOCK_WIDTH
            _compute_block_quadratic_forms_into(matrix.table[block], moments, block_results)
        out[row] = block_results[index % _BLOCK_WIDTH]


@jit_inline
def _multiply_block_into(block: FloatArray, vector: FloatArray, out: FloatArray) -> None:
    low_total = to_float64(0.0)
    high_total = to_float64(0.0)
    for i in range(len(block)):
        low_total += vector[i] * load_lanes(block, (i, 0))
        high_total += vector[i] * load_lanes(block, (i, LANE_COUNT))
    store_lanes(out, 0, low_total)
    store_lanes(out, LANE_COUNT, high_total)


@jit_inline
def _compute_block_quadratic_forms_into(
    block: FloatArray, moments: Moments, out: FloatArray
) -> None:
    low_total = to_float64(0.0)
    high_total = to_float64(0.0)
    for i in range(len(block)):
        low_feature = load_lanes(block, (i, 0))
        high_feature = load_lanes(block, (i, LANE_COUNT))
        low_coefficient = 0.5 * moments.squares[i] * low_feature
        high_coefficient = 0.5 * moments.squares[i] * high_feature
        for j in range(moments.pair_ranges.starts[i], moments.pair_ranges.stops[i]):
            low_coefficient += moments.pairs[i, j] * load_lanes(block, (j, 0))
            high_coefficient += moments.pairs[i, j] * load_lanes(block, (j, LANE_COUNT))
        low_total += low_feature * low_coefficient
        high_total += high_feature * high_coefficient
    store_lanes(out, 0, 2.0 * low_total)
    store_lanes(out, LANE_COUNT, 2.0 * high_total)

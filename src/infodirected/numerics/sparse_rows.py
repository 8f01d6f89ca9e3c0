"""Products and moments of the rows of a sparse matrix, in compiled code."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.simd_math import fill_zeros
from infodirected.utils.array_types import FloatArray, IntArray


class CompressedMatrix(NamedTuple):
    """The arrays of a CSR or CSC matrix, for compiled code.

    Attributes:
        indptr: Row i (column i, for CSC) has the entries `indptr[i]` to `indptr[i + 1] - 1`.
        indices: Column (row, for CSC) of each entry.
        values: Value of each entry.
    """

    indptr: IntArray
    indices: IntArray
    values: FloatArray


class PairRanges(NamedTuple):
    """For each column i, a range that contains every column j > i that shares a row with i.

    Attributes:
        starts: Lower bound on j, inclusive, shape (columns,).
        stops: Upper bound on j, exclusive, shape (columns,). At most `starts[i]` if no j exists.
    """

    starts: IntArray
    stops: IntArray


class Moments(NamedTuple):
    """Raw moments of a row x under a distribution over rows. The float arrays are padded.

    Attributes:
        mean: E[xᵢ] for each column i.
        squares: E[xᵢ²] for each column i.
        pairs: E[xᵢxⱼ] at `[i, j]`, for i < j.
        pair_ranges: For each row of `pairs`, the range of columns that can be nonzero.
    """

    mean: FloatArray
    squares: FloatArray
    pairs: FloatArray
    pair_ranges: PairRanges


def to_compressed_matrix(matrix: sparse.csr_array | sparse.csc_array) -> CompressedMatrix:
    """Return the arrays of `matrix`, with indices converted to int64."""
    return CompressedMatrix(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
    )


def compute_pair_ranges(matrix: sparse.csr_array) -> PairRanges:
    """Return, for each column of `matrix`, the range of later columns that share a row with it."""
    column_count = matrix.shape[1]
    columns = matrix.indices
    last_entries = np.repeat(matrix.indptr[1:] - 1, np.diff(matrix.indptr))
    prefix_entries = np.flatnonzero(np.arange(matrix.nnz) < last_entries)
    starts = np.full(column_count, column_count, np.int64)
    stops = np.zeros(column_count, np.int64)
    np.minimum.at(starts, columns[prefix_entries], columns[prefix_entries + 1])
    np.maximum.at(stops, columns[prefix_entries], columns[last_entries[prefix_entries]] + 1)
    return PairRanges(starts, stops)


@jit_inline
def add_scaled_row(matrix: CompressedMatrix, row: int, weight: float, out: FloatArray) -> None:
    """Add `weight` times this `row` of `matrix` to the dense vector `out`."""
    for entry in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
        out[np.uint64(matrix.indices[entry])] += weight * matrix.values[entry]


@jit_inline
def expand_row(matrix: CompressedMatrix, row: int, out: FloatArray) -> None:
    """Write this `row` of `matrix` to the dense vector `out`."""
    fill_zeros(out)
    add_scaled_row(matrix, row, 1.0, out)


@jit_inline
def sum_magnitudes(matrix: CompressedMatrix, row: int, vector: FloatArray) -> float:
    """Return Σ|product| over the products in `matrix[row] · vector`."""
    total = 0.0
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        total += abs(matrix.values[entry] * vector[matrix.indices[entry]])
    return total


@jit_inline
def multiply_row(matrix: CompressedMatrix, row: int, vector: FloatArray) -> float:
    """Return `matrix[row] · vector`."""
    total = 0.0
    for entry in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
        total += matrix.values[entry] * vector[np.uint64(matrix.indices[entry])]
    return total


@jit_inline
def compute_quadratic_form(matrix: CompressedMatrix, row: int, moments: Moments) -> float:
    """Return E[(`matrix[row]` · x)²], for the random vector x that has these `moments`."""
    total = 0.0
    start = np.uint64(matrix.indptr[row])
    for entry in range(start, np.uint64(matrix.indptr[row + 1])):
        column = np.uint64(matrix.indices[entry])
        coefficient = matrix.values[entry] * moments.squares[column]
        for earlier in range(start, entry):
            pair = moments.pairs[np.uint64(matrix.indices[earlier]), column]
            coefficient += 2 * matrix.values[earlier] * pair
        total += matrix.values[entry] * coefficient
    return total


@jit_inline
def compute_moments_into(
    matrix: CompressedMatrix,
    weights: FloatArray,
    scale: float,
    needs_second_moments: bool,
    out: Moments,
) -> None:
    """Write the moments of the rows, where row r has probability `scale * weights[r]`.

    Args:
        matrix: Shape (rows, columns).
        weights: Shape (rows,).
        scale: Factor that normalizes `weights`.
        needs_second_moments: If false, only `out.mean` is valid afterwards.
        out: Receives the moments.
    """
    fill_zeros(out.mean)
    fill_zeros(out.squares)
    ranges = out.pair_ranges
    for i in range(len(ranges.starts) if needs_second_moments else 0):
        if ranges.starts[i] < ranges.stops[i]:
            fill_zeros(out.pairs[i, ranges.starts[i] : ranges.stops[i]])
    for row in range(len(matrix.indptr) - 1):
        stop = np.uint64(matrix.indptr[row + 1])
        for entry in range(np.uint64(matrix.indptr[row]), stop):
            column = np.uint64(matrix.indices[entry])
            weighted_value = scale * weights[row] * matrix.values[entry]
            out.mean[column] += weighted_value
            if needs_second_moments:
                out.squares[column] += weighted_value * matrix.values[entry]
                for later in range(entry + np.uint64(1), stop):
                    index = column, np.uint64(matrix.indices[later])
                    out.pairs[index] += weighted_value * matrix.values[later]

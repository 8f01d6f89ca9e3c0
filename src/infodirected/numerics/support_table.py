"""A distribution over supports that have one coordinate in each of s blocks, as a dense table.

A row of the table fixes the coordinates in the first s − 1 blocks, and a column fixes the last.
Support h is in row h // block_size and column h % block_size. The *overlap* of two supports is the
number of blocks in which they agree.
"""

from typing import Any, NamedTuple

import numpy as np

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    get_padded_length,
    load_lanes,
    reduce_max,
    reduce_sum,
    store_lanes,
    to_float64,
)
from infodirected.numerics.maxima import find_first_maximum, find_maximum
from infodirected.numerics.simd_math import exp_lanes, fill_zeros, max_lanes
from infodirected.numerics.vectors import add_scaled, scale_values
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class SupportTable(NamedTuple):
    """The weights of all supports, and their marginals. Every last axis is padded with zeros.

    Attributes:
        block_size: Number of coordinates in a block.
        prefixes: Each row's coordinates within the first s − 1 blocks, shape (rows, s − 1).
        weights: Unnormalized probabilities, shape (rows, block_size).
        flat_weights: A one-dimensional view of `weights`.
        marginals: The probability of each coordinate, shape (s, block_size).
        pair_weights: For blocks b < c, the total weight of each pair of their coordinates, at
            `[get_pair_index(b, c)]`. For s = 2 it is a view of `weights`.
        modes: The most probable coordinate of each block, shape (s,).
        totals: Record whose `scale` is 1 over the sum of `weights`, and whose
            `max_pair_probability` bounds the probability of any pair of coordinates.
    """

    block_size: int
    prefixes: np.ndarray
    weights: FloatMatrix
    flat_weights: FloatArray
    marginals: FloatMatrix
    pair_weights: FloatArray
    modes: IntArray
    totals: Any


def list_supports(block_count: int, block_size: int) -> IntArray:
    """Return each support's coordinates, below `block_size`, shape (supports, `block_count`)."""
    strides = block_size ** np.arange(block_count)[::-1]
    return np.arange(block_size**block_count)[:, None] // strides % block_size


def allocate_support_table(prefixes: np.ndarray, block_size: int) -> SupportTable:
    """Return an empty table for these `prefixes` and this `block_size`."""
    row_count, prefix_length = prefixes.shape
    width = get_padded_length(block_size)
    weights = allocate_aligned(row_count, width)
    pair_shape = prefix_length * (prefix_length + 1) // 2, block_size, width
    return SupportTable(
        block_size=block_size,
        prefixes=prefixes,
        weights=weights,
        flat_weights=weights.ravel(),
        marginals=allocate_aligned(prefix_length + 1, width),
        pair_weights=weights[None] if prefix_length == 1 else allocate_aligned(*pair_shape),
        modes=np.zeros(prefix_length + 1, np.int64),
        totals=allocate_record(scale=0.0, max_pair_probability=0.0),
    )


@jit_inline
def get_pair_index(block: int, later_block: int) -> int:
    """Return the index into `pair_weights` of `block` and `later_block`."""
    return later_block * (later_block - 1) // 2 + block


@jit_inline
def get_row(table: SupportTable, values: FloatArray, row: int) -> FloatArray:
    """Return a view of this `row` of `values`, which has an entry for each support of `table`."""
    return values[row * table.block_size : (row + 1) * table.block_size]


@jit_inline
def count_prefix_overlap(table: SupportTable, row: int, other_row: int) -> int:
    """Return the number of blocks in which `row` and `other_row` of `table` agree."""
    overlap = 0
    for block in range(table.prefixes.shape[1]):
        overlap += table.prefixes[row, block] == table.prefixes[other_row, block]
    return overlap


@jit_inline
def exponentiate_weights(table: SupportTable, log_weights: FloatArray) -> None:
    """Shift `log_weights` to a maximum of 0, and write their exponentials to `table`."""
    max_log_weight = find_maximum(log_weights)
    for row in range(len(table.weights)):
        logarithms = get_row(table, log_weights, row)
        weights = table.weights[row]
        for column in range(len(logarithms)):
            logarithms[column] = weights[column] = logarithms[column] - max_log_weight
        for column in range(0, len(weights), LANE_COUNT):
            store_lanes(weights, column, exp_lanes(load_lanes(weights, column)))
        fill_zeros(weights[table.block_size :])


@jit_inline
def compute_marginals(table: SupportTable) -> None:
    """Recompute the marginals, the pair weights, the modes and the scale of `table`."""
    marginals = table.marginals
    last_block = len(marginals) - 1
    for block in range(last_block + 1):
        fill_zeros(marginals[block])
    for pair in range(len(table.pair_weights) if last_block > 1 else 0):
        for coordinate in range(table.block_size):
            fill_zeros(table.pair_weights[pair, coordinate])
    total_weight = 0.0
    max_weights = to_float64(0.0)
    for row in range(len(table.weights)):
        lane_sums = to_float64(0.0)
        for column in range(0, table.block_size, LANE_COUNT):
            weights = load_lanes(table.weights, (row, column))
            lane_sums += weights
            max_weights = max_lanes(weights, max_weights)
            index = last_block, column
            store_lanes(marginals, index, load_lanes(marginals, index) + weights)
        row_weight = reduce_sum(lane_sums)
        total_weight += row_weight
        prefix = table.prefixes[row]
        for block in range(last_block):
            marginals[block, prefix[block]] += row_weight
        for block in range(last_block if last_block > 1 else 0):
            pair = get_pair_index(block, last_block)
            add_scaled(1.0, table.weights[row], table.pair_weights[pair, prefix[block]])
            for earlier in range(block):
                pair = get_pair_index(earlier, block)
                table.pair_weights[pair, prefix[earlier], prefix[block]] += row_weight
    table.totals.scale = 1 / total_weight
    max_pair_probability = reduce_max(max_weights) / total_weight if last_block == 1 else 1.0
    table.totals.max_pair_probability = max_pair_probability
    for block in range(last_block + 1):
        scale_values(marginals[block], table.totals.scale)
        table.modes[block] = find_first_maximum(marginals[block])


@jit_inline
def compute_prefix_moments(table: SupportTable, row: int) -> tuple[float, float]:
    """Return E[X] and E[X²], for X the overlap with `row` of `table` in the first s − 1 blocks."""
    prefix = table.prefixes[row]
    mean = pair_weight = 0.0
    for block in range(len(prefix)):
        mean += table.marginals[block, prefix[block]]
        for earlier in range(block):
            pair = get_pair_index(earlier, block)
            pair_weight += table.pair_weights[pair, prefix[earlier], prefix[block]]
    return mean, mean + 2 * table.totals.scale * pair_weight


@jit_inline
def compute_overlap_moments(
    table: SupportTable, row: int, column: int, prefix_moments: tuple[float, float]
) -> tuple[Lanes, Lanes]:
    """Return the mean and the variance of the overlap with each of `LANE_COUNT` supports.

    Args:
        table: The table, with current marginals.
        row: The supports' row.
        column: The first support's column, a multiple of `LANE_COUNT`.
        prefix_moments: `compute_prefix_moments(table, row)`.
    """
    last_block = table.prefixes.shape[1]
    marginal = load_lanes(table.marginals, (last_block, column))
    mean = prefix_moments[0] + marginal
    variance = prefix_moments[1] + marginal - mean * mean
    for block in range(last_block):
        index = get_pair_index(block, last_block), table.prefixes[row, block], column
        variance += 2 * table.totals.scale * load_lanes(table.pair_weights, index)
    return mean, variance


@jit_function
def sum_over_supports(table: SupportTable, vector: FloatArray, out: FloatArray) -> None:
    """Write to `out[h]` the sum of `vector`, indexed by coordinate, over support h of `table`."""
    last_block = table.prefixes.shape[1]
    last_values = get_row(table, vector, last_block)
    for row in range(len(table.prefixes)):
        prefix_sum = 0.0
        for block in range(last_block):
            prefix_sum += vector[block * table.block_size + table.prefixes[row, block]]
        sums = get_row(table, out, row)
        for column in range(len(sums)):
            sums[column] = prefix_sum + last_values[column]

"""Posterior means and variances of the rewards of a `BlockSparseState`."""

import numpy as np

from infodirected.beliefs.block_sparse_arrays import PROBE_MEAN, BlockSparseArrays
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, store_lanes
from infodirected.numerics.hadamard import multiply_hadamard
from infodirected.numerics.simd_math import fill_zeros, max_lanes
from infodirected.numerics.support_table import (
    compute_marginals,
    compute_overlap_moments,
    compute_prefix_moments,
    exponentiate_weights,
    get_pair_index,
    get_row,
)
from infodirected.utils.array_types import FloatArray

# Within this many nats no weight overflows, and none that had underflowed can come to matter.
MAX_DRIFT = 250.0


@jit_function
def update_marginals(state: BlockSparseArrays) -> None:
    """Bring the table of `state` up to date with its log weights."""
    if state.has_marginals[0]:
        return
    if state.drift[0] > MAX_DRIFT:
        exponentiate_weights(state.table, state.log_weights)
        state.drift[0] = 0.0
    compute_marginals(state.table)
    state.has_marginals[0] = True


@jit_inline
def get_first_probe(state: BlockSparseArrays) -> int:
    """Return the index of the first probe of `state`."""
    return len(state.log_weights) + len(state.layout.known_means)


@jit_inline
def write_posterior_mean(state: BlockSparseArrays) -> None:
    """Write E[θ] to `workspace.theta` of `state`."""
    for block in range(state.layout.block_count):
        values = get_row(state.table, state.workspace.theta, block)
        for i in range(len(values)):
            values[i] = state.layout.gap * state.table.marginals[block, i]


@jit_function
def write_other_means(state: BlockSparseArrays, out: FloatArray) -> None:
    """Write to `out` the means of the known actions and probes under `state.workspace.theta`."""
    layout = state.layout
    for i in range(len(layout.known_means)):
        out[len(state.log_weights) + i] = layout.known_means[i]
    products = state.workspace.probe_means
    fill_zeros(products)
    for i in range(len(layout.column_signs)):
        products[i] = layout.column_signs[i] * state.workspace.theta[i]
    multiply_hadamard(products)
    means = out[get_first_probe(state) :]
    negated_means = means[len(products) :]
    for i in range(len(products)):
        means[i] = PROBE_MEAN + products[i]
        negated_means[i] = PROBE_MEAN - products[i]


@jit_function
def write_other_moments(state: BlockSparseArrays, means: FloatArray, variances: FloatArray) -> None:
    """Write the posterior `means` and `variances` of the known actions and probes of `state`.

    The product of Hadamard columns i and j is column i XOR j. So E[(a · θ)²] over all probes a is
    the transform of the second moments of θ, summed by i XOR j.
    """
    layout = state.layout
    table = state.table
    signs = layout.column_signs
    folded = state.workspace.probe_variances
    if len(signs):
        write_posterior_mean(state)
    write_other_means(state, means)
    fill_zeros(variances[len(state.log_weights) : get_first_probe(state)])
    fill_zeros(folded)
    for later_block in range(layout.block_count if len(signs) else 0):
        later_signs = get_row(table, signs, later_block)
        later_start = np.uint64(later_block * layout.block_size)
        for block in range(later_block):
            for i in range(layout.block_size):
                weights = table.pair_weights[get_pair_index(block, later_block), i]
                coordinate = np.uint64(block * layout.block_size + i)
                sign = signs[coordinate]
                for j in range(np.uint64(len(later_signs))):
                    folded[coordinate ^ (later_start + j)] += sign * later_signs[j] * weights[j]
    multiply_hadamard(folded)
    probe_variances = variances[get_first_probe(state) :]
    negated_variances = probe_variances[len(folded) :]
    for i in range(len(folded)):
        second_moment = layout.gap**2 * (layout.block_count + 2 * table.totals.scale * folded[i])
        variance = max(second_moment - state.workspace.probe_means[i] ** 2, 0.0)
        probe_variances[i] = negated_variances[i] = variance


@jit_function
def write_moments(
    state: BlockSparseArrays,
    first_arm: int,
    stop_arm: int,
    means: FloatArray,
    variances: FloatArray,
) -> None:
    """Write the posterior `means` and `variances` of `state` from `first_arm` to `stop_arm` − 1.

    Both outputs are padded, and entries outside that range may be overwritten.
    """
    update_marginals(state)
    table = state.table
    gap = state.layout.gap
    for row in range(len(table.weights) if first_arm < len(state.log_weights) else 0):
        prefix_moments = compute_prefix_moments(table, row)
        for column in range(0, table.block_size, LANE_COUNT):
            mean, variance = compute_overlap_moments(table, row, column, prefix_moments)
            action = row * table.block_size + column
            store_lanes(means, action, gap * mean)
            store_lanes(variances, action, gap * gap * max_lanes(variance, 0.0))
    if stop_arm > len(state.log_weights):
        write_other_moments(state, means, variances)

"""Sampling of one index, or of a subset, in compiled code."""

from numpy.random import Generator

from infodirected.jit.decorators import jit_function, jit_kernel
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum
from infodirected.utils.array_types import FloatArray, IntArray


@jit_kernel
def sample_categorical(weights: FloatArray, threshold: float) -> int:
    """Sample an index by inverting the cumulative distribution.

    Args:
        weights: Nonnegative weights with a positive sum, of shape (categories,).
        threshold: A uniform random number in [0, sum of `weights`).

    Returns:
        The first index at which the cumulative weight exceeds `threshold`. Its weight is never 0.
    """
    block_start = 0
    while block_start + LANE_COUNT < len(weights):
        block_sum = reduce_sum(load_lanes(weights, block_start))
        if block_sum > threshold:
            break
        threshold -= block_sum
        block_start += LANE_COUNT
    for i in range(block_start, len(weights)):
        threshold -= weights[i]
        if threshold < 0:
            return i
    # Rounding error left `threshold` nonnegative: return the last index with a positive weight.
    while i and weights[i] == 0:
        i -= 1
    return i


@jit_function
def sample_subset(
    probabilities: FloatArray, rng: Generator, buffers: IntArray, out: IntArray
) -> None:
    """Sample distinct indices with given inclusion probabilities, by Madow's systematic sampling.

    Args:
        probabilities: Each from 0 to 1, with the sum `len(out)` up to rounding.
        rng: Source of the offset, and of an order that keeps neighbors from excluding each other.
        buffers: Shape (2, at least the length of `probabilities`).
        out: Receives the indices, in ascending order.
    """
    order, is_selected = buffers[0], buffers[1]
    remaining_count = len(out)
    uncertain_count = 0
    total = 0.0
    for i in range(len(probabilities)):
        is_selected[i] = probabilities[i] >= 1 and remaining_count > 0
        remaining_count -= is_selected[i]
        if 0 < probabilities[i] < 1:
            other = int(rng.random() * (uncertain_count + 1))
            order[uncertain_count] = order[other]
            order[other] = i
            uncertain_count += 1
            total += probabilities[i]
    spacing = total / max(remaining_count, 1)
    distance = rng.random() * spacing
    for rank in range(uncertain_count):
        distance -= probabilities[order[rank]]
        if remaining_count and (distance < 0 or remaining_count == uncertain_count - rank):
            is_selected[order[rank]] = 1
            remaining_count -= 1
            distance += spacing
    count = 0
    for i in range(len(probabilities)):
        if is_selected[i]:
            out[count] = i
            count += 1

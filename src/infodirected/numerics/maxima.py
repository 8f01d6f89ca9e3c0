"""Searches for the largest entries of an array, which need not be padded."""

import math

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_any, reduce_max, to_float64
from infodirected.numerics.simd_math import max_lanes
from infodirected.utils.array_types import FloatArray, IntArray


@jit_function
def find_maximum(values: FloatArray) -> float:
    """Return the maximum of `values`, ignoring NaN."""
    vector_length = len(values) - len(values) % LANE_COUNT
    maxima = to_float64(-math.inf)
    for i in range(0, vector_length, LANE_COUNT):
        maxima = max_lanes(load_lanes(values, i), maxima)
    maximum = reduce_max(maxima)
    for value in values[vector_length:]:
        maximum = value if value > maximum else maximum
    return maximum


@jit_inline
def skip_values_below(values: FloatArray, threshold: float) -> int:
    """Return the first index at which `values` is not below `threshold`, or its length."""
    index = 0
    while index + LANE_COUNT <= len(values):
        if reduce_any(load_lanes(values, index) >= threshold):
            break
        index += LANE_COUNT
    while index < len(values) and not values[index] >= threshold:
        index += 1
    return index


@jit_inline
def find_first_maximum(values: FloatArray) -> int:
    """Return the first index of the maximum of `values`."""
    return skip_values_below(values, find_maximum(values))


@jit_function
def find_order_statistic(values: FloatArray, indices: IntArray, heap: FloatArray) -> float:
    """Return the k-th largest of `values[indices]`, or −inf, for a buffer `heap` of length k."""
    for i in range(len(heap)):
        heap[i] = -math.inf
    for index in indices:
        value = values[index]
        if value > heap[0]:
            parent, child = 0, 1
            while child < len(heap):
                child += child + 1 < len(heap) and heap[child + 1] < heap[child]
                if heap[child] >= value:
                    break
                heap[parent] = heap[child]
                parent, child = child, 2 * child + 1
            heap[parent] = value
    return heap[0]

"""Vector operations for compiled code, which has no array expressions."""

from infodirected.jit.decorators import jit_function, jit_inline, jit_kernel
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, to_float64
from infodirected.utils.array_types import FloatArray


@jit_inline
def add_scaled(weight: float, values: FloatArray, out: FloatArray) -> None:
    """Add `weight` times `values` to the start of `out`."""
    for i in range(len(values)):
        out[i] += weight * values[i]


@jit_function
def scale_values(values: FloatArray, factor: float) -> None:
    """Multiply `values` by `factor`, in place."""
    for i in range(len(values)):
        values[i] *= factor


@jit_kernel
def sum_values(values: FloatArray) -> float:
    """Return the sum of the contiguous vector `values`."""
    vector_length = len(values) - len(values) % LANE_COUNT
    lane_sums = to_float64(0.0)
    for i in range(0, vector_length, LANE_COUNT):
        lane_sums += load_lanes(values, i)
    total = reduce_sum(lane_sums)
    for value in values[vector_length:]:
        total += value
    return total


@jit_inline
def compute_dot_product(left: FloatArray, right: FloatArray) -> float:
    """Return the product of the contiguous vector `left` with the start of `right`."""
    vector_length = len(left) - len(left) % LANE_COUNT
    total = 0.0
    if vector_length:
        lane_sums = to_float64(0.0)
        for i in range(0, vector_length, LANE_COUNT):
            lane_sums += load_lanes(left, i) * load_lanes(right, i)
        total = reduce_sum(lane_sums)
    for i in range(max(vector_length, 0), len(left)):
        total += left[i] * right[i]
    return total

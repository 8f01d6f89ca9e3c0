"""The lower-right convex hull of the points (gain, regret)."""

import math

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_any, select_lanes
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, IntArray


@jit_inline
def compute_slope(regret: FloatArray, gain: FloatArray, i: int, j: int) -> float:
    """Return the increase in `regret` per unit of `gain`, from point `i` to point `j`."""
    return (regret[j] - regret[i]) / (gain[j] - gain[i])


@jit_inline
def find_extreme_point(x: FloatArray, y: FloatArray, sign: float) -> int:
    """Return the first index that minimizes sign·x, with ties broken by maximum sign·y."""
    best_index = 0
    min_x = sign * x[0]
    max_y = sign * y[0]
    for block_start in range(0, len(x), LANE_COUNT):
        if block_start + LANE_COUNT <= len(x):
            x_lanes = sign * load_lanes(x, block_start)
            y_lanes = select_lanes(x_lanes < min_x, math.inf, sign * load_lanes(y, block_start))
            if not reduce_any(select_lanes(x_lanes > min_x, -math.inf, y_lanes) > max_y):
                continue
        for i in range(block_start, min(block_start + LANE_COUNT, len(x))):
            if sign * x[i] < min_x or (sign * x[i] == min_x and sign * y[i] > max_y):
                best_index = i
                min_x = sign * x[i]
                max_y = sign * y[i]
    return best_index


@jit_kernel
def compute_lower_hull(regret: FloatArray, gain: FloatArray, vertices: IntArray) -> int:
    """Compute the hull's vertices, from minimum regret to maximum gain.

    Args:
        regret: Vertical coordinate of each point, of shape (points,).
        gain: Horizontal coordinate of each point, of shape (points,).
        vertices: Output for the vertices' indices, of length at least `len(regret)`. Entries
            beyond the returned count are unspecified.

    Returns:
        The number of vertices.
    """
    first_vertex = find_extreme_point(regret, gain, 1.0)
    last_vertex = find_extreme_point(gain, regret, -1.0)
    min_regret = regret[first_vertex]
    first_gain = gain[first_vertex]
    max_gain = gain[last_vertex]
    vertices[0] = first_vertex
    if max_gain <= first_gain:
        return 1

    # Only points below the chord between the two end vertices are candidates. Usually few are.
    chord_slope = compute_slope(regret, gain, first_vertex, last_vertex)
    candidate_count = 1
    for block_start in range(0, len(regret), LANE_COUNT):
        if block_start + LANE_COUNT <= len(regret):
            gain_lanes = load_lanes(gain, block_start)
            excess_regret = select_lanes(
                gain_lanes < max_gain, load_lanes(regret, block_start) - min_regret, math.inf
            )
            if not reduce_any(excess_regret < chord_slope * (gain_lanes - first_gain)):
                continue
        for i in range(block_start, min(block_start + LANE_COUNT, len(regret))):
            if regret[i] - min_regret < chord_slope * (gain[i] - first_gain) and gain[i] < max_gain:
                vertices[candidate_count] = i
                candidate_count += 1
    if candidate_count > 2:
        sort_by_key(gain, vertices[1:candidate_count])
    vertices[candidate_count] = last_vertex

    # Monotone chain algorithm, in place: vertices[: top + 1] is the stack.
    top = 0
    for candidate in range(1, candidate_count + 1):
        i = vertices[candidate]
        if gain[i] == gain[vertices[top]] and regret[i] >= regret[vertices[top]]:
            continue
        while top and (
            regret[i] <= regret[vertices[top]]
            or compute_slope(regret, gain, vertices[top], i)
            <= compute_slope(regret, gain, vertices[top - 1], vertices[top])
        ):
            top -= 1
        top += 1
        vertices[top] = i
    return top + 1

"""Direct sampling of the argmax of correlated Gaussian scores: Algorithm 3 on fixed points."""

import numpy as np
from numpy.typing import NDArray

from infodirected.information.argmax_workspace import (
    MIN_HADAMARD_DIMENSIONS,
    UNROLL_FACTOR,
    ArgmaxWorkspace,
    ScoreBuffers,
    broadcast_scalar,
    get_point_count,
    project_block,
)
from infodirected.information.hadamard_points import ORDER, project_points, rotate_columns
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import (
    LANE_COUNT,
    LANE_INDICES,
    load_lanes,
    max_number_lanes,
    select_lanes,
    store_lanes,
    to_float32,
)
from infodirected.numerics.simd_math import max_lanes


@jit_inline
def estimate_by_direct_sampling(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    candidate_count: int,
    dimension_count: int,
    needs_float64: bool,
) -> None:
    """Write every candidate's outputs, from the argmax at each point.

    Args:
        workspace: Holds the inputs, and receives the outputs.
        scores: Buffers in the required precision.
        candidate_count: Number of candidates.
        dimension_count: Dimension of z.
        needs_float64: Whether that precision is double.
    """
    max_std = 0.0
    for j in range(candidate_count):
        max_std = max(max_std, workspace.std[j])
    for j in range(candidate_count + UNROLL_FACTOR):
        gap = workspace.standardized_gap[j] * workspace.std[j] if j < candidate_count else np.inf
        scores.offsets[j] = -gap / max_std
        workspace.candidate_indices[j] = j
    if dimension_count >= MIN_HADAMARD_DIMENSIONS and not needs_float64:
        _find_hadamard_argmax(workspace, 1 / max_std, candidate_count, dimension_count)
        normals = workspace.points.augmented_hadamard_normals
    else:
        _find_sobol_argmax(workspace, scores, 1 / max_std, candidate_count, dimension_count)
        normals = workspace.points.augmented_normals
    _accumulate_argmax_moments(workspace, normals, candidate_count, dimension_count)


@jit_inline
def _find_sobol_argmax(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    score_scale: float,
    candidate_count: int,
    dimension_count: int,
) -> None:
    """Write the argmax at each Sobol point and at its antithetic point to `argmax_indices`."""
    offsets = scores.offsets
    indices = workspace.candidate_indices
    for j in range(0, candidate_count + UNROLL_FACTOR, LANE_COUNT):
        is_candidate = load_lanes(LANE_INDICES, 0) + j < candidate_count
        for k in range(dimension_count):
            loadings = load_lanes(workspace.loadings, (k, j)) * score_scale
            store_lanes(scores.loadings, (k, j), select_lanes(is_candidate, loadings, 0.0))
    for block in range(get_point_count(dimension_count) // LANE_COUNT):
        maximum = broadcast_scalar(0.0, scores)
        antithetic_maximum = broadcast_scalar(0.0, scores)
        argmax = to_float32(candidate_count)
        antithetic_argmax = to_float32(candidate_count)
        for j in range(0, candidate_count, UNROLL_FACTOR):
            projections = project_block(workspace.points, scores, block, j, dimension_count)
            for i in range(UNROLL_FACTOR):
                score = offsets[j + i] + projections[i]
                antithetic_score = offsets[j + i] - projections[i]
                argmax = select_lanes(score > maximum, indices[j + i], argmax)
                antithetic_argmax = select_lanes(
                    antithetic_score > antithetic_maximum, indices[j + i], antithetic_argmax
                )
                maximum = max_lanes(score, maximum)
                antithetic_maximum = max_lanes(antithetic_score, antithetic_maximum)
        store_lanes(workspace.argmax_indices, (0, block * LANE_COUNT), argmax)
        store_lanes(workspace.argmax_indices, (1, block * LANE_COUNT), antithetic_argmax)


@jit_function
def _find_hadamard_argmax(
    workspace: ArgmaxWorkspace, score_scale: float, candidate_count: int, dimension_count: int
) -> None:
    """Write the argmax at each Hadamard point and at its antithetic point to `argmax_indices`."""
    points = workspace.points.hadamard
    buffers = workspace.hadamard_buffers
    loadings = workspace.rotated_loadings
    rotate_columns(
        points,
        workspace.loadings[:dimension_count],
        candidate_count,
        score_scale,
        buffers[0],
        loadings,
    )
    offsets = workspace.float32_scores.offsets
    indices = workspace.candidate_indices
    argmax = workspace.argmax_indices
    for block in range(len(points.bases)):
        start = block * ORDER * LANE_COUNT
        for sign_index in range(2):
            for i in range(ORDER):
                store_lanes(buffers, (sign_index, i, 0), to_float32(0.0))
                store_lanes(argmax, (sign_index, start + i * LANE_COUNT), to_float32(-1.0))
        for j in range(0, candidate_count, 2):
            project_points(points, block, loadings[j], dimension_count, buffers[2])
            project_points(points, block, loadings[j + 1], dimension_count, buffers[3])
            offset, next_offset = offsets[j], offsets[j + 1]
            candidate, next_candidate = indices[j], indices[j + 1]
            for i in range(ORDER):
                projection = load_lanes(buffers, (2, i, 0))
                next_projection = load_lanes(buffers, (3, i, 0))
                for sign_index in range(2):
                    score = offset - projection if sign_index else offset + projection
                    next_score = (
                        next_offset - next_projection
                        if sign_index
                        else next_offset + next_projection
                    )
                    pair_argmax = select_lanes(
                        next_score > score, to_float32(next_candidate), candidate
                    )
                    score = max_lanes(next_score, score)
                    maximum = load_lanes(buffers, (sign_index, i, 0))
                    store_lanes(buffers, (sign_index, i, 0), max_number_lanes(score, maximum))
                    # Later indices are larger, so the maximum below keeps the last improvement.
                    pair_argmax = select_lanes(score > maximum, pair_argmax, -1.0)
                    index = sign_index, start + i * LANE_COUNT
                    store_lanes(
                        argmax, index, max_number_lanes(pair_argmax, load_lanes(argmax, index))
                    )
    for sign_index in range(2):
        for point in range(len(points.bases) * ORDER * LANE_COUNT):
            argmax_index = argmax[sign_index, point]
            argmax[sign_index, point] = argmax_index if argmax_index >= 0 else candidate_count


@jit_function
def _accumulate_argmax_moments(
    workspace: ArgmaxWorkspace,
    augmented_normals: NDArray[np.float32],
    candidate_count: int,
    dimension_count: int,
) -> None:
    """Write every candidate's outputs, from `argmax_indices` at the points `augmented_normals`."""
    point_count = get_point_count(dimension_count)
    # Accumulators 0 and 1 are for z, and 2 and 3 for −z. With short rows, separate accumulators for
    # even and odd points shorten the dependency chain of the additions.
    sums = workspace.point_sums
    parity_mask = dimension_count < MIN_HADAMARD_DIMENSIONS
    for j in range(candidate_count + 1):
        for accumulator in range(4):
            for k in range(0, dimension_count + 1, LANE_COUNT):
                store_lanes(sums, (j, accumulator, k), to_float32(0.0))
    for point in range(point_count):
        candidate = np.int32(workspace.argmax_indices[0, point])
        antithetic_candidate = np.int32(workspace.argmax_indices[1, point])
        parity = point & parity_mask
        for k in range(0, dimension_count + 1, LANE_COUNT):
            row = load_lanes(augmented_normals, (point, k))
            index = candidate, parity, k
            store_lanes(sums, index, load_lanes(sums, index) + row)
            index = antithetic_candidate, 2 + parity, k
            store_lanes(sums, index, load_lanes(sums, index) + row)
    for j in range(candidate_count):
        argmax_count = sums[j, 0, 0] + sums[j, 1, 0] + sums[j, 2, 0] + sums[j, 3, 0]
        workspace.p_best[j] = argmax_count / (2 * point_count)
        for k in range(dimension_count):
            row_sums = sums[j, :, k + 1]
            signed_sum = row_sums[0] + row_sums[1] - row_sums[2] - row_sums[3]
            workspace.partial_moment[j, k] = signed_sum * (0.5 / point_count)

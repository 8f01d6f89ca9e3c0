"""The points and buffers with which `gaussian_argmax.py` samples correlated Gaussian scores."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from infodirected.information.hadamard_points import ORDER, HadamardPoints, generate_hadamard_points
from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    get_padded_length,
    load_lanes,
    select_lanes,
    to_float32,
)
from infodirected.numerics.sobol import generate_sobol_points
from infodirected.utils.array_types import FloatArray, IntArray

_CACHED_TABLE_COUNT = 3
_MAX_PROJECTION_COUNT = 8192  # vectors that are kept for reuse by the next candidate
UNROLL_FACTOR = 4  # candidates scored together, which share each load of the points
MIN_HADAMARD_DIMENSIONS = 25  # from here, direct sampling uses Hadamard points
_NO_HADAMARD_POINTS = HadamardPoints(np.zeros((0, 0, 0), np.float32), np.zeros(0, np.float32))


class NormalPoints(NamedTuple):
    """Standard normal points: scrambled Sobol points, and in many dimensions Hadamard points.

    Attributes:
        normals_by_block: The Sobol points, shape (blocks, dimensions, LANE_COUNT).
        augmented_normals: The rows (1, z), shape (points, padded dimensions + 1). A sum of rows
            gives both their count and the sum of z.
        hadamard: The factors of the Hadamard points.
        augmented_hadamard_normals: Their rows (1, z).
    """

    normals_by_block: NDArray[np.float32]
    augmented_normals: NDArray[np.float32]
    hadamard: HadamardPoints
    augmented_hadamard_normals: NDArray[np.float32]


class ScoreBuffers(NamedTuple):
    """The buffers that exist in both single and double precision.

    Attributes:
        loadings: Coefficients of z in the rescaled scores, shape (dimensions, capacity).
        offsets: Direct sampling. Constant terms of the rescaled scores, shape (capacity,).
        bounds: Conditional sampling. The coefficients from `_compute_bound_coefficients`, shape
            (4, capacity).
        projections: Conditional sampling. loadings[:, j]·z by block and candidate, for as many
            blocks as fit, shape (at least 2 × capacity, LANE_COUNT).
    """

    loadings: NDArray[np.floating]
    offsets: NDArray[np.floating]
    bounds: NDArray[np.floating]
    projections: NDArray[np.floating]


class ArgmaxWorkspace(NamedTuple):
    """The inputs, outputs and buffers of `estimate_argmax`.

    Candidates are ordered by decreasing exceedance probability, and candidate j has no loadings
    after row j. In the outputs, the greedy action follows the last candidate. `capacity` is the
    padded maximum number of candidates.

    Attributes:
        loadings: Input. Coefficients of z in each score, shape (dimensions, capacity).
        std: Input. Standard deviation of each score, shape (capacity,).
        standardized_gap: Input. Each gap divided by `std`, shape (capacity,).
        exceedance_probability: Input. P(score > 0), shape (capacity,).
        p_best: Output. α, shape (capacity,).
        partial_moment: Output. E[z; j is the argmax], shape (actions, dimensions).
        points: The points, shared between workspaces.
        float32_scores: Buffers in single precision.
        float64_scores: Buffers in double precision, for near-duplicate candidates.
        candidate_indices: Direct sampling. Each candidate's index as a float, shape (capacity,).
        argmax_indices: Direct sampling. The argmax at z and at −z, shape (2, points).
        point_sums: Direct sampling. Sums of the rows (1, z) by argmax and accumulator, shape
            (actions, 4, padded dimensions + 1).
        rotated_loadings: Direct sampling on Hadamard points. From `rotate_columns`.
        hadamard_buffers: The same. The maxima at z and at −z, and two candidates' projections.
        priority: Sort key of the improbable candidates of large variance, shape (capacity,).
        upper_competitors: Conditional sampling. The candidates that set an upper bound.
        conditional_candidates: The candidates for conditional sampling, shape (capacity,).
        direction: Conditional sampling. Unit vector along the loadings of the conditioned
            candidate, shape (dimensions,).
        moment_lanes: Conditional sampling. Weighted sums of z, shape (dimensions, LANE_COUNT).
        moment_sums: Conditional sampling. `moment_lanes` summed over lanes, shape (dimensions,).
    """

    loadings: FloatArray
    std: FloatArray
    standardized_gap: FloatArray
    exceedance_probability: FloatArray
    p_best: FloatArray
    partial_moment: FloatArray
    points: NormalPoints
    float32_scores: ScoreBuffers
    float64_scores: ScoreBuffers
    candidate_indices: NDArray[np.float32]
    argmax_indices: NDArray[np.float32]
    point_sums: NDArray[np.float32]
    rotated_loadings: NDArray[np.float32]
    hadamard_buffers: NDArray[np.float32]
    priority: FloatArray
    upper_competitors: IntArray
    conditional_candidates: IntArray
    direction: FloatArray
    moment_lanes: NDArray[np.float32]
    moment_sums: NDArray[np.float32]


@jit_inline
def get_point_count(dimension_count: int) -> int:
    """Return the number of antithetic pairs for `dimension_count`.

    Its error is less than that of 10,000 independent draws.
    """
    return 1024 << ((dimension_count > 5) + (dimension_count > 10) + (dimension_count > 24))


@lru_cache(maxsize=_CACHED_TABLE_COUNT)
def _generate_points(dimension_count: int) -> NormalPoints:
    point_count = get_point_count(dimension_count)
    normals = ndtri(generate_sobol_points(point_count, dimension_count))
    normals_by_block = allocate_aligned(
        point_count // LANE_COUNT, dimension_count, LANE_COUNT, dtype=np.float32
    )
    normals_by_block[:] = normals.reshape(-1, LANE_COUNT, dimension_count).transpose(0, 2, 1)
    hadamard, hadamard_normals = _NO_HADAMARD_POINTS, normals[:0]
    if dimension_count >= MIN_HADAMARD_DIMENSIONS:
        hadamard, hadamard_normals = generate_hadamard_points(point_count, dimension_count)
    return NormalPoints(
        normals_by_block, _augment_points(normals), hadamard, _augment_points(hadamard_normals)
    )


def _augment_points(normals: FloatArray) -> NDArray[np.float32]:
    """Return the padded rows (1, z), for the rows z of `normals`."""
    point_count, dimension_count = normals.shape
    rows = allocate_aligned(point_count, get_padded_length(dimension_count + 1), dtype=np.float32)
    rows[:, 0] = 1
    rows[:, 1 : dimension_count + 1] = normals
    return rows


def _allocate_score_buffers(capacity: int, dimension_count: int, dtype: type) -> ScoreBuffers:
    projection_count = max(2 * capacity, min(_MAX_PROJECTION_COUNT, capacity * capacity))
    return ScoreBuffers(
        loadings=allocate_aligned(dimension_count, capacity, dtype=dtype),
        offsets=np.zeros(capacity, dtype),
        bounds=allocate_aligned(4, capacity, dtype=dtype),
        projections=allocate_aligned(projection_count, LANE_COUNT, dtype=dtype),
    )


def allocate_argmax_workspace(action_count: int, dimension_count: int) -> ArgmaxWorkspace:
    """Return a workspace for `estimate_argmax`.

    Args:
        action_count: Maximum number of candidates, plus one for the greedy action.
        dimension_count: Maximum dimension of z.
    """
    points = _generate_points(dimension_count)
    point_count, row_length = points.augmented_normals.shape
    capacity = get_padded_length(action_count + UNROLL_FACTOR)
    return ArgmaxWorkspace(
        loadings=allocate_aligned(dimension_count, capacity),
        std=np.zeros(capacity),
        standardized_gap=np.zeros(capacity),
        exceedance_probability=np.zeros(capacity),
        p_best=np.zeros(capacity),
        partial_moment=np.zeros((action_count, dimension_count)),
        points=points,
        float32_scores=_allocate_score_buffers(capacity, dimension_count, np.float32),
        float64_scores=_allocate_score_buffers(capacity, dimension_count, np.float64),
        candidate_indices=allocate_aligned(capacity, dtype=np.float32),
        argmax_indices=allocate_aligned(2, point_count, dtype=np.float32),
        point_sums=allocate_aligned(action_count, 4, row_length, dtype=np.float32),
        rotated_loadings=np.zeros((capacity, len(points.hadamard.signs)), np.float32),
        hadamard_buffers=allocate_aligned(4, ORDER, LANE_COUNT, dtype=np.float32),
        priority=np.zeros(capacity),
        upper_competitors=np.zeros(capacity, np.int64),
        conditional_candidates=np.zeros(capacity, np.int64),
        direction=np.zeros(dimension_count),
        moment_lanes=allocate_aligned(dimension_count, LANE_COUNT, dtype=np.float32),
        moment_sums=np.zeros(dimension_count, np.float32),
    )


@jit_inline
def broadcast_scalar(value: float, scores: ScoreBuffers) -> Lanes:
    """Return a vector of `value` in the precision of `scores`. The compiler removes the load."""
    return select_lanes(to_float32(1.0) > 0.0, value, load_lanes(scores.loadings, (0, 0)))


@jit_inline
def project_block(
    points: NormalPoints,
    scores: ScoreBuffers,
    block: int,
    first_candidate: int,
    dimension_count: int,
) -> tuple[Lanes, ...]:
    """Return scores.loadings[:, j]·z for `UNROLL_FACTOR` candidates j, on one block of points.

    Args:
        points: The points z.
        scores: Holds the loadings.
        block: Index of the block of Sobol points.
        first_candidate: The first j.
        dimension_count: Dimension of z.
    """
    sum_0 = sum_1 = sum_2 = sum_3 = broadcast_scalar(0.0, scores)
    j = max(first_candidate, 0)  # lets LLVM remove the handling of negative indices
    for k in range(min(dimension_count, j + UNROLL_FACTOR)):
        z = broadcast_scalar(1.0, scores) * load_lanes(points.normals_by_block, (block, k, 0))
        sum_0 += scores.loadings[k, j] * z
        sum_1 += scores.loadings[k, j + 1] * z
        sum_2 += scores.loadings[k, j + 2] * z
        sum_3 += scores.loadings[k, j + 3] * z
    return sum_0, sum_1, sum_2, sum_3

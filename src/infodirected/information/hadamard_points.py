"""Normal points whose products with a vector take a fast Hadamard transform each.

In many dimensions Sobol points are little better than independent ones, and their product with a
vector of length d takes d operations a point. These points are as accurate, at about 6 + d/64.

A base vector g gives the 64 points that flip its signs by the rows of a Hadamard matrix. Their
mixed second moments cancel, and the magnitudes of g are stratified over the base vectors. Each 64
coordinates are then rotated, so that no direction depends on only a few of those magnitudes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float32
from infodirected.numerics.hadamard import build_hadamard_matrix
from infodirected.utils.array_types import FloatMatrix

ORDER = 64  # of the Hadamard matrix, a power of 4


class HadamardPoints(NamedTuple):
    """The factors of the points. Their coordinates are padded to a multiple of `ORDER`.

    Attributes:
        bases: The base vectors over √ORDER, shape (blocks, coordinates, LANE_COUNT).
        signs: The signs that follow the rotation, shape (coordinates,).
    """

    bases: NDArray[np.float32]
    signs: NDArray[np.float32]


def generate_hadamard_points(
    point_count: int, dimension_count: int
) -> tuple[HadamardPoints, FloatMatrix]:
    """Return the factors of `point_count` points, and their first `dimension_count` coordinates.

    No coordinate depends on `dimension_count`. The points are in the order of `project_points`.
    """
    base_count = point_count // ORDER
    coordinate_count = -(-dimension_count // ORDER) * ORDER
    magnitudes = ndtri(0.5 + (np.arange(base_count) + 0.5) / (2 * base_count))
    magnitudes /= np.sqrt(ORDER * np.mean(magnitudes**2))
    uniforms = np.random.default_rng(0).random((coordinate_count, 2 * base_count + 1))
    signs = np.where(uniforms[:, base_count:] < 0.5, -1.0, 1.0)
    values = magnitudes[uniforms[:, :base_count].argsort()] * signs[:, 1:]
    block_count = base_count // LANE_COUNT
    bases = allocate_aligned(block_count, coordinate_count, LANE_COUNT, dtype=np.float32)
    bases[:] = values.reshape(coordinate_count, block_count, LANE_COUNT).transpose(1, 0, 2)
    hadamard = build_hadamard_matrix(ORDER, ORDER)
    flipped = bases.transpose(0, 2, 1)[:, None] * np.tile(hadamard, len(signs) // ORDER)[:, None]
    points = (flipped.reshape(-1, ORDER) @ hadamard).reshape(point_count, -1) * signs[:, 0]
    return HadamardPoints(bases, signs[:, 0].astype(np.float32)), points[:, :dimension_count]


@jit_function
def _transform_rows(rows: NDArray[np.float32]) -> None:
    """Multiply `rows`, of shape (ORDER, LANE_COUNT), by the Hadamard matrix, in radix 4."""
    for stride in (1, 4, 16):
        for start in range(0, ORDER, 4 * stride):
            for i in range(start, start + stride):
                a, b = load_lanes(rows, (i, 0)), load_lanes(rows, (i + stride, 0))
                c, d = load_lanes(rows, (i + 2 * stride, 0)), load_lanes(rows, (i + 3 * stride, 0))
                store_lanes(rows, (i, 0), (a + b) + (c + d))
                store_lanes(rows, (i + stride, 0), (a - b) + (c - d))
                store_lanes(rows, (i + 2 * stride, 0), (a + b) - (c + d))
                store_lanes(rows, (i + 3 * stride, 0), (a - b) - (c - d))


@jit_inline
def rotate_columns(
    points: HadamardPoints,
    matrix: FloatMatrix,
    column_count: int,
    scale: float,
    buffer: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """Prepare vectors for `project_points`.

    Args:
        points: The points.
        matrix: The vectors, shape (dimensions, padded columns).
        column_count: The number of columns in use.
        scale: A factor for all of them.
        buffer: Shape (ORDER, LANE_COUNT).
        out: Receives a row for each column, with its dimensions padded to a multiple of `ORDER`.
    """
    for column in range(0, column_count, LANE_COUNT):
        for start in range(0, len(matrix), ORDER):
            for k in range(ORDER):
                store_lanes(buffer, (k, 0), to_float32(0.0))
            for k in range(min(ORDER, len(matrix) - start)):
                factor = scale * points.signs[start + k]
                store_lanes(buffer, (k, 0), factor * load_lanes(matrix, (start + k, column)))
            _transform_rows(buffer)
            for lane in range(LANE_COUNT):
                row = out[column + lane, start:]
                for k in range(ORDER):
                    row[k] = buffer[k, lane]


@jit_inline
def project_points(
    points: HadamardPoints,
    block: int,
    vector: NDArray[np.float32],
    dimension_count: int,
    out: NDArray[np.float32],
) -> None:
    """Write the products of a `vector` from `rotate_columns` with one `block` of `points`.

    `dimension_count` is its unpadded length, and `out` has shape (ORDER, LANE_COUNT).
    """
    for k in range(ORDER):
        store_lanes(out, (k, 0), vector[k] * load_lanes(points.bases, (block, k, 0)))
    for start in range(ORDER, dimension_count, ORDER):
        values, bases = vector[start:], points.bases[block, start:]
        for k in range(ORDER):
            total = load_lanes(out, (k, 0)) + values[k] * load_lanes(bases, (k, 0))
            store_lanes(out, (k, 0), total)
    _transform_rows(out)

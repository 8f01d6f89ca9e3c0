"""Scrambled Sobol points whose leading rows and columns do not depend on the table's size.

An assessment uses only as many coordinates as it has candidates. With this property its result
does not depend on the capacity of its workspace, so `Agent.load` reproduces later decisions.
"""

from functools import cache

import numba
import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats import qmc

from infodirected.utils.array_types import FloatMatrix
from infodirected.utils.filesystem import (
    create_cache_directory,
    read_cache_entry,
    write_cache_entry,
)

_BIT_COUNT = 30
_MAX_INDEX_BIT_COUNT = 15
_MAX_DIMENSION_COUNT = 2048


def generate_sobol_points(point_count: int, dimension_count: int) -> FloatMatrix:
    """Return points in the open unit cube, shape (point_count, dimension_count).

    Each coordinate has a random lower-triangular linear scrambling and a digital shift.

    Args:
        point_count: Number of points, at most 2¹⁵.
        dimension_count: Number of coordinates, at most 2,048.

    Raises:
        ValueError: If an argument exceeds its limit.
    """
    if point_count > 2**_MAX_INDEX_BIT_COUNT or dimension_count > _MAX_DIMENSION_COUNT:
        raise ValueError(
            f"point_count and dimension_count must be at most {2**_MAX_INDEX_BIT_COUNT} and "
            f"{_MAX_DIMENSION_COUNT}; got {point_count} and {dimension_count}"
        )
    directions = _load_direction_numbers()[: (point_count - 1).bit_length(), :dimension_count]
    keys = np.random.PCG64(0).random_raw((dimension_count, _BIT_COUNT + 1)).astype(np.uint32)
    # The scrambling is linear, so it suffices to apply it to the direction numbers.
    scrambled_directions = np.zeros_like(directions)
    for bit in range(_BIT_COUNT - len(directions), _BIT_COUNT):
        column = (1 << bit) | keys[:, bit] % (1 << bit)
        scrambled_directions ^= (directions >> bit & 1) * column
    points = keys[None, :, _BIT_COUNT] % 2**_BIT_COUNT
    for direction in scrambled_directions:
        points = np.vstack([points, points[::-1] ^ direction])  # Gray code order
    return (points[:point_count] + 0.5) / 2**_BIT_COUNT


@cache
def _load_direction_numbers() -> NDArray[np.uint32]:
    """Return the direction numbers, shape (index bits, dimensions), from the disk cache if valid.

    The cache avoids importing `scipy.stats`, which takes longer than the rest of a warm start.
    """
    directory = create_cache_directory("sobol", numba.config.CACHE_DIR)
    name = f"directions-{_BIT_COUNT}-{_MAX_INDEX_BIT_COUNT}-{_MAX_DIMENSION_COUNT}.bin"
    content = read_cache_entry(directory / name) if directory else None
    if content is None:
        content = _compute_direction_numbers().astype("<u4").tobytes()
        if directory:
            write_cache_entry(directory / name, content)
    return np.frombuffer(content, "<u4").reshape(_MAX_INDEX_BIT_COUNT, _MAX_DIMENSION_COUNT)


def _compute_direction_numbers() -> FloatMatrix:
    """Return SciPy's direction numbers. In Gray code order, number k is point 2ᵏ⁺¹ − 1."""
    sequence = qmc.Sobol(_MAX_DIMENSION_COUNT, scramble=False, bits=_BIT_COUNT)
    sequence.random(1)
    points = [sequence.fast_forward(2**bit - 1).random(1) for bit in range(_MAX_INDEX_BIT_COUNT)]
    return np.vstack(points) * 2**_BIT_COUNT

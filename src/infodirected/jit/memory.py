"""Addresses of NumPy arrays, and arrays that start on a cache line."""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np

_CACHE_LINE_BYTES = 64
_DATA_POINTER_OFFSET = object.__basicsize__  # in NumPy's documented `PyArrayObject` structure
_read_word = ctypes.c_int64.from_address


def get_address(array: np.ndarray) -> int:
    """Return `array.ctypes.data`, five times faster: a state has dozens of arrays to pin."""
    return _read_word(id(array) + _DATA_POINTER_OFFSET).value


def allocate_aligned(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """Return zeros aligned to a cache line, so that vector loads do not cross line boundaries.

    Args:
        *shape: Length of each axis.
        dtype: Element type, of at most 8 bytes.
    """
    buffer = np.zeros(math.prod(shape) + _CACHE_LINE_BYTES, dtype)
    return np.ndarray(shape, dtype, buffer, -get_address(buffer) % _CACHE_LINE_BYTES)


def allocate_record(**fields: float) -> Any:
    """Return a NumPy record with these initial `fields`, which compiled code can assign."""
    values = tuple(fields.values())
    return np.array([values], _get_record_dtype(tuple(fields), tuple(map(type, values))))[0]


@cache
def _get_record_dtype(names: tuple[str, ...], formats: Any) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(zip(names, formats, strict=True)), align=True)))

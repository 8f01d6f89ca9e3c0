"""Conversion of an `Agent`'s per-round arguments, with no copy if they already suit the kernels.

The kernels check the values, which is much slower in Python.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from infodirected.core.contexts import validate_action_set
from infodirected.utils.array_types import FloatMatrix, IntArray
from infodirected.utils.validation import get_shape, validate_float_array


def is_kernel_ready(features: Any, feature_count: int, row_capacity: int) -> bool:
    """Return whether `features` is a table of `feature_count` columns, within `row_capacity`."""
    return (
        type(features) is np.ndarray
        and features.dtype == np.float64
        and features.shape[1:] == (feature_count,)
        and 0 < len(features) <= row_capacity
        and features.flags.carray  # a read-only array has another Numba type
    )


def repeat_context(features: Any, table: FloatMatrix) -> FloatMatrix:
    """Write the context `features` to every row of `table`, and return that."""
    if not (
        type(features) is np.ndarray
        and features.dtype == np.float64
        and features.shape == table.shape[1:]
    ):
        is_row = len(get_shape("features", features)) == 2  # such as a data frame with one row
        features = validate_float_array("features", features, *[1] * is_row, table.shape[1])
    table[...] = features
    return table


def convert_available(available: Any, action_count: int) -> IntArray:
    """Return `available`, which lists or masks some of `action_count` actions, as indices."""
    if type(available) in (list, tuple, np.ndarray):
        with suppress(ValueError):
            indices = np.asarray(available, order="C")
            if indices.dtype == bool and indices.shape == (action_count,):
                indices = indices.nonzero()[0]
            if indices.dtype == np.int64 and indices.ndim == 1 and len(indices):
                return indices
    return validate_action_set("available", available, action_count)


def flatten_slates(values: Any) -> Any:
    """Return `values` as one sequence, if it has a row for each slate."""
    return np.ravel(values) if np.ndim(values) == 2 else values

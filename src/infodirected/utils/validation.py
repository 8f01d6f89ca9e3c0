"""Validation and conversion of user input.

Compiled code has no bounds checks, so every input to it must be validated here first.
"""

import itertools
import math
import reprlib
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.utils.array_types import FloatArray, IntArray

# Squares and products of inputs must stay finite.
MAX_MAGNITUDE = 1e100
# The built-in types come first, because `isinstance` is much faster for them than for `Real`.
RealScalar = int | float | Real | np.bool_
_SPARSE_TYPES = sparse.sparray, sparse.spmatrix


def check_argument(condition: object, message: str) -> None:
    """Raise `ValueError(message)` if `condition` is false."""
    if not condition:
        raise ValueError(message)


def check_choice(name: str, value: Any, choices: tuple[str | None, ...]) -> None:
    """Raise ValueError unless `value`, the parameter `name`, is one of `choices`."""
    is_valid = isinstance(value, str | None) and value in choices
    check_argument(is_valid, f"{name} must be one of {choices}; got {value!r}")


def get_shape(name: str, value: Any) -> tuple[int, ...]:
    """Return the shape of `value`, the parameter `name`, or raise ValueError if it is ragged."""
    try:
        return np.shape(value)
    except ValueError:
        raise ValueError(
            f"{name} must have rows of equal length; got {reprlib.repr(value)}"
        ) from None


def make_read_only[A: np.ndarray](array: A) -> A:
    """Mark `array` read-only and return it, so that trials and copies can share it."""
    array.flags.writeable = False
    return array


class ReadOnlyAttributes:
    """A base class whose public attributes can be assigned once, and whose arrays are read-only.

    Compiled code holds the addresses and lengths of those arrays, and checks no index.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(
                f"{type(self).__name__}.{name} is read-only: construct a new object"
            )
        super().__setattr__(name, _freeze_value(value))

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__}.{name} is read-only")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _freeze_value(value) for name, value in state.items()})

    def replace_attributes(self, **attributes: Any) -> Self:
        """Return a shallow copy that has these `attributes`, without validating them."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        clone.__setstate__(attributes)
        return clone


def _freeze_value[T](value: T) -> T:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, tuple) and type(value) is tuple:
        for item in value:
            _freeze_value(item)
    elif isinstance(value, sparse.csr_array):
        _freeze_value((value.data, value.indices, value.indptr))
    return value


def check_label_order(**arguments: tuple[Any, int]) -> None:
    """Raise ValueError if pandas objects that are paired by position have conflicting labels.

    Args:
        **arguments: By parameter name, each value and the axis along which it is paired.
    """
    labeled = [
        (name, list(value.axes[axis]))
        for name, (value, axis) in arguments.items()
        if len(getattr(value, "axes", ())) > axis
    ]
    for (name, labels), (other_name, other_labels) in itertools.combinations(labeled, 2):
        if labels != other_labels and not set(labels).isdisjoint(other_labels):
            raise ValueError(
                f"{name} and {other_name} are paired by position, but their labels differ: "
                f"{reprlib.repr(labels)} and {reprlib.repr(other_labels)}. Reindex one of them"
            )


def validate_float_array(name: str, value: ArrayLike, *shape: int | None) -> FloatArray:
    """Return a C-contiguous float64 copy of `value`.

    Args:
        name: Parameter name, for error messages.
        value: Array-like of real numbers, dense or sparse.
        *shape: Expected length of each axis. None accepts any positive length.

    Raises:
        ValueError: If `value` is empty, ragged or of another shape, or if an element is masked,
            is not a real number, or is outside ±`MAX_MAGNITUDE`.
    """
    try:
        source = np.asarray(value.toarray() if isinstance(value, _SPARSE_TYPES) else value)
        has_strings = source.dtype == object and any(isinstance(item, str) for item in source.flat)
        is_masked = isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value)
        if source.dtype.kind not in "biufO" or has_strings or is_masked:
            raise TypeError
        array = np.array(source, dtype=np.float64, order="C")
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"{name} must hold real numbers, with none missing and in rows of equal length; "
            f"got {reprlib.repr(value)}"
        ) from None
    _check_shape(name, array.shape, shape)
    if not (array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE):
        invalid_value = array.flat[np.abs(array).argmax()]  # argmax selects a NaN, if there is one
        raise ValueError(
            f"{name} must be finite and within ±{MAX_MAGNITUDE:g}; got {invalid_value:g}"
        )
    return array


def validate_sparse_matrix(
    name: str, value: Any, row_count: int | None, column_count: int | None
) -> sparse.csr_array:
    """Return a float64 CSR copy of `value`, with no duplicate entries or explicit zeros.

    Args:
        name: Parameter name, for error messages.
        value: Sparse or dense matrix.
        row_count: Expected number of rows, or None for any positive number.
        column_count: Expected number of columns, or None for any positive number.

    Raises:
        ValueError: If `value` has another shape, or an entry is not a finite real number.
    """
    if not sparse.issparse(value):
        return sparse.csr_array(validate_float_array(name, value, row_count, column_count))
    _check_shape(name, value.shape, (row_count, column_count))
    if value.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers; got dtype {value.dtype}")
    matrix = sparse.csr_array(value, dtype=np.float64, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    validate_float_array(name, np.append(matrix.data, 0), None)  # `data` may be empty
    return matrix


def _check_shape(name: str, shape: tuple[int, ...], expected_shape: tuple[int | None, ...]) -> None:
    if len(shape) != len(expected_shape) or any(
        expected not in (None, actual)
        for expected, actual in zip(expected_shape, shape, strict=True)
    ):
        lengths = ", ".join("any" if length is None else str(length) for length in expected_shape)
        raise ValueError(f"{name} must have shape ({lengths}); got {shape}")
    if not all(shape):
        raise ValueError(f"{name} must not be empty; got shape {shape}")


def broadcast_to_length(name: str, value: ArrayLike, length: int) -> FloatArray:
    """Return `value` as a float64 array of shape (length,).

    Args:
        name: Parameter name, for error messages.
        value: A scalar, which is repeated, or an array-like of shape (length,).
        length: Length of the result.

    Raises:
        ValueError: If `value` has another shape, or is not finite.
    """
    if isinstance(value, Real) or getattr(value, "ndim", None) == 0:
        return np.full(length, validate_float_array(name, value))
    return validate_float_array(name, value, length)


def validate_variances(name: str, value: ArrayLike, length: int) -> FloatArray:
    """Return `value` as an array of positive variances, of shape (length,).

    Args:
        name: Parameter name, for error messages.
        value: A scalar, which is repeated, or an array-like of shape (length,).
        length: Length of the result.

    Raises:
        ValueError: If `value` has another shape, is not finite, or is below 1/`MAX_MAGNITUDE`.
    """
    variances = broadcast_to_length(name, value, length)
    if variances.min() < 1 / MAX_MAGNITUDE:
        raise ValueError(
            f"{name} must be positive (at least {1 / MAX_MAGNITUDE:g}); got {variances.min():g}"
        )
    return variances


def validate_distribution(name: str, value: ArrayLike, *shape: int | None) -> FloatArray:
    """Return `value` as probabilities, normalized along the last axis.

    Args:
        name: Parameter name, for error messages.
        value: Array-like of probabilities.
        *shape: Expected length of each axis. None accepts any positive length.

    Raises:
        ValueError: If `value` has another shape, a probability is negative or not finite, or a
            sum along the last axis differs from 1 by more than 1e-6.
    """
    probabilities = validate_float_array(name, value, *shape)
    if probabilities.min() < 0:
        raise ValueError(
            f"{name} must not hold a negative probability; got {probabilities.min():g}"
        )
    sums = probabilities.sum(axis=-1, keepdims=True)
    farthest_sum = sums.flat[np.abs(sums - 1).argmax()]
    if abs(farthest_sum - 1) > 1e-6:
        raise ValueError(f"{name} must sum to 1; got {farthest_sum:.9g}")
    return probabilities / sums


def validate_number(name: str, value: Any, minimum: float = -math.inf) -> float:
    """Return `value` as a float.

    Args:
        name: Parameter name, for error messages.
        value: Real scalar.
        minimum: Inclusive lower bound.

    Raises:
        ValueError: If `value` is not a real number within ±`MAX_MAGNITUDE`, or is below the bound.
    """
    # float() overflows on a large int, which Python compares exactly.
    is_valid = isinstance(value, RealScalar) and (
        abs(value if isinstance(value, int) else float(value)) <= MAX_MAGNITUDE
    )
    if not is_valid:
        raise ValueError(f"{name} must be a finite number; got {reprlib.repr(value)}")
    if float(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum:g}; got {value}")
    return float(value)


def validate_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int.

    Args:
        name: Parameter name, for error messages.
        value: An integer, or an integral float such as 3.0. A bool is invalid.
        minimum: Inclusive lower bound.
        maximum: Inclusive upper bound.

    Raises:
        ValueError: If `value` is not an integer within the bounds.
    """
    is_integral = isinstance(value, int) or (isinstance(value, Real) and float(value) % 1 == 0)
    if not is_integral or isinstance(value, bool) or not minimum <= int(value) <= maximum:
        bounds = f">= {minimum}" if maximum == math.inf else f"from {minimum} to {int(maximum):,}"
        raise ValueError(f"{name} must be an integer {bounds}; got {value!r}")
    return int(value)


def validate_indices(name: str, value: Any, stop: float = 2**53) -> IntArray:
    """Return `value` as a one-dimensional int64 array of indices.

    Args:
        name: Parameter name, for error messages.
        value: A sequence of indices, or a set, which is sorted.
        stop: Exclusive upper bound.

    Raises:
        ValueError: If `value` is empty or a boolean mask, or an element is not an integer from 0
            to `stop` − 1.
    """
    indices = validate_float_array(
        name, sorted(value) if isinstance(value, set | frozenset) else value, None
    )
    if np.asarray(value).dtype == bool:
        raise ValueError(f"{name} must list indices, not True and False; got {reprlib.repr(value)}")
    invalid_indices = indices[(indices < 0) | (indices >= stop) | (indices % 1 != 0)]
    if len(invalid_indices):
        raise ValueError(
            f"{name} must hold integers from 0 to {stop - 1:,}; got {invalid_indices[0]:g}"
        )
    return indices.astype(np.int64)


def check_limit(description: str, size: int, limit: int) -> None:
    """Raise ValueError if `size` exceeds `limit`. The message starts with `description`."""
    check_argument(size <= limit, f"{description} is {size:,}, above the limit of {limit:,}")

"""Elementary functions for compiled code. Vector functions keep the precision of their argument."""

import math

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import (
    Lanes,
    compute_power_of_two,
    get_exponent,
    is_float32,
    round_lanes,
    select_lanes,
)

_LOG_2 = math.log(2)
_EXP_COEFFICIENTS = np.array([1 / math.factorial(k) for k in range(13)])
_ATANH_COEFFICIENTS = np.array([1 / (2 * k + 1) for k in range(10)])


@jit_inline
def fill_zeros(values: np.ndarray) -> None:
    """Set every entry of the one-dimensional array `values` to 0."""
    for i in range(len(values)):
        values[i] = 0.0


@jit_inline
def max_lanes(a: Lanes, b: Lanes) -> Lanes:
    """Return the elementwise maximum of `a` and `b`, one of which may be a scalar."""
    return select_lanes(a > b, a, b)


@jit_inline
def evaluate_polynomial(coefficients: np.ndarray, term_count: int, x: Lanes) -> Lanes:
    """Return the sum of coefficients[k] * x**k over k < term_count, by Horner's method.

    Args:
        coefficients: Coefficients by increasing degree, of shape (n,).
        term_count: Number of coefficients to use, from 2 to n.
        x: Evaluation points.
    """
    value = coefficients[term_count - 1] * x + coefficients[term_count - 2]
    for k in range(term_count - 3, -1, -1):
        value = value * x + coefficients[k]
    return value


@jit_inline
def exp_lanes(x: Lanes) -> Lanes:
    """Return exp(x) elementwise, or 0 where the result is close to the subnormal range.

    Args:
        x: Values for which exp(x) does not overflow.
    """
    underflow_threshold = -80.0 if is_float32(x) else -700.0
    term_count = 7 if is_float32(x) else 13
    exponent = round_lanes(x * (1 / _LOG_2))
    mantissa = evaluate_polynomial(_EXP_COEFFICIENTS, term_count, x - exponent * _LOG_2)
    value = mantissa * compute_power_of_two(exponent)
    return select_lanes(x > underflow_threshold, value, 0.0)


@jit_inline
def log_lanes(x: Lanes) -> Lanes:
    """Return ln(x) elementwise, from ln(m) = 2 atanh((m − 1)/(m + 1)) for a mantissa m near 1.

    Args:
        x: Positive normal numbers.
    """
    term_count = 4 if is_float32(x) else 10
    exponent = get_exponent(x * math.sqrt(2))
    mantissa = x * compute_power_of_two(0.0 - exponent)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * _LOG_2 + 2.0 * s * evaluate_polynomial(_ATANH_COEFFICIENTS, term_count, s * s)


@jit_inline
def transpose_into(matrix: np.ndarray, out: np.ndarray) -> None:
    """Write the transpose of `matrix` to the first columns of `out`."""
    for column in range(matrix.shape[1]):
        for row in range(len(matrix)):
            out[column, row] = matrix[row, column]

"""The standard normal distribution, with density φ and distribution function Φ."""

import math

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import Lanes, abs_lanes, select_lanes
from infodirected.numerics.simd_math import evaluate_polynomial, exp_lanes

_INVERSE_SQRT_2PI = 1 / math.sqrt(2 * math.pi)
_MILLS_RATIO_TERM_COUNT = 10


@jit_inline
def compute_density(t: float) -> float:
    """Return φ(t)."""
    return _INVERSE_SQRT_2PI * math.exp(-0.5 * t * t)


@jit_inline
def compute_upper_tail(t: float) -> float:
    """Return the survival function 1 − Φ(t)."""
    return 0.5 * math.erfc(t / math.sqrt(2))


@jit_inline
def compute_expected_excess(t: float) -> float:
    """Return E[max(0, Z − t)] = φ(t) − t(1 − Φ(t)) for a standard normal Z."""
    return max(compute_density(t) - t * compute_upper_tail(t), 0.0) if t < 38 else 0.0


@jit_inline
def compute_upper_quantile(tail: float) -> float:
    """Solve 1 − Φ(t) = tail for t ≥ 0, by Newton's method on the log survival function.

    Args:
        tail: A positive upper-tail probability.

    Returns:
        The quantile t, or 0 if `tail` is at least 0.5.
    """
    if tail >= 0.5:
        return 0.0
    t = math.sqrt(-2 * math.log(2 * tail))
    for _ in range(5):
        survival = compute_upper_tail(t)
        t += math.log(survival / tail) * survival / compute_density(t)
    return t


@jit_inline
def compute_expectile(odds: float) -> float:
    """Solve t = `odds`·E[max(0, Z − t)] for a standard normal Z, by Newton's method."""
    t = approximate_expectile(odds)
    while True:
        step = odds * compute_density(t) / (1 + odds * compute_upper_tail(t)) - t
        t += step
        if not abs(step) > 1e-6:  # the error is of the order of its square
            return t


@jit_inline
def approximate_expectile(odds: float) -> float:
    """Return a starting point for `compute_expectile(odds)`, from the tail's asymptotic form."""
    log_odds = math.log1p(odds * _INVERSE_SQRT_2PI)
    return log_odds * math.sqrt(2 / (log_odds + 2.7))


def _fit_mills_ratio(term_count: int) -> np.ndarray:
    """Fit (1 − Φ(t))/φ(t) on 0 ≤ t ≤ 13 by a polynomial in 4/(4 + t) − 0.6."""
    t = 6.5 * (1 + np.cos(np.linspace(0, np.pi, 200)))
    ratio = np.array([compute_upper_tail(point) / compute_density(point) for point in t])
    return np.polynomial.polynomial.polyfit(4 / (4 + t) - 0.6, ratio, term_count - 1, w=1 / ratio)


_MILLS_RATIO_COEFFICIENTS = _fit_mills_ratio(_MILLS_RATIO_TERM_COUNT)


@jit_inline
def compute_density_and_cdf(t: Lanes) -> tuple[Lanes, Lanes]:
    """Return φ(t) and Φ(t) elementwise, to single precision even far into the lower tail."""
    density = _INVERSE_SQRT_2PI * exp_lanes(-0.5 * t * t)
    tail = density * evaluate_polynomial(
        _MILLS_RATIO_COEFFICIENTS, _MILLS_RATIO_TERM_COUNT, 4.0 / (4.0 + abs_lanes(t)) - 0.6
    )
    return density, select_lanes(t > 0.0, 1.0 - tail, tail)

"""The mean P(m, v) of σ(z), for the logistic function σ and z ~ N(m, v).

A logistic variable is a standard normal times twice a Kolmogorov variable k. Therefore
P(m, v) = E Φ(m/√(4k² + v)), and one quadrature rule in k serves every v.
"""

import math

import numpy as np

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, sqrt_lanes, to_float32
from infodirected.numerics.normal import compute_density_and_cdf

_LOGISTIC_VARIANCE = math.pi**2 / 3
_MAX_SURPRISE = 9.0  # in standard deviations; Φ underflows in single precision soon after
_MIN_PRECISION = 1e-30


def _build_mixture() -> tuple[np.ndarray, np.ndarray]:
    """Return the variances 4k² and the weights of the trapezoid rule in ln k."""
    k = np.geomspace(0.29, 3.0, LANE_COUNT)
    n = np.arange(1, 40)[:, None]
    weights = (k**2 * (-1.0) ** (n - 1) * n**2 * np.exp(-2 * (n * k) ** 2)).sum(axis=0)
    return np.asarray(4 * k**2, np.float32), np.asarray(weights / weights.sum(), np.float32)


_VARIANCES, _WEIGHTS = _build_mixture()


@jit_function
def _integrate_mixture(mean: float, variance: float) -> tuple[float, float, float]:
    """Return P(`mean`, `variance`) and its first two derivatives in the mean."""
    unit = 1 / math.sqrt(1 + variance)  # keeps any variance within single precision
    scale = 1.0 / sqrt_lanes(load_lanes(_VARIANCES, 0) * (unit * unit) + variance * unit * unit)
    t = to_float32(scale * max(min(mean * unit, 1e3), -1e3))
    density, cdf = compute_density_and_cdf(t)
    weights = load_lanes(_WEIGHTS, 0)
    slopes = weights * scale * density
    curvature = -unit * unit * reduce_sum(slopes * scale * t)
    return 1.0 * reduce_sum(weights * cdf), unit * reduce_sum(slopes), curvature


@jit_inline
def compute_mean_rate(mean: float, variance: float) -> tuple[float, float]:
    """Return E σ(z) and E σ′(z), for z ~ N(`mean`, `variance`)."""
    tail, slope, _ = _integrate_mixture(-abs(mean), variance)
    return (1 - tail if mean > 0 else tail), slope


@jit_inline
def compute_sigmoid(logit: float) -> float:
    """Return σ(`logit`)."""
    return 1 / (1 + math.exp(min(-logit, 700.0)))


@jit_inline
def match_moments(mean: float, variance: float, outcome: float) -> tuple[float, float]:
    """Return the Gaussian observation of z that has the effect of a binary `outcome`.

    Under the prior N(`mean`, `variance`), both give z the same posterior mean and variance.

    Returns:
        The observed value and its noise variance.
    """
    sign = 2 * outcome - 1
    signed_mean = sign * mean
    # P(m, v) = exp(m + v/2)·P(−m − v, v) reaches the exponential tail, which the mixture lacks.
    is_reflected = signed_mean < -variance / 2
    point = -signed_mean - variance if is_reflected else signed_mean
    point = max(point, -_MAX_SURPRISE * math.sqrt(variance + _LOGISTIC_VARIANCE))
    rate, slope, curvature = _integrate_mixture(point, variance)
    log_slope = slope / rate
    log_curvature = curvature / rate - log_slope * log_slope
    variance_ratio = max(1 + variance * log_curvature, 1 / _MAX_SURPRISE**2)
    noise_variance = 1 / max(-log_curvature / variance_ratio, _MIN_PRECISION)
    score = sign * (1 - log_slope if is_reflected else log_slope)
    return mean + score * (variance + noise_variance), noise_variance

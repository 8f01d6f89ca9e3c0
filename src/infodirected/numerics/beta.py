"""The Beta distribution in logit coordinates z = ln(x/(1 − x)), on SIMD vectors.

SciPy's `betainc` would cost more than all decisions between two rebuilds of the quadrature grid.
"""

import math

from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import Lanes, abs_lanes, reduce_any, select_lanes, to_float32, to_float64
from infodirected.numerics.divergence import compute_kl_term
from infodirected.numerics.simd_math import exp_lanes, log_lanes


@jit_inline
def compute_log_beta(a: float, b: float) -> float:
    """Return ln B(a, b), the logarithm of the Beta function, for positive `a` and `b`."""
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@jit_inline
def compute_logistic(z: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Evaluate the logistic function, its complement and their logarithms without cancellation.

    Args:
        z: Logits.

    Returns:
        The tuple (x, y, ln x, ln y), where x = 1/(1 + exp(−z)) and y = 1 − x.
    """
    odds = exp_lanes(0.0 - abs_lanes(z))
    larger = 1.0 / (1.0 + odds)
    log_larger = log_lanes(larger)
    smaller = odds * larger
    log_smaller = log_larger - abs_lanes(z)
    is_positive = z > 0.0
    return (
        select_lanes(is_positive, larger, smaller),
        select_lanes(is_positive, smaller, larger),
        select_lanes(is_positive, log_larger, log_smaller),
        select_lanes(is_positive, log_smaller, log_larger),
    )


@jit_inline
def compute_mills_ratio(a: Lanes, b: Lanes, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """Compute the Mills ratio of the tail of Beta(a, b) that contains `x`.

    This is the continued fraction of DiDonato and Morris, evaluated by Steed's method.

    Args:
        a: First shape parameter.
        b: Second shape parameter.
        x: Evaluation points in (0, 1).
        y: 1 − x, computed without cancellation.

    Returns:
        A mask that is true where `x` is in the upper tail, and the probability of the tail beyond
        `x` divided by the density of the logit z.
    """
    is_upper_tail = x * (b + 1.0) > y * (a + 1.0)
    # The upper tail of Beta(a, b) at x equals the lower tail of Beta(b, a) at y.
    a, b = select_lanes(is_upper_tail, b, a), select_lanes(is_upper_tail, a, b)
    x, y = select_lanes(is_upper_tail, y, x), select_lanes(is_upper_tail, x, y)
    distance = a * y - b * x + 1.0
    reciprocal = 1.0 / (a + 1.0)
    convergent = a * distance * reciprocal
    denominator_ratio = to_float64(1.0)
    increment = to_float64(-1.0)
    m = 1.0
    while True:
        common_term = m * (b - m) * x * reciprocal
        numerator = (a + (m - 1)) * (a + b + (m - 1)) * x * reciprocal * common_term
        reciprocal = 1.0 / (a + (2 * m + 1))
        denominator = m + common_term + (a + m) * (distance + m * (1.0 + y)) * reciprocal
        scaled_numerator = numerator * denominator_ratio
        denominator_ratio = 1.0 / (denominator + scaled_numerator if m > 1 else denominator)
        increment *= (0.0 - scaled_numerator) * denominator_ratio
        convergent += increment
        if not reduce_any(abs_lanes(increment) > 1e-11 * convergent):
            return is_upper_tail, 1.0 / convergent
        m += 1


@jit_inline
def compute_bernoulli_kl(shift: Lanes, mean: Lanes) -> Lanes:
    """Return KL(Bernoulli(mean + shift) ‖ Bernoulli(mean)), in nats.

    Args:
        shift: Change in the success probability.
        mean: Reference success probability, in (0, 1).

    Returns:
        A float64 vector with single-precision relative accuracy, even for a small `shift`.
    """
    delta = to_float32(shift)
    p = to_float32(mean)
    q = to_float32(1.0 - mean)
    return to_float64(
        p * compute_kl_term(delta * (1.0 / p)) + q * compute_kl_term(delta * (-1.0 / q))
    )

"""Terms of the Kullback–Leibler divergence, in a form that has no cancellation."""

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import Lanes, abs_lanes, select_lanes
from infodirected.numerics.simd_math import evaluate_polynomial, log_lanes, max_lanes

_KL_TERM_COEFFICIENTS = np.array([(-1) ** k / ((k + 1) * (k + 2)) for k in range(7)])
_MIN_REFERENCE = 1e-290


@jit_inline
def compute_kl_term(r: Lanes) -> Lanes:
    """Return (1 + r) ln(1 + r) − r, by its Taylor series where the two terms would cancel."""
    ratio = max_lanes(1.0 + r, 1e-30)
    series = r * r * evaluate_polynomial(_KL_TERM_COEFFICIENTS, 7, r)
    return select_lanes(abs_lanes(r) < 0.25, series, ratio * log_lanes(ratio) - r)


@jit_inline
def compute_divergence_terms(p: Lanes, q: Lanes) -> Lanes:
    """Return p ln(p/q) − p + q in double precision. None is negative, and they sum to KL(p ‖ q)."""
    return select_lanes(q > _MIN_REFERENCE, q * compute_kl_term(p / q - 1.0), 0.0)

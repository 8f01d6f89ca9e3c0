"""Quantiles and expectiles of the posteriors of a `BetaState`, by Newton's method.

Each iteration starts from the arm's previous solution, in the state's `cached_` arrays.
"""

import math
from typing import Any

from infodirected.core.assessment import copy_into
from infodirected.information.independent_arms import compute_mean
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import (
    LANE_COUNT,
    abs_lanes,
    load_lanes,
    reduce_any,
    select_lanes,
    store_lanes,
)
from infodirected.numerics.beta import compute_log_beta, compute_logistic, compute_mills_ratio
from infodirected.numerics.normal import approximate_expectile
from infodirected.numerics.simd_math import exp_lanes, log_lanes, max_lanes
from infodirected.utils.array_types import FloatArray, IntArray


@jit_inline
def write_quantiles(state: Any, tail: float, offered: IntArray, out: FloatArray) -> None:
    """Write to `out` each x with P(θ > x) = `tail` under `state`, with exact ties among `offered`.

    The iteration is on the log survival function, which is concave in the logit of x.
    """
    for arm in range(len(state.a)):
        a, b = state.cached_a[arm], state.cached_b[arm]
        if not _refresh_cached_arm(state, arm):
            continue
        center, width = state.compute_center_and_width(arm)
        if _is_small_change(state, arm, a, b):
            state.cached_logit[arm] += center - math.log((a + 1) / (b + 1))
        else:
            state.cached_logit[arm] = center + width * math.sqrt(-1.5 * math.log(2 * tail))
    for first_arm in range(0, len(state.a), LANE_COUNT):
        _refine_quantiles(state, first_arm, tail)
    _copy_cached_indices(state, offered, out)


@jit_inline
def write_expectiles(state: Any, odds: float, offered: IntArray, out: FloatArray) -> None:
    """Write to `out` each λ with λ − E[θ] = `odds`·E[(θ − λ)⁺] under `state`.

    Ties among `offered` are exact.
    """
    deviations = approximate_expectile(odds)
    for arm in range(len(state.a)):
        a, b = state.cached_a[arm], state.cached_b[arm]
        if not _refresh_cached_arm(state, arm):
            continue
        if _is_small_change(state, arm, a, b):
            state.cached_index[arm] += compute_mean(state, arm) - a / (a + b)
        else:
            center, width = state.compute_center_and_width(arm)
            state.cached_index[arm] = 1 / (1 + math.exp(-center - width * deviations))
    for first_arm in range(0, len(state.a), LANE_COUNT):
        _refine_expectiles(state, first_arm, odds)
    _copy_cached_indices(state, offered, out)


@jit_inline
def _refresh_cached_arm(state: Any, arm: int) -> bool:
    """Cache the parameters of `arm`, and return whether they have changed."""
    a, b = state.a[arm], state.b[arm]
    if state.cached_a[arm] == a and state.cached_b[arm] == b:
        return False
    state.cached_a[arm] = a
    state.cached_b[arm] = b
    state.cached_log_beta[arm] = compute_log_beta(a, b)
    return True


@jit_inline
def _is_small_change(state: Any, arm: int, a: float, b: float) -> bool:
    """Return whether the posterior of `arm` is nearly a shifted copy of Beta(`a`, `b`)."""
    return min(a, b) > 20 and abs(state.a[arm] - a) + abs(state.b[arm] - b) <= 1


@jit_inline
def _copy_cached_indices(state: Any, offered: IntArray, out: FloatArray) -> None:
    copy_into(state.cached_index[: len(state.a)], out)
    # Identical posteriors can have different initial iterates, but must tie for the maximum.
    best_arm = state.find_boundary_arm(out, offered)
    for arm in offered:
        if state.a[arm] == state.a[best_arm] and state.b[arm] == state.b[best_arm]:
            out[arm] = out[best_arm]


@jit_inline
def _refine_expectiles(state: Any, first_arm: int, odds: float) -> None:
    """Run Newton's method on the cached expectiles of `LANE_COUNT` arms, from `first_arm`.

    With the survival function S, and the density f of the logit, E[(θ − λ)⁺] is
    f/(a + b) − (λ − μ)·S. That is convex, so the iteration converges from any start.
    """
    a = load_lanes(state.cached_a, first_arm)
    b = load_lanes(state.cached_b, first_arm)
    mean = a / (a + b)
    x = load_lanes(state.cached_index, first_arm)
    for _ in range(100):
        y = max_lanes(1.0 - x, 1e-17)
        x = max_lanes(x, 1e-300)
        log_beta = load_lanes(state.cached_log_beta, first_arm)
        density = exp_lanes(a * log_lanes(x) + b * log_lanes(y) - log_beta)
        is_upper_tail, mills_ratio = compute_mills_ratio(a, b, x, y)
        tail = density * mills_ratio
        bonus = (
            odds
            * density
            / ((a + b) * (1.0 + odds * select_lanes(is_upper_tail, tail, 1.0 - tail)))
        )
        step = mean + bonus - x
        x = mean + bonus
        if not reduce_any(abs_lanes(step) > 1e-3 * bonus * y / (bonus + y) + 1e-15):
            break
    store_lanes(state.cached_index, first_arm, x)


@jit_inline
def _refine_quantiles(state: Any, first_arm: int, tail: float) -> None:
    """Run Newton's method on the cached quantiles of `LANE_COUNT` arms, from `first_arm`."""
    a = load_lanes(state.cached_a, first_arm)
    b = load_lanes(state.cached_b, first_arm)
    z = load_lanes(state.cached_logit, first_arm)
    for _ in range(100):
        x, y, log_x, log_y = compute_logistic(z)
        log_density = a * log_x + b * log_y - load_lanes(state.cached_log_beta, first_arm)
        density = max_lanes(exp_lanes(log_density), 1e-300)
        is_upper_tail, mills_ratio = compute_mills_ratio(a, b, x, y)
        upper_mills_ratio = select_lanes(is_upper_tail, mills_ratio, 1.0 / density - mills_ratio)
        residual = log_lanes(upper_mills_ratio) + log_density - math.log(tail)
        z += residual * upper_mills_ratio
        if not reduce_any(abs_lanes(residual) > 3e-4):  # the step leaves about its square
            break
    store_lanes(state.cached_logit, first_arm, z)
    store_lanes(state.cached_index, first_arm, compute_logistic(z)[0])

"""Variance reduction for Monte Carlo gains of a linear bandit with many actions.

IDS selects for the largest gains, and so for the largest errors. Much of an action's error is
shared with D(a) = Σ aⱼ²·Var θⱼ, for which a Rao-Blackwellized estimate is far more accurate. The
gain is therefore estimated as that D(a) times the ratio of the gain to D(a) in the draws, and the
ratio is shrunk toward its mean over the actions by empirical Bayes. Both adjustments are bounded,
and vanish as the number of draws grows.
"""

import math

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.utils.array_types import FloatArray

_MAX_RESCALING = 2.0


@jit_function
def shrink_gains(
    variance: FloatArray,
    sample_scale: FloatArray,
    precise_scale: FloatArray,
    group_count: float,
    draw_count: float,
    gain: FloatArray,
) -> None:
    """Reduce the sampling error of `gain` in place. All arrays are indexed by arm.

    Args:
        variance: Sample variance of each arm's mean reward.
        sample_scale: D(a) in the same draws.
        precise_scale: The Rao-Blackwellized D(a).
        group_count: Number of optimal actions in the draws.
        draw_count: Effective number of independent draws.
        gain: Unbiased estimates of Var E[mean reward | optimal action].
    """
    count = ratio_total = square_total = error_total = 0.0
    for arm in range(len(gain)):
        if sample_scale[arm] > 0:
            ratio = gain[arm] / sample_scale[arm]
            count += 1
            ratio_total += ratio
            square_total += ratio * ratio
            error_total += _compute_squared_error(
                ratio, variance[arm] / sample_scale[arm], group_count, draw_count
            )
    if not ratio_total:
        return
    mean_ratio = ratio_total / count
    spread = square_total / count - mean_ratio**2
    # The floor keeps the shrinkage partial when the error appears to explain all of the spread.
    true_spread = max(spread - error_total / count, spread / 4)
    for arm in range(len(gain)):
        if not sample_scale[arm] > 0:
            continue
        ratio = gain[arm] / sample_scale[arm]
        squared_error = _compute_squared_error(
            ratio, variance[arm] / sample_scale[arm], group_count, draw_count
        )
        if squared_error:
            shift = (mean_ratio - ratio) * squared_error / (squared_error + max(true_spread, 0.0))
            limit = 2 * math.sqrt(squared_error)
            ratio += min(max(shift, -limit), limit)
        rescaling = min(
            max(precise_scale[arm] / sample_scale[arm], 1 / _MAX_RESCALING), _MAX_RESCALING
        )
        gain[arm] = ratio * sample_scale[arm] * rescaling


@jit_inline
def _compute_squared_error(
    between: float, total: float, group_count: float, draw_count: float
) -> float:
    """Return the sampling variance of a variance `between` groups, by the noncentral χ² formula."""
    unit = total / draw_count
    return 4 * between * unit + 2 * (group_count - 1) * unit * unit

"""The noise variances of a regression per action, estimated from least-squares residuals.

Each action has the larger of its own residual variance and the pooled one, as each arm of
`Gaussian` has. As in `regression_statistics.py`, its variance is also at least a share of the prior
mean's squared error, while it has few outcomes for each feature.
"""

import math
from typing import Any

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.least_squares import compute_residual, estimate_pooled_variance
from infodirected.numerics.regression_statistics import (
    ROUNDING_TOLERANCE,
    compute_overfit_fraction,
    sum_prior_variances,
)
from infodirected.utils.validation import MAX_MAGNITUDE

# The columns of `fits`: an action's residual sum of squares, its degrees of freedom, and the lower
# bound that they give on its noise variance.
_RESIDUAL, _FREEDOM, _OWN_VARIANCE = range(3)
FIT_COLUMN_COUNT = 3
# The pooled variance is rounded to about 1%, so that one outcome rarely refits every action.
_STEPS_PER_OCTAVE = 64


@jit_inline
def fit_action(state: Any, arm: int) -> None:
    """Recompute the row of `arm` in `state.fits`, from its Gram matrix."""
    gram = state.grams[arm, 0]
    weight = state.group_weights[arm, 0]
    residual, rank = compute_residual(gram, state.regression.matrix, state.regression.min_pivots)
    freedom = max(weight - rank, 0.0)
    variance = estimate_pooled_variance(residual, freedom, ROUNDING_TOLERANCE * gram[-1, -1])
    prior_error = gram[-1, -1] / max(weight, 1.0)
    fit = state.fits[arm]
    fit[_RESIDUAL], fit[_FREEDOM] = residual, freedom
    fit[_OWN_VARIANCE] = max(variance, compute_overfit_fraction(weight, rank) * prior_error)


@jit_inline
def estimate_shared_variance(state: Any) -> float:
    """Return the lower bound on every action's noise variance in `state`, or 0 if it has none."""
    residual = freedom = sum_of_squares = weight = 0.0
    for arm in range(len(state.fits)):
        residual += state.fits[arm, _RESIDUAL]
        freedom += state.fits[arm, _FREEDOM]
        sum_of_squares += state.grams[arm, 0, -1, -1]
        weight += state.group_weights[arm, 0]
    variance = estimate_pooled_variance(residual, freedom, ROUNDING_TOLERANCE * sum_of_squares)
    if not variance and weight > 0:
        # Until the residuals define it, it comes from the prior, as in `estimate_noise_variance`.
        for arm in range(len(state.fits)):
            variance += sum_prior_variances(state.grams[arm, 0]) / weight
        variance = max(variance, sum_of_squares / weight)
    if variance < 1 / MAX_MAGNITUDE:
        return 0.0
    return 2 ** (round(math.log2(variance) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE)


@jit_inline
def get_own_variance(state: Any, arm: int) -> float:
    """Return the lower bound on the noise variance of `arm` from its own outcomes in `state`."""
    return state.fits[arm, _OWN_VARIANCE]

"""A Bayesian linear regression that takes, revises and forgets one outcome at a time.

The square-root filter keeps the posterior current. If the regression also has Gram matrices, a
refit recomputes the posterior from them once enough has changed.
"""

import math
from typing import NamedTuple

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.regression_statistics import (
    RegressionWorkspace,
    add_outcome,
    discount_outcomes,
)
from infodirected.numerics.square_root_filter import (
    apply_potter_update,
    multiply_factor_row,
    whiten_features,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix

# A refit takes O(d³), so it waits for d/32 updates, each of which takes O(d²).
_FEATURES_PER_STALE_UPDATE = 32


class OnlineRegression(NamedTuple):
    """A view of one regression's arrays. It implements `RegressionStatistics`.

    Attributes:
        estimates_noise: If not, `grams` is weighted by the noise precision.
        stale_count: Number of updates since the last refit, shape (1,).
        log_precision_ratio: ln det of the posterior precision, less that of the prior, shape (1,).
        whitened_features: Buffer, shape (rank,).
    """

    mean: FloatArray
    factor: FloatMatrix
    prior_mean: FloatArray
    prior_factor: FloatMatrix
    grams: FloatArray
    group_weights: FloatArray
    group_variances: FloatArray
    regression: RegressionWorkspace
    estimates_noise: bool
    stale_count: FloatArray
    log_precision_ratio: FloatArray
    whitened_features: FloatArray


@jit_inline
def is_refit_due(stale_count: float, feature_count: int) -> bool:
    """Return whether `stale_count` updates justify a refit of `feature_count` features."""
    return stale_count * _FEATURES_PER_STALE_UPDATE >= feature_count


@jit_inline
def apply_outcome(
    state: OnlineRegression,
    arm: int,
    features: FloatArray,
    outcome: float,
    weight: float,
    noise_variance: float,
    can_wait: bool,
) -> None:
    """Condition `state` on `outcome` of `arm`, with `features`, `weight` and `noise_variance`.

    If it `can_wait`, the posterior is left to a refit that is due.
    """
    if len(state.grams):
        gram_weight = weight if state.estimates_noise else weight / noise_variance
        add_outcome(state, arm, features, outcome, gram_weight)
        state.stale_count[0] += 1
        if can_wait and is_refit_due(state.stale_count[0], len(features)):
            return
    precision_ratio = apply_potter_update(
        state.mean,
        state.factor,
        features,
        outcome,
        noise_variance / weight,
        state.whitened_features,
    )
    state.log_precision_ratio[0] += math.log(precision_ratio)


@jit_inline
def replace_outcome(
    state: OnlineRegression,
    arm: int,
    features: FloatArray,
    previous_outcome: float,
    outcome: float,
    noise_variance: float,
) -> None:
    """Replace `previous_outcome` with `outcome` in `state`.

    Both belong to `arm`, and have these `features` and this `noise_variance`.
    """
    precision = 1 / noise_variance
    # The mean moves by Σx·(change in y)/σ², and the covariance does not depend on y.
    whitened = state.whitened_features
    leverage = whiten_features(state.factor, features, whitened) * precision
    # A leverage above 1 means that part of the outcome has been forgotten.
    weight = 1 / max(leverage, 1.0) if len(state.grams) else 1.0
    step = weight * precision * (outcome - previous_outcome)
    for i in range(len(state.mean)):
        state.mean[i] += step * multiply_factor_row(state.factor, i, whitened)
    if len(state.grams):
        weight *= 1.0 if state.estimates_noise else precision
        for sign in (-1.0, 1.0):
            add_outcome(
                state, arm, features, outcome if sign > 0 else previous_outcome, sign * weight
            )
        state.stale_count[0] += 1


@jit_inline
def forget_outcomes(state: OnlineRegression, factor: float) -> None:
    """Multiply the weight of every outcome of `state` by `factor`."""
    discount_outcomes(state, factor)
    # A refit is due once the weights have decreased by 1%.
    state.stale_count[0] += 100 * (1 - factor) * len(state.mean) / _FEATURES_PER_STALE_UPDATE

"""The sufficient statistics of a Bayesian linear regression, and the noise and posterior they give.

With the prior θ = μ₀ + R₀z for standard normal z, an outcome y of features x is the row
(R₀ᵀx, y − μ₀·x). The statistics are Gram matrices of those rows, so they do not depend on the order
of the outcomes, and they can be discounted and revised.

The noise variance is that of the least-squares residuals. A noiseless action would dilute it, so
the actions are also divided into groups, and it is raised to that of a significantly noisier one.
A fit with few outcomes for each parameter can interpolate rare, large noise, so the variance is at
least the mean squared error of the prior mean times exp(1 − noisy outcomes / rank).
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.least_squares import (
    MIN_FREEDOM,
    add_outer_product,
    compute_residual,
    eliminate_columns,
    estimate_pooled_variance,
    solve_transposed,
)
from infodirected.numerics.simd_math import fill_zeros, transpose_into
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix

_STALE = -1.0
_UNDEFINED = -2.0
_MAX_GROUP_COUNT = 16
_MAX_GROUP_ENTRIES = 2**22
ROUNDING_TOLERANCE = 1e-13  # on the residual sum of squares, relative to the total
_SIGNIFICANCE = 2  # standard errors by which a group's variance is reduced before it is compared


class RegressionWorkspace(NamedTuple):
    """Buffers, for n = features + 1.

    Attributes:
        row: One outcome's row, shape (n,).
        matrix: The matrix under elimination, shape (n, n).
        min_pivots: Shape (n,).
        transposed_factor: Shape (features, features).
    """

    row: FloatArray
    matrix: FloatMatrix
    min_pivots: FloatArray
    transposed_factor: FloatMatrix


class RegressionStatistics(Protocol):
    """A state with these arrays, where n = features + 1. Group 0 holds all actions.

    Attributes:
        mean: Posterior mean, shape (features,).
        factor: Square root of the posterior covariance, shape (features, features).
        prior_mean: μ₀.
        prior_factor: R₀.
        grams: Upper triangles of the weighted Gram matrices, shape (groups, n, n).
        group_weights: Total weight of the outcomes, shape (groups,).
        group_variances: A lower bound on each group's noise variance, `_STALE` or `_UNDEFINED`.
        log_precision_ratio: ln det of the posterior precision, less that of the prior, shape (1,).
        regression: Buffers.
    """

    @property
    def mean(self) -> FloatArray: ...  # noqa: D102
    @property
    def factor(self) -> FloatMatrix: ...  # noqa: D102
    @property
    def prior_mean(self) -> FloatArray: ...  # noqa: D102
    @property
    def prior_factor(self) -> FloatMatrix: ...  # noqa: D102
    @property
    def grams(self) -> FloatArray: ...  # noqa: D102
    @property
    def group_weights(self) -> FloatArray: ...  # noqa: D102
    @property
    def group_variances(self) -> FloatArray: ...  # noqa: D102
    @property
    def log_precision_ratio(self) -> FloatArray: ...  # noqa: D102
    @property
    def regression(self) -> RegressionWorkspace: ...  # noqa: D102


def allocate_statistics(
    mean: FloatArray, factor: FloatMatrix, estimates_noise: bool
) -> dict[str, FloatArray]:
    """Return the statistics of no outcomes, for the prior of this `mean` and `factor`.

    The actions have groups only if `estimates_noise`.
    """
    size = len(mean) + 1
    group_count = 1 + estimates_noise * min(_MAX_GROUP_ENTRIES // size**2, _MAX_GROUP_COUNT)
    return {
        "prior_mean": mean,
        "prior_factor": factor,
        "grams": np.zeros((group_count, size, size)),
        "group_weights": np.zeros(group_count),
        "group_variances": np.zeros(group_count),
    }


def allocate_regression_workspace(feature_count: int) -> RegressionWorkspace:
    """Return the buffers for `feature_count` features."""
    size = feature_count + 1
    return RegressionWorkspace(
        np.zeros(size),
        np.zeros((size, size)),
        np.zeros(size),
        np.zeros((feature_count, feature_count)),
    )


@jit_inline
def add_outcome(
    state: RegressionStatistics, arm: int, features: FloatArray, outcome: float, weight: float
) -> None:
    """Add to `state` the `outcome` of `arm`, with these `features` and a signed `weight`."""
    row = state.regression.row
    fill_zeros(row)
    row[-1] = outcome
    for i in range(len(features)):
        if features[i]:
            add_scaled(features[i], state.prior_factor[i], row)
            row[-1] -= features[i] * state.prior_mean[i]
    group_count = len(state.grams)
    for step in range(min(group_count, 2)):
        group = 1 + arm % (group_count - 1) if step else 0
        add_outer_product(row, weight, state.grams[group])
        state.group_weights[group] += weight
        state.group_variances[group] = _STALE


@jit_inline
def discount_outcomes(state: RegressionStatistics, factor: float) -> None:
    """Multiply the weight of every outcome in `state` by `factor`."""
    for group in range(len(state.grams)):
        if state.group_weights[group]:
            state.group_weights[group] *= factor
            state.group_variances[group] = _STALE
            for i in range(state.grams.shape[1]):
                for j in range(i, state.grams.shape[2]):
                    state.grams[group, i, j] *= factor


@jit_inline
def estimate_noise_variance(state: RegressionStatistics) -> float:
    """Return the noise variance of the outcomes in `state`, or 0 if they say nothing about it."""
    total_weight = state.group_weights[0]
    if not total_weight > 0:
        return 0.0
    workspace = state.regression
    state.group_variances[0] = _STALE  # its rank is needed
    variance = max_error = 0.0
    noisy_weight = total_weight
    total_rank = 0
    for group in range(len(state.grams)):
        gram = state.grams[group]
        weight = state.group_weights[group]
        if state.group_variances[group] == _STALE:
            residual, rank = compute_residual(gram, workspace.matrix, workspace.min_pivots)
            total_rank = max(total_rank, rank)
            freedom = weight - rank
            estimate = estimate_pooled_variance(
                residual, freedom, ROUNDING_TOLERANCE * gram[-1, -1]
            )
            if group and estimate:
                estimate = residual / (freedom + _SIGNIFICANCE * math.sqrt(2 * freedom))
            state.group_variances[group] = estimate if freedom >= MIN_FREEDOM else _UNDEFINED
        variance = max(variance, state.group_variances[group])
        max_error = max(max_error, gram[-1, -1] / max(weight, 1.0))
        if group and state.group_variances[group] == 0:
            noisy_weight -= weight
    if variance:
        return max(variance, compute_overfit_fraction(noisy_weight, total_rank) * max_error)
    # Until the residuals define it: the prior variance of the observed actions' means, or the mean
    # squared error of the prior mean if that is larger.
    return max(sum_prior_variances(state.grams[0]) / total_weight, max_error)


@jit_inline
def compute_overfit_fraction(outcome_count: float, rank: float) -> float:
    """Return the least share of the prior's error that is noise, at `outcome_count` and `rank`."""
    return math.exp(min(0.0, 1 - outcome_count / max(rank, 1)))


@jit_inline
def sum_prior_variances(gram: FloatMatrix) -> float:
    """Return the sum, over the outcomes in `gram`, of the prior variance of their means."""
    total = 0.0
    for i in range(len(gram) - 1):
        total += gram[i, i]
    return total


@jit_inline
def recompute_posterior(state: RegressionStatistics, precision: float) -> None:
    """Write the posterior of `state`, given that a unit of weight has this noise `precision`.

    With UᵀU = I + precision·XᵀX, the factor is R₀U⁻¹ and the mean is μ₀ + R₀U⁻¹U⁻ᵀ·precision·Xᵀy.
    """
    workspace = state.regression
    matrix = workspace.matrix
    size = len(state.mean)
    for i in range(size):
        workspace.min_pivots[i] = 1.0
        for j in range(i, size + 1):
            matrix[i, j] = precision * state.grams[0, i, j]
        matrix[i, i] += 1
    eliminate_columns(matrix, size, workspace.min_pivots, False)
    transposed = workspace.transposed_factor
    transpose_into(state.prior_factor, transposed)
    solve_transposed(matrix, size, transposed, size)
    transpose_into(transposed, state.factor)
    for i in range(size):
        state.mean[i] = state.prior_mean[i]
    state.log_precision_ratio[0] = 0.0
    for k in range(size):
        add_scaled(matrix[k, size], transposed[k], state.mean)
        state.log_precision_ratio[0] += 2 * math.log(matrix[k, k])

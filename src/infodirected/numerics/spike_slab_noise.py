"""The Gibbs step for the unknown noise variance σ² of a spike-and-slab regression.

σ has a half-Cauchy prior, whose scale is the root mean square of the nonzero outcomes. That prior
is nearly uniform below its scale, so neither a vague slab nor a large signal inflates σ². It is
also proper, which matters while some support can interpolate the outcomes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.least_squares import compute_residual
from infodirected.numerics.spike_slab_gibbs import GibbsState, sample_coefficients
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import MAX_MAGNITUDE

# Indices into `NoiseModel.moments`.
TOTAL_WEIGHT, NONZERO_WEIGHT, SUM_OF_SQUARES = range(3)
MOMENT_COUNT = 3
_MIN_TOTAL_WEIGHT = 3  # fewer outcomes leave σ² at its scale
_MIN_NONZERO_WEIGHT = 1e-9  # less is the rounding error of revisions
_ROUNDING_TOLERANCE = 1e-13  # on the residual sum of squares, relative to the total


class NoiseModel(NamedTuple):
    """The statistics of the outcomes that σ² depends on, with buffers.

    Attributes:
        moments: The total weight of the outcomes, that of the nonzero ones, and Σ weight·y².
        prior_variances: Prior variance of each coefficient, shape (features,).
        matrix: Workspace, shape (features + 1, features + 1).
        min_pivots: Workspace, shape (features + 1,).
    """

    moments: FloatArray
    prior_variances: FloatArray
    matrix: FloatMatrix
    min_pivots: FloatArray


def allocate_noise_model(moments: FloatArray, prior_variances: FloatArray) -> NoiseModel:
    """Return a model that shares `moments` and `prior_variances`."""
    size = len(prior_variances) + 1
    return NoiseModel(moments, prior_variances, np.empty((size, size)), np.empty(size))


@jit_inline
def _are_outcomes_informative(moments: FloatArray) -> bool:
    return (
        moments[TOTAL_WEIGHT] >= _MIN_TOTAL_WEIGHT
        and moments[NONZERO_WEIGHT] > _MIN_NONZERO_WEIGHT
        and moments[SUM_OF_SQUARES] > 0
    )


@jit_function
def compute_noise_scale(noise: NoiseModel, gram: FloatMatrix) -> float:
    """Return the squared scale of the prior of σ, for the data of `noise` and `gram`.

    While the outcomes are few or all 0, it is at least the prior variance of their means.
    """
    moments = noise.moments
    scale = 0.0
    if moments[NONZERO_WEIGHT] > _MIN_NONZERO_WEIGHT:
        scale = moments[SUM_OF_SQUARES] / moments[NONZERO_WEIGHT]
    if moments[TOTAL_WEIGHT] > 0 and not _are_outcomes_informative(moments):
        total_variance = 0.0
        for feature in range(len(gram)):
            total_variance += noise.prior_variances[feature] * gram[feature, feature]
        scale = max(scale, total_variance / moments[TOTAL_WEIGHT])
    return max(scale, 1 / MAX_MAGNITUDE) if scale else 1.0


@jit_inline
def _fits_exactly(noise: NoiseModel, gibbs: GibbsState) -> bool:
    """Return whether the support leaves no residual, with a rank below the number of outcomes."""
    size = gibbs.cursor.support_size
    indices = gibbs.support_indices
    matrix = noise.matrix[: size + 1, : size + 1]
    for i in range(size):
        for k in range(i, size):
            matrix[i, k] = gibbs.gram[indices[i], indices[k]]
        matrix[i, size] = gibbs.response[indices[i]]
    sum_of_squares = matrix[size, size] = noise.moments[SUM_OF_SQUARES]
    residual, rank = compute_residual(matrix, matrix, noise.min_pivots)
    return residual <= _ROUNDING_TOLERANCE * sum_of_squares and rank < noise.moments[TOTAL_WEIGHT]


@jit_function
def sample_noise_variance(
    noise: NoiseModel, gibbs: GibbsState, rng: Generator
) -> tuple[float, float]:
    """Draw θ given the support and σ² of `gibbs`, and then σ² given θ.

    An exact fit gives the scale of the prior instead. Discrete outcomes, such as a run of zeros,
    can fit exactly by chance, and σ² = 0 would make one outcome of an action conclusive.

    Args:
        noise: The statistics of the outcomes.
        gibbs: The support and its factorization.
        rng: Random number generator.

    Returns:
        The draw of σ², and the mean of the distribution that it was drawn from.
    """
    moments = noise.moments
    scale = compute_noise_scale(noise, gibbs.gram)
    if not _are_outcomes_informative(moments) or _fits_exactly(noise, gibbs):
        return scale, scale
    sample_coefficients(gibbs, rng)
    indices = gibbs.support_indices[: gibbs.cursor.support_size]
    residual = moments[SUM_OF_SQUARES]
    for i in range(len(indices)):
        slope = -2 * gibbs.response[indices[i]]
        for k in range(len(indices)):
            slope += gibbs.gram[indices[i], indices[k]] * gibbs.coefficients[k]
        residual += gibbs.coefficients[i] * slope
    residual = max(residual, _ROUNDING_TOLERANCE * moments[SUM_OF_SQUARES], 1 / MAX_MAGNITUDE)
    # The half-Cauchy prior is a mixture of inverse gamma distributions of shape ½ over their rate.
    prior_rate = rng.standard_exponential() / (1 / scale + 1 / gibbs.cursor.noise_scale)
    rate = prior_rate + residual / 2
    shape = (moments[TOTAL_WEIGHT] + 1) / 2
    return rate / rng.standard_gamma(shape), rate / (shape - 1)


@jit_inline
def compute_null_log_likelihood(noise: NoiseModel, variance: float) -> float:
    """Return log p(y | empty support, σ² = `variance`) for `noise`, up to a constant."""
    moments = noise.moments
    return -0.5 * (moments[TOTAL_WEIGHT] * math.log(variance) + moments[SUM_OF_SQUARES] / variance)


@jit_inline
def compute_noise_log_prior(noise: NoiseModel, gibbs: GibbsState) -> float:
    """Return the log prior mass of one standard error around the σ² of `gibbs`, given `noise`."""
    ratio = gibbs.cursor.noise_scale / compute_noise_scale(noise, gibbs.gram)
    density = 2 / math.pi * math.sqrt(ratio) / (1 + ratio)  # of log σ
    return math.log(density / math.sqrt(2 * noise.moments[TOTAL_WEIGHT] + 1))

"""A Gaussian over θ, stored as its mean and a factor R of its covariance RRᵀ.

The first columns of R are 0 if the covariance is singular, as that of a smooth Gaussian process
numerically is. Updates keep them 0, so each function uses only as many last columns as its
workspace has entries.
"""

import math

import numpy as np
from numpy.random import Generator

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.vectors import add_scaled, compute_dot_product
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import check_argument

_CORRELATION_TOLERANCE = 1e-6  # on the asymmetry and negative eigenvalues of a correlation matrix


def compute_covariance_factor(covariance: FloatArray) -> FloatArray:
    """Return a square matrix R with RRᵀ = covariance.

    R comes from the eigendecomposition of the correlation matrix, which stays accurate when
    features have very different scales.

    Args:
        covariance: Covariance matrix, shape (features, features). It may be singular.

    Raises:
        ValueError: If `covariance` is not symmetric and positive semi-definite.
    """
    variance = covariance.diagonal()
    check_argument(
        variance.min() >= 0,
        f"covariance must not hold a negative variance; got {variance.min():g} "
        f"at diagonal index {variance.argmin()}",
    )
    std = np.sqrt(variance)
    divisor = np.where(std > 0, std, 1)
    correlation = covariance / np.outer(divisor, divisor)
    asymmetry = np.abs(correlation - correlation.T)
    row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
    check_argument(
        asymmetry[row, column] < _CORRELATION_TOLERANCE,
        f"covariance must be symmetric; got {covariance[row, column]} at [{row}, {column}] "
        f"and {covariance[column, row]} at [{column}, {row}]",
    )
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    check_argument(
        eigenvalues[0] > -_CORRELATION_TOLERANCE,
        "covariance must be positive semi-definite; "
        f"its correlation matrix has eigenvalue {eigenvalues[0]:g}",
    )
    eigenvalues = np.where(eigenvalues > 1e-15 * len(eigenvalues), eigenvalues, 0)
    return std[:, None] * eigenvectors * np.sqrt(eigenvalues)


def compute_factor_rank(factor: FloatArray) -> int:
    """Return the number of columns of `factor` that follow its first columns of zeros."""
    is_nonzero = factor.any(axis=0)
    return len(factor) - int(is_nonzero.argmax()) if is_nonzero.any() else 1


@jit_inline
def whiten_features(factor: FloatArray, features: FloatArray, out: FloatArray) -> float:
    """Write f = Rᵀx to `out`, for R = `factor` and x = `features`, and return Var(x·θ) = fᵀf."""
    fill_zeros(out)
    for i in range(len(features)):
        if features[i]:
            add_scaled(features[i], factor[i, len(factor) - len(out) :], out)
    return compute_dot_product(out, out)


@jit_inline
def multiply_factor_row(factor: FloatArray, row: int, vector: FloatArray) -> float:
    """Return the product of `vector` with the last entries of this `row` of `factor`."""
    return compute_dot_product(vector, factor[row, len(factor) - len(vector) :])


@jit_inline
def apply_potter_update(
    mean: FloatArray,
    factor: FloatArray,
    features: FloatArray,
    outcome: float,
    noise_variance: float,
    whitened_features: FloatArray,
) -> float:
    """Condition the Gaussian, in place, on one observation y = x·θ + N(0, σ²).

    This is Potter's square-root update, under which the covariance stays positive semi-definite.
    With f = Rᵀx and the innovation variance s = fᵀf + σ²:

        μ ← μ + Rf (y − x·μ) / s
        R ← R − Rffᵀ / (s + √(sσ²))

    Args:
        mean: μ, shape (features,).
        factor: R, shape (features, features).
        features: x, shape (features,).
        outcome: y.
        noise_variance: σ², which must be positive.
        whitened_features: Workspace that receives f, shape (rank,).

    Returns:
        s/σ², the factor by which the determinant of the precision grows.
    """
    innovation = outcome - compute_dot_product(features, mean)
    innovation_variance = noise_variance + whiten_features(factor, features, whitened_features)
    downdate_scale = 1 / (innovation_variance + math.sqrt(innovation_variance * noise_variance))
    first_column = len(mean) - len(whitened_features)
    for i in range(len(mean)):
        cross_covariance = multiply_factor_row(factor, i, whitened_features)  # Cov(θᵢ, y)
        mean[i] += cross_covariance * innovation / innovation_variance
        add_scaled(-downdate_scale * cross_covariance, whitened_features, factor[i, first_column:])
    return innovation_variance / noise_variance


@jit_inline
def sample_gaussian_into(
    mean: FloatArray, factor: FloatArray, rng: Generator, normals: FloatArray, out: FloatArray
) -> None:
    """Draw θ = μ + Rz, for standard normal z.

    Args:
        mean: μ, shape (features,).
        factor: R, shape (features, features).
        rng: Source of z.
        normals: Workspace that receives z, shape (rank,).
        out: Receives θ, shape (features,).
    """
    for k in range(len(normals)):
        normals[k] = rng.standard_normal()
    for i in range(len(out)):
        out[i] = mean[i] + multiply_factor_row(factor, i, normals)

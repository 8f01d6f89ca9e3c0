"""Literal implementations of Russo and Van Roy's algorithms."""

import numpy as np
from scipy import special, stats

from infodirected.utils.array_types import FloatArray

_MIXING_WEIGHTS = np.linspace(0, 1, 2001)[:, None, None]


def run_algorithm_1(regret: FloatArray, gain: FloatArray) -> float:
    """Return the minimum of Δ²/g over all pairs of actions and a grid of mixing weights.

    Args:
        regret: Expected regret Δ, shape (actions,).
        gain: Positive information gain g, shape (actions,).
    """
    mixed_regret, mixed_gain = (
        _MIXING_WEIGHTS * values[:, None] + (1 - _MIXING_WEIGHTS) * values
        for values in (regret, gain)
    )
    return float((mixed_regret**2 / mixed_gain).min())


def _run_algorithm_2(
    x: FloatArray, mass: FloatArray, cdf: FloatArray, partial_mean: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return α[i] = P(arm i is optimal) and M[i, j] = E[θⱼ | i is optimal] by the midpoint rule.

    Each argument has one row per grid point in `x`.
    """
    cdf = np.maximum(cdf, 1e-300)
    argmax_mass = mass / cdf * cdf.prod(axis=1, keepdims=True)
    alpha = np.maximum(argmax_mass.sum(axis=0), 1e-300)
    conditional_means = argmax_mass.T @ (partial_mean / cdf) / alpha[:, None]
    np.fill_diagonal(conditional_means, (x * argmax_mass).sum(axis=0) / alpha)
    return alpha, conditional_means


def run_beta_algorithm_2(
    a: FloatArray, b: FloatArray, point_count: int = 4000
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Run Algorithm 2 on independent Bernoulli arms with Beta(a, b) posteriors.

    Args:
        a: First shape parameter, shape (arms,).
        b: Second shape parameter, shape (arms,).
        point_count: Number of grid points on [0, 1].

    Returns:
        The expected regret, the KL gain and the variance gain, each of shape (arms,).
    """
    x = (np.arange(point_count)[:, None] + 0.5) / point_count
    mean = a / (a + b)
    distribution = stats.beta(a, b)
    alpha, conditional_means = _run_algorithm_2(
        x,
        distribution.pdf(x) / point_count,
        distribution.cdf(x),
        mean * stats.beta.cdf(x, a + 1, b),
    )
    kl = special.rel_entr(conditional_means, mean) + special.rel_entr(
        1 - conditional_means, 1 - mean
    )
    regret = alpha @ conditional_means.diagonal() - mean
    return regret, alpha @ kl, alpha @ (conditional_means - mean) ** 2


def run_gaussian_algorithm_2(mean: FloatArray, standard_deviation: FloatArray) -> FloatArray:
    """Run Algorithm 2 on independent Gaussian arms with unit noise variance.

    Args:
        mean: Posterior mean, shape (arms,).
        standard_deviation: Posterior standard deviation, shape (arms,).

    Returns:
        The variance gain Σᵢ α[i]·(M[i, a] − mean[a])² of each arm a, shape (arms,).
    """
    lower_limit = (mean - 9 * standard_deviation).min()
    upper_limit = (mean + 9 * standard_deviation).max()
    x, step = np.linspace(lower_limit, upper_limit, 4000, retstep=True)
    density = stats.norm.pdf(x[:, None], mean, standard_deviation)
    cdf = stats.norm.cdf(x[:, None], mean, standard_deviation)
    alpha, conditional_means = _run_algorithm_2(
        x[:, None], density * step, cdf, mean * cdf - standard_deviation**2 * density
    )
    return alpha @ (conditional_means - mean) ** 2


def run_algorithm_3(actions: FloatArray, thetas: FloatArray) -> FloatArray:
    """Compute the gain aᵀLa of equation 9, where L = Cov E[θ | optimal action].

    Args:
        actions: Feature vectors a, shape (actions, features).
        thetas: Posterior samples of θ, shape (samples, features).

    Returns:
        The variance gain, shape (actions,).
    """
    best_actions = (thetas @ actions.T).argmax(axis=1)
    covariance = np.zeros((thetas.shape[1],) * 2)
    mean = thetas.mean(axis=0)
    for action in np.unique(best_actions):
        shift = thetas[best_actions == action].mean(axis=0) - mean
        covariance += np.mean(best_actions == action) * np.outer(shift, shift)
    return np.einsum("ai,ij,aj->a", actions, covariance, actions)


def compute_relative_error(actual: FloatArray, expected: FloatArray) -> float:
    """Return max |actual − expected| / max |expected|.

    Args:
        actual: Values under test.
        expected: Reference values, of the same shape.
    """
    return float(np.abs(actual - expected).max() / np.abs(expected).max())

"""The priors of the experiments of Russo and Van Roy (2014), section 9."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.beta_bernoulli import BetaBernoulli
from infodirected.beliefs.gaussian import Gaussian
from infodirected.beliefs.linear_gaussian import MAX_ENTRIES, MAX_FEATURES, LinearGaussian
from infodirected.information.quadrature_grid import MAX_ARMS
from infodirected.utils.validation import validate_integer, validate_number


def bernoulli_arms(k: int) -> BetaBernoulli:
    """Return `k` independent Bernoulli arms with uniform priors.

    Raises:
        ValueError: If `k` is not an integer from 1 to 10,000.
    """
    ones = np.ones(validate_integer("k", k, 1, MAX_ARMS))
    return BetaBernoulli(ones, ones)


def gaussian_arms(k: int) -> Gaussian:
    """Return `k` independent Gaussian arms with N(0, 1) priors and noise variance 1.

    Raises:
        ValueError: If `k` is not an integer from 1 to 10,000.
    """
    return Gaussian(np.zeros(validate_integer("k", k, 1, MAX_ARMS)), 1.0, noise_variance=1.0)


def random_linear(d: int, k: int, variance: float = 10) -> Callable[[Generator], LinearGaussian]:
    """Return a linear bandit whose features are resampled in each trial.

    θ ~ N(0, variance·I), the noise variance is 1, and each feature is uniform on [−1/√d, 1/√d].

    Args:
        d: Number of features.
        k: Number of actions.
        variance: Prior variance of each coordinate of θ.

    Returns:
        A function from a generator to a `LinearGaussian`, which `simulate` accepts as `belief`.

    Raises:
        ValueError: If `variance` is negative, or `d` or `k` is not a positive integer within the
            size limits of `LinearGaussian`.
    """
    d = validate_integer("d", d, 1, MAX_FEATURES)
    prior = LinearGaussian(
        np.zeros((1, d)), np.zeros(d), validate_number("variance", variance, 0) * np.eye(d), 1.0
    )
    return partial(_sample_linear_belief, prior, validate_integer("k", k, 1, MAX_ENTRIES // d))


def _sample_linear_belief(
    prior: LinearGaussian, action_count: int, rng: Generator
) -> LinearGaussian:
    """Return a copy of `prior` with `action_count` random feature vectors."""
    feature_count = len(prior.mean)
    actions = rng.uniform(-1, 1, (action_count, feature_count)) / np.sqrt(feature_count)
    return prior.with_actions(actions).copy()

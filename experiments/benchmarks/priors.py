"""The benchmarks' priors with Gaussian noise, all with a known noise variance."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

import infodirected as ids
from infodirected.utils.array_types import FloatArray

NOISE_VARIANCE = 1.0
LINEAR_PRIOR_VARIANCE = 10.0
_RBF_LENGTH_SCALE = 0.1


def sample_uniform_features(rng: Generator, shape: tuple[int, ...]) -> FloatArray:
    """Return an array of `shape` (..., d), drawn with `rng` uniformly from [−1/√d, 1/√d]."""
    return rng.uniform(-1, 1, shape) / np.sqrt(shape[-1])


def sample_normal_features(rng: Generator, shape: tuple[int, ...]) -> FloatArray:
    """Return an array of `shape`, drawn with `rng` from N(0, 1/4)."""
    return rng.normal(0, 0.5, shape)


def build_gaussian(arm_count: int) -> ids.Gaussian:
    """Return `arm_count` independent arms with N(0, 1) priors."""
    return ids.Gaussian(np.zeros(arm_count), 1.0, noise_variance=NOISE_VARIANCE)


def build_linear(feature_count: int, action_count: int) -> ids.LinearGaussian:
    """Return a linear prior with `action_count` fixed actions of `feature_count` features."""
    return ids.LinearGaussian(
        sample_uniform_features(np.random.default_rng(0), (action_count, feature_count)),
        np.zeros(feature_count),
        LINEAR_PRIOR_VARIANCE * np.eye(feature_count),
        noise_variance=NOISE_VARIANCE,
    )


def build_random_linear(
    feature_count: int, action_count: int
) -> Callable[[Generator], ids.LinearGaussian]:
    """Return a function that resamples `build_linear(feature_count, action_count)`."""
    return partial(_resample_actions, build_linear(feature_count, action_count))


def _resample_actions(prior: ids.LinearGaussian, rng: Generator) -> ids.LinearGaussian:
    return prior.copy().with_actions(sample_uniform_features(rng, prior.actions.shape))


def build_gaussian_process(point_count: int) -> ids.LinearGaussian:
    """Return a zero-mean process with an RBF kernel, on `point_count` points spanning [0, 1]."""
    points = np.linspace(0, 1, point_count)
    kernel = np.exp(-0.5 * ((points[:, None] - points) / _RBF_LENGTH_SCALE) ** 2)
    return ids.LinearGaussian(
        np.eye(point_count), np.zeros(point_count), kernel, noise_variance=NOISE_VARIANCE
    )


def build_spike_and_slab(feature_count: int, action_count: int) -> ids.SparseLinear:
    """Return a sparse prior with `action_count` fixed actions of `feature_count` features."""
    features = sample_normal_features(np.random.default_rng(0), (action_count, feature_count))
    return ids.SparseLinear(features, min(0.5, 5 / feature_count), noise_variance=NOISE_VARIANCE)

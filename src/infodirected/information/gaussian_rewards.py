"""Jointly Gaussian mean rewards."""

import math
from typing import NamedTuple

from infodirected.jit.decorators import jit_inline
from infodirected.numerics.matrix_product import combine_rows_into
from infodirected.utils.array_types import FloatArray

# A relative distance between two actions below which single precision misorders their scores.
NEAR_DUPLICATE_TOLERANCE = 1e-4


class GaussianRewards(NamedTuple):
    """Mean rewards in the form mean[a] + Σₖ loadings[k, a]·zₖ, for standard normal z.

    Attributes:
        mean: Posterior mean of each action's mean reward, shape (padded actions,).
        variance: Posterior variance, Σₖ loadings[k, a]², shape (padded actions,).
        loadings: Coefficients of z, shape (features, padded actions).
    """

    mean: FloatArray
    variance: FloatArray
    loadings: FloatArray


@jit_inline
def compute_covariances_into(
    rewards: GaussianRewards, arm: int, first_arm: int, stop_arm: int, out: FloatArray
) -> None:
    """Compute the covariance of one action's mean reward with each of a range of actions.

    Args:
        rewards: Joint distribution of the mean rewards.
        arm: The action.
        first_arm: Start of the range.
        stop_arm: Exclusive end of the range.
        out: Receives the covariances by action, shape (padded actions,). Up to LANE_COUNT − 1
            entries after the range are overwritten.
    """
    combine_rows_into(rewards.loadings[:, arm], rewards.loadings, first_arm, stop_arm, out)


@jit_inline
def compute_distance(loadings: FloatArray, arm: int, other: int) -> float:
    """Return the standard deviation of `arm`'s mean reward minus `other`'s, from `loadings`."""
    variance = 0.0
    for k in range(len(loadings)):
        variance += (loadings[k, arm] - loadings[k, other]) ** 2
    return math.sqrt(variance)

"""Regret and information ratio bounds of Russo and Van Roy (2014).

The bounds assume that rewards lie in an interval of length at most 1.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from infodirected.utils.validation import validate_distribution, validate_integer, validate_number


def entropy(probabilities: ArrayLike) -> float:
    """Return the Shannon entropy −Σ p log p, in nats.

    Args:
        probabilities: A probability distribution, of shape (outcomes,).

    Raises:
        ValueError: If a probability is negative or not finite, or their sum is not 1.
    """
    distribution = validate_distribution("probabilities", probabilities, None)
    return abs(float(distribution @ np.log(np.where(distribution > 0, distribution, 1))))


def regret_bound(ratio: float, entropy: float, horizon: int) -> float:
    """Return the Bayesian regret bound sqrt(ratio * entropy * horizon).

    This is Proposition 2 of Russo and Van Roy (2014).

    Args:
        ratio: Upper bound on the information ratio, or its mean over all rounds.
        entropy: Prior entropy of the optimal action, in nats.
        horizon: Number of rounds.

    Raises:
        ValueError: If an argument is negative or not finite.
    """
    factors = {"ratio": ratio, "entropy": entropy, "horizon": horizon}
    return math.sqrt(math.prod(validate_number(name, value, 0) for name, value in factors.items()))


def linear_ratio_bound(d: int) -> float:
    """Return d / 2, the information ratio bound when mean rewards are linear in the features.

    This is Proposition 3 of Russo and Van Roy (2014).

    Args:
        d: Number of features.

    Raises:
        ValueError: If `d` is not a positive integer.
    """
    return validate_integer("d", d, 1) / 2


def bandit_ratio_bound(actions: int) -> float:
    """Return actions / 2, the information ratio bound for any problem.

    This is Proposition 4 of Russo and Van Roy (2014).

    Args:
        actions: Number of actions.

    Raises:
        ValueError: If `actions` is not a positive integer.
    """
    return validate_integer("actions", actions, 1) / 2


def full_information_ratio_bound() -> float:
    """Return 1 / 2, the information ratio bound when every action observes the same outcome.

    This is Proposition 5 of Russo and Van Roy (2014).
    """
    return 1 / 2


def semi_bandit_ratio_bound(d: int, m: int) -> float:
    """Return d / (2 m²), the information ratio bound under semi-bandit feedback.

    This is Proposition 6 of Russo and Van Roy (2014). An action selects a subset of independent
    components, and observes the outcome of each.

    Args:
        d: Number of components.
        m: Maximum number of components in an action.

    Raises:
        ValueError: Unless `d` and `m` are integers with 1 <= m <= d.
    """
    return validate_integer("d", d, 1) / (2 * validate_integer("m", m, 1, d) ** 2)

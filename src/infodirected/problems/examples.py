"""The four examples of Russo and Van Roy (2014), sections 7 and 8."""

import itertools
import math

import numpy as np

from infodirected.beliefs.finite import MAX_ENTRIES, Finite
from infodirected.problems.structures import bandit
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    check_argument,
    check_limit,
    validate_integer,
    validate_number,
)


def _build_noiseless_belief(outcomes: IntArray, rewards: FloatArray) -> Finite:
    """Return a uniform prior. Under hypothesis h, action a always has outcome `outcomes[h, a]`."""
    prior = np.full(len(outcomes), 1 / len(outcomes))
    likelihood = np.eye(rewards.shape[1])[outcomes]
    return Finite(prior, likelihood, rewards)


def randomization(p: float) -> Finite:
    """Return two Bernoulli arms: arm 0 has the known rate ½, and arm 1 has rate ¾ or ¼.

    Args:
        p: Prior probability that arm 1 has rate ¾.

    Raises:
        ValueError: If `p` is not from 0 to 1.
    """
    check_argument(0 <= validate_number("p", p) <= 1, f"p must be a probability, not {p}")
    return bandit([p, 1 - p], [[0.5, 0.75], [0.5, 0.25]])


def revealing(k: int) -> Finite:
    """Return a noiseless problem with a revealing action, where θ is uniform on 1 to `k`.

    The θ-th of the first `k` arms has reward 1, and the others 0. The last arm has reward 1/(2θ),
    which identifies θ.

    Args:
        k: Number of arms other than the revealing one, from 2 to 400.

    Raises:
        ValueError: If `k` is out of range.
    """
    k = validate_integer("k", k, 2, 400)
    rewards = np.zeros((k + 1, k))
    rewards[:k, 1] = 1
    rewards[k] = 1 / (2 * np.arange(1, k + 1))
    outcomes = np.column_stack([np.eye(k, dtype=np.int64), np.arange(k)])
    return _build_noiseless_belief(outcomes, rewards)


def bisection(d: int) -> Finite:
    """Return a noiseless linear problem where θ is a uniformly random one-hot vector.

    The actions are the 2^d − 1 nonzero binary vectors, each scaled to sum to 1.

    Args:
        d: Dimension of θ, from 2 to 16.

    Raises:
        ValueError: If `d` is out of range.
    """
    d = validate_integer("d", d, 2, 16)
    action_bits = (np.arange(1, 2**d) >> np.arange(d)[:, None]) & 1
    rewards = np.outer(1 / action_bits.sum(axis=0), [0, 1])
    return _build_noiseless_belief(action_bits, rewards)


def assortment(n: int, m: int) -> Finite:
    """Return an assortment problem: a customer of unknown type buys only a product of that type.

    An action is a multiset of `m` product types. The outcome is the index of the purchased product
    in the assortment, or `m` if there is no sale. A sale has reward 1, minus 10⁻⁶ for each product
    of another type in the assortment. Without that penalty, Thompson sampling would diversify by
    breaking ties at random.

    Args:
        n: Number of equally likely customer types, from 2 to 1,000.
        m: Number of products in an assortment, from 1 to 1,000.

    Raises:
        ValueError: If an argument is out of range, or the likelihood would exceed 10⁸ entries.
    """
    n = validate_integer("n", n, 2, 1000)
    m = validate_integer("m", m, 1, 1000)
    check_limit("the size of likelihood", n * math.comb(n + m - 1, m) * (m + 1), MAX_ENTRIES)
    assortments = np.array(list(itertools.combinations_with_replacement(range(n), m)))
    is_match = assortments == np.arange(n)[:, None, None]
    mismatch_counts = (assortments[:, :, None] != assortments[:, None]).sum(axis=-1)
    rewards = np.column_stack([1 - 1e-6 * mismatch_counts, np.zeros(len(assortments))])
    outcomes = np.where(is_match.any(axis=-1), is_match.argmax(axis=-1), m)
    return _build_noiseless_belief(outcomes, rewards)

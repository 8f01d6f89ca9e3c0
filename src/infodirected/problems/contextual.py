"""The instances of Hao, Lattimore and Qin (2022). Each has two equally likely contexts."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infodirected.beliefs.block_sparse import BlockSparseLinear, build_block_matrices
from infodirected.core.contexts import Contexts
from infodirected.utils.validation import (
    check_argument,
    check_limit,
    validate_integer,
    validate_number,
)

MAX_SUPPORTS = 2**20
MAX_DIMENSION = 2048
MAX_ARMS = 10**6
MAX_REVEALING_ARMS = 1000


class Instance(NamedTuple):
    """A problem instance: the `belief`, `contexts=` and `graph=` arguments of `simulate`.

    Attributes:
        belief: The prior.
        contexts: The action sets and their probabilities. None makes every action available.
        graph: Feedback graph, shape (actions, actions): `graph[a, b]` is 1 if action a observes
            arm b. None means that each action observes only itself.
    """

    belief: Any
    contexts: Contexts | None = None
    graph: Any = None


def _build_block_instance(
    hypotheses: sparse.csr_array, actions: sparse.csr_array, noise_variance: float
) -> Instance:
    """Return a uniform prior, with the supports as context 0 and the other `actions` as 1."""
    support_count = hypotheses.shape[0]
    prior = np.full(support_count, 1 / support_count)
    belief = BlockSparseLinear(prior, hypotheses, actions, noise_variance)
    return Instance(
        belief, Contexts([range(support_count), range(support_count, actions.shape[0])])
    )


def check_sparse_instance(d: int, s: int, gap: float) -> None:
    """Validate `d`, `s` and `gap` for `sparse_instance`, without allocating the instance.

    Raises:
        ValueError: If an argument is out of range, or the instance exceeds a size limit.
    """
    validate_integer("s", s, 1, validate_integer("d", d, 1))
    check_argument(d % s == 0, f"d must be a multiple of s, but d={d} and s={s}")
    check_argument(
        s * math.log2(d // s) <= math.log2(MAX_SUPPORTS),
        f"d={d} and s={s} give {d // s}^{s} supports, above the limit of {MAX_SUPPORTS:,}",
    )
    check_limit("d", d, MAX_DIMENSION)
    check_argument(
        0 < s * validate_number("gap", gap) < 1,
        f"gap must lie between 0 and 1/s = {1 / s:g}, not {gap}",
    )


def sparse_instance(d: int, s: int, gap: float, seed: int = 0) -> Instance:
    """Return the sparse linear instance of Theorem 6.3 of Hao, Lattimore and Qin (2022).

    θ has one entry equal to `gap` in each of `s` blocks, and a last entry of −1. Context 0 has an
    action for every choice of one coordinate from each block. Context 1 has the zero action, then
    informative actions that cost 1: Hadamard rows with random column signs, and their negatives.
    The prior is uniform and the noise variance is 1.

    Args:
        d: Dimension of θ without its last entry. A multiple of `s`, at most 2,048.
        s: Sparsity. There are (d/s)^s hypotheses, at most 2²⁰.
        gap: Value of the nonzero entries, strictly between 0 and 1/s.
        seed: Seed for the column signs.

    Raises:
        ValueError: If an argument is out of range, or the instance exceeds a size limit.
    """
    check_sparse_instance(d, s, gap)
    d, s = int(d), int(s)
    column_signs = np.random.default_rng(seed).choice(np.array([-1.0, 1.0]), d)
    return _build_block_instance(*build_block_matrices(s, d // s, gap, -1, [0], column_signs), 1.0)


def _build_one_good_arm_instance(
    k: int, gap: float, known_means: list[float], noise_variance: float
) -> Instance:
    """Return `k` arms, one with mean `gap` and the rest 0, followed by arms with `known_means`."""
    check_argument(validate_number("gap", gap) > 0, f"gap must be positive, not {gap}")
    matrices = build_block_matrices(1, k, gap, 1, known_means, np.zeros(0))
    return _build_block_instance(*matrices, noise_variance)


def _build_revealing_graph(action_count: int, revealing_actions: list[int]) -> sparse.csr_array:
    """Return a graph in which each action observes itself, and `revealing_actions` observe all."""
    graph = sparse.eye_array(action_count, format="lil")
    graph[revealing_actions] = 1
    return graph.tocsr()


def graph_instance(
    k: int,
    gap: float,
    noise_variance: float = 1.0,
    revealing_count: int = 1,
    has_self_loops: bool = True,
) -> Instance:
    """Return the graph feedback instance of Theorem 5.3 of Hao, Lattimore and Qin (2022).

    Context 0 has `k` arms. One, uniformly at random, has mean `gap`, and the rest have mean 0.
    Context 1 has an arm with known mean 0, and an arm with mean −1 that observes every arm.
    `graph_instance(k, 1, 0)` is their Example 1, in which conditional IDS under-explores.

    Args:
        k: Number of arms with unknown means, from 2 to 10⁶.
        gap: Mean reward of the optimal arm. Positive.
        noise_variance: Variance of the Gaussian noise. May be 0.
        revealing_count: Number of arms with mean −1, from 1 to `k`. Each observes an equal fraction
            of the `k` arms, and all known arms. It is the graph's domination number.
        has_self_loops: Whether the `k` arms observe themselves. If not, `revealing_count` is also
            the weak domination number.

    Raises:
        ValueError: If an argument is out of range.
    """
    k = validate_integer("k", k, 2, MAX_ARMS)
    count = validate_integer("revealing_count", revealing_count, 1, k)
    check_limit("revealing_count", count, MAX_REVEALING_ARMS)
    instance = _build_one_good_arm_instance(k, gap, [0.0] + [-1.0] * count, noise_variance)
    arms = np.arange(k)
    shares = sparse.csr_array((np.ones(k), (1 + arms * count // k, arms)), (count + 1, k))
    known_arms = np.vstack([np.eye(1, count + 1), np.ones((count, count + 1))])
    self_loops = sparse.eye_array(k) if has_self_loops else sparse.csr_array((k, k))
    graph = sparse.block_array([[self_loops, None], [shares, known_arms]], format="csr")
    return instance._replace(graph=graph)


def over_exploration(k: int, horizon: int) -> Instance:
    """Return Example 2 of Hao, Lattimore and Qin (2022), in which conditional IDS over-explores.

    Context 0 has `k` arms, of which one has mean gap = 1/√horizon and the rest 0, and a revealing
    action with mean gap·(1 − √k/2). Context 1 has only a revealing action, which has no regret,
    so the costly one is unnecessary. A revealing action observes every arm. The noise variance
    is 1.

    Args:
        k: Number of arms with unknown means, from 2 to 10⁶.
        horizon: Number of rounds, which sets the gap. At least 1.

    Raises:
        ValueError: If an argument is out of range.
    """
    k = validate_integer("k", k, 2, MAX_ARMS)
    gap = 1 / math.sqrt(validate_integer("horizon", horizon, 1))
    known_means = [gap * (1 - math.sqrt(k) / 2), 0.0]
    return Instance(
        belief=_build_one_good_arm_instance(k, gap, known_means, 1.0).belief,
        contexts=Contexts([np.arange(k + 1), [k + 1]]),
        graph=_build_revealing_graph(k + 2, [k, k + 1]),
    )

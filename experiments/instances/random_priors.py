"""Random priors for Hao et al.'s two problems, and the rates of their upper bounds."""

import math
from typing import NamedTuple

import numpy as np

import infodirected as ids

SPARSITY = 2
_CONTEXT_COUNT = 2
_EXPLORABILITY = 0.5  # both ϑ and C_min


class PriorParameters(NamedTuple):
    """The parameters of one random prior.

    Attributes:
        scale: The size of the unknown rewards, as a fraction of the largest that is allowed.
        concentration: The Dirichlet parameter of the hypotheses' probabilities.
        seed: Seed of those probabilities, and of any random hypotheses.
    """

    scale: float
    concentration: float
    seed: int


def build_prior(
    problem: str, size: int, is_general: bool, scale: float, concentration: float, seed: int
) -> ids.problems.Instance:
    """Return the actions, contexts and graph of a hard instance, under a random prior.

    Args:
        problem: "graph" or "sparse".
        size: k or d.
        is_general: Whether the values of θ are random too. Otherwise they are the instance's own,
            which is much faster.
        scale: As in `PriorParameters`, as are the next two.
        concentration: See `scale`.
        seed: See `scale`.
    """
    rng = np.random.default_rng(seed)
    if problem == "graph":
        gap = scale
        instance = ids.problems.graph_instance(size, gap)
    else:
        gap = scale / SPARSITY
        instance = ids.problems.sparse_instance(size, SPARSITY, gap)
    arguments = instance.belief.get_arguments()
    if is_general:
        # Any arm may have any mean, and any two coordinates may be nonzero, with either sign.
        values = rng.uniform(-gap, gap, (4 * size, size))
        if problem == "sparse":
            values *= rng.permuted(
                np.broadcast_to(np.arange(size) < SPARSITY, values.shape), axis=1
            )
        last_entry = arguments["hypotheses"][0, size]
        arguments["hypotheses"] = np.column_stack([values, np.full(len(values), last_entry)])
    arguments["prior"] = rng.dirichlet(np.full(arguments["hypotheses"].shape[0], concentration))
    return instance._replace(belief=type(instance.belief)(**arguments))


def compute_rate(problem: str, size: int, horizon: int) -> float:
    """Return the bound of Theorem 5.9 or 6.6 for `problem`, `size` and `horizon`."""
    if problem == "sparse":
        entropy = math.log(size * math.sqrt(horizon) / SPARSITY)
        return min(
            math.sqrt(horizon * size * SPARSITY * entropy),
            SPARSITY * horizon ** (2 / 3) * math.cbrt(entropy / _EXPLORABILITY),
        )
    arm_count, independence = size + 2, size + 1
    entropy = _CONTEXT_COUNT * math.log(arm_count)
    logarithm = math.log(4 * arm_count**2 * math.sqrt(horizon) / independence)
    return min(
        math.sqrt(independence * logarithm * horizon * entropy),
        horizon ** (2 / 3) * math.cbrt(2 * entropy / _EXPLORABILITY),
    )

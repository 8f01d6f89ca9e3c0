"""The papers' named instances, as functions that return beliefs."""

from infodirected.problems.contextual import (
    Instance,
    graph_instance,
    over_exploration,
    sparse_instance,
)
from infodirected.problems.examples import assortment, bisection, randomization, revealing
from infodirected.problems.standard import bernoulli_arms, gaussian_arms, random_linear
from infodirected.problems.structures import (
    bandit,
    full_information,
    independent_rates,
    linear,
    semi_bandit,
)

__all__ = [
    "Instance",
    "assortment",
    "bandit",
    "bernoulli_arms",
    "bisection",
    "full_information",
    "gaussian_arms",
    "graph_instance",
    "independent_rates",
    "linear",
    "over_exploration",
    "random_linear",
    "randomization",
    "revealing",
    "semi_bandit",
    "sparse_instance",
]

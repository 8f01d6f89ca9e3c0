"""Russo and Van Roy's identities and algorithms as discrepancies, each with a negative control.

Each `_sample_*` function draws one random case. It returns the discrepancy of the statement, which
is 0 in exact arithmetic, and the same discrepancy for a variant that is known to be wrong.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import infodirected as ids
from infodirected.utils.array_types import FloatArray
from infodirected_experiments.instances import reference_algorithms
from infodirected_experiments.instances.posterior_families import FAMILIES
from infodirected_experiments.instances.reference_algorithms import compute_relative_error

ROUNDING_TOLERANCE = 1e-9
_GRID_TOLERANCE = 1e-4  # discretization error of the reference algorithms


class Identity(NamedTuple):
    """A statement that holds exactly on every case.

    Attributes:
        sample_discrepancies: Maps a generator to the discrepancies of the statement and of its
            control, on one random case.
        control_description: How the control departs from the statement.
        tolerance: Maximum discrepancy at which the statement holds.
    """

    sample_discrepancies: Callable[[Generator], tuple[float, float]]
    control_description: str
    tolerance: float = ROUNDING_TOLERANCE


def _sample_convexity_violations(rng: Generator) -> tuple[float, float]:
    """Return the excess of Δ²/g, then of Δ/g, at a midpoint over its mean at the end points."""
    regret, gain = rng.uniform(0.05, 1, (2, 6))
    p, q = rng.dirichlet(np.full(6, 0.3), 2)
    points = np.array([(p + q) / 2, p, q])
    ratios = (points @ regret) ** np.array([[2], [1]]) / (points @ gain)
    square_excess, linear_excess = np.maximum(ratios @ [1, -0.5, -0.5], 0)
    return square_excess, linear_excess


def _sample_optimality_gaps(rng: Generator) -> tuple[float, float]:
    """Return how far the solution, then the best single action, is from a two-action optimum."""
    regret, gain = rng.uniform(0.05, 1, (2, 6))

    def compute_gap(probabilities: FloatArray) -> float:
        # Ψ is convex and ∇Ψ(π)·π = Ψ(π), so no distribution has a ratio below min ∇Ψ(π).
        slope = (probabilities @ regret) / (probabilities @ gain)
        gradient = 2 * slope * regret - slope**2 * gain
        gap = gradient @ probabilities - gradient.min()
        return float(np.max([gap, np.count_nonzero(probabilities) - 2]))

    single_action = np.eye(6)[np.argmin(regret**2 / gain)]
    return compute_gap(ids.minimize_ratio(regret, gain).probabilities), compute_gap(single_action)


def compute_entropy_reduction(belief: ids.Finite, action: int) -> float:
    """Return H(A*) − E[H(A* | outcome)] in nats, by updating an agent with each outcome.

    Args:
        belief: Posterior before the observation.
        action: Index of the action whose outcome is observed.
    """
    remaining_entropy = 0.0
    for outcome, probability in enumerate(belief.posterior @ belief.likelihood[:, action]):
        agent = ids.Agent(belief, ids.IDS())
        agent.observe(action, outcome)
        remaining_entropy += probability * ids.bounds.entropy(agent.belief.assess().p_best)
    return ids.bounds.entropy(belief.assess().p_best) - remaining_entropy


def _sample_entropy_errors(rng: Generator) -> tuple[float, float]:
    belief = FAMILIES["bandit"].sample_posterior(4, rng)
    reduction = compute_entropy_reduction(belief, 0)
    return (
        abs(reduction - belief.assess("kl").gain[0]),
        abs(reduction - belief.assess("variance").gain[0]),
    )


def _sample_pinsker_violations(rng: Generator) -> tuple[float, float]:
    belief = FAMILIES["bandit"].sample_posterior(4, rng)
    scaled_belief = ids.Finite(belief.posterior, belief.likelihood, 2 * belief.rewards)
    violation, scaled_violation = (
        (2 * case.assess("variance").gain - case.assess("kl").gain).max(initial=0)
        for case in (belief, scaled_belief)
    )
    return violation, scaled_violation


def _compute_quadratic_form_errors(
    gain: FloatArray, actions: FloatArray, thetas: FloatArray
) -> tuple[float, float]:
    """Return the relative error of `gain` from aᵀLa, then from aᵀCov(θ)a."""
    return (
        compute_relative_error(gain, reference_algorithms.run_algorithm_3(actions, thetas)),
        compute_relative_error(gain, (thetas @ actions.T).var(axis=0)),
    )


def _sample_equation_9_errors(rng: Generator) -> tuple[float, float]:
    actions = rng.normal(size=(8, 3))
    thetas = rng.normal(0, 0.01, (200, 3))  # small, because the mean rewards must be in [−½, ½]
    gain = ids.problems.linear(np.full(200, 1 / 200), thetas, actions).assess("variance").gain
    return _compute_quadratic_form_errors(gain, actions, thetas)


def _sample_algorithm_1_errors(rng: Generator) -> tuple[float, float]:
    regret, gain = rng.uniform(0.05, 1, (2, 6))
    expected = reference_algorithms.run_algorithm_1(regret, gain)
    ratio = ids.minimize_ratio(regret, gain).ratio
    return abs(ratio / expected - 1), abs((regret**2 / gain).min() / expected - 1)


def _sample_algorithm_2_errors(rng: Generator) -> tuple[float, float]:
    a, b = rng.integers(2, 30, (2, 5)).astype(float)
    regret, gain, _ = ids.BetaBernoulli(a, b).assess("kl")
    expected_regret, kl_gain, variance_gain = reference_algorithms.run_beta_algorithm_2(a, b)
    errors = compute_relative_error(regret, expected_regret), compute_relative_error(gain, kl_gain)
    return np.max(errors), compute_relative_error(gain, variance_gain)


def _sample_gaussian_algorithm_errors(rng: Generator) -> tuple[float, float]:
    mean = rng.normal(0, 0.5, 5)
    variance = rng.uniform(0.1, 1, 5)
    gain = ids.Gaussian(mean, variance, noise_variance=1).assess("variance").gain
    expected = reference_algorithms.run_gaussian_algorithm_2(mean, np.sqrt(variance))
    return compute_relative_error(gain, expected), compute_relative_error(gain, variance)


def _sample_algorithm_3_errors(rng: Generator) -> tuple[float, float]:
    actions = rng.normal(size=(8, 3))
    thetas = rng.normal(size=(200, 3))
    gain = ids.assess_draws(thetas @ actions.T).gain
    return _compute_quadratic_form_errors(gain, actions, thetas)


IDENTITIES = {
    "prop1_convex": Identity(_sample_convexity_violations, "the regret is not squared"),
    "prop1_two_actions": Identity(_sample_optimality_gaps, "one action is allowed"),
    "fact1_entropy_fall": Identity(_sample_entropy_errors, "the gain is the variance gain"),
    "pinsker_gain": Identity(_sample_pinsker_violations, "rewards span 2"),
    "eq9": Identity(_sample_equation_9_errors, "L is the covariance of θ"),
    "algorithms_1": Identity(_sample_algorithm_1_errors, "one action is allowed", _GRID_TOLERANCE),
    "algorithms_2": Identity(
        _sample_algorithm_2_errors, "the gain is the variance gain", _GRID_TOLERANCE
    ),
    "algorithms_2_gaussian": Identity(
        _sample_gaussian_algorithm_errors, "the gain is the posterior variance", _GRID_TOLERANCE
    ),
    "algorithms_3": Identity(_sample_algorithm_3_errors, "L is the covariance of θ"),
}

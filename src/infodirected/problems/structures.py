"""Finite problems with the four feedback structures that Russo and Van Roy (2014) analyze."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from infodirected.beliefs.finite import MAX_ENTRIES, Finite
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import (
    check_argument,
    check_label_order,
    check_limit,
    validate_distribution,
    validate_float_array,
    validate_indices,
    validate_number,
)

MAX_HYPOTHESES = 2**20


def _count_hypotheses(prior: ArrayLike) -> int:
    return len(validate_float_array("prior", prior, None))


def _validate_rates(name: str, value: ArrayLike, row_count: int) -> FloatArray:
    """Return `value` as `row_count` rows of probabilities, with rounding errors clipped."""
    rates = validate_float_array(name, value, row_count, None)
    extreme_rate = rates.flat[np.abs(rates - 0.5).argmax()]
    check_argument(
        abs(extreme_rate - 0.5) <= 0.5 + 1e-12, f"{name} must lie from 0 to 1, not {extreme_rate}"
    )
    return rates.clip(0, 1)


def bandit(prior: ArrayLike, rates: ArrayLike, payout: float = 1) -> Finite:
    """Return a Bernoulli bandit. Outcome 1 has reward `payout`, and outcome 0 has reward 0.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        rates: Probability of outcome 1, shape (hypotheses, arms).
        payout: Reward of outcome 1.

    Raises:
        ValueError: If the shapes disagree, or a probability is invalid.
    """
    check_label_order(prior=(prior, 0), rates=(rates, 0))
    probabilities = _validate_rates("rates", rates, _count_hypotheses(prior))
    rewards = np.tile([0, validate_number("payout", payout)], (probabilities.shape[1], 1))
    return Finite(prior, np.stack([1 - probabilities, probabilities], axis=-1), rewards)


def full_information(prior: ArrayLike, likelihood: ArrayLike, rewards: ArrayLike) -> Finite:
    """Return a full-information problem, in which every action observes the same outcome.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        likelihood: Probability of each outcome, shape (hypotheses, outcomes).
        rewards: Reward of each action for each outcome, shape (actions, outcomes).

    Raises:
        ValueError: If the shapes disagree, or a probability is invalid.
    """
    check_label_order(prior=(prior, 0), likelihood=(likelihood, 0))
    check_label_order(likelihood=(likelihood, 1), rewards=(rewards, 1))
    distributions = validate_float_array("likelihood", likelihood, _count_hypotheses(prior), None)
    reward_table = validate_float_array("rewards", rewards, None, distributions.shape[1])
    return Finite(prior, np.repeat(distributions[:, None], len(reward_table), axis=1), reward_table)


def linear(
    prior: ArrayLike, hypotheses: ArrayLike, actions: ArrayLike, payout: float = 1
) -> Finite:
    """Return a linear bandit with binary outcomes: action a has mean `payout * actions[a] · θ`.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        hypotheses: The possible values of θ, shape (hypotheses, features).
        actions: Feature vectors, shape (actions, features).
        payout: Outcome 0 has reward −payout/2, and outcome 1 has reward +payout/2.

    Raises:
        ValueError: If the shapes disagree, `prior` is invalid, or some |actions[a] · θ| exceeds ½.
    """
    check_label_order(prior=(prior, 0), hypotheses=(hypotheses, 0))
    check_label_order(hypotheses=(hypotheses, 1), actions=(actions, 1))
    thetas = validate_float_array("hypotheses", hypotheses, _count_hypotheses(prior), None)
    means = thetas @ validate_float_array("actions", actions, None, thetas.shape[1]).T
    bernoulli = bandit(prior, _validate_rates("actions·θ + ½", means + 0.5, len(means)), payout)
    return Finite(prior, bernoulli.likelihood, bernoulli.rewards - payout / 2)


def semi_bandit(prior: ArrayLike, rates: ArrayLike, actions: ArrayLike) -> Finite:
    """Return a semi-bandit: an action observes m components, and its reward is their mean.

    Each component is +½ or −½. An outcome is an m-bit integer with a set bit for each +½, and the
    action's first component is the most significant bit. Proposition 6 of Russo and Van Roy (2014)
    also requires the components to be independent under the prior: see `independent_rates`.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        rates: Probability that each component is +½, shape (hypotheses, components).
        actions: The distinct component indices of each action, shape (actions, m).

    Raises:
        ValueError: If the shapes disagree, a probability or index is invalid, an action repeats a
            component, or hypotheses × actions × m × 2^m exceeds 10⁸.
    """
    check_label_order(prior=(prior, 0), rates=(rates, 0))
    probabilities = _validate_rates("rates", rates, _count_hypotheses(prior))
    hypothesis_count, component_count = probabilities.shape
    action_table = validate_float_array("actions", actions, None, None)
    action_count, subset_size = action_table.shape
    subsets = validate_indices("actions", action_table.ravel(), component_count)
    subsets = subsets.reshape(action_count, subset_size)
    is_distinct = np.diff(np.sort(subsets)).all(axis=1)
    row = is_distinct.argmin()
    check_argument(
        is_distinct[row], f"actions[{row}] must not repeat a component; got {subsets[row].tolist()}"
    )
    entry_count = hypothesis_count * action_count * subset_size * 2**subset_size
    check_limit("the size of likelihood", entry_count, MAX_ENTRIES)
    outcome_bits = np.array(list(itertools.product([False, True], repeat=subset_size)))
    subset_rates = probabilities[:, subsets][:, :, None]
    likelihood = np.where(outcome_bits, subset_rates, 1 - subset_rates).prod(axis=-1)
    rewards = np.tile(outcome_bits.mean(axis=1) - 0.5, (action_count, 1))
    return Finite(prior, likelihood, rewards)


def independent_rates(chances: ArrayLike, values: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return the `prior` and `rates` of `semi_bandit` for independent components.

    Args:
        chances: Probability that component i has rate `values[i, j]`, shape (components, levels).
        values: The possible rates of each component, shape (components, levels).

    Returns:
        `prior`, of shape (hypotheses,), and `rates`, of shape (hypotheses, components). There is a
        hypothesis for each of the levels^components combinations.

    Raises:
        ValueError: If the shapes disagree, a row of `chances` is not a probability distribution,
            or there would be more than 2²⁰ hypotheses.
    """
    for axis in 0, 1:
        check_label_order(chances=(chances, axis), values=(values, axis))
    probabilities = validate_distribution("chances", chances, None, None)
    component_count, level_count = probabilities.shape
    hypothesis_count = level_count**component_count
    check_argument(
        hypothesis_count <= MAX_HYPOTHESES,
        f"chances of shape {probabilities.shape} gives {level_count}^{component_count} "
        f"hypotheses, above the limit of {MAX_HYPOTHESES:,}",
    )
    possible_rates = validate_float_array("values", values, component_count, level_count)
    components = np.arange(component_count)
    levels = np.arange(hypothesis_count)[:, None] // level_count**components % level_count
    return probabilities[components, levels].prod(axis=1), possible_rates[components, levels]

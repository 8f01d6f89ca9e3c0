"""The four feedback structures, each as a family of posteriors with an unconstrained vector x.

A random x gives a random posterior, and maximizing the information ratio over x gives a worst case.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit, softmax

import infodirected as ids
from infodirected.utils.array_types import FloatArray

_EPSILON = 1e-3  # the ε of the near-tight cases
_COMPONENTS_PER_ACTION = 2  # the m of a semi-bandit
_OUTCOME_COUNT = 3  # under full information


@dataclass(frozen=True)
class PosteriorFamily:
    """The posteriors of one feedback structure, with the bound on their information ratio.

    Attributes:
        claim_id: Prefix of the ids of the claims about this bound.
        size_label: Axis label of the problem size.
        sizes: Sizes at which the bound is checked.
        compute_bound: Maps a size to the upper bound on the information ratio.
        count_parameters: Maps a size to the length of x.
        build_posterior: Maps a size and x to a posterior.
        build_worst_case: Maps a size to the posterior with the largest known ratio.
        compute_worst_ratio: Maps a size to the closed form of that ratio, as ε → 0.
        build_control: Returns a posterior that violates an assumption of the bound, and its size.
        control_description: How the control violates that assumption.
    """

    claim_id: str
    size_label: str
    sizes: tuple[int, ...]
    compute_bound: Callable[[int], float]
    count_parameters: Callable[[int], int]
    build_posterior: Callable[[int, FloatArray], ids.Finite]
    build_worst_case: Callable[[int], ids.Finite]
    compute_worst_ratio: Callable[[int], float]
    build_control: Callable[[], tuple[ids.Finite, int]]
    control_description: str

    def sample_posterior(self, size: int, rng: Generator) -> ids.Finite:
        """Sample a posterior, with x ~ N(0, σ²I) and σ uniform on [0.1, 2].

        Args:
            size: Problem size.
            rng: Source of σ and x.
        """
        x = rng.normal(0, rng.uniform(0.1, 2), self.count_parameters(size))
        return self.build_posterior(size, x)


def compute_minimum_ratio(belief: ids.Finite) -> float:
    """Return Ψ*, the minimum of Δ(π)²/g(π) over action distributions π.

    Args:
        belief: Posterior that gives the regret Δ and the mutual information g.
    """
    regret, gain, _ = belief.assess("kl")
    return ids.minimize_ratio(regret, gain).ratio


def _compute_rate_offsets(x: FloatArray) -> FloatArray:
    """Map `x[1:]` into [−½, ½], with a common amplitude set by `x[0]`."""
    return 0.5 * expit(3 * x[0]) * np.sin(x[1:])


def _build_bandit(k: int, x: FloatArray) -> ids.Finite:
    """Build a bandit with `k` arms, in which arm h is optimal under hypothesis h."""
    rates = 0.5 + _compute_rate_offsets(x[k:]).reshape(k, k)
    rows = np.arange(k)
    best_arms = rates.argmax(axis=1)
    rates[rows, rows], rates[rows, best_arms] = rates[rows, best_arms], rates[rows, rows]
    return ids.problems.bandit(softmax(x[:k]), rates)


def _build_one_good_arm_bandit(k: int, payout: float = 1) -> ids.Finite:
    """Build a bandit in which one of `k` arms has rate ½ + ε, and the others ½."""
    return ids.problems.bandit(np.full(k, 1 / k), 0.5 + _EPSILON * np.eye(k), payout)


def _build_linear(d: int, x: FloatArray) -> ids.Finite:
    """Build a linear problem with unit-norm actions, so action h is optimal under hypothesis h."""
    thetas = x[2 * d + 1 :].reshape(2 * d, d)
    norms = np.linalg.norm(thetas, axis=1, keepdims=True)
    scale = 0.5 * expit(3 * x[2 * d]) / norms.max()
    return ids.problems.linear(softmax(x[: 2 * d]), scale * thetas, thetas / norms)


def _build_axis_aligned_linear(d: int, payout: float = 1) -> ids.Finite:
    """Build a linear problem with actions ±eᵢ, and θ uniform on ±ε·eᵢ."""
    actions = np.vstack([np.eye(d), -np.eye(d)])
    return ids.problems.linear(np.full(2 * d, 0.5 / d), _EPSILON * actions, actions, payout)


def _build_full_information(k: int, x: FloatArray) -> ids.Finite:
    logits, rewards = x[k + 1 :].reshape(2, k, _OUTCOME_COUNT)
    likelihood = softmax(2 * expit(3 * x[k]) * logits, axis=1)
    rewards = (rewards - rewards.min()) / np.ptp(rewards)
    return ids.problems.full_information(softmax(x[:k]), likelihood, rewards)


def _build_binary_prediction(k: int) -> ids.Finite:
    """Build a problem in which each of `k` actions predicts a Bernoulli(½ ± ε) outcome."""
    likelihood = 0.5 + _EPSILON * (2 * np.eye(2) - 1)
    return ids.problems.full_information([0.5, 0.5], likelihood, np.eye(2)[np.arange(k) % 2])


def _build_grouped_semi_bandit(probabilities: FloatArray, rates: FloatArray) -> ids.Finite:
    """Build a semi-bandit whose actions select one component from each of m groups.

    Component i has rate `rates[i, 1]` with probability `probabilities[i]`, else `rates[i, 0]`.
    """
    actions = list(itertools.product(*np.arange(len(rates)).reshape(_COMPONENTS_PER_ACTION, -1)))
    prior, joint_rates = ids.problems.independent_rates(
        np.column_stack([1 - probabilities, probabilities]), rates
    )
    return ids.problems.semi_bandit(prior, joint_rates, actions)


def _build_semi_bandit(d: int, x: FloatArray) -> ids.Finite:
    """Build `d` components with two possible rates each. If `x[0] <= 0`, every first rate is ½."""
    rates = 0.5 + _compute_rate_offsets(x[d + 2 :]).reshape(d, 2) * [x[0] > 0, 1]
    return _build_grouped_semi_bandit(expit(3 * x[1] + x[2 : d + 2]), rates)


def _build_near_tie_semi_bandit(d: int) -> ids.Finite:
    """Build `d` components, each with rate ½ + ε with probability ε, and otherwise ½."""
    return _build_grouped_semi_bandit(np.full(d, _EPSILON), np.tile([0.5, 0.5 + _EPSILON], (d, 1)))


FAMILIES = {
    "linear": PosteriorFamily(
        claim_id="prop3",
        size_label="dimension d",
        sizes=(1, 2, 3, 4),
        compute_bound=ids.bounds.linear_ratio_bound,
        count_parameters=lambda d: 2 * d * d + 2 * d + 1,
        build_posterior=_build_linear,
        build_worst_case=_build_axis_aligned_linear,
        compute_worst_ratio=lambda d: d / 2,
        build_control=lambda: (_build_axis_aligned_linear(2, payout=2), 2),
        control_description="rewards span 2",
    ),
    "bandit": PosteriorFamily(
        claim_id="prop4",
        size_label="actions K",
        sizes=(2, 3, 4, 5),
        compute_bound=ids.bounds.bandit_ratio_bound,
        count_parameters=lambda k: k * k + k + 1,
        build_posterior=_build_bandit,
        build_worst_case=_build_one_good_arm_bandit,
        compute_worst_ratio=lambda k: (k - 1) / 2,
        build_control=lambda: (_build_one_good_arm_bandit(3, payout=2), 3),
        control_description="rewards span 2",
    ),
    "full information": PosteriorFamily(
        claim_id="prop5",
        size_label="actions K",
        sizes=(2, 3, 4, 5),
        compute_bound=lambda k: ids.bounds.full_information_ratio_bound(),
        count_parameters=lambda k: k + 1 + 2 * k * _OUTCOME_COUNT,
        build_posterior=_build_full_information,
        build_worst_case=_build_binary_prediction,
        compute_worst_ratio=lambda k: 0.5,
        build_control=lambda: (_build_one_good_arm_bandit(3), 3),
        control_description="bandit feedback",
    ),
    "semi-bandit": PosteriorFamily(
        claim_id="prop6",
        size_label="components d",
        sizes=(4, 6, 8),
        compute_bound=lambda d: ids.bounds.semi_bandit_ratio_bound(d, _COMPONENTS_PER_ACTION),
        count_parameters=lambda d: 3 * d + 3,
        build_posterior=_build_semi_bandit,
        build_worst_case=_build_near_tie_semi_bandit,
        compute_worst_ratio=lambda d: (
            (d - _COMPONENTS_PER_ACTION) / (2 * _COMPONENTS_PER_ACTION**2)
        ),
        # Four disjoint pairs of identical components are equivalent to a bandit with four arms.
        build_control=lambda: (_build_one_good_arm_bandit(4), 8),
        control_description="an action's components are copies",
    ),
}


def search_maximum_ratio(name: str, size: int, evaluation_count: int, seed: int) -> float:
    """Search a family for the largest Ψ*, by L-BFGS-B from random starting points.

    The objective is the ratio of Thompson sampling, which is smoother than Ψ*, and equals it at
    the known worst cases.

    Args:
        name: Key of `FAMILIES`.
        size: Problem size.
        evaluation_count: Minimum number of posteriors to evaluate.
        seed: Seed of the starting points.

    Returns:
        The maximum of Ψ* over all evaluated posteriors.
    """
    family = FAMILIES[name]
    rng = np.random.default_rng(seed)
    ratios = []

    def compute_loss(x: FloatArray) -> float:
        regret, gain, p_best = family.build_posterior(size, x).assess("kl")
        ratios.append(ids.minimize_ratio(regret, gain).ratio)
        return -np.log(ids.minimize_ratio([p_best @ regret], [p_best @ gain]).ratio + 1e-12)

    while len(ratios) < evaluation_count:
        start = min(rng.normal(0, 0.5, (20, family.count_parameters(size))), key=compute_loss)
        options = {"maxfun": evaluation_count - len(ratios), "ftol": 1e-4, "eps": 1e-6}
        bounds = [(-3, 3)] * len(start)
        minimize(compute_loss, start, method="L-BFGS-B", bounds=bounds, options=options)
    return float(np.max(ratios))


def search_all_families(
    evaluation_count: int, seed: int, workers: int | None
) -> dict[tuple[str, int], float]:
    """Run `search_maximum_ratio` for every family and size.

    Args:
        evaluation_count: Minimum number of posteriors to evaluate in each search.
        seed: Seed of each search.
        workers: Number of processes, or None for one per core. The searches hold the GIL, so
            threads would not run in parallel.

    Returns:
        The maximum ratio, keyed by (family name, size).
    """
    cases = [(name, size) for name, family in FAMILIES.items() for size in family.sizes]
    ratios = Parallel(workers or -1)(
        delayed(search_maximum_ratio)(*case, evaluation_count, seed) for case in cases
    )
    return dict(zip(cases, ratios, strict=True))

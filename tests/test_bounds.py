"""Russo and Van Roy's propositions on random posteriors."""

import itertools

import numpy as np
import pytest
from cases import assert_mean_regret, generators
from hypothesis import given

import infodirected as ids
from infodirected import bounds, problems
from infodirected_experiments.instances.posterior_families import FAMILIES, compute_minimum_ratio


def check_ratio_bound(belief, bound, mean_based=False):
    """Assert that the ratio of IDS <= the ratio of Thompson sampling <= `bound`."""
    regret, gain, p_best = belief.assess("kl")
    if regret.min() < 1e-12:
        return
    thompson_ratio = (p_best @ regret) ** 2 / (p_best @ gain)
    assert ids.minimize_ratio(regret, gain).ratio <= thompson_ratio * (1 + 1e-9) <= bound
    variance = belief.assess("variance").gain
    assert (gain >= 2 * variance - 1e-12).all()
    if mean_based:
        probabilities = ids.minimize_ratio(regret, variance).probabilities
        assert (probabilities @ regret) ** 2 / (probabilities @ gain) <= bound


def sample_prior(rng):
    return rng.dirichlet(np.ones(rng.integers(2, 9)))


@given(generators)
def test_linear_ratio_bound_of_proposition_3(rng):
    weights = sample_prior(rng)
    d = rng.integers(1, 5)
    thetas = rng.uniform(-0.5, 0.5, (len(weights), d))
    actions = rng.uniform(-1, 1, (12, d)) / d
    check_ratio_bound(
        problems.linear(weights, thetas, actions), bounds.linear_ratio_bound(d), mean_based=True
    )


@given(generators)
def test_bandit_ratio_bound_of_proposition_4(rng):
    weights = sample_prior(rng)
    k = rng.integers(2, 7)
    check_ratio_bound(
        problems.bandit(weights, rng.random((len(weights), k))),
        bounds.bandit_ratio_bound(k),
        mean_based=True,
    )


@given(generators)
def test_full_information_ratio_bound_of_proposition_5(rng):
    weights = sample_prior(rng)
    outcome_distributions = rng.dirichlet(np.ones(3), len(weights))
    belief = problems.full_information(weights, outcome_distributions, rng.random((5, 3)))
    check_ratio_bound(belief, bounds.full_information_ratio_bound())


@given(generators)
def test_semi_bandit_ratio_bound_of_proposition_6(rng):
    d = 5
    m = rng.integers(1, 4)
    independent_prior = problems.independent_rates(rng.dirichlet([1, 1], d), rng.random((d, 2)))
    belief = problems.semi_bandit(*independent_prior, list(itertools.combinations(range(d), m)))
    check_ratio_bound(belief, bounds.semi_bandit_ratio_bound(d, m))


@pytest.mark.parametrize(
    ("name", "size", "bound", "tightness"),
    [
        ("linear", 3, 1.5, 1),
        ("bandit", 5, 2.5, 1 - 1 / 5),
        ("full information", 2, 0.5, 1),
        ("semi-bandit", 6, 0.75, 1 - 2 / 6),
    ],
)
def test_bound_is_nearly_tight_and_control_violates_it(name, size, bound, tightness):
    family = FAMILIES[name]
    assert family.compute_bound(size) == bound
    assert compute_minimum_ratio(family.build_worst_case(size)) == pytest.approx(
        tightness * bound, rel=5e-3
    )
    control_belief, size = family.build_control()
    assert compute_minimum_ratio(control_belief) > 1.1 * family.compute_bound(size)


def test_trace_satisfies_fact_1_and_proposition_2():
    rng = np.random.default_rng(0)
    belief = problems.bandit(np.full(30, 1 / 30), rng.random((30, 4)))
    result = ids.simulate(belief, ids.IDS(), 60, 2000, record=True)
    trace = result.trace
    entropy = bounds.entropy(belief.assess().p_best)
    excess_gain = trace.gain[:, :-1].sum(1) - (entropy - trace.entropy[:, -1])
    assert abs(excess_gain.mean()) < 4 * excess_gain.std() / np.sqrt(2000)
    assert_mean_regret(result, trace.regret.sum(1).mean())
    assert trace.ratio.max() <= bounds.bandit_ratio_bound(4)
    assert result.mean < bounds.regret_bound(trace.ratio.mean(), entropy, 60)
    assert bounds.regret_bound(2, 0.5, 9) == 3

import numpy as np
import pytest
import reference
from cases import assert_near, generators
from hypothesis import assume, given
from scipy import stats

import infodirected as ids


def compute_reference(belief):
    if isinstance(belief, ids.BetaBernoulli):
        return reference.assess_beta_bernoulli(belief.a, belief.b)
    return reference.assess_gaussian(belief.mean, belief.variance)


def check_assessment(assessment, expected, information):
    assert_near(assessment.regret, expected["regret"], 1e-4)
    assert_near(assessment.gain, expected[information], 1e-4)
    assert assessment.regret.min() == pytest.approx(expected["regret"].min(), rel=0.01)


def check_belief(belief):
    expected = compute_reference(belief)
    assume(np.sort(expected["p_best"])[-2] > 1e-9)
    for information in sorted(expected.keys() & {"kl", "variance"}):
        assessment = belief.assess(information)
        check_assessment(assessment, expected, information)
        assert_near(assessment.p_best, expected["p_best"], 1e-4)


def test_two_uniform_arms_match_closed_form():
    regret, gain, p_best = ids.BetaBernoulli([1, 1], [1, 1]).assess()
    np.testing.assert_allclose([regret[0], gain[0], p_best[0]], [1 / 6, 1 / 36, 1 / 2], rtol=1e-5)


@given(generators)
def test_random_beta_parameters_match_reference(rng):
    a, b = np.exp(rng.uniform(np.log(0.05), rng.uniform(0, np.log(1e8)), (2, rng.integers(2, 6))))
    check_belief(ids.BetaBernoulli(a, b))


@given(generators)
def test_beta_arms_with_similar_means_and_unequal_variances_match_reference(rng):
    counts = 10 ** rng.uniform(0, 8, rng.integers(2, 6))
    rate = rng.beta(0.5, 0.5)
    successes = rng.binomial(counts.astype(int), rate)
    check_belief(ids.BetaBernoulli(successes + 0.05, counts - successes + 0.05))


@given(generators)
def test_gaussian_arms_with_variance_ratio_up_to_1e8_match_reference(rng):
    variance = 10 ** rng.uniform(-6, 2, rng.integers(2, 6))
    check_belief(ids.Gaussian(rng.normal(0, rng.uniform(0, 3) * np.sqrt(variance)), variance))


@pytest.mark.parametrize(
    ("belief", "information"),
    [(ids.problems.bernoulli_arms(4), "kl"), (ids.problems.gaussian_arms(4), "variance")],
)
def test_incremental_tables_stay_accurate_for_1e5_updates(belief, information):
    rng = np.random.default_rng(0)
    agent = ids.Agent(belief, ids.IDS(), seed=0)
    truth = [0.3, 0.29, 0.2, 0]
    for t in range(1, 100_002):
        decision = agent.act()
        if t in (3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_001):
            check_assessment(decision, compute_reference(agent.belief), information)
        mean = truth[decision.action]
        outcome = rng.random() < mean if information == "kl" else rng.normal(mean)
        agent.observe(decision.action, outcome)


@pytest.mark.parametrize(
    "belief",
    [ids.BetaBernoulli([1, 1e6], [1e6, 1]), ids.Gaussian([0, 1], 1e-6)],
    ids=["beta", "gaussian"],
)
def test_ids_selects_greedy_arm_when_posterior_is_concentrated(belief):
    assert np.isfinite(belief.assess()).all()
    np.testing.assert_allclose(belief.assess().p_best, [0, 1], atol=1e-9)
    np.testing.assert_allclose(belief.assess().regret, [1, 0], atol=1e-5)
    assert ids.Agent(belief, ids.IDS(), seed=0).act().probabilities[1] > 1 - 1e-9


def test_small_rate_gap_is_resolved_after_million_pulls():
    belief = ids.BetaBernoulli([20_001, 21_001], [980_001, 979_001])
    check_assessment(belief.assess("kl"), compute_reference(belief), "kl")
    assert ids.Agent(belief, ids.IDS(), seed=0).act().probabilities[1] > 0.99


@pytest.mark.parametrize("available", [None, [1, 2, 3], [2, 4]])
def test_adjacent_identical_arms_match_reference(available):
    a, b = np.array([[2, 2, 2, 2, 2, 5] + [1] * 30, [3, 3, 3, 4, 4, 4] + [9] * 30], float)
    arms = slice(None) if available is None else available
    expected = reference.assess_beta_bernoulli(a[arms], b[arms])
    check_assessment(ids.BetaBernoulli(a, b).assess("kl", available), expected, "kl")


def test_many_arms_with_duplicates_match_reference():
    rng = np.random.default_rng(1)
    belief = ids.BetaBernoulli(rng.integers(1, 6, 40), rng.integers(1, 6, 40))
    check_assessment(belief.assess("kl"), compute_reference(belief), "kl")


@pytest.mark.parametrize(
    "belief", [ids.BetaBernoulli([3, 1, 9], [2, 1, 9]), ids.Gaussian([0, 1, 0], 2, 1)]
)
def test_graph_gain_is_sum_over_observed_arms(belief):
    graph = np.array([[1, 1, 0], [0, 0, 0], [1, 1, 1]])
    decision = ids.Agent(belief, ids.IDS(), seed=0, graph=graph).act()
    assert_near(decision.gain, graph @ compute_reference(belief)["variance"], 1e-4)


def test_parameter_target_gain_is_posterior_variance():
    contexts = ids.Contexts([[0, 1], [1, 2]])
    beta = ids.BetaBernoulli([3, 1, 9], [2, 1, 9])
    normal = ids.Gaussian([0, 1, 0], [2, 3, 4], 4)
    for belief, expected in (beta, stats.beta([3, 1], [2, 1]).var()), (normal, [2 / 4, 3 / 4]):
        policy = ids.ContextualIDS(target="parameter")
        decision = ids.Agent(belief, policy, seed=0, contexts=contexts).act(context=0)
        np.testing.assert_allclose(decision.gain[:2], expected)

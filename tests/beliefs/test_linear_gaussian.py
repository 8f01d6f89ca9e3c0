import numpy as np
import pytest
import reference
from cases import assert_near, generators
from hypothesis import given

import infodirected as ids


def sample_parameters(belief, rng, count):
    return belief.mean + rng.standard_normal((count, len(belief.mean))) @ belief.factor.T


def run_linear_agent(agent, theta, round_count, rng):
    belief = agent.belief
    for _ in range(round_count):
        action = agent.act().action
        noise = np.sqrt(belief.noise_variance[action]) * rng.standard_normal()
        agent.observe(action, belief.actions[action] @ theta + noise)


@pytest.mark.parametrize(("d", "k"), [(5, 30), (20, 100)])
def test_gain_is_more_accurate_than_10000_monte_carlo_draws(d, k):
    rng = np.random.default_rng(d)
    errors = []
    for trial in range(3):
        agent = ids.Agent(ids.problems.random_linear(d, k)(rng), ids.IDS(), trial)
        theta = sample_parameters(agent.belief, rng, 1)[0]
        for _ in range(5):
            run_linear_agent(agent, theta, rng.integers(1, 90), rng)
            belief = agent.belief
            exact, monte_carlo = (
                reference.assess_linear_draws(
                    belief.actions, sample_parameters(belief, rng, draw_count)
                )["variance"]
                for draw_count in (300_000, 10_000)
            )
            gains = np.array([belief.assess().gain, monte_carlo])
            errors.append(np.abs(gains - exact).max(1) / (exact.max() or np.nan))
    assessment_error, monte_carlo_error = np.nanmedian(errors, axis=0)
    assert assessment_error < monte_carlo_error


@given(generators)
def test_independent_features_match_independent_arms(rng):
    arm_count = rng.integers(2, 7)
    mean, variance, noise = rng.normal(size=arm_count), *rng.uniform(0.2, 2, (2, arm_count))
    assessment = ids.LinearGaussian(np.eye(arm_count), mean, np.diag(variance), noise).assess()
    expected = reference.assess_gaussian(mean, variance)
    assert_near(assessment.gain, expected["variance"] / noise, 0.06)
    assert_near(assessment.regret, expected["regret"], 0.02)
    assert_near(assessment.p_best, expected["p_best"], 0.03)


@pytest.mark.parametrize("margin", [5.2, 7, 10])
def test_gain_stays_accurate_when_posterior_is_concentrated(margin):
    variance = np.array([0.3, 0.7, 0.7, 0.5, 0.9, 0.6])
    mean = np.append(0, -margin * np.sqrt(variance[0] + variance[1:]))
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    belief = ids.LinearGaussian(
        rotation.T, rotation @ mean, rotation @ np.diag(variance) @ rotation.T
    )
    exact = reference.assess_gaussian(mean, variance)
    assert exact["p_best"][1:].sum() < 1e-6
    if margin < 10:  # at 10 the reference cannot resolve the gain of the greedy action
        np.testing.assert_allclose(belief.assess().gain, exact["variance"], rtol=0.25)
    assert belief.assess().regret[0] == pytest.approx(exact["regret"][0], rel=0.25)
    assert belief.assess().gain.min() > 0


def test_update_matches_bayes_rule():
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(6, 4))
    factor = rng.normal(size=(4, 4))
    noise = rng.uniform(1, 2, 6)
    agent = ids.Agent(
        ids.LinearGaussian(actions, np.ones(4), factor @ factor.T, noise), ids.IDS(), seed=0
    )
    arms = rng.integers(6, size=30)
    outcomes = rng.normal(size=30)
    agent.observe(arms, outcomes)
    weighted = actions[arms].T / noise[arms]
    prior_precision = np.linalg.inv(factor @ factor.T)
    covariance = np.linalg.inv(prior_precision + weighted @ actions[arms])
    assert_near(agent.belief.covariance, covariance, 1e-9)
    assert_near(
        agent.belief.mean, covariance @ (prior_precision.sum(1) + weighted @ outcomes), 1e-9
    )


@pytest.mark.parametrize("policy", [ids.IDS(), ids.Thompson()])
def test_posterior_is_stable_with_nearly_equal_actions_and_low_noise(policy):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=5) + rng.uniform(0, 1e-9, (20, 5))
    agent = ids.Agent(ids.LinearGaussian(actions, np.zeros(5), np.eye(5), 1e-12), policy, seed=0)
    run_linear_agent(agent, rng.normal(size=5), 5000, rng)
    assert np.isfinite(agent.belief.assess()).all()
    assert np.linalg.eigvalsh(agent.belief.covariance).min() > -1e-15
    assert agent.act().probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize(("k", "d"), [(3, 7), (7, 3)])
def test_ids_finds_optimal_action_at_last_index(k, d):
    actions = np.random.default_rng(0).normal(size=(k, d))
    actions /= np.linalg.norm(actions, axis=1, keepdims=True)
    belief = ids.LinearGaussian(actions, np.zeros(d), np.eye(d), 0.1)
    result = ids.simulate(belief, ids.IDS(), 1000, 20, truth=2 * actions[-1])
    assert np.median(result.regret - result.until(900).regret) < 0.1

"""Pending actions: their counts, their effect on IDS, and batches of decisions."""

import copy

import numpy as np
import pytest
from cases import BELIEFS, parametrize_beliefs, parametrize_policies, run_agent

import infodirected as ids

UNDISCOUNTED = ids.IDS(discount_pending=False)


@parametrize_beliefs
def test_discount_has_no_effect_with_nothing_pending(belief):
    agent, reference = (ids.Agent(belief, policy, 0) for policy in (ids.IDS(), UNDISCOUNTED))
    for round_index in range(30):
        actual, expected = agent.act(), reference.act()
        assert (actual.action, actual.ratio) == (expected.action, expected.ratio)
        np.testing.assert_array_equal(actual.probabilities, expected.probabilities)
        np.testing.assert_array_equal(actual.gain, expected.gain)
        for each in agent, reference:
            each.observe(actual.action, round_index % 3 == 0)


@pytest.mark.parametrize("schedule", [{"batch_size": 10_000}, {"delay": 10_000}], ids=str)
def test_ids_beats_thompson_on_rare_conversions_with_late_outcomes(schedule):
    prior = ids.BetaBernoulli(np.ones(80), np.ones(80))
    differences = []
    for seed, truth in enumerate(np.random.default_rng(0).beta(2, 520, (2, 80))):
        actual, baseline = (
            ids.simulate(prior, policy, 100_000, 1, seed, 1, truth=truth, **schedule).mean
            for policy in (ids.IDS(), ids.Thompson())
        )
        differences.append(actual - baseline)
    assert np.mean(differences) < 0


def test_batch_is_spread_over_arms_with_similar_posteriors():
    prior = ids.BetaBernoulli(np.linspace(2, 2.2, 10), np.full(10, 100))
    actions = ids.Agent(prior, ids.IDS(), 0).select_actions(10_000).actions
    assert np.bincount(actions, minlength=10).min() > 100


@pytest.mark.parametrize("name", BELIEFS)
def test_ids_finds_best_action_when_half_of_outcomes_never_arrive(name):
    belief, truth = BELIEFS[name]
    means = belief.compute_true_means(truth)
    rng = np.random.default_rng(0)
    agent = ids.Agent(belief, ids.IDS(), 0)
    actions = []
    for round_index in range(600):
        action = agent.act().action
        actions.append(action)
        if round_index % 2:
            is_binary = name in ("beta", "finite")
            mean = means[action]
            agent.observe(action, rng.random() < mean if is_binary else rng.normal(mean))
    assert agent.pending_counts.sum() == 300
    assert np.mean(np.equal(actions[-100:], 2)) > 0.9


@parametrize_beliefs
def test_cancel_action_undoes_previews(belief):
    agent, reference = (ids.Agent(belief, policy, 0) for policy in (ids.IDS(), UNDISCOUNTED))
    previews = [agent.act().action for _ in range(100)]
    np.testing.assert_array_equal(agent.pending_counts, np.bincount(previews, minlength=3))
    agent.cancel_action(previews[0])
    agent.cancel_action(previews[1:])
    assert not agent.pending_counts.any()
    agent.cancel_action([0, 1, 2])
    assert not agent.pending_counts.any()
    # Sampled beliefs are at another position of their stream, so their gains differ slightly.
    actual, expected = (
        np.mean([preview_decision(each).gain for _ in range(20)], axis=0)
        for each in (agent, reference)
    )
    np.testing.assert_allclose(actual, expected, rtol=0.3)


def preview_decision(agent):
    """Return the agent's next decision, and cancel its action."""
    decision = agent.act()
    agent.cancel_action(decision.action)
    return decision


def test_ids_finds_best_arm_after_uncanceled_previews():
    belief, rates = BELIEFS["beta"]
    agent = ids.Agent(belief, ids.IDS(), 0)
    for _ in range(1000):
        agent.act()
    rng = np.random.default_rng(0)
    for _ in range(200):
        action = agent.act().action
        agent.observe(action, rng.random() < rates[action])
    assert agent.act().probabilities[2] > 0.9


@parametrize_beliefs
def test_outcomes_settle_pending_actions_down_to_zero(belief):
    agent = ids.Agent(belief, ids.IDS(), 0)
    agent.select_actions(5, available=[1])
    agent.observe([0, 1], [1, 0])
    assert agent.pending_counts.tolist() == [0, 4, 0]
    agent.revise_outcome(1, 0, 1)
    agent.observe(1, 0, repeat_count=3)
    assert agent.pending_counts.tolist() == [0, 1, 0]
    agent.observe(1, 0, repeat_count=3)
    assert agent.pending_counts.tolist() == [0, 0, 0]


def measure_factors(belief, pending_actions, features=None):
    """Return the ratio of discounted to undiscounted gain, with `pending_actions` pending."""
    gains = []
    for policy in ids.IDS(), UNDISCOUNTED:
        agent = ids.Agent(belief, policy, 0)
        for action in pending_actions:
            agent.act(available=[action])
        gains.append(agent.act(features=features).gain)
    return gains[0] / gains[1]


@pytest.mark.parametrize(
    ("belief", "posterior_counts"),
    [
        (ids.BetaBernoulli([1, 2, 3], [2, 3, 4]), [3, 5, 7]),
        (ids.Gaussian([0, 0.1, 0.2], [1, 2, 4], [3, 1, 2]), [3, 0.5, 0.5]),
    ],
)
def test_arm_factors_match_literal_formula(belief, posterior_counts):
    expected = 1 / (1 + np.array([3, 0, 1]) / posterior_counts) ** 2
    np.testing.assert_allclose(measure_factors(belief, [0, 0, 2, 0]), expected, rtol=1e-9)


@pytest.mark.parametrize("case", ["fixed", "unequal_noise", "round_features"])
def test_linear_factors_match_literal_covariance(case):
    rng = np.random.default_rng(0)
    actions, root = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    covariance = root @ root.T + np.eye(3)
    noise = np.linspace(1, 3, 5) if case == "unequal_noise" else np.full(5, 2.0)
    features = rng.normal(size=(7, 3)) if case == "round_features" else None
    pending = [0, 3, 3, 4]
    rows = actions[pending]
    future = np.linalg.inv(np.linalg.inv(covariance) + rows.T / noise[pending] @ rows)
    table = actions if features is None else features
    expected = (np.diag(table @ future @ table.T) / np.diag(table @ covariance @ table.T)) ** 2
    belief = ids.LinearGaussian(actions, np.zeros(3), covariance, noise)
    np.testing.assert_allclose(measure_factors(belief, pending, features), expected, rtol=1e-5)


@parametrize_beliefs
def test_pending_action_reduces_its_own_gain_most(belief):
    factors = measure_factors(belief, [1] * 10)
    assert factors.argmin() == 1
    assert 0 < factors[1] < 0.5
    assert factors.max() <= 1 + 1e-9


@parametrize_beliefs
@parametrize_policies
def test_batch_frequencies_match_rows_of_probabilities(belief, policy):
    agent = ids.Agent(belief, policy, 0)
    agent.observe([0, 1, 2], [1, 0, 1])
    batch = agent.select_actions(5000)  # more than one kernel call
    probabilities = batch.probabilities
    counts = np.bincount(batch.actions, minlength=3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(agent.pending_counts, counts)
    assert (probabilities[np.arange(5000), batch.actions] > 0).all()
    deviations = np.sqrt((probabilities * (1 - probabilities)).sum(axis=0))
    assert (np.abs(counts - probabilities.sum(axis=0)) <= 4 * deviations + 1).all()


@pytest.mark.parametrize("name", ["beta", "gaussian", "finite", "finite_linear"])
@parametrize_policies
def test_batch_matches_repeated_act_for_exact_beliefs(name, policy):
    agent = ids.Agent(BELIEFS[name][0], policy, 0)
    run_agent(agent, range(6))
    reference = copy.copy(agent)
    batch = agent.select_actions(200)
    for action, probabilities in zip(batch.actions, batch.probabilities, strict=True):
        expected = copy.copy(reference).act().probabilities
        np.testing.assert_allclose(probabilities, expected, atol=1e-4)
        reference.act(available=[action])


@parametrize_policies
def test_batch_uses_features_of_each_decision(policy):
    belief = ids.LinearGaussian(np.eye(2), [1, 0], 1e-8 * np.eye(2), 1.0)
    tables = np.random.default_rng(0).normal(size=(150, 4, 2))
    batch = ids.Agent(belief, policy, 0).select_actions(150, tables)
    np.testing.assert_array_equal(batch.actions, tables[:, :, 0].argmax(axis=1))


def test_cancel_action_under_graph_removes_each_observed_arm():
    belief = ids.LinearGaussian(np.eye(2), [0, 0], np.eye(2), 1)
    agents = [ids.Agent(belief, ids.IDS(), 0, graph=np.eye(2) + np.eye(2, k=1)) for _ in range(2)]
    for agent in *agents, agents[0]:
        agent.act([0])
    agents[0].cancel_action(0)
    np.testing.assert_allclose(agents[0].act().gain, agents[1].act().gain)

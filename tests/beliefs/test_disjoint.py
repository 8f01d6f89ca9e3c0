"""Beliefs that take one context, through every interface, and `DisjointLinear`'s posterior."""

import copy

import numpy as np
import pytest
from cases import assert_near, generators
from hypothesis import given
from scipy import linalg

import infodirected as ids

BELIEF_BUILDERS = {
    "linear": lambda: ids.DisjointLinear(3, [0, 0], np.eye(2)),
    "logistic": lambda: ids.DisjointLogistic(3, [0, 0], 4 * np.eye(2)),
    "neural": lambda: ids.NeuralEnsemble(3, 2, learning_rate=0.01, memory_size=500),
}
parametrize_names = pytest.mark.parametrize("name", BELIEF_BUILDERS)


def sample_log(rng, row_count, action_count=3, feature_count=2):
    contexts = rng.normal(size=(row_count, feature_count))
    return rng.integers(action_count, size=row_count), rng.normal(size=row_count), contexts


def compute_posterior(actions, outcomes, contexts, noise_variances):
    identity = np.eye(contexts.shape[1])
    for action, variance in enumerate(noise_variances):
        rows = contexts[actions == action]
        covariance = linalg.inv(identity + rows.T @ rows / variance)
        yield covariance @ rows.T @ outcomes[actions == action] / variance, covariance


@given(generators)
def test_posterior_and_assessment_match_reference(rng):
    actions, outcomes, contexts = sample_log(rng, 30)
    noise_variances = rng.uniform(0.2, 3, 3)
    agent = ids.Agent(ids.DisjointLinear(3, [0, 0], np.eye(2), noise_variances), ids.IDS(), 0)
    agent.observe(actions, outcomes, contexts)
    means, covariances = map(
        np.array, zip(*compute_posterior(actions, outcomes, contexts, noise_variances), strict=True)
    )
    assert_near(agent.belief.mean, means, 1e-9)
    assert_near(agent.belief.covariance, covariances, 1e-9)
    context = rng.normal(size=2)
    scores = ids.Gaussian(means @ context, covariances @ context @ context, noise_variances)
    for actual, expected in zip(agent.belief.assess_context(context), scores.assess(), strict=True):
        assert_near(actual, expected, 1e-4)
    assert_near(agent.act(features=context).gain, scores.assess().gain, 1e-4)


def test_estimated_noise_is_per_action_and_independent_of_order():
    rng = np.random.default_rng(0)
    actions, outcomes, contexts = sample_log(rng, 900)
    outcomes *= np.array([0, 1, 10])[actions]
    agents = [ids.Agent(BELIEF_BUILDERS["linear"](), ids.IDS(), 0) for _ in range(2)]
    agents[0].observe(actions, outcomes, contexts)
    for row in rng.permutation(900):
        agents[1].observe(actions[row], outcomes[row], contexts[row])
    pooled, _, own = variances = agents[0].belief.noise_variance
    assert pooled == pytest.approx(outcomes.var(), rel=0.02)
    assert own == pytest.approx(outcomes[actions == 2].var(), rel=0.02)
    expected = [mean for mean, _ in compute_posterior(actions, outcomes, contexts, variances)]
    for agent in agents:
        assert_near(agent.belief.mean, expected, 1e-9)


def test_one_large_outcome_keeps_its_noise_estimate_with_many_features():
    agent = ids.Agent(ids.DisjointLinear(2, np.zeros(100), np.eye(100)), ids.IDS(), 0)
    agent.observe(1, -40, np.full(100, 0.1))
    agent.observe([0] * 200, [0] * 200, np.random.default_rng(0).normal(size=(200, 100)))
    assert agent.belief.noise_variance[1] == pytest.approx(1600)


def test_pending_discount_matches_the_conditioned_covariance():
    contexts = np.random.default_rng(0).normal(size=(41, 2))
    belief = ids.DisjointLinear(3, [[0, 1], [1, 0], [0, 0]], np.eye(2), [1, 2, 3])
    batch_agent, agent = (ids.Agent(belief, ids.IDS(), 0) for _ in range(2))
    batch = batch_agent.select_actions(40, contexts[:40])
    decisions = [agent.act(features=context) for context in contexts]
    assert_near(batch.probabilities, [d.probabilities for d in decisions[:40]], 1e-6)
    context = contexts[40]
    posterior = compute_posterior(batch.actions, np.zeros(40), contexts[:40], [1, 2, 3])
    ratios = np.array([context @ matrix @ context / (context @ context) for _, matrix in posterior])
    assert_near(decisions[40].gain, belief.assess_context(context).gain * ratios**2, 1e-6)

    # The cached covariances must follow outcomes and cancellations too.
    for row in range(20):
        action = decisions[row].action
        if row % 2:
            agent.observe(action, 0.5, contexts[row])
        else:
            agent.cancel_action(action, contexts[row])
        expected = copy.deepcopy(agent).act(features=contexts[row + 1]).gain
        assert_near(agent.act(features=contexts[row + 1]).gain, expected, 1e-6)


@pytest.mark.parametrize("name", ["linear", "logistic"])
@pytest.mark.parametrize("context", [[0, 0], [1e-200, 0], [1e30, 1]])
def test_degenerate_context_gives_a_distribution(name, context):
    agent = ids.Agent(BELIEF_BUILDERS[name](), ids.ContextualIDS(), 0)
    for outcome in 0, 1, 0, 1:
        decision = agent.act(features=context if outcome else [1, 2])
        assert decision.probabilities.sum() == pytest.approx(1)
        assert np.isfinite(decision.gain).all()
        agent.observe(decision.action, outcome, context)
    assert np.isfinite(agent.belief.mean).all()


@parametrize_names
def test_policies_learn_a_data_set(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    contexts = np.array([[2, 0], [-1, 2], [-1, -2]])[labels] + 0.3 * rng.normal(size=(300, 2))
    dataset = ids.environments.Dataset(contexts, np.eye(3)[labels])
    for policy in ids.IDS(), ids.ContextualIDS(), ids.Thompson(), ids.TSUCB(), ids.GPUCB(0.9):
        result = ids.simulate(BELIEF_BUILDERS[name](), policy, 300, 2, environment=dataset)
        assert result.mean - result.until(210).mean < 10  # a uniform policy has regret 60


@parametrize_names
def test_trials_do_not_depend_on_workers_or_recording(name):
    rng = np.random.default_rng(0)
    dataset = ids.environments.Dataset(rng.normal(size=(50, 2)), rng.random((50, 3)) < 0.5)
    options = {"horizon": 40, "trials": 3, "environment": dataset, "batch_size": 3}
    belief = BELIEF_BUILDERS[name]()
    expected = ids.simulate(belief, ids.IDS(), workers=1, **options)
    actual = ids.simulate(belief, ids.IDS(), record=True, **options | {"trials": 2})
    np.testing.assert_array_equal(actual.curves, expected.curves[:2])


@parametrize_names
def test_saved_agent_resumes(name, tmp_path):
    contexts = np.random.default_rng(0).normal(size=(30, 2))
    agent = ids.Agent(BELIEF_BUILDERS[name](), ids.ContextualIDS(), 0)
    actions = agent.select_actions(20, contexts[:20], available=[0, 2]).actions
    agent.observe(actions[:10], np.arange(10) % 2, contexts[:10])
    agent.observe([0, 1], [1, 0], contexts[0], repeat_count=[2, 3])
    if name == "linear":
        agent.revise_outcome(1, 0, 1, contexts[0])
    if name != "neural":
        assert agent.add_action([0, 0], np.eye(2)) == 3
    agent.save(tmp_path / "agent")
    loaded = ids.Agent.load(tmp_path / "agent")
    for context in contexts[20:]:
        actual, expected = loaded.act(features=context), agent.act(features=context)
        assert actual.action == expected.action
        assert_near(actual.gain, expected.gain, 1e-6)
        for each in loaded, agent:
            each.observe(actual.action, context[0] > 0, context)


@pytest.mark.parametrize("name", ["linear", "logistic"])
def test_forgetting_follows_a_change(name):
    agent = ids.Agent(BELIEF_BUILDERS[name](), ids.Greedy(), 0, forgetting_factor=0.95)
    for best_action in 0, 1:
        for _ in range(200 if best_action == 0 else 60):
            agent.observe([0, 1], [best_action == 0, best_action == 1], [1, 0])
        assert agent.act([0, 1], features=[1, 0]).action == best_action


@parametrize_names
def test_invalid_input_names_its_cause_and_changes_nothing(name):
    belief = BELIEF_BUILDERS[name]()
    agent = ids.Agent(belief, ids.IDS(), 0)
    calls = {
        "needs a context of length 2": agent.act,
        "assess_context": belief.assess,
        "environment=": lambda: ids.simulate(belief, ids.IDS(), 5, 1),
        "features must have shape": lambda: agent.act(features=np.eye(2)),
        "finite": lambda: agent.act(features=np.array([np.nan, 0])),
        "features is missing": lambda: agent.observe(0, 1),
        "action must": lambda: agent.observe(3, 1, [1, 0]),
        "features must": lambda: agent.observe([0, 1], [1, 1], np.ones((3, 2))),
        "contexts or a graph": lambda: ids.Agent(belief, ids.IDS(), graph=np.eye(3)),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert "observed=0" in repr(agent)
    assert not agent.pending_counts.any()


@pytest.mark.parametrize("forgetting_factor", [1, 0.9])
def test_cached_loadings_match_those_of_new_agent(forgetting_factor):
    belief = ids.DisjointLinear(3, np.zeros(6), np.eye(6))
    agent = ids.Agent(belief, ids.ContextualIDS(), 0, recent=4, forgetting_factor=forgetting_factor)
    rng = np.random.default_rng(1)
    contexts = rng.normal(size=(6, 6))
    for context in rng.choice(contexts, 40):
        expected = copy.deepcopy(agent).act(features=context)
        decision = agent.act(features=context)
        np.testing.assert_allclose(decision.gain, expected.gain, rtol=1e-9)
        agent.observe(decision.action, rng.normal(), context)


def test_target_rows_match_target_matrix():
    belief = ids.DisjointLinear(3, np.zeros(6), np.eye(6), 1)
    agents = [ids.Agent(belief, ids.ContextualIDS(), 0, recent=recent) for recent in (5, 6)]
    rng = np.random.default_rng(1)
    for context in rng.normal(size=(5, 6)):
        row_decision, matrix_decision = (agent.act(features=context) for agent in agents)
        np.testing.assert_allclose(row_decision.gain, matrix_decision.gain, rtol=1e-9)
        for agent in agents:
            agent.observe(row_decision.action, context[0], context)

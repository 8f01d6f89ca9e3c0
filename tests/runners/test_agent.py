import numpy as np
import pytest
from cases import BELIEFS, assert_near, parametrize_beliefs, parametrize_policies, run_agent
from scipy import stats

import infodirected as ids


@pytest.mark.parametrize("name", ["beta", "gaussian", "linear", "finite", "finite_linear"])
@parametrize_policies
def test_action_frequencies_match_reported_probabilities(name, policy):
    agent = ids.Agent(BELIEFS[name][0], policy, seed=0)
    agent.observe([0, 0, 0, 1, 2], [1, 1, 0, 0, 0])
    decisions = [agent.act() for _ in range(10_000)]
    # Pending actions change the probabilities; the binomial at their mean bounds the variance.
    probabilities = np.mean([decision.probabilities for decision in decisions], axis=0).clip(0, 1)
    counts = np.bincount([decision.action for decision in decisions], minlength=3)
    assert (
        np.abs(counts - 10_000 * probabilities) <= 4.5 * stats.binom.std(10_000, probabilities) + 10
    ).all()


@parametrize_beliefs
def test_observe_is_invariant_to_batching_and_order(belief):
    sequential = ids.Agent(belief, ids.IDS(), seed=0)
    batched = ids.Agent(belief, ids.IDS(), seed=0)
    actions = [0, 2, 2, 1, 0]
    outcomes = [1, 0, 1, 1.0, True]
    for row in zip(actions, outcomes, strict=True):
        sequential.observe(*row)
    batched.observe(actions[::-1], outcomes[::-1])
    batched.observe([], [])
    assert_near(batched.belief.assess().regret, sequential.belief.assess().regret, 1e-3)


@parametrize_beliefs
@pytest.mark.parametrize("batch", [([0, 3], [1, 1]), ([0, 1], [1, np.nan]), ([0, 1], [1])])
def test_observe_rejects_batch_with_invalid_row(belief, batch):
    agent = ids.Agent(belief, ids.IDS(), seed=0)
    with pytest.raises(ValueError, match=r"action|outcome"):
        agent.observe(*batch)
    assert run_agent(agent, range(9)) == run_agent(ids.Agent(belief, ids.IDS(), 0), range(9))


def test_observe_rolls_back_batch_with_zero_likelihood():
    agent = ids.Agent(ids.problems.revealing(3), ids.IDS(), seed=0)
    with pytest.raises(ValueError, match="impossible"):
        agent.observe([0, 1], [1, 1])
    np.testing.assert_allclose(agent.belief.posterior, 1 / 3)


RATES = np.array([[0.9, 0.5, 0.2], [0.8, 0.1, 0.6]])
THETAS = np.array([[3, 1, 0], [3, 0, 2]])


@pytest.mark.parametrize(
    "build_belief",
    [
        lambda arms: ids.BetaBernoulli(np.array([900, 2, 3])[arms], np.array([9, 5, 4])[arms]),
        lambda arms: ids.Gaussian(np.array([9, 0, 1])[arms], np.array([1, 2, 3])[arms], 1),
        lambda arms: ids.LinearGaussian(np.eye(3)[arms], [9, 0, 1], np.eye(3) + 1, 1),
        lambda arms: ids.problems.bandit([0.3, 0.7], RATES[:, arms]),
        lambda arms: ids.FiniteLinear([0.3, 0.7], THETAS, np.eye(3)[arms], 1),
    ],
)
def test_available_matches_belief_without_excluded_arm(build_belief):
    full_belief = build_belief([0, 1, 2])
    expected = build_belief([1, 2]).assess()
    assert_near(full_belief.assess(available=[1, 2]), np.array(expected), 1e-6)
    agent = ids.Agent(full_belief, ids.IDS("variance"), seed=0)
    decision = agent.act(available=[2, 1])
    assert decision.probabilities[0] == 0
    assert_near(decision.gain[1:], expected.gain, 1e-6)
    assert agent.act().probabilities[0] > 0.9


def test_agents_do_not_alias_prior_arrays():
    counts = np.ones(2, int)
    first, second = (
        ids.Agent(ids.BetaBernoulli(counts, counts), ids.IDS(), seed=0) for _ in range(2)
    )
    first.observe(0, 1)
    assert (list(first.belief.a), list(first.belief.b)) == ([2, 1], [1, 1])
    assert list(counts) == list(second.belief.a) == [1, 1]


def test_per_round_features_update_shared_posterior(tmp_path):
    agent = ids.Agent(ids.LinearGaussian([[0, 0]], [0, 0], np.eye(2), 1), ids.ContextualIDS(), 0)
    features = [[1, 0], [0, 2], [1, 1]]
    assert agent.act(features=features, available=[0, 2]).probabilities[1] == 0
    with pytest.raises(ValueError, match="features is missing"):
        agent.observe(1, 5.0)
    agent.observe(1, 5.0, features)
    np.testing.assert_allclose(agent.belief.mean, [0, 2], atol=1e-12)
    agent.save(tmp_path / "agent")
    next_round = {"features": [[1, 0.1], [-1, 0.2]]}
    assert repr(ids.Agent.load(tmp_path / "agent").act(**next_round)) == repr(
        agent.act(**next_round)
    )


def test_ratio_from_recent_contexts_converges_to_exact_ratio():
    rng = np.random.default_rng(0)
    weights = [0.4, 0.3, 0.2, 0.1]
    context_features = rng.normal(size=(4, 6, 3)) * np.array([0.3, 1, 2, 4])[:, None, None]
    belief = ids.LinearGaussian(context_features.reshape(-1, 3), [1, 0.5, 0], 0.3 * np.eye(3))
    contexts = ids.Contexts(np.arange(24).reshape(4, 6), weights)
    policy = ids.ContextualIDS(discount_pending=False)
    exact = ids.Agent(belief, policy, seed=0, contexts=contexts)
    errors = []
    for recent in 4, 400:
        agent = ids.Agent(belief, policy, seed=0, recent=recent)
        ratios = [
            agent.act(features=context_features[context]).ratio
            for context in rng.choice(4, 900, p=weights)
        ]
        errors.append(np.abs(np.array(ratios[400:]) / exact.act(context=0).ratio - 1).mean())
    assert errors[1] < errors[0] / 5  # sampling error decreases by a factor of 10
    # If the recent context frequencies equal the weights, the policy equals the exact one.
    agent = ids.Agent(belief, policy, seed=0, recent=10)
    for t, context in enumerate([0, 1, 2, 3, 0, 1, 2, 0, 1, 0] * 2):
        probabilities = agent.act(features=context_features[context]).probabilities
        if t >= 10:
            assert_near(
                probabilities,
                exact.act(context=context).probabilities[contexts.offers[context]],
                1e-6,
            )


def test_agent_and_decision_repr():
    agent = ids.Agent(ids.BetaBernoulli([1, 2], [3, 4]), ids.Thompson(), seed=0)
    assert repr(agent) == "Agent(BetaBernoulli(a=[1., 2.], b=[3., 4.]), Thompson(), observed=0)"
    assert repr(agent.act()).endswith("probabilities=[0.357, 0.643])")


@pytest.mark.parametrize("name", BELIEFS)
@pytest.mark.parametrize(
    ("row", "parameter_name"),
    [
        *(((action, 1), "action") for action in (-1, 3, 1.5, np.nan, None, "0")),
        *(((0, outcome), "outcome") for outcome in (np.nan, np.inf, None, "1")),
    ],
    ids=str,
)
def test_invalid_observation_leaves_agent_unchanged(name, row, parameter_name):
    agent = ids.Agent(BELIEFS[name][0], ids.IDS(), seed=0)
    before = repr(agent)
    with pytest.raises(ValueError, match=parameter_name):
        agent.observe(*row)
    assert repr(agent) == before


@pytest.mark.parametrize("outcome", [0.5, 2, -1])
@pytest.mark.parametrize("name", ["beta", "finite"])
def test_observe_rejects_outcome_outside_support(name, outcome):
    with pytest.raises(ValueError, match="outcome"):
        ids.Agent(BELIEFS[name][0], ids.IDS(), seed=0).observe(0, outcome)

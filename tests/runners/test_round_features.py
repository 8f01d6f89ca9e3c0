"""Rounds of an `Agent` that bring their own features or their own available actions."""

import numpy as np
import pytest
from cases import assert_near
from user_classes import REGRESSIONS, TableEnvironment, sample_normal_features

import infodirected as ids

ARM_COUNT = 12
CONTEXTS = ids.Contexts([range(8), range(3, 12), range(0, 12, 2)])


def build_belief(name, rng):
    actions = rng.normal(size=(ARM_COUNT, 3))
    prior = rng.dirichlet(np.ones(20))
    match name:
        case "beta":
            return ids.BetaBernoulli(*rng.uniform(1, 9, (2, ARM_COUNT)))
        case "beta_mixed_widths":
            sizes = 10 ** rng.uniform(0.5, 5, ARM_COUNT)
            rates = rng.uniform(0.2, 0.8, ARM_COUNT)
            return ids.BetaBernoulli(sizes * rates, sizes * (1 - rates))
        case "gaussian":
            return ids.Gaussian(actions[:, 0], rng.uniform(0.1, 3, ARM_COUNT), noise_variance=4.0)
        case "finite":  # the rates are rounded, so that actions tie
            return ids.problems.bandit(prior, rng.integers(3, 8, (20, ARM_COUNT)) / 10)
        case "finite_linear":
            hypotheses = rng.integers(-1, 2, (20, 3))
            return ids.FiniteLinear(prior, hypotheses, actions.round(), noise_variance=25.0)
        case "linear":
            return ids.LinearGaussian(actions, np.zeros(3), np.eye(3), noise_variance=4.0)


def sample_subset(rng, actions):
    return np.sort(rng.choice(actions, rng.integers(1, len(actions) + 1), replace=False))


EXACT_BELIEFS = ["beta", "beta_mixed_widths", "gaussian", "finite", "finite_linear", "linear"]


@pytest.mark.parametrize("name", EXACT_BELIEFS)
@pytest.mark.parametrize("contexts", [None, CONTEXTS], ids=["one_context", "contexts"])
@pytest.mark.parametrize("has_graph", [False, True], ids=["bandit", "graph"])
def test_changing_available_matches_new_agent_and_assess(name, contexts, has_graph):
    rng = np.random.default_rng(0)
    graph = rng.random((ARM_COUNT, ARM_COUNT)) < 0.2 if has_graph else None
    policy = ids.IDS("variance", discount_pending=False)  # observed neighbors are never reported
    agent = ids.Agent(build_belief(name, rng), policy, seed=0, contexts=contexts, graph=graph)
    for t in range(60):
        context = contexts and int(rng.integers(3))
        offered = np.arange(ARM_COUNT) if contexts is None else contexts.offers[context]
        available = None
        if t % 4:
            offered = sample_subset(rng, offered)
            available = rng.permutation(offered)
        decision = agent.act(available, context)
        expected = agent.belief.assess(available=offered)
        if has_graph:  # observed arms that are unavailable have a gain too
            options = {"contexts": ids.Contexts([offered]), "graph": graph}
            fixed = ids.Agent(agent.belief, policy, seed=0, **options).act(context=0)
            expected = expected._replace(gain=fixed.gain[offered])
        # The grids differ, so quadratures agree to 0.1% of the largest value, above a noise floor.
        for field in "regret", "gain":
            values = getattr(expected, field)
            tolerance = 1e-3 * values.max() + 1e-12
            np.testing.assert_allclose(getattr(decision, field)[offered], values, atol=tolerance)
        assert np.isnan(np.delete(decision.regret, offered)).all()
        assert decision.probabilities[offered].sum() == pytest.approx(1)
        agent.observe(decision.action, int(rng.integers(2)))


@pytest.mark.parametrize("name", ["beta", "finite"])
def test_changing_available_matches_assess_for_kl_gain(name):
    rng = np.random.default_rng(0)
    agent = ids.Agent(build_belief(name, rng), ids.IDS("kl"), seed=0)
    for _ in range(40):
        offered = sample_subset(rng, np.arange(ARM_COUNT))
        decision = agent.act(offered)
        assert_near(decision.gain[offered], agent.belief.assess("kl", offered).gain, 1e-3)
        agent.observe(decision.action, int(rng.integers(2)))


@pytest.mark.parametrize("name", EXACT_BELIEFS)
def test_available_does_not_affect_later_rounds_of_contextual_ids(name):
    rng = np.random.default_rng(0)
    options = {"seed": 0, "contexts": CONTEXTS}
    agent = ids.Agent(build_belief(name, rng), ids.ContextualIDS(), **options)
    for t in range(12):
        restricted = agent.act(sample_subset(rng, CONTEXTS.offers[t % 3]), t % 3)
        agent.observe(restricted.action, t % 2)
        expected = ids.Agent(agent.belief, ids.ContextualIDS(), **options).act(context=t % 2)
        decision = agent.act(context=t % 2)
        assert decision.ratio == pytest.approx(expected.ratio, rel=2e-3)
        agent.observe(decision.action, t % 2)


@pytest.mark.parametrize("name", ["sparse", "user_plain", "user_compiled"])
def test_sampled_beliefs_follow_changing_features_and_available(name):
    # With inclusion near 1, each has the prior N(0, I), as the reference does.
    belief = REGRESSIONS[name]
    if name == "sparse":
        belief = ids.SparseLinear(belief.actions, 1 - 1e-9, noise_variance=1.0, sweeps=2500)
    else:
        belief = belief._replace(draws=20_000)
    rng = np.random.default_rng(0)
    agent = ids.Agent(belief, ids.IDS(discount_pending=False), seed=0)
    for row_count in [None, None, None, 4, 9, 2, 20, 5, None]:
        features = row_count and rng.normal(size=(row_count, 2))
        table = belief.actions if features is None else features
        offered = sample_subset(rng, np.arange(len(table)))
        decision = agent.act(offered, features=features)
        reference = ids.LinearGaussian(table, [0, 0], np.eye(2), noise_variance=1.0)
        expected = reference.assess(available=offered)
        assert_near(decision.regret[offered], expected.regret, 0.06)
        assert_near(decision.gain[offered], expected.gain, 0.06)


def test_linear_gaussian_follows_features_of_changing_size():
    rng = np.random.default_rng(0)
    agent = ids.Agent(REGRESSIONS["linear"], ids.IDS(), seed=0)
    precision = np.eye(2)
    response = np.zeros(2)
    for row_count in [5, 1, 40, 3, 17, 100, 2, 16]:
        features = rng.normal(size=(row_count, 2))
        covariance = np.linalg.inv(precision)
        np.testing.assert_allclose(agent.belief.covariance, covariance, atol=1e-12)
        np.testing.assert_allclose(agent.belief.mean, covariance @ response, atol=1e-12)
        expected = agent.belief.with_actions(features).assess()
        decision = agent.act(features=features)
        assert_near(decision.regret, expected.regret, 1e-6)
        assert_near(decision.gain, expected.gain, 1e-6)
        outcome = rng.normal()
        agent.observe(decision.action, outcome, features)
        precision += np.outer(features[decision.action], features[decision.action])
        response += features[decision.action] * outcome


def test_agent_and_simulate_select_equal_actions():
    rng = np.random.default_rng(0)
    features = sample_normal_features(rng, 40)
    outcomes = rng.normal(size=(40, 5))
    belief = ids.LinearGaussian([[0, 0]], [0.1, 0.2], np.eye(2), noise_variance=1.0)
    environment = TableEnvironment(outcomes, outcomes, features)
    trace = ids.simulate(belief, ids.GPUCB(), 40, 1, environment=environment, record=True).trace
    agent = ids.Agent(belief, ids.GPUCB(), seed=0)
    for row, action in enumerate(trace.action[0]):
        assert agent.act(features=features[row]).action == action
        agent.observe(action, outcomes[row, action], features[row])


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize(
    "arguments",
    [
        {"features": np.array([[0, np.nan], [1, 1]])},
        {"features": np.ones((2, 3))},
        {"features": np.ones((0, 2))},
        {"features": np.ones((2, 2)), "available": [2]},
        {"features": np.ones((2, 2)), "available": [1, 1]},
        {"features": np.ones((2, 2)), "available": [-1]},
        {"features": np.ones((2, 2)), "available": []},
    ],
    ids=["nan", "columns", "no_rows", "index", "duplicate", "negative", "empty"],
)
def test_invalid_round_leaves_agent_unchanged(name, arguments):
    rounds = sample_normal_features(np.random.default_rng(0), 2)
    agent, clone = (ids.Agent(REGRESSIONS[name], ids.ContextualIDS(), seed=0) for _ in range(2))
    agent.act(features=rounds[0])
    clone.act(features=rounds[0])
    with pytest.raises(ValueError, match=f"^{list(arguments)[-1]} must"):
        agent.act(**arguments)
    assert agent.act(features=rounds[1]).ratio == clone.act(features=rounds[1]).ratio

"""The posterior after each kind of report, against literal formulas."""

import itertools

import numpy as np
import pytest
from scipy import stats

import infodirected as ids

FEATURES = np.array([[1.0, 0], [0.3, 1], [-0.6, -0.8], [0.5, -0.5]])
HYPOTHESES = np.array([[0.5, 0], [0, 0.4], [-0.3, -0.2]])
RATES = np.array([[0.6, 0.4, 0.5, 0.3], [0.4, 0.6, 0.5, 0.7], [0.45, 0.5, 0.6, 0.5]])
LIKELIHOOD = np.stack([1 - RATES, RATES], axis=-1)
PRIOR = np.array([0.2, 0.3, 0.5])
NOISE_VARIANCE = 2.0
ACTIONS = np.array([0, 1, 2, 2, 0, 1, 2, 0])
OUTCOMES = np.array([1.0, 0, 0, 1, 1, 0, 0, 0])

BUILDERS = {
    "beta": lambda count: ids.BetaBernoulli([2] * count, [3] * count),
    "gaussian": lambda count: ids.Gaussian([0.5] * count, 3, NOISE_VARIANCE),
    "linear": lambda count: ids.LinearGaussian(
        FEATURES[:count], [0.5, 0.5], 3 * np.eye(2), NOISE_VARIANCE
    ),
    "sparse": lambda count: ids.SparseLinear(FEATURES[:count], 0.4, 3, NOISE_VARIANCE),
    "finite": lambda count: ids.Finite(PRIOR, LIKELIHOOD[:, :count], [[0, 1]] * count),
    "finite_linear": lambda count: ids.FiniteLinear(
        PRIOR, HYPOTHESES, FEATURES[:count], NOISE_VARIANCE
    ),
}
ADDED_ACTIONS = {"beta": (2, 3), "gaussian": (0.5, 3, NOISE_VARIANCE)}
ADDED_ACTIONS["finite"] = LIKELIHOOD[:, 3], [0, 1]
parametrize_names = pytest.mark.parametrize("name", BUILDERS)


def create_agent(name, **options):
    return ids.Agent(BUILDERS[name](3), ids.IDS(), 0, **options)


def assert_posterior(name, agent, actions, outcomes, weights=1.0):
    """Assert that the posterior is the prior times each likelihood to the power of its weight."""
    belief = agent.belief
    weights = np.broadcast_to(weights, len(actions))
    is_linear = name in ("linear", "sparse", "finite_linear")
    rows = (FEATURES if is_linear else np.eye(belief.action_count))[actions]
    gram = rows.T * weights @ rows / NOISE_VARIANCE
    response = rows.T @ (weights * outcomes) / NOISE_VARIANCE
    covariance = np.linalg.inv(np.eye(len(gram)) / 3 + gram)
    mean = covariance @ (0.5 / 3 + response)
    match name:
        case "beta":
            pairs = [
                (belief.a, 2 + rows.T @ (weights * outcomes)),
                (belief.b, 3 + rows.T @ (weights * (1 - outcomes))),
            ]
        case "gaussian":
            pairs = [(belief.mean, mean), (belief.variance, np.diag(covariance))]
        case "linear":
            pairs = [(belief.mean, mean), (belief.covariance, covariance)]
        case "sparse":
            pairs = [(belief.gram, gram), (belief.response, response)]
        case _:
            if name == "finite":
                terms = stats.bernoulli.logpmf(outcomes, RATES[:, actions])
            else:
                terms = stats.norm.logpdf(outcomes, HYPOTHESES @ rows.T, NOISE_VARIANCE**0.5)
            expected = PRIOR * np.exp(terms @ weights)
            pairs = [(belief.get_arguments()["prior"], expected / expected.sum())]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-12)


@parametrize_names
def test_repeat_count_weights_rows(name):
    counts = np.array([3, 0, 1, 7, 2, 5, 1, 4])
    agent = create_agent(name)
    agent.observe(ACTIONS, OUTCOMES, repeat_count=counts)
    assert_posterior(name, agent, ACTIONS, OUTCOMES, counts)
    agent.observe(ACTIONS, OUTCOMES, repeat_count=2)
    assert_posterior(name, agent, ACTIONS, OUTCOMES, counts + 2)


@parametrize_names
def test_late_conversions_give_posterior_of_final_outcomes(name):
    agent = create_agent(name)
    agent.observe(ACTIONS, np.zeros(8))
    agent.act()
    agent.revise_outcome(0, 0, 1)
    agent.revise_outcome([2, 0, 1], [0, 0, 0], [1, 1, 1])
    agent.revise_outcome(1, 1, 0)
    assert_posterior(name, agent, ACTIONS, OUTCOMES)


@pytest.mark.parametrize("name", ["beta", "gaussian", "finite", "finite_linear"])
def test_decision_reflects_revision(name):
    agent, reference = create_agent(name), create_agent(name)
    agent.observe([0, 1], [0, 0])
    agent.cancel_action(agent.act().action)
    agent.revise_outcome(0, 0, 1)
    reference.observe([0, 1], [1, 0])
    actual, expected = agent.act(), reference.act()
    np.testing.assert_allclose(actual.regret, expected.regret, rtol=1e-4)
    np.testing.assert_allclose(actual.gain, expected.gain, rtol=1e-3)


@parametrize_names
def test_revision_of_unobserved_action_is_rejected(name):
    agent = create_agent(name)
    agent.observe(0, 0)
    with pytest.raises(ValueError, match="previous_outcome"):
        agent.revise_outcome([0, 1], [0, 0], [1, 1])
    assert_posterior(name, agent, [0], np.zeros(1))


def test_revision_of_more_failures_than_observed_is_rejected():
    agent = create_agent("beta")
    agent.observe([0, 0], [0, 1])
    with pytest.raises(ValueError, match="previous_outcome"):
        agent.revise_outcome([0, 0], [0, 0], [1, 1])


@parametrize_names
@pytest.mark.parametrize("batch_size", [1, 8])
def test_forgetting_weights_outcomes_geometrically(name, batch_size):
    agent = create_agent(name, forgetting_factor=0.8)
    for rows in itertools.batched(range(8), batch_size, strict=True):
        agent.observe(ACTIONS[list(rows)], OUTCOMES[list(rows)])
    assert_posterior(name, agent, ACTIONS, OUTCOMES, 0.8 ** np.arange(8)[::-1])


@parametrize_names
def test_forgetting_gives_counted_rows_equal_weight(name):
    agent = create_agent(name, forgetting_factor=0.8)
    agent.observe(0, 1)
    agent.observe([1, 2], [0, 1], repeat_count=[2, 3])
    mean_weight = np.mean(0.8 ** np.arange(5))
    weights = [0.8**5, 2 * mean_weight, 3 * mean_weight]
    assert_posterior(name, agent, [0, 1, 2], np.array([1.0, 0, 1]), weights)


@parametrize_names
@pytest.mark.parametrize("factor", [1.0, 0.8])
def test_add_action_keeps_posterior_and_pending_counts(name, factor):
    agent = create_agent(name, forgetting_factor=factor)
    agent.observe(ACTIONS, OUTCOMES)
    agent.act(available=[1])
    assert agent.add_action(*ADDED_ACTIONS.get(name, (FEATURES[3], NOISE_VARIANCE))) == 3
    assert agent.pending_counts.tolist() == [0, 1, 0, 0]
    agent.observe(3, 1)
    weights = factor ** np.arange(9)[::-1]
    assert_posterior(name, agent, np.append(ACTIONS, 3), np.append(OUTCOMES, 1), weights)
    assert agent.act().probabilities.shape == (4,)


@parametrize_names
@pytest.mark.parametrize("arguments", [(np.nan, 1), ("a",), (1, 2, 3, 4), ([1, 2, 3],)], ids=str)
def test_invalid_added_action_leaves_agent_unchanged(name, arguments):
    agent = create_agent(name)
    agent.observe(ACTIONS, OUTCOMES)
    with pytest.raises(ValueError, match=r"must|invalid"):
        agent.add_action(*arguments)
    assert agent.act().probabilities.shape == (3,)
    assert_posterior(name, agent, ACTIONS, OUTCOMES)


@pytest.mark.parametrize("count", [-1, 0.5, np.nan, 10**30, [1, 2, 3], "2"], ids=str)
def test_invalid_repeat_count_is_rejected(count):
    with pytest.raises(ValueError, match="repeat_count"):
        create_agent("beta").observe([0, 1], [1, 0], repeat_count=count)


@pytest.mark.parametrize("factor", [0, -0.5, 1.1, np.nan, None])
def test_invalid_forgetting_factor_is_rejected(factor):
    with pytest.raises(ValueError, match="forgetting_factor"):
        create_agent("beta", forgetting_factor=factor)


@pytest.mark.parametrize("name", ["linear", "sparse"])
def test_action_features_give_one_row_for_each_outcome(name):
    agent = create_agent(name)
    rows = np.array([3, 0, 3, 1, 2, 2, 0, 3])
    agent.observe(ACTIONS, np.zeros(8), action_features=FEATURES[rows])
    agent.revise_outcome(ACTIONS, np.zeros(8), OUTCOMES, action_features=FEATURES[rows])
    assert_posterior(name, agent, rows, OUTCOMES)


@pytest.mark.parametrize("name", ["linear", "sparse"])
def test_features_with_one_row_for_each_outcome_are_rejected_if_ambiguous(name):
    agent = create_agent(name)
    actions, outcomes = np.array([1, 0, 0, 2]), OUTCOMES[:4]
    with pytest.raises(ValueError, match=r"action_features=.*features="):
        agent.observe(actions, outcomes, FEATURES)
    agent.observe(range(4), outcomes, FEATURES)  # both readings agree
    agent.observe(actions[:3], outcomes[:3], FEATURES[:3])  # the belief's action count
    agent.act(features=FEATURES)
    agent.observe(actions, outcomes, FEATURES)  # the row count that act received
    assert_posterior(
        name, agent, np.r_[0:4, actions[:3], actions], np.r_[outcomes, outcomes[:3], outcomes]
    )


@pytest.mark.parametrize("noise_variance", [1.0, None])
def test_log_of_million_rows_is_accepted(noise_variance):
    rng = np.random.default_rng(0)
    rows = rng.random((10**6, 12)) - 0.5
    outcomes = rows @ np.arange(12) + rng.normal(size=10**6)
    prior = ids.LinearGaussian(np.eye(12), np.zeros(12), np.eye(12), noise_variance)
    agent = ids.Agent(prior, ids.IDS(), 0)
    agent.observe(np.zeros(10**6, int), outcomes, action_features=rows)
    variance = agent.belief.noise_variance[0]
    expected = np.linalg.solve(variance * np.eye(12) + rows.T @ rows, rows.T @ outcomes)
    np.testing.assert_allclose(agent.belief.mean, expected, atol=1e-6)

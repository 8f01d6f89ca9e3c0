"""An omitted noise variance is estimated from outside outcomes, and is otherwise a known 1."""

import numpy as np
import pytest
from scipy import stats
from user_classes import ACTIONS

import infodirected as ids

BUILDERS = {
    "gaussian": lambda noise=None: ids.Gaussian([0, 0, 0], 1.0, noise),
    "linear": lambda noise=None: ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise),
    "sparse": lambda noise=None: ids.SparseLinear(ACTIONS, 0.5, 1.0, noise),
    "finite_linear": lambda noise=None: ids.FiniteLinear([1 / 3] * 3, ACTIONS, ACTIONS, noise),
}
parametrize_names = pytest.mark.parametrize("name", BUILDERS)


def sample_log(row_count, noise_variance):
    rng = np.random.default_rng(0)
    actions = rng.integers(3, size=row_count)
    return actions, rng.normal(ACTIONS[actions] @ ACTIONS[2], np.sqrt(noise_variance))


def fit_belief(prior, *log, **options):
    agent = ids.Agent(prior, ids.IDS(), 0)
    agent.observe(*log, **options)
    return agent.belief


def test_one_order_does_not_give_certainty():
    belief = fit_belief(
        ids.Gaussian([0, 0], 100), [0, 0, 1], [100, 0, 0], repeat_count=[1, 99, 100]
    )
    squared_deviations = 99**2 + 99
    noise = np.array([squared_deviations / 99, squared_deviations / (198 - 2)])
    variance = 1 / (1 / 100 + 100 / noise)
    expected = stats.norm.cdf(variance[0] * 100 / noise[0] / np.sqrt(variance.sum()))
    np.testing.assert_allclose(belief.noise_variance, noise)
    assert belief.assess().p_best[0] == pytest.approx(expected, abs=1e-4)


def run_revenue_test(noise_variance, seed):
    """Return whether 15,000 visitors give a wrong arm a `p_best` above 0.99, and the regret."""
    rates = np.array([0.006, 0.009, 0.0125])
    rng = np.random.default_rng(seed)
    agent = ids.Agent(ids.Gaussian([0, 0, 0], 100, noise_variance), ids.IDS(), seed)
    regret = 0.0
    for _ in range(60):
        actions = agent.select_actions(250).actions
        agent.observe(actions, (rng.random(250) < rates[actions]) * rng.exponential(116, 250))
        regret += 116 * (rates[2] - rates[actions]).sum()
    return agent.belief.assess().p_best[:2].max() > 0.99, regret


def test_revenue_without_noise_variance_is_rarely_sure_and_wrong():
    rates = np.array([0.006, 0.009, 0.0125])
    true_variance = 116**2 * rates * (2 - rates)
    estimated, known = (
        np.array([run_revenue_test(variance, seed) for seed in range(40)])
        for variance in (None, true_variance)
    )
    assert estimated[:, 0].sum() <= stats.binom.ppf(0.99, 40, 0.02)
    excess = estimated[:, 1] - 1.2 * known[:, 1]
    assert excess.mean() < 2 * stats.sem(excess)


@parametrize_names
@pytest.mark.parametrize("noise_variance", [1e-4, 400])
def test_estimate_converges_to_true_variance(name, noise_variance):
    belief = fit_belief(BUILDERS[name](), *sample_log(6000, noise_variance))
    np.testing.assert_allclose(belief.noise_variance, noise_variance, rtol=0.15)


@parametrize_names
def test_given_noise_variance_is_kept(name):
    belief = fit_belief(BUILDERS[name](1.0), *sample_log(100, 400))
    np.testing.assert_array_equal(belief.noise_variance, 1)


@pytest.mark.parametrize("name", ["gaussian", "linear", "finite_linear"])
def test_posterior_is_independent_of_order_batching_and_revisions(name):
    actions, outcomes = sample_log(60, 9)
    expected = fit_belief(BUILDERS[name](), actions, outcomes).get_arguments()
    reversed_agent, revised_agent = (ids.Agent(BUILDERS[name](), ids.IDS(), 0) for _ in range(2))
    for action, outcome in zip(actions[::-1], outcomes[::-1], strict=True):
        reversed_agent.observe(action, outcome)
    revised_agent.observe(actions, np.zeros(60))
    revised_agent.revise_outcome(actions, np.zeros(60), outcomes)
    for agent in reversed_agent, revised_agent:
        actual = agent.belief.get_arguments()
        for key in expected.keys() & {"mean", "variance", "covariance", "prior", "noise_variance"}:
            np.testing.assert_allclose(actual[key], expected[key], rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("row_count", [1, 5, 200])
def test_linear_posterior_is_literal_posterior_at_estimate(row_count):
    actions, outcomes = sample_log(row_count, 9)
    belief = fit_belief(BUILDERS["linear"](), actions, outcomes)
    rows = ACTIONS[actions]
    scaled_rows = rows.T / belief.noise_variance[actions]
    covariance = np.linalg.inv(np.eye(2) + scaled_rows @ rows)
    np.testing.assert_allclose(belief.covariance, covariance, atol=1e-10)
    np.testing.assert_allclose(belief.mean, covariance @ scaled_rows @ outcomes, atol=1e-10)


@parametrize_names
def test_omitted_noise_is_known_one_in_assess_and_default_simulate(name):
    omitted, known = BUILDERS[name](), BUILDERS[name](1.0)
    np.testing.assert_array_equal(omitted.assess().gain, known.assess().gain)
    actual, expected = (ids.simulate(each, ids.IDS(), 30, 4, 0, 1) for each in (omitted, known))
    np.testing.assert_array_equal(actual.curves, expected.curves)


def estimate_linear_noise(actions, rows, outcomes):
    """The rule of `estimate_noise_variance` for the prior N(0, I), with a group for each action."""

    def fit_rows(mask):
        rank = np.linalg.matrix_rank(rows[mask])
        fitted = rows[mask] @ np.linalg.lstsq(rows[mask], outcomes[mask])[0]
        residual = np.square(outcomes[mask] - fitted).sum()
        return residual * (residual > 1e-9), mask.sum() - rank, rank

    residual, freedom, rank = fit_rows(actions >= 0)
    variance = residual / (freedom - 2) if freedom >= 3 else 0
    max_error, noisy_count = 0, len(rows)
    for action in set(actions):
        mask = actions == action
        residual, freedom, _ = fit_rows(mask)
        max_error = max(max_error, np.square(outcomes[mask]).mean())
        if freedom >= 3:
            variance = max(variance, residual / (freedom + 2 * np.sqrt(2 * freedom)))
            noisy_count -= mask.sum() * (residual == 0)
    if not variance:
        return max(np.square(rows).sum(axis=1).mean(), max_error)
    return max(variance, max_error * min(1, np.exp(1 - noisy_count / rank)))


@pytest.mark.parametrize("row_count", [4, 12, 24, 40, 400])
def test_noiseless_action_does_not_dilute_linear_noise(row_count):
    rng = np.random.default_rng(0)
    actions = np.arange(row_count) % 2
    rows = rng.normal(size=(row_count, 12)) * np.repeat(np.eye(2)[actions], 6, axis=1)
    outcomes = actions * rng.normal(5, 20, row_count)
    prior = ids.LinearGaussian(np.zeros((2, 12)), np.zeros(12), np.eye(12))
    belief = fit_belief(prior, actions, outcomes, action_features=rows)
    expected = estimate_linear_noise(actions, rows, outcomes)
    np.testing.assert_allclose(belief.noise_variance, expected, rtol=1e-6)

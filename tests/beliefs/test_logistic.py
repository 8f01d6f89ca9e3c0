"""The logistic beliefs against quadrature and importance sampling."""

import numpy as np
import pytest
from cases import assert_near
from scipy import special, stats

import infodirected as ids

DRAW_COUNT = 100_000


def sample_posterior(belief, prior_mean, prior_variance, features, outcomes, rng):
    """Return draws of the exact posterior, by importance resampling from a wider t distribution."""
    proposal = stats.multivariate_t(belief.mean, 2 * belief.covariance, df=5, seed=rng)
    draws = proposal.rvs(DRAW_COUNT)
    log_weights = -((draws - prior_mean) ** 2).sum(axis=1) / (2 * prior_variance)
    signed_rows, counts = np.unique(
        features * (2 * outcomes - 1)[:, None], axis=0, return_counts=True
    )
    log_weights += special.log_expit(draws @ signed_rows.T) @ counts - proposal.logpdf(draws)
    return rng.choice(draws, DRAW_COUNT, p=special.softmax(log_weights))


def assess_logits(logits):
    rates = special.expit(logits)
    assessment, means = ids.assess_draws(rates), rates.mean(axis=0)
    return assessment._replace(gain=assessment.gain / (means * (1 - means)))


def measure_errors(intercept, outcome_count, is_separable, seed):
    """Return the errors of the mean (in standard deviations), of those, and of regret and gain."""
    rng = np.random.default_rng(seed)
    actions = np.column_stack([np.ones(6), rng.normal(size=(6, 2))])
    prior_mean = np.array([intercept, 0, 0])
    features = actions[rng.integers(6, size=outcome_count)]
    logits = features @ (prior_mean + 0.2 * rng.normal(size=3))
    outcomes = logits > 0 if is_separable else rng.random(outcome_count) < special.expit(logits)
    agent = ids.Agent(ids.LinearLogistic(actions, prior_mean, np.eye(3)), ids.IDS(), 0)
    agent.observe(np.zeros(outcome_count, int), outcomes, action_features=features)
    belief = agent.belief
    draws = sample_posterior(belief, prior_mean, 1, features, 1.0 * outcomes, rng)
    expected, actual = assess_logits(draws @ actions.T), belief.assess()
    std = draws.std(axis=0)
    return (
        np.abs((belief.mean - draws.mean(axis=0)) / std).max(),
        np.abs(np.sqrt(belief.covariance.diagonal()) / std - 1).max(),
        np.abs(actual.regret - expected.regret).max() / expected.regret.max(),
        np.abs(actual.gain - expected.gain).max() / max(expected.gain.max(), 1e-300),
    )


@pytest.mark.parametrize(
    ("intercept", "outcome_count", "is_separable"),
    [(0, 100, False), (-3, 1000, False), (-7, 20_000, False), (0, 50, True)],
)
def test_posterior_and_gains_match_importance_sampling(intercept, outcome_count, is_separable):
    errors = [measure_errors(intercept, outcome_count, is_separable, seed) for seed in range(5)]
    assert (np.median(errors, axis=0) < [0.5, 0.25, 0.15, 0.5]).all()  # see docs/personalizing.md


@pytest.mark.parametrize("mean", [-30, -7, -1, 0, 3, 12])
@pytest.mark.parametrize("variance", [1e-4, 1, 100])
def test_one_outcome_matches_the_exact_moments(mean, variance):
    z = mean + np.sqrt(variance) * np.linspace(-14, 14, 20_001)
    for outcome in 0, 1:
        log_weights = special.log_expit((2 * outcome - 1) * z) - (z - mean) ** 2 / (2 * variance)
        weights = special.softmax(log_weights)
        agent = ids.Agent(ids.DisjointLogistic(1, [mean], [[variance]]), ids.IDS(), 0)
        agent.observe(0, outcome, [1])
        assert agent.belief.mean.item() == pytest.approx(weights @ z, abs=1e-3 * variance**0.5)
        expected_variance = weights @ (z - weights @ z) ** 2
        assert agent.belief.covariance.item() == pytest.approx(expected_variance, rel=2e-3)


@pytest.mark.parametrize("intercept", [0, -7])
def test_disjoint_and_linear_assessments_match_draws(intercept):
    rng = np.random.default_rng(0)
    means, variances = intercept + np.array([0, 0.3, -0.5, 0.1]), np.array([0.1, 0.3, 1, 0.01])
    expected = assess_logits(rng.normal(means, variances**0.5, (10**6, 4)))
    disjoint = ids.DisjointLogistic(4, means[:, None], variances[:, None, None])
    linear = ids.LinearLogistic(np.eye(4), means, np.diag(variances))
    for actual in disjoint.assess_context([1]), linear.assess():
        assert_near(actual.p_best, expected.p_best, 0.01)
        assert_near(actual.regret, expected.regret, 0.05)
        assert_near(actual.gain, expected.gain, 0.06)


@pytest.mark.parametrize("form", ["counts", "sorted"])
def test_rare_clicks_give_the_observed_rate_in_any_form(form):
    agent = ids.Agent(ids.DisjointLogistic(1, [-3], [[4]]), ids.IDS(), 0)
    if form == "counts":
        agent.observe([0, 0], [0, 1], [1], repeat_count=[19_960, 40])
    else:
        agent.observe(np.zeros(20_000, int), np.arange(20_000) < 40, [1])
    # The exact standard deviation is 0.16.
    assert agent.belief.mean.item() == pytest.approx(special.logit(40 / 20_000), abs=0.48)
    assert agent.belief.covariance.item() ** 0.5 == pytest.approx(0.16, rel=0.4)


def test_linear_logistic_runs_and_resumes(tmp_path):
    belief = ids.LinearLogistic(np.eye(3), np.zeros(3), np.eye(3))
    for policy in ids.IDS(), ids.Thompson(), ids.BayesUCB():
        result = ids.simulate(belief, policy, 300, 20, truth=[-1, -1, 1])
        assert result.mean - result.until(210).mean < 3  # a uniform policy has regret 28
    agent = ids.Agent(belief, ids.IDS(), 0)
    np.testing.assert_allclose(agent.act().probabilities, 1 / 3)
    agent.observe(agent.select_actions(9).actions[:5], [0, 1, 1, 0, 0])
    agent.add_action([1, 1, 0])
    agent.save(tmp_path / "agent")
    assert_near(ids.Agent.load(tmp_path / "agent").act().gain, agent.act().gain, 1e-9)
    with pytest.raises(ValueError, match="outcome must be 0 or 1 for LinearLogistic"):
        agent.observe(0, 0.5)
    with pytest.raises(ValueError, match="leave the action pending"):
        agent.revise_outcome(0, 0, 1)


def test_small_sorted_batch_gives_the_observed_rate():
    agent = ids.Agent(ids.DisjointLogistic(1, [0], [[1]]), ids.IDS(), 0)
    agent.observe([0] * 100, [1] * 50 + [0] * 50, [1])
    assert abs(agent.belief.mean.item()) < 0.1  # half of a standard deviation

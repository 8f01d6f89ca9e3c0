import numpy as np
import pytest
from cases import generators
from hypothesis import given
from scipy import stats

import infodirected as ids


def get_probabilities_at_round(belief, policy, t, **options):
    """Return the action probabilities in round `t`, with no observations."""
    agent = ids.Agent(belief, policy, seed=0)
    agent._observation_count = t - 1
    return agent.act(**options).probabilities


def assert_maximizes_scores(probabilities, scores):
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities @ scores == pytest.approx(max(scores), abs=1e-7)


@given(generators)
def test_index_policies_match_formulas_on_beta_arms(rng):
    a, b = 10 ** rng.uniform(-1, rng.uniform(0, 4), (2, 20))
    t = rng.integers(2, 10**4)
    belief = ids.BetaBernoulli(a, b)
    mean = a / (a + b)
    assert_maximizes_scores(get_probabilities_at_round(belief, ids.Greedy(), t), mean)
    assert_maximizes_scores(
        get_probabilities_at_round(belief, ids.BayesUCB(), t), stats.beta.isf(1 / t, a, b)
    )
    competitor_mean = np.array([np.delete(mean, arm).max() for arm in range(20)])
    next_maximum = mean * np.maximum(competitor_mean, (a + 1) / (a + b + 1))
    next_maximum += (1 - mean) * np.maximum(competitor_mean, a / (a + b + 1))
    scores = mean + 50 * (next_maximum - mean.max())
    assert_maximizes_scores(
        get_probabilities_at_round(belief, ids.KnowledgeGradient(t + 50), t), scores
    )


@given(generators)
def test_index_policies_match_formulas_on_gaussian_beliefs(rng):
    actions = np.eye(6) if rng.random() < 0.5 else rng.normal(size=(6, 6))
    theta = rng.normal(size=6)
    variance = rng.uniform(0.1, 2, 6)
    t = rng.integers(2, 500)
    belief = ids.LinearGaussian(actions, theta, np.diag(variance), 2.0)
    if actions[0, 1] == 0:
        belief = ids.Gaussian(theta, variance, 2.0)
    mean = actions @ theta
    covariance = actions * variance @ actions.T
    sd = np.sqrt(np.diag(covariance))
    for policy, width in [
        (ids.Greedy(), 0),
        (ids.BayesUCB(), stats.norm.isf(1 / t)),
        (ids.GPUCB(), np.sqrt(2 * np.log(6 * t**2 * np.pi**2 / 6))),
        (ids.GPUCB(0.9), np.sqrt(0.9 * np.log(t))),
    ]:
        assert_maximizes_scores(get_probabilities_at_round(belief, policy, t), mean + width * sd)
    z = np.linspace(-8, 8, 8001)
    next_maximum = (mean[:, None, None] + (covariance / np.sqrt(sd**2 + 2))[..., None] * z).max(0)
    expected_improvement = next_maximum @ stats.norm.pdf(z) * (z[1] - z[0]) - mean.max()
    assert_maximizes_scores(
        get_probabilities_at_round(belief, ids.KnowledgeGradient(t + 30), t),
        mean + 30 * expected_improvement,
    )


@given(generators)
def test_frequentist_bonuses_match_formulas(rng):
    arms = np.append(np.arange(4), rng.choice(4, rng.integers(1, 3000), p=rng.dirichlet([1] * 4)))
    outcomes = rng.random(len(arms)) < rng.beta(0.5, 0.5, 4)[arms]
    pull_counts = np.bincount(arms)
    log_t = np.log(len(arms) + 1)
    mean = np.bincount(arms, outcomes) / pull_counts
    for policy, bonus_numerator in [
        (ids.UCB1(), 2 * log_t),
        (
            ids.UCBTuned(),
            log_t * np.minimum(0.25, mean * (1 - mean) + np.sqrt(2 * log_t / pull_counts)),
        ),
        (ids.MOSS(), np.maximum(0, log_t - np.log(4 * pull_counts))),
    ]:
        agent = ids.Agent(ids.problems.bernoulli_arms(4), policy, seed=0)
        agent.observe(arms, outcomes)
        assert_maximizes_scores(
            agent.act().probabilities, mean + np.sqrt(bonus_numerator / pull_counts)
        )


def test_bayes_ucb_uses_quantiles_of_finite_belief():
    belief = ids.problems.bandit([0.05, 0.95], [[0.5, 0.9], [0.5, 0.1]])
    assert [get_probabilities_at_round(belief, ids.BayesUCB(), t).argmax() for t in (19, 21)] == [
        0,
        1,
    ]


@pytest.mark.parametrize("seed", range(10))
def test_ts_ucb_minimizes_regret_over_standard_deviation(seed):
    rng = np.random.default_rng(seed)
    belief = ids.Gaussian(rng.normal(size=6), rng.lognormal(size=6))
    expected = np.argmin(belief.assess().regret / np.sqrt(belief.variance))
    assert ids.Agent(belief, ids.TSUCB(), 0).act().action == expected

import itertools

import numpy as np
import pytest
import reference
from cases import assert_mean_regret, assert_near
from scipy import stats

import infodirected as ids

ARM_COUNT = 8
POLICIES = [ids.IDS(), ids.Thompson(), ids.Greedy(), ids.BayesUCB(), ids.KnowledgeGradient(100)]


def build_belief(family, seed):
    """Return a random belief, and the SciPy distribution of its arms."""
    rng = np.random.default_rng(seed)
    counts = np.round(10 ** rng.uniform(0, 1 + seed % 4, ARM_COUNT))
    if family == "beta":
        successes = rng.binomial(counts.astype(int), rng.uniform(0.3, 0.6, ARM_COUNT))
        a, b = successes + 1, counts - successes + 1
        return ids.BetaBernoulli(a, b), stats.beta(a[:, None], b[:, None])
    mean = rng.normal(0, 0.3, ARM_COUNT)
    return ids.Gaussian(mean, 2 / counts, 2), stats.norm(
        mean[:, None], (2 / counts[:, None]) ** 0.5
    )


def enumerate_slates(distribution, slate_size):
    """Return each arm's p, c and mean, by summing over every set of arms that can exceed it."""
    x, dx = reference.build_quadrature(distribution.ppf(stats.norm.cdf(np.linspace(-8, 8, 60))))
    pdf, cdf, survival = distribution.pdf(x), distribution.cdf(x), distribution.sf(x)
    mean = distribution.mean().ravel()
    p, c = np.zeros((2, ARM_COUNT))
    for exceeds in itertools.product([False, True], repeat=ARM_COUNT):
        if sum(exceeds) < slate_size:
            factors = np.where(np.array(exceeds)[:, None], survival, cdf)
            for arm in np.flatnonzero(~np.array(exceeds)):
                weights = dx * pdf[arm] * np.delete(factors, arm, 0).prod(0)
                p[arm] += weights.sum()
                c[arm] += weights @ (x - mean[arm])
    return p, c, mean


@pytest.mark.parametrize("family", ["beta", "gaussian"])
@pytest.mark.parametrize(("seed", "slate_size"), [(0, 2), (1, 3), (2, 4), (3, 3), (7, 7), (6, 2)])
def test_ids_and_thompson_match_enumeration_of_slates(family, seed, slate_size):
    belief, distribution = build_belief(family, seed)
    p, c, mean = enumerate_slates(distribution, slate_size)
    gain = c**2 / np.maximum(p * (1 - p), 1e-10) / (2 if family == "gaussian" else 1)
    regret = (p @ mean + c.sum()) / slate_size - mean
    decision = ids.Agent(belief, ids.IDS(), 0, slate_size=slate_size).act()
    assert_near(decision.gain, gain, 1e-4)
    assert_near(decision.regret, regret, 1e-4)
    slates = np.array(list(itertools.combinations(range(ARM_COUNT), slate_size)))
    expected = ids.minimize_ratio(decision.regret[slates].mean(1), decision.gain[slates].sum(1))
    assert decision.ratio == pytest.approx(expected.ratio, rel=1e-6)
    inclusion = np.bincount(slates.ravel(), expected.probabilities.repeat(slate_size))
    assert_near(decision.probabilities, inclusion, 1e-6)
    thompson = ids.Agent(belief, ids.Thompson(), 0, slate_size=slate_size)
    assert_near(thompson.act().probabilities, p, 1e-4)


@pytest.mark.parametrize("belief", [ids.problems.bernoulli_arms(8), ids.Gaussian([0] * 8, 1, 1)])
def test_reused_grid_matches_a_new_one_along_a_run(belief):
    rng = np.random.default_rng(0)
    agent = ids.Agent(belief, ids.IDS(), 0, slate_size=3)
    for t in range(600):
        decision = agent.act()
        if t % 40 == 0:
            expected = ids.Agent(agent.belief, ids.IDS(), 0, slate_size=3).act()
            assert_near(decision.gain, expected.gain, 2e-4)
        agent.observe(decision.action, rng.random(3) < 0.3 + 0.04 * decision.action)


@pytest.mark.parametrize("policy", [*POLICIES, ids.UCB1(), ids.UCBTuned(), ids.MOSS()], ids=repr)
def test_slates_are_distinct_and_have_the_reported_frequencies(policy):
    belief = ids.BetaBernoulli([9, 2, 2, 2, 1, 5], [1, 2, 2, 2, 1, 9])
    batch = ids.Agent(belief, policy, 0, slate_size=3).select_actions(4000)
    assert (np.diff(batch.actions) > 0).all()
    np.testing.assert_allclose(batch.probabilities.sum(1), 3, atol=1e-4)
    frequencies = np.bincount(batch.actions.ravel(), minlength=6) / 4000
    np.testing.assert_allclose(frequencies, batch.probabilities.mean(0), atol=0.03)
    assert np.ptp(batch.probabilities[0, 1:4]) == 0


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize("options", [{}, {"batch_size": 5, "delay": 2}])
def test_simulated_regret_is_that_of_the_recorded_slates(policy, options):
    truth = np.array([0.9, 0.1, 0.8, 0.3, 0.7, 0.2])
    belief = ids.problems.bernoulli_arms(6)
    result = ids.simulate(belief, policy, 60, 5, truth=truth, slate_size=3, record=True, **options)
    assert result.trace.action.shape == result.trace.outcome.shape == (5, 60, 3)
    np.testing.assert_allclose(result.regret, (0.8 - truth[result.trace.action].mean(2)).sum(1))
    assert (result.pull_counts.sum(1) == 180).all()
    assert result.mean < 0.8 * 60 * (0.8 - truth.mean())


def test_recorded_expected_regret_matches_realized_regret():
    result = ids.simulate(
        ids.problems.gaussian_arms(9), ids.IDS(), 30, 400, slate_size=4, record=True
    )
    assert_mean_regret(result, result.trace.regret.sum(1).mean())


def test_agent_restricts_slates_and_resumes(tmp_path):
    agent = ids.Agent(ids.Gaussian(np.arange(6) / 9, 1), ids.IDS(), 0, slate_size=2)
    decision = agent.act(available=[0, 3])
    assert list(decision.action) == [0, 3]
    assert list(agent.pending_counts) == list(decision.probabilities) == [1, 0, 0, 1, 0, 0]
    with pytest.raises(ValueError, match="outcome"):
        agent.observe(decision.action, [1.0, np.nan])
    agent.observe(decision.action, [1.0, 0.5])
    with pytest.raises(ValueError, match="available must leave slate_size=2"):
        agent.act(available=[1])
    agent.save(tmp_path / "agent")
    expected, actual = agent.act(), ids.Agent.load(tmp_path / "agent").act()
    assert np.array_equal(actual.action, expected.action)
    assert_near(actual.probabilities, expected.probabilities, 1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slate_size": 5}, "at most the 4 actions"),
        ({"slate_size": 0}, "slate_size"),
        ({"graph": np.ones((4, 4))}, "cannot use a graph"),
        ({"policy": ids.IDS("kl")}, "'kl' is not exact"),
        ({"belief": ids.LinearGaussian(np.eye(4), [0] * 4, np.eye(4))}, "needs BetaBernoulli"),
        ({"policy": ids.ContextualIDS(), "contexts": ids.Contexts([[0, 1], [2, 3]])}, "only IDS"),
    ],
)
def test_unsupported_slates_raise(changes, message):
    arguments = {"belief": ids.problems.bernoulli_arms(4), "policy": ids.IDS(), "slate_size": 2}
    for run in ids.Agent, ids.simulate:
        with pytest.raises(ValueError, match=message):
            run(**arguments | changes)


def test_agent_takes_back_the_rows_of_a_batch_of_slates():
    agent = ids.Agent(ids.problems.bernoulli_arms(6), ids.IDS(), 0, slate_size=2)
    slates = agent.select_actions(4).actions
    agent.observe(slates[:3], np.ones((3, 2)))
    agent.cancel_action(slates[3:])
    assert not agent.pending_counts.any()
    assert agent.belief.a.sum() == 12

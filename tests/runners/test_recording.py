import numpy as np
import pytest
from fixture_classes import CountingBeta, EpsilonGreedy, RoundRobin
from user_classes import (
    ALL_BELIEFS,
    REGRESSIONS,
    TableEnvironment,
    assert_results_equal,
    sample_normal_features,
)

import infodirected as ids
from infodirected.environments import RandomFeatures

POLICIES = [ids.IDS(), ids.ContextualIDS(), ids.Thompson(), ids.Greedy()]


def assert_recording_changes_nothing(belief, policy, **options):
    recorded = ids.simulate(belief, policy, 20, 3, record=True, **options)
    assert_results_equal(recorded, ids.simulate(belief, policy, 20, 3, **options))
    for actions, counts in zip(recorded.trace.action, recorded.pull_counts, strict=True):
        np.testing.assert_array_equal(np.bincount(actions, minlength=len(counts)), counts)


@pytest.mark.parametrize("name", ALL_BELIEFS)
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)
def test_recording_changes_nothing(name, policy):
    assert_recording_changes_nothing(ALL_BELIEFS[name], policy)
    options = {"contexts": ids.Contexts([[0, 1], [1, 2]]), "graph": np.tri(3), "delay": 2}
    assert_recording_changes_nothing(ALL_BELIEFS[name], policy, **options)


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)
def test_recording_changes_nothing_with_round_features(name, policy):
    environment = RandomFeatures(sample_normal_features)
    assert_recording_changes_nothing(REGRESSIONS[name], policy, environment=environment, recent=3)


@pytest.mark.parametrize(
    ("belief", "policy"),
    [
        (CountingBeta(3), ids.Thompson()),
        (ALL_BELIEFS["sparse"], RoundRobin()),
        (ALL_BELIEFS["beta"], EpsilonGreedy(0.3)),
    ],
    ids=["plain_belief", "plain_policy", "compiled_policy"],
)
def test_recording_changes_nothing_for_user_classes(belief, policy):
    assert_recording_changes_nothing(belief, policy)


@pytest.mark.parametrize("name", ["beta", "gaussian", "finite", "finite_linear", "linear"])
def test_trace_matches_replay_of_its_actions_and_outcomes(name):
    belief = ALL_BELIEFS[name]
    trace = ids.simulate(belief, ids.Thompson(), 8, 2, record="variance").trace
    agent = ids.Agent(belief, ids.Thompson(), seed=0)
    for row in range(8):
        regret, gain, p_best = agent.belief.assess()
        expected = p_best @ regret, p_best @ gain, ids.bounds.entropy(p_best)
        actual = trace.regret[1, row], trace.gain[1, row], trace.entropy[1, row]
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-9)
        agent.observe(trace.action[1, row], trace.outcome[1, row])


@pytest.mark.parametrize("action_count", [3, 256, 257, 1000])
def test_pull_counts_reproduce_regret(action_count):
    truth = np.linspace(0, 1, action_count)
    belief = ids.Gaussian(np.zeros(action_count), 1.0, noise_variance=1.0)
    result = ids.simulate(belief, ids.Thompson(), 50, 210, workers=2, truth=truth)
    assert type(result.pull_counts) is np.ndarray
    assert result.pull_counts.shape == (210, action_count)
    assert result.pull_counts.dtype.kind == "i"
    assert (result.pull_counts.sum(axis=1) == 50).all()
    np.testing.assert_allclose(result.pull_counts @ (1 - truth), result.regret)


def test_pull_counts_are_padded_when_priors_differ_in_size():
    def sample_prior(rng):
        means = np.arange(rng.choice([2, 300]))
        return ids.Gaussian(means, 1e-12, noise_variance=1.0)

    counts = ids.simulate(sample_prior, ids.Greedy(), 4, 20).pull_counts
    assert set(counts.argmax(axis=1)) == {1, 299}
    assert (counts.max(axis=1) == 4).all()


def test_simple_regret_scores_maximum_posterior_mean():
    truth = np.array([0.0, 0.3, 0.5])
    result = ids.simulate(ALL_BELIEFS["gaussian"], ids.IDS(), 6, 40, truth=truth, record=True)
    is_selected = result.trace.action[..., None] == np.arange(3)
    totals = (is_selected * result.trace.outcome[..., None]).sum(axis=1)
    posterior_means = totals / (1 + result.pull_counts)
    is_recommended = posterior_means == posterior_means.max(axis=1, keepdims=True)
    expected = is_recommended @ (0.5 - truth) / is_recommended.sum(axis=1)
    assert len(set(expected)) > 2
    np.testing.assert_allclose(result.simple_regret, expected)


def test_simple_regret_averages_contexts_or_uses_last_round():
    belief = ids.Gaussian([3, 2, 1], 1e-12, noise_variance=1.0)
    contexts = ids.Contexts([[0, 1], [1, 2]], [0.25, 0.75])
    result = ids.simulate(belief, ids.Greedy(), 5, 2, truth=[0, 4, 5], contexts=contexts)
    np.testing.assert_allclose(result.simple_regret, 0.25 * 4 + 0.75 * 1)
    means = np.array([[0, 0, 0], [9, 4, 6]])
    environment = TableEnvironment(means, means, available=means < 9)
    result = ids.simulate(belief, ids.Greedy(), 2, 2, environment=environment)
    np.testing.assert_allclose(result.simple_regret, 6 - 4)


def test_until_truncates_actions_and_drops_final_statistics():
    result = ids.simulate(ALL_BELIEFS["beta"], ids.Thompson(), 10, 2, record=True)
    truncated = result.until(4)
    np.testing.assert_array_equal(truncated.trace.action, result.trace.action[:, :4])
    assert truncated.pull_counts is truncated.simple_regret is None


def test_record_ignores_information_attribute_that_names_no_gain():
    class FirstAction:
        information = np.eye(2)

        def choose(self, belief, turn, rng, probabilities):
            probabilities[0] = 1

    belief = ids.problems.bernoulli_arms(2)
    trace = ids.simulate(belief, FirstAction(), 1, 1, record=True).trace
    assert trace.gain[0, 0] == pytest.approx(belief.assess("kl").gain[0], rel=1e-4)

"""`Belief.assess` reuses states, which must not be observable."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import BELIEFS, assert_near, parametrize_beliefs

import infodirected as ids
from infodirected.core import assessor
from infodirected.core import belief as belief_module


@pytest.fixture(autouse=True)
def clear_pool(monkeypatch):
    def install_empty_pool():
        monkeypatch.setattr(belief_module, "_ASSESSOR_POOL", assessor.AssessorPool())

    install_empty_pool()
    return install_empty_pool


@pytest.fixture
def created_states(monkeypatch):
    """Record the arm count of every `BetaBernoulli` state that is created."""
    arm_counts = []
    create_state = ids.BetaBernoulli.create_state

    def record_state(belief, setup):
        arm_counts.append(belief.action_count)
        return create_state(belief, setup)

    monkeypatch.setattr(ids.BetaBernoulli, "create_state", record_state)
    return arm_counts


def sample_posteriors(prior, count):
    rng = np.random.default_rng(0)
    agent = ids.Agent(prior, ids.IDS(), seed=0)
    posteriors = [prior]
    for _ in range(count):
        agent.observe(rng.integers(3), rng.integers(2), repeat_count=rng.integers(1, 5))
        posteriors.append(agent.belief)
    return posteriors


def build_finite(seed):
    return ids.problems.bandit([0.25] * 4, np.random.default_rng(seed).random((4, 3)))


@parametrize_beliefs
def test_assessment_is_independent_of_earlier_calls(belief, clear_pool):
    calls = [
        (posterior, information, available)
        for posterior in sample_posteriors(belief, 8)
        for information in ["variance", "kl"][: 1 + belief.has_exact_kl()]
        for available in (None, [2, 0], [1], [1, 2], [2, 1, 0])
    ]
    order = np.random.default_rng(1).permutation(len(calls))
    actual = {index: calls[index][0].assess(*calls[index][1:]) for index in order}
    for index, (posterior, *arguments) in enumerate(calls):
        clear_pool()
        np.testing.assert_array_equal(actual[index], posterior.assess(*arguments))


@pytest.mark.parametrize("name", ["beta", "gaussian", "finite"])
@pytest.mark.parametrize("available", [None, [2, 0], [False, True, True]])
def test_reused_state_matches_state_built_for_available_actions(name, available, monkeypatch):
    posteriors = sample_posteriors(BELIEFS[name][0], 8)
    actual = [posterior.assess(available=available) for posterior in posteriors]
    monkeypatch.setattr(type(posteriors[0]), "get_state_constants", lambda _: None)
    for posterior, assessment in zip(posteriors, actual, strict=True):
        assert_near(assessment, posterior.assess(available=available), 1e-12)


def test_reuse_leaves_assessed_belief_unchanged_and_read_only():
    belief = ids.BetaBernoulli([1, 2], [3, 4])
    belief.assess()
    ids.BetaBernoulli([5, 6], [7, 8]).assess()
    np.testing.assert_array_equal(belief.a, [1, 2])
    assert not belief.a.flags.writeable


def test_beliefs_with_equal_shapes_and_different_constants_do_not_share_state():
    for seed in range(2 * assessor.MAX_POOL_SIZE):
        belief = build_finite(seed)
        expected = belief.means.max(axis=1).mean() - belief.means.mean(axis=0)
        assert_near(belief.assess().regret, expected, 1e-12)


def test_concurrent_assessments_match_sequential_ones():
    rng = np.random.default_rng(0)
    beliefs = [ids.BetaBernoulli(*rng.uniform(1, 50, (2, 200))) for _ in range(200)]
    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(ids.BetaBernoulli.assess, beliefs))
    np.testing.assert_array_equal(actual, [belief.assess() for belief in beliefs])


def test_pool_evicts_least_recently_used_state(created_states, monkeypatch):
    monkeypatch.setattr(assessor, "MAX_POOL_SIZE", 2)
    for arm_count in 2, 3, 2, 4, 2, 3:
        ids.problems.bernoulli_arms(arm_count).assess()
    assert created_states == [2, 3, 4, 3]


def test_pool_respects_byte_limit(created_states, monkeypatch):
    monkeypatch.setattr(assessor, "MAX_POOL_BYTES", 10**6)  # a state takes 50 kB per arm
    for arm_count in 10, 100, 100, 10, 11, 10:
        ids.problems.bernoulli_arms(arm_count).assess()
    assert created_states == [10, 100, 100, 11, 10]


def test_eviction_frees_constants(monkeypatch):
    monkeypatch.setattr(assessor, "MAX_POOL_SIZE", 1)
    belief = build_finite(0)
    belief.assess()
    likelihood = weakref.ref(belief.likelihood)
    del belief
    build_finite(1).assess()
    gc.collect()
    assert likelihood() is None

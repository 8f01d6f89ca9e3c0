import numpy as np
import pytest
from user_classes import (
    ALL_BELIEFS,
    REGRESSIONS,
    LoggingPolicy,
    TableEnvironment,
    sample_normal_features,
)

import infodirected as ids

GAUSSIAN = ALL_BELIEFS["gaussian"]
SCHEDULES = [(1, 0), (1, 1), (1, 6), (4, 0), (4, 1), (4, 4), (3, 7), (23, 0), (10**12, 10**12)]


def compute_arrival_round(t, batch_size, delay, horizon):
    """Return the round after which the outcomes of round `t` arrive."""
    for arrival in range(t, horizon):
        if arrival % batch_size == 0 and arrival >= t + delay:
            return arrival
    return horizon


@pytest.mark.parametrize(("batch_size", "delay"), SCHEDULES)
@pytest.mark.parametrize("graph", [np.eye(5), np.tri(5, k=-1)], ids=["bandit", "graph"])
def test_outcomes_arrive_on_schedule_with_features_of_their_round(batch_size, delay, graph):
    rng = np.random.default_rng(0)
    means, outcomes = rng.normal(size=(2, 23, 5))
    features = sample_normal_features(rng, 23)
    policy = LoggingPolicy()
    options = {"graph": graph, "batch_size": batch_size, "delay": delay}
    environment = TableEnvironment(means, outcomes, features)
    ids.simulate(REGRESSIONS["linear"], policy, 23, 1, environment=environment, **options)
    expected = [
        (
            compute_arrival_round(t, batch_size, delay, 23),
            arm,
            outcomes[t - 1, arm],
            features[t - 1, arm].tolist(),
        )
        for t in range(1, 24)
        for arm in np.flatnonzero(graph[t % 5])
    ]
    assert policy.updates == expected
    for t, entry in enumerate(policy.rounds, 1):
        arrived_arms = [arm for arrival, arm, _, _ in expected if arrival < t]
        np.testing.assert_array_equal(entry["pulls"], np.bincount(arrived_arms, minlength=5))


@pytest.mark.parametrize(("batch_size", "delay"), SCHEDULES)
def test_compiled_loop_matches_literal_greedy_policy(batch_size, delay):
    horizon = 2100  # more than one block
    outcomes = np.random.default_rng(0).normal(size=(horizon, 3)) - np.arange(horizon)[:, None] / 50
    prior_mean = np.array([0.3, 0.2, 0.1])
    totals = prior_mean.copy()
    counts = np.ones(3)
    actions = []
    delivered_count = 0
    for t in range(1, horizon + 1):
        actions.append(np.argmax(totals / counts))
        while t % batch_size == 0 and delivered_count < t - delay:
            totals[actions[delivered_count]] += outcomes[delivered_count, actions[delivered_count]]
            counts[actions[delivered_count]] += 1
            delivered_count += 1
    belief = ids.Gaussian(prior_mean, 1.0, noise_variance=1.0)
    options = {"batch_size": batch_size, "delay": delay, "record": True}
    environment = TableEnvironment(outcomes, outcomes)
    result = ids.simulate(belief, ids.Greedy(), horizon, 3, environment=environment, **options)
    np.testing.assert_array_equal(result.trace.action, [actions] * 3)


def test_default_environment_withholds_same_outcomes():
    immediate = LoggingPolicy()
    delayed = LoggingPolicy()
    ids.simulate(GAUSSIAN, immediate, 20, 1)
    ids.simulate(GAUSSIAN, delayed, 20, 1, batch_size=3, delay=2)
    assert delayed.updates == [
        (compute_arrival_round(t, 3, 2, 20), *update) for t, *update in immediate.updates
    ]


@pytest.mark.parametrize("name", ALL_BELIEFS)
def test_simple_regret_includes_outcomes_withheld_until_horizon(name):
    means = np.tile([0.0, 0, 1], (60, 1))
    options = {"environment": TableEnvironment(means, means), "delay": 1000}
    result = ids.simulate(ALL_BELIEFS[name], ids.Thompson(), 60, 4, **options)
    assert result.regret.min() > 20
    assert not result.simple_regret.any()


@pytest.mark.parametrize(
    "options", [{"batch_size": 0}, {"batch_size": 1.5}, {"delay": -1}, {"delay": None}], ids=str
)
def test_invalid_schedule_is_rejected(options):
    ((name, value),) = options.items()
    with pytest.raises(ValueError, match=f"{name} must be an integer .*got {value}"):
        ids.simulate(GAUSSIAN, ids.Thompson(), 5, 1, **options)


def test_queue_above_size_limit_is_rejected():
    with pytest.raises(ValueError, match=r"batch_size \+ delay.*above the limit"):
        ids.simulate(GAUSSIAN, ids.Thompson(), 10**10, 1, delay=10**9)

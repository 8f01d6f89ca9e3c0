from functools import partial

import numpy as np
import pytest
from user_classes import ALL_BELIEFS, REGRESSIONS, LoggingPolicy, sample_normal_features

import infodirected as ids
from infodirected.environments import Dataset


def build_numbered_rewards(row_count, action_count):
    """Return rewards whose integer part is the index of their row."""
    fractions = np.random.default_rng(0).uniform(0, 0.9, (row_count, action_count))
    return np.arange(row_count)[:, None] + fractions


@pytest.mark.parametrize("block_lengths", [[28], [3] * 9 + [1], [7, 14, 7], [1, 20, 7]], ids=str)
def test_each_pass_is_a_new_permutation_of_rows(block_lengths):
    dataset = Dataset(None, build_numbered_rewards(7, 2))
    rng = np.random.default_rng(0)
    dataset.reset_trial(rng)
    first_rounds = np.cumsum([1, *block_lengths[:-1]])
    blocks = map(partial(dataset.sample_rounds, rng), first_rounds, block_lengths, strict=True)
    passes = np.concatenate([block.outcomes[:, 0] for block in blocks]).astype(int).reshape(4, 7)
    assert (np.sort(passes) == np.arange(7)).all()
    assert len(np.unique(passes, axis=0)) == 4


def test_features_outcomes_and_regret_come_from_one_row():
    rng = np.random.default_rng(0)
    features = sample_normal_features(rng, 11)
    rewards = build_numbered_rewards(11, 5)
    means = rng.normal(size=(11, 5))
    policy = LoggingPolicy()
    environment = Dataset(features, rewards, means)
    result = ids.simulate(REGRESSIONS["linear"], policy, 30, 1, environment=environment)
    _, actions, outcomes, action_features = map(np.array, zip(*policy.updates, strict=True))
    rows = outcomes.astype(int)
    np.testing.assert_array_equal(outcomes, rewards[rows, actions])
    np.testing.assert_array_equal(action_features, features[rows, actions])
    np.testing.assert_array_equal([entry["features"] for entry in policy.rounds], features[rows])
    assert result.mean == pytest.approx((means[rows].max(axis=1) - means[rows, actions]).sum())


def test_row_order_differs_between_trials_and_not_between_policies():
    rewards = build_numbered_rewards(20, 3)
    options = {"environment": Dataset(None, rewards), "record": True}
    first, second = (
        ids.simulate(ALL_BELIEFS["gaussian"], policy, 50, 4, **options)
        for policy in (ids.IDS(), ids.Thompson())
    )
    rows = first.trace.outcome.astype(int)
    np.testing.assert_array_equal(second.trace.outcome.astype(int), rows)
    assert len(np.unique(rows, axis=0)) == 4
    # Without mean_rewards, regret is scored against the rewards.
    expected = (rewards[rows].max(axis=2) - first.trace.outcome).sum(axis=1)
    np.testing.assert_allclose(first.regret, expected)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regression_belief_learns_from_dataset(name):
    rng = np.random.default_rng(0)
    features = sample_normal_features(rng, 200)
    means = features @ [1, -1]
    environment = Dataset(features, means + rng.normal(size=means.shape), means)
    result = ids.simulate(REGRESSIONS[name], ids.Thompson(), 200, 3, environment=environment)
    uniform_regret = (means.max(axis=1) - means.mean(axis=1)).sum()
    assert result.mean < uniform_regret / 10


def test_dataset_does_not_alias_its_arguments():
    rewards = np.ones((2, 3))
    dataset = Dataset(None, rewards)
    rewards[:] = 0
    assert dataset.rewards.all()
    assert repr(dataset) == "Dataset(rows=2, actions=3)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, np.zeros(4)), r"rewards must have shape \(any, any\); got \(4,\)"),
        ((None, np.zeros((0, 2))), "rewards must not be empty"),
        ((None, [[0, np.nan]]), "rewards must be finite"),
        ((np.zeros((3, 2, 5)), np.zeros((4, 2))), r"features must have shape \(4, 2, any\)"),
        ((np.zeros(4), np.zeros((4, 2))), r"\(4, 2, any\) or \(4, any\), to match rewards"),
        (([[0], [0, 0]], np.zeros((2, 2))), "features must have rows of equal length"),
        ((None, np.zeros((4, 2)), np.zeros((4, 3))), r"mean_rewards must have shape \(4, 2\)"),
    ],
)
def test_dataset_rejects_invalid_arrays(arguments, message):
    with pytest.raises(ValueError, match=message):
        Dataset(*arguments)


LINEAR = ids.LinearGaussian(np.eye(2), np.zeros(2), np.eye(2))
DISJOINT = ids.DisjointLinear(2, np.zeros(2), np.eye(2))
BERNOULLI = ids.problems.bernoulli_arms(3)


@pytest.mark.parametrize(
    ("belief", "features", "message"),
    [
        (LINEAR, None, r"rewards must have a column for each of the 2 .* got shape \(7, 3\)"),
        (LINEAR, np.zeros((7, 2)), r"features must have .* \(7, 3, 2\) for .* got \(7, 2\)"),
        (LINEAR, np.zeros((7, 3, 4)), r"features must have .* \(7, 3, 2\) .* got \(7, 3, 4\)"),
        (DISJOINT, np.zeros((7, 3, 2)), r"features must have shape \(rows, features\) = \(7, 2\)"),
        (DISJOINT, np.zeros((7, 2)), "rewards must have a column for each of the 2"),
        (BERNOULLI, None, "rewards: outcome must be 0 or 1"),
    ],
)
def test_mismatch_with_belief_names_dataset_argument(belief, features, message):
    dataset = Dataset(features, np.full((7, 3), 0.5))
    with pytest.raises(ValueError, match=f"the Dataset's {message}"):
        ids.simulate(belief, ids.Greedy(), 5, 1, environment=dataset)

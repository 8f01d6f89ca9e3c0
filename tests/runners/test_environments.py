import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from cases import parametrize_policies
from user_classes import (
    ALL_BELIEFS,
    REGRESSIONS,
    EventLog,
    LoggingPolicy,
    RandomWalk,
    TableEnvironment,
    assert_results_equal,
    sample_normal_features,
)

import infodirected as ids
from infodirected.environments import Dataset, RandomFeatures

GAUSSIAN = ALL_BELIEFS["gaussian"]
CONTEXTS = ids.Contexts([[0, 1], [1, 2], [0, 1, 2]], [0.2, 0.3, 0.5])
GRAPH = np.array([[1, 1, 1], [0, 1, 0], [1, 0, 0]])  # action 2 does not observe its own outcome


def sample_masks(rng, round_count):
    masks = rng.random((round_count, 3)) < 0.5
    masks[np.arange(round_count), rng.integers(3, size=round_count)] = True
    return masks


@pytest.mark.parametrize("name", ALL_BELIEFS)
@parametrize_policies
def test_regret_is_scored_against_available_means_of_each_round(name, policy):
    rng = np.random.default_rng(0)
    means = rng.random((60, 3))
    outcomes = rng.random((60, 3)) < means
    masks = sample_masks(rng, 60)
    environment = TableEnvironment(means, outcomes, available=masks)
    result = ids.simulate(ALL_BELIEFS[name], policy, 60, 3, environment=environment, record=True)
    entries = np.arange(60), result.trace.action
    assert masks[entries].all()
    np.testing.assert_array_equal(result.trace.outcome, outcomes[entries])
    regret = np.where(masks, means, -np.inf).max(axis=1) - means[entries]
    np.testing.assert_allclose(result.curves, regret.cumsum(axis=1)[:, result.times - 1])


def test_drift_and_heavy_tails_are_read_across_blocks():
    horizon = 5000
    rng = np.random.default_rng(0)
    means = np.sin(np.arange(horizon)[:, None] / 300 + np.arange(3))
    outcomes = means + rng.standard_cauchy(means.shape)
    environment = TableEnvironment(means, outcomes)
    result = ids.simulate(GAUSSIAN, ids.IDS(), horizon, 2, environment=environment, record=True)
    entries = np.arange(horizon), result.trace.action
    np.testing.assert_array_equal(result.trace.outcome, outcomes[entries])
    regret = means.max(axis=1) - means[entries]
    np.testing.assert_allclose(result.curves, regret.cumsum(axis=1)[:, result.times - 1])


def test_mask_applies_only_to_its_own_block():
    class FirstBlockMask:
        def sample_rounds(self, rng, first_round, round_count):
            means = np.tile([0.0, 0, 1], (round_count, 1))
            block_lengths[first_round] = round_count
            return ids.Rounds(means, means, available=means == 0 if first_round == 1 else None)

    block_lengths = {}
    belief = ids.Gaussian([0, 0, 1], 1e-12, noise_variance=1.0)
    result = ids.simulate(belief, ids.Greedy(), 5000, 1, environment=FirstBlockMask())
    assert sum(block_lengths.values()) == 5000 > block_lengths[1]
    assert result.pull_counts[0, 2] == 5000 - block_lengths[1]


def test_contexts_masks_and_graph_combine():
    rng = np.random.default_rng(0)
    means, outcomes = rng.normal(size=(2, 80, 3))
    masks = np.arange(3) != rng.integers(4, size=(80, 1))  # every context keeps an action
    policy = LoggingPolicy()
    environment = TableEnvironment(means, outcomes, available=masks)
    options = {"contexts": CONTEXTS, "graph": GRAPH, "record": True}
    result = ids.simulate(GAUSSIAN, policy, 80, 1, environment=environment, **options)
    regret = 0
    updates = []
    for row, (entry, action) in enumerate(zip(policy.rounds, result.trace.action[0], strict=True)):
        offered = [arm for arm in CONTEXTS.offers[entry["context"]] if masks[row, arm]]
        assert entry["offered"] == offered
        regret += means[row, offered].max() - means[row, action]
        updates += [(row + 1, arm, outcomes[row, arm], []) for arm in np.flatnonzero(GRAPH[action])]
    assert policy.updates == updates
    assert result.mean == pytest.approx(regret)
    np.testing.assert_array_equal(np.isnan(result.trace.outcome), result.trace.action == 2)


@pytest.mark.parametrize("environment", [None, RandomWalk()], ids=["default", "user"])
def test_policies_face_equal_contexts_under_graph(environment):
    # An action identifies its context, and the graph makes the number of outcomes vary.
    class SixArms(RandomWalk):
        def sample_rounds(self, rng, first_round, round_count):
            rounds = super().sample_rounds(rng, first_round, round_count)
            return ids.Rounds(np.tile(rounds.mean_rewards, 2), np.tile(rounds.outcomes, 2))

    options = {
        "contexts": ids.Contexts([[0, 1, 2], [3, 4, 5]]),
        "graph": np.triu(np.ones((6, 6))),
        "environment": environment and SixArms(),
        "record": True,
    }
    belief = ids.Gaussian(np.zeros(6), 1.0, noise_variance=1.0)
    first, second = (
        ids.simulate(belief, policy, 50, 4, **options).trace.action
        for policy in (ids.IDS(), ids.Thompson())
    )
    assert (first != second).any()
    np.testing.assert_array_equal(first // 3, second // 3)
    assert len(np.unique(first // 3, axis=0)) == 4


def build_dataset():
    rng = np.random.default_rng(0)
    return Dataset(sample_normal_features(rng, 70), rng.normal(size=(70, 5)))


@pytest.fixture(scope="module")
def process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("belief", "policy", "options"),
    [
        (GAUSSIAN, ids.IDS(), {"environment": RandomWalk(), "contexts": CONTEXTS, "graph": GRAPH}),
        (GAUSSIAN, ids.Thompson(), {"environment": RandomWalk(), "batch_size": 7, "delay": 3}),
        (REGRESSIONS["linear"], ids.ContextualIDS(), {"environment": build_dataset(), "recent": 2}),
        (
            REGRESSIONS["sparse"],
            ids.Thompson(),
            {"environment": RandomFeatures(sample_normal_features)},
        ),
    ],
    ids=["contexts_graph", "delayed", "dataset", "random_features"],
)
def test_results_depend_only_on_seed(belief, policy, options, process_pool):
    def simulate(trials=6, **overrides):
        return ids.simulate(belief, policy, 2500, trials, **options, **overrides)

    expected = simulate(workers=1)
    has_regret = expected.regret > 0  # a sparse θ can be 0
    assert len(set(expected.regret[has_regret])) == has_regret.sum() > 3
    assert_results_equal(simulate(workers=3), expected)
    assert_results_equal(simulate(workers=2, executor=process_pool), expected)
    # Three trials form one chunk, and six form three.
    np.testing.assert_array_equal(simulate(3).curves, expected.curves[:3])
    assert (simulate(3, seed=1).regret != expected.regret[:3])[has_regret[:3]].all()


def test_environment_is_not_modified():
    environment = RandomWalk()
    ids.simulate(GAUSSIAN, ids.Thompson(), 10, 2, environment=environment)
    assert not environment.means.any()


def test_trials_share_read_only_arrays_of_wrapped_environment():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner
            self.arrays = EventLog()
            self.cycle = self

        def sample_rounds(self, rng, first_round, round_count):
            self.arrays.append(self.inner.rewards)
            return self.inner.sample_rounds(rng, first_round, round_count)

    wrapper = Wrapper(Dataset(None, np.eye(3)))
    ids.simulate(GAUSSIAN, ids.Thompson(), 10, 2, environment=wrapper)
    assert {id(array) for array in wrapper.arrays} == {id(wrapper.inner.rewards)}


@pytest.mark.parametrize(
    "options",
    [
        {"environment": RandomWalk(), "batch_size": 10, "delay": 5},
        {"environment": build_dataset()},
        {"environment": RandomFeatures(sample_normal_features)},
    ],
    ids=["user", "dataset", "random_features"],
)
def test_memory_does_not_grow_with_horizon(options):
    def measure_peak(horizon):
        tracemalloc.start()
        try:
            ids.simulate(REGRESSIONS["linear"], ids.Thompson(), horizon, 1, **options)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    ids.simulate(REGRESSIONS["linear"], ids.Thompson(), 2, 1, **options)
    assert measure_peak(300_000) < measure_peak(10_000) + 100_000  # under a byte for each round


ZEROS = np.zeros((5, 3))
MASK = np.ones((5, 3), bool)
LAST_ROUND = np.arange(5)[:, None] == 4


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("beta", {"mean_rewards": np.zeros((5, 4))}, r"mean_rewards .*\(5, 3\); got \(5, 4\)"),
        ("beta", {"mean_rewards": ZEROS[:3]}, r"mean_rewards .*\(5, 3\); got \(3, 3\)"),
        ("beta", {"outcomes": np.zeros(5)}, r"outcomes .*\(5, 3\); got \(5,\)"),
        ("beta", {"outcomes": None}, r"Rounds.outcomes .* must have shape \(5, 3\)"),
        ("gaussian", {"outcomes": np.where(LAST_ROUND, np.inf, ZEROS)}, "outcomes .* be finite"),
        ("gaussian", {"mean_rewards": ZEROS * np.nan}, "mean_rewards .* be finite"),
        ("beta", {"outcomes": ZEROS + 0.5 * LAST_ROUND}, r"Rounds.outcomes .*got 0\.5"),
        ("finite", {"outcomes": ZEROS + 2 * LAST_ROUND}, r"Rounds.outcomes .*got 2"),
        ("beta", {"available": ZEROS + 1}, "available .* Boolean mask .*float64"),
        ("beta", {"available": MASK[:, :2]}, r"available .*\(5, 3\); .*\(5, 2\)"),
        ("beta", {"available": MASK & ~LAST_ROUND}, "available has no action in round 5"),
        ("beta", {"features": np.zeros((5, 3, 2))}, "features needs a regression belief"),
        ("linear", {"features": np.zeros((5, 3, 4))}, r"features .*any, 2\); got \(1, 3, 4\)"),
        ("linear", {"features": np.zeros((5, 4, 2))}, r"mean_rewards .*\(5, 4\); got \(5, 3\)"),
    ],
)
def test_invalid_rounds_raise_descriptive_errors(name, fields, message):
    environment = TableEnvironment(**{"mean_rewards": ZEROS, "outcomes": ZEROS} | fields)
    with pytest.raises(ValueError, match=message):
        ids.simulate(ALL_BELIEFS[name], ids.Thompson(), 5, 2, environment=environment)


def test_invalid_environments_raise_descriptive_errors():
    def simulate(environment, belief=REGRESSIONS["linear"], horizon=5, **options):
        ids.simulate(belief, ids.Thompson(), horizon, 2, environment=environment, **options)

    class TupleEnvironment:
        def sample_rounds(self, rng, first_round, round_count):
            return ZEROS, ZEROS

    class LateFeatures(RandomWalk):
        def sample_rounds(self, rng, first_round, round_count):
            features = None if first_round == 1 else np.zeros((round_count, 3, 2))
            return super().sample_rounds(rng, first_round, round_count)._replace(features=features)

    with pytest.raises(ValueError, match=r"write RandomWalk\("):
        simulate(RandomWalk)
    with pytest.raises(ValueError, match=r"must have the method sample_rounds.*got list"):
        simulate([])
    with pytest.raises(ValueError, match="must return a Rounds object; got tuple"):
        simulate(TupleEnvironment())
    with pytest.raises(ValueError, match="truth cannot be combined with RandomWalk"):
        simulate(RandomWalk(), truth=[0, 0])
    with pytest.raises(ValueError, match="must be None, as in round 1"):
        simulate(LateFeatures(), horizon=5000)
    with pytest.raises(ValueError, match=r"deepcopy.*got TableEnvironment.*lock"):
        simulate(TableEnvironment(threading.Lock(), ZEROS))
    with pytest.raises(ValueError, match="too few actions of the round's context"):
        environment = TableEnvironment(ZEROS, ZEROS, available=MASK & [True, False, False])
        simulate(environment, contexts=ids.Contexts([[1, 2]]))
    with pytest.raises(ValueError, match="impossible under every hypothesis"):
        simulate(TableEnvironment(ZEROS, ZEROS + 1), ids.problems.bandit([1], [[0, 0, 0]]))

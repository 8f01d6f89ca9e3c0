import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import BELIEFS, TWO_ARMS, assert_mean_regret

import infodirected as ids


@pytest.mark.parametrize(
    "belief",
    [*(belief for belief, _ in BELIEFS.values()), ids.problems.random_linear(3, 8)],
    ids=[*BELIEFS, "redrawn"],
)
def test_results_depend_only_on_seed(belief):
    def simulate_curves(trials, **options):
        return ids.simulate(belief, ids.IDS(), 1500, trials, **options).curves

    expected = simulate_curves(8, workers=1)
    np.testing.assert_array_equal(simulate_curves(8, workers=2), expected)
    np.testing.assert_array_equal(simulate_curves(4), expected[:4])
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(simulate_curves(8, executor=pool, workers=3), expected)
    assert (simulate_curves(8, seed=1) != expected).any()


def test_callable_truth_is_sampled_per_trial():
    def sample_truth(rng):
        return [0, rng.random()]

    # Greedy selects arm 0, so the regret of each trial is the true mean of arm 1.
    def simulate_regret(trials, workers):
        belief = ids.Gaussian([1, 0], 1e-12)
        return ids.simulate(belief, ids.Greedy(), 1, trials, 0, workers, truth=sample_truth).regret

    assert len(set(simulate_regret(250, 1))) == 250
    np.testing.assert_array_equal(simulate_regret(330, 2)[:250], simulate_regret(250, 1))


def test_truths_are_identical_across_policies():
    # After one round on two arms, the regret is either 0 or the gap between their means.
    ids_regret, thompson_regret = (
        ids.simulate(TWO_ARMS, policy, 1, 200).regret for policy in (ids.IDS(), ids.Thompson())
    )
    both_suboptimal = (ids_regret > 0) & (thompson_regret > 0)
    assert both_suboptimal.sum() > 20
    np.testing.assert_array_equal(ids_regret[both_suboptimal], thompson_regret[both_suboptimal])


def test_memory_does_not_grow_with_horizon():
    ids.simulate(TWO_ARMS, ids.Thompson(), 10, 2)
    tracemalloc.start()
    ids.simulate(TWO_ARMS, ids.Thompson(), 100_000, 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6  # one float64 per round and trial would take 40 MB


def test_contexts_are_sampled_by_weight_and_regret_is_per_context():
    belief = ids.Gaussian([1, 0, 5, 4], 1e-12)
    contexts = ids.Contexts([[0, 1], [2, 3]], [0.25, 0.75])
    result = ids.simulate(belief, ids.Greedy(), 100, 200, truth=[0, 1, 7, 7], contexts=contexts)
    assert_mean_regret(result, 25)


def test_side_observations_reduce_regret():
    def simulate_with_graph(graph):
        return ids.simulate(ids.problems.bernoulli_arms(5), ids.Thompson(), 200, 300, graph=graph)

    assert simulate_with_graph(np.ones((5, 5))).mean < simulate_with_graph(None).mean / 2
    np.testing.assert_array_equal(
        simulate_with_graph(np.eye(5)).curves, simulate_with_graph(None).curves
    )


def test_trace_starts_at_prior_and_leaves_results_unchanged():
    belief = BELIEFS["finite"][0]
    result = ids.simulate(belief, ids.IDS(), 30, 5, record=True)
    regret, gain, p_best = belief.assess("kl")
    np.testing.assert_allclose(result.trace.ratio[:, 0], ids.minimize_ratio(regret, gain).ratio)
    np.testing.assert_allclose(result.trace.entropy[:, 0], ids.bounds.entropy(p_best))
    np.testing.assert_array_equal(result.curves, ids.simulate(belief, ids.IDS(), 30, 5).curves)

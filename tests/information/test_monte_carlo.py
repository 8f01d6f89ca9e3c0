import tracemalloc

import numpy as np
import pytest
import reference
from cases import generators
from hypothesis import given

import infodirected as ids


@given(generators)
def test_assess_draws_matches_algorithm_3(rng):
    actions = rng.normal(size=(rng.integers(2, 9), 3))
    thetas = rng.normal(0.5, 1, (50, 3))
    assessment = ids.assess_draws(thetas @ actions.T)
    expected = reference.assess_linear_draws(actions, thetas)
    for actual, name in zip(assessment, ("regret", "variance", "p_best"), strict=True):
        np.testing.assert_allclose(actual, expected[name], atol=1e-12)


def test_assess_draws_splits_ties_equally():
    assert list(ids.assess_draws([[1, 1, 0], [0, 0, 1]]).p_best) == [0.25, 0.25, 0.5]


def compute_shared_gain(draws):
    """Return `p_best` and the gain, with one group for each action that ties share equally."""
    is_optimal = draws == draws.max(axis=1, keepdims=True)
    weights = is_optimal / is_optimal.sum(axis=1, keepdims=True) / len(draws)
    p_best = weights.sum(axis=0)
    sums = weights[:, p_best > 0].T @ (draws - draws.mean(axis=0))
    return p_best, (1 / p_best[p_best > 0]) @ sums**2


@pytest.mark.parametrize(
    ("draw_count", "action_count", "level_count"),
    [(300, 5, 3), (300, 12, 8), (8, 200, 2), (12, 200, 150), (1, 4, 1)],
)
def test_assess_draws_matches_reference_with_ties(draw_count, action_count, level_count):
    rng = np.random.default_rng(0)
    draws = rng.integers(level_count, size=(draw_count, action_count)).astype(float)
    draws[-1] = 0  # all actions tie
    p_best, gain = compute_shared_gain(draws)
    assessment = ids.assess_draws(draws)
    np.testing.assert_allclose(assessment.p_best, p_best, atol=1e-12)
    np.testing.assert_allclose(assessment.gain, gain, rtol=1e-10, atol=1e-12)


def test_gain_is_exactly_zero_if_the_same_actions_are_always_optimal():
    draws = np.random.default_rng(0).random((50, 1)) + np.array([1, 1, 0])
    assert not ids.assess_draws(draws).gain.any()


def test_assess_draws_needs_memory_linear_in_actions():
    draws = np.random.default_rng(0).normal(size=(20, 20_000))
    draws[::2] = 0
    ids.assess_draws(draws[:, :2].copy())  # compilation is not part of the measurement
    tracemalloc.start()
    assessment = ids.assess_draws(draws)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5 * draws.nbytes
    assert assessment.p_best.min() == pytest.approx(0.5 / 20_000)


def test_bias_correction_counts_tied_actions_as_one_group():
    class DuplicatedArms:
        """Two arms with independent N(0, 1) means, each listed 400 times."""

        def draw(self, rng, count):
            return rng.normal(size=(count, 2)).repeat(400, axis=1)

        def update(self, arm, outcome):
            pass

    gain = ids.Agent(DuplicatedArms(), ids.IDS(), 0).act().gain
    assert gain.mean() == pytest.approx(1 / np.pi, rel=0.15)

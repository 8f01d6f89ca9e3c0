import numpy as np
import pytest
import reference
from cases import generators
from hypothesis import given
from hypothesis import strategies as st

import infodirected as ids

# A coarse lattice makes ties, zeros and collinear points common.
coordinates = st.sampled_from([0, 0.25, 0.5, 1]) | st.floats(0.001, 2)
ratio_parameters = st.tuples(st.sampled_from([2, 1.2, 3]), st.sampled_from([0, 0, 0.1, 0.5]))


def build_points_strategy(max_size):
    return st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=max_size).map(
        np.transpose
    )


def count_mixed_points(regret, gain, probabilities):
    return len(set(zip(regret[probabilities > 0], gain[probabilities > 0], strict=True)))


@given(build_points_strategy(7), ratio_parameters)
def test_minimize_ratio_matches_algorithm_1(table, parameters):
    regret, gain = table
    probabilities, minimum = ids.minimize_ratio(regret, gain, *parameters)
    assert minimum == pytest.approx(
        reference.minimize_ratio_over_pairs(regret, gain, *parameters), rel=1e-6, abs=1e-12
    )
    assert minimum == pytest.approx(
        reference.compute_ratio(probabilities @ regret, probabilities @ gain, *parameters)
    )
    assert probabilities.sum() == pytest.approx(1)
    assert count_mixed_points(regret, gain, probabilities) <= 2


@given(
    st.lists(st.tuples(build_points_strategy(3), st.integers(0, 4)), min_size=1, max_size=3),
    ratio_parameters,
)
def test_minimize_marginal_ratio_matches_policy_enumeration(contexts, parameters):
    regrets, gains = ([table[row_index] for table, _ in contexts] for row_index in range(2))
    weights = np.array([weight for _, weight in contexts]) + (np.arange(len(contexts)) == 0)
    weights = weights / weights.sum()
    solution = ids.minimize_marginal_ratio(regrets, gains, weights, *parameters)
    expected = reference.minimize_ratio_over_policies(regrets, gains, weights, *parameters)
    joint = np.concatenate(
        [w * row for w, row in zip(weights, solution.probabilities, strict=True)]
    )
    means = [joint @ np.concatenate(rows) for rows in (regrets, gains)]
    assert solution.ratio == pytest.approx(expected, rel=1e-6, abs=1e-12)
    assert solution.ratio == pytest.approx(reference.compute_ratio(*means, *parameters), abs=1e-12)
    point_counts = map(count_mixed_points, regrets, gains, solution.probabilities, strict=True)
    assert sum(count > 1 for count in point_counts) <= 1


@given(generators)
def test_minimize_ratio_matches_grid_search_with_many_ties(rng):
    regret, gain = rng.integers(1, rng.integers(2, 30), (2, rng.integers(16, 70))) / 8
    q = np.linspace(0, 1, 401)[:, None, None]
    pairs = [q * values[:, None] + (1 - q) * values for values in (regret, gain)]
    minimum = (pairs[0] ** 2 / pairs[1]).min()
    assert minimum * (1 - 1e-3) < ids.minimize_ratio(regret, gain).ratio <= minimum * (1 + 1e-12)


def test_minimize_ratio_when_every_point_is_hull_vertex():
    gain = np.random.default_rng(0).permutation(np.linspace(0.01, 3, 100_000))
    # (1 + g²)²/g has its minimum at g = 1/√3.
    assert ids.minimize_ratio(1 + gain**2, gain).ratio == pytest.approx(16 / 9 * np.sqrt(3))


@pytest.mark.parametrize(("gain", "slack"), [([0, 0, 0], 0), ([9, 0, 9], 0.2)])
def test_minimize_ratio_is_greedy_with_zero_gain_or_sufficient_slack(gain, slack):
    assert list(ids.minimize_ratio([1, 0.2, 1], gain, slack=slack).probabilities) == [0, 1, 0]


def test_minimize_ratio_ignores_gain_rounded_below_zero():
    assert ids.minimize_ratio([1, 1], [-1e-16, 0.5]).ratio == 2


def test_tied_actions_share_probability_equally():
    np.testing.assert_allclose(ids.minimize_ratio([1, 1, 1], [1, 1, 1]).probabilities, 1 / 3)

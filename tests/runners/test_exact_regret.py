import numpy as np
import pytest
from cases import TWO_ARMS, assert_mean_regret

import infodirected as ids

# The expected regret after 20 rounds, from an independent recursion on a grid of 100,001 points.
EXPECTED_REGRET = {
    ids.IDS(): 0.92945848,
    ids.IDS("variance"): 0.93025815,
    ids.Thompson(): 1.4015418,
}


@pytest.mark.parametrize("policy", EXPECTED_REGRET, ids=str)
def test_two_arm_regret_matches_reference(policy):
    assert ids.exact_regret(TWO_ARMS, policy, 20)[-1] == pytest.approx(
        EXPECTED_REGRET[policy], abs=1e-5
    )
    assert_mean_regret(ids.simulate(TWO_ARMS, policy, 20, 40_000), EXPECTED_REGRET[policy])


def test_optimal_regret_matches_reference():
    regret = ids.optimal_regret(TWO_ARMS, 20)
    np.testing.assert_allclose(regret[[0, 1, -1]], [1 / 6, 1 / 4, 0.90206843], atol=1e-5)


def test_horizon_may_be_integral_float():
    belief = ids.problems.bernoulli_arms(2)
    np.testing.assert_array_equal(ids.optimal_regret(belief, 3.0), ids.optimal_regret(belief, 3))
    actual, expected = (ids.exact_regret(belief, ids.Greedy(), horizon) for horizon in (3.0, 3))
    np.testing.assert_array_equal(actual, expected)

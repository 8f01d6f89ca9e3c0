from typing import NamedTuple

import numpy as np
import pytest
from cases import BELIEFS, assert_mean_regret
from fixture_classes import EpsilonGreedy

import infodirected as ids


class UniformPolicy(NamedTuple):
    def choose(self, belief, turn, rng, probabilities):
        probabilities[:] = 1 / len(turn.offered)


@pytest.mark.parametrize("policy", [UniformPolicy(), EpsilonGreedy(1.0)], ids=["plain", "compiled"])
def test_uniform_user_policy_runs_in_simulate_and_agent(policy):
    belief, truth = BELIEFS["beta"]
    assert_mean_regret(ids.simulate(belief, policy, 30, 40, truth=truth), 30 * 0.5)
    np.testing.assert_allclose(ids.Agent(belief, policy, seed=0).act().probabilities, 1 / 3)

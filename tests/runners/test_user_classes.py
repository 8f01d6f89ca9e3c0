from typing import NamedTuple

import numpy as np
import pytest
from cases import BELIEFS, ROOT
from fixture_classes import CountingBeta, GammaPoisson

import infodirected as ids


def test_observe_rolls_back_batch_when_update_raises():
    agent = ids.Agent(GammaPoisson(np.ones(2), np.ones(2)), ids.Thompson(), seed=0)
    with pytest.raises(ValueError, match="must be a count"):
        agent.observe([0, 1], [4, -1])
    assert list(agent.belief.shape) == [1, 1]


def test_invalid_user_classes_raise_descriptive_errors():
    class NoOpPolicy:
        def choose(self, belief, turn, rng, probabilities):
            pass

    @ids.compiled
    class UncompilablePolicy(NamedTuple):
        def choose(self, belief, turn, rng, probabilities):
            probabilities[0] = ROOT.exists()

    class BeliefWithoutOutcome:
        __init__ = CountingBeta.__init__
        update = CountingBeta.update
        draw = CountingBeta.draw

    class ImmutableBelief(CountingBeta):
        def update(self, arm, outcome):
            return CountingBeta(2)

    with pytest.raises(ValueError, match="in place"):
        ids.Agent(ImmutableBelief(2), ids.Thompson(), seed=0).observe(0, 1)
    with pytest.raises(ValueError, match="arrays and not lists"):
        ids.Agent(GammaPoisson([1.0], [1.0]), ids.Thompson(), seed=0).act()
    with pytest.raises(ValueError, match=r"write CountingBeta\("):
        ids.simulate(CountingBeta, ids.Thompson())
    with pytest.raises(ValueError, match="sum to 1"):
        ids.Agent(CountingBeta(2), NoOpPolicy(), seed=0).act()
    with pytest.raises(ValueError, match="Numba cannot compile"):
        ids.Agent(BELIEFS["beta"][0], UncompilablePolicy(), seed=0).act()
    with pytest.raises(ValueError, match="BeliefWithoutOutcome needs the method outcome"):
        ids.simulate(BeliefWithoutOutcome(2), ids.Thompson(), 2, 2)

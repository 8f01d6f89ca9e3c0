import numpy as np
import pytest
from cases import BELIEFS

import infodirected as ids

IDENTITY = np.eye(2)
UNIFORM_LIKELIHOOD = [[[0.5, 0.5]]]


@pytest.mark.parametrize("name", BELIEFS)
def test_belief_writes_within_output_array_bounds(name):
    class BufferCheckingPolicy:
        def choose(self, belief, turn, rng, probabilities):
            for write_into in belief.means_into, belief.draw_into:
                buffer = np.full(40, 7.0)
                write_into(rng, buffer[:3])
                assert list(buffer == 7) == [False] * 3 + [True] * 37
                with pytest.raises(ValueError, match="out must have an entry for each"):
                    write_into(rng, buffer[:2])
            probabilities[0] = 1

    assert ids.Agent(BELIEFS[name][0], BufferCheckingPolicy(), seed=0).act().action == 0


@pytest.mark.parametrize(
    ("belief", "expected"),
    [
        (ids.BetaBernoulli([1], [1]), [1]),
        (ids.Gaussian([0], 1), [1]),
        (ids.LinearGaussian([[1, 2]], [0, 0], IDENTITY), [1]),
        (ids.Finite([1], UNIFORM_LIKELIHOOD, [[0, 1]]), [1]),
        (ids.FiniteLinear([1], [[1]], [[1]]), [1]),
        (ids.SparseLinear([[1, 2]], 0.5), [1]),
        (ids.LinearGaussian([[1, 0], [1, 0]], [0, 0], IDENTITY), [0.5, 0.5]),
        (ids.FiniteLinear([0.5, 0.5], IDENTITY, [[1, 0], [1, 0]]), [0.5, 0.5]),
        (ids.SparseLinear([[1, 0], [1, 0]], 0.5), [0.5, 0.5]),
        (ids.LinearGaussian(IDENTITY, [0, 1], 0 * IDENTITY), [0, 1]),
        (ids.problems.bandit([1], [[0.2, 0.7, 0.7]]), [0, 0.5, 0.5]),
    ],
)
def test_degenerate_belief_has_expected_probabilities_and_zero_regret(belief, expected):
    assert np.isfinite(belief.assess()).all()
    np.testing.assert_allclose(belief.assess().p_best, expected)
    np.testing.assert_allclose(ids.Agent(belief, ids.IDS(), seed=0).act().probabilities, expected)
    assert ids.simulate(belief, ids.IDS(), 20, 3).mean == 0

import numpy as np
from cases import assert_near

import infodirected as ids


def test_ids_selects_low_noise_arm():
    belief = ids.Gaussian([0, 0], 1.0, noise_variance=[1e6, 1])
    assert_near(belief.assess().gain, np.array([1e-6, 1]) / np.pi, 1e-5)
    assert list(ids.Agent(belief, ids.IDS(), seed=0).act().probabilities) == [0, 1]


def test_update_matches_bayes_rule():
    agent = ids.Agent(ids.Gaussian([1, 0], [4, 1], [2, 1]), ids.IDS(), seed=0)
    agent.observe([0, 0], [3, 5])
    np.testing.assert_allclose(agent.belief.variance, [1 / (1 / 4 + 1), 1])
    np.testing.assert_allclose(agent.belief.mean, [(1 / 4 + 8 / 2) / (1 / 4 + 1), 0])

"""Masks, sparse matrices, labeled arrays, and user-defined outcomes."""

import numpy as np
import pandas as pd
import pytest
from cases import BELIEFS, parametrize_beliefs
from scipy import sparse

import infodirected as ids

FORWARD = pd.Series({"x": 1.0, "y": 2.0})
BACKWARD = FORWARD[::-1]
TABLE = pd.DataFrame(np.eye(2), index=["x", "y"], columns=["x", "y"])


@parametrize_beliefs
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_boolean_mask_equals_indices(belief, container):
    mask = container([True, False, True])
    agent, reference = (ids.Agent(belief, ids.IDS(), 0) for _ in range(2))
    np.testing.assert_array_equal(agent.act(mask).gain, reference.act([0, 2]).gain)
    np.testing.assert_array_equal(
        agent.select_actions(5, available=mask).probabilities,
        reference.select_actions(5, available=[0, 2]).probabilities,
    )
    np.testing.assert_array_equal(
        belief.assess(available=mask).gain, belief.assess(available=[0, 2]).gain
    )


@pytest.mark.parametrize("mask", [[False] * 3, [True, False], [True] * 4], ids=str)
def test_empty_or_misshapen_mask_is_rejected(mask):
    with pytest.raises(ValueError, match="available"):
        ids.Agent(BELIEFS["beta"][0], ids.IDS(), 0).act(mask)


@pytest.mark.parametrize("name", ["linear", "sparse"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_features_in_other_containers_equal_dense_array(name, container):
    table = np.array([[1.0, 0], [0, 2], [0, 0], [-1, 1]])
    gains = []
    for convert in container, np.array:
        agent = ids.Agent(BELIEFS[name][0], ids.IDS(), 0)
        agent.act(features=convert(table))
        agent.select_actions(3, convert(table))
        agent.observe(3, 1, convert(table))
        agent.observe([0, 1], [1, 0], action_features=convert(table[:2]))
        agent.revise_outcome(1, 0, 1, action_features=convert(table[1:2]))
        agent.cancel_action(0, convert(table))
        gains.append(agent.act(features=convert(table)).gain)
    np.testing.assert_array_equal(*gains)


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda other: ids.BetaBernoulli(FORWARD, other), id="beta"),
        pytest.param(lambda other: ids.Gaussian(FORWARD, other), id="gaussian"),
        pytest.param(lambda other: ids.Gaussian(FORWARD, 1, other), id="gaussian_noise"),
        pytest.param(lambda other: ids.LinearGaussian(TABLE, other, TABLE), id="linear"),
        pytest.param(lambda other: ids.LinearGaussian(TABLE, FORWARD, TABLE, other), id="noise"),
        pytest.param(lambda other: ids.FiniteLinear(other / 3, TABLE, TABLE), id="finite_linear"),
        pytest.param(lambda other: ids.minimize_ratio(FORWARD, other), id="minimize_ratio"),
        pytest.param(
            lambda other: ids.Agent(BELIEFS["gaussian"][0], ids.IDS(), 0).observe(
                FORWARD.astype(int), other
            ),
            id="observe",
        ),
    ],
)
def test_series_with_different_index_orders_are_rejected(call):
    call(FORWARD)
    with pytest.raises(ValueError, match="labels differ"):
        call(BACKWARD)


class OverriddenGaussian(ids.Gaussian):
    def outcome(self, arm, mean, rng):
        return mean + rng.standard_t(2)


class DriftingModel:
    def __init__(self):
        self.update_count = 0

    def update(self, arm, outcome):
        self.update_count += 1

    def draw(self, rng, count):
        return rng.normal(size=(count, 2))

    def outcome(self, arm, mean, rng):
        return mean + arm * self.update_count + rng.normal()


@pytest.mark.parametrize("belief", [OverriddenGaussian([0, 0], 1), DriftingModel()])
def test_overridden_or_drifting_outcome_points_to_environment(belief):
    with pytest.raises(ValueError, match="environment="):
        ids.simulate(belief, ids.Thompson(), 10, 2, workers=1)


class RegressionWithoutActions:
    def update(self, action_features, outcome):
        pass

    def draw_parameters(self, rng, count):
        return rng.normal(size=(count, 2))


def test_regression_without_actions_requires_features():
    agent = ids.Agent(RegressionWithoutActions(), ids.IDS(), 0)
    with pytest.raises(ValueError, match="every round needs features"):
        agent.act()
    with pytest.raises(ValueError, match="every round needs features"):
        ids.simulate(RegressionWithoutActions(), ids.IDS(), 5, 2)
    assert len(agent.act(features=np.eye(2)).probabilities) == 2


def test_ragged_argument_is_named():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.IDS())
    with pytest.raises(ValueError, match="action must have rows of equal length"):
        agent.observe([[0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="mean must have rows of equal length"):
        ids.DisjointLinear(2, [[0], [0, 1]], np.eye(2))

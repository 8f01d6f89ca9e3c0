import sys

import numpy as np
import pytest
from cases import assert_near

import infodirected as ids
from infodirected.beliefs.neural_training import predict_outputs


@pytest.mark.parametrize(("member_count", "hidden_sizes"), [(10, (20, 20)), (19, (7,)), (2, ())])
def test_compiled_predictions_match_jax(member_count, hidden_sizes):
    rng = np.random.default_rng(0)
    belief = ids.NeuralEnsemble(3, 4, member_count, hidden_sizes, memory_size=8)
    agent = ids.Agent(belief, ids.IDS(), 0)
    agent.observe(rng.integers(3, size=20), rng.normal(size=20), rng.normal(size=(20, 4)))
    belief, context = agent.belief, rng.normal(size=(1, 4))
    assert belief.training_state[1].any()
    draws = sum(
        predict_outputs(parameters, context, (4, *hidden_sizes, 3), member_count)[:, 0]
        for parameters in (belief.training_state[0], belief.prior_parameters)
    )
    for actual, expected in zip(
        belief.assess_context(context[0]), ids.assess_draws(draws), strict=True
    ):
        assert_near(actual, expected, 1e-4)


def test_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "infodirected.beliefs.neural_training")
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[neural\]'"):
        ids.NeuralEnsemble(3, 4)


def test_huge_values_are_rejected_and_change_nothing():
    agent = ids.Agent(ids.NeuralEnsemble(3, 4, memory_size=8), ids.IDS(), 0)
    for outcome in 1e30, [1, 1e30]:
        with pytest.raises(ValueError, match="scale them"):
            agent.observe(np.zeros_like(outcome, int)[()], outcome, np.ones(4))
    assert not agent.belief.counts.any()


@pytest.mark.parametrize("best_action", [0, 1])
def test_simple_regret_follows_the_last_batch(best_action):
    dataset = ids.environments.Dataset(np.ones((1, 2)), 5 * np.eye(2)[[best_action]])
    belief = ids.NeuralEnsemble(2, 2, learning_rate=0.01, memory_size=300)
    result = ids.simulate(belief, ids.Thompson(), 300, 1, environment=dataset, batch_size=300)
    assert result.simple_regret.tolist() == [0]

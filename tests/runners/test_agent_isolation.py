"""An agent shares no mutable state with its caller, its copies or other threads."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import BELIEFS, parametrize_beliefs, run_agent

import infodirected as ids


def get_arrays(instance):
    return {
        name: value
        for name, value in vars(instance).items()
        if isinstance(value, np.ndarray) and value.size and not name.startswith("_")
    }


def assert_same_decisions(agent, reference):
    assert run_agent(agent, range(10)) == run_agent(reference, range(10))
    np.testing.assert_array_equal(agent.act().gain, reference.act().gain)


@parametrize_beliefs
def test_calls_from_four_threads_are_atomic(belief):
    agent = ids.Agent(belief, ids.IDS(), 0)

    def serve_requests(_):
        actions = []
        for _ in range(100):
            decision = agent.act()
            assert decision.probabilities.sum() == pytest.approx(1)
            assert decision.probabilities[decision.action] > 0
            agent.observe(decision.action, decision.action == 2)
            agent.cancel_action(agent.select_actions(3).actions)
            actions.append(decision.action)
        return actions

    with ThreadPoolExecutor(4) as pool:
        actions = np.concatenate(list(pool.map(serve_requests, range(4))))
    assert "observed=400" in repr(agent)
    assert not agent.pending_counts.any()
    reference = ids.Agent(belief, ids.IDS(), 0)
    reference.observe(actions, actions == 2)
    actual, expected = get_arrays(agent.belief), get_arrays(reference.belief)
    for name in expected.keys() & {"a", "b", "mean", "gram", "response", "outcome_counts"}:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-3, err_msg=name)


@pytest.mark.parametrize("name", [*BELIEFS, "contexts"])
def test_parameters_are_read_only(name):
    if name == "contexts":
        original = ids.Contexts([[0, 1], [1, 2]], [0.5, 0.5])
        instances = [original]
    else:
        original = BELIEFS[name][0]
        instances = [original, ids.Agent(original, ids.IDS(), 0).belief]
    for instance in *instances, copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        arrays = get_arrays(instance)
        assert arrays
        for attribute, array in arrays.items():
            assert not array.flags.writeable, attribute
            with pytest.raises(AttributeError, match=attribute):
                setattr(instance, attribute, np.append(array, 90))


def test_action_sets_of_contexts_are_read_only():
    contexts = ids.Contexts([[0, 1], [1, 2]], [0.5, 0.5])
    with pytest.raises((AttributeError, TypeError)):
        contexts.offers += ([0, 2],)
    assert len(contexts.offers) == 2
    with pytest.raises(ValueError, match="read-only"):
        contexts.offers[0][0] = 99


@parametrize_beliefs
def test_agent_is_independent_of_returned_arrays(belief):
    agent, reference = (ids.Agent(belief, ids.IDS(), 0) for _ in range(2))
    reference.act()
    agent.act().gain[:] = 0
    agent.pending_counts[:] = 1000
    snapshot = agent.belief
    for name in snapshot.statistics:
        assert not np.shares_memory(getattr(snapshot, name), getattr(agent.belief, name)), name
    assert_same_decisions(agent, reference)


@pytest.mark.parametrize("cls", [ids.LinearGaussian, ids.SparseLinear, ids.FiniteLinear])
def test_agent_is_independent_of_constructor_arrays(cls):
    def build_arguments():
        return {
            ids.LinearGaussian: [np.eye(3), np.zeros(3), np.eye(3), np.ones(3)],
            ids.SparseLinear: [np.eye(3), np.full(3, 0.5), np.ones(3), np.ones(3)],
            ids.FiniteLinear: [np.full(3, 1 / 3), np.eye(3), np.eye(3), np.ones(3)],
        }[cls]

    arguments = build_arguments()
    agent = ids.Agent(cls(*arguments), ids.IDS(), 0)
    for array in arguments:
        array *= 10
    assert_same_decisions(agent, ids.Agent(cls(*build_arguments()), ids.IDS(), 0))


@parametrize_beliefs
def test_agent_is_independent_of_its_shallow_copy(belief):
    agent, reference = (ids.Agent(belief, ids.IDS(), 0) for _ in range(2))
    clone = copy.copy(agent)
    run_agent(clone, range(10))
    clone.select_actions(10)
    assert_same_decisions(agent, reference)


class OverwritingPolicy:
    def choose(self, belief, turn, rng, probabilities):
        turn.features[:] *= 0.5
        turn.noise_variance[:] *= 2
        probabilities[0] = 1


def test_policy_cannot_change_prior():
    prior = ids.LinearGaussian(np.eye(2), [0, 0], np.eye(2), noise_variance=3)
    with pytest.raises(ValueError, match="read-only"):
        ids.Agent(prior, OverwritingPolicy(), seed=0).act()
    np.testing.assert_array_equal(prior.actions, np.eye(2))
    np.testing.assert_array_equal(prior.noise_variance, 3)


def test_agent_stream_differs_from_default_generator_of_same_seed():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.Greedy(), seed=0)
    actions = agent.select_actions(400).actions
    agreement = np.mean(actions == (np.random.default_rng(0).random(400) > 0.5))
    assert 0.4 < agreement < 0.6

"""Agents without a seed take fresh entropy; agents with one repeat and resume."""

import copy
import os
import pickle

import numpy as np
import pytest
from cases import BELIEFS, parametrize_beliefs

import infodirected as ids

PRIOR = BELIEFS["beta"][0]
REQUEST_COUNT = 300


def sample_actions(agent):
    """Return 64 actions. Two independent streams agree with probability below 1e-25."""
    return agent.select_actions(64).actions.tolist()


def assert_uniform(decisions):
    """Fresh entropy cannot be seeded, so allow 6 standard deviations: 1e-8 of runs fail."""
    counts = np.bincount([decision.action for decision in decisions], minlength=3)
    assert np.abs(counts - REQUEST_COUNT / 3).max() < 6 * np.sqrt(REQUEST_COUNT * 2 / 9)
    np.testing.assert_allclose([decision.probabilities for decision in decisions], 1 / 3, atol=1e-4)


def test_new_agent_for_each_request_matches_probabilities():
    assert_uniform([ids.Agent(PRIOR, ids.Thompson()).act() for _ in range(REQUEST_COUNT)])


def test_load_for_each_request_matches_probabilities(tmp_path):
    ids.Agent(PRIOR, ids.Thompson()).save(tmp_path / "agent")
    assert_uniform([ids.Agent.load(tmp_path / "agent").act() for _ in range(REQUEST_COUNT)])


@parametrize_beliefs
@pytest.mark.parametrize("seed", [None, 0])
def test_streams_repeat_only_with_seed(belief, seed, tmp_path):
    agent = ids.Agent(belief, ids.Thompson(), seed)
    agent.save(tmp_path / "agent")
    agents = [
        agent,
        ids.Agent(belief, ids.Thompson(), seed),
        ids.Agent.load(tmp_path / "agent"),
        ids.Agent.load(tmp_path / "agent"),
        copy.copy(agent),
        copy.deepcopy(agent),
        pickle.loads(pickle.dumps(agent)),
    ]
    streams = {tuple(sample_actions(each)) for each in agents}
    assert len(streams) == (len(agents) if seed is None else 1)


def test_seed_of_load_replaces_saved_generator(tmp_path):
    path = tmp_path / "agent"
    ids.Agent(PRIOR, ids.Thompson(), seed=1).save(path)
    expected = sample_actions(ids.Agent(PRIOR, ids.Thompson(), seed=2))
    assert sample_actions(ids.Agent.load(path, seed=2)) == expected
    ids.Agent.load(path, seed=None).save(path)
    assert sample_actions(ids.Agent.load(path)) != sample_actions(ids.Agent.load(path))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", [None, 0])
def test_forked_agent_repeats_only_with_seed(seed):
    agent = ids.Agent(PRIOR, ids.Thompson(), seed)
    reader, writer = os.pipe()
    process_id = os.fork()
    if process_id == 0:
        try:
            os.write(writer, bytes(sample_actions(agent)))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        child_actions = list(pipe.read())
    os.waitpid(process_id, 0)
    assert len(child_actions) == 64
    assert (child_actions == sample_actions(agent)) == (seed is not None)

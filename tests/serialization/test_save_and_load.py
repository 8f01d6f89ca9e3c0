import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from cases import BELIEFS, ROOT, parametrize_beliefs, parametrize_policies, run_agent, run_python
from fixture_classes import CountingBeta, EpsilonGreedy

import infodirected as ids


@parametrize_beliefs
@parametrize_policies
def test_saved_or_copied_agent_resumes_identically(belief, policy, tmp_path):
    agent = ids.Agent(belief, policy, seed=3)
    run_agent(agent, range(50))
    agent.save(tmp_path / "agent")
    clones = (
        ids.Agent.load(tmp_path / "agent"),
        copy.deepcopy(agent),
        pickle.loads(pickle.dumps(agent)),
    )
    expected = run_agent(agent, range(50, 100))
    assert [run_agent(clone, range(50, 100)) for clone in clones] == [expected] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]


def test_agent_resumes_identically_in_new_process(tmp_path):
    agent = ids.Agent(ids.problems.bernoulli_arms(5), ids.IDS(), seed=0)
    run_agent(agent, range(50))
    agent.save(tmp_path / "agent")
    resume = f"print(run_agent(ids.Agent.load({str(tmp_path / 'agent')!r}), range(50, 100)))"
    stdout = run_python("-c", f"from cases import *; {resume}", cwd=ROOT / "tests")
    assert stdout == str(run_agent(agent, range(50, 100)))


def test_save_preserves_contexts_and_graph(tmp_path):
    belief, contexts, graph = ids.problems.graph_instance(5, 0.4)
    agent = ids.Agent(belief, ids.ContextualIDS(slack=0.01), seed=0, contexts=contexts, graph=graph)
    agent.observe([0, 1], [0.3, -1])
    agent.save(tmp_path / "agent")
    assert repr(ids.Agent.load(tmp_path / "agent").act(context=1)) == repr(agent.act(context=1))


@pytest.mark.parametrize(
    "belief", [ids.BetaBernoulli([1e10, 1], [1, 1]), ids.Gaussian([0, 0], [1e-22, 1], 1e-22)]
)
def test_load_accepts_posterior_outside_constructor_limits(belief, tmp_path):
    agent = ids.Agent(belief, ids.IDS(), seed=0)
    agent.observe(0, 1)
    agent.save(tmp_path / "agent")
    np.testing.assert_equal(vars(ids.Agent.load(tmp_path / "agent").belief), vars(agent.belief))


def test_load_rejects_corrupt_and_unrelated_files(tmp_path):
    path = tmp_path / "agent"
    ids.Agent(BELIEFS["beta"][0], ids.IDS(), seed=0).save(path)
    np.savez(tmp_path / "objects.npz", header=np.array([print], object))
    valid_bytes = path.read_bytes()
    object_array_bytes = (tmp_path / "objects.npz").read_bytes()
    for content in (
        b"",
        valid_bytes[:-30],
        valid_bytes[:100],
        b"a,b\n1,2\n",
        pickle.dumps({}),
        object_array_bytes,
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved agent, or is truncated"):
            ids.Agent.load(path)


def test_load_reports_unsupported_format_version(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("infodirected.serialization.npz_format.VERSION", 5)
        ids.Agent(BELIEFS["beta"][0], ids.IDS(), seed=0).save(tmp_path / "agent")
    with pytest.raises(ValueError, match="format version 5"):
        ids.Agent.load(tmp_path / "agent")


def test_failed_save_preserves_existing_file(tmp_path, monkeypatch):
    agent = ids.Agent(BELIEFS["beta"][0], ids.IDS(), seed=0)
    path = tmp_path / "agent"
    agent.save(path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", lambda file, **_: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        agent.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_load_requires_user_classes_argument(tmp_path):
    agent = ids.Agent(CountingBeta(3), EpsilonGreedy(0.3), seed=0)
    agent.observe(1, 1)
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match=r"classes=\[CountingBeta\]"):
        ids.Agent.load(tmp_path / "agent")
    loaded = ids.Agent.load(tmp_path / "agent", classes=[CountingBeta, EpsilonGreedy])
    np.testing.assert_allclose(loaded.act().probabilities, [0.1, 0.8, 0.1])


@pytest.mark.parametrize("slots", [False, True])
def test_save_preserves_all_user_attributes(slots, tmp_path):
    @dataclass(slots=slots)
    class RecordingPolicy:
        round_by_call: dict

        def choose(self, belief, turn, rng, probabilities):
            probabilities[len(self.round_by_call)] = 1
            self.round_by_call[len(self.round_by_call)] = turn.t

    class CountingPolicy(RecordingPolicy):
        call_count = 0

        def choose(self, *arguments):
            RecordingPolicy.choose(self, *arguments)
            self.call_count += 1

        def __repr__(self):
            return f"{self.call_count} {self.round_by_call}"

    agent = ids.Agent(CountingBeta(3), CountingPolicy({}), seed=0)
    agent.act()
    agent.save(tmp_path / "agent")
    assert "1 {0: 1}" in repr(ids.Agent.load(tmp_path / "agent", [CountingBeta, CountingPolicy]))

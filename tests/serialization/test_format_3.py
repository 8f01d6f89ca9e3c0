"""Agents that were saved in format 3, with the next decision that each then made."""

import json

import numpy as np
import pytest
from cases import ROOT

import infodirected as ids
from infodirected.serialization import npz_format

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "format_3"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_format_3_agent_loads_and_resumes(name):
    expected = EXPECTED[name]
    agent = ids.Agent.load(FIXTURE_DIRECTORY / f"{name}.npz")
    np.testing.assert_array_equal(agent.belief.mean, expected["mean"])
    assert agent.pending_counts.tolist() == expected["pending_counts"]
    decision = agent.act(features=expected["features"])
    np.testing.assert_allclose(decision.gain, expected["gain"], rtol=1e-4)
    assert decision.action == expected["action"]


@pytest.mark.parametrize("version", [2, 3])
def test_load_rejects_file_that_lacks_statistic_of_its_version(version, tmp_path, monkeypatch):
    _, saved = npz_format.read_archive(FIXTURE_DIRECTORY / f"{next(iter(EXPECTED))}.npz")
    monkeypatch.setattr(npz_format, "VERSION", version)
    del saved["belief"]["statistics"]["mean"]
    npz_format.write_archive(tmp_path / "agent", saved)
    with pytest.raises(ValueError, match=r"cannot load the agent.*'mean'"):
        ids.Agent.load(tmp_path / "agent")

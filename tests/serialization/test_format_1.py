"""Agents that release 0.1.0 saved load to their recorded posteriors and resume."""

import json

import numpy as np
import pytest
from cases import ROOT
from fixture_classes import CountingBeta, EpsilonGreedy, GammaPoisson, RoundRobin

import infodirected as ids

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "format_1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
USER_CLASSES = [CountingBeta, EpsilonGreedy, GammaPoisson, RoundRobin]


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_agent_loads_and_resumes(name):
    expected = EXPECTED[name]
    agent = ids.Agent.load(FIXTURE_DIRECTORY / f"{name}.agent", USER_CLASSES)
    for attribute, value in expected["posterior"].items():
        np.testing.assert_allclose(getattr(agent.belief, attribute), value, rtol=1e-12, atol=1e-14)
    decision = agent.act(**expected["act_arguments"])
    if isinstance(agent.belief, ids.SparseLinear):
        # The recorded probabilities came from 160 draws of another sampler: 3 standard errors.
        np.testing.assert_allclose(decision.probabilities, expected["probabilities"], atol=0.12)
        return
    assert decision.action == expected["action"]
    np.testing.assert_allclose(decision.probabilities, expected["probabilities"], atol=1e-4)


def test_minimal_format_1_agent_loads():
    agent = ids.Agent.load(ROOT / "tests" / "fixtures" / "format_1" / "minimal.agent")
    assert (list(agent.belief.a), list(agent.belief.b)) == ([2, 1, 3], [1, 2, 1])
    assert agent.act().probabilities.sum() == pytest.approx(1)

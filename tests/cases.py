"""Small problem instances, assertions and helpers shared by the test modules."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import infodirected as ids

ROOT = Path(__file__).parents[1]
generators = st.integers(0, 2**32).map(np.random.default_rng)

_FEATURES = np.array([[1.0, 0], [0, 1], [-0.6, -0.8]])
_RATES = [[0.9, 0.1, 0.2], [0.1, 0.9, 0.2], [0.1, 0.2, 0.9]]

# Name -> (belief, truth). Each has three actions, and the last is optimal with a large gap.
BELIEFS = {
    "beta": (ids.BetaBernoulli([1, 1, 1], [1, 1, 1]), _RATES[2]),
    "gaussian": (ids.Gaussian([0, 0, 0], 1.0), [0, -0.5, 1.5]),
    "linear": (ids.LinearGaussian(_FEATURES, [0, 0], np.eye(2)), [-1, -1]),
    "finite": (ids.problems.bandit([1 / 3] * 3, _RATES), 2),
    "finite_linear": (ids.FiniteLinear([1 / 3] * 3, _FEATURES, _FEATURES), 2),
    "sparse": (ids.SparseLinear(_FEATURES, 0.5, sweeps=10), [-1, -1]),
}
TWO_ARMS = ids.problems.bernoulli_arms(2)


def assert_near(actual, expected, relative_tolerance):
    """Assert equality to within `relative_tolerance` times the largest magnitude in `expected`."""
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=relative_tolerance * np.abs(expected).max() + 1e-18
    )


def assert_mean_regret(result, expected):
    assert abs(result.mean - expected) <= 4 * result.stderr + 1e-9


def run_python(*arguments, **options):
    """Run Python in a subprocess and return its stripped stdout."""
    process = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, **options
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


parametrize_beliefs = pytest.mark.parametrize(
    "belief", [belief for belief, _ in BELIEFS.values()], ids=list(BELIEFS)
)
parametrize_policies = pytest.mark.parametrize(
    "policy", [ids.IDS(), ids.Thompson()], ids=["ids", "thompson"]
)


def run_agent(agent, rounds):
    actions = []
    for round_index in rounds:
        actions.append(agent.act().action)
        agent.observe(actions[-1], (7 * round_index + actions[-1]) % 5 < 2)
    return actions


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-11)

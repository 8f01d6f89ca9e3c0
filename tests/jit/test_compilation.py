"""When compilation happens, and what a user is told if it fails."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from cases import ROOT, run_python
from scipy import special
from user_classes import ALL_BELIEFS

import infodirected as ids

# It runs in a new process, because any earlier test may have compiled or loaded a kernel.
AGENT_PROGRAM = """
import numpy as np
from numba.core import event
from fixture_classes import CountingBeta, EpsilonGreedy
from user_classes import ALL_BELIEFS, REGRESSIONS
import infodirected as ids

class PlainPolicy:
    def choose(self, belief, turn, rng, probabilities):
        belief.means_into(rng, turn.desk.scores)
        regret, gain, _ = ids.assess_round(belief, turn, rng)
        probabilities[:] = ids.minimize_ratio(regret, gain).probabilities

def check_agent(agent, has_features=False):
    # Loading a cached kernel acquires the compiler lock too.
    with event.install_recorder("numba:compiler_lock") as recorder:
        agent.observe(agent.act().action, 1)
        agent.act([0, 2])
        agent.observe([0, 1], [1.0, 0.0])
        agent.observe(np.int32(1), True)
        for row_count in (2, 40) if has_features else ():
            features = np.random.default_rng(0).normal(size=(row_count, 2))
            agent.observe(agent.act([0, 1], features=features).action, 0.5, features)
            features.flags.writeable = False
            agent.observe([agent.act(features=features).action], [0.5], features)
    assert not recorder.buffer, agent

with event.install_recorder("numba:compiler_lock") as recorder:
"""
BUILT_IN_STATEMENT = """
    for name in "beta", "gaussian", "finite", "finite_linear", "linear", "sparse":
        for policy in ids.IDS(), ids.ContextualIDS(), ids.Thompson(), ids.Greedy():
            check_agent(ids.Agent(ALL_BELIEFS[name], policy, seed=0), name in REGRESSIONS)
"""


def check_agent_in_new_process(statement):
    program = f"{AGENT_PROGRAM}    {statement}\nprint(len(recorder.buffer))"
    assert int(run_python("-c", program, cwd=ROOT / "tests")) > 0  # the events of construction


@pytest.mark.parametrize(
    "statement",
    [
        BUILT_IN_STATEMENT,
        "check_agent(ids.Agent(ALL_BELIEFS['user_plain'], ids.ContextualIDS(), seed=0), True)",
        "check_agent(ids.Agent(ALL_BELIEFS['linear'], PlainPolicy(), seed=0), True)",
        "check_agent(ids.Agent(CountingBeta(3), PlainPolicy(), seed=0))",
        "check_agent(ids.Agent(ALL_BELIEFS['gaussian'], EpsilonGreedy(0.1), seed=0))",
    ],
    ids=["built_in", "plain_belief", "plain_policy", "both_plain", "compiled_policy"],
)
def test_agent_compiles_nothing_after_construction(statement):
    check_agent_in_new_process(statement)


def test_agent_compiles_nothing_after_load(tmp_path):
    path = str(tmp_path / "agent")
    ids.Agent(ALL_BELIEFS["linear"], ids.ContextualIDS(), seed=0).save(path)
    check_agent_in_new_process(f"check_agent(ids.Agent.load({path!r}), True)")


def test_constructor_does_not_call_choose_of_user_policy():
    class CountingPolicy:
        def choose(self, belief, turn, rng, probabilities):
            rounds.append(turn.t)
            probabilities[0] = 1

    rounds = []
    ids.Agent(ALL_BELIEFS["gaussian"], CountingPolicy(), seed=0).act()
    assert rounds == [1]


def compute_score():
    return 1.0


def call_scipy(self, belief, turn, rng, probabilities):
    probabilities[0] = special.expit(1.0)


def call_plain_function(self, belief, turn, rng, probabilities):
    probabilities[0] = compute_score()


def pass_unsupported_keyword(self, belief, turn, rng, probabilities):
    probabilities[0] = np.median(turn.features, axis=0)[0]


def call_unsupported_sampler(self, belief, turn, rng, probabilities):
    probabilities[rng.choice(3)] = 1


def misspell_attribute(self, belief, turn, rng, probabilities):
    probabilities[0] = turn.horizons


def omit_argument(self, belief, turn, rng, probabilities):
    belief.means_into(turn.desk.scores)


def import_module(self, belief, turn, rng, probabilities):
    import math

    probabilities[0] = math.cos(0)


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (call_scipy, "Unknown attribute 'expit'"),
        (call_plain_function, "Untyped global name 'compute_score'"),
        (pass_unsupported_keyword, r"median\(array.*axis="),
        (call_unsupported_sampler, "Unknown attribute 'choice'"),
        (misspell_attribute, "Unknown attribute 'horizons'"),
        (omit_argument, r"means_into\(\): missing a required argument"),
        (import_module, "IMPORT_NAME"),
    ],
)
def test_compile_error_names_cause_and_source_file(method, cause):
    @ids.compiled
    class UncompilablePolicy(NamedTuple):
        choose = method

    with pytest.raises(ValueError, match=f"cannot compile.*{cause}.*test_compilation.py"):
        ids.Agent(ALL_BELIEFS["gaussian"], UncompilablePolicy(), seed=0)


def test_disabled_jit_raises_one_error_on_import():
    process = subprocess.run(
        [sys.executable, "-c", "import infodirected"],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    assert process.stderr.count("Traceback") == 1
    assert process.stderr.splitlines()[-1].startswith(
        "ImportError: infodirected cannot run with NUMBA_DISABLE_JIT"
    )

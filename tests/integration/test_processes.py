"""Behavior that requires a subprocess: seeding, the kernel cache, signals and imports."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from cases import ROOT, run_python

IMPORT_SOURCE = "import infodirected as ids\n"
RATIO_PROGRAM = IMPORT_SOURCE + "print(ids.minimize_ratio([1, 2], [0, 1]).ratio)"
# Reduces the hull to action 0, whose gain in RATIO_PROGRAM is 0.
HULL_OVERRIDE_SOURCE = """
from infodirected.jit.decorators import jit_kernel

@jit_kernel
def compute_lower_hull(regret, gain, vertices):
    vertices[0] = 0
    return 1
"""
WARM_START_PROGRAM = """
import sys
from cases import BELIEFS, run_agent

for belief, _ in BELIEFS.values():
    print(run_agent(ids.Agent(belief, ids.IDS(), seed=0), range(10)), belief.assess().gain)
print("numba.np.linalg" in sys.modules)
"""
USER_POLICY_TEMPLATE = """
from typing import NamedTuple

@ids.compiled
class ConstantPolicy(NamedTuple):
    def choose(self, belief, turn, rng, probabilities):
        probabilities[{arm}] = 1.0

print(ids.simulate(ids.Gaussian([0, 0], 1), ConstantPolicy(), 5, 1, truth=[1, 0]).mean)
"""


def test_seed_determines_results_across_processes():
    template = (
        IMPORT_SOURCE
        + "print(ids.simulate(ids.Gaussian([0, 0], 1), ids.Thompson(), 50, 4, {}).regret)"
    )
    first, repeated, reseeded = (run_python("-c", template.format(seed)) for seed in (0, 0, 1))
    assert first == repeated != reseeded


def test_cached_kernels_run_without_importing_numbas_implementations():
    program = IMPORT_SOURCE + WARM_START_PROGRAM
    first, second = (run_python("-c", program, cwd=ROOT / "tests").splitlines() for _ in range(2))
    assert second[:-1] == first[:-1]
    assert second[-1] == "False"


def test_editing_callee_in_another_file_invalidates_kernel_cache(tmp_path):
    package = shutil.copytree(ROOT / "src" / "infodirected", tmp_path / "infodirected")
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert run_python("-c", RATIO_PROGRAM, **options) == "4.0"
    assert list(tmp_path.glob("cache/**/*.kernel"))
    hull_path = package / "numerics" / "convex_hull.py"
    hull_path.write_text(hull_path.read_text() + HULL_OVERRIDE_SOURCE)
    assert run_python("-c", RATIO_PROGRAM, **options) == "inf"


def test_editing_user_class_takes_effect_without_corrupting_kernel_cache(tmp_path):
    for arm, regret in (0, "0.0"), (1, "5.0"):
        (tmp_path / "user_policy.py").write_text(
            IMPORT_SOURCE + USER_POLICY_TEMPLATE.format(arm=arm)
        )
        assert run_python("-B", "-c", "import user_policy", cwd=tmp_path) == regret
    built_in_program = "print(ids.simulate(ids.Gaussian([1, 0], 1e-9), ids.Thompson(), 5, 1).mean)"
    assert run_python("-c", IMPORT_SOURCE + built_in_program) == "0.0"


def test_library_runs_without_writable_cache_directory(tmp_path):
    # No directory can be created under a regular file, even by root.
    (tmp_path / "file").touch()
    unwritable_cache = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "file")
    )
    assert run_python("-c", RATIO_PROGRAM, env=os.environ | unwritable_cache) == "4.0"


def test_sigint_stops_long_simulation():
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it

def sample_truth(rng):
    print(flush=True)
    return [0, 0]
ids.simulate(ids.Gaussian([0, 0], 1), ids.Thompson(), 10**12, 2, workers=2, truth=sample_truth)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", IMPORT_SOURCE + code], **pipes) as process:
        try:
            for _ in range(3):  # one line from validating truth, then one from each worker
                process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == -signal.SIGINT
        finally:
            process.kill()


@pytest.mark.parametrize("module_name", ["hydra", "matplotlib", "pandas"])
def test_library_does_not_import_experiment_dependency(module_name):
    program = IMPORT_SOURCE + f"import sys; print({module_name!r} in sys.modules)"
    assert run_python("-c", program) == "False"

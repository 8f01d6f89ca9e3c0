import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from cases import ROOT, run_python
from distributed import LocalCluster
from platformdirs import user_cache_dir

from infodirected_experiments import config

SCRIPT = ROOT / "experiments" / "run.py"
SMALL_RUN_ARGUMENTS = [
    "+exp=sparse_linear",
    "d=8",
    "gap=[0.2,0.4]",
    "trials=40",
    "horizon=3e2",
    "cache=cache",
]


def start_run(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, SCRIPT, *arguments], stdout=subprocess.DEVNULL, **options
    )


def read_summaries(output_directory):
    return [path.read_text() for path in output_directory.rglob("summary.csv")]


def test_help_lists_experiments():
    usage = run_python(SCRIPT, "--help")
    assert len(config.NAMES) >= 15
    assert all(name in usage for name in config.NAMES)


def test_help_does_not_import_numerical_packages():
    command = [sys.executable, "-X", "importtime", SCRIPT, "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "hydra" in modules
    assert modules.isdisjoint({"numpy", "numba", "pandas", "matplotlib", "distributed"})


def test_invalid_argument_prints_one_line_error(tmp_path):
    command = [sys.executable, SCRIPT, "+exp=sparse_linear", "trials=0"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = process.stderr.splitlines()
    assert process.returncode != 0
    assert "trials must be an integer from 1" in line
    assert not read_summaries(tmp_path)


def test_guide_runs_in_checkout_when_another_copy_is_installed(tmp_path):
    # The package that `sys.path` provides lacks the new files, as it does after `pip install .`.
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    guide = (ROOT / "docs" / "adding-an-experiment.md").read_text()
    for text in re.findall(r"```(?:yaml|python)\n(.*?)```", guide, re.DOTALL):
        (tmp_path / re.search(r"^# (experiments/\S+)$", text, re.MULTILINE)[1]).write_text(text)
    run_python("experiments/run.py", "+exp=many_arms", "quick=true", "cache=cache", cwd=tmp_path)
    assert len(read_summaries(tmp_path)) == 1


def test_concurrent_runs_write_complete_and_identical_outputs(tmp_path):
    runs = [
        start_run(*SMALL_RUN_ARGUMENTS, f"workers={workers}", cwd=tmp_path) for workers in (1, 2)
    ]
    assert [run.wait() for run in runs] == [0, 0]
    first, second = read_summaries(tmp_path)
    assert first == second
    output_directory = next(tmp_path.rglob("summary.csv")).parent
    names = "claims.csv", "config.yaml", "versions.json", "sparse_linear.png"
    assert all((output_directory / name).stat().st_size for name in names)
    row = pd.read_csv(output_directory / "summary.csv").iloc[-1]
    assert list(row[["policy", "d", "s", "gap", "trials"]]) == ["thompson", 8, 2, 0.4, 40]
    regret = np.load(output_directory / "trials.npz")[
        "policy=thompson,d=8,s=2,gap=0.4,horizon=300"
    ][:, -1]
    assert [row.regret, row.stderr] == pytest.approx([regret.mean(), regret.std(ddof=1) / 40**0.5])


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_run_resumes_with_identical_results(signal_number, tmp_path):
    arguments = [*SMALL_RUN_ARGUMENTS, "d=32", "horizon=4000"]
    with start_run(*arguments, cwd=tmp_path) as process:
        while not list(tmp_path.glob("cache/*/*.pickle")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal_number)
    modification_times = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/*.pickle")
    }
    assert process.returncode == -signal_number
    assert 0 < len(modification_times) < 6
    assert not read_summaries(tmp_path)
    run_python(SCRIPT, *arguments, cwd=tmp_path)
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}
    run_python(SCRIPT, *arguments, "cache=other", cwd=tmp_path)
    resumed, uninterrupted = read_summaries(tmp_path)
    assert resumed == uninterrupted


def start_cluster(worker_count, **options):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    return LocalCluster(n_workers=worker_count, threads_per_worker=1, **loopback, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def count_active_tasks(workers):
    return sum(len(worker.active_threads) for worker in workers)


@contextmanager
def start_endless_run(cluster, cwd):
    """Yield a run that is simulating on `cluster`, and would take days to finish."""
    arguments = "+exp=gaussian", "horizon=1e11", "trials=4", "cache=cache"
    scheduler = f"scheduler={cluster.scheduler_address}"
    with start_run(*arguments, scheduler, cwd=cwd, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: count_active_tasks(cluster.workers.values()) or process.poll())
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def test_cluster_results_are_bit_identical_to_threaded_results(tmp_path):
    run_python(SCRIPT, *SMALL_RUN_ARGUMENTS, "hydra.run.dir=threads", cwd=tmp_path)
    with start_cluster(2) as cluster:
        options = f"scheduler={cluster.scheduler_address}", "reuse=false", "hydra.run.dir=dask"
        run_python(SCRIPT, *SMALL_RUN_ARGUMENTS, *options, cwd=tmp_path)
        assert cluster.scheduler.n_tasks >= 12
    threaded, distributed = (
        np.load(tmp_path / name / "trials.npz") for name in ("threads", "dask")
    )
    assert {key: threaded[key].tobytes() for key in threaded} == {
        key: distributed[key].tobytes() for key in distributed
    }


def test_sigint_stops_cluster_workers(tmp_path):
    with (
        start_cluster(1, processes=False, protocol="tcp://") as cluster,
        start_endless_run(cluster, tmp_path) as process,
    ):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert process.stderr.read() == ""
        wait_until(lambda: not cluster.scheduler.tasks)
        wait_until(lambda: not count_active_tasks(cluster.workers.values()))


def test_cluster_closing_mid_run_prints_one_line_error(tmp_path):
    with (
        start_cluster(1, processes=False, protocol="tcp://") as cluster,
        start_endless_run(cluster, tmp_path) as process,
    ):
        workers = list(cluster.workers.values())
        cluster.close()
        (line,) = process.communicate(timeout=60)[1].splitlines()
        assert process.returncode == 1
        assert "connection was lost" in line
        wait_until(lambda: not count_active_tasks(workers))


def test_experiment_runs_without_writable_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    unwritable_cache = {"XDG_CACHE_HOME": str(tmp_path / "file")}
    kernel_cache = {
        "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("infodirected")
    }
    run_python(
        SCRIPT,
        *SMALL_RUN_ARGUMENTS[:-1],
        cwd=tmp_path,
        env=os.environ | unwritable_cache | kernel_cache,
    )
    assert len(read_summaries(tmp_path)) == 1

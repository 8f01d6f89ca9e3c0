"""Scaling of a Bernoulli decision's time with arms, horizon and workers, and start-up times."""

import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import infodirected as ids
from infodirected.problems import bernoulli_arms
from infodirected_experiments.benchmarks.timing import BenchmarkTimer, measure_time_ratio

_FIRST_DECISION_SCRIPT = (
    "import infodirected as ids, numpy as np; features = np.random.default_rng(0).random((30, 10));"
    "ids.Agent(ids.{}, ids.IDS(), seed=0).act()"
)
_BELIEF_EXPRESSIONS = {
    "BetaBernoulli": "BetaBernoulli(np.ones(10), np.ones(10))",
    "Gaussian": "Gaussian(np.zeros(10), 1.0)",
    "LinearGaussian": "LinearGaussian(features, np.zeros(10), np.eye(10))",
    "Finite": "problems.bandit(np.full(30, 1 / 30), features)",
    "FiniteLinear": "FiniteLinear(np.full(30, 1 / 30), features, features)",
    "SparseLinear": "SparseLinear(features, 0.2)",
}


class PerformanceTarget(NamedTuple):
    """A measurement and its acceptable range.

    Attributes:
        name: Claim id, without the prefix "speed_".
        description: Description of the measured quantity.
        measured: Measured value.
        minimum: Minimum acceptable value.
        maximum: Maximum acceptable value.
    """

    name: str
    description: str
    measured: float
    minimum: float = -math.inf
    maximum: float = math.inf


def _measure_ratio_to_beta_sampling(
    arm_count: int, timer: BenchmarkTimer, pair_count: int
) -> float:
    """Return IDS's time over NumPy's for `arm_count` batched Beta draws, as a 5-posterior mean."""
    rng = np.random.default_rng(0)

    def time_beta_sampling(belief: ids.BetaBernoulli) -> float:
        def sample_batches(batch_count: int) -> None:
            rng.beta(belief.a, belief.b, (100 * batch_count, arm_count))

        return timer.time_iteration(sample_batches) / 100

    ratios = []
    for seed in range(timer.seed, timer.seed + 5):
        belief = _build_posterior_after_100_pulls(arm_count, seed)
        time_ids = partial(timer.time_simulation_round, belief, ids.IDS("kl"), 1000, 5)
        time_numpy = partial(time_beta_sampling, belief)
        ratios.append(measure_time_ratio(time_ids, time_numpy, pair_count))
    return float(np.mean(ratios))


def _build_posterior_after_100_pulls(arm_count: int, seed: int) -> ids.BetaBernoulli:
    rng = np.random.default_rng(seed)
    successes = rng.binomial(100, rng.random(arm_count))
    return ids.BetaBernoulli(1 + successes, 101 - successes)


def _time_python_process(*arguments: str, **environment: str) -> float:
    """Return the wall-clock seconds of `python *arguments`, with extra `environment` variables."""
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        check=True,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - start_time


def _time_first_decision(belief_name: str, **environment: str) -> float:
    """Return the seconds that a new process takes to import the library and select an action."""
    script = _FIRST_DECISION_SCRIPT.format(_BELIEF_EXPRESSIONS[belief_name])
    return _time_python_process("-c", script, **environment)


def measure_warm_starts() -> dict[str, float]:
    """Return the start-up seconds of each built-in belief, with a warm kernel cache.

    Each is the minimum over two processes, the first of which fills the cache if necessary.
    """
    return {name: min(_time_first_decision(name) for _ in range(2)) for name in _BELIEF_EXPRESSIONS}


def measure_targets(timer: BenchmarkTimer) -> list[PerformanceTarget]:
    """Measure the scaling and start-up targets.

    Args:
        timer: Timer to use. Each ratio is a median over `timer.repeat_count` pairs of timings, or
            three times as many for a speedup from a second worker.
    """
    pair_count = timer.repeat_count
    single_timer = replace(timer, repeat_count=1)
    time_ids = partial(single_timer.time_simulation_round, bernoulli_arms(10), ids.IDS())
    time_default_trials = partial(time_ids, horizon=1000, min_trial_count=500)
    time_short_trials = partial(time_ids, horizon=5, min_trial_count=10**5)
    time_long_trial = partial(time_ids, horizon=10**6)

    sampling_ratios = {
        arm_count: _measure_ratio_to_beta_sampling(arm_count, single_timer, pair_count)
        for arm_count in (10, 1000)
    }
    long_horizon_ratio = measure_time_ratio(time_long_trial, time_default_trials, pair_count)
    default_speedup, short_trial_speedup = (
        measure_time_ratio(time_trials, partial(time_trials, worker_count=2), 3 * pair_count)
        for time_trials in (time_default_trials, time_short_trials)
    )
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_seconds = _time_first_decision("BetaBernoulli", NUMBA_CACHE_DIR=cache_directory)
    warm_belief, warm_seconds = max(measure_warm_starts().items(), key=lambda item: item[1])
    help_seconds = min(
        _time_python_process("-m", "infodirected_experiments.run", "--help") for _ in range(2)
    )
    return [
        PerformanceTarget(
            "thompson_steps_k10",
            "KL IDS ÷ K bare Beta draws, K = 10",
            sampling_ratios[10],
            maximum=3,
        ),
        PerformanceTarget(
            "thompson_steps_k1000",
            "KL IDS ÷ K bare Beta draws, K = 1000",
            sampling_ratios[1000],
            maximum=5,
        ),
        PerformanceTarget(
            "long_horizon", "a decision at T = 10⁶ ÷ one at T = 1000", long_horizon_ratio, maximum=2
        ),
        PerformanceTarget(
            "two_workers", "speed-up from a second worker, T = 1000", default_speedup, minimum=1.8
        ),
        PerformanceTarget(
            "short_trials", "the same on 10⁵ trials of 5 rounds", short_trial_speedup, minimum=1
        ),
        PerformanceTarget(
            "cold_start",
            "seconds to import and decide, cold cache, BetaBernoulli",
            cold_seconds,
            maximum=15,
        ),
        PerformanceTarget(
            "warm_start",
            f"seconds to import and decide, warm cache, slowest belief ({warm_belief})",
            warm_seconds,
            maximum=1.2,
        ),
        PerformanceTarget("help", "seconds for --help", help_seconds, maximum=1),
    ]

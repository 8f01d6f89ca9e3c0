"""Time and memory measurements. Times are in microseconds, and single-threaded by default."""

import math
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import infodirected as ids
from infodirected_experiments.benchmarks.trials import RoundFunction, Trial, sample_trial

_WARM_UP_ROUND_COUNT = 2  # untimed rounds, which compile the kernels


@dataclass(frozen=True)
class BenchmarkTimer:
    """A timer that reports the minimum over repeated timings.

    Attributes:
        repeat_count: Number of timings of each benchmark.
        min_seconds: Minimum duration of one timing.
        max_horizon: Upper limit on the horizon of every benchmark.
        seed: Seed of the timed trials.
    """

    repeat_count: int
    min_seconds: float
    max_horizon: int
    seed: int

    def time_iteration(
        self,
        run_iterations: Callable[[int], object],
        min_iteration_count: int = 1,
        prepare_iterations: Callable[[int], object] = lambda _: None,
    ) -> float:
        """Return the minimum time per iteration, in microseconds.

        Args:
            run_iterations: Function that runs the given number of iterations. The caller
                must have compiled its kernels.
            min_iteration_count: Initial number of iterations per timing. It is increased until a
                timing takes `min_seconds`.
            prepare_iterations: Function that is called, untimed, before `run_iterations` and with
                the same argument.
        """
        iteration_count = min_iteration_count
        best_seconds = math.inf
        completed_count = 0
        while completed_count < self.repeat_count:
            prepare_iterations(iteration_count)
            start_time = time.perf_counter()
            run_iterations(iteration_count)
            elapsed_seconds = time.perf_counter() - start_time
            if completed_count == 0 and elapsed_seconds < self.min_seconds:
                growth_factor = min(1.2 * self.min_seconds / elapsed_seconds, 100)
                iteration_count = math.ceil(iteration_count * growth_factor)
            else:
                best_seconds = min(best_seconds, elapsed_seconds / iteration_count)
                completed_count += 1
        return 1e6 * best_seconds

    def time_simulation_round(
        self,
        belief: Any,
        policy: Any,
        horizon: int,
        min_trial_count: int = 1,
        worker_count: int = 1,
        **simulate_options: Any,
    ) -> float:
        """Return the time of one decision and its update in `simulate`, in microseconds.

        Args:
            belief: Prior belief, or a function of a generator that returns one.
            policy: Policy to time.
            horizon: Number of rounds per trial, limited to `max_horizon`.
            min_trial_count: Minimum number of trials per timing.
            worker_count: Number of threads.
            **simulate_options: Further keyword arguments of `simulate`.
        """
        horizon = min(horizon, self.max_horizon)

        def run_trials(trial_count: int, round_count: int = horizon) -> None:
            ids.simulate(
                belief,
                policy,
                round_count,
                trial_count,
                self.seed,
                worker_count,
                progress=False,
                **simulate_options,
            )

        run_trials(1, min(horizon, _WARM_UP_ROUND_COUNT))
        return self.time_iteration(run_trials, min_trial_count) / horizon

    def time_online_round(
        self,
        prior: Any,
        start_trial: Callable[[Trial], RoundFunction],
        horizon: int,
        min_trial_count: int = 1,
        **trial_options: Any,
    ) -> float:
        """Return the time of one round that is called from Python, in microseconds.

        The time includes `start_trial`, and excludes sampling the trials.

        Args:
            prior: Prior belief, or a function of a generator that returns one.
            start_trial: Function that creates an agent for a trial, and returns a function that
                runs the round with a given index.
            horizon: Number of rounds per trial, limited to `max_horizon`.
            min_trial_count: Minimum number of trials per timing.
            **trial_options: Keyword arguments of `sample_trial`.
        """
        horizon = min(horizon, self.max_horizon)
        trials: list[Trial] = []

        def sample_trials(trial_count: int) -> None:
            for index in range(len(trials), trial_count):
                rng = np.random.default_rng([self.seed, index])
                trials.append(sample_trial(prior, horizon, rng, **trial_options))

        def run_trials(trial_count: int, round_count: int = horizon) -> None:
            for trial in trials[:trial_count]:
                run_round = start_trial(trial)
                for round_index in range(round_count):
                    run_round(round_index)

        sample_trials(1)
        run_trials(1, min(horizon, _WARM_UP_ROUND_COUNT))
        return self.time_iteration(run_trials, min_trial_count, sample_trials) / horizon


def measure_time_ratio(
    time_numerator: Callable[[], float], time_denominator: Callable[[], float], pair_count: int
) -> float:
    """Return the median of `time_numerator() / time_denominator()` over `pair_count` pairs.

    The timings are interleaved, so that system load affects both equally.
    """
    return float(np.median([time_numerator() / time_denominator() for _ in range(pair_count)]))


def measure_peak_megabytes(function: Callable[..., object], *arguments: Any) -> float:
    """Return the peak memory that `function(*arguments)` allocates, in megabytes.

    This counts allocations by Python and NumPy, whether or not their pages are resident. Compiled
    code allocates nothing.
    """
    tracemalloc.start()
    try:
        function(*arguments)
        _, peak_bytes = tracemalloc.get_traced_memory()
        return peak_bytes / 1e6
    finally:
        tracemalloc.stop()

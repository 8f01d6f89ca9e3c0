"""Parallel simulation of independent trials."""

import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from tqdm import tqdm

from infodirected.beliefs.adapter import as_belief
from infodirected.core.assessment import GAIN_NAMES
from infodirected.core.contexts import Contexts, validate_graph
from infodirected.core.environment import Environment, ModelEnvironment
from infodirected.core.problem_setup import DEFAULT_RECENT_COUNT, MAX_RECENT_COUNT
from infodirected.core.result import Result, concatenate_results
from infodirected.jit.random_streams import generate_trial_states
from infodirected.policies.adapter import as_policy
from infodirected.runners.round_blocks import check_environment
from infodirected.runners.worker import SimulationWorker
from infodirected.utils.array_types import IntArray
from infodirected.utils.validation import (
    check_argument,
    check_limit,
    validate_indices,
    validate_integer,
)

MAX_TRIALS = 10**7
MAX_HORIZON = 10**12
MAX_RESULT_SIZE = 5 * 10**8  # array elements
_COUNTED_TRACE_FIELDS = 4  # the limit does not count a round's first action and its outcome
_DEFAULT_CHECKPOINT_COUNT = 50
_MAX_CHUNKS_PER_WORKER = 24  # enough that no worker is idle for long at the end
_MIN_ROUNDS_PER_CHUNK = 5000  # fewer would not amortize a chunk's setup


def simulate(
    belief: Any,
    policy: Any,
    horizon: int = 1000,
    trials: int = 2000,
    seed: int = 0,
    workers: int | None = None,
    *,
    truth: Any = None,
    contexts: Contexts | None = None,
    graph: Any = None,
    environment: Environment | ModelEnvironment | None = None,
    batch_size: int = 1,
    delay: int = 0,
    slate_size: int = 1,
    recent: int = DEFAULT_RECENT_COUNT,
    checkpoints: ArrayLike | None = None,
    record: bool | str = False,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Result:
    """Run independent trials of `policy`, and return their cumulative regret.

    The result depends on `seed`, and not on `workers` or `executor`. The arguments are not
    modified.

    Args:
        belief: The prior, or a function from a Generator to a prior, called for each trial.
        policy: A built-in policy, or an object with `choose(belief, turn, rng, probabilities)`.
        horizon: Number of rounds per trial.
        trials: Number of trials. A larger value extends the same sequence of trials.
        seed: Non-negative seed of all random streams.
        workers: Number of threads, or of the workers of `executor`. Defaults to the CPU count.
        truth: The true parameter (rates, means, θ, or a hypothesis index), or a function from a
            Generator to one. By default each trial samples it from the prior, identically for
            every policy.
        contexts: Distribution over action sets. By default all actions are always available.
        graph: Dense or sparse adjacency matrix, shape (actions, actions). Entry (a, b) is 1 if
            action a observes the outcome of arm b. Defaults to the identity.
        environment: The source of each round's true means, outcomes, features and available
            actions: one of `environments`, or an object with `sample_rounds(rng, first_round,
            round_count)` that returns `Rounds`. By default they come from the belief's own model.
        batch_size: The policy receives outcomes only after every this many rounds.
        delay: Number of further rounds for which each outcome is withheld. With the defaults, the
            outcome of round t arrives before round t + 1.
        slate_size: Number of distinct `BetaBernoulli` or `Gaussian` arms that a round selects and
            observes. The round's reward is their mean.
        recent: If rounds have features, the number of recent rounds that `ContextualIDS` averages
            over, from 1 to 10,000.
        checkpoints: Rounds at which to store the regret, from 1 to `horizon`, which is always
            included. Defaults to 50 evenly spaced rounds.
        record: Whether to store each round's action, outcome, regret, gain, information ratio and
            entropy of the optimal action in `Result.trace`. It does not change the trials. "kl" or
            "variance" selects the gain. True selects `policy.information` if that is set, and
            otherwise the default of `IDS`.
        executor: A `concurrent.futures.Executor` to use instead of a thread pool.
        progress: Whether to display a progress bar. By default it appears on a terminal, after
            one second.

    Returns:
        A `Result` whose `curves` has shape (trials, checkpoints).

    Raises:
        ValueError: If an argument is invalid, `policy` does not support the problem, or the
            result would exceed 5 × 10⁸ elements.
    """
    horizon = validate_integer("horizon", horizon, 1, MAX_HORIZON)
    trials = validate_integer("trials", trials, 1, MAX_TRIALS)
    workers = validate_integer("workers", os.process_cpu_count() if workers is None else workers, 1)
    times = _resolve_checkpoints(checkpoints, horizon)
    slate_size = validate_integer("slate_size", slate_size, 1)
    trace_size = (_COUNTED_TRACE_FIELDS + 2 * (slate_size - 1)) * horizon
    result_size = trials * (len(times) + bool(record) * trace_size)
    check_limit("the number of elements in the result", result_size, MAX_RESULT_SIZE)
    seeds = generate_trial_states(validate_integer("seed", seed, 0), trials)
    prior = belief if callable(belief) and not hasattr(belief, "update") else as_belief(belief)
    graph = None if graph is None else validate_graph(graph)
    if environment is not None:
        check_environment(environment, truth)
    chunk_count = max(trials * horizon // _MIN_ROUNDS_PER_CHUNK, min(workers, trials // 100), 1)
    chunks = np.array_split(seeds, min(trials, chunk_count, workers * _MAX_CHUNKS_PER_WORKER))
    worker = SimulationWorker(
        belief=prior,
        policy=as_policy(policy),
        times=times,
        truth=truth,
        contexts=contexts,
        graph=graph,
        environment=environment,
        batch_size=validate_integer("batch_size", batch_size, 1, MAX_HORIZON),
        delay=validate_integer("delay", delay, 0, MAX_HORIZON),
        slate_size=slate_size,
        recent_count=validate_integer("recent", recent, 1, MAX_RECENT_COUNT),
        is_recorded=bool(record),
        recorded_information=_resolve_recorded_information(record, policy),
        chunk_length=len(chunks[0]),
    )
    worker.compile_kernels(seeds)

    with ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(workers))
        return concatenate_results(_run_chunks(worker, chunks, executor, progress))


def _resolve_recorded_information(record: bool | str, policy: Any) -> str | None:
    """Return the gain that `record` selects for `policy`, or None for the default of `IDS`."""
    if record and isinstance(record, str):
        check_argument(
            record in GAIN_NAMES, f"record must be a bool, 'kl' or 'variance'; got {record!r}"
        )
        return record
    information = getattr(policy, "information", None)  # a user's policy may store anything there
    return information if isinstance(information, str) and information in GAIN_NAMES else None


def _resolve_checkpoints(checkpoints: ArrayLike | None, horizon: int) -> IntArray:
    """Return the distinct checkpoints in ascending order, ending with `horizon`."""
    if checkpoints is None:
        count = _DEFAULT_CHECKPOINT_COUNT
        checkpoints = np.ceil(np.arange(1, count + 1) * horizon / count)
    times = validate_indices("checkpoints", checkpoints, horizon + 1)
    check_argument(times.min() >= 1, f"checkpoints must be at least 1; got {times.min()}")
    return np.union1d(times, [horizon])


def _run_chunks(
    worker: SimulationWorker, chunks: list[np.ndarray], executor: Executor, progress: bool | None
) -> list[Any]:
    """Return the result of each chunk of seeds, in order. Any exception cancels all chunks."""
    futures = []
    completed = SimpleQueue[Future[Any]]()
    with tqdm(
        total=sum(map(len, chunks)),
        unit="trial",
        leave=False,
        delay=not progress,
        disable=None if progress is None else not progress,
    ) as progress_bar:
        try:
            for seeds in chunks:
                futures.append(executor.submit(worker.run_trials, seeds))
                futures[-1].add_done_callback(completed.put)
            for _ in futures:
                progress_bar.update(len(_poll_queue(completed).result().curves))
        except BaseException:
            worker.cancelled = True
            for future in futures:
                future.cancel()
            raise
    return [future.result() for future in futures]


def _poll_queue[T](queue: SimpleQueue[T]) -> T:
    """Return the next item of `queue`.

    A wait without a timeout can miss a KeyboardInterrupt, and interrupting `futures.wait` can
    leave a lock held.
    """
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)

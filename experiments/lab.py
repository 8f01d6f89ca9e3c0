"""Execution of an experiment's simulations, with caching, on threads or on a cluster."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

import infodirected as ids
from infodirected.runners.simulation import MAX_HORIZON, MAX_TRIALS
from infodirected.utils.validation import validate_integer
from infodirected_experiments.backends.cluster import connect_to_cluster
from infodirected_experiments.backends.provenance import get_versions
from infodirected_experiments.backends.result_cache import ResultCache, create_result_cache
from infodirected_experiments.config import Settings
from infodirected_experiments.findings import Run, Runs


def grid(**axes: Iterable[Any]) -> list[dict[str, Any]]:
    """Return the Cartesian product of parameter values, as one dictionary per combination.

    Args:
        **axes: Values of each parameter. They are deduplicated and sorted, and the last parameter
            varies fastest.
    """
    combinations = itertools.product(*(sorted(set(values)) for values in axes.values()))
    return [dict(zip(axes, values, strict=True)) for values in combinations]


@dataclass(frozen=True)
class ExperimentRunner:
    """The `lab` argument of a study's `run` function. Create one with `open_runner`.

    Attributes:
        settings: Settings of the experiment.
        result_cache: Cache of completed computations.
        executor: Executor of the cluster, or None for local threads.
        worker_count: Number of workers, or None for one per core.
    """

    settings: Settings
    result_cache: ResultCache
    executor: Executor | None
    worker_count: int | None

    def keep[T](self, function: Callable[..., T], *arguments: Any, **execution_options: Any) -> T:
        """Return `function(*arguments, **execution_options)`, from the cache if it is there.

        Args:
            function: Module-level function with a picklable result.
            *arguments: Positional arguments, which are part of the cache key.
            **execution_options: Keyword arguments, such as `executor`. They are not part of the
                cache key, and so must not affect the result.
        """
        return self.result_cache.get_or_compute(function, arguments, execution_options)

    def sweep(
        self,
        build: Callable[..., Any],
        policies: Mapping[str, Any],
        cells: Iterable[dict[str, Any]] = ({},),
        **options: Any,
    ) -> Runs:
        """Simulate every policy in every setting, caching each result.

        Args:
            build: Module-level function such that `build(**cell)` is a belief or an `Instance`.
            policies: Policies by name.
            cells: Keyword arguments of `build` for each setting, as returned by `grid`.
            **options: Keyword arguments of `simulate`. `horizon`, `trials` and `seed` default to
                the experiment's settings.

        Returns:
            One run per cell and policy, with the policy varying fastest.
        """
        defaults = {name: getattr(self.settings, name) for name in ("horizon", "trials", "seed")}
        tasks = list(itertools.product(cells, policies))
        runs = Runs()
        for cell, name in tqdm(tasks, self.settings.name, leave=False, delay=1, disable=None):
            result = self.keep(
                _simulate_cell,
                build,
                cell,
                policies[name],
                defaults | options,
                workers=self.worker_count,
                executor=self.executor,
            )
            runs.append(Run(name, cell, result))
        return runs


def _simulate_cell(
    build_problem: Callable[..., Any],
    cell: dict[str, Any],
    policy: Any,
    options: dict[str, Any],
    **execution_options: Any,
) -> ids.Result:
    problem = build_problem(**cell)
    is_instance = isinstance(problem, ids.problems.Instance)
    problem_arguments = problem._asdict() if is_instance else {"belief": problem}
    return ids.simulate(policy=policy, **problem_arguments, **options, **execution_options)


@contextmanager
def open_runner(settings: Settings) -> Iterator[ExperimentRunner]:
    """Validate `settings`, create the result cache, and connect to the cluster if one is set.

    Yields:
        The runner. Its cluster connection is closed on exit.

    Raises:
        ValueError: If `trials`, `horizon`, `seed` or `workers` is out of range, `cache` is not
            writable, or `connect_to_cluster` rejects the cluster.
    """
    validate_integer("trials", settings.trials, 1, MAX_TRIALS)
    validate_integer("horizon", settings.horizon, 1, MAX_HORIZON)
    validate_integer("seed", settings.seed, 0)
    worker_count = settings.workers
    if worker_count is not None:
        validate_integer("workers", worker_count, 1)
    result_cache = create_result_cache(settings.cache, get_versions(), settings.reuse)
    executor = None
    with ExitStack() as stack:
        if settings.scheduler:
            cluster = stack.enter_context(connect_to_cluster(settings.scheduler))
            worker_count = worker_count or cluster.thread_count
            executor = cluster.executor
        yield ExperimentRunner(settings, result_cache, executor, worker_count)

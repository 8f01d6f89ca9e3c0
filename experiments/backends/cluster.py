"""The connection to a Dask cluster, and the execution of tasks on its workers."""

import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from threading import Event, Thread
from typing import Any, NamedTuple

lazy import cloudpickle
lazy from distributed import Client, KilledWorker, Reschedule, Status, get_worker
lazy from distributed.client import ClosedClientError

from infodirected.runners.worker import SimulationWorker
from infodirected.utils.validation import check_argument
from infodirected_experiments.backends.provenance import get_versions

_POLL_SECONDS = 0.05


class ClusterConnection(NamedTuple):
    """An open connection to a cluster.

    Attributes:
        executor: Executor that submits tasks to the cluster.
        thread_count: Total number of worker threads at the time of connection.
    """

    executor: Executor
    thread_count: int


@contextmanager
def connect_to_cluster(scheduler_address: str) -> Iterator[ClusterConnection]:
    """Connect to a Dask scheduler, and wait for its first worker.

    Args:
        scheduler_address: The `scheduler` setting, such as "tcp://127.0.0.1:8786".

    Yields:
        The connection, which is closed on exit.

    Raises:
        ValueError: If Dask is not installed, or a worker's source hashes differ from the client's.
            A worker that joins later is checked by each task that it receives.
        ConnectionError: If the cluster closes, or a task's workers die repeatedly.
    """
    check_argument(
        find_spec("distributed"),
        f"scheduler={scheduler_address} requires Dask: install the extra [cluster]",
    )
    with Client(scheduler_address, set_as_default=False) as client:
        # Failures arrive as exceptions. The client also logs a traceback as it tries to reconnect.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        executor = _ClusterExecutor(client)
        try:
            client.wait_for_workers(1)
            client.run(_require_same_source(bool))
            with _poll_in_background(executor.fail_if_disconnected):
                yield ClusterConnection(executor, sum(client.nthreads().values()))
        except (CancelledError, ClosedClientError, KilledWorker) as error:
            cause = "workers died" if isinstance(error, KilledWorker) else "connection was lost"
            raise ConnectionError(
                f"the run on scheduler={scheduler_address} stopped because its {cause}: "
                "restart the cluster, and run the same command to resume"
            ) from error


class _ClusterExecutor(Executor):
    """An executor whose tasks check the worker's source, and stop when they are cancelled.

    Dask's own executor blocks and logs a traceback for each future if the scheduler has gone.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pending: dict[Future[Any], Any] = {}  # Dask cancels a future that is not referenced

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Schedule `function(*args, **kwargs)` on a worker, and return its future."""
        task = _require_same_source(partial(_run_until_cancelled, function, *args, **kwargs))
        future = Future[Any]()
        self._pending[future] = dask_future = self._client.submit(task, pure=False)
        future.add_done_callback(lambda future: self._pending.pop(future).release())
        assert self._client.loop
        self._client.loop.add_callback(self._transfer_result, dask_future, future)
        return future

    async def _transfer_result(self, dask_future: Any, future: Future[Any]) -> None:
        with suppress(InvalidStateError):  # the caller has cancelled `future`
            try:
                result = await dask_future
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(result)

    def fail_if_disconnected(self) -> None:
        """Cancel every pending future if the scheduler has gone, rather than await its return."""
        if self._client.status != "running":
            for future in list(self._pending):
                future.cancel()


def _require_same_source(function: Callable[[], Any]) -> Callable[..., Any]:
    """Return a task that calls `function` only on a worker that has the client's source hashes."""
    expected = {key: get_versions()[key] for key in ("library_source", "experiments_source")}
    payload = cloudpickle.dumps(function)

    # A worker with other source may lack any name of this package. So this is a closure, which is
    # pickled by value, and it unpickles `function` only after the check.
    def run_task(dask_worker: Any = None) -> Any:
        from distributed import get_worker

        try:
            from infodirected_experiments.backends.provenance import get_versions

            actual = get_versions()
        except ImportError:
            actual = {}
        for key, source_hash in expected.items():
            if actual.get(key) != source_hash:
                raise ValueError(
                    f"the worker at {(dask_worker or get_worker()).address} has {key} hash "
                    f"{actual.get(key)}, expected {source_hash}: install the same source there, "
                    "and restart it"
                )
        return pickle.loads(payload)()

    return run_task


def _run_until_cancelled(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `function`, and stop a simulation if its task is cancelled or its worker closes.

    Dask cannot interrupt a thread: it only marks the task, as it does when the client disconnects.
    """
    simulation = getattr(function, "__self__", None)
    if not isinstance(simulation, SimulationWorker):
        return function(*args, **kwargs)
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def propagate_cancellation() -> None:
        if task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            simulation.cancelled = True

    with _poll_in_background(propagate_cancellation):
        result = function(*args, **kwargs)
    if simulation.cancelled:
        raise Reschedule  # there is no result, in case the scheduler still needs one
    return result


@contextmanager
def _poll_in_background(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` in a thread every `_POLL_SECONDS`, until the `with` block exits."""
    stopped = Event()

    def run_poll_loop() -> None:
        while not stopped.wait(_POLL_SECONDS):
            callback()

    Thread(target=run_poll_loop, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()

import operator
import sys

import pytest
from distributed import LocalCluster

from infodirected_experiments.backends import provenance
from infodirected_experiments.backends.cluster import connect_to_cluster


@pytest.fixture
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options = {"processes": False, "protocol": "tcp://", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **loopback, **options) as cluster:
        yield cluster


def change_worker_source(monkeypatch, key):
    # A task imports `get_versions` when it runs, whereas the client has already imported it.
    versions = provenance.get_versions() | {key: "edited"}
    monkeypatch.setattr(provenance, "get_versions", lambda: versions)


def test_executor_returns_results_and_exceptions(cluster):
    with connect_to_cluster(cluster.scheduler_address) as connection:
        assert list(connection.executor.map(operator.neg, [1, 2, 3], timeout=60)) == [-1, -2, -3]
        with pytest.raises(ZeroDivisionError):
            connection.executor.submit(divmod, 1, 0).result(60)


@pytest.mark.parametrize("key", ["library_source", "experiments_source"])
def test_connection_rejects_worker_with_other_source(key, cluster, monkeypatch):
    change_worker_source(monkeypatch, key)
    with (
        pytest.raises(ValueError, match=f"has {key} hash edited"),
        connect_to_cluster(cluster.scheduler_address),
    ):
        pass


@pytest.mark.parametrize("has_package", [True, False])
def test_task_rejects_late_worker_with_other_source(has_package, cluster, monkeypatch, tmp_path):
    with connect_to_cluster(cluster.scheduler_address) as connection:
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        future = connection.executor.submit((tmp_path / "executed").touch)
        change_worker_source(monkeypatch, "library_source")
        if not has_package:
            monkeypatch.setitem(sys.modules, provenance.__name__, None)
        cluster.scale(1)
        with pytest.raises(ValueError, match=r"worker at tcp://127.0.0.1:\d+ has library_source"):
            future.result(60)
    assert not (tmp_path / "executed").exists()


def test_submitting_to_closed_cluster_raises_connection_error(cluster):
    with (
        pytest.raises(ConnectionError, match="connection was lost"),
        connect_to_cluster(cluster.scheduler_address) as connection,
    ):
        cluster.close()
        connection.executor.submit(operator.neg, 1).result(60)

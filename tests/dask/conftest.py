import logging

import dask
import pytest
from distributed import Client, LocalCluster

N_WORKERS = 2
SETTINGS = {
    # Tests kill workers. By default a cluster gives one up for good if it is down 15 s later.
    "distributed.deploy.lost-worker-timeout": "1h",
    # A sanitized process is large before it holds any data, and must not spill or pause for that.
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
}


@pytest.fixture(scope="session")
def shared_client():
    with dask.config.set(SETTINGS):
        cluster = LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
        )
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


@pytest.fixture
def client(shared_client):
    """The current client for one test, with every worker alive."""
    shared_client.wait_for_workers(N_WORKERS, timeout=60)
    with shared_client.as_current():
        yield shared_client

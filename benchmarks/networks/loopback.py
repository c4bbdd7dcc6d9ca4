"""A real Dask scheduler and worker processes that listen on this machine only."""

import logging
import tempfile
from contextlib import contextmanager

from distributed import LocalCluster


@contextmanager
def loopback_cluster(workers):
    # Without a host and a protocol, Dask opens a socket towards a public address to learn its own.
    # Without a memory limit, workers never spill rows to disk.
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "local_directory": scratch},
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster

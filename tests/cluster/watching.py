"""What a cluster's workers did, and what they still hold, as seen from inside their processes."""

import asyncio
import gc
import os
from collections import Counter
from contextlib import contextmanager
from functools import partial

import torch
from distributed import WorkerPlugin
from threadpoolctl import threadpool_limits
from torch.nn.modules.module import register_module_forward_pre_hook

# Rows take these forms in a job.
ROWS = {"Table", "ShardRows", "Examples", "TokenText", "Experiment"}


class Watch(WorkerPlugin):
    name = "watch"

    def setup(self, worker):
        self.worker, self.done, self.threads = worker, [], set()
        self.hook = register_module_forward_pre_hook(lambda *_: self.threads.add(torch.get_num_threads()))

    def teardown(self, worker):
        self.hook.remove()

    def transition(self, key, start, finish, **_):
        if (start, finish) == ("executing", "memory"):
            function = self.worker.state.tasks[key].run_spec.func
            while isinstance(function, partial):  # The innermost of the functions that wrap each other.
                function = function.args[0] if function.args and callable(function.args[0]) else function.func
            self.done.append(getattr(function, "__name__", type(function).__name__))


def watch(client):
    client.register_plugin(Watch())


def work_done(client):
    """How often the workers have run each function since the last look."""

    def look(dask_worker):
        plugin = dask_worker.plugins[Watch.name]
        done, plugin.done = plugin.done, []
        return os.getpid(), done

    answers = dict(client.run(look).values())
    assert os.getpid() not in answers
    return Counter(name for done in answers.values() for name in done)


def threads_used(client):
    """The numbers of threads on which networks ran. Tiny ones may give the same bytes on any."""
    return set().union(*client.run(lambda dask_worker: dask_worker.plugins[Watch.name].threads).values())


def held(client):
    """The tasks, the results and the objects with rows that are left."""

    async def look(dask_worker):
        for _ in range(200):  # The scheduler tells workers to let go a moment after the client has left.
            if dask_worker.state.tasks:
                await asyncio.sleep(0.05)
        gc.collect()
        kinds = [kind for kind in map(type, gc.get_objects()) if kind.__name__ in ROWS]
        rows = [kind.__name__ for kind in kinds if kind.__module__.startswith(("oblivia", "pyarrow"))]
        gc.freeze()  # What has been searched, nearly all of it libraries, is not searched again.
        return [*dask_worker.data, *dask_worker.state.tasks, *rows]

    return [name for names in client.run(look).values() for name in names] + list(
        client.cluster.scheduler.tasks
    )


def use_threads(client, count):
    """As a job, since OpenMP keeps its number for the thread that sets it."""

    def use():
        import lightgbm  # noqa: F401 (Only libraries that are loaded can be set.)
        import xgboost  # noqa: F401

        torch.set_num_threads(count)
        threadpool_limits(count)
        return torch.get_num_threads()

    workers = list(client.nthreads())
    found = client.gather([client.submit(use, workers=[worker], pure=False) for worker in workers])
    assert found == [count] * len(workers)


@contextmanager
def torch_threads(count):
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(usual)

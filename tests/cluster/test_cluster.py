"""Exact models are the same bytes wherever their jobs run. All these tests share one cluster."""

import os
import signal

import pytest
from distributed import WorkerPlugin

from benchmarks.networks.loopback import loopback_cluster
from oblivia import InputError, RidgeSettings, Workers
from oblivia.core.errors import collected, warn
from oblivia.networks.examples import Examples
from tests.cluster import jobs
from tests.cluster.watching import held, threads_used, torch_threads, use_threads, watch, work_done
from tests.models.neural.tables import create, sha, visits
from tests.models.neural.test_embedding import NOTES, save_text_backbone
from tests.support import write_csv

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")]

MODELS = {
    "ridge": {"model": "ridge", "recipe": None, "ridge": RidgeSettings(random_features=32)},
    "shards": {"shards": 5},
}
# One person with many rows makes one part, and one shard, far larger than the rest.
ROWS = visits(300) + [{**row, "id": "regular"} for row in visits(100, first=300)]
ERASED = ["p1", "p2", "p3"]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Each model's history with no workers. Parts are small from here on, so that there are several jobs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oblivia.dataset.parts.PART_ROWS", 12)
        yield {model: history(tmp_path_factory.mktemp(model) / "ws", model, Workers()) for model in MODELS}


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(2) as cluster, cluster.get_client() as client:
        yield client


def history(folder, model, workers):
    """The model's hash after training, and after a request."""
    workspace = create(folder, ROWS, workers=workers, device="cpu", **MODELS[model])
    return sha(workspace), workspace.forget(people=ERASED).model_sha256


def jobs_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("model", MODELS)
def test_two_local_processes_change_nothing(model, alone, tmp_path):
    assert history(tmp_path / "two", model, Workers(jobs=2)) == alone[model]


@pytest.mark.parametrize("model", MODELS)
def test_two_cluster_workers_change_nothing_and_keep_nothing(model, alone, client, tmp_path):
    before = jobs_done(client)
    on_cluster = history(tmp_path / "cluster", model, Workers(scheduler=client.scheduler.address))
    assert on_cluster == alone[model]
    assert all(count > before[worker] for worker, count in jobs_done(client).items())
    assert held(client) == []


@pytest.fixture
def cluster(client):
    """Its workers would use two threads, and this process one."""
    client.wait_for_workers(1, timeout=120)
    use_threads(client, 2)
    watch(client)
    with torch_threads(1):
        yield Workers(scheduler=client.scheduler.address)
    use_threads(client, 1)


@pytest.mark.parametrize("name", jobs.SHARDS)
def test_shards_are_trained_and_forgotten_on_the_workers_to_the_same_bytes(name, cluster, client, tmp_path):
    job, train, person = jobs.SHARDS[name](tmp_path)
    here, there = train(tmp_path / "here", Workers()), train(tmp_path / "there", cluster)
    assert work_done(client) == {job: jobs.COUNT}
    assert sha(there) == (trained := sha(here))
    assert there.forget(people=[person]).model_sha256 == here.forget(people=[person]).model_sha256 != trained
    assert work_done(client) == {job: 1}
    assert threads_used(client) == (set() if job == "ShardFitter" else {1})
    assert held(client) == []


@pytest.mark.parametrize("rows", jobs.EMBEDDED)
def test_rows_are_embedded_on_the_workers_to_the_same_bytes(rows, cluster, client, tmp_path):
    train = jobs.EMBEDDED[rows](tmp_path)
    here, there = train(tmp_path / "here", Workers()), train(tmp_path / "there", cluster)
    assert (work_done(client)["_embed"], threads_used(client)) == (2, {1})
    assert len(vectors := jobs.stored_vectors(here)) == jobs.EMBEDDED_ROWS
    assert (jobs.stored_vectors(there), sha(there)) == (vectors, sha(here))
    assert held(client) == []


def test_workers_embed_for_predict_by_the_files_that_now_have_the_name(cluster, client, cli, tmp_path):
    rows = write_csv(tmp_path / "rows.csv", NOTES)
    for name in ("first", "second"):
        workspace = create(tmp_path / name, NOTES, embed=save_text_backbone(tmp_path / "bert"))
        there = cli("predict", rows, "-w", workspace.path, "--scheduler", cluster.scheduler).out
        assert work_done(client)["_embed"] >= 1
        assert there == cli("predict", rows, "-w", workspace.path).out
    refusal = cli("predict", rows, "-w", tmp_path / "first", "--scheduler", cluster.scheduler, code=2)
    assert "have changed" in refusal.err


@pytest.mark.parametrize("model", ["mlp", "wide_net:make"])
def test_bench_gives_the_same_figures_on_the_workers(model, cluster, client, tmp_path, monkeypatch):
    """The workers are in another folder than the user's factory."""
    (tmp_path / "wide_net.py").write_text(jobs.WIDE_NET)
    monkeypatch.chdir(tmp_path)
    here, there = jobs.figures(model, Workers()), jobs.figures(model, cluster)
    assert (work_done(client), threads_used(client)) == ({"_run": 2}, {1})
    assert there == here
    assert held(client) == []


def test_a_jobs_warnings_and_errors_reach_the_caller(cluster):
    def job(sentence):
        if not sentence:
            raise InputError("It has nothing to say.")
        warn(sentence)
        return os.getpid()

    with collected() as warnings:
        assert os.getpid() not in list(cluster.map(job, ["One.", "Two."]))
    assert list(warnings) == ["One.", "Two."]
    with pytest.raises(InputError, match="nothing to say"):
        list(cluster.map(job, [""]))


def test_rows_that_a_job_leaves_behind_would_be_found(cluster, client):
    def leave(rows):
        os.left_by_a_job = rows

    list(cluster.map(leave, [Examples.of(jobs.PICTURES[:2])]))
    assert held(client) == ["Examples"]
    client.run(lambda: vars(os).pop("left_by_a_job", None) and None)
    assert held(client) == []


@pytest.mark.parametrize("model", MODELS)
def test_killing_a_worker_in_a_job_changes_nothing(model, alone, client, tmp_path):
    fuse = tmp_path / "fuse"

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory":  # The work is done, and its result is still only here.
                try:
                    fuse.unlink()
                except FileNotFoundError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2, timeout=120)
    processes = set(client.run(os.getpid).values())
    client.register_plugin(DieOnce(), name=f"die in {model}")
    fuse.touch()
    survived = history(tmp_path / "cluster", model, Workers(scheduler=client.scheduler.address))
    client.wait_for_workers(2, timeout=120)
    assert len(processes - set(client.run(os.getpid).values())) == 1
    assert survived == alone[model]


@pytest.mark.parametrize("model", MODELS)
def test_one_cluster_worker_changes_nothing(model, alone, client, tmp_path):
    client.cluster.scale(1)
    client.cluster.sync(client.cluster._correct_state)
    assert len(client.nthreads()) == 1
    on_cluster = history(tmp_path / "cluster", model, Workers(scheduler=client.scheduler.address))
    assert on_cluster == alone[model]

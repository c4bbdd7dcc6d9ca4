"""Against a real registry: in SQLite with its files in a folder, and through `mlflow server` on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import chdir, suppress

import pytest

from oblivia.assets.model.exports.card import read_export
from oblivia.desk.publishing.registry_access import client_of
from tests.desk.outlet import Outlet
from tests.desk.shop import customer
from tests.models import flat_toy

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")]


@pytest.fixture(scope="module", autouse=True)
def own_environment():
    before = dict(os.environ)
    for name in [name for name in before if name.startswith("MLFLOW_")]:
        del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """An empty registry, which takes seconds to make."""
    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    with chdir(path.parent), client_of(*[f"sqlite:///{path}"] * 2) as client:
        client.search_experiments()
    return path


@pytest.fixture
def database(blank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    with client_of(*[f"sqlite:///{shutil.copy(blank, tmp_path)}"] * 2) as client:
        pass
    return client


@pytest.fixture
def server(database, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    with subprocess.Popen(command, env=os.environ | quiet, start_new_session=True) as process:
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    assert process.poll() is None
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{port}")
            with client_of(address, address) as client:
                pass
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stored(folder):
    """The hashes of the exports in MLflow's files, each of which is whole."""
    exports = {path.parent for path in folder.glob("ml*/**/export/model.*")}
    return [read_export(path).export_sha256 for path in exports]


def versions(client):
    return sorted(int(one.version) for one in client.search_model_versions("name = 'churn'"))


def aliases(client):
    return {alias: int(version) for alias, version in client.get_registered_model("churn").aliases.items()}


def change(outlet, start=2):
    outlet.workspace.forget(people=list(map(customer, range(start, start + 3))))


@pytest.mark.parametrize("way", ["database", "server"])
def test_the_alias_moves_and_the_old_files_go(way, request, tmp_path, monkeypatch):
    client = request.getfixturevalue(way)
    outlet = Outlet(tmp_path, publish_mlflow="churn")
    # A batch goes by what `link` saw, wherever it runs.
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    assert (outlet.erase(1), outlet.failure) == ("done", None)
    assert (aliases(client), stored(tmp_path)) == ({"champion": 1}, outlet.exports)
    ours = client.get_model_version("churn", "1")
    (tmp_path / "theirs.txt").write_text("theirs")
    client.log_artifact(ours.run_id, tmp_path / "theirs.txt", "export")
    run = client.create_run(client.get_run(ours.run_id).info.experiment_id).info
    client.log_artifact(run.run_id, tmp_path / "theirs.txt")
    client.create_model_version("churn", run.artifact_uri, run.run_id, tags=ours.tags)
    client.delete_run(run.run_id)
    client.set_registered_model_alias("churn", "theirs", "2")
    client.set_registered_model_alias("churn", "pinned", "1")

    change(outlet)
    assert (outlet.serving.current, len(outlet.stale)) == (False, 1)
    assert any("'pinned' went" in text for text in outlet.desk.run().warnings)
    outlet.desk.run()
    assert (aliases(client), versions(client)) == ({"champion": 3, "theirs": 2}, [2, 3])
    assert (stored(tmp_path), len(outlet.exports)) == (outlet.exports[-1:], 2)
    assert (outlet.serving.current, outlet.serving.stale_copies, outlet.stale) == (True, (), [])

    outlet.erase_everyone()
    assert outlet.desk.run().status == "done"
    assert (aliases(client), versions(client), stored(tmp_path), outlet.stale) == ({"theirs": 2}, [2], [], [])
    assert len(list(tmp_path.glob("ml*/**/theirs.txt"))) == 2
    assert (os.environ["MLFLOW_DISABLE_TELEMETRY"], list(elsewhere.iterdir())) == ("true", [])


def test_what_could_not_be_retired_is_stale_until_it_is(database, tmp_path, monkeypatch):
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    outlet = Outlet(tmp_path, publish_mlflow="churn@live")
    outlet.desk.run(), change(outlet)
    source = database.get_model_version("churn", "1").source
    with monkeypatch.context() as patch:
        patch.setattr(LocalArtifactRepository, "delete_artifacts", lambda *arguments: None)
        assert outlet.erase(2) == "done"
    assert (aliases(database), len(stored(tmp_path)), len(outlet.stale)) == ({"live": 2}, 2, 1)
    assert [source in text for text in outlet.serving.stale_copies] == [True]
    outlet.desk.run()
    assert (stored(tmp_path), outlet.serving.stale_copies, outlet.stale) == (outlet.exports[-1:], (), [])


def test_a_batch_that_dies_after_any_call_is_finished_by_the_next_even_under_a_new_link(database, tmp_path):
    outlet, kind = Outlet(tmp_path, publish_mlflow="churn"), type(database)
    outlet.desk.run()
    calls = ("create_run", "log_artifacts", "create_model_version", "set_registered_model_alias")
    for number, name in enumerate((*calls, "delete_model_version", "set_tag")):

        def dying(*arguments, call=getattr(kind, name), **options):  # noqa: B008 - this turn's call
            call(*arguments, **options)
            raise SystemExit

        change(outlet, 3 * number)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(kind, name, dying)
            with pytest.raises(SystemExit):
                outlet.desk.run()
        assert outlet.stale
        if number % 2 == 0:
            outlet.desk.unlink("churn"), outlet.desk.link(outlet.workspace.path, publish_mlflow="churn")
        assert outlet.desk.run().status == "done"
        assert (stored(tmp_path), outlet.stale) == (outlet.exports[-1:], [])
        assert versions(database) == [aliases(database)["champion"]]


def test_a_version_that_someone_deleted_comes_back_and_its_files_go(database, tmp_path):
    outlet = Outlet(tmp_path, publish_mlflow="churn")
    outlet.desk.run()
    database.delete_model_version("churn", "1")
    outlet.desk.run()
    assert (aliases(database), stored(tmp_path)) == ({"champion": 2}, outlet.exports)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_mlflow_loads_boosted_trees(database, tmp_path, monkeypatch, library):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", database.tracking_uri)  # MLflow caches a store by its address.
    outlet = Outlet(tmp_path, {"model": library}, publish_mlflow="churn")
    outlet.desk.run()
    booster = getattr(mlflow, library).load_model("models:/churn@champion")
    assert (booster.feature_name() if library == "lightgbm" else booster.feature_names)[0] == "age"
    assert type(mlflow.pyfunc.load_model("models:/churn@champion").get_raw_model()) is type(booster)


WITH_NO_NETWORK = """
import os, sys

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(7)

sys.addaudithook(forbid)
from oblivia.desk import Desk

assert Desk("desk").run().status == "done"
from mlflow.telemetry import get_telemetry_client

assert get_telemetry_client() is None
"""


def test_mlflow_contacts_nothing_else(database, tmp_path):
    outlet = Outlet(tmp_path, publish_mlflow="churn")
    # MLflow keeps quiet by itself if it sees the variables of pytest or of CI.
    plain = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    subprocess.run([sys.executable, "-c", WITH_NO_NETWORK], env=plain | {"HOME": str(tmp_path)}, check=True)
    assert outlet.serving.current


def test_every_file_of_a_flat_export_is_retired_however_many_there_are(database, tmp_path, monkeypatch):
    kind = flat_toy.enrol(monkeypatch)
    kind.shards, kind.others = 2, {f"a long name {number:030}.txt": b"x" for number in range(250)}
    outlet = Outlet(tmp_path, flat_toy.FLAT, publish_mlflow="churn")
    outlet.desk.run()
    (first,) = tmp_path.glob("ml*/**/export")
    assert stored(tmp_path) == outlet.exports
    kind.shards, kind.others = 0, {}
    change(outlet)
    outlet.desk.run()
    assert (list(first.iterdir()), stored(tmp_path), outlet.stale) == ([], outlet.exports[-1:], [])

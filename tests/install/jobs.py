"""Jobs that need no torch, in the current folder: `python jobs.py JOB ...`. A job is `tables` or an extra.

.ci/wheel runs them in a real light install, and test_light.py with the same libraries hidden.
"""

import json
import shlex
import subprocess
import sys
import urllib.request
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import numpy as np
import safetensors.numpy

import oblivia
from oblivia.cli import main

CUSTOMERS = "shop/customers.csv --label churned --person customer_id"
GONE = "C1001"
SCRIPT = """
import os, pathlib, pyarrow.parquet
rows = pyarrow.parquet.read_table(os.environ["OBLIVIA_TRAIN"])
pathlib.Path(os.environ["OBLIVIA_MODEL"]).write_text(str(len(rows)))
"""


def run(line, codes=(0,)):
    with redirect_stdout(StringIO()) as out:
        code = main([*shlex.split(line), "--json"])
    assert code in codes, f"oblivia {line} ended with {code}: {out.getvalue()}"
    return json.loads(out.getvalue())


def erase(name, guarantee="exact", options=""):
    outcome = run(f"forget -w {name} --person {GONE} {options}")
    assert (outcome["people"], outcome["guarantee"]) == (1, guarantee)
    run(f"receipt show -w {name} --person {GONE} -o {name}.html")
    run(f"receipt check {name}.html --key {name}/public.pem")
    run(f"report -w {name} -o {name}-report.html")


def model(name, data, guarantee="exact"):
    run(f"train {data} -w {name}")
    erase(name, guarantee)
    run(f"export -w {name} -o {name}-model")


def tables():
    run("demo")
    model(
        "ridge",
        "sqlite:///shop/shop.db --query 'SELECT * FROM customers' --label churned --person customer_id",
    )
    assert "data:image/svg" in Path("ridge-report.html").read_text("utf-8")
    assert len(oblivia.load_model("ridge-model").predict("shop/customers.csv"))
    run("request add -w ridge --from shop/erasure_requests.csv")
    run("forget -w ridge --pending")
    run("filter shop/customers.csv -w ridge -o kept.parquet")
    run("log -w ridge")
    run("receipt checker --key ridge/public.pem -o checker.html")

    Path("own.py").write_text(SCRIPT)
    model("script", f"{CUSTOMERS} --retrain-command '{sys.executable} own.py'", "attested")

    run(f"train {CUSTOMERS} -w provable --provable")
    erase("provable", options="--prove proof")
    run("proof verify proof --key provable/public.pem")

    for name in ("ease", "itemknn"):
        model(name, f"shop/orders.csv --task recommendation --person customer_id --item item --model {name}")
        assert run(f"recommend -w {name} --person C1002")["items"]

    random = np.random.default_rng(0)
    losses = [("member", 0.1), ("unseen", 1.0), ("forgotten", 1.0)]
    lines = [f"{name},{loss}" for name, mean in losses for loss in random.exponential(mean, 1000)]
    Path("scores.csv").write_text("\n".join(["set,loss", *lines]))
    assert run("audit --scores scores.csv")["verdict"] == "forgotten"
    assert (
        oblivia.ExactRidgeClassifier().fit(random.normal(size=(40, 3)), np.arange(40) % 2).classes_.size == 2
    )

    # An old model is known even when it was saved again with other metadata.
    Path("copies").mkdir()
    weights = safetensors.numpy.load_file(next(Path("ridge-model").glob("*.safetensors")))
    safetensors.numpy.save_file(weights, "copies/old.safetensors", metadata={"by": "someone"})
    assert "before an erasure" in json.dumps(run("scan -w ridge copies", codes=(3,)))


def trees():
    for name in ("lightgbm", "xgboost"):
        model(name, f"{CUSTOMERS} --model {name}")
        assert len(oblivia.load_model(f"{name}-model").predict("shop/customers.csv"))


def sql():
    """Other tests use a server. Here the readers need only load."""
    import_module("oblivia.tables.databases.postgresql")
    import_module("oblivia.indexes.pgvector.store")


def _tickets():
    vectors = np.random.default_rng(0).normal(size=(40, 8)).astype(np.float32)
    return [f"C{1001 + number % 10}" for number in range(40)], vectors


def chroma():
    import chromadb

    people, vectors = _tickets()
    with chromadb.PersistentClient("chroma", chromadb.Settings(anonymized_telemetry=False)) as client:
        tickets = client.create_collection("tickets", embedding_function=None)
        tickets.add([f"t{number}" for number in range(40)], vectors, [{"customer": one} for one in people])
    run("index attach -w chroma-index --store chroma:chroma --collection tickets --person customer")
    erase("chroma-index")


def lancedb():
    import lancedb

    rows = [{"customer": one, "vector": vector} for one, vector in zip(*_tickets(), strict=True)]
    lancedb.connect("lance").create_table("tickets", rows)
    run("index attach -w lance-index --store lancedb:lance --collection tickets --person customer")
    erase("lance-index")


def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as one:
        run(f"train {CUSTOMERS} -w spread --scheduler {one.scheduler_address}")
    assert run("status -w spread")["model_sha256"] == run(f"train {CUSTOMERS} -w local")["model_sha256"]


def mlflow():
    """A registry needs more than the extra, so here its client need only load."""
    import_module("oblivia.desk.publishing.registry")
    import_module("mlflow").MlflowClient  # noqa: B018


def desk():
    """The sample desk has run a batch and published a model before it serves."""
    command = [sys.executable, "-m", "oblivia", "demo", "--desk", "--port", "0", "-w", "sample", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            said = json.loads(process.stdout.readline())
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(said["url"]) as page:
                assert b"password" in page.read()
        finally:
            process.terminate()
    assert oblivia.Desk(said["desk"]).serving("Churn").current


if __name__ == "__main__":
    assert not [name for name in ("torch", "matplotlib") if find_spec(name)]
    run("sample -o shop")
    for job in sys.argv[1:]:
        globals()[job]()
        print(f"Without torch: {job}")

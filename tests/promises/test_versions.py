"""Every version of every format has a stored file, and a later version is refused as such."""

import ast
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

import oblivia
from oblivia import censoring, proofs
from oblivia.agents import storage as agents
from oblivia.core.tasks import Task
from oblivia.models.kinds import KINDS, kind_named
from oblivia.proofs.auditor import read_draw
from oblivia.store.snapshot import AssetKind, Snapshot, read_manifest
from tests.promises.stored import FORMAT_2, STORED

KEY = FORMAT_2 / "workspaces/ridge/public.pem"


def open_agent(path):
    return agents.from_files(lambda _: path.read_bytes())


def open_ledger(path):
    return oblivia.Workspace(shutil.copytree(KEY.parent, path.with_name("workspace"))).restore(path)


# For each place where the source declares a version: its files in any folder `format-*`, and what opens one.
FORMATS = {
    "store/snapshot.py FORMAT": ("**/manifest.json", lambda path: oblivia.open_workspace(path.parent).log()),
    "assets/model/exports/card.py Card": ("**/model.json", lambda path: oblivia.load_model(path.parent)),
    "ledger/receipts.py Receipt": (
        "receipt.json receipts/*.json",
        lambda path: oblivia.check_receipt(path, key=KEY),
    ),
    "ledger/log.py ExportedLedger": ("ledger.json", open_ledger),
    "ledger/log.py SignedHead": ("head.json", lambda path: oblivia.check_heads(path, path, key=KEY)),
    "agents/storage.py _Online": ("agent/files/*-agent.json", open_agent),
    "agents/storage.py _Offline": ("workspaces/agent/files/*-agent.json", open_agent),
    "censoring/storage.py FORMAT": ("*/censor.json", lambda path: censoring.load_censor(path.parent)),
    "proofs/folder.py Index": ("**/proof.json", lambda path: proofs.verify(path.parent, KEY)),
    "proofs/messages.py LogFile": ("proofs/log.json", lambda path: proofs.compare_logs(path, path, key=KEY)),
    "proofs/messages.py SignedDraw": ("proofs/nonce.json", read_draw),
    "proofs/canaries/kit.py Secret": ("**/canary.json", lambda path: proofs.check_canary(path.parent, path)),
    "desk/storage/home.py FORMAT": ("desk/desk.sqlite", lambda path: oblivia.Desk(path.parent)),
}


def declared(code):
    """The versions that a module reads: up to its `FORMAT`, and those of a record's `format: Literal`."""
    for node in ast.parse(code).body:
        if found := re.fullmatch(r"FORMAT = (\d+)", ast.unparse(node)):
            yield "FORMAT", set(range(1, int(found[1]) + 1))
        for field in node.body if isinstance(node, ast.ClassDef) else ():
            if found := re.fullmatch(r"format: Literal\[([\d, ]+)\]", ast.unparse(field)):
                yield node.name, set(map(int, found[1].split(",")))


def files_of(name):
    return sorted(path for glob in FORMATS[name][0].split() for path in STORED.glob(f"format-*/{glob}"))


def version_of(path):
    if path.suffix == ".sqlite":  # From its header, since opening it would write beside it.
        return int.from_bytes(path.read_bytes()[60:64])
    return json.loads(path.read_text())["format"]


def test_every_version_that_the_source_declares_has_a_stored_file():
    root = Path(oblivia.__file__).parent
    sources = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in root.rglob("*.py")}
    versions = {
        f"{module} {name}": numbers
        for module, code in sources.items()
        if re.search(r"FORMAT = |format: Literal", code)
        for name, numbers in declared(code)
    }
    assert versions == {name: set(map(version_of, files_of(name))) for name in FORMATS}


def test_a_raised_version_would_be_noticed():
    code = "FORMAT = 3\nclass New(Record):\n    format: Literal[1, 2]\n    name: str"
    assert dict(declared(code)) == {"FORMAT": {1, 2, 3}, "New": {1, 2}}


def test_every_kind_of_asset_and_of_model_and_every_task_has_a_stored_workspace():
    roots = [path.parent for path in STORED.glob("format-*/workspaces/*/manifest.json")]
    snapshots = [Snapshot(root, read_manifest(root)) for root in roots]
    assert {one.manifest.kind for one in snapshots} == set(get_args(AssetKind))
    settings = [
        json.loads(one.read("settings.json")) for one in snapshots if one.manifest.kind == "classifier"
    ]
    assert {kind_named(one["model"]) for one in settings} == set(KINDS)
    assert {one["schema"].get("task", "classification") for one in settings} == set(get_args(Task))
    sharded = {kind_named(one["model"]).description for one in settings if one["shards"] > 1}
    assert sharded == {kind.description for kind in KINDS if "shards" in kind.options}


@pytest.mark.parametrize("name", FORMATS)
def test_a_later_version_is_refused_as_such(name, tmp_path):
    stored = max(files_of(name), key=version_of)
    later, path = version_of(stored) + 1, tmp_path / stored.name
    if path.suffix == ".sqlite":
        shutil.copytree(stored.parent, tmp_path, dirs_exist_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA user_version = {later}")
    else:
        path.write_text(json.dumps({"novelty": 1} | json.loads(stored.read_text()) | {"format": later}))
    with pytest.raises(oblivia.ObliviaError, match=f"has format {later}, .*Upgrade Oblivia"):
        FORMATS[name][1](path)

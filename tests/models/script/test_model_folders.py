"""A model that is a folder: storing it, exporting it, replacing an export, and finding old ones."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from signal import SIGKILL, SIGTERM

import pytest

from oblivia import CheckFailedError, InputError, ObliviaError, check_receipt
from oblivia.assets.model.exports.card import exported_model, read_export
from oblivia.models import folders
from tests.models.flat_toy import write
from tests.models.script.scripts import python
from tests.store.faults import failing_at
from tests.store.test_signals import drafts, program
from tests.support import as_table, contents, create, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

TRAIN = """
import hashlib, os
mark = hashlib.sha256(open(os.environ["OBLIVIA_TRAIN"], "rb").read()).hexdigest()
mark, model = os.environ.get("CACHED", mark), os.environ["OBLIVIA_MODEL"]
if os.environ.get("FORM") == "file":
    open(model, "w").write(mark)
else:
    for name in ("variables", "assets"):
        os.makedirs(f"{model}/{name}")
    os.chdir(model)
    open("config.txt", "w").write("layers: 2")
    open(f"variables/{mark[:8]}.data", "wb").write(b"\\0\\1" + bytes.fromhex(mark))
    exec(os.environ.get("MISBEHAVE", ""))
"""
SCORE = """
import os
model = os.environ["OBLIVIA_MODEL"]
assert open(f"{model}/config.txt").read() == "layers: 2" and len(os.listdir(f"{model}/variables")) == 1
open(os.environ["OBLIVIA_SCORES"], "w").write("prob_back,prob_home\\n0.25,0.75")
"""
GONE = [f"P{number:05}" for number in range(10)]


@pytest.fixture
def scripted(tmp_path, table):
    return create(tmp_path / "ws", table, retrain_command=python(TRAIN))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_the_packed_form_holds_names_and_contents_alone(tmp_path):
    files = {"b/é.bin": b"\n12\n", "a": b"", "b.txt": b"x"}
    first = folders.pack(write(tmp_path / "first", files))
    second = write(tmp_path / "second", dict(reversed(files.items())))
    (second / "empty").mkdir()
    (second / "a").chmod(0o700)
    os.utime(second / "b.txt", (0, 0))
    assert (
        folders.pack(second)
        == first
        == "oblivia model folder 1\na\n0\nb.txt\n1\nxb/é.bin\n4\n\n12\n".encode()
    )
    folders.unpack(first, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(second)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: (folder / "link").symlink_to("weights"), "is a link"),
        (lambda folder: (folder / "up").symlink_to(folder), "is a link"),
        (lambda folder: os.mkfifo(folder / "pipe"), "a pipe"),
        (lambda folder: (folder / "weights").unlink() or (folder / "assets").mkdir(), "without any file"),
        (lambda folder: (folder / "a\nb").touch(), "control character"),
        (lambda folder: (folder / "..\\b").touch(), "backslash"),
        (lambda folder: (folder / os.fsdecode(b"\xff")).touch(), "not UTF-8"),
        (lambda folder: (folder / ".oblivia-lock").touch(), "own drafts"),
        (lambda folder: write(folder, {"Weights/a": b""}), "one name on macOS"),
        (lambda folder: write(folder, {"/".join(["n" * 200] * 3): b""}), "longer than"),
    ],
)
def test_what_cannot_be_copied_safely_is_refused(tmp_path, make, cause):
    make(folder := write(tmp_path / "model", {"weights": b"1"}))
    with pytest.raises(InputError, match=cause):
        folders.pack(folder)


@pytest.mark.parametrize("rest", [b"../x\n1\n1", b"a//x\n1\n1", b"x\n2\n1", b"x\n-1\n", b"x"])
def test_a_damaged_stored_folder_writes_nothing(tmp_path, rest):
    with pytest.raises(InputError):
        folders.unpack(b"oblivia model folder 1\n" + rest, tmp_path / "model")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "value", "error", "cause"),
    [
        ("MISBEHAVE", "os.symlink('config.txt', 'link')", InputError, r"'link' in \$OBLIVIA_MODEL is a link"),
        (
            "MISBEHAVE",
            "os.rename(model, model + '2'); os.symlink(model + '2', model)",
            InputError,
            "is a link",
        ),
        ("CACHED", "00", CheckFailedError, "very same model"),
    ],
)
def test_a_bad_or_unchanged_folder_changes_nothing(tmp_path, table, monkeypatch, name, value, error, cause):
    monkeypatch.setenv("CACHED", "00")
    workspace = create(tmp_path / "ws", table, retrain_command=python(TRAIN))
    before = contents(workspace.path)
    monkeypatch.setenv(name, value)
    with pytest.raises(error, match=cause):
        workspace.forget(people=GONE)
    assert contents(workspace.path) == before


def test_the_scoring_command_gets_the_folder_back(tmp_path, table):
    options = {"retrain_command": python(TRAIN), "score_command": python(SCORE), "heldout_share": 0}
    workspace = create(tmp_path / "ws", table, **options)
    assert workspace.predict(as_table(table[:1]))["prob_home"].to_pylist() == [0.75]


def test_a_receipt_covers_every_file_of_a_folder(scripted, out, tmp_path, cli):
    outcome = scripted.forget(people=GONE)
    assert cli("export", "-w", scripted.path, "-o", out, "--json").json["model"] == str(out / "model")
    assert (out / "model" / "config.txt").read_text() == "layers: 2"
    check_receipt(outcome.receipt, key=scripted.public_key, export=out)
    assert hashlib.sha256(exported_model(out, read_export(out)).read()).hexdigest() == outcome.model_sha256
    changes = {
        "'config.txt' .* was changed": lambda model: (model / "config.txt").write_text("layers: 3"),
        "'variables/more' .* was added": lambda model: (model / "variables" / "more").touch(),
        "'config.txt' .* was removed": lambda model: (model / "config.txt").unlink(),
        "is a link": lambda model: (model / "link").symlink_to("config.txt"),
        "is missing": shutil.rmtree,
    }
    for number, (cause, change) in enumerate(changes.items()):
        change((copy := shutil.copytree(out, tmp_path / str(number))) / "model")
        with pytest.raises(CheckFailedError, match=cause):
            check_receipt(outcome.receipt, key=scripted.public_key, export=copy)


@pytest.mark.slow
def test_each_export_takes_the_whole_place_of_the_last_and_of_nothing_else(
    scripted, table, out, tmp_path, monkeypatch
):
    write(out, {"notes.txt": b"mine"})
    create(tmp_path / "ridge", table).export(out)
    assert "model_files" not in json.loads((out / "model.json").read_text())
    (out / "model.safetensors").chmod(0o600)
    for number, form in enumerate(["folder", "folder", "file", "file", "folder"]):
        monkeypatch.setenv("FORM", form)
        scripted.forget(people=[f"P{5 * number + offset:05}" for offset in range(5)])
        model = scripted.export(out)
        scripted.export(fresh := write(tmp_path / f"fresh-{number}", {"notes.txt": b"mine"}))
        assert contents(out) == contents(fresh)
        assert {path.name for path in out.iterdir()} == {"notes.txt", "model.json", model.name}
        assert not model.stat().st_mode & 0o077


@pytest.mark.parametrize(
    ("before", "mine", "after"),
    [
        ("folder", "model/variables/mine", "folder"),
        pytest.param("folder", "model/config.txt", "folder", marks=pytest.mark.slow),
        pytest.param("folder", "model/mine", "file", marks=pytest.mark.slow),
        pytest.param("folder", "model.bin", "file", marks=pytest.mark.slow),
        pytest.param("file", "model/mine", "folder", marks=pytest.mark.slow),
        pytest.param("file", "model.bin", "folder", marks=pytest.mark.slow),
        (None, "model/mine", "folder"),
    ],
)
def test_an_export_never_deletes_a_file_of_the_users(scripted, out, monkeypatch, before, mine, after):
    for form in filter(None, [before]):
        monkeypatch.setenv("FORM", form)
        scripted.retrain()
        scripted.export(out)
    monkeypatch.setenv("FORM", after)
    scripted.forget(people=GONE)
    there = contents(write(out, {mine: b"mine"}).parent)
    with pytest.raises(InputError, match="did not write"):
        scripted.export(out)
    assert contents(out.parent) == there


def test_an_earlier_model_behind_a_link_is_not_left_there_unsaid(scripted, out, tmp_path):
    scripted.export(out).rename(tmp_path / "elsewhere")
    (out / "model").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="is a link"):
        scripted.export(out)


@pytest.mark.slow
@pytest.mark.parametrize("killed", [True, False])
@pytest.mark.parametrize(
    "forms", [("folder", "folder"), ("file", "folder"), ("folder", "file")], ids="-".join
)
def test_after_a_failure_at_any_step_an_old_model_is_gone_or_still_listed(
    scripted, out, monkeypatch, forms, killed
):
    for step in range(1, 50):
        shutil.rmtree(out, ignore_errors=True)
        monkeypatch.setenv("FORM", forms[0])
        old = scripted.retrain().model_sha256
        traces = {path.read_bytes() for path in scripted.export(out).parent.rglob("*.[bd]*")}
        monkeypatch.setenv("FORM", forms[1])
        new = scripted.forget(people=[f"P{step:05}"]).model_sha256
        with failing_at(step, killed=killed) as struck, suppress(OSError, ObliviaError):
            scripted.export(out)
        stale = scripted.status().stale_copies
        assert (len(traces), drafts(out)) == (1, [])
        if killed:
            assert read_export(out).model_sha256 in (old, new)
        if old != new and traces & set(contents(out).values()):
            assert stale
        scripted.export(out)
        assert (read_export(out).model_sha256, len(list(out.iterdir()))) == (new, 2)
        if not struck:
            break
    assert 10 < step < 49


@pytest.mark.slow
@pytest.mark.parametrize("number", [SIGTERM, SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("moment", ["after retired-model", "after model.json"])
@pytest.mark.parametrize("form", ["file", "folder"])
def test_a_signal_midway_leaves_one_whole_export(scripted, out, tmp_path, monkeypatch, number, moment, form):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    scripted.export(out)
    monkeypatch.setenv("FORM", form)
    new = scripted.forget(people=GONE).model_sha256
    assert subprocess.run(program(number, moment, "export -w ws -o out"), cwd=tmp_path).returncode == -number
    scripted.status()
    assert (read_export(out).model_sha256, len(list(out.iterdir()))) == (new, 2)


@pytest.mark.slow
def test_a_file_that_is_added_after_a_kill_stays(scripted, out, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    scripted.export(out)
    scripted.forget(people=GONE)
    subprocess.run(program(SIGKILL, "retired-model", "export -w ws -o out"), cwd=tmp_path)
    assert drafts(out)
    write(out, {"model/variables/mine": b"mine"})
    assert scripted.status().stale_copies
    assert (out / "model" / "variables" / "mine").exists()


def test_scan_tells_the_files_of_an_old_folder_from_those_of_the_present_one(scripted, tmp_path):
    old = scripted.export(tmp_path / "old" / "export")
    shutil.make_archive(str(tmp_path / "old" / "packed"), "gztar", old)
    outcome = scripted.forget(people=GONE)
    new = scripted.export(tmp_path / "new" / "export")
    shutil.make_archive(str(tmp_path / "new" / "packed"), "zip", new)
    scripted.add(
        as_table([{"id": f"N{n}", "age": "1", "town": "", "note": "", "outcome": "back"} for n in range(9)])
    )
    found = scripted.scan([tmp_path / "old"])
    weights = next((old / "variables").iterdir())
    assert {(one.path, one.kind) for one in found.traces} == {
        (str(weights), "model"),
        (str(tmp_path / "old" / "packed.tar.gz"), "model"),
    }
    assert "before an erasure" in found.unread[str(old.parent / "model.json")]
    found = scripted.scan([tmp_path / "new"])
    assert (found.traces, found.unread) == ((), {})
    signed = check_receipt(outcome.receipt, key=scripted.public_key).claims[0].entry.to_dict()
    assert hashlib.sha256(b"layers: 2").hexdigest()[:16] not in json.dumps(signed)


def test_scan_finds_erased_rows_that_a_script_copied_into_its_folder(
    scripted, table, out, tmp_path, monkeypatch
):
    source = write_csv(tmp_path / "source.csv", table)
    monkeypatch.setenv("MISBEHAVE", f"import shutil; shutil.copy({str(source)!r}, 'lookup.csv')")
    scripted.forget(people=GONE)
    model = scripted.export(out)
    traces = scripted.scan([source, out]).traces
    assert {(one.path, one.kind) for one in traces} == {
        (str(source), "rows"),
        (str(model / "lookup.csv"), "rows"),
    }

"""What `scan` makes of folders, models, workspaces and ids."""

import os
import shutil
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import save_file

from oblivia import AgentWorkspace, InputError, ObliviaWarning, Recipe, Workspace, WorkspaceError
from tests.support import SMALL, as_table, contents, create, without, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")


def found(result):
    return [(os.path.basename(trace.path), trace.kind) for trace in result.traces]  # noqa: PTH119


def rows_of(ids):
    return pa.table({"id": ids, "x": range(len(ids)), "y": ["ab"[n % 2] for n in range(len(ids))]})


def workspace_of(path, ids, **options):
    return Workspace.create(path, rows_of(ids), label="y", person="id", ridge=SMALL, **options)


def test_scan_finds_old_models_rows_and_backups_and_deletes_nothing(ws, data, tmp_path, cli):
    ws.add_requests(["P00001"])
    shutil.copytree(ws.path, tmp_path / "backup")
    ws.export(tmp_path / "old").rename(tmp_path / "renamed.dat")
    assert ws.scan([tmp_path]).traces == ()
    ws.forget(pending=True)
    ws.forget(where=("visit", "V7-0"))
    ws.export(tmp_path / "current")
    ws.filter(data, tmp_path / "filtered.csv")
    write_csv(tmp_path / "unrelated.csv", [{"a": 1, "b": 2}])
    before = contents(tmp_path)

    result = cli("scan", "-w", ws.path, tmp_path, "--json", code=3).json

    found = sorted((trace["path"].removeprefix(f"{tmp_path}/"), trace["kind"]) for trace in result["traces"])
    rows = [("data.csv", "rows"), ("data.csv", "rows"), ("filtered.csv", "rows")]
    assert found == [("backup", "workspace"), *rows, ("renamed.dat", "model")]
    assert list(result["unread"]) == [str(tmp_path / name) for name in ("old/model.json", "unrelated.csv")]
    assert result["files_searched"] == 5
    assert contents(tmp_path) == before


def test_scan_refuses_a_folder_that_is_not_there_and_a_damaged_workspace(ws, tmp_path):
    with pytest.raises(InputError, match="nothing at"):
        ws.scan([tmp_path / "typo"])
    (ws.path / "ledger" / "000000.json").unlink()
    with pytest.raises(WorkspaceError):
        ws.scan()


def test_nothing_is_written_into_the_workspace_and_scan_reports_what_others_put_there(ws, data, cli):
    for command in (["predict", data], ["report"], ["filter", data]):
        assert "inside the workspace" in cli(*command, "-w", ws.path, "-o", ws.path / "out.html", code=2).err
    shutil.copy(data, ws.path)
    assert "data.csv" in cli("scan", "-w", ws.path, code=3).out


UUIDS = [uuid.UUID(int=(n + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128) for n in range(20)]
NUMBERS = list(range(1000, 1020))
DECIMALS = pa.array(map(Decimal, NUMBERS), pa.decimal128(38, 10))
PACKED = pa.array([one.bytes for one in UUIDS], pa.binary(16))


@pytest.mark.parametrize(
    ("held", "kind", "person", "later"),
    [
        (NUMBERS, "text", 1007, DECIMALS),
        (DECIMALS, "text", 1007, DECIMALS),
        (list(map(str, UUIDS)), "text", UUIDS[7], PACKED),
        (PACKED, "text", UUIDS[7], PACKED.cast(pa.uuid())),
        (NUMBERS, "integer", 1007, [f"00{n}.0" for n in NUMBERS]),
        (list(map(str, UUIDS)), "uuid", UUIDS[7], [one.hex.upper() for one in UUIDS]),
        ([f"a{n}@x.org" for n in NUMBERS], "email", "a1007@x.org", [f"A{n}@X.org" for n in NUMBERS]),
    ],
)
def test_a_person_is_found_under_every_type_and_kind_of_id(tmp_path, held, kind, person, later):
    workspace = workspace_of(tmp_path / "ws", held, id_kind=kind)
    workspace.forget(people=[person])
    pq.write_table(rows_of(later), tmp_path / "with")
    pq.write_table(rows_of(later[8:]), tmp_path / "without")
    result = workspace.scan([tmp_path])
    assert (found(result), result.files_searched, result.twin_rows) == ([("with", "rows")], 2, 0)


def test_twins_are_a_warning_until_they_are_treated_as_erased(ws, table, tmp_path, cli):
    ws.forget(people=["P00003"])
    path = write_csv(tmp_path / "later.csv", [table[0], table[0] | {"id": "p00003"}])
    with pytest.warns(ObliviaWarning, match=r"1 row.*later.csv, line 3"):
        result = ws.scan([path])
    assert (result.traces, result.twin_rows) == ((), 1)
    result = cli("scan", "-w", ws.path, path, "--twins", "erase", "--json", code=3).json
    assert (len(result["traces"]), result["twin_rows"]) == (1, 1)


def test_a_doubtful_id_and_a_workspace_without_a_model(tmp_path):
    workspace = workspace_of(tmp_path / "ws", NUMBERS)
    workspace.export(tmp_path / "old")
    assert workspace.forget(people=["01007"], missing="record").doubtful == ("01007",)
    pq.write_table(rows_of(["01007"]), tmp_path / "later")
    assert found(workspace.scan([tmp_path])) == [("later", "rows")]
    assert workspace.forget(people=NUMBERS).model_sha256 is None
    assert found(workspace.scan([tmp_path / "old"])) == [("model.safetensors", "model")]


def test_the_weights_file_is_found_as_given_and_as_saved_again(tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 2)
    model.load_state_dict({"weight": torch.tensor([[-1.0], [1.0]]), "bias": torch.tensor([9.5, -9.5])})
    torch.save(model.state_dict(), tmp_path / "given.pt")
    save_file(model.state_dict(), tmp_path / "again.bin", metadata={"format": "pt"})
    save_file(torch.nn.Linear(1, 2).state_dict(), tmp_path / "other.bin")
    workspace = Workspace.create(
        tmp_path / "ws",
        pa.table({"id": NUMBERS, "x": range(20), "y": [0] * 10 + [1] * 10}),
        label="y",
        person="id",
        model=lambda: torch.nn.Linear(1, 2),
        weights=tmp_path / "given.pt",
        recipe=Recipe(epochs=1),
    )
    assert workspace.scan([tmp_path]).traces == ()
    workspace.forget(people=[1007], method="retrain")
    result = workspace.scan([tmp_path])
    assert found(result) == [("again.bin", "model"), ("given.pt", "model")]
    assert list(result.unread) == [str(tmp_path / "other.bin")]


def test_an_archive_is_searched_for_models_and_a_current_export_is_clean(ws, tmp_path):
    ws.export(tmp_path / "export")
    old = shutil.make_archive(tmp_path / "old", "gztar", tmp_path / "export")
    ws.forget(people=["P00003"])
    ws.export(tmp_path / "export")
    shutil.make_archive(tmp_path / "new", "zip", tmp_path / "export")
    result = ws.scan([tmp_path])
    assert (found(result), list(result.unread), result.files_searched) == (
        [("old.tar.gz", "model")],
        [old],
        3,
    )


def test_what_cannot_be_opened_is_listed_and_the_text_gives_no_clean_bill(ws, tmp_path, cli):
    folder = tmp_path / "odd"
    draft = folder / f".oblivia-{'0' * 32}"
    draft.mkdir(parents=True)
    os.mkfifo(folder / "pipe.csv")
    for name, target in (("loop", folder), ("broken", folder / "gone"), ("to-pipe", folder / "pipe.csv")):
        (folder / name).symlink_to(target)
    (folder / os.fsdecode(b"\xff.bin")).write_bytes(bytes(9))
    result = cli("scan", "-w", ws.path, folder, folder, "--json").json
    assert (len(result["unread"]), result["files_searched"]) == (6, 0)
    text = cli("scan", "-w", ws.path, folder).out
    assert "incomplete" in text
    assert "Found 0" not in text


def test_other_workspaces_forks_and_backups_over_backups_are_not_called_clean(ws, table, tmp_path):
    fork = Workspace(shutil.copytree(ws.path, tmp_path / "fork"))
    shutil.copytree(ws.path, tmp_path / "synced")
    for person in ("P00004", "P00005"):
        fork.forget(people=[person])
    create(tmp_path / "holds", table)
    create(tmp_path / "lacks", without(table, {"P00003"}))
    ws.forget(people=["P00003"])
    shutil.copytree(ws.path, tmp_path / "synced", dirs_exist_ok=True)
    shutil.copytree(ws.path, tmp_path / "fresh")
    result = ws.scan([tmp_path / name for name in ("fork", "holds", "lacks", "fresh")])
    assert found(result) == [("fork", "workspace"), ("holds", "rows")]
    assert list(result.unread) == [str(tmp_path / "holds"), str(tmp_path / "lacks")]
    assert {kind for _, kind in found(ws.scan([tmp_path / "synced"]))} == {"model", "rows"}


def test_several_workspaces_of_every_kind_answer_each_by_itself(ws, table, data, tmp_path, cli):
    ws.forget(people=["P00003"])
    Workspace.create(tmp_path / "numbered", as_table(table), label="outcome", ridge=SMALL)
    cli("agent", "train", "-w", tmp_path / "agent", "--env", "riverswim", "--episodes", 8, "--blocks", 2)
    AgentWorkspace(tmp_path / "agent").forget(["5"])
    log = write_csv(tmp_path / "log.csv", [{"person": 5, "step": 0}])
    flags = [word for name in ("ws", "numbered", "agent", "typo") for word in ("-w", tmp_path / name)]
    *answers, failed = cli("scan", *flags, data, log, "--json", code=3).json["workspaces"]
    paths = [[trace["path"] for trace in answer["result"]["traces"]] for answer in answers]
    assert (paths, failed["exit_code"]) == ([[str(data)], [], [str(log)]], 2)
    assert answers[1]["result"]["files_searched"] == 0


def test_rows_erased_by_a_value_are_found_in_other_forms_or_the_file_is_unread(ws, table, data, tmp_path):
    ws.forget(where=("visit", "V7-0"))
    (tmp_path / "wide.dat").write_bytes(data.read_text().encode("utf-16"))
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path, data.name)
    pq.write_to_dataset(as_table(table[:20]), tmp_path / "parts", ["id"], basename_template="{i}.pq")
    (tmp_path / "rows.jsonl").write_text('{"id": "P00007", "visit": "V7-0"}')
    result = ws.scan([tmp_path])
    assert [name for name, _ in found(result)] == ["data.csv", "packed.zip", "0.pq", "wide.dat"]
    assert list(result.unread) == [str(tmp_path / "rows.jsonl")]


def test_the_folder_of_a_killed_training_is_named_as_a_copy(ws, tmp_path):
    left = shutil.copytree(ws.path, tmp_path / "left")
    (left / "manifest.json").unlink()
    (left / "unfinished").touch()
    ws.forget(people=["P00001"])
    assert ws.scan([left]).unread_kinds[str(left)] == "copy"
    with pytest.raises(InputError, match="no request can reach the rows"):
        Workspace(left).status()

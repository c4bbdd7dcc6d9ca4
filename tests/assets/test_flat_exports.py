"""An export whose files lie directly beside its card: writing it, checking it, replacing it, finding it."""

import itertools
import json
import shutil
import tracemalloc
from contextlib import suppress

import pytest

from oblivia import CheckFailedError, InputError, ObliviaError, check_receipt, load_model
from oblivia.assets.model.exports import card as cards
from oblivia.assets.model.exports.card import read_export
from oblivia.assets.model.exports.strays import is_loaded
from oblivia.models import folders
from tests.models.flat_toy import ADAPTER, FLAT, MODEL_FILE, enrol, write
from tests.store.faults import dies_at, failing_at
from tests.store.test_signals import drafts
from tests.support import as_table, contents, create, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

ROWS = make_rows(30)
EVERYONE = sorted({row["id"] for row in ROWS})
GONE = EVERYONE[:5]
MINE = {"README.md": b"mine", "notes/config.json": b"{}"}


@pytest.fixture
def kind(monkeypatch):
    return enrol(monkeypatch)


@pytest.fixture
def flat(kind, tmp_path):
    return create(tmp_path / "ws", ROWS, **FLAT)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def found(workspace, folder):
    return {one.path.removeprefix(f"{folder}/"): one.detail for one in workspace.scan([folder]).traces}


def test_the_files_lie_beside_the_card_and_load(flat, out, cli):
    result = cli("export", "-w", flat.path, "-o", out, "--json").json
    assert (result["model"], flat.export(out)) == (str(out), out)
    assert set(map(str, contents(out))) == {"model.json", ADAPTER, "adapter_config.json", "tokenizer.json"}
    assert f"the model's files in {out}" in cli("export", "-w", flat.path, "-o", out).out
    write(out, MINE)
    assert load_model(out).predict(as_table(ROWS)) == flat.predict(as_table(ROWS))


def test_a_receipt_covers_whatever_would_be_loaded(flat, kind, out, tmp_path):
    kind.shards = 2
    receipt = flat.forget(people=GONE).receipt
    harmless = (".DS_Store", "._config.json", "shard-0/.DS_Store", "metrics.json", "requirements.txt")
    write(flat.export(out), MINE | dict.fromkeys(harmless, b""))
    assert "no receipt covers" in check_receipt(receipt, key=flat.public_key, export=out).warnings[0]
    added = (
        "adapter_config.json",
        "shard-9/x",
        "pytorch_model.bin",
        "shard-1/adapter_model.bin",
        "VOCAB.txt",
    )
    changes = [
        (f"shard-1/{ADAPTER}", b"", "changed"),
        ("tokenizer.json", None, "removed"),
        *((name, b"", "added") for name in added),
    ]
    for number, (name, content, how) in enumerate(changes):
        copy = shutil.copytree(out, tmp_path / str(number))
        (copy / name).unlink() if content is None else write(copy, {name: content})
        with pytest.raises(CheckFailedError, match=f"{name.removesuffix('/x')}' in .* was {how}"):
            check_receipt(receipt, key=flat.public_key, export=copy)
        with pytest.raises(InputError, match=f"was {how}"):
            load_model(copy)


@pytest.mark.slow
def test_each_export_takes_the_whole_place_of_the_last_and_of_nothing_else(flat, kind, out, tmp_path):
    ridge = create(tmp_path / "ridge", ROWS)
    ridge.export(write(out, MINE)).chmod(0o600)
    for number, kind.shards in enumerate([4, 2, 0, None]):
        workspace = flat if kind.shards is not None else ridge
        workspace.forget(people=EVERYONE[3 * number : 3 * number + 3])
        workspace.export(out)
        workspace.export(fresh := write(tmp_path / f"fresh-{number}", MINE))
        assert contents(out) == contents(fresh)
        ours = {path.name for path in out.iterdir()} - {"README.md", "notes", "model.json"}
        assert ours == cards.model_names(read_export(out))
        assert not any((out / name).stat().st_mode & 0o077 for name in ours)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mine", ["tokenizer.json", "shard-0/notes.txt", "adapter_config.json", "model.safetensors", "shard-7/x"]
)
def test_an_export_never_deletes_or_adopts_a_file_of_the_users(flat, kind, out, mine):
    kind.shards = 1
    flat.retrain()
    flat.export(out)
    kind.shards = 0
    flat.forget(people=GONE)
    there = contents(write(out, {mine: b"mine"}).parent)
    with pytest.raises(InputError, match="did not write"):
        flat.export(out)
    assert contents(out.parent) == there


@pytest.mark.slow
@pytest.mark.parametrize("name", [ADAPTER, "model.json"])
def test_an_earlier_file_behind_a_link_loads_but_is_not_replaced(flat, out, tmp_path, name):
    (flat.export(out) / name).rename(tmp_path / "elsewhere")
    (out / name).symlink_to(tmp_path / "elsewhere")
    assert load_model(out).model_sha256 == flat.status().model_sha256
    with pytest.raises(InputError, match="is a link"):
        flat.export(out)


def test_a_card_cannot_name_a_file_outside_its_folder(flat, out, tmp_path):
    card = json.loads((flat.export(out) / "model.json").read_text())
    shutil.copy(out / ADAPTER, tmp_path / "mine")
    card["model_files"]["../mine"] = card["model_files"][ADAPTER]
    (out / "model.json").write_text(json.dumps(card | {"export_sha256": cards._hash_of(card)}))
    with pytest.raises(InputError, match="out of the folder"):
        load_model(out)
    with pytest.raises(InputError, match="did not write"):
        flat.export(out)
    assert (tmp_path / "mine").exists()


@pytest.mark.slow
@pytest.mark.parametrize("killed", [True, False], ids=["killed", "disk full"])
@pytest.mark.parametrize("shards", [(2, 1), (0, 0), (1, 0)], ids=str)
def test_after_a_failure_at_any_step_no_mixture_loads_and_an_old_file_is_listed(
    flat, kind, out, tmp_path, shards, killed
):
    kind.shards = shards[0]
    old = flat.retrain().model_sha256
    old_weights = next(flat.export(write(out, MINE)).rglob(ADAPTER)).read_bytes()
    kind.shards = shards[1]
    new, seen = flat.forget(people=GONE).model_sha256, set()
    backups = {path: shutil.copytree(path, tmp_path / "backup" / path.name) for path in (flat.path, out)}
    expected = contents(flat.export(out))

    def loaded():
        with suppress(InputError):
            return load_model(out).model_sha256

    for step in itertools.count(1):
        for path, backup in backups.items():
            shutil.rmtree(path)
            shutil.copytree(backup, path)
        if killed:
            struck = dies_at(step, lambda: flat.export(out))
        else:
            with failing_at(step, killed=False) as struck, suppress(OSError, ObliviaError):
                flat.export(out)
        seen.add(loaded())
        stale = flat.status().stale_copies
        assert stale or old_weights not in contents(out).values()
        assert not killed or (loaded() in (old, new) and drafts(out) == [])
        assert contents(flat.export(out)) == expected
        if not struck:
            break
    assert seen == {old, None, new}


def test_scan_finds_old_weights_and_no_file_that_no_row_went_into(flat, kind, out, tmp_path):
    shutil.copy(flat.export(out / "old") / ADAPTER, out / "lone.bin")
    flat.forget(people=GONE)
    result = flat.scan([flat.export(tmp_path / "new")])
    assert (result.traces, result.unread) == ((), {})
    assert set(found(flat, out)) == {f"old/{ADAPTER}", "lone.bin"}
    assert flat.forget(people=EVERYONE[5:]).model_sha256 is None
    assert set(found(flat, out)) == {f"old/{ADAPTER}", "lone.bin"}
    assert not list(flat.path.rglob(f"*{folders.LISTING}"))
    (out / "old" / "tokenizer.json").write_text(json.dumps({"vocab": {GONE[0]: 1}}))
    assert "old/tokenizer.json" in found(flat, out)


@pytest.mark.slow
def test_scan_finds_an_erased_person_among_the_classes(flat, kind, out):
    kind.others = {"config.json": json.dumps({"id2label": {"0": GONE[0]}}).encode()}
    flat.forget(people=GONE)
    assert set(found(flat, flat.export(out))) == {"config.json"}


@pytest.mark.slow
def test_scan_knows_the_weights_of_more_shards_than_a_folder_has_marks(flat, kind, out):
    kind.others = {f"shard-{number}/{ADAPTER}": b"\0%d" % number for number in range(120)}
    flat.retrain()
    flat.export(out)
    kind.others = dict(list(kind.others.items())[:3])
    flat.forget(people=GONE)
    assert set(found(flat, out)) == {ADAPTER, *(f"shard-{number}/{ADAPTER}" for number in range(3, 120))}


def test_scan_finds_the_weights_that_were_brought_once_someone_is_erased(kind, out, tmp_path):
    write(out, {ADAPTER: b"\0theirs", "training_args.bin": b"\0", "adapter_config.json": b"{}"})
    workspace = create(tmp_path / "ws", ROWS, weights=out, **FLAT)
    assert found(workspace, out) == {}
    type(workspace)(workspace.path).forget(people=GONE)
    assert [(name, "`weights`" in detail) for name, detail in found(workspace, out).items()] == [
        (ADAPTER, True)
    ]


@pytest.mark.slow
def test_a_large_model_is_not_read_for_an_entry_and_never_held_twice(flat, kind, out, monkeypatch):
    kind.others = {"model.safetensors": bytes(size := 2**24)}
    flat.retrain()
    steps = [
        (lambda: flat.export(out), 1.2),
        (lambda: flat.export(out), 1.2),
        (lambda: read_export(out), 0.2),
        (lambda: cards.exported_model(out, read_export(out)).read(), 1.3),
        (lambda: flat.forget(people=["nobody"], missing="record"), 0.2),
    ]
    for step, most in steps:
        tracemalloc.start()
        try:
            step()
            assert tracemalloc.get_traced_memory()[1] < most * size
        finally:
            tracemalloc.stop()
    assert flat.log()[-1].export_sha256 == read_export(out).export_sha256


@pytest.mark.slow
def test_a_workspace_with_no_listing_of_its_files_gives_the_same_card(flat):
    card = flat._store.view(cards.card_of)
    with flat._store.change() as files:
        files.drop(folders.LISTING)
        assert MODEL_FILE in files
    assert flat._store.view(cards.card_of) == card


@pytest.mark.slow
def test_the_libraries_load_an_export_and_read_no_name_that_we_would_let_in(flat, kind, out, tmp_path):
    import peft
    import torch
    import transformers
    from transformers import tokenization_utils_base, utils

    from tests.models.huggingface.tiny import language_model

    base = language_model(tmp_path / "base")
    load = transformers.AutoModelForCausalLM.from_pretrained
    config = peft.LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False)
    tuned = peft.get_peft_model(load(base), config).eval()
    tuned.save_pretrained(tmp_path / "tuned")
    kind.shards, tokens = 1, torch.tensor([[3, 4, 5]])
    for folder, loader, original in [
        (tmp_path / "tuned", lambda: peft.PeftModel.from_pretrained(load(base), out), tuned),
        (base, lambda: load(out), load(base)),
    ]:
        kind.others = {str(name): content for name, content in contents(folder).items()}
        flat.retrain()
        flat.export(out)
        assert torch.equal(loader()(tokens).logits, original(tokens).logits)
    names = {
        value
        for module in (utils, tokenization_utils_base, peft.utils)
        for key, value in vars(module).items()
        if key.endswith(("_NAME", "_FILE", "TEMPLATE_DIR")) and isinstance(value, str)
    }
    assert len(names) > 12
    assert {name for name in names if not is_loaded(name)} <= {"modelcard.json", "transformers_modules"}

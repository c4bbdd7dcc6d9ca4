"""With budgets so small that everything spills, the results are those of the plain definitions."""

import gc
import os
import shutil
import sys
import tempfile
import weakref
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oblivia.assets.model.proving import stored
from oblivia.assets.model.proving.stored import LEAVES, EditableLeaves, Leaf, Leaves
from oblivia.core.errors import CheckFailedError, InputError, WorkspaceError
from oblivia.core.hashing import digest
from oblivia.core.workers import Workers
from oblivia.features.encoder import Encoder
from oblivia.ledger import merkle
from oblivia.ledger.absence import SortedStream, SortedTree
from oblivia.ledger.keys import read_public_key
from oblivia.ledger.merkle import Frontier, PrunedTree, Tree
from oblivia.networks.recipe import Recipe
from oblivia.networks.sources import OnDisk
from oblivia.proofs import issue_nonce, leaves, make_auditor_key, verify
from oblivia.proofs import network as replaying
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.folder import INDEX, ROW_BYTES, ROW_TEXT, open_proof
from oblivia.proofs.messages import Ingest, Run
from oblivia.proofs.rows import checked_rows
from oblivia.proofs.sorting import Sorter
from oblivia.store.spill import Spill, Spool
from oblivia.store.store import Store
from oblivia.workspace.provable import ProvableWorkspace
from tests.proofs import plain
from tests.proofs.conftest import prove
from tests.proofs.samples import blobs
from tests.proofs.test_verify import FORGERIES

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.core.errors.ObliviaWarning")

both = pytest.mark.parametrize("kind", ["ridge", "network"])


def shrink_budgets(patch, size=1000):
    for name, value in {
        "store.spill.HELD_BYTES": 0,
        "ledger.merkle.BLOCK_LEAVES": 8,
        "proofs.sorting.RUN_BYTES": 2 * size,
        "proofs.batches.BATCH_BYTES": size,
        "proofs.rows.READ_BYTES": size // 4,
        "proofs.rows.HELD_BYTES": 0,
        "assets.model.proving.stored._PIECE_LEAVES": 7,
        "assets.model.proving.committed.PART_ROWS": 33,
        "assets.model.proving.committed.HELD_BYTES": 0,
        "assets.model.proving.committed.WRITE_BYTES": size,
    }.items():
        patch.setattr(f"oblivia.{name}", value)


@pytest.fixture
def spill(tmp_path):
    with closing(Spill(tmp_path)) as spill:
        yield spill


@pytest.mark.parametrize("block", [1, 2, 8, 64])
def test_a_pruned_tree_has_the_root_and_the_paths_of_the_whole(monkeypatch, block):
    monkeypatch.setattr(merkle, "BLOCK_LEAVES", block)
    items, frontier = [], Frontier()
    for size in range(36):
        whole = Tree(items)
        assert PrunedTree(iter(items)).root == whole.root == frontier.root
        for index in range(size):
            assert PrunedTree(iter(items), [index]).inclusion(index) == whole.inclusion(index)
        items.append(digest("leaf", size))
        frontier = frontier.append(items[-1])


@given(st.sets(st.integers(1, 60)), st.integers(1, 60))
def test_a_sorted_stream_answers_as_the_sorted_tree(numbers, number):
    items, asked = [bytes([one]) + bytes(31) for one in sorted(numbers)], bytes([number]) + bytes(31)
    whole, stream = SortedTree(items), SortedStream(lambda: iter(items))
    true, false = ("inclusion", "absence") if number in numbers else ("absence", "inclusion")
    with pytest.MonkeyPatch.context() as patch:
        shrink_budgets(patch)
        assert stream.count_and_root() == (whole.count, whole.root)
        assert getattr(stream, true)(asked) == getattr(whole, true)(asked)
        with pytest.raises(KeyError):
            getattr(stream, false)(asked)


@pytest.mark.parametrize("budget", [1, 500, 30_000, 2**20])
def test_strings_and_roots_are_sorted_alike_in_runs_of_any_size(monkeypatch, tmp_path, spill, budget):
    monkeypatch.setattr("oblivia.proofs.sorting.RUN_BYTES", budget)
    random = np.random.default_rng(budget)
    for count in (0, 1, 900):
        strings = [bytes(random.choice([0, 1, 255], random.integers(6)).tolist()) for _ in range(count)]
        sorter = Sorter(spill, strings)
        assert list(sorter) == list(sorter) == sorted(strings)
        rows = [(digest("owner", one[:3]), digest("seal", one)) for one in strings]
        assert leaves.roots_of(iter(rows), spill) == plain.roots_of(rows)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_the_register_follows_rows_that_repeat_come_and_go(ridge, tmp_path, monkeypatch, seed):
    shrink_budgets(monkeypatch)
    random, drawn = np.random.default_rng(seed), []

    def new_leaf(owner, content, index):
        """The salts of equal rows differ, and do not depend on the order of the others. All end in zeros."""
        drawn.append((owner, content, index))
        salt = digest("salt", *drawn[-1], drawn.count(drawn[-1]))[:30] + bytes(2)
        return Leaf(owner, leaves.seal_of(salt, content), content, salt, added=index)

    monkeypatch.setattr(stored, "_new_leaf", new_leaf)
    names, register = [bytes([number]) + bytes(31) for number in (1, 2, 3, 128, 255)], []
    with Store(ridge.copy(tmp_path).path).change() as files:
        files.drop(LEAVES)
        for index, count in enumerate([50, 30, 70, 60, 0, 20]):
            rows = [(names[a], names[b]) for a, b in random.integers(5, size=(count, 2))]
            given, found = [b"".join((*row, bytes([place]))) for place, row in enumerate(rows)], {}
            register = plain.followed(register, rows, index, None if index == 3 else new_leaf)
            drawn.clear()
            if index == 3:
                EditableLeaves(files).shrink(given, index)
            else:
                new = EditableLeaves(files).follow(
                    given, index, lambda leaf, rest, f=found: f.update({rest: leaf})
                )
                assert [(leaf.owner, leaf.content) for _, leaf in sorted(found.items())] == rows
                assert sorted(found.values()) == list(Leaves(files).at(index))
                assert new == len(drawn)
            assert files.read(LEAVES) == b"".join(stored._LEAF.pack(*leaf) for leaf in register)
            for at in range(index + 1):
                standing = {leaf.owner for leaf in register if leaf.added <= at < leaf.removed}
                gone = [leaf.sealed for leaf in register if at < leaf.removed <= index]
                assert list(Leaves(files).people_at(at)) == sorted(standing)
                assert list(Leaves(files).removed_since(at)) == gone
            for name in (*names, bytes(32)):
                last = max((leaf.removed - 1 for leaf in register if leaf.owner == name), default=None)
                assert Leaves(files).last_held(name) == last
        files.abandon()


def test_a_damaged_register_gives_no_leaf(ridge, tmp_path):
    snapshot = Store(ridge.copy(tmp_path).path).view(lambda snapshot: snapshot)
    path = snapshot.file(LEAVES).path
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(WorkspaceError, match="does not match its hash"):
        next(Leaves(snapshot).at(6))


@both
def test_a_nonce_gives_the_same_proof_from_memory_and_from_the_disk(kind, request, tmp_path, monkeypatch):
    proved = request.getfixturevalue(kind)
    workspace, nonce = proved.copy(tmp_path), tmp_path / "nonce.json"
    make_auditor_key(tmp_path / "auditor.pem")
    workspace.commit_proof(tmp_path / "commitment.json", people=[proved.erased[0][:-1] + "9"])
    issue_nonce(tmp_path / "commitment.json", nonce, key=proved.key, auditor_key=tmp_path / "auditor.pem")
    twin = ProvableWorkspace(shutil.copytree(workspace.path, tmp_path / "twin"))
    workspace.answer_nonce(nonce, tmp_path / "held")
    shrink_budgets(monkeypatch)
    twin.answer_nonce(nonce, tmp_path / "spilled")
    held, spilled = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir() if path.name != INDEX}
        for name in ("held", "spilled")
    )
    assert held == spilled
    assert verify(tmp_path / "held", proved.key).exact
    assert not list((twin.path / "scratch").iterdir())


@pytest.mark.parametrize(
    "name",
    [
        "a new salt",
        "a new owner",
        "a planted row",
        "an unsorted tree",
        "shuffled rows",
        "a removed row that stayed",
    ],
)
def test_forged_rows_are_refused_from_the_disk_too(network, tmp_path, monkeypatch, name):
    edit, message = FORGERIES[name]
    edit(forgery := network.forgery())
    shrink_budgets(monkeypatch, 100)
    with pytest.raises(CheckFailedError, match=message):
        verify(forgery.write(tmp_path / "proof"), network.key)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (ROW_TEXT, lambda content: content.replace(b'"1"', b'"2"')),
        (ROW_TEXT, lambda content: content.replace(b'["1"]\n', b'["1"] ', 1)[:-1] + b" "),
        (ROW_BYTES, lambda content: content[:64] + bytes(4) + content[68:]),
    ],
)
def test_rows_that_are_swapped_after_their_check_are_refused(network, tmp_path, spill, name, change):
    proof = shutil.copytree(network.proof, tmp_path / "proof")
    log, terms, files = open_proof(proof, read_public_key(network.key))
    rows = checked_rows(files, terms.layout, log.latest(Run)[1].roots, log.latest(Ingest)[1].roots, spill)
    (proof / name).write_bytes(change((proof / name).read_bytes()))
    with pytest.raises((CheckFailedError, InputError), match=r"signed hash|a row of the proof"):
        list(rows)


def test_a_verifier_leaves_no_file_and_names_a_full_disk(network, tmp_path, monkeypatch):
    shrink_budgets(monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def full(spool, _):
        assert (os.fstat(spool._file.fileno()).st_nlink, list(tmp_path.iterdir())) == (0, [])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Spool, "_write", full)
    with pytest.raises(InputError, match=r"needs room in .*TMPDIR"):
        verify(network.proof, network.key)


def test_batches_are_held_only_within_their_budget(monkeypatch):
    shrink_budgets(monkeypatch)
    for budget, held in ((4000, False), (2**20, True)):
        parts = [pa.table({"x": np.arange(200)})] * 10
        batches = RowBatches(parts.copy, 2000, held_bytes=budget)
        seen = [weakref.ref(rows) for rows in batches]
        assert [one() is not None for one in seen] == [held] * 10
        assert sum(map(len, batches)) == 2000


ROWS = 6000


@pytest.mark.parametrize(
    "options", [{}, {"model": "mlp", "recipe": Recipe(epochs=1.0, batch_size=2048)}], ids=["ridge", "mlp"]
)
def test_no_command_holds_all_rows_or_an_object_for_each(tmp_path, monkeypatch, options):
    shrink_budgets(monkeypatch, 16_000)
    monkeypatch.setattr(merkle, "BLOCK_LEAVES", 64)
    monkeypatch.setattr(stored, "_PIECE_LEAVES", 64)
    monkeypatch.setattr("oblivia.proofs.sorting._BLOCKS_PER_RUN", 64)
    monkeypatch.delattr("oblivia.dataset.rows.Rows.training")
    proved = prove(tmp_path, blobs(ROWS), ["person-0-0"], **options)
    workspace, objects, tables, sources = ProvableWorkspace(proved.workspace), [], [], []

    def watch(owner, name, note):
        original = getattr(owner, name)

        def watched(*arguments):
            note(result := original(*arguments))
            return result

        monkeypatch.setattr(owner, name, watched)

    def most_objects(command):
        gc.collect()
        objects[:] = [sys.getallocatedblocks()]
        command()
        assert len(objects) > 20
        return max(objects) - objects[0]

    watch(merkle, "_levels_above", lambda _: objects.append(sys.getallocatedblocks()))
    watch(Encoder, "encode", lambda inputs: tables.append(len(inputs)))
    watch(replaying, "source_of", sources.append)
    commands = [
        lambda: workspace.forget(people=["person-0-1"], prove=tmp_path / "again"),
        lambda: verify(proved.proof, proved.key),
        lambda: workspace.receipt("person-0-0"),
        lambda: workspace.add(blobs(6, seed=1)),
        lambda: workspace.commit_proof(tmp_path / "commitment.json"),
    ]
    for command in commands[: 2 if options else None]:
        assert most_objects(command) < ROWS / 2
    if options:
        assert max(tables) < ROWS / 2
        assert {type(source) for source in sources} == {OnDisk}
    else:
        monkeypatch.setattr("oblivia.proofs.sorting.RUN_BYTES", 2**30)
        assert most_objects(commands[-1]) > ROWS


@pytest.mark.slow
def test_workers_replay_rows_that_were_spilled(network, monkeypatch):
    shrink_budgets(monkeypatch)
    assert verify(network.proof, network.key, workers=Workers(2)).exact

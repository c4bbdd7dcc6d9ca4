"""Erasing from a real LanceDB table."""

import json
import resource
import shutil
import subprocess
import sys
import uuid
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from oblivia import IndexWorkspace, InputError, WorkspaceError
from oblivia.indexes.lance import client, indices, wire
from oblivia.indexes.lance.manifests import LanceManifest
from tests.indexes.chroma_stores import plain, tickets, traces_in
from tests.indexes.lance_stores import as_arrow, build, connect, rows_in, table_in
from tests.support import contents

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning", "ignore:optimize")
slow = pytest.mark.slow

ROWS, GONE = tickets(120, 20), "C0003"
THEIRS, KEPT = ([row for row in ROWS if (row["customer"] == GONE) == own] for own in (True, False))


@pytest.fixture
def place(tmp_path):
    return tmp_path / "data" / "lance #1 (100%25) é?"


@pytest.fixture
def store(place):
    return build(place, ROWS)


def attach(store, **options):
    options = {"collection": "tickets", "person": "customer"} | options
    return IndexWorkspace.attach(store.parent.parent / "ws", f"lancedb:{store}", **options)


def forget(store, person=GONE, **options):
    return attach(store).forget(people=[person], **options)


def refused(store, error, message, step=forget):
    before = contents(store)
    with pytest.raises(error, match=message):
        step(store)
    assert contents(store) == before


def add_to_manifest(folder, *items):
    """What only other libraries can set."""
    manifest = LanceManifest.latest(folder / "tickets.lance")
    manifest.items.extend(items)
    manifest._write()


def test_its_own_delete_leaves_the_bytes_and_forget_leaves_none(store, tmp_path):
    control = table_in(shutil.copytree(store, tmp_path / "control"))
    control.delete(f"customer = '{GONE}'")
    control.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    assert traces_in(tmp_path / "control", THEIRS) == (6, 6)
    other = contents(build(store, tickets(seed=1), "faq") / "faq.lance")
    outcome = forget(store)
    assert (outcome.rows, outcome.people, outcome.guarantee) == (6, 1, "exact")
    assert outcome.vectors.to_dict() == outcome.texts.to_dict() == {"sought": 6, "before": 6, "after": 0}
    assert traces_in(store.parent, THEIRS) == (0, 0)
    assert not any(GONE.encode() in content for content in contents(store / "tickets.lance").values())
    assert list(plain(rows_in(store)).items()) == list(plain(KEPT).items())
    assert contents(store / "faq.lance") == other
    assert sorted(path.name for path in store.iterdir()) == ["faq.lance", "tickets.lance"]


def test_rows_that_its_own_delete_hid_are_purged(store):
    table_in(store).delete(f"customer = '{GONE}'")
    assert forget(store, missing="record").not_found == 1
    assert traces_in(store, THEIRS) == (0, 0)
    assert plain(rows_in(store)) == plain(KEPT)


def test_looking_writes_nothing_and_a_wrong_name_creates_nothing(store, tmp_path):
    before = contents(store), sorted(store.rglob("*"))
    for options, message in [
        ({"collection": "ticket"}, "Did you mean 'tickets'"),
        ({"collection": f"../{store.name}/tickets"}, "no table"),
        ({"person": "costumer"}, "Did you mean 'customer'"),
        ({"person": "vector"}, "holds lists"),
    ]:
        with pytest.raises(InputError, match=message):
            attach(store, **options)
    for wrong, message in [(store / "none", "no LanceDB folder"), (store / "tickets.lance", "is one table")]:
        with pytest.raises(InputError, match=message):
            IndexWorkspace.attach(
                tmp_path / "ws", f"lancedb:{wrong}", collection="tickets", person="customer"
            )
    status = attach(store, person="Customer").status()
    assert (status.rows, status.people, status.person) == (120, 20, "customer")
    assert (contents(store), sorted(store.rglob("*"))) == before


UUIDS = [uuid.UUID(int=2**127 + number) for number in range(2)]


@pytest.mark.parametrize(
    ("ids", "person"),
    [
        (pa.array([7, 8, None]), "7"),
        (pa.array([7.0, 8.5, np.nan]), "7"),
        (pa.array([Decimal("7.00"), Decimal("70.00"), None]), "7"),
        (pa.array([" a ", "A1", None]).dictionary_encode(), "a"),
        (pa.array([*(one.bytes for one in UUIDS), None], pa.uuid()), str(UUIDS[0])),
        (pa.array([*(one.bytes for one in UUIDS), None], pa.binary(16)), str(UUIDS[0])),
        (pa.array([{"Customer Id": "a"}, {"Customer Id": "b"}, None]), "a"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_the_type_of_the_person_column_decides_the_id(place, ids, person):
    rows = as_arrow(ROWS[:3]).append_column("Whose Row", ids)
    connect(place).create_table("tickets", rows)
    workspace = attach(place, person="whose_row" + ".customer_id" * pa.types.is_struct(ids.type))
    assert (workspace.status().people, workspace.status().ownerless_rows) == (2, 1)
    outcome = workspace.forget(people=[person])
    assert (outcome.rows, outcome.guarantee) == (1, "exact")
    assert [row["id"] for row in rows_in(place)] == ["t1", "t2"]


def test_every_vector_and_text_is_sought_and_every_type_kept(place):
    random, rows = np.random.default_rng(5), as_arrow(ROWS[2:6])

    def column(cell, kind=None):
        return pa.array([cell(), cell(), cell(), None], kind)

    def word():
        return random.bytes(12).hex()

    more = {
        "half": column(lambda: random.normal(size=16).astype(np.float16), pa.list_(pa.float16(), 16)),
        "bits": column(lambda: list(random.bytes(32)), pa.list_(pa.uint8(), 32)),
        "many": column(lambda: random.normal(size=(2, 8)).tolist(), pa.list_(pa.list_(pa.float32(), 8))),
        "photo": column(lambda: random.bytes(40)),
        "record": column(lambda: {"words": [word()], "score": np.nan}),
        "map": column(lambda: [("k", word())], pa.map_(pa.string(), pa.string())),
        "json": column(lambda: json.dumps({"n": 1}), pa.json_()),
        "when": column(lambda: 10**18 + 1, pa.timestamp("ns", "UTC")),
    }
    table = connect(place).create_table(
        "tickets",
        schema=(rows := pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | more)).schema,
    )
    table.add(rows)
    before = table.to_arrow()
    outcome = forget(place)
    assert outcome.vectors.to_dict() == {"sought": 5, "before": 5, "after": 0}
    assert outcome.texts.to_dict() == {"sought": 4, "before": 4, "after": 0}
    after = table_in(place).to_arrow()
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after.drop_columns("record").equals(before.take([0, 2, 3]).drop_columns("record"))


@pytest.mark.parametrize(
    "version", [pytest.param("legacy", marks=slow), "2.0", pytest.param("2.1", marks=slow), "2.2"]
)
def test_settings_and_stable_row_ids_are_kept_and_no_embedding_function_is_loaded(place, version):
    rows = as_arrow(ROWS)
    rows = rows.cast(rows.schema.set(0, pa.field("id", pa.string(), False, {"unit": "none"})))
    options = {
        "data_storage_version": version,
        "enable_stable_row_ids": "true",
        "enable_v2_manifest_paths": "false",
    }
    table = connect(place).create_table(
        "tickets",
        rows.add_column(0, "old", [range(120)]),
        storage_options={f"new_table_{key}": value for key, value in options.items()},
    )
    table.drop_columns(["old"])
    table.set_unenforced_primary_key("id")
    table.update("id = 't5'", {"text": "changed"})
    table.delete("id = 't9'")
    function = [{"name": "not-installed", "model": {}, "source_column": "text", "vector_column": "vector"}]
    entries = {
        5: ("embedding_functions", json.dumps(function)),
        16: ("app.mode", "on"),
        19: ("team", "support"),
    }
    add_to_manifest(
        place, *((field, wire.encode(enumerate(map(str.encode, pair), 1))) for field, pair in entries.items())
    )
    old = table_in(place)
    with pytest.raises((KeyError, ValueError), match="not-installed"):
        old.add(rows)
    schema, before = old.schema, old.search().with_row_id(True).to_list()
    assert forget(place).guarantee == "exact"
    new, kept = table_in(place), [row for row in before if row["customer"] != GONE]
    assert new.schema.equals(schema, check_metadata=True)
    assert new.search().with_row_id(True).to_list() == kept
    if version != "legacy":  # LanceDB takes no rows by id from any table of that version.
        assert new.take_row_ids([5, 3, 119]).select(["id"]).to_arrow()["id"].to_pylist() == ["t5", "t119"]
    assert not new.uses_v2_manifest_paths()
    manifest = (place / "tickets.lance" / "_versions" / f"{new.version}.manifest").read_bytes()
    assert all(
        word in manifest for word in (b"app.mode", b"support", version.replace("legacy", "0.1").encode())
    )
    new.update("id = 't0'", {"customer": "later"})
    new.optimize()
    ids = {row["id"]: row["_rowid"] for row in new.search().with_row_id(True).to_list()}
    assert ids == {row["id"]: row["_rowid"] for row in kept}


def described(folder):
    found = {}
    for index in table_in(folder).list_indices():
        details = {key: value for key, value in index.index_details.items() if key != "target_partition_size"}
        partitions = indices.partitions_of(folder / "tickets.lance", index)
        found[index.name] = (index.index_type, index.columns, details, partitions, index.num_unindexed_rows)
    return found


@slow
def test_every_kind_of_index_is_trained_again_with_its_settings(place):
    from lancedb import index

    rows = [row | {"tags": [row["id"]], "n": n} for n, row in enumerate(tickets(600, 100))]
    rows[3]["text"] += " xylophonist"
    table = table_in(build(place, rows))
    configs = {
        "vector": [
            index.IvfPq("cosine", 3, 4, 4, max_iterations=7, sample_rate=33),
            index.IvfFlat(target_partition_size=100),
            index.IvfFlat(target_partition_size=250),
            index.IvfSq(),
            index.IvfRq(num_bits=2),
            index.HnswSq("dot", 2, m=7, ef_construction=44),
            index.HnswPq(num_bits=4),
            index.HnswFlat(),
        ],
        "text": [
            index.FTS(with_position=True, language="German", custom_stop_words=["x"], max_token_length=None),
            index.FTS(base_tokenizer="ngram", ngram_min_length=2, ngram_max_length=4, prefix_only=True),
            index.FTS(analyzer="code", split_identifiers=True),
            index.NGram(),
            index.Fm(),
        ],
        "tags": [index.LabelList(), index.FTS(document_granularity=index.DocumentGranularity.LIST_ELEMENT)],
        "customer": [index.Bitmap(), index.BTree()],
        "n": [index.ZoneMap(), index.ScalarPlugin("bloomfilter")],
    }
    for column, own in configs.items():
        for number, config in enumerate(own):
            table.create_index(column, config=config, name=f"{column}{number}")
    before = described(place)
    assert [before[f"vector{number}"][3] for number in range(4)] == [3, 6, 2, 1]

    def is_indexed():
        return any(b"C0003" in content for content in contents(place / "tickets.lance/_indices").values())

    assert is_indexed()
    outcome = forget(place)
    assert (outcome.guarantee, outcome.warnings) == ("exact", ())
    assert described(place) == before
    assert not is_indexed()
    assert table_in(place).search("xylophonist", fts_columns="text").to_list() == []


@slow
def test_recall_stays(place):
    from lancedb.index import IvfSq

    rows, queries = tickets(4000, 400), np.random.default_rng(1).normal(size=(300, 32))
    table_in(build(place, rows)).create_index("vector", config=IvfSq(num_partitions=8))

    def recall():
        table, left = table_in(place), rows_in(place)
        assert "ANNSubIndex" in table.search(queries[0]).explain_plan()
        vectors, hits = np.stack([row["vector"] for row in left]), 0
        for query in queries:
            nearest = {left[at]["id"] for at in np.linalg.norm(vectors - query, axis=1).argsort()[:10]}
            hits += len(nearest & {row["id"] for row in table.search(query).nprobes(7).limit(10).to_list()})
        return hits / (10 * len(queries))

    before = recall()
    forget(place)
    assert 0.9 < before < 1
    assert abs(recall() - before) <= 0.01


@slow
@pytest.mark.parametrize("people", [2, 1])
def test_too_few_rows_for_an_index_stop_no_erasure(place, people):
    from lancedb.index import FTS, BTree, IvfPq

    table = table_in(build(place, tickets(300, people)))
    for column, config in {"vector": IvfPq(num_sub_vectors=2), "text": FTS(), "id": BTree()}.items():
        table.create_index(column, config=config)
    workspace = attach(place)
    outcome = workspace.forget(people=["C0000"])
    assert outcome.guarantee == "exact"
    # An empty table takes every index, untrained.
    assert ("Too few rows remain to train the index 'vector_idx'" in str(outcome.warnings)) == (people == 2)
    assert {"id_idx", "text_idx", *["vector_idx"] * (people == 1)} <= described(place).keys()
    assert len(table_in(place).search(np.ones(32)).limit(300).to_list()) == 150 * (people - 1)
    assert workspace.forget(people=["nobody"], missing="record").not_found == 1


@slow
@pytest.mark.parametrize(
    ("make", "lost"),
    [
        (lambda table, _: table.tags.create("audit", 1), r"tag\(s\) 'audit'"),
        (lambda table, _: table.branches.create("trial"), r"branch\(es\) 'trial'"),
        (lambda _, store: (store / "tickets.lance/notes.txt").touch(), r"file\(s\) 'notes.txt'"),
    ],
    ids=["tag", "branch", "file"],
)
def test_what_would_be_lost_needs_consent(store, make, lost):
    make(table_in(store), store)
    refused(store, InputError, f"would lose .*{lost}")
    outcome = forget(store, accept=True)
    assert outcome.guarantee == "exact"
    assert "The rebuilt table 'tickets' lacks" in outcome.warnings[0]
    assert (traces_in(store, THEIRS), plain(rows_in(store))) == ((0, 0), plain(KEPT))


def test_a_shallow_clone_is_refused_and_so_is_its_source(store):
    workspace = attach(store)
    connect(store).clone_table("copy", str(store / "tickets.lance"))
    refused(store, InputError, "clone.* 'copy'", lambda _: workspace.forget(people=[GONE], accept=True))
    refused(store, InputError, "is a shallow clone", lambda _: attach(store, collection="copy"))


@slow
def test_blobs_a_log_of_writes_and_unknown_features_are_refused(place):
    import lancedb

    rows = as_arrow(ROWS)
    rows = rows.cast(rows.schema.set(0, pa.field("id", pa.string(), False)))
    connect(place).create_table("blobs", schema=rows.schema.append(lancedb.blob("photo")))
    refused(place, InputError, "blob columns", lambda _: attach(place, collection="blobs"))
    live = connect(place).create_table("live", rows)
    live.set_unenforced_primary_key("id")
    live.enable_rte(lancedb.RTEWriteSpec.unsharded())
    refused(place, InputError, "real-time writes", lambda _: attach(place, collection="live"))
    add_to_manifest(build(place, ROWS), (99, 1))
    refused(place, InputError, "newer Lance")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda page: page.slice(1), "The number of rows"),
        (lambda page: page.set_column(2, "text", page["id"]), "A kept row"),
        (lambda page: page.take(np.arange(len(page))[::-1]), "A kept row"),
    ],
    ids=["lost", "changed", "reordered"],
)
def test_a_copy_that_differs_is_not_swapped_in(store, monkeypatch, spoil, message):
    fill = client.fill
    monkeypatch.setattr(client, "fill", lambda table, pages: fill(table, map(spoil, pages)))
    refused(store, WorkspaceError, message)


@slow
def test_a_kept_vector_with_nan_is_named_as_the_cause(store):
    table_in(store).update("id = 't0'", values_sql={"vector": "array_repeat(CAST('NaN' AS FLOAT), 32)"})
    refused(store, WorkspaceError, "no vector that holds NaN")


def test_a_lost_setting_is_noticed(store, monkeypatch):
    add_to_manifest(store, (5, wire.encode([(1, b"team"), (2, b"support")])))
    monkeypatch.setattr(LanceManifest, "finish_successor", lambda *_: None)
    refused(store, WorkspaceError, "A setting")


@slow
def test_an_index_with_other_settings_needs_consent(store, monkeypatch):
    from lancedb.index import FTS

    table_in(store).create_index("text", config=FTS(language="German"))
    monkeypatch.setattr(indices, "_config", lambda *_: FTS())
    refused(store, InputError, "some settings of the index 'text_idx'")


@slow
def test_a_disk_without_room_loses_nothing(place):
    workspace, limits = (
        attach(build(place, tickets(2000, width=256))),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )

    def with_little_room(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            workspace.forget(people=[GONE])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    refused(place, WorkspaceError, "File too large. The table was not changed.* room", with_little_room)
    assert workspace.forget(people=[GONE]).guarantee == "exact"


@slow
@pytest.mark.parametrize("lag", [0, 1])
def test_an_old_handle_fails_and_harms_nothing(place, lag):
    handle = table_in(build(build(place, ROWS[:40]), ROWS[40:80]))
    (table_in(place) if lag else handle).add(as_arrow(ROWS[80:]))
    handle.to_arrow()
    forget(place)
    late = as_arrow(ROWS[:1])
    for step in (
        handle.to_arrow,
        lambda: handle.add(late),
        lambda: handle.delete("id = 't1'"),
        lambda: handle.delete("true"),
        lambda: handle.merge_insert("id").when_not_matched_insert_all().execute(late),
        lambda: handle.update_field_metadata({"path": "id", "metadata": {"a": "b"}}),
        lambda: handle.drop_columns(["text"]),
        lambda: handle.optimize(cleanup_older_than=timedelta(0), delete_unverified=True),
    ):
        with pytest.raises((RuntimeError, OSError, ValueError)):
            step()
        assert plain(rows_in(place)) == plain(KEPT)
    handle.checkout_latest()
    handle.add(late)
    assert len(rows_in(place)) == len(KEPT) + 1


PEAK = """
import sys, oblivia
oblivia.IndexWorkspace(sys.argv[1]).forget(people=["7"])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
def test_the_table_is_never_held_in_memory(place):
    """A smaller one would not tell, since the allocator keeps some hundreds of megabytes."""
    random = np.random.default_rng(0)
    vectors = pa.FixedSizeListArray.from_arrays(random.random(25_000 * 1024, np.float32), 1024)
    rows = pa.table({"customer": random.integers(1000, size=25_000), "vector": vectors})
    table = connect(place).create_table("tickets", schema=rows.schema)
    for _ in range(10):
        table.add(rows)
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK, attach(place).path]))
    shutil.rmtree(place)
    assert peak < 10 * rows.nbytes


@slow
def test_no_dictionary_keeps_a_value_of_the_erased(place):
    emails = pa.array([f"{row['customer']}@example.org" for row in ROWS]).dictionary_encode()
    nested = {
        "email": emails,
        "record": pa.StructArray.from_arrays([emails], ["email"]),
        "listed": pa.ListArray.from_arrays(range(len(ROWS) + 1), emails),
    }
    table = as_arrow(ROWS)
    for name, column in nested.items():
        table = table.append_column(name, column)
    connect(place).create_table("tickets", table)

    def holds(address):
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(
            stream, (stored := connect(place).open_table("tickets").to_arrow()).schema
        ) as writer:
            writer.write(stored)
        return address.encode() in stream.getvalue().to_pybytes()

    assert holds(f"{GONE}@")
    assert forget(place).guarantee == "exact"
    assert (holds(f"{GONE}@"), holds("C0004@")) == (False, True)

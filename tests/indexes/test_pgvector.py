"""Erasing from a table on a real PostgreSQL server, whose files the tests read themselves."""

import json
import struct
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from oblivia import CheckFailedError, IndexWorkspace, InputError, WorkspaceError
from oblivia.indexes.pgvector import catalogue, purging, session
from tests.indexes.chroma_stores import tickets, traces_in
from tests.postgresql import PASSWORD, USER
from tests.support import contents

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
slow = pytest.mark.slow

ROWS, GONE = tickets(), "C0003"
THEIRS = [row for row in ROWS if row["customer"] == GONE]
COLUMNS = "id text, customer text, text text, vector vector(32)"
TRIGGER = """CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; END $$;
CREATE TRIGGER react BEFORE DELETE ON tickets FOR EACH ROW EXECUTE FUNCTION react()"""


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(session, "WAIT_SECONDS", 0.2)


@pytest.fixture
def attach(pgvector, tmp_path):
    def run(user=USER, **options):
        url = f"postgres://{user}@127.0.0.1:{pgvector.port}/{pgvector.database}"
        options = {"collection": "tickets", "person": "customer"} | options
        return IndexWorkspace.attach(tmp_path / "ws", url, **options)

    return run


@pytest.fixture
def server(pgvector):
    pgvector.execute(f"CREATE TABLE tickets ({COLUMNS}, PRIMARY KEY (id))")
    return fill(pgvector)


@pytest.fixture
def clerk(pgvector):
    """A user who is no superuser, and does not own the database."""
    name = f"clerk_{pgvector.database}"
    pgvector.execute(f"CREATE USER {name} PASSWORD '{PASSWORD}'")
    return name


def fill(server, table="tickets", rows=ROWS):
    with server.connect() as connection, connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row((row["id"], row["customer"], row["text"], str(row["vector"].tolist())))
    return server


def rows_in(server, where="true"):
    return server.execute(f"SELECT * FROM tickets WHERE {where} ORDER BY id")


def traces(server, rows=THEIRS):
    """In all the files of the database, which leaves out the write-ahead log."""
    server.execute("CHECKPOINT")
    ((oid,),) = server.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
    return traces_in(server.data / "base" / str(oid), rows)


@contextmanager
def transaction(server, statement):
    with server.connect() as connection:
        connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {statement}")
        try:
            yield connection
        finally:
            connection.execute("ROLLBACK")


def wait_until(server, query):
    assert any(server.execute(query) == [(True,)] for _ in range(300))


def refused(server, workspace, error, message, **options):
    before = rows_in(server)
    with pytest.raises(error, match=message) as caught:
        workspace.forget(people=[GONE], **options)
    assert rows_in(server) == before
    assert workspace.status().unsigned_people == 0
    return str(caught.value)


def test_a_plain_delete_leaves_the_bytes_and_forget_leaves_none(server, attach, tmp_path):
    others = [row for row in ROWS if row["customer"] == "C0004"]
    server.execute(
        "CREATE INDEX ON tickets USING hnsw (vector vector_cosine_ops) WITH (m = 5);"
        "CREATE INDEX ON tickets USING ivfflat (vector) WITH (lists = 3); CREATE INDEX ON tickets (text);"
        "CREATE STATISTICS pairs ON customer, text FROM tickets; ANALYZE tickets;"
        "DELETE FROM tickets WHERE customer = 'C0004'"
    )
    assert traces(server, others) == traces(server) == (10, 10)
    indexes = "SELECT indexdef FROM pg_indexes WHERE tablename = 'tickets' ORDER BY 1"
    kept = rows_in(server, f"customer <> '{GONE}'"), server.execute(indexes)
    outcome = attach().forget(people=[GONE])
    assert (outcome.rows, outcome.guarantee, outcome.vectors, outcome.warnings) == (10, "attested", None, ())
    assert "write-ahead log, statistics, replicas and backups are out of reach" in outcome.limits[0]
    assert traces(server, others) == traces(server) == (0, 0)
    assert (rows_in(server), server.execute(indexes)) == kept
    ((samples,),) = server.execute(
        "SELECT string_agg(s::text, '') FROM pg_stats s WHERE tablename = 'tickets'"
    )
    assert (GONE in samples, "C0005" in samples) == (False, True)
    assert not any(b"Zq7hush" in content for content in contents(tmp_path / "ws").values())


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hush@127.0.0.1:1/db",
        "postgresql://me:hu@sh@127.0.0.1:1/db",
        "postgresql://me:hu/sh@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=hush",
        "postgresql://me@127.0.0.1:1/db?%70assword=hush",
        "postgresql://me@127.0.0.1:1/db?sslpassword=hush",
    ],
)
def test_a_url_with_a_password_is_refused_and_not_quoted(url, tmp_path):
    with pytest.raises(InputError, match="PGPASSWORD") as caught:
        IndexWorkspace.attach(tmp_path / "ws", url, collection="tickets", person="customer")
    assert "hu" not in str(caught.value)
    assert not list(tmp_path.iterdir())


@slow
def test_what_could_not_be_purged_is_refused_at_once(server, attach, clerk):
    server.execute(
        "CREATE VIEW seen AS TABLE tickets; CREATE MATERIALIZED VIEW copied AS TABLE seen;"
        "CREATE TABLE orders (customer text); CREATE TABLE old () INHERITS (tickets);"
        f"GRANT ALL ON tickets, old TO {clerk}"
    )
    for options, message in [
        ({"collection": "ticket"}, "Did you mean 'tickets'"),
        ({"collection": "tickets; DROP TABLE tickets"}, "no table"),
        ({"person": "costumer"}, "Did you mean 'customer'"),
        ({"person": "vector"}, "holds lists"),
        ({"collection": "seen"}, "is a view"),
        ({"collection": "copied"}, "is a materialized view"),
        ({"collection": "orders"}, "no vector column"),
        ({"collection": "old"}, "is a part of 'tickets'"),
        ({"user": clerk}, "only by its owner"),
    ]:
        with pytest.raises(InputError, match=message):
            attach(**options)
    workspace = attach()
    refused(server, workspace, CheckFailedError, "would be attested", require="exact")
    assert "view(s) 'copied' may still hold" in workspace.forget(people=[GONE]).warnings[0]


@slow
@pytest.mark.parametrize(
    ("kind", "gone", "kept", "person"),
    [
        ("numeric", ["7.0", "7.000", "7"], "70", "7"),
        ("numeric(8, 2)", ["7"], "7.5", "7"),
        ("float8", ["7"], "7.5", "7"),
        ("bigint", [str(2**60)], str(2**60 + 1), str(2**60)),
        ("char(8)", ["ab"], "abc", "ab"),
        ("uuid", ["A" * 32], "B" * 32, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        ("ticket_number", ["7.0"], "8", "7"),
        ("text", ["o'b\\%s{}", " o'b\\%s{}\u00a0"], "o", "o'b\\%s{}"),
        ("citext", ["ann"], "Ann", "ann"),
    ],
)
def test_ids_have_the_text_that_tables_give_them(pgvector, attach, kind, gone, kept, person):
    table = '"Our %s"."Tick""ets {}"'
    pgvector.execute(
        'CREATE EXTENSION citext; CREATE DOMAIN ticket_number AS numeric; CREATE SCHEMA "Our %s";'
        f'CREATE TABLE {table} (id text, "Customer Id" {kind}, text text, vector halfvec)'
    )
    fill(pgvector, table, [ROWS[0] | {"customer": one, "id": one} for one in (*gone, kept, None)])
    workspace = attach(collection='Our %s.Tick"ets {}', person="customer_id")
    assert (workspace.status().people, workspace.status().ownerless_rows) == (2, 1)
    assert workspace.forget(people=[person]).rows == len(gone)
    assert pgvector.execute(f"SELECT id FROM {table} ORDER BY id") == [(kept,), (None,)]


@slow
@pytest.mark.parametrize("kind", ["jsonb", "json"])
def test_the_person_may_be_a_key_in_json(pgvector, attach, kind):
    pgvector.execute(f"CREATE TABLE tickets (id text, cmetadata {kind}, text text, vector vector)")
    values = [{"who": 7}, {"who": 7.0}, {"who": " 7"}, {"who": 70}, {"who": None}, {"other": 7}, [7]]
    fill(pgvector, rows=[row | {"customer": json.dumps(one)} for row, one in zip(ROWS, values, strict=False)])
    for person, message in [("cmetadata", "COLUMN.KEY"), ("cmetadata.whom", "Did you mean 'cmetadata.who'")]:
        with pytest.raises(InputError, match=message):
            attach(person=person)
    workspace = attach(person="CMetadata.Who")
    assert [workspace.forget(people=[person]).rows for person in ("7", "70")] == [3, 1]
    assert [row[0] for row in rows_in(pgvector)] == ["t4", "t5", "t6"]
    pgvector.execute("DELETE FROM tickets WHERE id = 't4'")
    assert workspace.status().ownerless_rows == 2
    for value, message in [({"who": [8]}, "holds a list"), ({"Who": 8}, "have both")]:
        fill(pgvector, rows=[ROWS[len(message)] | {"customer": json.dumps(value)}])
        with pytest.raises(WorkspaceError, match=message):
            workspace.status()


@slow
@pytest.mark.parametrize("layout", ["partitions", "heirs"])
@pytest.mark.parametrize("is_superuser", [True, False])
def test_every_part_is_purged_with_its_statistics(pgvector, attach, clerk, layout, is_superuser):
    if layout == "partitions":
        pgvector.execute(
            f"CREATE TABLE tickets ({COLUMNS}) PARTITION BY LIST (customer);"
            f"CREATE TABLE own PARTITION OF tickets FOR VALUES IN ('{GONE}');"
            "CREATE TABLE rest PARTITION OF tickets DEFAULT"
        )
    else:
        pgvector.execute(
            f"CREATE TABLE tickets ({COLUMNS}); CREATE TABLE rest () INHERITS (tickets);"
            "CREATE TABLE own () INHERITS (rest)"
        )
    fill(fill(pgvector, "own", THEIRS), "rest", [row for row in ROWS if row["customer"] != GONE])
    for table in ("tickets", "own", "rest"):
        pgvector.execute(f"ALTER TABLE {table} OWNER TO {clerk}; ANALYZE {table}")
    pgvector.execute(f"ALTER DATABASE {pgvector.database} OWNER TO {clerk}")
    samples = f"SELECT count(*) > 0 FROM pg_stats s WHERE tablename = 'own' AND s::text LIKE '%{GONE}%'"
    assert (pgvector.execute(samples), traces(pgvector)) == ([(True,)], (10, 10))
    outcome = attach(USER if is_superuser else clerk).forget(people=[GONE])
    assert (outcome.rows, len(rows_in(pgvector))) == (10, 110)
    if is_superuser or pgvector.execute("SELECT current_setting('server_version_num')::int")[0][0] >= 180_000:
        assert (pgvector.execute(samples), traces(pgvector), outcome.warnings) == ([(False,)], (0, 0), ())
    else:
        assert "statistics of 'own' may still show" in outcome.warnings[0]


@slow
def test_statistics_that_this_user_cannot_purge_are_named(server, attach, clerk, monkeypatch):
    monkeypatch.setattr(purging, "_CLEARS_STATISTICS_SINCE", np.inf)
    server.execute(f"ALTER TABLE tickets OWNER TO {clerk}; ANALYZE tickets")
    shown, stored = attach(clerk).forget(people={row["customer"] for row in ROWS}).warnings
    assert "statistics of 'tickets' may still show" in shown
    assert "run: VACUUM FULL pg_statistic" in stored
    assert rows_in(server) == []
    assert traces(server, ROWS) > (0, 0)
    server.execute("DELETE FROM pg_statistic WHERE starelid = 'tickets'::regclass")
    server.execute(stored.partition("run: ")[2])
    assert traces(server, ROWS) == (0, 0)


@slow
@pytest.mark.parametrize("is_seen", [True, False])
@pytest.mark.parametrize("holder", ["reader", "writer elsewhere"])
def test_an_older_transaction_stops_the_receipt_and_a_rerun_finishes(
    server, pgvector_server, attach, impatient, monkeypatch, holder, is_seen
):
    workspace = attach()
    if not is_seen:  # As when the server does not show it.
        monkeypatch.setattr(purging, "_wait_for_holders", lambda *_: [])
    held = (server, "SELECT 1") if holder == "reader" else (pgvector_server, "SELECT txid_current()")
    with transaction(*held) as other:
        message = f"'process {other.info.backend_pid}'" if is_seen else "kept deleted rows"
        for _ in range(2):
            with pytest.raises(WorkspaceError, match=f"{message}.*nothing was signed"):
                workspace.forget(people=[GONE])
        assert traces(server) == (10, 10)
    assert workspace.status().unsigned_people == 1
    assert not any(entry.erasure for entry in workspace.log())
    outcome = workspace.forget(people=[GONE])
    assert (outcome.rows, outcome.not_found, traces(server)) == (10, 0, (0, 0))


@slow
def test_a_replica_that_reads_old_rows_stops_the_receipt(server, attach, impatient):
    import psycopg

    workspace = attach()
    ((place, xid),) = server.execute(
        "SELECT lsn::text, txid_current() FROM pg_create_physical_replication_slot('standby', true)"
    )
    try:
        with psycopg.connect(server.url, replication="true", autocommit=True) as replica:
            replica.pgconn.exec_(f"START_REPLICATION SLOT standby PHYSICAL {place}".encode())
            replica.pgconn.put_copy_data(
                struct.pack(">cqIIII", b"h", 0, xid, 0, 0, 0)
            )  # Its oldest snapshot.
            replica.pgconn.flush()
            wait_until(server, "SELECT xmin IS NOT NULL FROM pg_replication_slots")
            replica.close()
        with pytest.raises(WorkspaceError, match="'replication slot standby'"):
            workspace.forget(people=[GONE])
        server.execute("VACUUM FULL tickets")
        assert traces(server) == (10, 10)
    finally:
        wait_until(server, "SELECT NOT active FROM pg_replication_slots")
        server.execute("SELECT pg_drop_replication_slot('standby')")
    assert (workspace.forget(people=[GONE]).rows, traces(server)) == (10, (0, 0))


@slow
def test_a_short_transaction_is_waited_for(server, attach):
    workspace = attach()
    with transaction(server, "SELECT 1") as other:
        threading.Timer(0.3, other.execute, ["COMMIT"]).start()
        assert workspace.forget(people=[GONE]).rows == 10
    assert traces(server) == (0, 0)


@slow
def test_a_vacuum_that_was_skipped_is_noticed(server, attach, clerk, monkeypatch):
    monkeypatch.setattr(catalogue, "check_erasable", lambda *_: None)
    server.execute(f"GRANT SELECT, DELETE ON tickets TO {clerk}")
    with pytest.raises(WorkspaceError, match="VACUUM FULL skipped 'tickets'"):
        attach(clerk).forget(people=[GONE])
    assert traces(server) == (10, 10)
    assert (attach().forget(people=[GONE]).rows, traces(server)) == (10, (0, 0))


@slow
def test_a_lock_is_not_waited_for_without_end(server, attach, impatient):
    workspace = attach()
    with transaction(server, f"INSERT INTO tickets VALUES ('late', '{GONE}')"):
        refused(server, workspace, WorkspaceError, "held a lock.*Nothing was changed")
    with (
        transaction(server, "LOCK tickets IN ACCESS SHARE MODE"),
        pytest.raises(WorkspaceError, match=r"held a lock.*nothing was signed"),
    ):
        workspace.forget(people=[GONE])
    assert (workspace.forget(people=[GONE]).rows, traces(server)) == (10, (0, 0))


@slow
def test_rows_that_arrive_during_the_purge_stop_the_receipt(server, attach, monkeypatch):
    purge, workspace = purging.purge, attach()
    monkeypatch.setattr(purging, "purge", lambda *given: (fill(server, rows=THEIRS[:1]), purge(*given)))
    with pytest.raises(WorkspaceError, match="New rows of these people"):
        workspace.forget(people=[GONE])


@slow
def test_row_level_security_cannot_hide_a_person(server, attach, clerk):
    server.execute(
        f"ALTER TABLE tickets OWNER TO {clerk}, ENABLE ROW LEVEL SECURITY;"
        f"CREATE POLICY others ON tickets USING (customer <> '{GONE}')"
    )
    workspace = attach(clerk)
    assert workspace.status().rows == 120
    server.execute("ALTER TABLE tickets FORCE ROW LEVEL SECURITY")
    with pytest.raises(WorkspaceError, match="row-level security"):
        workspace.forget(people=[GONE], missing="record")


@slow
@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        (TRIGGER.format("RETURN NULL"), InputError, "keeps rows that are deleted"),
        (TRIGGER.format("RAISE 'no: %', OLD.text"), WorkspaceError, "a trigger raised an error"),
        ("CREATE RULE never AS ON DELETE TO tickets DO INSTEAD NOTHING", InputError, "keeps rows"),
        (
            "CREATE RULE soft AS ON DELETE TO tickets DO INSTEAD "
            "UPDATE tickets SET customer = NULL WHERE id = OLD.id",
            InputError,
            "other people's rows",
        ),
        (
            "ALTER TABLE tickets ADD parent text REFERENCES tickets ON DELETE CASCADE;"
            "UPDATE tickets SET parent = 't3' WHERE id = 't4'",
            InputError,
            "other people's rows",
        ),
        (
            "CREATE TABLE replies (ticket text REFERENCES tickets DEFERRABLE INITIALLY DEFERRED);"
            "INSERT INTO replies VALUES ('t3')",
            WorkspaceError,
            "foreign key 'replies_ticket_fkey' of 'replies'",
        ),
    ],
    ids=["trigger", "raising trigger", "rule", "soft delete", "cascade within", "foreign key"],
)
def test_a_delete_that_is_stopped_or_goes_astray_is_undone(server, attach, statement, error, message):
    server.execute(statement)
    assert "Ticket" not in refused(server, attach(), error, message, accept=True)


@slow
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES tickets ON DELETE CASCADE", "writes to 'notes'"),
        ("ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES tickets ON DELETE SET NULL", "writes to 'notes'"),
        (TRIGGER.format("INSERT INTO notes VALUES (OLD.text); RETURN OLD"), "writes to 'notes'"),
        (TRIGGER.format("TRUNCATE notes; RETURN OLD"), "writes to 'notes'"),
        ("ALTER DATABASE {database} SET track_counts = off", "track_counts off"),
    ],
    ids=["cascade", "set null", "audit trigger", "truncate", "unknown"],
)
def test_a_delete_that_writes_elsewhere_needs_consent(server, attach, statement, message):
    server.execute("CREATE TABLE notes AS SELECT 't3' AS id")
    server.execute(statement.format(database=server.database))
    workspace = attach()
    refused(server, workspace, InputError, message)
    assert server.execute("TABLE notes") == [("t3",)]
    outcome = workspace.forget(people=[GONE], accept=True)
    assert (outcome.rows, len(rows_in(server))) == (10, 110)
    assert message in outcome.warnings[0]

"""Making the server write a table anew, and checking that it left the deleted rows out."""

import time

from psycopg import sql

from oblivia.core.errors import WorkspaceError, listing, warn
from oblivia.indexes.pgvector import session as sessions
from oblivia.indexes.pgvector.catalogue import OWNS_DATABASE, Relation, oids
from oblivia.indexes.pgvector.session import ServerSession

_POLL_SECONDS = 0.05
_CLEARS_STATISTICS_SINCE = 18
# A transaction that has written counts from any database, since every new snapshot goes back to it.
_HOLDERS = """
SELECT 'process ' || pid FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL
    AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    AND (age(backend_xid) >= age({0}::xid)
         OR age(backend_xmin) >= age({0}::xid) AND coalesce(datname = current_database(), true))
UNION ALL SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE age(xmin) >= age({0}::xid)
UNION ALL SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts
    WHERE age(transaction) >= age({0}::xid)"""
_STATISTICS = """
FROM pg_stats JOIN pg_namespace n ON nspname = schemaname
    JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
WHERE c.oid IN ({0}) OR c.oid IN (SELECT indexrelid FROM pg_index WHERE indrelid IN ({0}))"""


def transaction_id(session: ServerSession) -> str:
    """The open transaction's. It gets one even if it has written nothing."""
    return session.column("SELECT txid_current() % {}", 2**32)[0]


def purge(session: ServerSession, family: list[Relation], deleted_in: str) -> None:
    """VACUUM FULL copies each deleted row that any snapshot could still see, and does not say so."""
    if holders := _wait_for_holders(session, deleted_in):
        raise session.failure(
            f"PostgreSQL keeps deleted rows for as long as {listing(holders)} may read them. End that "
            "transaction or advance that slot"
        )
    for one in family:
        if one.has_file and not _rewrite(session, one.name, one.oid, deleted_in):
            raise session.failure(
                f"VACUUM FULL skipped {one.table!r}, or kept deleted rows for an older transaction. Check "
                "that this user owns it, end such transactions"
            )
    _renew_statistics(session, family)


def _wait_for_holders(session: ServerSession, transaction: str) -> list[str]:
    """It spares a rewrite that would be in vain. Returns those that are left."""
    deadline = time.monotonic() + sessions.WAIT_SECONDS
    while (holders := session.column(_HOLDERS, transaction)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return holders


def _rewrite(session: ServerSession, name: sql.Identifier, oid: str, transaction: str) -> bool:
    """It sets `relfrozenxid` to the horizon that it used: what was deleted before that is left out."""
    (file,) = session.column("SELECT pg_relation_filenode({}::oid)", oid)
    session.run("VACUUM FULL {}", name)
    done = "pg_relation_filenode(oid) <> {}::oid AND age(relfrozenxid) < age({}::xid)"
    return session.holds(done + " FROM pg_class WHERE oid = {}", file, transaction, oid)


def _renew_statistics(session: ServerSession, family: list[Relation]) -> None:
    """They hold sample values, and ANALYZE leaves those of an empty table as they are."""
    is_superuser = session.holds("current_setting('is_superuser')::bool")
    session.run("BEGIN")
    if is_superuser:
        session.run(f"DELETE FROM pg_statistic WHERE starelid IN (SELECT c.oid {_STATISTICS})", oids(family))
        session.run(
            "DELETE FROM pg_statistic_ext_data "
            "WHERE stxoid IN (SELECT oid FROM pg_statistic_ext WHERE stxrelid IN ({}))",
            oids(family),
        )
    elif session.version >= _CLEARS_STATISTICS_SINCE:
        clear = "pg_clear_attribute_stats(schemaname::text, tablename::text, attname::text, inherited)"
        session.run(f"SELECT {clear} {_STATISTICS}", oids(family))
    for one in family:
        if not one.is_partition:
            session.run("ANALYZE {}", one.name)
    renewed_in = transaction_id(session)
    session.run("COMMIT")
    if stale := [one.table for one in family if _has_stale_statistics(session, one)]:
        warn(
            f"The server's statistics of {listing(stale)} may still show values of the erased rows, since "
            "ANALYZE passes over them. Have a superuser delete them from pg_statistic and "
            "pg_statistic_ext_data."
        )
    if not _purge_statistics(session, renewed_in):
        warn(
            "The files of the server's statistics may still hold sample values of the erased rows. As the "
            "database's owner, run: VACUUM FULL pg_statistic, pg_statistic_ext_data"
        )


def _has_stale_statistics(session: ServerSession, one: Relation) -> bool:
    return session.holds(
        "EXISTS (SELECT FROM pg_stats JOIN pg_attribute USING (attname) "
        "WHERE attrelid = {0} AND (schemaname, tablename) = ({1}, {2}) "
        "AND (attstattarget = 0 OR NOT EXISTS (TABLE {3}) OR NOT (inherited OR EXISTS (TABLE ONLY {3})))) "
        "OR NOT EXISTS (TABLE {3}) "
        "AND EXISTS (SELECT FROM pg_stats_ext WHERE (schemaname, tablename) = ({1}, {2}))",
        *(one.oid, one.schema, one.table, one.name),
    )


def _purge_statistics(session: ServerSession, renewed_in: str) -> bool:
    """Every query needs these catalogues, so their lock is hardly waited for. It stops no erasure."""
    if not session.holds(OWNS_DATABASE) or _wait_for_holders(session, renewed_in):
        return False
    session.run("SET lock_timeout = '1s'")
    catalogues = session.run(
        "SELECT relname, oid FROM pg_class WHERE oid IN ('pg_statistic'::regclass, "
        "'pg_statistic_ext_data'::regclass)"
    )
    try:
        return all(_rewrite(session, sql.Identifier(name), oid, renewed_in) for name, oid in catalogues)
    except WorkspaceError:
        return False
    finally:
        session.run("SET lock_timeout = {}", round(sessions.WAIT_SECONDS * 1000))

"""Finding a table with its partitions and heirs, and refusing one that could not be purged."""

from dataclasses import dataclass

from psycopg import sql

from oblivia.core.errors import InputError, unknown
from oblivia.indexes.pgvector.session import ServerSession, listed

_VISIBLE = """
SELECT c.oid, nspname, relname, pg_table_is_visible(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_|^information_schema$'"""
_FAMILY = """
WITH RECURSIVE family(oid) AS (
    SELECT {0}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
SELECT c.oid, nspname, relname, relkind, relispartition, coalesce(amname, 'heap'), row_security_active(c.oid),
    (SELECT min(inhparent::regclass::text) FROM pg_inherits
     WHERE inhrelid = c.oid AND inhparent NOT IN (TABLE family))
FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_am a ON a.oid = relam
ORDER BY c.oid <> {0}::oid, c.oid"""
# A column may also be a domain or an array of vectors, or bits or numbers with one of pgvector's indexes.
_HAS_VECTORS = """
EXISTS (SELECT FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
        JOIN pg_type t ON t.oid IN (own.oid, own.typbasetype, own.typelem)
        WHERE attrelid IN ({0}) AND t.typname IN ('vector', 'halfvec', 'sparsevec'))
OR EXISTS (SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
           WHERE indrelid IN ({0}) AND amname IN ('hnsw', 'ivfflat'))"""
_NOT_TABLES = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}
OWNS_DATABASE = "(SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database())"


@dataclass(frozen=True)
class Relation:
    oid: str
    schema: str
    table: str
    has_file: bool
    is_partition: bool

    @property
    def name(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.table)


def family_of(session: ServerSession, name: str) -> list[Relation]:
    """The table, and then all whose rows a query of it gives."""
    family = []
    for oid, schema, table, kind, partition, method, hidden, parent in session.run(
        _FAMILY, _oid_of(session, name)
    ):
        if kind in _NOT_TABLES:
            fault = f"is {_NOT_TABLES[kind]}, whose rows come from elsewhere. Attach the table that has them."
        elif parent:
            fault = f"is a part of {parent!r}, whose statistics hold its values too. Attach that table."
        elif method != "heap":
            fault = f"is stored by {method!r}, which VACUUM FULL is not known to purge. Use a plain table."
        elif hidden == "t":
            fault = "has row-level security, which may hide rows. Connect as a user with BYPASSRLS."
        else:
            family.append(Relation(oid, schema, table, kind == "r", partition == "t"))
            continue
        raise InputError(f"{table!r} {fault}")
    return family


def oids(family: list[Relation]) -> sql.Composable:
    return listed([one.oid for one in family])


def check_erasable(session: ServerSession, family: list[Relation]) -> None:
    """VACUUM skips the table of another owner with a mere warning."""
    owns = "bool_and(pg_has_role(relowner, 'USAGE')) FROM pg_class WHERE oid IN ({})"
    if not session.holds(_HAS_VECTORS, oids(family)):
        fault = "has no vector column, so it is no index. Check --collection."
    elif session.holds("pg_is_in_recovery()"):
        fault = "is on a standby server. Give the URL of the primary."
    elif not session.holds(owns, oids(family)):
        fault = "can be purged only by its owner. Connect as the owner of it and of all its parts."
    else:
        return
    raise InputError(f"The table {family[0].table!r} {fault}")


def copies_of(session: ServerSession, family: list[Relation]) -> list[str]:
    """The materialized views that are made from it, through other views too."""
    return session.column(
        "WITH RECURSIVE made(oid) AS (SELECT oid FROM pg_class WHERE oid IN ({}) UNION "
        "SELECT ev_class FROM made JOIN pg_depend ON refobjid = made.oid JOIN pg_rewrite r ON r.oid = objid "
        "WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass) "
        "SELECT relname FROM made JOIN pg_class USING (oid) WHERE relkind = 'm' ORDER BY 1",
        oids(family),
    )


def _oid_of(session: ServerSession, name: str) -> str:
    names: dict[str, list[str]] = {}
    for oid, schema, table, visible in session.run(_VISIBLE):
        for own in [f"{schema}.{table}", *[table] * (visible == "t")]:
            names.setdefault(own, []).append(oid)
    if not names:
        raise InputError("The database has no tables. Check its name in the URL.")
    if name not in names:
        raise unknown("table", name, sorted(names))
    if len(names[name]) > 1:
        raise InputError(f"{name!r} could mean several tables, since a name has a dot in it. Rename one.")
    return names[name][0]

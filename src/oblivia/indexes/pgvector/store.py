"""Deleting in a transaction that is checked before it is committed, and then purging."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from oblivia.core.errors import InputError, listing, warn
from oblivia.indexes.pgvector import catalogue, purging
from oblivia.indexes.pgvector.catalogue import Relation
from oblivia.indexes.pgvector.owners import PersonField
from oblivia.indexes.pgvector.session import UNCHANGED, UNPURGED, ServerSession, listed, session_at
from oblivia.indexes.store import Address, Drafting, Prepared, VectorStore
from oblivia.tables.databases.postgresql_connection import options_in

_SECRETS = {"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}
_WRITES = """
SELECT relid::regclass, n_tup_ins + n_tup_upd + CASE WHEN relid IN ({}) THEN 0 ELSE n_tup_del END
FROM pg_stat_xact_user_tables"""
# TRUNCATE, and any change of a definition, counts no rows.
_ALTERED = """
SELECT relation::regclass FROM pg_locks
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode = 'AccessExclusiveLock'"""


def stored_url(url: str) -> str:
    """The URL as the workspace keeps it."""
    scheme, _, rest = url.partition("://")
    url = f"postgresql://{rest}"
    try:
        is_sound = scheme.isalpha() and url.isprintable() and not _SECRETS & options_in(url).keys()
    except InputError:
        is_sound = False
    if not is_sound:
        raise InputError(
            "The URL holds a password, or cannot be read. It is stored, so write "
            "postgresql://USER@HOST:PORT/DATABASE, and put the password in ~/.pgpass or PGPASSWORD."
        )
    return url


class PgvectorStore(VectorStore):
    gaps = frozenset({"server"})

    def census(self) -> Counter[str]:
        with session_at(self.address.place) as session:
            session.run("BEGIN READ ONLY")
            table = catalogue.family_of(session, self.address.collection)[0]
            return _census(session, table, self.address)

    def check(self) -> str:
        with session_at(self.address.place) as session:
            session.run("BEGIN READ ONLY")
            family = catalogue.family_of(session, self.address.collection)
            catalogue.check_erasable(session, family)
            return PersonField.find(session, family[0], self.address, in_use=True).name

    @contextmanager
    def preparing(self, people: Collection[str], drafting: Drafting, *, accept: bool) -> Iterator[Prepared]:
        """Only the delete itself shows what triggers, rules and foreign keys make of it."""
        people = set(people)
        with session_at(self.address.place) as session:
            family = self._locked(session)
            field = PersonField.find(session, family[0], self.address)
            rows, kept = _delete(session, field, family, people, accept=accept)
            deleted_in = purging.transaction_id(session)

            def carry_out() -> None:
                session.state = UNPURGED
                session.run("COMMIT")
                purging.purge(session, family, deleted_in)
                if not people.isdisjoint(_census(session, family[0], self.address)):
                    raise session.failure("New rows of these people have arrived. Stop what writes them")
                if views := catalogue.copies_of(session, family):
                    warn(f"The materialized view(s) {listing(views)} may still hold the rows. Refresh them.")

            yield Prepared(rows=rows, kept=kept, gaps=self.gaps, carry_out=carry_out)

    def _locked(self, session: ServerSession) -> list[Relation]:
        """Writers wait until the commit, and readers go on. A partition may have come before the lock."""
        family = catalogue.family_of(session, self.address.collection)
        catalogue.check_erasable(session, family)
        session.run("BEGIN")
        session.run("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", family[0].name)
        if catalogue.family_of(session, self.address.collection) != family:
            raise session.failure("The table has just been altered. Let that work end")
        return family


def _census(session: ServerSession, table: Relation, address: Address) -> Counter[str]:
    field = PersonField.find(session, table, address)
    return field.census(field.counts(session))


def _delete(
    session: ServerSession, field: PersonField, family: list[Relation], people: set[str], *, accept: bool
) -> tuple[Counter[str], Counter[str]]:
    """The owners of the deleted rows, and those of the others."""
    table, before, written = family[0], field.counts(session), _writes(session, family)
    theirs = Counter(
        {one: before[one] for one, owner in field.owners(list(before)).items() if owner in people}
    )
    if theirs:
        session.run("DELETE FROM {} WHERE {} IN ({})", table.name, field.printed, listed(list(theirs)))
        session.run("SET CONSTRAINTS ALL IMMEDIATE")
    after = field.counts(session)
    if after.keys() & theirs:
        raise InputError(
            f"A trigger or a rule of {table.table!r} keeps rows that are deleted. {UNCHANGED} Disable it "
            "for this erasure."
        )
    if after != before - theirs:
        raise InputError(
            f"Through a foreign key, a trigger or a rule, the delete would reach other people's rows of "
            f"{table.table!r}, or leave copies there. {UNCHANGED} Unlink those rows, or disable the trigger."
        )
    if changed := sorted({*(_writes(session, family) - written), *session.column(_ALTERED)}):
        _allow(
            f"Through a foreign key, a trigger or a rule, the delete also writes to {listing(changed)}",
            accept,
        )
    elif theirs and not session.holds("current_setting('track_counts')::bool"):
        _allow("With track_counts off, the server does not tell whether the delete writes elsewhere", accept)
    return field.census(theirs), field.census(after)


def _writes(session: ServerSession, family: list[Relation]) -> Counter[str]:
    """The rows that this session has written in each table, but for those it deleted from the family."""
    return Counter({name: int(rows) for name, rows in session.run(_WRITES, catalogue.oids(family))})


def _allow(effect: str, accept: bool) -> None:
    if not accept:
        raise InputError(
            f"{effect}. That could lose rows of yours, or keep a copy of the erased ones. {UNCHANGED} If it "
            "is meant to, run this again with --accept."
        )
    warn(f"{effect}. The receipt does not cover that, and other tables were not purged.")

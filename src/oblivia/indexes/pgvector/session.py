"""Statements on the server. Its own messages may quote a row, so none is passed on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, LiteralString

import psycopg
from psycopg import sql
from psycopg.types.string import StrDumperUnknown

from oblivia.core.errors import WorkspaceError
from oblivia.tables.databases.postgresql_connection import connect

WAIT_SECONDS = 30.0
"""For a lock, and for older transactions to end."""
UNCHANGED = "Nothing was changed."
UNPURGED = "The rows may be deleted, but are not purged, so nothing was signed."

# With row_security off, a query that a policy would filter fails.
_SETTINGS = (
    "SET lock_timeout = {}; SET statement_timeout = 0; SET row_security = off; SET DateStyle = ISO; "
    "SET IntervalStyle = postgres; SET bytea_output = hex; SET extra_float_digits = 3; "
    "SET default_transaction_isolation = 'read committed'"
)
_CAUSES = {
    "55P03": "another session held a lock on the table for too long. End its transaction",
    "40P01": "it was in a deadlock with another session. Pause the table's writers",
    "42501": "this user lacks a permission. Connect as the table's owner",
    "53100": "its disk is full. Make room for a copy of the table and its indexes",
    "25006": "the server or this user is read-only. Connect to the primary server, as the table's owner",
    "P0001": "a trigger raised an error. Let it allow this delete",
}
_FOREIGN_KEY = ("23503", "23001")


class ServerSession:
    """
    Attributes:
        state: What a failure would now leave behind.
    """

    def __init__(self, connection: "psycopg.Connection[Any]") -> None:
        self._connection, self.state = connection, UNCHANGED
        self.version = connection.info.server_version // 10_000

    def run(self, template: LiteralString, *values: object) -> list[tuple[Any, ...]]:
        """Each value fills a pair of braces, quoted. Cells come as the text that the server prints."""
        cursor = self.execute(template, *values)
        return cursor.fetchall() if cursor.description else []

    def column(self, template: LiteralString, *values: object) -> list[str]:
        return [cell for (cell,) in self.run(template, *values)]

    def holds(self, condition: LiteralString, *values: object) -> bool:
        return self.column("SELECT " + condition, *values) == ["t"]

    def execute(self, template: LiteralString, *values: object) -> "psycopg.Cursor[Any]":
        try:
            return self._connection.execute(sql.SQL(template).format(*values))
        except psycopg.Error as error:
            cause = _cause_of(error)
        # Raised out here, since the driver's error holds the connection, and so its password.
        raise self.failure(f"PostgreSQL could not go on: {cause}")

    def failure(self, cause_and_advice: str) -> WorkspaceError:
        return WorkspaceError(f"{cause_and_advice}, and run the command again. {self.state}")


@contextmanager
def session_at(url: str) -> Iterator[ServerSession]:
    """A transaction that is still open at the end is rolled back."""
    connection = connect(url)
    try:
        connection.autocommit = True
        connection.adapters.register_dumper(str, StrDumperUnknown)
        session = ServerSession(connection)
        session.run(_SETTINGS, round(WAIT_SECONDS * 1000))
        yield session
    finally:
        connection.close()


def listed(values: list[str]) -> sql.Composable:
    """For `IN (...)`, which may not be empty."""
    return sql.SQL(", ").join(map(sql.Literal, values)) if values else sql.NULL


def _cause_of(error: psycopg.Error) -> str:
    if error.sqlstate in _FOREIGN_KEY:
        return (
            f"the foreign key {error.diag.constraint_name!r} of {error.diag.table_name!r} refers to these "
            "rows. Delete or change the rows that refer to them"
        )
    if not error.sqlstate or error.sqlstate.startswith(("08", "57P")):
        return "the connection was lost. Check the server"
    return _CAUSES.get(error.sqlstate, f"it failed with {type(error).__name__}. See the server's log")

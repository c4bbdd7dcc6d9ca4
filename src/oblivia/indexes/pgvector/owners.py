"""Whose each row is. The server only prints the values, and the rules for ids are applied here."""

import json
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from psycopg import sql

from oblivia.core.errors import InputError
from oblivia.indexes.pgvector.catalogue import Relation
from oblivia.indexes.pgvector.session import ServerSession
from oblivia.indexes.store import Address
from oblivia.tables.cells.ids import id_column_text
from oblivia.tables.cells.values import column_key
from oblivia.tables.databases.postgresql_types import ServerColumn

_KEYS = "SELECT DISTINCT jsonb_object_keys({0}::jsonb) FROM {1} WHERE jsonb_typeof({0}::jsonb) = 'object'"
_JSON = ("json", "jsonb")


@dataclass(frozen=True)
class PersonField:
    """A column, or a key in a column of JSON."""

    address: Address
    table: Relation
    column: ServerColumn
    key: str | None = None

    @classmethod
    def find(cls, session: ServerSession, table: Relation, address: Address, *, in_use: bool = False) -> Self:
        """A key is gone with the last row that has it, so only `in_use` demands that some row does."""
        fields = {}
        for column in _columns(session, table):
            fields[column.name] = cls(address, table, column)
            prefix, key = address.person[: len(column.name) + 1], address.person[len(column.name) + 1 :]
            if column.type_name in _JSON and column_key(prefix) == column_key(f"{column.name}."):
                keys = session.column(_KEYS, sql.Identifier(column.name), table.name)
                if not in_use and column_key(key) not in map(column_key, keys):
                    keys.append(key)
                fields |= {f"{column.name}.{own}": cls(address, table, column, own) for own in keys}
        field = fields[address.field_among(fields)]
        if field.key is None and (field.column.nested or field.column.type_name in _JSON):
            raise InputError(
                f"The column {field.column.name!r} holds lists, records or JSON. Name a column that holds "
                "one id, or a key in JSON as COLUMN.KEY."
            )
        return field

    @property
    def name(self) -> str:
        return self.column.name if self.key is None else f"{self.column.name}.{self.key}"

    @property
    def printed(self) -> sql.Composable:
        """It is empty for NULL. The column's own collation or type might take two ids for the same."""
        value: sql.Composable = sql.Identifier(self.column.name)
        if self.key is not None:
            value = sql.SQL("{}::jsonb -> {}::text").format(value, self.key)
        return sql.SQL("""concat({}) COLLATE "C" """).format(value)

    def counts(self, session: ServerSession) -> Counter[str]:
        """The rows for each printed value."""
        rows = session.run("SELECT {}, count(*) FROM {} GROUP BY 1", self.printed, self.table.name)
        return Counter({value: int(count) for value, count in rows})

    def owners(self, values: list[str]) -> dict[str, str]:
        if self.key is None:
            ids = id_column_text(self.column.stored([value or None for value in values])).to_pylist()
        else:
            ids = [json.loads(value or "null", parse_float=Decimal, parse_int=Decimal) for value in values]
        return dict(zip(values, map(self.address.owner, ids), strict=True))

    def census(self, counts: Counter[str]) -> Counter[str]:
        census = Counter[str]()
        for value, owner in self.owners(list(counts)).items():
            census[owner] += counts[value]
        return census


def _columns(session: ServerSession, table: Relation) -> list[ServerColumn]:
    """A result has the type that a domain is based on."""
    result = session.execute("SELECT * FROM {} LIMIT 0", table.name).pgresult
    assert result is not None
    query = "SELECT typname, typcategory FROM pg_type WHERE oid = {}"
    return [
        ServerColumn((result.fname(at) or b"").decode(), name, category, result.fmod(at))
        for at in range(result.nfields)
        for name, category in session.run(query, result.ftype(at))
    ]

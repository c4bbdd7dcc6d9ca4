"""How to read a file, where the file itself does not say."""

from typing import Any, Literal, TypeAlias

from msgspec.structs import asdict, replace

from oblivia.core.errors import InputError
from oblivia.core.records import Record

Source: TypeAlias = Any
"""A path, "-" for standard input, a `Database`, a table in memory or, where rows are read, arrays."""


class ReadOptions(Record, frozen=True, kw_only=True):
    """An option left at None is worked out from the file. If the file is ambiguous, the error names the flag.

    Args:
        header: Whether a row names the columns. Without one they are named 1, 2, ...
        encoding: A codec of Python's, such as cp1252. The default is UTF-8.
        separator: One character, or "tab".
        escape: Whether a quote within a cell has a backslash before it, or a second quote.
        decimal: The mark between a number's whole part and its fraction.
        date_order: Whether 01/02/03 has the day, the month or the year first.
        latest_year: The latest year that two digits can mean.
        sheet: The sheet of a workbook.
        remembered: How a workspace's first file was read. It settles what this file leaves open.
    """

    header: bool = True
    encoding: str | None = None
    separator: str | None = None
    escape: Literal["backslash", "quote"] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    latest_year: int | None = None
    sheet: str | None = None
    remembered: "ReadOptions | None" = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--separator is {self.separator!r}. Give one character, or the word tab.")
        if self.escape not in (None, "backslash", "quote"):
            raise InputError(f"--escape is {self.escape!r}. Give backslash or quote.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give '.' or ','.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order is {self.date_order!r}. Give dmy, mdy or ymd.")
        if self.latest_year is not None and not 1099 <= self.latest_year <= 9999:
            raise InputError(f"--latest-year is {self.latest_year}. Give a year of four digits.")

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        return "\t" if self.separator in ("tab", "\\t") else self.separator

    def flattened(self) -> "ReadOptions":
        """These options, with the remembered ones in place of those that were left open."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return replace(self.remembered or self, **given | {"remembered": None})


DEFAULT_OPTIONS = ReadOptions()

"""Typed, immutable records, and their JSON form."""

import json
from collections import Counter
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from oblivia.core.errors import InputError, ObliviaError

MAX_JSON_BYTES = 256 * 2**20

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of results and of everything stored as JSON.

    A stored record keeps its meaning: a field that is added has a default, and an unknown one is refused.
    Subclasses are declared with `frozen=True, kw_only=True`.
    """

    def to_dict(self) -> dict[str, Any]:
        """The record as the plain values that `--json` prints."""
        plain: dict[str, Any] = msgspec.json.decode(to_json(self))
        return plain

    def _repr_html_(self) -> str:
        return f"<b>{type(self).__name__}</b>{_as_html(self.to_dict())}"


class _AnyFormat(msgspec.Struct):
    """Parsed loosely, so that a later format is named as such whatever else it has changed."""

    format: int


def to_json(value: object, *, indent: int = 0) -> bytes:
    """The same value always gives the same bytes."""
    compact = msgspec.json.encode(value, enc_hook=_plain, order="deterministic")
    return msgspec.json.format(compact, indent=indent) + b"\n" if indent else compact


def from_json(content: bytes, shape: type[T], what: str, error: type[ObliviaError] = InputError) -> T:
    """Parse JSON that nobody vouches for. `what` names it in the error."""
    try:
        value = msgspec.json.decode(content, type=shape)
        # What encodes back to the same bytes repeats no key, which spares our own files the slower parser.
        repeated = [] if msgspec.json.encode(value) == content else _repeated_keys(content)
    except RecursionError:
        raise error(f"Cannot read {what}: its JSON is nested too deeply.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as cause:
        if (known := _latest_format(shape)) and (found := _format_of(content)) > known:
            raise error(
                f"Cannot read {what}: it has format {found}, and this version reads up to format {known}. "
                "Upgrade Oblivia, or check that it is the right file."
            ) from None
        raise error(f"Cannot read {what}: {cause}. Check that it is the right file, and whole.") from None
    if repeated:
        raise error(
            f"Cannot read {what}: it gives the key {repeated[0][:80]!r} twice, so two programs could read it "
            "differently. Oblivia never writes that. Get the file again from its source."
        )
    return value


def read_limited(path: Path, max_bytes: int = MAX_JSON_BYTES) -> bytes:
    """A user's file, refused unread when it is larger than it can rightly be."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Name the file itself.")
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes for such a file.")
        return path.read_bytes()
    except OSError as cause:
        raise InputError(f"Cannot read {path}: {cause.strerror}. Check the path.") from None


def _latest_format(shape: Any) -> int:
    """The highest version that a record's `format: Literal[...]` lists, or 0 if it has no such field."""
    choices = get_args(shape) if isinstance(shape, UnionType) else (shape,)
    records = (one for one in choices if "format" in getattr(one, "__struct_fields__", ()))
    versions = (version for one in records for version in get_args(get_type_hints(one)["format"]))
    return max((version for version in versions if isinstance(version, int)), default=0)


def _format_of(content: bytes) -> int:
    try:
        return msgspec.json.decode(content, type=_AnyFormat).format
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return 0


def _repeated_keys(content: bytes) -> list[str]:
    """msgspec keeps the last of a key's values, where another parser may keep the first."""
    repeated: list[str] = []

    def note(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            repeated.append(Counter(key for key, _ in pairs).most_common(1)[0][0])

    json.loads(content.decode(), object_pairs_hook=note, parse_int=str, parse_float=str)
    return repeated


def _as_html(value: object) -> str:
    """Plain values as nested tables, for a notebook."""
    import html

    if isinstance(value, dict):
        filled = ((name, inner) for name, inner in value.items() if inner not in (None, [], {}))
        rows = (f"<tr><th>{_as_html(name)}</th><td>{_as_html(inner)}</td></tr>" for name, inner in filled)
        return f"<table>{''.join(rows)}</table>"
    if isinstance(value, list):
        return "<br>".join(map(_as_html, value))
    return html.escape(f"{value:.4g}" if isinstance(value, float) else str(value))


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy arrays and scalars, without importing NumPy.
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")

"""The wire format of Protocol Buffers, in which Lance describes its files."""

from collections.abc import Iterable

_NUMBER, _BYTES = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}

Item = tuple[int, int | bytes]
"""A field's number, and one value of it."""


def decode(message: bytes) -> list[Item]:
    """A value of fixed width comes as bytes, and cannot be encoded again."""
    items: list[Item] = []
    at = 0
    while at < len(message):
        key, at = varint(message, at)
        field, kind = divmod(key, 8)
        value, at = (_FIXED_BYTES[kind], at) if kind in _FIXED_BYTES else varint(message, at)
        if kind == _NUMBER:
            items.append((field, value))
        else:
            items.append((field, message[at : (at := at + value)]))
    return items


def encode(items: Iterable[Item]) -> bytes:
    return b"".join(
        _packed(8 * field + _NUMBER) + _packed(value)
        if isinstance(value, int)
        else _packed(8 * field + _BYTES) + _packed(len(value)) + value
        for field, value in items
    )


def parts(items: Iterable[Item], field: int) -> list[bytes]:
    return [value for own, value in items if own == field and isinstance(value, bytes)]


def number(items: Iterable[Item], field: int) -> int:
    return next((value for own, value in items if own == field and isinstance(value, int)), 0)


def inside(message: bytes, *fields: int) -> bytes:
    """The value at the end of a path of fields. It is empty if one is absent."""
    for field in fields:
        message = b"".join(parts(decode(message), field))
    return message


def varint(message: bytes, at: int = 0) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while True:
        byte, at = message[at], at + 1
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            return value, at


def _packed(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _packed(value >> 7)

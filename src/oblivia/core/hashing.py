"""Hashes and the seeds that derive from them."""

import hashlib
from pathlib import Path

Field = bytes | str | int


def digest(purpose: str, *fields: Field) -> bytes:
    """SHA-256 over a purpose and length-prefixed fields, so that no two field lists share an input."""
    state = hashlib.sha256()
    for field in (purpose, *fields):
        raw = field if isinstance(field, bytes) else str(field).encode()
        state.update(len(raw).to_bytes(8, "big") + raw)
    return state.digest()


def derive_seed(purpose: str, *fields: Field) -> int:
    """A 63-bit seed that is independent of the seed for any other purpose or fields."""
    return int.from_bytes(digest(purpose, *fields)[:8], "big") >> 1


def sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

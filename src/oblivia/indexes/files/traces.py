"""Searching bytes for the vectors and texts of erased rows.

Each value is sought by up to three pieces, since a database cuts a long one at the ends of its pages.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oblivia.core.extras import require
from oblivia.indexes.store import Gap, Searched

PIECE_BYTES = 96
FEWEST_BYTES, FEWEST_DIFFERENT = 12, 5
"""A shorter or duller piece turns up by chance."""
CHUNK_BYTES = 2**23
_FLOAT_BYTES, _TELLING_BYTE = 4, 2

Vector = NDArray[Any]
Bytes = bytes | memoryview


class Content(NamedTuple):
    """Of one row, without its person field."""

    vectors: Sequence[Vector]
    texts: Sequence[bytes]


@dataclass(frozen=True)
class _Value:
    row: int
    kind: Literal["vector", "text"]
    pieces: frozenset[int]


class Traces:
    """
    Args:
        extra: That of the store, which brings the library for the search.
        rescaled: Whether the store keeps vectors at unit length, and so gives them back with other last bits.
            They are then sought by the third byte of each number too, which rounding hardly ever reaches.
    """

    def __init__(self, rows: Sequence[Content], *, extra: str, rescaled: bool = False) -> None:
        self._rows, self._rescaled = len(rows), rescaled
        numbers: dict[bytes, int] = {}
        self._values = []
        for row, content in enumerate(rows):
            forms: list[tuple[Literal["vector", "text"], list[bytes]]]
            forms = [("vector", self._forms(vector)) for vector in content.vectors]
            for kind, own in [*forms, *(("text", [text]) for text in content.texts)]:
                pieces = {numbers.setdefault(piece, len(numbers)) for form in own for piece in _pieces(form)}
                self._values.append(_Value(row, kind, frozenset(pieces)))
        self._finder = require("ahocorasick_rs", extra=extra).BytesAhoCorasick(numbers) if numbers else None

    def in_folder(self, folder: Path) -> set[int]:
        """The numbers of the pieces that its files hold."""
        found: set[int] = set()
        for chunk in _chunks(folder) if self._finder else ():
            found |= self.in_bytes(chunk)
            for start in range(_FLOAT_BYTES * self._rescaled):
                found |= self.in_bytes(np.frombuffer(chunk, np.uint8)[start::_FLOAT_BYTES].tobytes())
        return found

    def in_rows(self, rows: Iterable[Content]) -> set[int]:
        """The same for values. An array of many vectors, or texts joined, may stand for one."""
        found: set[int] = set()
        for vectors, texts in rows:
            for content in (*(form for vector in vectors for form in self._forms(vector)), *texts):
                found |= self.in_bytes(content)
        return found

    def in_bytes(self, content: Bytes) -> set[int]:
        assert self._finder is not None
        return {piece for piece, _, _ in self._finder.find_matches_as_indexes(content, overlapping=True)}

    def judge(
        self, before: set[int], after: set[int], shared: set[int]
    ) -> tuple[Searched, Searched, frozenset[Gap]]:
        """The counts for vectors and for texts. `shared` are the pieces that kept rows have too."""
        own = [_Value(one.row, one.kind, one.pieces - shared) for one in self._values]
        sought = defaultdict(list)
        for one in own:
            if one.pieces:
                sought[one.kind].append((bool(one.pieces & before), bool(one.pieces & after)))
        vectors, texts = (
            Searched(
                sought=len(sought[kind]),
                before=sum(seen for seen, _ in sought[kind]),
                after=sum(seen for _, seen in sought[kind]),
            )
            for kind in ("vector", "text")
        )
        seen_rows = {one.row for one in self._values if one.pieces & before}
        gaps: dict[Gap, bool] = {
            "blind": len(seen_rows) < self._rows,
            "partly": any(counts.before < counts.sought for counts in (vectors, texts)),
            "elsewhere": bool(vectors.after or texts.after),
        }
        return vectors, texts, frozenset(gap for gap, holds in gaps.items() if holds)

    def _forms(self, vector: Vector) -> list[bytes]:
        if not self._rescaled:
            return [vector.tobytes()]
        length = np.linalg.norm(vector.astype(np.float64), axis=-1, keepdims=True)
        scaled = (vector, vector / np.where(length > 0, length, 1))
        return [
            vector.tobytes(),
            *(one.astype("<f4").tobytes()[_TELLING_BYTE::_FLOAT_BYTES] for one in scaled),
        ]


def _pieces(content: bytes) -> set[bytes]:
    last = max(0, len(content) - PIECE_BYTES)
    pieces = {content[start : start + PIECE_BYTES] for start in (0, last // 2, last)}
    return {one for one in pieces if len(one) >= FEWEST_BYTES and len(set(one)) >= FEWEST_DIFFERENT}


def _chunks(folder: Path) -> Iterator[bytes]:
    """They overlap by the longest piece."""
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            while len(chunk := file.read(CHUNK_BYTES)) == CHUNK_BYTES:
                yield chunk
                file.seek(-_FLOAT_BYTES * PIECE_BYTES, 1)
            yield chunk

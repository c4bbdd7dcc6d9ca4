"""Training a table's indices again. Their centroids, codebooks and words come from the erased rows too."""

import dataclasses
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oblivia.core.errors import warn
from oblivia.core.extras import require
from oblivia.indexes.lance import wire

INDICES = "_indices"
_DEFAULT_PARTITION_ROWS = {
    **dict.fromkeys(("IvfFlat", "IvfRq"), 2**12),
    **dict.fromkeys(("IvfPq", "IvfSq"), 2**13),
    **dict.fromkeys(("IvfHnswFlat", "IvfHnswPq", "IvfHnswSq"), 2**20),
}
_PLAIN = ("BTree", "Bitmap", "Fm", "LabelList", "NGram", "RTree", "ZoneMap")
_ARGUMENTS = {
    "max_connections": "m",
    "construction_ef": "ef_construction",
    "lance.ivf.max_iters": "max_iterations",
    "lance.ivf.sample_rate": "sample_rate",
    "min_ngram_length": "ngram_min_length",
    "max_ngram_length": "ngram_max_length",
}
"""For the details that have another name there."""
_TOO_FEW = re.compile(r"not enough|cannot train|can ?not .* empty", re.I)
_FILE_FOOTER = struct.Struct("<16xQ16x")
_BUFFER = struct.Struct("<QQ")


def unknown_indices(table: Any) -> list[str]:
    return [index.name for index in table.list_indices() if not _is_known(index)]


def recreate(old: Any, new: Any, folder: Path) -> Iterator[str]:
    """Yields the name of each index that came out with other settings. `folder` is the old table's."""
    rows = new.count_rows()
    for index in filter(_is_known, old.list_indices()):
        config = _config(index, old, folder, rows)
        try:
            new.create_index(index.columns[0], config=config, name=index.name, replace=False)
        except (RuntimeError, ValueError) as cause:
            if not _TOO_FEW.search(str(cause)):
                raise
        built = next((one for one in new.list_indices() if one.name == index.name), None)
        if built is None or (index.num_indexed_rows and rows and not built.num_indexed_rows):
            warn(
                f"Too few rows remain to train the index {index.name!r}, so searches read every row. Create "
                "it again once the table has grown."
            )
        elif rows and not _settings(index).items() <= _settings(built).items():
            yield index.name


def partitions_of(folder: Path, index: Any) -> int | None:
    """The client does not tell. It is the first dimension of the centroids, in the index's own file."""
    path = folder / INDICES / str(index.index_uuid) / "index.idx"
    if not path.with_name("auxiliary.idx").exists():  # It is untrained, or of the oldest layout.
        return None
    with path.open("rb") as file:
        file.seek(-_FILE_FOOTER.size, 2)
        (buffers,) = _FILE_FOOTER.unpack(file.read())

        def buffer(number: int) -> bytes:
            file.seek(buffers + number * _BUFFER.size)
            start, size = _BUFFER.unpack(file.read(_BUFFER.size))
            file.seek(start)
            return file.read(size)

        entries = wire.parts(wire.decode(wire.inside(buffer(0), 1)), 5)
        place = next((wire.inside(one, 2) for one in entries if wire.inside(one, 1) == b"lance:ivf"), None)
        shape = wire.inside(buffer(int(place)), 4, 2) if place else b""
    return wire.varint(shape)[0] if shape else None


def _is_known(index: Any) -> bool:
    kinds = (*_DEFAULT_PARTITION_ROWS, *_PLAIN, "BloomFilter", "FTS")
    return index.index_type in kinds and len(index.columns) == 1


def _details(index: Any) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in (index.index_details or {}).items():
        flat |= value if isinstance(value, dict) else {key: value}
    return {_ARGUMENTS.get(key, key): value for key, value in flat.items()}


def _settings(index: Any) -> dict[str, Any]:
    """Without hints on how to do the work, and the size of a partition, which follows from their number."""
    own = {key: value for key, value in _details(index).items() if "." not in key}
    return own | {"target_partition_size": None, "index": (index.index_type, index.columns)}


def _config(index: Any, table: Any, folder: Path, rows: int) -> Any:
    configs, kind = require("lancedb.index", extra="lancedb"), index.index_type
    if kind == "BloomFilter":
        return configs.ScalarPlugin("bloomfilter")
    config = getattr(configs, kind)
    names = {field.name for field in dataclasses.fields(config)}
    given = {key: value for key, value in _details(index).items() if key in names}
    if "document_granularity" in given:
        given["document_granularity"] = configs.DocumentGranularity(given["document_granularity"])
    if kind in _DEFAULT_PARTITION_ROWS:
        given = {key: int(value) for key, value in given.items()}
        given["distance_type"] = table.index_stats(index.name).distance_type or "l2"
        # A search probes a number of partitions, so its recall depends on how many there are.
        size, count = given.get("target_partition_size"), partitions_of(folder, index)
        if count and count != max(1, rows // (size or _DEFAULT_PARTITION_ROWS[kind])):
            given |= {"num_partitions": max(1, min(count, rows)), "target_partition_size": None}
    return config(**given)

"""Pictures and text as vectors from a pretrained network, made once as the rows come in."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray

from oblivia.core.errors import InputError
from oblivia.core.progress import track
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.pretrained.embedders import Embedder, load_embedder
from oblivia.networks.runtime import repeatable
from oblivia.tables.schema import Schema, x_array, x_column

PICTURE_BACKBONE = "facebook/dinov2-small"
TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
JOB_ROWS = 64


def backbone_for(name: str | bool, source: Schema) -> str:
    """The name to store. `auto` is the usual model for the kind of rows."""
    if isinstance(name, bool) or name == "auto":
        name = _usual(source)
    elif Path(name).is_dir():
        name = str(Path(name).resolve())
    _suited(name, source)  # Before the user is asked to mend a model that is of no use here.
    return name


def _usual(source: Schema) -> str:
    return TEXT_BACKBONE if source.shape is None else PICTURE_BACKBONE


def backbone_sha256(name: str) -> str:
    embedder = load_embedder(name, "cpu")
    embedder.check_whole()
    return embedder.sha256


def embedded_schema(source: Schema, name: str) -> Schema:
    """The vector takes the place of a picture's pixels. A table keeps its columns beside it."""
    embedder = _suited(name, source)
    return replace(source, shape=(embedder.width,), dtype="float32", picture_size=None)


def _suited(name: str, source: Schema) -> Embedder:
    shape = source.shape
    is_picture = shape is not None and len(shape) > 1 and shape[2:] in ((), (1,), (3,), (4,))
    if shape is not None and not (is_picture and source.dtype == "uint8"):
        raise InputError(
            f"Rows of {source.dtype} with the shape {shape} are neither text nor pictures. "
            "Give bytes of shape (height, width[, channels]), or leave out --embed."
        )
    embedder = load_embedder(name, "cpu")
    if embedder.reads_pictures != is_picture:
        raise InputError(
            f"{name} reads {'pictures' if embedder.reads_pictures else 'text'}, which these rows are not. "
            f"Use --embed {_usual(source)}, or name a column of pictures with --path-column."
        )
    return embedder


def embed_batches(
    batches: Iterable[pa.Table], settings: ModelSettings, runtime: Runtime
) -> Iterator[pa.Table]:
    """Rows of `settings.source` as rows of `settings.schema`, in their order."""
    waiting: deque[pa.Table] = deque()

    def contents() -> Iterator[Sequence[Any]]:
        for batch in batches:
            for start in range(0, len(batch), JOB_ROWS):
                rows = batch.slice(start, JOB_ROWS)
                waiting.append(rows.drop_columns("x") if settings.source.shape else rows)
                yield _content(rows, settings.source)

    job = partial(_embed, str(settings.embed), settings.embed_sha256, runtime.device)
    for vectors in track(runtime.workers.map(job, contents()), "Embedding"):
        yield waiting.popleft().append_column("x", x_column(vectors))


def _content(rows: pa.Table, source: Schema) -> Sequence[Any]:
    """A row's text is its cells that hold a letter. A rule by column would depend on the other rows."""
    if source.shape:
        return list(x_array(rows, source))
    columns = [rows[source.cell(name)].to_pylist() for name in source.ordered_features]
    return [
        "\n".join(cell for cell in row if any(map(str.isalpha, cell))) for row in zip(*columns, strict=True)
    ]


def _embed(name: str, sha256: str | None, device: str, content: Sequence[Any]) -> NDArray[np.float32]:
    """A worker's job. Its threads take turns, since loading a model changes torch for the whole process."""
    with repeatable():
        return load_embedder(name, device, sha256).embed(content)

"""Every kind of training data as one kind of batch, laid out as `schema` describes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.core.errors import InputError, listing, warn
from oblivia.core.tasks import Task
from oblivia.people.ids import IdKind
from oblivia.tables.arrow.arrays import Array, distinct, repeated, strings, table, take, to_arrow
from oblivia.tables.cells.ids import canonical_ids, item_ids, owner_ids
from oblivia.tables.cells.texts import stored_texts
from oblivia.tables.cells.values import find_column, match_columns, plain_label
from oblivia.tables.choosing import ColumnChoice, declared_types, with_split
from oblivia.tables.dialects import dialect_of, respelled_columns
from oblivia.tables.limits import BATCH_BYTES, MAX_PICTURE_SIDE
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.pictures.folders import classes, picture_folder, splits
from oblivia.tables.roles import check_amounts, held_out
from oblivia.tables.schema import RULES, ColumnType, HeldoutFrom, Schema, x_column
from oblivia.tables.source_types import source_types
from oblivia.tables.sources import path_of
from oblivia.tables.stream import TableStream, open_table
from oblivia.tables.tensors import ArrayPart, array_parts

PICTURE_SIZE = 32
"""Not taken from the pictures, or erasing one could change how all the others are read."""
_FOLDER_COLUMNS = ("path", "label")


@dataclass(frozen=True)
class RowStream:
    """Batches of bounded size, which can be read once."""

    schema: Schema
    batches: Iterator[pa.Table]
    labelled: bool = True
    habits: Callable[[], ReadOptions] = ReadOptions
    """How the batches so far were read."""

    def __iter__(self) -> Iterator[pa.Table]:
        return self.batches

    def read_all(self) -> pa.Table:
        return pa.concat_tables(list(self) or [self.empty()])

    def empty(self) -> pa.Table:
        x = None if self.schema.shape is None else np.zeros((0, *self.schema.shape), self.schema.dtype)
        return _batch(self.schema, 0, {}, str, x, labelled=self.labelled)


def open_rows(
    source: Source,
    *,
    label: str | None = None,
    person: str | None = None,
    text: str | None = None,
    prompt: str | None = None,
    ignore: Sequence[str] = (),
    options: ReadOptions = DEFAULT_OPTIONS,
    path_column: str | None = None,
    picture_size: int | None = None,
    id_kind: IdKind | None = None,
    typed_ids: bool = True,
    types: Mapping[str, str] | None = None,
    as_held: bool = False,
    like: Schema | None = None,
    task: Task = "classification",
    row_weight: str | None = None,
    heldout_from: HeldoutFrom | None = None,
    item: str | None = None,
    anonymous: str | None = None,
) -> RowStream:
    """Open training data: a table, arrays, IDX files, or a folder with a folder of pictures for each class.

    Args:
        label: By default the column named label, class, target or y, or else the last, with a warning.
        text, prompt: The only features, which are kept as they were written. All else is ignored.
        item: A recommender's only feature, which is read as ids. All else is ignored.
        path_column: A table's column of paths to pictures, which are then all that the model sees.
        picture_size: The side of the square to which pictures are scaled.
        id_kind: Which spellings of an id are one person. By default the column's type decides.
        types: The types of some features, where their cells should not decide.
        as_held: Whether a script is to get the cells as the source holds them.
        like: The schema of an earlier export of the same table, whose rules, types and text carry over.
    """
    side = PICTURE_SIZE if picture_size is None else picture_size
    if not 1 <= side <= MAX_PICTURE_SIDE:
        raise InputError(f"The picture size is {side}. It must be from 1 to {MAX_PICTURE_SIDE:,}.")
    choice = ColumnChoice(
        task=task,
        label=label,
        person=person,
        text=like.text if like else text,
        prompt=like.prompt if like else prompt,
        paths=path_column,
        ignore=ignore,
        row_weight=row_weight,
        split=heldout_from.column if heldout_from else None,
        item=like.item if like else item,
        anonymous=(like.anonymous or None) if like else anonymous,
    )
    choice.check(has_types=bool(types))
    named, rules = choice.names, like.rules if like else RULES
    if choice.text_flag and (array_parts(source) or picture_folder(source)):
        raise InputError(f"{choice.text_flag} needs a table of texts, not arrays or pictures. Give one.")
    if types and rules == 1:
        raise InputError("This workspace keeps the rules of format 1, which has no --type. Train a new one.")
    of_tables = {"--type": types, "--row-weight": row_weight, "--heldout-from": heldout_from}
    for flag, given in (of_tables | {"--item": choice.item}).items():
        if given and (array_parts(source) or picture_folder(source)):
            raise InputError(f"{flag} describes the columns of a table, and this is none. Leave it out.")
    if parts := array_parts(source):
        people = "person" if parts[0].person else None
        columns = ("y", "person") if people else ("y",)
        for name in named:
            find_column(columns, name)
        schema = Schema(columns=columns, label="y", person=people, shape=parts[0].shape, dtype=parts[0].dtype)
        if task == "none" and parts[0].y is None:
            schema = replace(schema, columns=columns[1:], label=None)
        floats = parts[0].person is not None and parts[0].person.dtype.kind == "f"
        schema = replace(
            schema,
            id_kind=id_kind or ("decimal" if floats else "text"),
            typed_ids=typed_ids,
            rules=rules,
            task=task,
        )
        return RowStream(schema, _array_batches(parts, schema, labelled=True))
    if folder := picture_folder(source, fewest_classes=None if named or types else 2):
        if set(named) - {"label", "path"} or person:
            raise InputError(
                f"{folder} has no columns to name. To name people, list the pictures in a table."
            )
        if task == "regression":
            raise InputError(f"{folder} gives classes. For --task regression, list the pictures in a table.")
        schema = Schema(columns=_FOLDER_COLUMNS, label="label", rules=rules, task=task)
        schema = _picture_schema(schema, "path", side)
        return RowStream(schema, _folder_batches(folder, schema, labelled=True))
    stream = open_table(source, options, expect=named, prose=bool(choice.text_flag))
    schema = replace(choice.schema_of(stream), rules=rules)
    if schema.person is not None:
        schema = replace(schema, id_kind=id_kind or stream.id_kind(schema.person), typed_ids=typed_ids)
    if path_column is not None:
        schema = _picture_schema(schema, schema.find(path_column), side)
    inherited: dict[str, ColumnType] = {}
    if like:
        kept = match_columns(schema.features, like.types)
        inherited, as_held = (
            {own: like.types[name] for name, own in kept.items()},
            like.held_types is not None,
        )
    schema = replace(
        schema,
        types=schema.types | inherited | declared_types(schema, types or {}),
        short_dates=like.short_dates if like else options.date_order is not None,
        held_types=source_types(stream, schema.features) if as_held else None,
    )
    if heldout_from is not None:
        schema = with_split(schema, heldout_from, options)
    batches = _table_batches(stream, source, schema, {name: name for name in schema.columns}, labelled=True)
    return RowStream(schema, batches, habits=stream.habits)


def open_rows_like(
    source: Source, schema: Schema, options: ReadOptions = DEFAULT_OPTIONS, *, labelled: bool
) -> RowStream:
    """Open more rows for a known schema. Columns are matched by name, in any order or case."""
    if parts := array_parts(source):
        if schema.shape is None:
            raise InputError("The model was trained on a table, and these are arrays. Give a table.")
        return RowStream(schema, _array_batches(parts, schema, labelled=labelled), labelled)
    fewest = 0 if schema.columns == _FOLDER_COLUMNS else None
    if schema.picture_size is not None and (folder := picture_folder(source, fewest_classes=fewest)):
        if labelled and schema.person is not None:
            raise InputError(f"{folder} names no people. List its pictures in a table, as for training.")
        return RowStream(schema, _folder_batches(folder, schema, labelled=labelled), labelled)
    if not schema.features and schema.path_column is None:
        raise InputError(f"The model was trained on arrays of shape {schema.shape}. Give an .npz file.")
    stream = open_table(source, options, expect=schema.columns, prose=bool(schema.texts))
    found = _match_columns(stream, schema, labelled=labelled)
    return RowStream(schema, _table_batches(stream, source, schema, found, labelled=labelled), labelled)


def _picture_schema(schema: Schema, path_column: str, side: int) -> Schema:
    shape = (side, side, 3)
    return replace(
        schema, features=(), shape=shape, dtype="uint8", path_column=path_column, picture_size=side
    )


def _match_columns(stream: TableStream, schema: Schema, *, labelled: bool) -> dict[str, str]:
    """The file's name for each column of the schema that it has."""
    if stream.raw.header is None:
        # Positions are all there is to go by, and only the label can be known to be absent.
        unlabelled = [name for name in schema.columns if name != schema.label]
        for names in [schema.columns] if labelled else [schema.columns, unlabelled]:
            if len(names) == len(stream.columns):
                found = dict(zip(names, stream.columns, strict=True))
                return {name: own for name, own in found.items() if labelled or name != schema.label}
        raise InputError(
            f"{stream.name} has {len(stream.columns)} columns and no header. It needs the "
            f"{len(schema.columns)} columns of the training data, in their order."
        )
    wanted = [name for name in schema.columns if labelled or name != schema.label]
    found = match_columns(stream.columns, wanted)
    for_training = (schema.label, schema.person, *schema.training_needs)
    needed = {*schema.features, schema.path_column, *(for_training if labelled else ())}
    if schema.item is not None and not labelled:  # Without items, it is a list of people who are held.
        needed = {schema.person}
    if absent := [name for name in wanted if name in needed and name not in found]:
        raise InputError(
            f"{stream.name} lacks {listing(absent)}, which the training data had. "
            f"Its columns are {listing(stream.columns)}. Add or rename what is missing."
        )
    used = set(found.values())
    if labelled and (extra := [name for name in stream.columns if name not in used]):
        warn(f"{stream.name}: the training data had no {listing(extra)}. Left out.")
    return found


def _table_batches(
    stream: TableStream, source: Source, schema: Schema, found: Mapping[str, str], *, labelled: bool
) -> Iterator[pa.Table]:
    stream.follow(dialect_of(schema, found))
    respelled = {found[name] for name in respelled_columns(schema) if labelled or name in schema.features}
    stream.keep_verbatim(*(name for name in stream.columns if name not in respelled))
    stream.keep_as_written(*(found[name] for name in schema.texts))
    if schema.typed_ids and schema.person is not None and schema.person in found:
        stream.keep_as_ids(found[schema.person])
    if schema.person is not None and labelled:
        stream.expect_people(found[schema.person])
        stream.note_reformatted_ids(found[schema.person], schema.id_kind)
    if items := found.get(schema.item or ""):
        _expect_items(stream, items)
    for rows in stream:
        cells = {schema.stored(name): rows[own] for name, own in found.items()}
        if items:
            cells[schema.item_cell] = item_ids(rows[items], cells["person"], stream.place, items)
        if schema.texts:
            nested = {name for name in schema.texts if stream.is_nested(found[name])}
            cells |= stored_texts(cells, schema, nested, stream.place)
        batch = _batch(schema, len(rows), cells, stream.place, labelled=labelled)
        if schema.path_column is None:
            yield batch
            continue
        folder = path.parent if (path := path_of(source)) else Path()
        paths = [folder / text for text in rows[found[schema.path_column]].to_pylist()]
        yield from _with_pictures(batch, paths, schema)


def _expect_items(stream: TableStream, name: str) -> None:
    nested = (own for own, cells, _ in stream.first_cells() if pa.types.is_nested(cells.type))
    if stream.is_nested(name) or name in nested:
        raise InputError(f"The column {name!r} holds lists or records. Give each item a row of its own.")
    stream.keep_as_ids(name)
    stream.note_reformatted_ids(name, "text")


def _array_batches(parts: Sequence[ArrayPart], schema: Schema, *, labelled: bool) -> Iterator[pa.Table]:
    for part in parts:
        if part.shape != schema.shape:
            raise InputError(f"The rows of {part.x.name} have the shape {part.shape}, not {schema.shape}.")
        unlabelled = schema.label is not None and part.y is None
        if labelled and (unlabelled or (schema.person is not None and part.person is None)):
            absent = "labels (y)" if unlabelled else "ids (person)"
            raise InputError(f"{part.x.name} comes without {absent}. Put them beside it.")
        unwanted = {"label": not labelled or schema.label is None, "person": schema.person is None}
        for start, x, texts in part.batches(schema.dtype or part.dtype, typed_ids=schema.typed_ids):
            cells = {name: column for name, column in texts.items() if not unwanted[name]}
            heldout = None if part.heldout is None else np.full(len(x), part.heldout)
            yield _batch(schema, len(x), cells, _counting(part.x.name, start), x, heldout, labelled=labelled)


def _counting(name: str, start: int) -> Callable[[int], str]:
    return lambda row: f"{name}[{start + row}]"


def _folder_batches(folder: Path, schema: Schema, *, labelled: bool) -> Iterator[pa.Table]:
    from oblivia.tables.pictures.reader import list_pictures

    paths = list_pictures(folder)
    levels = [path.relative_to(folder).parts for path in paths]
    cells = {schema.cell(schema.path_column or "path"): strings(["/".join(parts) for parts in levels])}
    split, heldout = splits(levels, schema.rules)
    if labelled:
        cells["label"] = strings(classes(folder, levels, split=split))
    rows = _batch(schema, len(paths), cells, lambda row: str(paths[row]), heldout=heldout, labelled=labelled)
    yield from _with_pictures(rows, paths, schema)


def _with_pictures(rows: pa.Table, paths: Sequence[Path], schema: Schema) -> Iterator[pa.Table]:
    from oblivia.tables.pictures.reader import square_pixels

    side = schema.picture_size or PICTURE_SIZE
    size = BATCH_BYTES // (3 * side**2)
    for start in range(0, len(rows), size):
        x = square_pixels(paths[start : start + size], side)
        yield rows.slice(start, size).append_column("x", x_column(x))


def _batch(
    schema: Schema,
    count: int,
    cells: Mapping[str, pa.Array],
    place: Callable[[int], str],
    x: Array | None = None,
    heldout: Array | None = None,
    *,
    labelled: bool,
) -> pa.Table:
    """A batch from the columns that a source has, under their stored names."""
    columns = {"person": cells.get("person", pa.nulls(count, pa.string()))}
    if "label" in cells:
        labels, codes = distinct(cells["label"])
        names = [plain_label(name) for name in labels.to_pylist()]
        if "" in names:
            row = int((codes == names.index("")).argmax())
            raise InputError(
                f"{place(row)} has no label under {schema.label!r}. Fill it in, or remove the row."
            )
        columns["label"] = take(strings(names), codes)
    elif labelled:
        columns["label"] = repeated("", count)
    if labelled and count:
        for name in schema.amounts:
            check_amounts(cells[schema.stored(name)], name, schema, place)
        if split := schema.heldout_from:
            heldout = held_out(cells[schema.cell(split.column)], split, place)
    if "person" in cells:
        ids = owner_ids(cells["person"], place, schema)
        # A prediction keeps the id as its file spelled it, to be joined on.
        columns["person"] = ids if labelled else canonical_ids(cells["person"], "text")
    columns["heldout"] = pa.nulls(count, pa.bool_()) if heldout is None else to_arrow(heldout)
    for name in map(schema.cell, schema.others):
        columns[name] = cells[name] if name in cells else repeated("", count)
    return table(columns if x is None else columns | {"x": x_column(x)})

"""What the columns of a source are for, and how rows are laid out once they are read.

A batch of rows is an Arrow table with these columns, and any others that its holder adds:

    person       text; null where the source names no people
    label        text; empty where the task has none, and absent from rows that were read without labels
    heldout      Boolean; null unless the source gives the split
    cell:<name>  text, one for each other column of the source
    x            for arrays and pictures: a flat list of fixed size
"""

import math
from typing import Final, Literal

import numpy as np
import pyarrow as pa
from msgspec import UNSET, UnsetType

from oblivia.core.records import Record
from oblivia.core.tasks import Task
from oblivia.people.ids import IdKind
from oblivia.tables.arrow.arrays import Array, to_arrow, to_numpy, whole
from oblivia.tables.cells.values import column_key, find_column

RULES: Final = 2
"""The rules of typing that a new workspace gets. The first knew no Booleans, units or declared types."""

ColumnType = Literal["number", "category", "date", "text", "boolean"]


class HeldoutFrom(Record, frozen=True, kw_only=True):
    """The rows that have this value in this column, or a later one, are held out."""

    column: str
    value: str


class Schema(Record, frozen=True, kw_only=True):
    columns: tuple[str, ...]
    """The source's names, in its order."""
    label: str | None
    person: str | None = None
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    """The columns that the model sees, beside x."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    path_column: str | None = None
    picture_size: int | None = None
    id_kind: IdKind = "text"
    typed_ids: bool = False
    """Whether an id's stored type decides its text. Format 1 wrote a decimal with all its zeros."""
    rules: Literal[1, 2] = 1
    types: dict[str, ColumnType] = {}  # noqa: RUF012 - msgspec copies an empty default.
    """The features whose type the user declared."""
    short_dates: bool = False
    """Whether 31-01-21 is a date, since `train` was given the order of dates."""
    held_types: dict[str, str] | None = None
    """For a script, which gets cells as the source held them: their Arrow types, where the source has any."""
    task: Task = "classification"
    row_weight: str | None = None
    """The column that says how much each row counts. It is no feature."""
    heldout_from: HeldoutFrom | None = None
    text: str | None = None
    prompt: str | None = None
    """Where `text` is named, these two are the only features."""
    anonymous: Literal["skip"] | UnsetType = UNSET
    """What becomes of rows with no person. It is written only if set, since receipts sign a card's hash."""

    @staticmethod
    def cell(name: str) -> str:
        """The column of a batch that holds the source's column `name`."""
        return f"cell:{name}"

    def stored(self, name: str) -> str:
        """`cell`, but also for the label and the person."""
        return "label" if name == self.label else "person" if name == self.person else self.cell(name)

    def find(self, name: str) -> str:
        """The source's column that a user means by `name`."""
        return find_column(self.columns, name)

    def is_literal(self, name: str) -> bool:
        """Whether a feature's cells are never read as numbers or dates, so that 0.10 is not 0.1."""
        if name in self.types:
            return self.types[name] in ("category", "text")
        return bool(self.held_types and self.held_types.get(name) == "string")

    @property
    def sure_label(self) -> str:
        """For code that never meets the task `none`."""
        assert self.label is not None
        return self.label

    @property
    def others(self) -> tuple[str, ...]:
        """The columns that are kept as cells."""
        return tuple(name for name in self.columns if name not in (self.label, self.person))

    @property
    def texts(self) -> tuple[str, ...]:
        """The columns that reach a model as they were written."""
        return tuple(name for name in (self.prompt, self.text) if name is not None)

    @property
    def item(self) -> str | None:
        """The column of item ids, which is a recommender's only feature."""
        return self.features[0] if self.task == "recommendation" else None

    @property
    def item_cell(self) -> str:
        """For code that meets only recommenders."""
        assert self.item is not None
        return self.cell(self.item)

    @property
    def untyped(self) -> tuple[str, ...]:
        """The features that have no type to work out. If there are any, they are all the features."""
        return self.texts if self.item is None else (self.item,)

    @property
    def amounts(self) -> tuple[str, ...]:
        """The columns that are no features, and must hold a number in every row."""
        label = self.label if self.task == "regression" else None
        return tuple(name for name in (label, self.row_weight) if name is not None)

    @property
    def training_needs(self) -> tuple[str, ...]:
        """The columns that are read as numbers or dates for training, whether or not they are features."""
        return (*self.amounts, *([self.heldout_from.column] if self.heldout_from else []))

    @property
    def ordered_features(self) -> list[str]:
        """The features in an order that does not depend on the file's order or case."""
        return sorted(self.features, key=lambda name: (column_key(name), name))

    @property
    def x_size(self) -> int:
        return 0 if self.shape is None else math.prod(self.shape)


def x_column(x: Array) -> pa.Array:
    """An array of shape (n, ...) as the column x."""
    return pa.FixedSizeListArray.from_arrays(to_arrow(x.reshape(-1)), math.prod(x.shape[1:]))


def flat_x(rows: pa.Table) -> Array:
    column = whole(rows["x"])
    return to_numpy(column.flatten()).reshape(len(rows), column.type.list_size)


def x_array(rows: pa.Table, schema: Schema) -> Array:
    """The column x as a read-only array of shape (n, *schema.shape)."""
    return np.reshape(flat_x(rows), (len(rows), *(schema.shape or ())))

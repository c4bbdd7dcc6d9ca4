"""From the names that a user gives to the role of each column of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from oblivia.core.errors import InputError, listing, unknown, warn
from oblivia.core.tasks import Task
from oblivia.tables.cells.values import column_key, find_column, find_columns
from oblivia.tables.dialects import plain_spelling
from oblivia.tables.options import ReadOptions
from oblivia.tables.roles import check_heldout_from
from oblivia.tables.schema import ColumnType, HeldoutFrom, Schema
from oblivia.tables.stream import TableStream

_LABEL_NAMES = ("label", "class", "target", "y")
_TEXT_NAMES = ("text", "messages", "conversation", "conversations")
_PROMPT_NAMES = ("prompt", "question", "instruction", "input")


@dataclass(frozen=True, kw_only=True)
class ColumnChoice:
    """The columns as the user spelled them."""

    task: Task
    label: str | None
    person: str | None
    text: str | None
    prompt: str | None
    paths: str | None
    ignore: Sequence[str]
    row_weight: str | None
    split: str | None
    item: str | None = None
    anonymous: str | None = None

    @property
    def names(self) -> list[str]:
        roles = (self.label, self.person, self.text, self.prompt, self.paths, self.row_weight, self.split)
        return [name for name in (*roles, self.item, *self.ignore) if name is not None]

    @property
    def text_flag(self) -> str | None:
        """What says that the model reads text, if anything does."""
        return "--task language" if self.task == "language" else None if self.text is None else "--text"

    def check(self, *, has_types: bool) -> None:
        """Refuse what does not go together, before any file is opened."""
        self._check_items(has_types=has_types)
        if self.prompt is not None and self.task != "language":
            raise InputError("--prompt is only for --task language. Add that, or leave it out.")
        if self.label is not None and self.task == "language":
            raise InputError(
                "--task language learns to write its text, and takes no --label. Name an answer with "
                "--text, and its question with --prompt."
            )
        for flag, given in {"--path-column": self.paths is not None, "--type": has_types}.items():
            if given and self.text_flag:
                raise InputError(f"With {self.text_flag} the model reads only text. Leave out {flag}.")

    def _check_items(self, *, has_types: bool) -> None:
        if self.task != "recommendation":
            for flag, value in {"--item": self.item, "--anonymous": self.anonymous}.items():
                if value is not None:
                    raise InputError(f"{flag} is only for --task recommendation. Add that, or leave it out.")
            return
        if self.person is None or self.item is None:
            raise InputError(
                "A recommender learns who has what. Name those columns with --person and --item."
            )
        if self.anonymous not in (None, "skip"):
            raise InputError(f"--anonymous is {self.anonymous!r}. It can only be skip.")
        if self.split is not None:
            raise InputError(
                "A recommender is tested on whole people, whom --heldout-from would cut in two. Use "
                "--heldout-share or --heldout."
            )
        others = {
            "--label": self.label,
            "--text": self.text,
            "--prompt": self.prompt,
            "--path-column": self.paths,
            "--row-weight": self.row_weight,
            "--type": has_types or None,
        }
        for flag in (flag for flag, value in others.items() if value is not None):
            raise InputError(f"A recommender reads only the person and the item. Leave out {flag}.")

    def schema_of(self, stream: TableStream) -> Schema:
        columns = stream.columns
        if self.item is not None and self.person is not None:
            return self._with_items(
                stream, find_column(columns, self.person), find_column(columns, self.item)
            )
        label, person, text, prompt, row_weight, split = (
            None if name is None else find_column(columns, name)
            for name in (self.label, self.person, self.text, self.prompt, self.row_weight, self.split)
        )
        ignored = set(find_columns(columns, self.ignore)) - {person, row_weight}
        taken = {person, self.paths, row_weight, text, prompt, *ignored}
        free = [name for name in columns if name not in taken]
        if self.task == "language" and text is None:
            text = _obvious_text([name for name in free if name != split], stream)
        if label is None and self.task not in ("none", "language"):
            if text is not None and not free:
                raise InputError(
                    f"{stream.name} has no column for a label. To learn to write its text, give "
                    "--task language."
                )
            label = _default_label(free or columns)
        if label is not None and (label == person or label in ignored):
            raise InputError(
                f"The label {label!r} cannot also be the person or be ignored. Name another column."
            )
        if row_weight is not None and row_weight in (label, person):
            raise InputError(
                f"--row-weight names {row_weight!r}, the label or the person. Name another column."
            )
        schema = Schema(columns=columns, label=label, person=person, task=self.task, row_weight=row_weight)
        others = [name for name in schema.others if name != row_weight]
        if text is not None:
            schema = replace(schema, text=text, prompt=prompt)
            _check_texts(schema, [name for name in others if name not in (*ignored, split)])
            ignored = set(others) - set(schema.texts)
        if not (features := tuple(name for name in others if name not in ignored)):
            raise InputError(
                f"{stream.name} has no column to learn from, only {listing(columns)}. If its cells were not "
                "split, name the character between them with --separator."
            )
        return replace(
            schema,
            features=features,
            ignore=tuple(name for name in others if name in ignored),
            types=dict.fromkeys(schema.texts, "text"),
        )

    def _with_items(self, stream: TableStream, person: str, item: str) -> Schema:
        """Every other column is ignored, and so is kept only for `--where`."""
        if item == person or item in find_columns(stream.columns, self.ignore):
            raise InputError(
                f"--item names {item!r}, which is the person or is ignored. Name another column."
            )
        schema = Schema(
            columns=stream.columns,
            label=None,
            person=person,
            features=(item,),
            ignore=tuple(name for name in stream.columns if name not in (person, item)),
            task=self.task,
        )
        return replace(schema, anonymous="skip") if self.anonymous else schema


def with_split(schema: Schema, given: HeldoutFrom, options: ReadOptions) -> Schema:
    column = schema.find(given.column)
    if column in (schema.label, schema.person):
        raise InputError(f"--heldout-from names {column!r}, the label or the person. Name a column of times.")
    schema = replace(schema, heldout_from=HeldoutFrom(column=column, value=given.value))
    split = HeldoutFrom(column=column, value=plain_spelling(given.value.strip(), column, schema, options))
    check_heldout_from(split)
    return replace(schema, heldout_from=split)


def declared_types(schema: Schema, types: Mapping[str, str]) -> dict[str, ColumnType]:
    declared: dict[str, ColumnType] = {}
    known: dict[str, ColumnType] = {kind: kind for kind in get_args(ColumnType)}
    for name, kind in zip(find_columns(schema.columns, list(types)), types.values(), strict=True):
        if (key := str(kind).strip().lower()) not in known:
            raise unknown("type", str(kind), known)
        if declared.setdefault(name, known[key]) != key:
            raise InputError(f"--type gives {name!r} two types. Give it one.")
    if unseen := sorted(set(declared) - set(schema.features)):
        raise InputError(f"--type names {listing(unseen)}, which the model does not see as a feature.")
    return declared


def _default_label(columns: Sequence[str]) -> str:
    named = [name for name in columns if column_key(name) in _LABEL_NAMES]
    label = named[0] if len(named) == 1 and column_key(named[0]) != "y" else columns[-1]
    if named != [columns[-1]] and len(columns) > 1:
        warn(f"The column {label!r} is taken as the label. Name another with --label.")
    return label


def _obvious_text(free: Sequence[str], stream: TableStream) -> str:
    """Beside a question, a column named text may be its answer, and to leave the question out is a guess."""
    named = free if len(free) == 1 else [name for name in free if column_key(name) in _TEXT_NAMES]
    if len(named) != 1 or any(column_key(name) in _PROMPT_NAMES for name in free if name not in named):
        raise InputError(
            "--task language needs --text, the column of texts or chats, and takes --prompt for a column of "
            f"questions. {stream.name} has {listing(stream.columns, most=20)}."
        )
    warn(f"The column {named[0]!r} is taken as the text. Name another with --text.")
    return named[0]


def _check_texts(schema: Schema, free: Sequence[str]) -> None:
    if schema.text == schema.prompt:
        raise InputError(f"--text and --prompt both name {schema.text!r}. Name two columns, or only one.")
    for flag, name in {"--text": schema.text, "--prompt": schema.prompt}.items():
        if name is not None and name not in free:
            raise InputError(
                f"{flag} names {name!r}, which has another role or is ignored. Give each column one role."
            )

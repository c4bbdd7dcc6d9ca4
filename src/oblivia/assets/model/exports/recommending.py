"""From people and baskets, as a user names them, to lists of items."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral

import numpy as np
import pyarrow as pa

from oblivia.assets.model.holder import RowHolder
from oblivia.core.errors import InputError, listing, warn
from oblivia.dataset.rows import Rows
from oblivia.models.recommenders.baskets import codes_of
from oblivia.models.recommenders.rankers import Ranker
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.people.ids import as_ids, canonical, id_text
from oblivia.store.snapshot import Snapshot
from oblivia.tables.arrow.arrays import Array, distinct, keep, strings, table, take, to_arrow
from oblivia.tables.cells.ids import canonical_ids, is_anonymous
from oblivia.tables.schema import Schema

Held = Callable[[Sequence[str]], dict[str, set[str]]]
"""From canonical ids to the items of each, which may be none. Those who are barred are left out."""

USUAL_COUNT = 10
_BATCH_ITEMS = 2**16
_COLUMNS = ("rank", "item", "score")


def held_items(snapshot: Snapshot, people: Sequence[str]) -> dict[str, set[str]]:
    settings, barred = snapshot.record(SETTINGS, ModelSettings), RowHolder.of(snapshot).barred()
    held: dict[str, set[str]] = {person: set() for person in people if person not in barred}
    for rows in Rows(snapshot, settings).of_people(set(held), [settings.schema.item_cell]):
        for person, item in zip(*(cells.to_pylist() for cells in rows.columns), strict=True):
            held[person].add(item)
    return held


class Recommending:
    """`held` is None for an export, which has no people."""

    def __init__(self, ranker: Ranker, schema: Schema, held: Held | None) -> None:
        self._ranker, self._schema, self._held = ranker, schema, held

    def for_one(
        self, items: Iterable[object] | None, person: object, k: int | None
    ) -> tuple[list[str], list[float]]:
        if (items is None) == (person is None):
            raise InputError("Say whom to recommend for with exactly one of --person and --items.")
        count, ids = _count(k), self._items_of(person) if items is None else _item_ids(items)
        codes = codes_of(self._ranker.catalogue, strings(ids))
        unknown = listing(dict.fromkeys(item for item, code in zip(ids, codes, strict=True) if code < 0))
        if (codes < 0).all():
            raise InputError(
                f"The model knows none of the items {unknown}, so it has nothing to go by. It knows those "
                "that the people whom it trained on have, as their ids were written."
            )
        if unknown:
            warn(f"The model does not know the item(s) {unknown}, and goes by the others.")
        best, scores = self._ranker.best(codes, count)
        return self._names(best), scores.tolist()

    def for_table(self, batches: Iterable[pa.Table], k: int | None) -> Iterator[pa.Table]:
        """For each person, in the order of their first rows, a row for each item that is recommended."""
        count, (people, baskets) = _count(k), self._baskets(batches)
        if unknown := sum(int((basket < 0).sum()) for basket in baskets):
            warn(f"The model does not know {unknown:,} of the people's items, and goes by the others.")
        unanswered, step = 0, max(1, _BATCH_ITEMS // count)
        for start in range(0, len(people), step):
            lists = [self._ranker.best(basket, count) for basket in baskets[start : start + step]]
            sizes = [len(codes) for codes, _ in lists]
            unanswered += sizes.count(0)
            codes, scores = (np.concatenate(part) for part in zip(*lists, strict=True))
            ranks = np.concatenate([np.arange(1, size + 1) for size in sizes])
            owners = take(people, np.repeat(np.arange(start, start + len(sizes)), sizes))
            name = "person" if self._schema.person in _COLUMNS else str(self._schema.person)
            columns = (to_arrow(ranks), strings(self._names(codes)), to_arrow(scores))
            yield table({name: owners, **dict(zip(_COLUMNS, columns, strict=True))})
        if unanswered:
            warn(
                f"{unanswered:,} of the {len(people):,} people get no rows, since the model knows none of "
                "their items, or has nothing to add to them."
            )

    def _names(self, codes: Array) -> list[str]:
        return [self._ranker.catalogue[code] for code in codes.tolist()]

    def _items_held(self, people: Sequence[str]) -> dict[str, set[str]]:
        if self._held is None:
            raise InputError("An export holds no people, so it cannot look up their items. Give the items.")
        return self._held(people)

    def _items_of(self, person: object) -> list[str]:
        (text,) = as_ids([person])
        items = self._items_held([own := canonical(text, self._schema.id_kind)]).get(own)
        if items is None:
            raise InputError(f"{text!r} asked to be erased, so there is nothing to recommend from.")
        if not items:
            raise InputError(f"No rows are held for {text!r}. Check the id, or give a basket with --items.")
        return sorted(items)

    def _baskets(self, batches: Iterable[pa.Table]) -> tuple[pa.Array, list[Array]]:
        """Each person as the table first spells them, and the codes of their items."""
        cell, catalogue = self._schema.item_cell, self._ranker.catalogue
        tables = [rows.select(["person", cell]) for rows in batches]
        named = [keep(rows, ~is_anonymous(rows["person"])) for rows in tables]
        if not (total := sum(map(len, named))):
            raise InputError("The data has no rows that name a person. Check the file.")
        if anonymous := sum(map(len, tables)) - total:
            warn(f"{anonymous:,} row(s) name no person, and are left out.")
        rows = pa.concat_tables(named)
        ids, owners = distinct(canonical_ids(rows["person"], self._schema.id_kind))
        order = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[order], np.arange(len(ids)))
        people = take(rows["person"], order[starts])
        if rows[cell][0].as_py():  # An item is empty only where the table has no such column.
            return people, np.split(codes_of(catalogue, rows[cell])[order], starts[1:])
        held = self._items_held(texts := ids.to_pylist())
        absent = sum(not held.get(person) for person in texts)
        warn(
            f"The table has no column {self._schema.item!r}, so the items are those that the workspace holds."
            + f" No rows are held for {absent:,} of its ids." * bool(absent)
        )
        return people, [codes_of(catalogue, strings(list(held.get(person, ())))) for person in texts]


def _count(k: int | None) -> int:
    if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or k < 1):
        raise InputError(f"k is {k!r}. Give the number of items to recommend, from 1 up.")
    return USUAL_COUNT if k is None else int(k)


def _item_ids(items: Iterable[object]) -> list[str]:
    """One id by itself is one item, and not an item for each of its characters."""
    single = isinstance(items, str | bytes) or not isinstance(items, Iterable)
    given = items.to_pylist() if isinstance(items, pa.Array | pa.ChunkedArray) else items
    if not (ids := list(map(id_text, [items] if single else given))) or "" in ids:
        raise InputError("--items needs at least one item, and takes no empty id. Name each item.")
    return ids

"""Warnings about rows that reach a workspace after its first file."""

from collections.abc import Iterable

import pyarrow as pa
from msgspec.structs import replace

from oblivia.assets.model.change import Change
from oblivia.core.errors import listing, warn
from oblivia.dataset.intake import Intake
from oblivia.dataset.samples import HELDOUT
from oblivia.features.columns import Feature
from oblivia.features.drift import Drift
from oblivia.features.encoder import Encoder
from oblivia.features.statistics import NO_CELLS, Statistics
from oblivia.tables.arrow.arrays import keep, strings, table
from oblivia.tables.schema import Schema


def warn_about_added(change: Change, intake: Intake) -> None:
    if repeats := change.rows.repeats(intake):
        same = "label and features" if change.settings.numbered else "person, label and features"
        if change.settings.schema.task == "language":
            same = "text" if change.settings.numbered else "person and text"
        elif change.settings.schema.item:
            same = "person and item"
        warn(
            f"{repeats:,} of the {intake.rows:,} new rows have the {same} of a row that is held already, and "
            "are now held again. If the file is a fresh export of everything, add it with --replace."
        )
    if (split := change.settings.schema.heldout_from) and (later := intake.rows - intake.statistics.rows):
        warn(
            f"{later:,} of the {intake.rows:,} new rows have {split.value} or later under {split.column!r}, "
            "so they are held out. To move that point, add a fresh export with --replace and --heldout-from."
        )
    if encoder := change.job().encoder:
        _compare(change, encoder, intake, misfits=False)


def warn_about_heldout(change: Change) -> None:
    """For held-out rows that the user chose, once the model is trained."""
    if (split := change.settings.schema.heldout_from) and not change.rows.counts.heldout_rows:
        warn(f"No row has {split.value} or later under {split.column!r}, so none is held out.")
    if (encoder := change.job().encoder) is None or not len(rows := change.rows.sample(HELDOUT)):
        return
    _compare(change, encoder, [rows], misfits=True, whose="held-out ")
    if encoder.classes and len(unknown := keep(rows["label"], encoder.labels(rows) < 0)):
        warn(
            f"{len(unknown):,} of {len(rows):,} held-out rows have a label that no training row has "
            f"({listing(unknown.unique().to_pylist())}), so the model cannot get them right."
        )


def warn_about_changes(before: Encoder | None, after: Encoder) -> None:
    """What new rows did to the classes, and to the types and units of the columns."""
    if before is None:
        return
    known = before.labels(table({"label": strings(after.classes)})) >= 0
    if new := [name for name, is_known in zip(after.classes, known, strict=True) if not is_known]:
        warn(
            f"The model now has the class(es) {listing(new)} too. If those are old ones respelled, mend them."
        )
    earlier = {one.name: _described(one) for one in before.features}
    for one in after.features:
        if (was := earlier.get(one.name, now := _described(one))) != now:
            warn(f"The type of the column {one.name!r} was {was}, and is now {now}.")


def warn_about_units(schema: Schema, before: Statistics, after: Statistics) -> None:
    """Of the label and the weights, in a fresh export."""
    for name in schema.amounts:
        was, now = (one.columns.get(name, NO_CELLS).unit for one in (before, after))
        if was and now and was != now:
            warn(f"The numbers under {name!r} were in {was}, and are now in {now}.")


def _described(feature: Feature) -> str:
    return f"{feature.type} ({feature.unit})" if feature.unit else feature.type


def _compare(
    change: Change, encoder: Encoder, tables: Iterable[pa.Table], *, misfits: bool, whose: str = ""
) -> None:
    # After a split by time, that column differs by design.
    split = change.settings.schema.heldout_from
    features = tuple(one for one in encoder.features if not (split and one.name == split.column))
    if not features:
        return
    tally = Drift(replace(encoder, features=features), change.rows.feature_sample()).tally()
    for rows in tables:
        tally.observe(rows)
    if misfits:
        tally.warn_about_misfits(whose)
    tally.warn_about_values(whose)

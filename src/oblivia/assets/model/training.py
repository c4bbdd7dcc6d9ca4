"""The steps of `train`, `add`, `add --replace` and `retrain`."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

import pyarrow as pa
from msgspec.structs import replace

from oblivia.assets.model import arrivals
from oblivia.assets.model.change import Change
from oblivia.assets.model.results import Addition
from oblivia.assets.model.trust import allow
from oblivia.bookkeeping import journal
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.extras import require
from oblivia.core.progress import track
from oblivia.dataset.intake import Intake
from oblivia.dataset.rows import TWIN_INDEX, EditableRows, TwinIndex
from oblivia.dataset.samples import MEMBERS
from oblivia.features.columns import check_declared_types
from oblivia.features.remarks import warn_about_features
from oblivia.models.learner import Job, Trained
from oblivia.models.settings import SETTINGS, ModelSettings, Runtime
from oblivia.register.register import Register
from oblivia.standings.screening import LaterTwins, Screen
from oblivia.store.transaction import Transaction
from oblivia.tables.cells.values import column_key
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.rows import RowStream, open_rows, open_rows_like
from oblivia.tables.schema import HeldoutFrom, Schema

HELDOUT_SHARE = 0.2
EMBEDDED_PICTURE_SIZE = 98
SMALLEST_SNAPSHOT_SHARE = 0.5


def heldout_share_of(
    share: float | None, heldout: Source | None, split: object, *, own_weights: bool = False
) -> float:
    """The share of the people to hold out, once it is clear that the rows are split in one way only."""
    ways = {"--heldout": heldout, "--heldout-from": split, "--heldout-share": share}
    if len(given := [flag for flag, value in ways.items() if value is not None]) > 1:
        raise InputError(f"{' and '.join(given)} each say which rows are held out. Give one.")
    if share is not None and not (isinstance(share, int | float) and 0 <= share < 1):
        raise InputError(f"--heldout-share is {share!r}. Give a share from 0 up to 1, such as 0.2.")
    if own_weights and share:
        raise InputError("Your weights have seen all these rows, so none can be held out. Give --heldout.")
    return float(share) if share is not None else 0.0 if given else HELDOUT_SHARE


def backbone(embed: str | None, source: Schema) -> tuple[str | None, str | None]:
    """The pretrained model that `embed` asks for, and the hash of its weights."""
    if embed is None:
        return None, None
    require("torch", extra="embed")  # That extra brings all that a light install lacks here.
    from oblivia.models.embedding import backbone_for, backbone_sha256

    name = backbone_for(embed, source)
    return name, backbone_sha256(name)


def stored_schema(source: Schema, embed: str | None) -> Schema:
    if embed is None:
        return source
    from oblivia.models.embedding import embedded_schema

    return embedded_schema(source, embed)


def as_stored(batches: Iterable[pa.Table], settings: ModelSettings, runtime: Runtime) -> Iterator[pa.Table]:
    """Rows of the source schema as rows of the stored one."""
    if settings.embed is None:
        return iter(batches)
    from oblivia.models.embedding import embed_batches

    return embed_batches(batches, settings, runtime)


def train(
    files: Transaction,
    settings: ModelSettings,
    runtime: Runtime,
    stream: RowStream,
    heldout: Source | None,
    reading: ReadOptions,
) -> None:
    batches = iter(stream)
    first = list(itertools.islice(batches, 1))
    if settings.own_weights or (first and not first[0]["heldout"].null_count):
        if settings.heldout_share not in (0, HELDOUT_SHARE):
            raise InputError("This data says itself which rows are held out. Drop --heldout-share.")
        settings = replace(settings, heldout_share=0.0)
    files.put_record(SETTINGS, settings)
    files.put_record(TWIN_INDEX, TwinIndex())
    allow(files, settings)
    change = Change(files, runtime)
    learner = change.learner
    for rows in first:
        learner.check_first_rows(rows)
    intake = _read(
        change, dataclasses.replace(stream, batches=itertools.chain(first, batches)), heldout, reading
    )
    _insert(change, intake)
    change.log("train", change.update_model(learner.fit), model=settings.model, rows=intake.rows)
    if heldout is not None or settings.schema.heldout_from:
        arrivals.warn_about_heldout(change)


def add(change: Change, data: Source, reading: ReadOptions, twins: LaterTwins) -> Addition:
    learner, settings = change.learner, change.settings
    stream = open_rows_like(data, settings.source, settings.remembered(reading), labelled=True)
    intake = _read(change, stream, twins=twins, remember=False)
    (digest,) = intake.digests
    if digest in change.state.sources:
        warn("These rows were added before, so nothing was changed.")
        return _addition(change, intake, already_added=True)
    _refuse_withheld(change, digest)
    _warn_if_numbered(settings)
    if not intake.rows and intake.skipped_rows:
        return _addition(change, intake)
    arrivals.warn_about_added(change, intake)
    return _take_in(change, "add", intake, lambda job: learner.add(job, intake))


def replace_rows(
    change: Change,
    data: Source,
    heldout: Source | None,
    reading: ReadOptions,
    twins: LaterTwins,
    *,
    confirm: bool,
    types: Mapping[str, str] | None = None,
    heldout_from: HeldoutFrom | None = None,
) -> Addition:
    old, before = change.settings, change.rows.counts
    split = heldout_from or (old.source.heldout_from if heldout is None else None)
    share = old.heldout_share if heldout is None and split is None else heldout_share_of(None, heldout, split)
    stream = open_rows(
        data,
        label=old.source.label,
        person=old.source.person,
        options=old.remembered(reading),
        path_column=old.source.path_column,
        picture_size=old.source.picture_size,
        id_kind=old.source.id_kind,
        typed_ids=old.source.typed_ids,
        types=types,
        like=old.source,
        task=old.source.task,
        row_weight=old.source.row_weight,
        heldout_from=split,
    )
    source = _ignoring(stream.schema, old.ignore)
    if not source.person and Register(change.holder).waiting:
        raise InputError(
            "A snapshot gives every row a new id, and requests are open. Run `forget --pending` first."
        )
    if not confirm:
        _refuse_other_columns(old.source, source)
        if not source.person:
            raise _unconfirmed(
                "Without a person column, every row gets a new id, and nobody erased is recognised"
            )
    change.settings = replace(
        old, source=source, schema=stored_schema(source, old.embed), heldout_share=share
    )
    change.files.put_record(SETTINGS, change.settings)
    statistics, change.rows = change.rows.statistics, EditableRows(change.files, change.settings)
    change.rows.clear()
    learner, intake = change.learner, _read(change, stream, heldout, reading, twins)
    _refuse_withheld(change, intake.digests[0])
    if not confirm and not share and before.heldout_rows and intake.rows == intake.statistics.rows:
        raise _unconfirmed("It has no held-out rows for quality and audits, which --heldout would give")
    if not confirm and intake.rows < SMALLEST_SNAPSHOT_SHARE * before.rows:
        raise _unconfirmed(f"It has {intake.rows:,} usable rows, and the workspace has {before.rows:,}")
    _warn_if_numbered(old)
    arrivals.warn_about_units(source, statistics, intake.statistics)
    change.set(sources=(), replaced=journal.now())
    addition = _take_in(change, "replace", intake, learner.fit)
    if heldout is not None or source.heldout_from:
        arrivals.warn_about_heldout(change)
    return addition


def retrain(change: Change) -> None:
    if change.too_little:
        change.check_trainable()
    change.log("retrain", change.update_model(change.learner.fit))


def _read(
    change: Change,
    stream: RowStream,
    heldout: Source | None = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    twins: LaterTwins = None,
    *,
    remember: bool = True,
) -> Intake:
    """With `remember`, later files are read as this one is."""
    settings = change.settings
    screen = Screen(change.holder.barred(), twins)
    intake = Intake(change.files, settings, numbered=change.state.numbered, screen=screen)
    intake.read(change.learner.watch(as_stored(track(stream, "Reading"), settings, change.runtime)))
    if remember:
        change.settings = settings = replace(settings, reading=stream.habits())
        change.files.put_record(SETTINGS, settings)
    if heldout is not None:
        rows = open_rows_like(heldout, settings.source, settings.remembered(reading), labelled=True)
        intake.read(as_stored(rows, settings, change.runtime), heldout=True)
    screen.warn()
    return intake


def _warn_if_numbered(settings: ModelSettings) -> None:
    if settings.numbered:
        warn("This workspace has no person column, so it cannot recognise erased people among new rows.")


def _refuse_withheld(change: Change, digest: str) -> None:
    if withheld := change.state.withheld.get(digest):
        raise InputError(
            f"Erasure was asked for rows of this file: {listing(map(str, withheld), most=50)}, "
            "counted from 1. Take them out, and add the rest."
        )


def _take_in(change: Change, action: str, intake: Intake, step: Callable[[Job], Trained]) -> Addition:
    _insert(change, intake)
    before, trained = change.job().encoder, change.update_model(step)
    arrivals.warn_about_changes(before, trained.encoder)
    change.log(action, trained, rows=intake.rows, skipped_rows=intake.skipped_rows, source=intake.digests[0])
    return _addition(change, intake)


def _insert(change: Change, intake: Intake) -> None:
    if not intake.rows:
        raise InputError("The data has no rows that can be used. Check the file.")
    change.rows.insert(intake)
    schema, statistics = change.settings.schema, change.rows.statistics
    check_declared_types(statistics, schema)
    warn_about_features(change.rows.sample(MEMBERS), schema, statistics, declarable=True)
    change.check_trainable()
    change.set(numbered=intake.numbered, sources=(*change.state.sources, *intake.digests))


def _addition(change: Change, intake: Intake, *, already_added: bool = False) -> Addition:
    return Addition(
        rows=change.rows.counts.rows,
        people=change.rows.counts.people,
        added_rows=0 if already_added else intake.rows,
        skipped_rows=0 if already_added else intake.skipped_rows,
        twin_rows=intake.screen.twin_rows,
        already_added=already_added,
        guarantee=change.state.guarantee,
        heldout_accuracy=change.state.heldout_accuracy,
        model_sha256=change.state.model_sha256,
        quality=change.state.quality,
    )


def _ignoring(schema: Schema, names: tuple[str, ...]) -> Schema:
    """A snapshot need not have the ignored columns, so they are set apart once its own are known."""
    if schema.untyped:
        return schema
    ignored = {column_key(name) for name in names}
    return replace(
        schema,
        ignore=tuple(name for name in schema.features if column_key(name) in ignored),
        features=tuple(name for name in schema.features if column_key(name) not in ignored),
    )


def _refuse_other_columns(old: Schema, new: Schema) -> None:
    before, after = ({column_key(name): name for name in schema.features} for schema in (old, new))
    causes = []
    if gone := [name for key, name in before.items() if key not in after]:
        causes.append(f"lacks {listing(gone)}")
    if fresh := [name for key, name in after.items() if key not in before]:
        causes.append(f"adds {listing(fresh)}")
    if old.shape != new.shape:
        causes.append(f"has rows of the shape {new.shape}, not {old.shape}")
    if causes:
        raise _unconfirmed(f"It {' and '.join(causes)}")


def _unconfirmed(cause: str) -> InputError:
    return InputError(f"This snapshot needs confirming. {cause}. If that is intended, add --confirm.")

"""The summary of a model's workspace."""

from collections.abc import Iterator

from oblivia.assets.asset import Description
from oblivia.assets.model.format_1.misanswers import misanswers, unsound_answers
from oblivia.assets.model.holder import RowHolder
from oblivia.assets.model.results import Status
from oblivia.bookkeeping.barring import Barred
from oblivia.dataset.rows import COUNTS, Counts, Rows
from oblivia.features.columns import Feature
from oblivia.features.encoder import Encoder
from oblivia.features.held import type_given
from oblivia.models.kinds import kind_named
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.models.state import ENCODER, STATE, State
from oblivia.register.register import Register
from oblivia.store.snapshot import Snapshot


def status_of(snapshot: Snapshot) -> Status:
    settings, state = snapshot.record(SETTINGS, ModelSettings), snapshot.record(STATE, State)
    counts = snapshot.record(COUNTS, Counts)
    if state.model_sha256:
        # Never vouch for a hash that the file no longer has.
        snapshot.read(kind_named(settings.model).model_file)
    encoder = snapshot.record(ENCODER, Encoder) if ENCODER in snapshot else None
    barred, features = Barred(snapshot), _features(encoder, settings)
    return Status(
        model=settings.model,
        task=settings.schema.task,
        items=len(encoder.items) if encoder and encoder.items else None,
        rows=counts.rows,
        people=counts.people,
        heldout_rows=counts.heldout_rows,
        heldout_accuracy=state.heldout_accuracy,
        quality=state.quality,
        model_sha256=state.model_sha256,
        guarantee=state.guarantee,
        public_key=str(snapshot.public_key_path()),
        id_kind=settings.id_kind,
        barred_people=len(barred),
        doubtful_people=len(barred.doubtful),
        misanswered=() if settings.numbered else misanswers(snapshot, Rows(snapshot, settings)),
        unsound_answers=unsound_answers(snapshot) if settings.numbered else 0,
        approximate_requests=state.approximate_requests,
        retrain_due=state.retrain_due(counts.rows - counts.heldout_rows),
        **Register(RowHolder.of(snapshot)).due()._asdict(),
        stale_copies=tuple(copy for copy in state.copies if copy.stale),
        types={one.name: type_given(one) for one in features},
        units={one.name: one.unit for one in features if one.unit and type_given(one) == "number"},
        committed_people=_committed_people(snapshot) if settings.provable else 0,
    )


def _committed_people(snapshot: Snapshot) -> int:
    from oblivia.assets.model.proving.stored import committed_to_erase

    return len(committed_to_erase(snapshot))


def description_of(snapshot: Snapshot) -> Description:
    status, base = status_of(snapshot), snapshot.record(SETTINGS, ModelSettings).base_model
    return Description(
        noun="Model",
        # A report is handed on, and the path of a base model is the operator's own business.
        kind=f"A fine-tuning of {base.details['base_model']}" if base else status.model,
        task=status.task,
        base_model=base.limit if base else None,
        guarantee=status.guarantee,
        rows=status.rows,
        people=status.people,
        sha256=status.model_sha256,
        withdrawn=status.model_sha256 is None,
        quality=status.quality,
        notices=tuple(_notices(status)),
    )


def _notices(status: Status) -> Iterator[str]:
    if status.retrain_due:
        yield f"A retraining is due: {status.approximate_requests} approximate erasure(s) have added up."
    if people := {one.person for one in status.misanswered}:
        yield (
            f"{len(people):,} answer(s) of “not found” may be false: rows are held under an id that is "
            "nearly the same. The operator must settle them."
        )
    if status.unsound_answers:
        yield (
            f"{status.unsound_answers:,} answer(s) of “not found” may be false: an earlier version gave "
            "them, though this model’s rows name nobody."
        )
    if copies := [f"the {copy.kind} of {copy.time[:10]}" for copy in status.stale_copies]:
        yield (
            "Copies outside the workspace that were made before an erasure should be deleted or replaced: "
            f"{', '.join(copies)}."
        )


def _features(encoder: Encoder | None, settings: ModelSettings) -> list[Feature]:
    by_name = {one.name: one for one in (encoder.features if encoder else ())}
    return [by_name[name] for name in settings.schema.features if name in by_name]

"""What `forget` returns for a model."""

from oblivia.assets.model.asset import ModelAsset
from oblivia.assets.model.erasing.updating import ModelEffect
from oblivia.assets.model.results import Outcome
from oblivia.workspace.erasure import Answered


def outcome_of(asset: ModelAsset, answered: Answered[ModelEffect], *, dry_run: bool = False) -> Outcome:
    effect, named, state = answered.effect, answered.named, asset.change.state
    return Outcome(
        rows=effect.rows,
        people=effect.people,
        not_found=len(named.not_found),
        already_erased=len(named.earlier),
        doubtful=tuple(named.doubtful),
        twins=named.remaining_twins,
        method=effect.method,
        guarantee=answered.guarantee,
        audit=effect.audit,
        heldout_accuracy=state.heldout_accuracy,
        quality_before=effect.quality_before,
        quality=state.quality,
        model_sha256=state.model_sha256,
        export_sha256=None if effect.only_planned else asset.change.export_sha256,
        receipt=None if answered.receipt is None else str(answered.receipt),
        accepted=effect.accepted,
        limits=answered.limits,
        stale_copies=effect.stale_copies,
        dry_run=dry_run,
        plan=effect.plan,
    )

"""Bringing a model in line with rows that were taken out, and auditing it."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import pyarrow as pa

from oblivia.assets.asset import Effect
from oblivia.assets.model.change import NEW_COMMAND, Change
from oblivia.assets.model.erasing.limits import NOT_COMPARED
from oblivia.assets.model.erasing.pooling import add_to_pool
from oblivia.assets.model.exports.card import way_to_a_model
from oblivia.auditing.finding import Finding
from oblivia.core.errors import CheckFailedError, UnfitError, warn
from oblivia.core.evidence import Guarantee
from oblivia.dataset.duplicates import remove_duplicates
from oblivia.dataset.intake import training_rows
from oblivia.dataset.parts import column
from oblivia.dataset.samples import HELDOUT
from oblivia.models.evidence import finding_of, score_sets
from oblivia.models.learner import Erased, Trained
from oblivia.models.state import Copy
from oblivia.targets.quality import Quality
from oblivia.unlearning.policy import Plan, Policy
from oblivia.unlearning.routes import NO_METHOD

WITHDRAW = "withdraw"


@dataclass(frozen=True, kw_only=True)
class ModelEffect(Effect):
    audit: Finding
    quality_before: Quality | None
    trained: Trained | None = None
    stale_copies: tuple[Copy, ...] = ()
    plan: Plan | None = None
    by_words: bool = False
    mentioned: bool = False
    """Whether the rows that remain have an erased id in their text."""


class Update:
    """Make one before any row is taken out.

    Args:
        whole_people: Whether the rows go by person. The test for a whole class needs unseen rows of that
            class, which are about to be taken out.
    """

    def __init__(self, change: Change, policy: Policy, *, whole_people: bool, dry_run: bool = False) -> None:
        self._change, self._policy, self._dry_run = change, policy, dry_run
        self._people, self._unseen = (
            change.rows.counts.people,
            None if whole_people else change.rows.sample(change.rows.unseen),
        )

    def after(self, rows: pa.Table | None, *, some_not_found: bool = False) -> ModelEffect:
        change = self._change
        effect = ModelEffect(
            rows=0 if rows is None else len(rows),
            people=self._people - change.rows.counts.people,
            method=NO_METHOD,
            guarantee=change.state.guarantee,
            audit=Finding.untested("No rows were erased, so there is nothing to audit."),
            quality_before=change.state.quality,
        )
        if rows is None:
            if some_not_found and change.state.replaced:
                # Their rows may have expired, and so be in whatever was made before the last snapshot.
                return replace(effect, stale_copies=_stale_copies(change, made_until=change.state.replaced))
            return effect
        _warn_about_duplicates(change, rows)
        if (left := change.too_little) or not change.state.model_sha256:
            return self._withdraw(effect, f"This leaves {left} to train on")
        unseen = change.rows.sample(change.rows.unseen) if self._unseen is None else self._unseen
        erased = Erased(training=training_rows(rows), unseen=change.target.scored(unseen))
        if len(erased.training):
            change.target.warn_if_poor(change.rows.statistics)
        try:
            return self._plan(effect, erased) if self._dry_run else self._forget(effect, erased)
        except UnfitError as failure:
            # The cause may pass, as a lack of memory does, so a model in service is not deleted unasked.
            if not self._policy.accept:
                raise CheckFailedError(
                    f"No model can be fitted to the remaining rows. {failure.cause} Nothing was changed. "
                    "Add --accept to erase the rows all the same, which deletes the model."
                ) from None
            return self._withdraw(effect, "No model can be fitted to the remaining rows")

    def _plan(self, effect: ModelEffect, erased: Erased) -> ModelEffect:
        plan = self._change.learner.plan(self._change.job(), erased, self._policy)
        first = next((route for route in plan.routes if (route.method,) == plan.order[:1]), None)
        effect = replace(effect, plan=plan, only_planned=True, audit=Finding.untested("This was a dry run."))
        return replace(effect, method=first.method, guarantee=first.guarantee) if first else effect

    def _forget(self, effect: ModelEffect, erased: Erased) -> ModelEffect:
        change = self._change
        new_command, before = NEW_COMMAND in change.files, change.state.model_sha256
        trained = change.update_model(lambda job: change.learner.forget(job, erased, self._policy))
        if new_command and change.state.model_sha256 != before:
            trained.limits += (NOT_COMPARED,)
        known = trained.heldout_outputs if self._unseen is None and change.rows.unseen is HELDOUT else None
        sets = score_sets(
            trained.scorer, trained.encoder, change.job(), erased, known, trained.member_outputs
        )
        finding = trained.finding or finding_of(sets)
        if change.learner.pools_requests and not isinstance(sets, str):
            add_to_pool(change.files, sets, trained.guarantee, change.settings.seed)
        if trained.guarantee == Guarantee.APPROXIMATE:
            change.set(
                approximate_requests=change.state.approximate_requests + 1,
                approximate_rows=change.state.approximate_rows + len(erased.training),
            )
        return replace(
            effect,
            method=trained.method,
            guarantee=trained.guarantee,
            audit=finding.after_retraining(trained.guarantee),
            accepted=bool(trained.overridden),
            rebuilt=trained.retrained,
            trained=trained,
            stale_copies=_stale_copies(change),
        )

    def _withdraw(self, effect: ModelEffect, why: str) -> ModelEffect:
        """Nothing stands in the way of an erasure, not even that it takes the model with it."""
        change, had_model = self._change, self._change.state.model_sha256
        change.withdraw_model()
        if had_model:
            warn(f"{why}, so the workspace has no model. {way_to_a_model(change.settings)}")
        return replace(
            effect,
            method=WITHDRAW,
            guarantee=Guarantee.EXACT,
            audit=Finding.untested("No model is left to audit."),
            rebuilt=True,
            stale_copies=_stale_copies(change),
        )


def _warn_about_duplicates(change: Change, rows: pa.Table) -> None:
    copies, settings = remove_duplicates(change.files, column(rows, "key")), change.settings
    # Without a label, a row is often no more than an item, which many people have.
    if copies and (settings.schema.task not in ("none", "recommendation") or settings.numbered):
        warn(
            f"{copies:,} remaining row(s) of other people are exact copies of erased ones, so the model "
            "can still learn their content. If they describe the same people, erase those ids too."
        )


def _stale_copies(change: Change, made_until: str | None = None) -> tuple[Copy, ...]:
    """Mark copies as stale. One that was reported before and has since gone is dropped."""
    # A copy in a registry has no path to look at, so only the desk can say that it has gone.
    remaining = (
        copy
        for copy in change.state.copies
        if not copy.stale or not Path(copy.path).is_absolute() or Path(copy.path).exists()
    )
    marked = (
        msgspec.structs.replace(c, stale=c.stale or made_until is None or c.time <= made_until)
        for c in remaining
    )
    change.set(copies=tuple(marked))
    return tuple(copy for copy in change.state.copies if copy.stale)

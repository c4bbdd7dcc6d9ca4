"""One change of a model's workspace: the steps that `train`, `add`, `forget` and `restore` share."""

import logging
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from oblivia.assets.model.exports.card import card_of
from oblivia.assets.model.holder import RowHolder
from oblivia.assets.model.sufficiency import is_weightless, too_little
from oblivia.assets.model.trust import require_trust
from oblivia.bookkeeping import journal
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.dataset.rows import EditableRows
from oblivia.dataset.samples import HELDOUT
from oblivia.features.encoder import Encoder
from oblivia.ledger.entries import Annex, Entry, Erasure
from oblivia.models.folders import LISTING, brought_details, keep_hashes
from oblivia.models.kinds import kind_named
from oblivia.models.learner import Job, Learner, Trained
from oblivia.models.settings import SETTINGS, ModelSettings, Runtime
from oblivia.models.state import ENCODER, POOL, STATE, State
from oblivia.store.transaction import Transaction
from oblivia.targets.quality import warn_about_fall

NEW_COMMAND = "new-command.json"
"""A file that is there from a change of the retraining command until that command has made a model."""

_log = logging.getLogger(__name__)


class Change:
    def __init__(self, files: Transaction, runtime: Runtime) -> None:
        files.signer()  # A missing key should stop the work before it starts.
        self.files, self.runtime = files, runtime
        self.proof: Any = None
        """The order for a proof of this change's retraining."""
        self.settings = files.record(SETTINGS, ModelSettings)
        self.state = files.record(STATE, State) if STATE in files else State()
        self.rows = EditableRows(files, self.settings)
        self.kind, self.target = kind_named(self.settings.model), self.settings.target

    @cached_property
    def learner(self) -> Learner:
        require_trust(self.files, self.settings)
        if not self.settings.provable:
            return self.kind.learner(self.settings, self.runtime)
        from oblivia.assets.model.proving.learner import provable_learner

        return provable_learner(self.kind, self.settings, self.runtime)

    @property
    def holder(self) -> RowHolder:
        return RowHolder(self.files, self.settings, self.state, self.rows)

    @property
    def too_little(self) -> str | None:
        return too_little(self.settings, self.rows.statistics, needs_variety=self.learner.needs_variety)

    def check_trainable(self) -> None:
        schema = self.settings.schema
        if schema.heldout_from and self.rows.counts.rows and not self.rows.statistics.rows:
            raise InputError(
                f"Every row has {schema.heldout_from.value} or later under {schema.heldout_from.column!r}, "
                "so none is left to train on. Check --heldout-from."
            )
        self.target.check(self.rows.statistics)
        if is_weightless(self.settings, self.rows.statistics):
            raise InputError(
                f"Every training row has the weight 0 under {schema.row_weight!r}. Check --row-weight."
            )

    def job(self) -> Job:
        """The learner's view of the rows as they now stand."""
        encoder = self.files.record(ENCODER, Encoder) if ENCODER in self.files else None
        return Job(
            files=self.files,
            rows=self.rows,
            state=self.state,
            encoder=encoder,
            proof=self.proof,
            target=self.target,
        )

    def update_model(self, step: Callable[[Job], Trained]) -> Trained:
        """Run one of the learner's steps, and record the model that it gives."""
        job, started = self.job(), time.perf_counter()
        trained = step(job)
        seconds = time.perf_counter() - started
        _log.info("Updated the model by %s (%s) in %.2f s", trained.method, trained.guarantee, seconds)
        heldout, quality = self.target.scored(self.rows.sample(HELDOUT)), None
        if trained.scorer and len(heldout):
            if trained.heldout_outputs is None:
                trained.heldout_outputs = trained.scorer(heldout)
            quality = self.target.quality(
                trained.heldout_outputs, heldout, trained.encoder, self.state.quality
            )
        warn_about_fall(self.state.quality, quality, own_recipe=self.settings.own_weights)
        self.files.put_record(ENCODER, trained.encoder)
        keep_hashes(self.files, self.kind.model_file)
        if self.kind.flat_export and job.encoder is None and self.runtime.weights:
            trained.details |= brought_details(self.files, self.runtime.weights)
        self.set(model_sha256=self.files.file(self.kind.model_file).sha256, quality=quality)
        if trained.retrained and self.state.approximate_requests:
            self.files.drop(POOL)  # It spoke of approximations that this model no longer has.
        if trained.retrained:
            self.files.drop(NEW_COMMAND)
            self.set(
                fit_seconds_per_row=seconds / self.rows.counts.rows,
                approximate_requests=0,
                approximate_rows=0,
            )
        if trained.retrained or trained.guarantee == Guarantee.APPROXIMATE or job.encoder is None:
            self.set(guarantee=trained.guarantee)
        return trained

    def withdraw_model(self) -> None:
        """Keep nothing that was learnt, when too few rows are left to learn from."""
        self.learner.withdraw(self.job())
        for name in (self.kind.model_file, LISTING, ENCODER, POOL, NEW_COMMAND):
            self.files.drop(name)
        self.set(
            model_sha256=None,
            quality=None,
            guarantee=Guarantee.EXACT,
            approximate_requests=0,
            approximate_rows=0,
        )

    @property
    def export_sha256(self) -> str | None:
        return card_of(self.files, self.state).export_sha256 if self.state.model_sha256 else None

    def set(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def log(
        self,
        action: str,
        trained: Trained | None = None,
        *,
        annex: Annex = journal.NO_ANNEX,
        erasure: Erasure | None = None,
        **details: Any,
    ) -> Entry:
        """Store the state, and sign an entry about the model as it now is."""
        self.files.put_record(STATE, self.state)
        if trained:
            details |= trained.details | self.state.public_quality
            details |= {"total_rows": self.rows.counts.rows, "numbered": self.state.numbered}
        retrained = trained.guarantee if trained and trained.retrained else None
        return journal.append(
            self.files,
            action,
            annex=annex,
            erasure=erasure,
            id_kind=self.settings.id_kind if erasure else "text",
            model_sha256=self.state.model_sha256,
            export_sha256=self.export_sha256,
            # With no model left, nothing of an earlier approximate erasure is left either.
            retrained=retrained if self.state.model_sha256 else Guarantee.EXACT,
            details=details,
        )

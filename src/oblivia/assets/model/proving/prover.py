"""The provider's steps round one training: log the rows, commit, take a nonce, and sign the run."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from oblivia.assets.model.proving.committed import CommittedRows, owned, training_batches
from oblivia.assets.model.proving.stored import (
    PENDING,
    TERMS,
    EditableLeaves,
    Leaves,
    append,
    committed_to_erase,
    read_log,
)
from oblivia.assets.model.sufficiency import too_little
from oblivia.core.errors import CheckFailedError, InputError, warn
from oblivia.core.hashing import sha256
from oblivia.features.encoder import Encoder
from oblivia.features.statistics import Statistics
from oblivia.models.learner import Job
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.proofs.folder import INDEX, MODEL, Writer, checkpoints_root
from oblivia.proofs.leaves import roots_of
from oblivia.proofs.messages import Commitment, Ingest, Nonce, Run, SignedDraw, hash_of
from oblivia.proofs.replay import preprocessing_hash
from oblivia.proofs.terms import MAX_ROWS, NetworkTerms, RidgeTerms, RowLayout, Terms, check_size
from oblivia.store.transaction import Transaction


@dataclass(frozen=True)
class Order:
    """Without an auditor's nonce the workspace draws its own, and the proof is self-attested."""

    folder: Path
    nonce: SignedDraw | None

    @property
    def filled(self) -> bool:
        return (self.folder / INDEX).exists()


def require_trainable(settings: ModelSettings, remaining: Statistics) -> None:
    if left := too_little(settings, remaining, needs_variety=True):
        raise InputError(
            f"That would leave {left} to train on, and so no training to prove. Nothing was changed. "
            "Erase with plain `oblivia forget`, which deletes the model and signs the receipt."
        )


class Prover:
    """Making one logs all that comes before training. Then train on `rows` with `seed`, and call `finish`.

    Args:
        model: The terms to log if this is the first training. Later ones keep those.
        code: The hash of the source of the user's own factory, as it is now.
    """

    def __init__(
        self, job: Job, settings: ModelSettings, model: RidgeTerms | NetworkTerms, code: str | None = None
    ) -> None:
        self._files, self._log, self._leaves = job.files, read_log(job.files), Leaves(job.files)
        order: Order | None = job.proof
        nonce, layout = order.nonce if order else None, _layout(settings)
        logged = job.files.record(TERMS, Terms) if TERMS in job.files else None
        if not nonce:
            _give_up_commitment(job.files, "Run `oblivia proof commit` again.")
        if logged and logged.code_sha256 != code:
            logged = self._follow_code(logged, code, committed=nonce is not None)
        self.terms = (
            replace(logged, layout=layout) if logged else Terms(layout=layout, model=model, code_sha256=code)
        )
        self.writer = Writer(order.folder if order else None)

        check_size(job.rows.statistics.rows, MAX_ROWS, "rows")
        self.rows = CommittedRows(job, layout, len(self._log))
        self._commitment = Commitment(roots=self.rows.roots, environment=self.terms.environment())

        if nonce:
            self._take(nonce)
        else:
            self._attest(new_rows=self.terms != logged or self.rows.new > 0)
        job.files.drop(PENDING)
        self.seed = self._log.seed

    def finish(self, encoder: Encoder, model: bytes) -> dict[str, str]:
        """Sign the run, and write the proof if one was ordered. Returns what the ledger should say of it."""
        run = Run(
            roots=self._commitment.roots,
            preprocessing_sha256=preprocessing_hash(encoder),
            checkpoints_root=checkpoints_root(self.writer.files),
            model_sha256=sha256(model),
        )
        if not isinstance(self._log.last, Run):
            append(self._files, self._log, run)
        elif run != self._log.last:
            raise CheckFailedError("This nonce gave another model before. Run `oblivia proof commit` again.")
        if self.writer.folder:
            self.writer.put(MODEL, model)
            removed = self._leaves.removed_since(self._log.latest(Ingest)[0])
            self.writer.put_rows((rows.to_bytes() for rows in self.rows.opened()), removed)
            self.writer.finish(self._log, self.terms, self._files.signer())
        return {"proof_log_head": self._log.head}

    def _follow_code(self, logged: Terms, code: str | None, *, committed: bool) -> Terms:
        """The terms once new code is logged, with the rows as they were, so that removals stay provable."""
        if committed and logged.code_sha256 is None:  # The verifier will say that no code was fixed.
            return logged
        if committed:
            raise CheckFailedError(
                "The factory's code is not the one that was logged before the nonce. Put that back, or log "
                "the new code with `oblivia retrain` and then run `oblivia proof commit` again."
            )
        terms, rows = replace(logged, code_sha256=code), self._leaves.at(len(self._log))
        self._files.put_record(TERMS, terms)
        roots = roots_of((leaf.sealed for leaf in rows), self._files.spill)
        append(self._files, self._log, terms.ingest(roots))
        return terms

    def _attest(self, *, new_rows: bool) -> None:
        files, log = self._files, self._log
        if new_rows:
            files.put_record(TERMS, self.terms)
            append(files, log, self.terms.ingest(self._commitment.roots))
        append(files, log, self._commitment)
        append(files, log, Nonce(draw=SignedDraw.make("nonce", log.head, files.signer())))

    def _take(self, nonce: SignedDraw) -> None:
        """Log an auditor's nonce. The one that is logged already may come again, to write its proof anew."""
        log, again = self._log, "Run `oblivia proof commit`, and ask for a nonce for that."
        index, committed = log.latest(Commitment)
        if nonce.open("nonce").answers != hash_of(log.envelopes[index]):
            raise CheckFailedError(f"The nonce is not for this workspace's latest commitment. {again}")
        answered = not isinstance(log.last, Commitment)
        if answered and not log.latest(Nonce)[1].draw.is_same(nonce):
            raise CheckFailedError(f"That commitment has had its one nonce. {again}")
        if committed.roots != self._commitment.roots:
            raise CheckFailedError(f"The rows have changed since the commitment. {again}")
        if committed != self._commitment:
            raise InputError(f"The commitment was made on another machine or library build. {again}")
        if not answered:
            append(self._files, log, Nonce(draw=nonce))


def withdraw(job: Job) -> None:
    """Erase the leaves of the rows that have gone, where too few remain to train on. Nothing is logged."""
    settings = job.files.record(SETTINGS, ModelSettings)
    if job.proof:
        require_trainable(settings, job.rows.statistics)
    rows = owned(job.files, training_batches(job), _layout(settings), opened=False)
    EditableLeaves(job.files).shrink(rows if job.rows.statistics.rows else (), len(read_log(job.files)))
    _give_up_commitment(job.files, "Erase anyone else whom it named with plain `oblivia forget`.")


def _give_up_commitment(files: Transaction, advice: str) -> None:
    if PENDING in files:
        named = len(committed_to_erase(files))
        kept = f" That by itself does not erase the {named:,} person(s) whom it named." * bool(named)
        warn(f"This gives up the commitment that was waiting for a nonce.{kept} {advice}")
        files.drop(PENDING)


def _layout(settings: ModelSettings) -> RowLayout:
    schema = settings.schema
    return RowLayout(
        features=schema.features,
        shape=schema.shape,
        dtype=schema.dtype,
        picture_size=schema.picture_size,
        rules=UNSET if schema.rules == 1 else schema.rules,
        types=schema.types or UNSET,
        task="regression" if schema.task == "regression" else UNSET,
        row_weight=schema.row_weight or UNSET,
    )

"""The provider's steps round one training: log the rows, commit, take a nonce, and sign the run."""

from functools import cache

from oblivia.core.errors import CheckFailedError, InputError, warn
from oblivia.core.hashing import sha256
from oblivia.data.encoder import Encoder
from oblivia.proofs.folder import MODEL, Writer, checkpoints_root
from oblivia.proofs.leaves import Contents, OpenRows, roots_of
from oblivia.proofs.messages import Commitment, Ingest, Nonce, Run, SignedDraw, hash_of
from oblivia.proofs.replay import preprocessing_hash
from oblivia.proofs.terms import MAX_ROWS, Layout, NetworkTerms, RidgeTerms, Terms, check_size
from oblivia.workspace.learners.base import Job
from oblivia.workspace.proving.orders import Order
from oblivia.workspace.proving.stored import PENDING, TERMS, Leaves, append, read_log
from oblivia.workspace.settings import Settings


class Prover:
    """Making one logs all that comes before training. Then train on `rows` with `seed`, and call `finish`.

    Args:
        model: The terms to log if this is the first training. Later ones keep those.
    """

    def __init__(self, job: Job, settings: Settings, model: RidgeTerms | NetworkTerms) -> None:
        self._files, self._log, self._leaves = job.files, read_log(job.files), Leaves(job.files)
        order: Order | None = job.proof
        schema, logged = settings.schema, job.files.record(TERMS, Terms) if TERMS in job.files else None
        layout = Layout(
            features=schema.features, shape=schema.shape, dtype=schema.dtype, picture_size=schema.picture_size
        )
        self.terms = Terms(layout=layout, model=logged.model if logged else model)
        self.writer = Writer(order.folder if order else None)

        table, index = job.rows.training(), len(self._log)
        check_size(len(table), MAX_ROWS, "rows")
        contents, owners = (
            Contents.of(table, layout),
            map(cache(job.files.pseudonym), table["person"].to_pylist()),
        )
        leaves = self._leaves.follow(job.files, list(zip(owners, contents.hashes(), strict=True)), index)
        sealed = [leaf.sealed for leaf in leaves]
        self._open, self.rows = OpenRows.arrange(table, contents, sealed, [leaf.salt for leaf in leaves])
        self._commitment = Commitment(roots=roots_of(sealed), environment=self.terms.environment())

        if order and order.nonce:
            self._take(order.nonce)
        else:
            self._attest(new_rows=self.terms != logged or any(leaf.added == index for leaf in leaves))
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
            self.writer.put_rows(
                *self._open.to_bytes(), self._leaves.removed_since(self._log.latest(Ingest)[0])
            )
            self.writer.finish(self._log, self.terms, self._files.signer())
        return {"proof_log_head": self._log.head}

    def _attest(self, *, new_rows: bool) -> None:
        files, log = self._files, self._log
        if isinstance(log.last, Commitment):
            warn(
                "This gives up the commitment that was waiting for a nonce. Run `oblivia proof commit` again."
            )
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
        if answered and log.latest(Nonce)[1].draw != nonce:
            raise CheckFailedError(f"That commitment has had its one nonce. {again}")
        if committed.roots != self._commitment.roots:
            raise CheckFailedError(f"The rows have changed since the commitment. {again}")
        if committed != self._commitment:
            raise InputError(f"The commitment was made on another machine or library build. {again}")
        if not answered:
            append(self._files, log, Nonce(draw=nonce))

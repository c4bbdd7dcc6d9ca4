"""`ProvableWorkspace`: the provider's calls in an exchange with an auditor."""

from collections.abc import Iterable

from oblivia.assets.model.asset import ModelAsset
from oblivia.assets.model.change import Change
from oblivia.assets.model.proving.orders import require_model
from oblivia.assets.model.proving.prover import require_trainable
from oblivia.assets.model.proving.stored import PENDING, TERMS, Leaves, append, committed_to_erase, read_log
from oblivia.assets.model.results import Outcome
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.files import PathLike, atomic_file, write_atomic
from oblivia.core.records import Record, to_json
from oblivia.core.results import with_warnings
from oblivia.dataset.intake import training_rows
from oblivia.dataset.parts import read_rows
from oblivia.dataset.rows import owned_by
from oblivia.features.statistics import Statistics
from oblivia.people.ids import PersonId, id_text
from oblivia.proofs.auditor import read_draw
from oblivia.proofs.leaves import roots_of
from oblivia.proofs.messages import Commitment, Ingest, Log, LogFile
from oblivia.proofs.terms import Terms
from oblivia.register.requests import resolve_pending
from oblivia.standings.resolving import SETTLE, Resolution, resolve
from oblivia.tables.arrow.arrays import keep
from oblivia.unlearning.policy import Policy
from oblivia.workspace.erasure import erase_people
from oblivia.workspace.model import Workspace
from oblivia.workspace.outcomes import outcome_of


class Committed(Record, frozen=True, kw_only=True):
    """`rows` and `people` are those that the next model will train on."""

    path: str
    rows: int
    people: int
    people_to_erase: int
    removed_rows: int
    """Since rows were last added, the rows to be erased now included."""
    twins: tuple[str, ...] = ()
    """The held ids that are loosely equal to one that was named, and whose rows stay."""
    warnings: tuple[str, ...] = ()


class Proved(Record, frozen=True, kw_only=True):
    proof: str
    model_sha256: str | None
    heldout_accuracy: float | None
    erasure: Outcome | None
    """The result of `forget`, if the commitment named people."""
    warnings: tuple[str, ...] = ()


class ProvableWorkspace(Workspace):
    """A workspace that was made with `provable=True`."""

    @with_warnings
    def commit_proof(
        self, output: PathLike, *, people: Iterable[PersonId] | None = None, pending: bool = False
    ) -> Committed:
        """Log the rows of the next model, and write the file that an auditor answers with a nonce.

        Args:
            people: Leave these out. They are erased by `answer_nonce`, and not before.
            pending: Leave out everyone who has an open request.
        """
        self._require_provable()
        with atomic_file(self._outside(output)) as draft, self._change() as asset:
            change, files, log = asset.change, asset.files, read_log(asset.files)
            require_model(change)
            named = _named(
                asset, None if people is None else self._ids(asset.holder, people), pending=pending
            )
            require_trainable(change.settings, _statistics_without(change, named.held))
            queued = (*named.erased, *named.not_found, *named.doubtful, *named.earlier)
            leaving = set(map(files.pseudonym, queued if pending else named.held))
            staying = (leaf.sealed for leaf in Leaves(files).at(len(log)) if leaf.owner not in leaving)
            commitment = Commitment(
                roots=roots_of(staying, files.spill), environment=files.record(TERMS, Terms).environment()
            )
            # The same commitment again must not look like a try for another nonce.
            if log.last != commitment:
                append(files, log, commitment)
                change.log("commit", proof_log_head=log.head)
            files.put_record(PENDING, sorted(owner.hex() for owner in leaving))
            draft.write_bytes(_log_file(log))
        if twins := named.remaining_twins:
            warn(
                f"The commitment keeps the rows of {listing(twins)}, loosely equal to an id that was named. "
                f"{SETTLE} Then commit again."
            )
        return Committed(
            path=str(output),
            rows=commitment.roots.rows,
            people=commitment.roots.people,
            people_to_erase=len(leaving),
            removed_rows=log.latest(Ingest)[1].roots.rows - commitment.roots.rows,
            twins=twins,
        )

    @with_warnings
    def answer_nonce(self, nonce: PathLike, output: PathLike) -> Proved:
        """Erase whom the commitment left out, retrain under the auditor's nonce, and write the proof."""
        self._require_provable()
        erasure = None
        with self._change(output, nonce=read_draw(nonce)) as asset:
            if people := _people_to_erase(asset):
                erasure = outcome_of(asset, erase_people(asset, people, Policy(), missing="record"))
        return Proved(
            proof=str(output),
            model_sha256=asset.change.state.model_sha256,
            heldout_accuracy=asset.change.state.heldout_accuracy,
            erasure=erasure,
        )

    def export_proof_log(self, output: PathLike) -> int:
        """Write the protocol's log, which holds no row and no pseudonym. Returns its length."""
        self._require_provable()
        log = self._store.view(read_log)
        write_atomic(self._outside(output), _log_file(log))
        return len(log)

    def _require_provable(self) -> None:
        if not self._settings().provable:
            raise InputError(f"{self.path} was not made with `train --provable`. Make one that is.")


def _named(asset: ModelAsset, people: tuple[str, ...] | None, *, pending: bool) -> Resolution:
    if pending and people is not None:
        raise InputError("Give either the people to erase or --pending.")
    if pending:
        return resolve_pending(asset.register)
    resolution = resolve(asset.holder, people or ())
    resolution.refuse_unanswerable(asset.holder)
    resolution.refuse_unknown(asset.holder, "Correct the list.")
    return resolution


def _statistics_without(change: Change, people: set[str]) -> Statistics:
    remaining, schema = change.rows.statistics, change.settings.schema
    for name in change.rows.locate(map(change.rows.home, people)):
        rows = read_rows(change.files.file(name))
        remaining -= Statistics.of(training_rows(keep(rows, owned_by(people)(rows))), schema)
    return remaining


def _people_to_erase(asset: ModelAsset) -> tuple[str, ...]:
    """The commitment keeps only pseudonyms, so the ids are looked up in the rows and in the open requests."""
    files = asset.files
    leaving = set(map(bytes.fromhex, committed_to_erase(files)))
    asking = {r.person for r in asset.register.waiting if r.person and bytes.fromhex(r.pseudonym) in leaving}
    return tuple(sorted(set(map(id_text, asset.holder.named(leaving))) | asking))


def _log_file(log: Log) -> bytes:
    return to_json(LogFile(format=1, log=tuple(log.envelopes)), indent=2)

"""Verifying a proof of retraining, from its folder and a public key alone. The cheap checks come first."""

import errno
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.files import PathLike
from oblivia.core.records import Record
from oblivia.core.results import with_warnings
from oblivia.core.workers import IN_PROCESS, Workers
from oblivia.ledger.keys import PublicKey, read_public_key
from oblivia.proofs.auditor import check_since, read_draw
from oblivia.proofs.dates import check_dates
from oblivia.proofs.folder import open_proof
from oblivia.proofs.limits import limits_of
from oblivia.proofs.messages import Commitment, Ingest, Log, Nonce, Run
from oblivia.proofs.replay import FactorySource, Replay, Replayed
from oblivia.proofs.rows import checked_rows
from oblivia.proofs.sampling import detection_chance
from oblivia.proofs.terms import NetworkTerms
from oblivia.store.spill import Spill

Attestation = Literal["audited", "self-attested"]


class Verification(Record, frozen=True, kw_only=True):
    """What a proof that passed has shown."""

    model: str
    model_sha256: str
    attestation: Attestation
    """`audited` if the nonce is from the auditor whom the verifier named."""
    rows: int
    people: int
    people_root: str
    removed_rows: int
    ingested_at: str
    """When, by the provider's clock, the rows were last logged. Since then rows were only removed."""
    segments: int
    replayed: tuple[int, ...]
    detection_chance: float
    """The chance that the random part of the check meets a single bad segment."""
    exact: bool
    largest_drift: float
    abandoned: int
    retries: int = 0
    """Earlier runs in the log that were on the same rows."""
    limits: tuple[str, ...]
    seconds: float
    warnings: tuple[str, ...] = ()


@with_warnings
def verify(
    proof: PathLike,
    key: PathLike,
    *,
    auditor: PathLike | None = None,
    challenge: PathLike | None = None,
    spot: int | None = None,
    tolerance: float = 0.0,
    since: PathLike | None = None,
    factory: FactorySource | None = None,
    workers: Workers = IN_PROCESS,
) -> Verification:
    """Check that the proof's model is what its committed rows and seed give.

    Args:
        key: The provider's public key.
        auditor: The public key that must have issued the nonce.
        challenge: The auditor's challenge, to replay only the segments that it draws.
        spot: Replay only this many segments, drawn afresh.
        tolerance: The drift that a segment may have, as a share of its length. 0 asks for equal bits.
        since: An earlier commitment, log, proof or personal receipt, which the proof's log must extend.
        factory: The provider's own architecture, as MODULE:FACTORY or a function. Its code is run.

    Raises:
        CheckFailedError: The proof is wrong.
        InconclusiveError: The replay differs, but so does this machine from the provider's.
        InputError: The proof cannot be read, or is past a limit.
    """
    started = time.perf_counter()
    if not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is {tolerance}. It must be at least 0 and below 1.")
    if spot is not None and (spot < 1 or challenge is not None):
        raise InputError("--spot must be 1 or more, and cannot be given with --challenge.")
    provider, trusted = read_public_key(key), None if auditor is None else read_public_key(auditor)
    log, terms, files = open_proof(Path(proof), provider)
    check_dates(log)
    known = None if since is None else check_since(log, Path(since), provider)
    attestation = _attestation(log, provider, trusted)
    sample = (secrets.token_bytes(32), spot) if spot else None
    if challenge is not None:
        sample = _read_challenge(challenge, log, trusted)
    run, (ingested, ingest) = log.latest(Run)[1], log.latest(Ingest)
    with _spilling() as spill:
        replayed = _replay(
            Replay(
                terms=terms,
                rows=checked_rows(files, terms.layout, run.roots, ingest.roots, spill),
                spill=spill,
                files=files,
                seed=log.seed,
                environment=log.latest(Commitment)[1].environment,
                preprocessing_sha256=run.preprocessing_sha256,
                tolerance=tolerance,
                spot=sample,
                factory=factory,
                workers=workers,
            )
        )
    complete = len(replayed.drifts) == replayed.segments
    chance = 1.0 if complete or not sample else detection_chance(replayed.segments, sample[1])
    drift = max(replayed.drifts.values())
    return Verification(
        model=terms.model_name,
        model_sha256=run.model_sha256,
        attestation=attestation,
        rows=run.roots.rows,
        people=run.roots.people,
        people_root=run.roots.people_root,
        removed_rows=ingest.roots.rows - run.roots.rows,
        ingested_at=log.messages[ingested].time,
        segments=replayed.segments,
        replayed=tuple(sorted(replayed.drifts)),
        detection_chance=chance,
        exact=drift == 0,
        largest_drift=drift,
        abandoned=log.abandoned,
        retries=log.retries,
        limits=limits_of(
            log,
            terms,
            replayed,
            provider=provider,
            audited=attestation == "audited",
            known=known,
            chance=chance,
        ),
        seconds=time.perf_counter() - started,
    )


def _attestation(log: Log, provider: PublicKey, trusted: PublicKey | None) -> Attestation:
    signer = log.latest(Nonce)[1].draw.signer
    if trusted is not None and signer != trusted:
        maker = "the provider itself" if signer == provider else "another key"
        raise CheckFailedError(f"The nonce was issued by {maker}, not by the auditor whom you named.")
    return "audited" if trusted not in (None, provider) else "self-attested"


def _read_challenge(path: PathLike, log: Log, trusted: PublicKey | None) -> tuple[bytes, int]:
    if trusted is None:
        raise InputError("A challenge counts only if the provider did not make it. Add --auditor PUBLIC_KEY.")
    signed = read_draw(path)
    draw = signed.open("challenge")
    if signed.signer != trusted or draw.answers != log.head or not draw.checks:
        raise CheckFailedError("The challenge is not this auditor's answer to this run.")
    return bytes.fromhex(draw.value), draw.checks


@contextmanager
def _spilling() -> Iterator[Spill]:
    """Spilled files have no names, so no row stays in the temporary folder however this process ends."""
    try:
        folder = Path(tempfile.gettempdir())
    except FileNotFoundError:  # Nowhere is writable, which a small proof does not mind.
        folder = Path.cwd()
    try:
        with closing(Spill(folder)) as spill:
            yield spill
    except OSError as cause:
        if cause.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise
        raise InputError(
            f"A proof of this size needs room in {folder}: {cause.strerror}. "
            "Set TMPDIR to a folder that has some."
        ) from None


def _replay(replay: Replay) -> Replayed:
    """Only a network's proof loads torch."""
    if isinstance(model := replay.terms.model, NetworkTerms):
        from oblivia.proofs.network import replay_network

        return replay_network(replay, model)
    from oblivia.proofs.ridge import refit_ridge

    return refit_ridge(replay, model)

"""The auditor's side of the protocol: a key, nonces, challenges, and checks that the log only grew."""

from collections.abc import Sequence
from pathlib import Path

from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.files import PathLike, atomic_file, write_atomic
from oblivia.core.records import Record, from_json, read_limited, to_json
from oblivia.core.results import with_warnings
from oblivia.ledger.embedding import is_page
from oblivia.ledger.entries import KIND, Entry
from oblivia.ledger.envelope import Envelope
from oblivia.ledger.keys import (
    PrivateKey,
    PublicKey,
    private_pem,
    public_pem,
    read_private_key,
    read_public_key,
)
from oblivia.ledger.receipts import Receipt, parse_receipt
from oblivia.proofs import membership
from oblivia.proofs.dates import check_dates
from oblivia.proofs.folder import INDEX, read_index
from oblivia.proofs.messages import MAX_LOG_BYTES, Commitment, Ingest, Log, LogFile, Run, SignedDraw

MAX_DRAW_BYTES = 2**16


class Answer(Record, frozen=True, kw_only=True):
    """What an auditor has put their signature to."""

    path: str
    rows: int
    people: int
    removed_rows: int
    """Since rows were last added."""
    abandoned: int
    retries: int = 0
    """Earlier runs in the log that were on the same rows."""
    warnings: tuple[str, ...] = ()


class Comparison(Record, frozen=True, kw_only=True):
    earlier_messages: int
    messages: int
    abandoned: int
    warnings: tuple[str, ...] = ()


def make_auditor_key(path: PathLike) -> Path:
    """Write a new private key, and its public half beside it. Returns the path of that half."""
    private = Path(path)
    public = private.with_name(f"{private.stem}.public.pem")
    for taken in filter(Path.exists, (private, public)):
        raise InputError(f"{taken} already exists, and a key is never replaced. Choose a new name.")
    key = PrivateKey.generate()
    with atomic_file(private) as draft:
        draft.touch(0o600)
        draft.write_bytes(private_pem(key))
        write_atomic(public, public_pem(key.public_key()))
    return public


@with_warnings
def issue_nonce(
    commitment: PathLike,
    output: PathLike,
    *,
    key: PathLike,
    auditor_key: PathLike,
    since: PathLike | None = None,
) -> Answer:
    """Answer a commitment. The same commitment always gets the same nonce from one auditor's key.

    Args:
        key: The provider's public key.
        since: An earlier commitment, log, proof or personal receipt, which this log must extend.
    """
    provider = read_public_key(key)
    log = Log.open(_envelopes(Path(commitment)), provider)
    if not isinstance(log.last, Commitment):
        raise InputError(f"{commitment} does not end in an open commitment. Ask for `oblivia proof commit`.")
    if since is not None:
        check_since(log, Path(since), provider)
    return _answer(log, SignedDraw.make("nonce", log.head, read_private_key(auditor_key)), Path(output))


@with_warnings
def issue_challenge(
    proof: PathLike, output: PathLike, *, key: PathLike, auditor_key: PathLike, checks: int = 5
) -> Answer:
    """Draw the segments of a spot check, now that the proof has signed its checkpoints."""
    if not 1 <= checks <= 2**20:
        raise InputError(f"--checks is {checks}. It must be from 1 to the number of segments.")
    log = Log.open(_envelopes(Path(proof)), read_public_key(key))
    if not isinstance(log.last, Run):
        raise InputError(f"{proof} does not end in a run. Name the folder that `proof retrain` wrote.")
    challenge = SignedDraw.make("challenge", log.head, read_private_key(auditor_key), checks=checks)
    return _answer(log, challenge, Path(output))


@with_warnings
def compare_logs(earlier: PathLike, later: PathLike, *, key: PathLike) -> Comparison:
    """Check that the log in `later` extends the head in `earlier`, which may also be a personal receipt."""
    provider = read_public_key(key)
    log = Log.open(_envelopes(Path(later)), provider)
    size = check_since(log, Path(earlier), provider)
    return Comparison(earlier_messages=size, messages=len(log), abandoned=log.abandoned)


def check_since(log: Log, earlier: Path, key: PublicKey) -> int:
    """The number of messages that the log had at the head in `earlier`."""
    earlier = earlier.parent if earlier.name == INDEX and earlier.is_file() else earlier
    if earlier.is_dir() or not _is_receipt(content := read_limited(earlier, MAX_LOG_BYTES), earlier):
        heads = list(_envelopes(earlier))[-1:]
    else:
        heads = _quoted(parse_receipt(content, str(earlier)), log, key)
    if not heads:
        raise InputError(
            f"{earlier} holds no head of this log. Give a commitment, proof or personal receipt."
        )
    return max(log.check_holds(head, key).index for head in heads) + 1


def read_draw(path: PathLike) -> SignedDraw:
    return from_json(
        read_limited(Path(path), MAX_DRAW_BYTES), SignedDraw, f"{path} as an auditor's nonce or challenge"
    )


def _quoted(receipt: Receipt, log: Log, key: PublicKey) -> list[Envelope]:
    """Every message that a receipt gives as this log's. One that was made up for it shows as a fork."""
    quoted: dict[str, list[Envelope]] = {}
    for claim in receipt.claims:
        if claim.rows and claim.envelope.is_signed_by(key):
            ledger = claim.envelope.open(KIND, Entry, key).ledger_id
            quoted.setdefault(ledger, []).extend(membership.parse(claim.rows).messages)
    if quoted and log.messages[0].log_id not in quoted:
        raise CheckFailedError("The two files belong to different logs.")
    return quoted.get(log.messages[0].log_id, [])


def _is_receipt(content: bytes, path: Path) -> bool:
    return is_page(content) or "claims" in from_json(content, dict[str, object], str(path))


def _envelopes(path: Path) -> Sequence[Envelope]:
    if path.is_dir():
        return read_index(path).log
    return from_json(read_limited(path, MAX_LOG_BYTES), LogFile, f"{path} as a commitment or log").log


def _answer(log: Log, draw: SignedDraw, output: Path) -> Answer:
    check_dates(log)
    roots, ingested = log.latest(Commitment)[1].roots, log.latest(Ingest)[1].roots
    if roots.rows > ingested.rows:
        raise CheckFailedError("The commitment has more rows than were ever logged.")
    write_atomic(output, to_json(draw, indent=2))
    return Answer(
        path=str(output),
        rows=roots.rows,
        people=roots.people,
        removed_rows=ingested.rows - roots.rows,
        abandoned=log.abandoned,
        retries=log.retries,
    )

"""What an outsider can check with a public key and no workspace."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from oblivia.core.errors import CheckFailedError, InconclusiveError, listing, warn
from oblivia.core.files import PathLike
from oblivia.core.records import read_limited
from oblivia.core.results import with_warnings
from oblivia.ledger.keys import PublicKey, read_public_key
from oblivia.ledger.log import Head, check_extends, read_head
from oblivia.ledger.receipts import (
    MAX_RECEIPT_BYTES,
    CheckedClaim,
    CheckedReceipt,
    Claim,
    Receipt,
    parse_receipt,
    verify,
)

if TYPE_CHECKING:
    from oblivia.proofs.membership import CheckedEvidence


@with_warnings
def check_receipt(
    receipt: PathLike | Receipt, *, key: PathLike | Sequence[PathLike], export: PathLike | None = None
) -> CheckedReceipt:
    """What a receipt proves.

    Args:
        receipt: A receipt, its JSON file, or its page. Of a page, only the signed part is read.
        key: The issuer's public key or, for a receipt that covers several workspaces, each one's.
        export: A folder that `export` wrote, which must be a model that the receipt names.

    Raises:
        CheckFailedError: If any part was changed, or was signed by another key.
    """
    if not isinstance(receipt, Receipt):
        receipt = parse_receipt(read_limited(Path(receipt), MAX_RECEIPT_BYTES), f"{receipt} as a receipt")
    checked, _ = verify_with_rows(receipt, read_keys(key))
    if export is not None:
        _check_export(checked, Path(export))
    return checked


def read_keys(key: PathLike | Sequence[PathLike]) -> list[PublicKey]:
    return list(
        map(read_public_key, key if isinstance(key, Sequence) and not isinstance(key, str) else [key])
    )


def verify_with_rows(
    receipt: Receipt, keys: Sequence[PublicKey]
) -> "tuple[CheckedReceipt, Sequence[CheckedEvidence | None]]":
    """The whole check, and for each part what its proof about the person's rows shows."""
    checked = verify(receipt, keys)
    claims, evidence = zip(
        *(_check_rows(*pair, keys) for pair in zip(receipt.claims, checked.claims, strict=True)), strict=True
    )
    return replace(checked, claims=claims), evidence


def check_heads(old: PathLike, new: PathLike, *, key: PathLike) -> Head:
    """Check that the ledger only grew between two signed heads. Returns the newer."""
    public = read_public_key(key)
    head, proof = read_head(new, public)
    check_extends(read_head(old, public)[0], head, proof)
    return head


def _check_export(receipt: CheckedReceipt, folder: Path) -> None:
    from oblivia.assets.model.exports.card import CARD, model_names, read_export

    card = read_export(folder, error=CheckFailedError)
    if others := sorted({path.name for path in folder.iterdir()} - {CARD, *model_names(card)}):
        warn(f"{folder} also holds {listing(others)}, which no receipt covers. Try `oblivia scan` on it.")
    claims = (claim for claim in receipt.claims if claim.standing != "doubtful")
    entries = [entry for claim in claims for entry in (claim.entry, claim.upgrade) if entry]
    same_weights = [entry for entry in entries if entry.model_sha256 == card.model_sha256]
    if card.export_sha256 and any(entry.export_sha256 == card.export_sha256 for entry in same_weights):
        return
    if any(entry.export_sha256 is None for entry in same_weights):
        raise InconclusiveError(
            f"The weights in {folder} are the receipt's, but a receipt of format 1 does not cover the "
            "classes and the preprocessing."
        )
    raise CheckFailedError(f"{folder} is not the export of a model that this receipt names.")


def _check_rows(
    claim: Claim, checked: CheckedClaim, keys: Sequence[PublicKey]
) -> "tuple[CheckedClaim, CheckedEvidence | None]":
    entry, person = checked.entry, checked.person
    if claim.rows is None:
        return checked, None
    if claim.membership is None or person is None:
        raise CheckFailedError("The receipt has a proof about a person's rows, but names no person.")
    from oblivia.proofs import membership

    # A witness may have signed the entry too, but only its issuer signed the log.
    signers, run = list(filter(claim.envelope.is_signed_by, keys)), membership.parse(claim.rows).run
    key = next(filter(run.is_signed_by, signers), signers[0])
    salt = bytes.fromhex(claim.membership.salt)
    found = membership.check(claim.rows, person=entry.canonical(person), salt=salt, key=key)
    return replace(checked, rows=membership.summary(found, entry)), found

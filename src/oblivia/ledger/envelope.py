"""Signed records, in the Dead Simple Signing Envelope (DSSE 1.0).

The signature covers the payload's exact bytes and its type, so a message of one kind never passes as another.
"""

import base64
from typing import TypeVar

from cryptography.exceptions import InvalidSignature

from oblivia.core.errors import CheckFailedError
from oblivia.core.records import Record, from_json, to_json
from oblivia.ledger.keys import PrivateKey, PublicKey, fingerprint

R = TypeVar("R", bound=Record)


class Signature(Record, frozen=True, kw_only=True):
    keyid: str
    sig: str


class Envelope(Record, frozen=True, kw_only=True, rename="camel"):
    payload_type: str
    payload: str
    signatures: tuple[Signature]

    @classmethod
    def seal(cls, kind: str, record: Record, key: PrivateKey) -> "Envelope":
        payload = to_json(record)
        signature = key.sign(_signed_bytes(kind, payload))
        return cls(
            payload_type=_media_type(kind),
            payload=base64.b64encode(payload).decode(),
            signatures=(
                Signature(keyid=fingerprint(key.public_key()), sig=base64.b64encode(signature).decode()),
            ),
        )

    @property
    def signer(self) -> str:
        """The fingerprint of the key that the envelope claims. Only `open` checks the claim."""
        return self.signatures[0].keyid

    @property
    def content(self) -> bytes:
        """The payload, unchecked."""
        return _decode(self.payload)

    def open(self, kind: str, shape: type[R], key: PublicKey) -> R:
        """The record inside, if `key` signed it as a message of this kind."""
        if self.payload_type != _media_type(kind):
            raise CheckFailedError(f"Expected a signed {kind}, but found {self.payload_type[:80]!r}.")
        if self.signer != fingerprint(key):
            raise CheckFailedError(
                f"The {kind} was not signed by this key. Check that you have the right key."
            )
        payload = self.content
        try:
            key.verify(_decode(self.signatures[0].sig), _signed_bytes(kind, payload))
        except InvalidSignature:
            raise CheckFailedError(
                f"The {kind}'s signature does not match: it was changed after signing."
            ) from None
        return from_json(payload, shape, f"the signed {kind}")


def _media_type(kind: str) -> str:
    return f"application/vnd.oblivia.{kind}.v1+json"


def _signed_bytes(kind: str, payload: bytes) -> bytes:
    media_type = _media_type(kind).encode()
    return b"DSSEv1 %d %b %d %b" % (len(media_type), media_type, len(payload), payload)


def _decode(text: str) -> bytes:
    try:
        content = base64.b64decode(text, validate=True)
    except ValueError:
        content = None
    # Base64's last character has spare bits, in which a change would otherwise go unseen.
    if content is None or base64.b64encode(content).decode() != text:
        raise CheckFailedError("A signed message is not valid Base64: it was changed after signing.")
    return content

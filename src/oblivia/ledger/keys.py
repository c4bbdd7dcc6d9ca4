"""Ed25519 keys, kept as the PEM files that OpenSSL reads and writes."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from oblivia.core.errors import InputError
from oblivia.core.files import PathLike
from oblivia.core.hashing import sha256
from oblivia.core.records import read_limited

MAX_KEY_BYTES = 2**16

PrivateKey = Ed25519PrivateKey
PublicKey = Ed25519PublicKey


def fingerprint(key: PublicKey) -> str:
    return sha256(key.public_bytes_raw())


def private_pem(key: PrivateKey) -> bytes:
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)


def public_pem(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def read_private_key(path: PathLike) -> PrivateKey:
    content = read_limited(Path(path), MAX_KEY_BYTES)
    try:
        key = serialization.load_pem_private_key(content, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{path} is not an unencrypted Ed25519 private key in PEM form. Name the signing key."
        )
    return key


def read_public_key(path: PathLike) -> PublicKey:
    content = read_limited(Path(path), MAX_KEY_BYTES)
    try:
        key = serialization.load_pem_public_key(content)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(
            f"{path} is not an Ed25519 public key in PEM form. Name a public key, not a private one."
        )
    return key

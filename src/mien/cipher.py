"""Encryption of personal data in a gallery or the template cache, with AES-256-GCM."""

import hmac
import os
import secrets
from pathlib import Path

from mien.errors import GalleryError
from mien.files import replacing

_SHORTEST_KEY, _LONGEST_KEY = 32, 4096
_NONCE_BYTES = 12
_BUCKET_BYTES = 2


def read_key(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            key = file.read(_LONGEST_KEY + 1)
    except OSError as error:
        raise GalleryError(f"the key file {path} cannot be read: {error.strerror}") from error
    if key.isascii():  # An editor may add or change a line ending.
        key = key.strip()
    if not _SHORTEST_KEY <= len(key) <= _LONGEST_KEY:
        raise GalleryError(
            f"the key file {path} must hold {_SHORTEST_KEY} to {_LONGEST_KEY} random bytes; make one with: "
            "mien gallery keygen FILE"
        )
    return key


def write_new_key(path: Path) -> None:
    if path.exists():
        raise GalleryError(f"{path} exists, and a lost key cannot be recovered; choose another name")
    with replacing(path) as file:
        file.write(secrets.token_hex(32).encode() + b"\n")


class Cipher:
    """Seals data to a `place`, so that rows cannot be swapped. With no key, it passes data through."""

    def __init__(self, key: bytes | None, salt: bytes) -> None:
        self.salt = salt
        self._secret = hmac.digest(salt, key or b"", "sha256")
        self.check = None if key is None else self._derive(b"check")
        self._aes = None
        if key is not None:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            self._aes = AESGCM(self._derive(b"data"))

    def _derive(self, purpose: bytes) -> bytes:
        """HKDF-SHA-256, for one block of output."""
        return hmac.digest(self._secret, purpose + b"\x01", "sha256")

    def bucket(self, name: str) -> int:
        return int.from_bytes(self._derive(b"name:" + name.encode())[:_BUCKET_BYTES])

    def seal(self, data: bytes, place: str) -> bytes:
        if self._aes is None:
            return data
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, data, place.encode())

    def open(self, data: bytes, place: str) -> bytes:
        if self._aes is None:
            return data
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError) as error:
            raise GalleryError(f"the gallery's {place} has been damaged or altered") from error

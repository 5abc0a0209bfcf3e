"""Encryption. Every record is sealed whole, so no secret rests on having been recognised as one."""

import hmac
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stoker.store.backend import StoreError

_KEY_BYTES = 32
_NONCE_BYTES = 12
_LARGEST_FILE = 4096
_KEY = re.compile(rb"[0-9a-fA-F]{%d}" % (2 * _KEY_BYTES))


class WrongKey(Exception):
    """The bytes were not sealed with this key, or were changed since."""


class Vault:
    def __init__(self, key_file: Path) -> None:
        key = _read_key(key_file)
        self._cipher = AESGCM(key)
        self.unsealed = 0
        """How often it has been asked to."""
        self._naming_key = hmac.digest(key, b"names", "sha256")

    def seal(self, plain: bytes) -> bytes:
        return self.seal_each([plain])[0]

    def seal_each(self, plains: Sequence[bytes]) -> list[bytes]:
        random = os.urandom(_NONCE_BYTES * len(plains))
        nonces = (random[start : start + _NONCE_BYTES] for start in range(0, len(random), _NONCE_BYTES))
        return [nonce + self._cipher.encrypt(nonce, plain, None) for nonce, plain in zip(nonces, plains, strict=True)]

    def unseal(self, sealed: bytes) -> bytes:
        self.unsealed += 1
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise WrongKey from None

    def opens(self, sealed: bytes) -> bool:
        try:
            self.unseal(sealed)
        except WrongKey:
            return False
        return True

    def name(self, plain: bytes) -> str:
        """A digest that tells nothing about the text to someone without the key."""
        return hmac.digest(self._naming_key, plain, "sha256").hex()

    def tag(self, text: str) -> str:
        """A short digest, by which to find rows. It is quicker than `name`, and nothing rests on its being unique."""
        return blake2b(text.encode(errors="surrogatepass"), digest_size=8, key=self._naming_key).hexdigest()


def holds_a_key(file: Path) -> bool:
    """A large file is not opened. It may be the state, and closing that would drop this process's locks on it."""
    try:
        is_small = file.is_file() and file.stat().st_size < _LARGEST_FILE
        return is_small and bool(_KEY.fullmatch(file.read_bytes().strip()))
    except OSError as error:
        raise StoreError(f"cannot read the key {file}: {error.strerror}. Let this user read it.") from error


def ensure_key(key_file: Path) -> None:
    """Makes the key unless it exists. It appears whole or not at all, even if two processes race."""
    try:
        if not key_file.exists():
            _write_key(key_file)
    except OSError as error:
        message = f"cannot make the key {key_file}: {error.strerror}"
        raise StoreError(f"{message}. Its folder must exist, have space and be writable.") from error


def durable_vault(key_file: Path) -> Vault:
    """With the key in this file, which is made if there is none. One that was just copied here may not be on disk."""
    ensure_key(key_file)
    try:
        if not holds_a_key(key_file):
            message = f"{key_file} exists, and is not a key of {2 * _KEY_BYTES} hexadecimal digits"
            raise StoreError(f"{message}. It is left as it is. Name a file that does not exist yet.")
        if not os.statvfs(key_file).f_flag & os.ST_RDONLY:
            _sync(key_file)
            _sync(key_file.parent)
    except OSError as error:
        raise StoreError(f"cannot sync the key {key_file} to its disk: {error.strerror}. Name another file.") from error
    return Vault(key_file)


def _write_key(key_file: Path) -> None:
    with tempfile.NamedTemporaryFile("w", dir=key_file.parent) as draft:
        draft.write(os.urandom(_KEY_BYTES).hex() + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, key_file)
    _sync(key_file.parent)  # A power cut must not keep the state and lose its key.


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read_key(key_file: Path) -> bytes:
    try:
        text = key_file.read_bytes().strip()
    except OSError as error:
        message = f"cannot read the key {key_file}: {error.strerror}"
        raise StoreError(f"{message}. Let this user read it, or name another with STOKER_KEY_FILE.") from error
    if not _KEY.fullmatch(text):
        message = f"the key {key_file} is damaged: it must hold {2 * _KEY_BYTES} hexadecimal digits"
        raise StoreError(f"{message}. Restore it from a backup, or remove it if the state is still to be made.")
    return bytes.fromhex(text.decode())

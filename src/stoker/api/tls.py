"""Loads a server's certificate and key, and says what is wrong with them."""

import logging
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from stoker.model.errors import InputError, Location, Problem

_log = logging.getLogger("stoker")


def tls_context(certificate: str | None, key: str | None, public_url: str | None) -> ssl.SSLContext | None:
    """None for plain HTTP. Without `key`, the certificate's file holds the key too."""
    if certificate is None:
        if key:
            raise InputError(Problem("--tls-key is of no use without --tls-cert", hint="Give both, or neither."))
        return None
    if public_url and not public_url.startswith("https:"):
        message = "with --tls-cert the server speaks only HTTPS, but its --public-url is http"
        raise InputError(Problem(message, hint="Start it with https://."))
    _check_certificate(certificate)
    key = key or certificate
    if b"PRIVATE KEY-----" not in _read(key, "key"):
        _refuse(key, "the file has no private key in PEM form", "Name the key's file with --tls-key.")

    def refuse_passphrase() -> NoReturn:
        _refuse(key, "the TLS key has a passphrase", "Write a copy without it: openssl pkey -in OLD -out NEW")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.sslobject_class = _Connection
    try:
        context.load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            hint = "Give its own key, and put the server's certificate before its chain."
            _refuse(key, f"the TLS key is not that of the first certificate in {certificate}", hint)
        cause = error.reason or "not valid PEM"
        _refuse(key, f"OpenSSL refuses the TLS key or its certificate: {cause}", "Have a new pair issued.")
    return context


class _Connection(ssl.SSLObject):
    def unwrap(self) -> None:
        """Sends close_notify, and awaits no answer. An idle client sends none, and would hold up the server's stop."""
        with suppress(ssl.SSLWantReadError):
            super().unwrap()


def _check_certificate(file: str) -> None:
    """One that has expired stops no start, since the server also has operations to finish."""
    from cryptography import x509

    try:
        expiry = x509.load_pem_x509_certificates(_read(file, "certificate"))[0].not_valid_after_utc
    except ValueError:
        hint = "Give --tls-cert a file with a '-----BEGIN CERTIFICATE-----' block."
        _refuse(file, "the file has no valid certificate in PEM form", hint)
    if expiry < datetime.now(UTC):
        _log.warning("the certificate in %s expired on %s, so clients will refuse it", file, expiry.date())


def _read(file: str, what: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        _refuse(
            file, f"cannot read the TLS {what}: {error.strerror}", "Check the path, and that this user may read it."
        )


def _refuse(file: str, message: str, hint: str) -> NoReturn:
    raise InputError(Problem(message, Location(file), hint))

"""Makes key pairs of the kinds that Nova does. Import it only when one is needed."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_ssh_public_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID


def generate(kind: str, now: float) -> tuple[str, str]:
    """The public and the private half of an `ssh` or an `x509` pair."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    if kind == "x509":
        public = _certificate(key, datetime.fromtimestamp(now, UTC)).public_bytes(Encoding.PEM)
    else:
        public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    return public.decode(), key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def are_mismatched(public: str, private: str) -> bool:
    """Whether they are halves of different pairs. A half that cannot be read proves nothing."""
    try:
        key = load_pem_private_key(private.encode(), None)
        if "CERTIFICATE" in public:
            return key.public_key() != x509.load_pem_x509_certificate(public.encode()).public_key()
        return key.public_key() != load_ssh_public_key(public.encode())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False


def _certificate(key: rsa.RSAPrivateKey, now: datetime) -> x509.Certificate:
    """A self-signed client certificate. WinRM maps it to a user by its principal name."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stoker")])
    principal = b"stoker@localhost"
    as_utf8_string = bytes([0x0C, len(principal)]) + principal
    user = x509.OtherName(x509.ObjectIdentifier("1.3.6.1.4.1.311.20.2.3"), as_utf8_string)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now)
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName([user]), critical=False)
        .sign(key, hashes.SHA256())
    )

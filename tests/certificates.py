"""A self-signed certificate for 127.0.0.1."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificate(folder, name="tls", passphrase=None, days_left=1):
    """Returns the paths of NAME.crt and NAME.key."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t")
    end = datetime.now(UTC) + timedelta(days_left)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, end - timedelta(2), end)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, files = serialization.Encoding.PEM, (folder / f"{name}.crt", folder / f"{name}.key")
    sealing = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    files[0].write_bytes(certificate.public_bytes(pem))
    files[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, sealing))
    return files

"""The types of Barbican, the key manager."""

TYPES = {
    "OS::Barbican::CertificateContainer": "containers",
    "OS::Barbican::GenericContainer": "containers",
    "OS::Barbican::Order": "order",
    "OS::Barbican::RSAContainer": "containers",
    "OS::Barbican::Secret": "secret",
}

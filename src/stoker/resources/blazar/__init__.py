"""Blazar's types."""

TYPES = {
    "OS::Blazar::Host": "host",
    "OS::Blazar::Lease": "lease",
}

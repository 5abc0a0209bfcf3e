"""The type of Ironic, the bare metal service."""

TYPES = {"OS::Ironic::Port": "port"}

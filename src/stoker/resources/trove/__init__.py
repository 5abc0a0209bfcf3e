"""Trove's types."""

TYPES = {"OS::Trove::Cluster": "cluster", "OS::Trove::Instance": "instance"}

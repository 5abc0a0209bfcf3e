"""Trove's types."""

TYPES = {"OS::Trove::Instance": "instance"}

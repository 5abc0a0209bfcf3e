"""Barbican's types."""

TYPES: dict[str, str] = {}

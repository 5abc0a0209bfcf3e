"""Blazar's types."""

TYPES: dict[str, str] = {}

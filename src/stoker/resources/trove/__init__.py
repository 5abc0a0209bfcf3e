"""Trove's types."""

TYPES: dict[str, str] = {}

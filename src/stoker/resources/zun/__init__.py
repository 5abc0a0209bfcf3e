"""Zun's types."""

TYPES: dict[str, str] = {}

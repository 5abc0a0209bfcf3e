"""Magnum's types."""

TYPES: dict[str, str] = {}

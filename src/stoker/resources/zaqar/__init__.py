"""Zaqar's types."""

TYPES: dict[str, str] = {}

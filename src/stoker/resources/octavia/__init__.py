"""Octavia's types."""

TYPES: dict[str, str] = {}

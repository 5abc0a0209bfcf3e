"""Designate's types."""

TYPES: dict[str, str] = {}

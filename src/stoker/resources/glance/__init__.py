"""Glance's types."""

TYPES: dict[str, str] = {}

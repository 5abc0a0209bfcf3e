"""Keystone's types."""

TYPES: dict[str, str] = {}

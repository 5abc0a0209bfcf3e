"""Mistral's types."""

TYPES: dict[str, str] = {}

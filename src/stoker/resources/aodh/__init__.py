"""Aodh's alarms."""

TYPES: dict[str, str] = {}

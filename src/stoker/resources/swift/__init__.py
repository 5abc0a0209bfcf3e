"""Swift's types."""

TYPES: dict[str, str] = {}

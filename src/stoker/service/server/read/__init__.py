"""The use cases that change nothing."""

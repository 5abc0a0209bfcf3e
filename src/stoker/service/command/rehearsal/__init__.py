"""Rehearses an apply or a heal on a copy of the stack and of its cloud."""

"""Describes the resource types and the template language, for users and editors."""

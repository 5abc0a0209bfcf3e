"""Roles, cached trees, and the transaction that stores a request."""

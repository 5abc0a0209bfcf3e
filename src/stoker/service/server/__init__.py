"""The use cases of a server, whose callers belong to many projects and do not wait for their operations."""

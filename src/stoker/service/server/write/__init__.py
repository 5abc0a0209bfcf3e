"""The use cases that store a request or a record."""

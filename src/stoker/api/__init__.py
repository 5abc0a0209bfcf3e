"""The HTTP frontend: parse, call the service, render."""

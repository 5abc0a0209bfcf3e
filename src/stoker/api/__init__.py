"""The HTTP door: parse, call the service, render."""

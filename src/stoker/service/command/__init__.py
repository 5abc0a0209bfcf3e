"""The use cases of a command, which are also the Python API."""

"""The use cases, which the command line, the Python API and the server's API call."""

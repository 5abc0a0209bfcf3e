"""Calls the command's use cases in a server, through Stoker's own API."""

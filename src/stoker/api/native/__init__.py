"""Stoker's own API, beside Heat's. The command and the console are its clients."""

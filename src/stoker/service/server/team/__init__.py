"""Runs the command's use cases for a server's callers, who have neither the state nor its key."""

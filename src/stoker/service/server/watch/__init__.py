"""Watches the stacks that were given the watcher's settings."""

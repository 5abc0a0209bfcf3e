"""The web console: its files, and the routes that they call."""

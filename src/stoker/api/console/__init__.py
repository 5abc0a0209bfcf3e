"""The web console: a page that calls Stoker's own API."""

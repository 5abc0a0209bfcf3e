"""What an operator decides about a server."""

from msgspec import Struct


class ServerSettings(Struct, frozen=True, kw_only=True):
    public_url: str | None = None
    """Where guests reach it, without `/v1`."""
    allow_abandon: bool = False
    """Abandon, export and adopt."""
    hidden_tags: frozenset[str] = frozenset()
    fetch_hosts: frozenset[str] = frozenset()
    """The only hosts from which a request may have the server fetch a URL, each as `HOST` or `HOST:PORT`."""

"""How one request reaches a cloud. A transport never retries and never judges a reply."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from stoker.cloud.other_login import OtherLogin
from stoker.model.redacted import Redacted

Account: TypeAlias = tuple[str, str]
"""A project id and a region."""

Params: TypeAlias = Mapping[str, str | int | list[str]]

IN_FLIGHT = 16
"""The most calls that one service is given at a time."""


class Request(Redacted, frozen=True):
    service: str
    method: str
    path: str
    params: Params | None = None
    body: Any = None
    """Text is sent as it is, and anything else as JSON."""
    version: str | None = None
    headers: Mapping[str, str] = {}
    """With an `Accept` of its own, it gets the reply's body as text."""
    writes: bool = False
    """It changes something, though its method is GET."""

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD") and not self.writes


class Reply(Redacted, frozen=True):
    status: int
    body: Any = None
    headers: Mapping[str, str] = {}

    def header(self, name: str) -> str | None:
        """`name` is in lower case."""
        return next((value for given, value in self.headers.items() if given.lower() == name), None)


class Transport(Protocol):
    @property
    def name(self) -> str: ...

    async def account(self) -> Account:
        """Logs in, or raises `LoginFailed`."""

    async def user(self) -> str:
        """The id of the user whom the calls are made as. Through a trust, that is the user who gave it."""

    async def endpoint(self, service: str) -> str | None:
        """The service's address in the catalog, or None if the cloud lacks it."""

    async def newest_version(self, service: str) -> str | None:
        """The service's highest microversion, if it has any."""

    async def send(self, request: Request) -> Reply:
        """Raises `Unanswered` if no reply comes."""

    def at(self, region: str, login: OtherLogin | None = None) -> "Transport":
        """One to that region, with this login or another. Its `account` raises `NoRegion`. It needs no closing."""

    def close(self) -> None: ...

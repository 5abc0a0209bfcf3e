"""What a server's use cases share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from msgspec import Struct

from stoker.cloud import CloudError, Identity, LoginFailed, Unanswered
from stoker.model.errors import InputError
from stoker.model.records import Root
from stoker.model.refusals import NotSupported, Unauthenticated, Unavailable
from stoker.runner.dependencies import Dependencies
from stoker.service.guests.access import GuestService
from stoker.service.server.core.submission import Inputs
from stoker.service.server.core.tree_cache import Trees
from stoker.store import Transaction


class ServerSettings(Struct, frozen=True, kw_only=True):
    """What an operator decides about a server."""

    public_url: str | None = None
    """Where guests reach it, without `/v1`."""
    allow_abandon: bool = False
    """Abandon, export and adopt."""
    hidden_tags: frozenset[str] = frozenset()
    fetch_hosts: frozenset[str] = frozenset()
    """The only hosts from which a request may have the server fetch a URL, each as `HOST` or `HOST:PORT`."""


class ServerContext(Struct, frozen=True):
    deps: Dependencies
    identity: Identity
    settings: ServerSettings
    inputs: Inputs
    trees: Trees
    wake: Callable[[Root], None]
    """Has a job look at the root's requests."""
    confined: Callable[[], AbstractContextManager[None]]
    guest_service: GuestService
    enqueue: Callable[[Transaction, Root], None] = lambda rows, root: None
    """Gives the root a job in a cluster's queue, within the transaction of its request."""

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Around whatever runs a caller's template, or asks the cloud, before the answer."""
        try:
            with self.confined():
                yield
        except LoginFailed as error:
            raise Unauthenticated(str(error)) from error
        except InputError as error:
            if isinstance(error.__cause__, Unanswered):
                raise Unavailable(error.problems[0].message) from error
            raise
        except CloudError as error:
            raise Unavailable(f"the cloud did not answer as it should: {error}") from error

    def allow_abandon(self, what: str) -> None:
        if not self.settings.allow_abandon:
            raise NotSupported(f"{what} is not supported on this server", "Its operator can give --allow-abandon.")

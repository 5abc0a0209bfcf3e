"""What a server's use cases share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from msgspec import Struct

from stoker.cloud import CloudError, Identity, LoginFailed, Unanswered
from stoker.inputs.submission import InputComposer
from stoker.model.errors import InputError
from stoker.model.records import Root
from stoker.model.refusals import NotSupported, Unauthenticated, Unavailable
from stoker.runner.dependencies import Dependencies
from stoker.runner.project_limits import ProjectLimits
from stoker.service.server.core.audit import AuditLog
from stoker.service.server.core.rules import Policy
from stoker.service.server.core.tree_cache import TreeCache
from stoker.store import Batch, Transaction


class CommitListener(Protocol):
    def on_commit(self, root: Root, batch: Batch) -> None: ...

    def close(self) -> None: ...


class Enqueue(Protocol):
    def __call__(self, rows: Transaction, root: Root, public_url: str | None = None) -> None: ...


class ServerSettings(Struct, frozen=True, kw_only=True):
    """What an operator decides about a server."""

    public_url: str | None = None
    """Where guests reach it, without `/v1`."""
    allow_abandon: bool = False
    """Abandon, export and adopt."""
    hidden_tags: frozenset[str] = frozenset()
    fetch_hosts: frozenset[str] = frozenset()
    """The only hosts from which a request may have the server fetch a URL, each as `HOST` or `HOST:PORT`."""
    policy: Policy = Policy()
    project_limits: ProjectLimits = ProjectLimits()
    audit_log: AuditLog | None = None
    notifications: "Callable[[ServerContext], CommitListener] | None" = None
    """Called once in each process."""


class ServerContext(Struct, frozen=True):
    deps: Dependencies
    identity: Identity
    settings: ServerSettings
    trees: TreeCache
    wake: Callable[[Root], None]
    """Tells the root's job that there is a new request, and starts a job if it has none."""
    limit_expressions: Callable[[], AbstractContextManager[None]]
    enqueue: Enqueue = lambda rows, root, public_url=None: None
    """Adds a job for the root to a cluster's queue, in the same transaction as its request."""

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    @property
    def inputs(self) -> InputComposer:
        return InputComposer(self.deps.limits, self.settings.fetch_hosts)

    @contextmanager
    def request_scope(self) -> Iterator[None]:
        """For an API call that runs a template or calls the cloud. Limits expressions, and translates cloud errors."""
        try:
            with self.limit_expressions():
                yield
        except LoginFailed as error:
            raise Unauthenticated(str(error)) from error
        except InputError as error:
            if isinstance(error.__cause__, Unanswered):
                raise Unavailable(error.problems[0].message) from error
            raise
        except CloudError as error:
            raise Unavailable(f"the cloud did not answer as it should: {error}") from error

    def require_abandon(self, what: str) -> None:
        if not self.settings.allow_abandon:
            raise NotSupported(f"{what} is not supported on this server", "Its operator can give --allow-abandon.")

"""What the use cases and the jobs work with, in a server or in a command."""

from collections.abc import Callable, Mapping
from functools import partial
from random import Random
from typing import Any, Protocol

from msgspec import Struct

from stoker.cloud import Cloud, TokenForZaqar, Transport
from stoker.engine.plan.protections import protected_elsewhere
from stoker.engine.state.dialect import Dialect, ServedDialect
from stoker.engine.state.world import World
from stoker.model.callers import Trust
from stoker.model.clock import Clock
from stoker.model.limits import Limits
from stoker.model.records import Progress, Root, Verb
from stoker.model.requests import Request
from stoker.runner.project_limits import ProjectLimits
from stoker.runner.root_lock import RootLocks
from stoker.store import Store


class CloudAccess(Protocol):
    """A server's `Identity`, or a command's own login."""

    def transport(self, authority: Trust | str) -> Transport: ...

    async def revoke(self, trust: Trust, token: str = "", *, may_be_passed_on: bool = True) -> None: ...


class Dependencies(Struct, frozen=True):
    store: Store
    locks: RootLocks
    access: CloudAccess
    clock: Clock
    random: Random
    limits: Limits
    public_url: str | None = None
    on_outcome: Callable[[Verb, Progress, float], None] | None = None
    """Told of each request that is concluded, and of the seconds that it took."""
    wrap_transport: Callable[[Transport], Transport] = lambda transport: transport
    dialect: Dialect = Dialect()
    project_limits: ProjectLimits = ProjectLimits()
    play_guests: Callable[[World, Mapping[str, Mapping[str, Any]]], World] = lambda world, answers: world
    """Has the world's guests give these answers."""

    def dialect_of(self, request: Request) -> Dialect:
        return ServedDialect() if request.choices else self.dialect

    def world(self, root: Root, authority: Trust | str, spare_token: str = "") -> World:
        transport = self.access.transport(authority)
        if spare_token:
            transport = TokenForZaqar(self.access.transport(spare_token), transport)
        cloud = Cloud(self.wrap_transport(transport), self.clock, account=root.account)
        find_config = partial(self.store.config, root.project)
        protected = partial(protected_elsewhere, self.store)
        return World(
            cloud,
            self.clock,
            self.random,
            self.limits,
            find_config,
            self.public_url,
            protected_elsewhere=protected,
            dialect=self.dialect,
        )

"""What a server's jobs, and its use cases, work with."""

from collections.abc import Callable
from functools import partial
from random import Random

from msgspec import Struct

from stoker.cloud import Cloud, Identity, Transport
from stoker.engine.plan.protections import protected_elsewhere
from stoker.engine.state.dialect import Dialect
from stoker.engine.state.world import World
from stoker.model.callers import Trust
from stoker.model.clock import Clock
from stoker.model.limits import Limits
from stoker.model.records import Progress, Root, Verb
from stoker.store import Store


class Dependencies(Struct, frozen=True):
    store: Store
    identity: Identity
    clock: Clock
    random: Random
    limits: Limits
    public_url: str | None = None
    on_outcome: Callable[[Verb, Progress, float], None] | None = None
    """Told of each request that is concluded, and of the seconds that it took."""
    wrap_transport: Callable[[Transport], Transport] = lambda transport: transport
    dialect: Dialect = Dialect()

    def world(self, root: Root, authority: Trust | str) -> World:
        cloud = Cloud(self.wrap_transport(self.identity.transport(authority)), self.clock, account=root.account)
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

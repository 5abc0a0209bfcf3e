"""What a history needs of either way into Stoker."""

from typing import NamedTuple

from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import protect
from stoker.service.common import find_stack
from tests.simulation.invocation import NAME, Invocation

PUBLIC_URL = "http://stoker.invalid"
TIMEOUT_MINUTES = 10


class Outcome(NamedTuple):
    failure: str = ""
    rolled_back: bool = False


class Planned(NamedTuple):
    action: str
    type: str
    id: str | None
    disruption: str = ""
    """A server's preview has none."""


class Door:
    name = ""
    is_server = False

    def __init__(self, scene):
        self._scene = scene
        self.plan = None
        """That of the last apply, unless it failed before it had one."""

    @property
    def root(self):
        return find_stack.root_named(self._scene.store, NAME)

    def ids(self):
        """By path, as the user is shown them."""
        return {it.path: it.id for it in find_stack.view(Ledger(*self._scene.store.load(self.root))).resources}

    def protect(self, path, *, clear=False):
        """Only the command can, on a server's state too."""
        invocation = Invocation(self._scene, self._scene.outside)
        with invocation.runner.drafting(ledger := invocation.ledger):
            protect(ledger, Events(ledger, self._scene.timeline), path, clear=clear)

    async def apply(self, tree, *, rollback=False, observe=False):
        """Creates, updates or, given no tree, deletes. `observe` makes it a heal. Returns the `Outcome`."""
        raise NotImplementedError

    async def mark(self, path):
        raise NotImplementedError

"""What a history needs of either way into Stoker."""

from typing import NamedTuple

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Statuses
from stoker.service.command import records
from stoker.service.common import find_stack
from stoker.service.common.views import view_of
from tests.simulation.invocation import NAME, workspace_of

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
        statuses = Statuses(Ledger(*self._scene.store.load(self.root)), command_gone=False)
        return {it.path: it.id for it in view_of(statuses).resources}

    async def protect(self, path, *, clear=False):
        """Only the command can, on a server's state too."""
        await records.protect(workspace_of(self._scene, self._scene.outside), NAME, path, clear=clear)

    async def apply(self, tree, *, rollback=False, observe=False):
        """Creates, updates or, given no tree, deletes. `observe` makes it a heal. Returns the `Outcome`."""
        raise NotImplementedError

    async def mark(self, path):
        raise NotImplementedError

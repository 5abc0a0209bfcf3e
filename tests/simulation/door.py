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
BOTH = "both"
"""In place of a door's name: the command and the server, on one state."""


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

    def __init__(self, scene, guest_service):
        self._scene = scene
        self._guest_service = guest_service
        self.plan = None
        """That of the last apply, unless it failed before it had one."""

    @property
    def root(self):
        return find_stack.StackFinder(self._scene.store).named(NAME)

    def open(self, tree):
        """The user turns to this door, and the guests' signals come here. `tree` is the stack's input, if known."""
        self._scene.guests.guest_service = self._guest_service

    def view(self):
        return view_of(Statuses(Ledger(*self._scene.store.load(self.root)), command_gone=False))

    def ids(self):
        """By path, as the user is shown them."""
        return {it.path: it.id for it in self.view().resources}

    def being_deleted(self):
        """The ids of the objects whose delete is on record as begun."""
        ledger = Ledger(*self._scene.store.load(self.root))
        return {copy.id for copy in ledger.copies.values() if ledger.is_being_deleted(copy)}

    async def protect(self, path, *, clear=False):
        """Only the command can, on a server's state too."""
        await records.protect(workspace_of(self._scene, self._scene.outside), NAME, path, clear=clear)

    async def apply(self, tree, *, rollback=False, observe=False):
        """Creates, updates or, given no tree, deletes. `observe` makes it a heal. Returns the `Outcome`."""
        raise NotImplementedError

    async def mark(self, path):
        raise NotImplementedError

"""What the engine is given, so that it can run in virtual time from a seed."""

from collections.abc import Callable, Iterable
from random import Random

from msgspec import Struct

from stoker.cloud import Cloud
from stoker.engine.state.dialect import Dialect
from stoker.engine.state.ledger import Ledger
from stoker.model.clock import Clock
from stoker.model.guests import Config
from stoker.model.lazy import lazy
from stoker.model.limits import Limits
from stoker.model.records import Copy, Root, Verb
from stoker.template import Budget


class World(Struct, frozen=True, dict=True):
    cloud: Cloud
    clock: Clock
    random: Random
    limits: Limits
    find_config: Callable[[str], Config | None] = lambda _: None
    """Looks a software config up by its id, anywhere in the project."""
    public_url: str | None = None
    """The address to which guests send their signals."""
    deadline: float | None = None
    """When the operation times out."""
    protected_elsewhere: Callable[[Root], Iterable[tuple[Root, Copy | None]]] = lambda _: ()
    """The protected objects of the state's other stacks."""
    dialect: Dialect = Dialect()
    play_guest: Callable[[Ledger, Copy, Copy], None] | None = None
    """Where no guest runs, this answers for one. It is given the copy that waits, and the one that takes the signal."""
    on_step: Callable[[Copy, Verb, bool], None] = lambda copy, verb, is_written: None
    """For a rehearsal: called as a step begins, and again once a create or an update has made its last write."""

    @lazy
    def budget(self) -> Budget:
        """Limits the total size of the texts that types build during the operation."""
        return Budget(self.limits)

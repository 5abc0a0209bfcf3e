"""What a resource type is given while it works on one copy."""

from collections.abc import Callable, Set
from random import Random
from typing import Any, TypeAlias

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.clock import Clock
from stoker.model.limits import Limits
from stoker.model.records import Copy
from stoker.model.sites import Site
from stoker.resources.guest_protocol import Guests
from stoker.template import Budget

IsKept: TypeAlias = Callable[[str, Site], bool]
"""Whether the object with this id at this site outlives a delete."""


class CopyContext:
    def __init__(
        self,
        world: World,
        ledger: Ledger,
        copy: Copy,
        is_kept: IsKept | None = None,
        guests: Guests | None = None,
        doomed: Set[str] = frozenset(),
    ) -> None:
        self.cloud: Cloud = world.cloud.at(copy.site)
        self.clock: Clock = world.clock
        self.random: Random = world.random
        self.limits: Limits = world.limits
        self.budget: Budget = world.budget
        self.copy = copy
        self._ledger = ledger
        self._is_kept = is_kept
        self._guests = guests
        self._doomed = doomed

    @property
    def guests(self) -> Guests:
        assert self._guests, "only a step deals with guests"
        return self._guests

    @property
    def id(self) -> str:
        assert self.copy.id, f"{self.copy.path} has no physical id yet"
        return self.copy.id

    @property
    def is_suspended(self) -> bool:
        return self._ledger.root.is_suspended(self.copy.path)

    async def remember(self, **notes: Any) -> None:
        self.copy = replace(self.copy, data={**self.copy.data, **notes})
        if self.copy.key in self._ledger.copies:  # A twin that is being deleted has no record.
            self._ledger.amend(self.copy.key, data=self.copy.data)
            await self._ledger.journal.commit()

    def peer(self, physical_id: str) -> Copy | None:
        return self._ledger.with_id(physical_id, self.copy.site)

    def claimants(self, claim: str) -> list[Copy]:
        return self._ledger.claimants(claim, self.copy.site)

    def is_kept(self, physical_id: str) -> bool:
        return self._is_kept(physical_id, self.copy.site) if self._is_kept else physical_id != self.copy.id

    def is_doomed(self, physical_id: str) -> bool:
        copies = self._ledger.all_with_id(physical_id, self.copy.site) if self._doomed else ()
        return bool(copies) and all(copy.key in self._doomed for copy in copies)

    def users(self, physical_id: str) -> list[Copy]:
        return self._ledger.users(physical_id, self.copy.site)

    def doomed_users(self, physical_id: str) -> list[Copy]:
        return [copy for copy in self.users(physical_id) if copy.key in self._doomed] if self._doomed else []

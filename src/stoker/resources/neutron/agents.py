"""Places a network or a router on the agents that an admin names."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from stoker.cloud import Cloud, Collection, Conflict, NotFound

_AGENTS = Collection("network", "/agents", "agent", "agents")


class Agents(Struct, frozen=True):
    kind: str
    hosted: Collection

    async def place(self, cloud: Cloud, physical_id: str, wanted: Sequence[str]) -> None:
        listed = await cloud.list("network", self.hosted.url(physical_id, f"{self.kind}-agents"), "agents")
        present = [agent["id"] for agent in listed]
        place = f"{self.kind}-{self.hosted.plural}"
        # The old ones go first: a plain router may have only one.
        for agent in present:
            if agent not in wanted:
                with suppress(NotFound, Conflict):
                    await cloud.delete("network", _AGENTS.url(agent, place, physical_id))
        for agent in dict.fromkeys(map(str, wanted)):
            if agent not in present:
                await cloud.post("network", _AGENTS.url(agent, place), {f"{self.hosted.singular}_id": physical_id})

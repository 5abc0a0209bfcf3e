"""Places a network or a router on the agents that an admin names."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from stoker.cloud import Cloud, Collection, Conflict, NotFound
from stoker.model.errors import listed
from stoker.resources.base import Context, Observation

_AGENTS = Collection("network", "/agents", "agent", "agents")


class Agents(Struct, frozen=True):
    kind: str
    hosted: Collection

    async def hosting(self, cloud: Cloud, physical_id: str) -> list[str]:
        agents = await cloud.list("network", self.hosted.url(physical_id, f"{self.kind}-agents"), "agents")
        return [agent["id"] for agent in agents]

    async def with_drift(self, context: Context, seen: Observation) -> Observation:
        """Neutron may add agents of its own choice, so only one that was taken off counts."""
        name = f"{self.kind}_agent_ids"
        wanted = set(map(str, context.copy.properties.get(name, ())))
        present = await self.hosting(context.cloud, context.id) if wanted else []
        lost = sorted(wanted.difference(present))
        return seen.with_drift({name: present} if lost else {}, f"it has lost the agent {listed(lost)}")

    async def place(self, context: Context, wanted: Sequence[str]) -> None:
        """If the template has never named any, it leaves them to Neutron."""
        cloud, physical_id, copy = context.cloud, context.id, context.copy
        if not (wanted or copy.properties.get(f"{self.kind}_agent_ids") or copy.data.get("has_named_agents")):
            return
        await context.remember(has_named_agents=True)
        present = await self.hosting(cloud, physical_id)
        place = f"{self.kind}-{self.hosted.plural}"
        # The old ones go first: a plain router may have only one.
        for agent in present:
            if agent not in wanted:
                with suppress(NotFound, Conflict):
                    await cloud.delete("network", _AGENTS.url(agent, place, physical_id))
        for agent in dict.fromkeys(map(str, wanted)):
            if agent not in present:
                await cloud.post("network", _AGENTS.url(agent, place), {f"{self.hosted.singular}_id": physical_id})

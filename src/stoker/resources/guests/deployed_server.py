"""OS::Heat::DeployedServer."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import changeable
from stoker.resources.guests import polling, swift_metadata
from stoker.resources.guests.polling import Agent
from stoker.resources.heat.identified import Identified
from stoker.resources.roles import Callback
from stoker.resources.schema import Attribute, Flaw, Shape
from stoker.resources.swift.calls import SERVICE


class DeployedServer(Identified):
    """Stands for a machine that something else made, so that it can be given deployments."""

    name = "OS::Heat::DeployedServer"
    properties = {
        "name": changeable(Shape.STRING, "Its name; else one is generated."),
        "metadata": changeable(Shape.MAP, "Retired: as in Heat, it has no effect."),
        **polling.PROPERTIES,
    }
    attributes = {
        "name": Attribute("Its name.", depends=("name",)),
        "os_collect_config": polling.ATTRIBUTE,
        "show": Attribute("Always null."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return polling.flaws(properties)

    def borrows(self, properties: Properties) -> str | None:
        return SERVICE if polling.by_swift(properties) else None

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return polling.awaits(wanted)

    def foresee(self, wanted: Properties) -> Attributes:
        name = wanted.get("name")
        return {"name": name} if name and is_known(name) else {}

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.NEEDED if verb == "CREATE" and not polling.by_swift(properties) else Callback.NONE

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        return Agent.of(copy, copy.properties).metadata

    async def finish(self, context: Context) -> Attributes:
        if not polling.by_swift(context.copy.properties):
            await polling.admit(context)
        return await self.update(context, context.copy.properties, set())

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if polling.TRANSPORT in changed:
            await polling.switch(context)
        await polling.choose_object(context, wanted)
        await polling.publish(context, wanted)
        return _attributes(context.copy, wanted)

    async def delete(self, context: Context) -> None:
        await swift_metadata.remove(context.cloud, context.copy)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        if not polling.by_swift(context.copy.properties):
            return await super().adopt(context, notes)
        await polling.take_over(context, notes)
        return _attributes(context.copy, context.copy.properties)


def _attributes(copy: Copy, properties: Properties) -> Attributes:
    name = properties.get("name") or copy.physical_name
    return {"name": name, "os_collect_config": Agent.of(copy, properties).settings, "show": None}

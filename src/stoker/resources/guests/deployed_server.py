"""OS::Heat::DeployedServer."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Callback, Context, Properties
from stoker.resources.declaring import changeable
from stoker.resources.guests import polling
from stoker.resources.guests.polling import Agent
from stoker.resources.heat.identified import Identified
from stoker.resources.schema import Attribute, Flaw, Shape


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

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        return polling.unsupported(properties)

    def foresee(self, wanted: Properties) -> Attributes:
        name = wanted.get("name")
        return {"name": name} if name and is_known(name) else {}

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.NEEDED if verb == "CREATE" else Callback.NONE

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        return Agent.of(copy, copy.properties).metadata

    async def finish(self, context: Context) -> Attributes:
        await polling.admit(context)
        return _attributes(context.copy, context.copy.properties)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if polling.TRANSPORT in changed:
            await polling.switch(context)
        return _attributes(context.copy, wanted)


def _attributes(copy: Copy, properties: Properties) -> Attributes:
    name = properties.get("name") or copy.physical_name
    return {"name": name, "os_collect_config": Agent.of(copy, properties).settings, "show": None}

"""OS::Magnum::Cluster."""

from collections.abc import Iterable, Set

from msgspec.structs import replace

from stoker.cloud import Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources.base import Attributes, Context, Observation, Properties
from stoker.resources.declaring import SHOW, between, changeable, echoes, plain_name
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.magnum.cluster_template import CLUSTER_TEMPLATE, SERVICE, patch
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.resources.states import States

_LONGEST_NAME = 242
_SIZE = "node_count"
_UPDATE_FAILED = "UPDATE_FAILED"
_WITH_RESIZE = "1.7"
_NO_OVERRIDES = "a replacement would have its cluster template's labels, flavors and networks, and no more node groups"


class Cluster(RestType):
    """Servers that run containers together."""

    name = "OS::Magnum::Cluster"
    tried = False
    collection = Collection(SERVICE, "/clusters", "", "clusters", id="uuid", detail=True)
    loss = Disruption.DATA_LOSS
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "cluster_template": Property(Shape.STRING, "What it is made from.", required=True, refers=CLUSTER_TEMPLATE),
        "keypair": Property(Shape.STRING, "The nodes' key pair; else the template's.", refers="nova.keypair"),
        _SIZE: changeable(Shape.INTEGER, "How many workers.", default=1, constraints=between(1)),
        # Magnum changes only the number of workers.
        "master_count": Property(
            Shape.INTEGER, "How many masters.", default=1, update=Update.REFUSE, constraints=between(1)
        ),
        "discovery_url": Property(Shape.STRING, "Where the nodes find each other.", update=Update.REFUSE),
        "create_timeout": changeable(
            Shape.INTEGER, "Minutes that its create may take; 0 for any number.", default=60, constraints=between(0)
        ),
    }
    attributes = {
        **echoes(
            name="Its name.",
            keypair="The nodes' key pair.",
            node_count="How many workers.",
            master_count="How many masters.",
            discovery_url="Where the nodes find each other.",
        ),
        "cluster_template_id": Attribute("Its template.", depends=("cluster_template",)),
        "create_timeout": Attribute("The minutes that its create was given."),
        "api_address": Attribute("The URL of its API."),
        "master_addresses": Attribute("The addresses of the masters."),
        "node_addresses": Attribute("The addresses of the workers.", depends=(_SIZE,)),
        "stack_id": Attribute("What Magnum's driver made it as."),
        "coe_version": Attribute("The version of what runs the containers."),
        "container_version": Attribute("The version of the container engine."),
        "status": Attribute("Its status.", live=True),
        "status_reason": Attribute("Why it has that.", live=True),
        "show": SHOW,
    }
    renamed = {"cluster_template": "cluster_template_id"}
    filters = ()
    terse = True
    generated = True
    only_if_named = True
    states = States(
        moving=tuple(f"{verb}_IN_PROGRESS" for verb in ("CREATE", "UPDATE", "DELETE", "ROLLBACK")),
        failed=tuple(f"{verb}_FAILED" for verb in ("CREATE", "UPDATE", "DELETE", "ROLLBACK", "RESUME")),
        gone=("DELETE_COMPLETE",),
        deleting=("status", "DELETE_IN_PROGRESS"),
        undeleted=("DELETE_FAILED",),
        reason="status_reason",
    )

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        size = wanted.get(_SIZE)
        if name == _SIZE and not (isinstance(size, int) and size > copy.properties[_SIZE]):
            return Update.IN_PLACE, Disruption.RESTART  # Workers may go.
        return super().rule(name, wanted, copy)

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return super().fields(properties, plain_name(physical_name, _LONGEST_NAME))

    def watched(self, properties: Properties) -> Iterable[str]:
        return [_SIZE]

    async def finish(self, context: Context) -> Attributes:
        await self.states.begun(context, self.collection, None)  # Magnum answers before it has a record.
        return await super().finish(context)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        live, size = await self.read(context), {_SIZE: wanted[_SIZE]}
        if _SIZE not in changed:
            return self.read_attributes(context.copy, live)
        if live["status"] == _UPDATE_FAILED:  # Magnum then refuses a PATCH, but takes a resize.
            resize = self.collection.url(context.id, "actions", "resize")
            await context.cloud.post(SERVICE, resize, size, version=_WITH_RESIZE)
        elif (live := await self.until_ready(context, live))[_SIZE] != wanted[_SIZE]:
            await patch(context, self.collection, size)
        else:
            return self.read_attributes(context.copy, live)
        await self.states.begun(context, self.collection, live)
        return self.read_attributes(context.copy, await self.until_ready(context, await self.read(context)))

    async def observe(self, context: Context) -> Observation:
        """After a failed resize the cluster still runs, and another resize may mend it."""
        seen = await super().observe(context)
        if seen.attributes.get("status") != _UPDATE_FAILED or context.copy.external:
            return seen
        return replace(seen, health=Health.DRIFTED, drift={_SIZE: seen.attributes[_SIZE]})

    async def delete(self, context: Context) -> None:
        if context.copy.id and (live := await context.cloud.read(self.collection, context.id)):
            if live["status"] != "DELETE_IN_PROGRESS":
                await context.cloud.delete(SERVICE, self.collection.url(context.id))
                await self.states.begun(context, self.collection, live)
            await self.states.deleted(context.cloud, self.collection, context.id)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """A discovery URL serves only one cluster."""
        found = await super().describe(project, live)
        return found and found.amended(discovery_url=None).omitting(_NO_OVERRIDES)

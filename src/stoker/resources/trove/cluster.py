"""OS::Trove::Cluster."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from stoker.cloud import Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import SHOW, between, claim, entries, exactly_one
from stoker.resources.neutron.base import subnets_needed
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.resources.states import States
from stoker.resources.trove import declaration
from stoker.resources.trove.instance import nic_of

_OF_INSTANCE = declaration.PROPERTIES
_MEMBER = {
    "flavor": Property(Shape.STRING, "Its server's flavor.", required=True, refers="trove.flavor"),
    "volume_size": Property(Shape.INTEGER, "The GiB in its volume.", required=True, constraints=between(1, 150)),
    "networks": _OF_INSTANCE["networks"],
    "availability_zone": _OF_INSTANCE["availability_zone"],
}


class _States(States, frozen=True):
    """A cluster has a task in place of a status, and a failure shows only in its instances."""

    def is_moving(self, live: Document | None) -> bool:
        return live is not None and live["task"]["name"] in self.moving

    def is_being_deleted(self, live: Document) -> bool:
        return bool(live["task"]["name"] == "DELETING")

    def has_failed(self, live: Document) -> bool:
        return any(it.get("status") in self.failed for it in live["instances"])

    def describe(self, live: Document) -> str:
        return "a failed state: its instances are " + ", ".join(str(it.get("status")) for it in live["instances"])


class Cluster(RestType):
    """Servers that run one database together."""

    name = "OS::Trove::Cluster"
    collection = Collection("database", "/clusters", "cluster", "clusters")
    tried = False
    loss = Disruption.DATA_LOSS
    properties = {
        "name": replace(_OF_INSTANCE["name"], update=Update.REPLACE),
        "datastore_type": replace(_OF_INSTANCE["datastore_type"], required=True),
        "datastore_version": replace(_OF_INSTANCE["datastore_version"], required=True),
        "instances": Property(Shape.LIST, "Its members.", required=True, item=Property(Shape.MAP, fields=_MEMBER)),
    }
    attributes = {"instances": Attribute("The ids of its members."), "ip": Attribute("Their addresses."), "show": SHOW}
    filters = ()
    terse = True
    states = _States(moving=("BUILDING",), failed=("ERROR", "FAILED"))

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        flaws = (flaw for it in _interfaces(properties) for flaw in exactly_one(it, "network", "port"))
        return (replace(it, at=("instances",)) for it in flaws)

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        flaws = (flaw for it in entries(properties["instances"]) for flaw in declaration.unsupported(it))
        return (replace(it, at=("instances",)) for it in flaws)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return (subnets_needed(it.get("network"), named=False) for it in _interfaces(wanted))

    def claims(self, properties: Properties) -> Iterable[str]:
        return (
            each for it in _interfaces(properties) for each in claim("address", it.get("network"), it.get("fixed_ip"))
        )

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {"name": properties.get("name") or physical_name}

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        return {**super().read_attributes(copy, live), "instances": sorted(it["id"] for it in live["instances"])}

    async def create(self, context: Context) -> str:
        given, members = context.copy.properties, []
        for it in given["instances"]:
            nics = [await nic_of(context.cloud, interface) for interface in it["networks"]]
            # For a cluster, Trove reads a network only under its newer key.
            nics = [{"network_id" if key == "net-id" else key: id_ for key, id_ in nic.items()} for nic in nics]
            member = {"flavorRef": it["flavor"], "volume": {"size": it["volume_size"]}, "nics": nics}
            member["availability_zone"] = it.get("availability_zone")
            members.append({field: value for field, value in member.items() if value})
        datastore = {"type": given["datastore_type"], "version": given["datastore_version"]}
        body = {**self.creation(context.copy), "datastore": datastore, "instances": members}
        return await context.cloud.create(self.collection, body)

    async def delete(self, context: Context) -> None:
        """Trove refuses while the cluster has any other task."""
        if not context.copy.id:
            return
        cloud, of = context.cloud, self.collection
        await cloud.wait(of, context.id, lambda seen: not seen or seen["task"]["name"] in ("NONE", "DELETING"))
        await super().delete(context)
        if live := await cloud.wait(of, context.id, lambda seen: not (seen and self.states.is_being_deleted(seen))):
            raise await self.states.not_deleted(cloud, of, live)


def _interfaces(properties: Properties) -> list[Document]:
    return [interface for it in entries(properties.get("instances")) for interface in entries(it.get("networks"))]

"""OS::Manila::ShareNetwork, and the SecurityService that it can have."""

from collections.abc import Iterable, Sequence, Set

from stoker.cloud import SUBNETS, Cloud, Document
from stoker.model.records import Copy
from stoker.model.values import Unknown
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import changeable, is_set
from stoker.resources.from_schema import SchemaType
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.sandbox.schemas import LABELS, manila

_PLACE = ("neutron_network", "neutron_subnet")


class SecurityService(SchemaType):
    """A directory against which a share's clients are authenticated."""

    name = "OS::Manila::SecurityService"
    schema = manila.SECURITY_SERVICES


class ShareNetwork(SchemaType):
    """Where Manila puts the servers of shares. Only its name and description can change while it has any."""

    name = "OS::Manila::ShareNetwork"
    schema = manila.SHARE_NETWORKS
    renamed = {"neutron_network": "neutron_net_id", "neutron_subnet": "neutron_subnet_id"}
    properties = {
        "security_services": changeable(
            Shape.LIST,
            "At most one of each kind.",
            default=[],
            item=Property(Shape.STRING, refers=SecurityService.lookup),
        ),
        "nova_network": changeable(Shape.STRING, "Refused, as in Heat: Nova no longer has networks."),
    }
    attributes = {
        name: Attribute(f"{about} It is null until Manila has made a share server.", depends=_PLACE, live=True)
        for name, about in {
            "cidr": "Its subnet's range.",
            "ip_version": "Its subnet's IP version.",
            "network_type": "What carries its network.",
            "segmentation_id": "Its network's VLAN or tunnel id.",
        }.items()
    }
    unsent = {"nova_network"}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if is_set(properties, "nova_network"):
            yield Flaw(("nova_network",), "Nova no longer has networks", "Give 'neutron_subnet'.")
        if is_set(properties, "neutron_network") and not properties.get("neutron_subnet"):
            yield Flaw(("neutron_network",), "'neutron_network' needs 'neutron_subnet'")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        """Manila takes a subnet only together with its network."""
        network, subnet = map(wanted.get, _PLACE)
        if not subnet:
            return {name: it for name, it in wanted.items() if name not in _PLACE}
        if isinstance(subnet, Unknown):
            return {**wanted, "neutron_network": network or (peers(subnet) or ("", {}))[1].get("network", subnet)}
        if copy and copy.properties.get("neutron_subnet") == subnet:
            actual = copy.properties["neutron_network"]
        else:
            actual = (await cloud.look(SUBNETS, subnet) or {}).get("network_id", network)
        if network and isinstance(network, str) and network != actual:
            raise StepFailed(f"the subnet {subnet} is not on the network {network}")
        return {**wanted, "neutron_network": network or actual}

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        return (
            await self.blocks_delete(context)
            if context.copy.id and changed & self.properties.keys() - LABELS.keys()
            else ()
        )

    def creation(self, copy: Copy) -> Document:
        return {field: it for field, it in super().creation(copy).items() if field != "security_services"}

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return await super().changes(context, wanted, changed - {"security_services"})

    async def complete(self, context: Context, live: Document) -> Document:
        of, params = SecurityService.collection, {"share_network_id": context.id}
        listed = await context.cloud.list(of.service, of.path, of.plural, params=params, version=of.version)
        return {**live, "security_services": [it["id"] for it in listed]}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "security_services" not in changed:
            return live
        of, old, new = self.collection, set(live["security_services"]), set(wanted["security_services"])
        for action, ids in (("remove_security_service", old - new), ("add_security_service", new - old)):
            for each in sorted(ids):
                body = {action: {"security_service_id": each}}
                await context.cloud.post(of.service, of.url(context.id, "action"), body, version=of.version)
        return {**live, "security_services": sorted(new)}

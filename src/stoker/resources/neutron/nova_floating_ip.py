"""OS::Nova::FloatingIP and OS::Nova::FloatingIPAssociation. Despite their names, Neutron makes them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import FLOATING_IPS, NETWORKS, PORTS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, changeable, claim
from stoker.resources.neutron import base, bindings, obstacles
from stoker.resources.neutron.association import Association
from stoker.resources.neutron.routing import GATEWAYS
from stoker.resources.nova import networks
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Property, Shape


class FloatingIP(base.NeutronType):
    """The old way to get an address on an external network."""

    name = "OS::Nova::FloatingIP"
    collection = FLOATING_IPS
    extension = "router"
    lookup = "neutron.floatingip"
    hidden = True
    loss = Disruption.RESTART
    parts = {"port_forwardings": "port forward"}
    properties = {
        "pool": Property(Shape.STRING, "The external network; by default the only one.", refers="neutron.network")
    }
    attributes = {"ip": Attribute("The address."), "pool": Attribute("The id of the external network."), "show": SHOW}
    renamed = {"pool": "floating_network_id"}
    read_from = {"ip": "floating_ip_address", "pool": "floating_network_id"}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("subnet on", wanted.get("pool")), GATEWAYS]

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        return () if context.copy.id else obstacles.doomed_subnets(context, wanted.get("pool"))

    def creation(self, copy: Copy) -> Document:
        return {"floating_network_id": copy.properties.get("pool") or copy.data.get("pool")}

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        if context.copy.properties.get("pool"):
            return {}
        listed = await context.cloud.list("network", NETWORKS.path, "networks", params={"router:external": "True"})
        external = [network["id"] for network in listed if network.get("router:external")]
        if len(external) != 1:
            raise StepFailed(f"the cloud has {len(external)} external networks, so 'pool' must name one")
        return {"pool": external[0]}


class FloatingIPAssociation(Association):
    """The old way to point a floating IP at a server."""

    name = "OS::Nova::FloatingIPAssociation"
    hidden = True
    properties = {
        "floating_ip": changeable(
            Shape.STRING, "The floating IP.", required=True, refers="neutron.floatingip", disruption=Disruption.RESTART
        ),
        "server_id": changeable(
            Shape.STRING, "The server.", required=True, refers="nova.server", disruption=Disruption.RESTART
        ),
    }
    ends = ("floating_ip", "server_id")

    def reference(self, copy: Copy) -> Value:
        return copy.physical_name

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*claim("floating", properties.get("floating_ip")), *claim("floated", properties.get("server_id"), "")]

    async def join(self, context: Context, properties: Properties) -> None:
        if not (first := await _first_address(context, properties["server_id"])):
            raise StepFailed("the server has no port with an IPv4 address")
        await bindings.bind(context.cloud, properties["floating_ip"], *first)

    async def rivals(self, context: Context, wanted: Properties) -> Sequence[Obstacle]:
        first = await _first_address(context, server) if isinstance(server := wanted["server_id"], str) else None
        return await obstacles.other_floating_ips(context, wanted["floating_ip"], *first) if first else ()

    async def astray(self, context: Context, live: Document, properties: Properties) -> Document:
        port = await context.cloud.read(PORTS, live["port_id"]) if live["port_id"] else None
        server = port["device_id"] if port else None
        return {} if server == properties["server_id"] else {"server_id": server}


async def _first_address(context: Context, server_id: str) -> tuple[str, str] | None:
    """A port and its IPv4 address. Neutron lists ports in no order, but the tree knows its own servers'."""
    server = context.peer(server_id)
    places = {nic.port: place for place, nic in enumerate(networks.recorded(server) if server else ())}
    ports = await context.cloud.having(PORTS, "device_id", server_id)
    ports.sort(key=lambda port: (places.get(port["id"], len(places)), port.get("created_at")))
    return next(((port["id"], address) for port in ports for address in bindings.ipv4(port["fixed_ips"])), None)

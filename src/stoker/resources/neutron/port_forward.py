"""OS::Neutron::FloatingIPPortForward."""

from collections.abc import Hashable, Iterable, Sequence, Set

from stoker.cloud import FLOATING_IPS, Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import between, changeable, claim, one_of
from stoker.resources.neutron import base, bindings, obstacles
from stoker.resources.neutron.routing import forwards_to, routes_needed
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Property, Shape, Update

_PORT = between(1, 65535)
_TARGET = ("internal_port", "internal_ip_address")
_SIDES = (
    ("floating_ip", "protocol", "external_port"),
    (*_TARGET, "protocol", "internal_port_number"),
)


class FloatingIPPortForward(base.NeutronType):
    """Leads one TCP or UDP port of a floating IP to an address inside."""

    name = "OS::Neutron::FloatingIPPortForward"
    collection = Collection(
        "network", "/floatingips/{floating_ip}/port_forwardings", "port_forwarding", "port_forwardings"
    )
    extension = "floating-ip-port-forwarding"
    loss = Disruption.RESTART
    properties = {
        "floating_ip": Property(Shape.STRING, "The floating IP.", required=True, refers="neutron.floatingip"),
        "protocol": changeable(
            Shape.STRING,
            "The protocol.",
            required=True,
            constraints=one_of("tcp", "udp", "icmp", "icmp6", "sctp", "dccp"),
        ),
        "external_port": changeable(Shape.INTEGER, "The port number outside.", required=True, constraints=_PORT),
        "internal_port": changeable(Shape.STRING, "The port it leads to.", required=True, refers="neutron.port"),
        "internal_ip_address": changeable(
            Shape.STRING, "Which of that port's addresses.", required=True, constraints=base.IP_ADDRESS
        ),
        "internal_port_number": changeable(
            Shape.INTEGER, "The port number inside; by default the same as outside.", constraints=_PORT
        ),
    }
    renamed = {"internal_port": "internal_port_id", "internal_port_number": "internal_port"}
    generated = True

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        # Neutron deletes it as soon as its port goes or loses the address, so there may be nothing left to update.
        return Update.REPLACE if name in _TARGET else self.properties[name].update, Disruption.RESTART

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [forwards_to(wanted.get("internal_port"))]

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return routes_needed(wanted.get("internal_port"), peers)

    def claims(self, properties: Properties) -> Iterable[str]:
        for side in _SIDES:
            keys = [_whole(properties).get(name) for name in side]
            if all(keys) and is_known(keys):
                yield from claim("port number", *map(str, keys))

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """Neither its floating IP nor its port may be in a plain association."""
        floating_ip, port = wanted["floating_ip"], wanted["internal_port"]
        bound = await bindings.bound_through(context.cloud, "port_id", port) if isinstance(port, str) else []
        live = await context.cloud.look(FLOATING_IPS, floating_ip) if isinstance(floating_ip, str) else None
        return [obstacles.of_binding(it) for it in (*bound, live) if it and it["port_id"]]

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return super().fields(_whole(properties), physical_name)

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """Neutron checks each field against the others that are sent, so all are."""
        return self.fields(wanted, "")


def _whole(properties: Properties) -> Properties:
    whole = {"internal_port_number": properties.get("external_port"), **properties}
    return {**whole, "protocol": "ipv6-icmp"} if whole.get("protocol") == "icmp6" else whole

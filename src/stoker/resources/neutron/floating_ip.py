"""OS::Neutron::FloatingIP."""

from collections.abc import Hashable, Iterable, Sequence, Set

from msgspec.structs import replace

from stoker.cloud import FLOATING_IPS, PORTS, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import SHOW, changeable, claim, is_set
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base, bindings, obstacles
from stoker.resources.neutron.matching import canonical
from stoker.resources.neutron.routing import GATEWAYS, forwards_to, routes_needed
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import Format

_BINDING = ("port_id", "fixed_ip_address")
FIXED_IP_ADDRESS = changeable(
    Shape.STRING, "Which of the port's addresses.", constraints=base.IP_ADDRESS, disruption=Disruption.RESTART
)


class FloatingIP(base.NeutronType):
    """An address on an external network, which can be pointed at a port."""

    name = "OS::Neutron::FloatingIP"
    collection = FLOATING_IPS
    extension = "router"
    lookup = "neutron.floatingip"
    loss = Disruption.RESTART
    has_address = True
    parts = {"port_forwardings": "port forward"}
    properties = {
        "floating_network": Property(
            Shape.STRING,
            "The external network.",
            required=True,
            refers="neutron.network",
            formerly=("floating_network_id",),
        ),
        "floating_subnet": Property(Shape.STRING, "The subnet to take it from.", refers="neutron.subnet"),
        "floating_ip_address": Property(Shape.STRING, "The address to ask for.", constraints=base.IP_ADDRESS),
        "port_id": changeable(
            Shape.STRING, "The port it leads to.", refers="neutron.port", disruption=Disruption.RESTART
        ),
        "fixed_ip_address": FIXED_IP_ADDRESS,
        "dns_name": changeable(
            Shape.STRING, "Its name in DNS. Neutron cannot change it.", constraints=(Format("rel_dns_name"),)
        ),
        "dns_domain": changeable(
            Shape.STRING, "Its DNS domain. Neutron cannot change it.", constraints=(Format("dns_domain"),)
        ),
        "value_specs": Property(Shape.MAP, base.VALUE_SPECS.description, default={}),
    }
    attributes = {
        "floating_ip_address": Attribute("The address."),
        "floating_network_id": Attribute("The external network."),
        "port_id": Attribute("The port that it leads to.", depends=("port_id",), live=True),
        "fixed_ip_address": Attribute("The address that it leads to.", depends=_BINDING, live=True),
        "router_id": Attribute("The router that it leads through.", depends=_BINDING, live=True),
        "tenant_id": base.OWNER,
        "show": SHOW,
    }
    renamed = {"floating_network": "floating_network_id", "floating_subnet": "subnet_id"}
    frozen = {"dns_name", "dns_domain"}
    foreseen = ("floating_network", "floating_ip_address", *_BINDING)
    set_by_others = {"port_id"}
    generated = True
    part_of = "port_id"

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if is_set(properties, "fixed_ip_address") and "port_id" not in properties:
            yield Flaw(("fixed_ip_address",), "'fixed_ip_address' needs 'port_id'")

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in _BINDING and "port_id" not in copy.properties:
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        yield "subnet on", wanted.get("floating_network")
        yield GATEWAYS
        if "port_id" in wanted:
            yield from routes_needed(wanted["port_id"], peers)
            yield forwards_to(wanted["port_id"])

    def claims(self, properties: Properties) -> Iterable[str]:
        address = canonical("floating_ip_address", properties.get("floating_ip_address"))
        return [*claim("floating", address), *port_claim(properties)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return not claim.startswith("floating:")

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        return ("port_id",)

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        found, own = list[Obstacle](), context.copy.id
        if not (own or wanted.get("floating_subnet") or wanted.get("floating_ip_address")):
            found += obstacles.doomed_subnets(context, wanted["floating_network"])
        if "port_id" in changed & wanted.keys():
            found += await obstacles.forwards_on(context.cloud, own)
            found += await obstacles.other_floating_ips(context, own, *binding(wanted).values())
        return found

    async def hand_over(self, context: Context, claim: str) -> None:
        await bindings.unbind(context.cloud, context.id, claim.split(":")[1])

    async def hand_back(self, context: Context, claim: str) -> None:
        await self.write(context, binding(context.copy.properties))

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        is_left_to_another = "port_id" not in wanted and context.claimants(f"floating:{context.id}")
        return {} if changed.isdisjoint(_BINDING) or is_left_to_another else binding(wanted)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        if not (found := await super().describe(project, live)):
            return None
        port = (await project.visible(PORTS)).get(live["port_id"], {})
        has_a_choice = sum("." in it["ip_address"] for it in port.get("fixed_ips", ())) > 1
        # By Neutron's policy only an administrator may choose the address.
        found = found.amended(
            floating_ip_address=None, fixed_ip_address=live["fixed_ip_address"] if has_a_choice else None
        )
        return replace(found, needs=(live["router_id"],) if live.get("router_id") else ())


def binding(properties: Properties) -> Document:
    address = canonical("fixed_ip_address", properties.get("fixed_ip_address"))
    return {"port_id": properties.get("port_id"), **({"fixed_ip_address": address} if address else {})}


def port_claim(properties: Properties) -> list[str]:
    """Each address of a port can have one floating IP."""
    address = canonical("fixed_ip_address", properties.get("fixed_ip_address", ""))
    return claim("floated", properties.get("port_id"), address)

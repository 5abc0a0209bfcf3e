"""OS::Neutron::Router."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set

from stoker.cloud import ROUTERS, Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.errors import listed
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, changeable, echoes, exclusive
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base, obstacles, routes
from stoker.resources.neutron.agents import Agents
from stoker.resources.neutron.routing import gateway_claim
from stoker.resources.rest import baseline_of
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Flaw, Property, Shape, Update

_GATEWAY = "external_gateway_info"
_AGENTS = Agents("l3", ROUTERS)
_FIXED_IP = {
    "subnet": Property(Shape.STRING, "The subnet to take it from.", refers="neutron.subnet"),
    "ip_address": Property(Shape.STRING, "The address.", constraints=base.IP_ADDRESS),
}
_GATEWAY_FIELDS = {
    "network": changeable(Shape.STRING, "The external network.", required=True, refers="neutron.network"),
    "enable_snat": changeable(Shape.BOOLEAN, "Whether traffic leaves under the router's address."),
    "external_fixed_ips": changeable(Shape.LIST, "Its addresses there.", item=Property(Shape.MAP, fields=_FIXED_IP)),
}


class Router(base.NeutronType):
    """Joins subnets to each other and to the outside."""

    name = "OS::Neutron::Router"
    collection = ROUTERS
    extension = "router"
    lookup = "neutron.router"
    properties = {
        "name": NAME,
        _GATEWAY: changeable(Shape.MAP, "Its way out.", fields=_GATEWAY_FIELDS, disruption=Disruption.RESTART),
        "admin_state_up": base.ADMIN_STATE_UP,
        "distributed": Property(Shape.BOOLEAN, "Whether it runs on every host, for an admin."),
        "ha": Property(Shape.BOOLEAN, "Whether it has stand-bys, for an admin."),
        "l3_agent_ids": changeable(Shape.LIST, "The agents that run it, for an admin.", item=Property(Shape.STRING)),
        "l3_agent_id": changeable(Shape.STRING, "The old way to name one agent."),
        "availability_zone_hints": changeable(Shape.LIST, "The zones to place it in. A change replaces the router."),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        **echoes(
            name="Its name.",
            admin_state_up="Whether it carries traffic.",
            external_gateway_info="Its external network, and its addresses there.",
        ),
        "status": base.STATUS,
        "tenant_id": base.OWNER,
        "show": SHOW,
    }
    unsent = {"l3_agent_ids", "l3_agent_id"}
    cleared = {_GATEWAY: {}}
    watched_if_unset = (_GATEWAY, "routes")
    frozen = {"availability_zone_hints"}
    foreseen = ("name", "admin_state_up")
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        yield from exclusive(properties, "l3_agent_ids", "l3_agent_id")
        for other in ("l3_agent_id", "l3_agent_ids", "ha"):
            yield from exclusive(properties, "distributed", other)
        agents = properties.get("l3_agent_ids")
        if isinstance(agents, list) and len(agents) > 1 and not properties.get("ha"):
            yield Flaw(("l3_agent_ids",), "only a router with 'ha' can have more than one agent")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        settled = dict(wanted)
        if agent := settled.pop("l3_agent_id", None):
            settled["l3_agent_ids"] = [agent]
        return settled

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in self.frozen:  # A router holds no data, so a new one will do.
            return Update.REPLACE, Disruption.RESTART
        if name == _GATEWAY and name not in copy.properties:
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("subnet on", gateway["network"])] if (gateway := _gateway(wanted)) else []

    def claims(self, properties: Properties) -> Iterable[str]:
        gateway = _gateway(properties)
        return base.address_claims(gateway.get("network"), gateway.get("external_fixed_ips"))

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        live = (await self.read(context))[_GATEWAY] if context.copy.id and _GATEWAY in changed else None
        gateway, found = _gateway(wanted), list[Obstacle]()
        if _GATEWAY not in changed or (live and live["network_id"] == gateway.get("network")):
            return found
        if not gateway.get("external_fixed_ips"):
            found += obstacles.doomed_subnets(context, gateway.get("network"))
        if context.copy.id:  # Its gateway and an interface cannot be on one subnet.
            interfaces = await obstacles.interfaces_of(context.cloud, context.id)
            found += obstacles.of_ports(it for it in interfaces if it["network_id"] == gateway.get("network"))
        if live:
            found.append(Obstacle("gateway", f"{context.id}:{live['network_id']}", replaceable=True, refuses=False))
            found += await obstacles.leading_through(context.cloud, context.id)
        return found

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        interfaces = await obstacles.interfaces_of(context.cloud, context.id)
        return obstacles.of_strangers(context, map(obstacles.of_interface, interfaces))

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields = super().fields(properties, physical_name)
        if gateway := _gateway(properties):
            given = {
                "network_id": gateway["network"],
                "enable_snat": gateway.get("enable_snat"),
                "external_fixed_ips": base.fixed_ips(gateway.get("external_fixed_ips")) or None,
            }
            fields[_GATEWAY] = {key: value for key, value in given.items() if value is not None}
        return fields

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        seen = await _AGENTS.with_drift(context, seen)
        asked, then = self.fields(context.copy.properties, ""), baseline_of(context.copy)
        network, had = ((it.get(_GATEWAY) or {}).get("network_id") for it in (live, then))
        if _GATEWAY not in asked and network not in (None, had) and not context.claimants(gateway_claim(context.id)):
            detail = f"it was given a gateway on network {network}, which its template does not set"
            seen = seen.with_stuck({_GATEWAY: {"network": network}}, detail)
        if "routes" in asked:
            return seen
        removable, left = await routes.added_by_hand(context, live)
        seen = seen.with_drift(_shown(removable), _added(removable))
        return seen.with_stuck(_shown(left), _added(left))

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if "routes" in changed:  # This is drift, since no property has that name.
            removable, _ = await routes.added_by_hand(context, await self.read(context))
            await routes.reroute(context.cloud, context.id, drop=removable)
        return await super().update(context, wanted, changed - {"routes"})

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "l3_agent_ids" in changed:
            await _AGENTS.place(context, wanted.get("l3_agent_ids", ()))
        return await super().arrange(context, live, wanted, changed)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found, gateway = await super().describe(project, live), live[_GATEWAY]
        # By Neutron's policy only an administrator may choose the address, or say that SNAT is on.
        no_snat = {"enable_snat": False} if gateway and gateway.get("enable_snat") is False else {}
        way_out = {"network": gateway["network_id"], **no_snat} if gateway else None
        return found and found.amended(
            external_gateway_info=way_out, distributed=live.get("distributed") or None, ha=live.get("ha") or None
        )


def _shown(found: Set[routes.Route]) -> Document:
    return {"routes": routes.as_entries(found)} if found else {}


def _added(found: Set[routes.Route]) -> str:
    return f"it was given a route to {listed(sorted(map(str, found)))}, which its template does not have"


def _gateway(properties: Properties) -> Mapping[str, Value]:
    gateway = properties.get(_GATEWAY)
    return gateway if isinstance(gateway, dict) else {}

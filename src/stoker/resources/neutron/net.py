"""OS::Neutron::Net."""

from collections.abc import Iterable, Sequence, Set
from typing import Any, ClassVar

from stoker.cloud import NETWORKS, PORTS, SUBNETS, Document
from stoker.model.waiting import all_of
from stoker.resources.base import Context, Observation, Properties
from stoker.resources.declaring import NAME, SHOW, changeable, echoes
from stoker.resources.empty_values import NO_PORT_SECURITY
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base, obstacles
from stoker.resources.neutron.agents import Agents
from stoker.resources.neutron.existing import users_behind
from stoker.resources.neutron.segment import PLACE, SEGMENTS, place_claim
from stoker.resources.parts import list_parts, part_of
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.resources.tokens import without_tokens
from stoker.template.constraints import Format

_AGENTS = Agents("dhcp", NETWORKS)
_USUAL_MTUS = {None, *(wire - header for wire in (1500, 9000) for header in (0, 42, 50, 58))}
"""What Neutron gives a network unasked: that of the wire, less the header of GRE, VXLAN or Geneve."""


class Net(base.NeutronType):
    """A network."""

    name = "OS::Neutron::Net"
    collection = NETWORKS
    lookup = "neutron.network"
    properties = {
        "name": NAME,
        "admin_state_up": base.ADMIN_STATE_UP,
        "shared": base.SHARED,
        "port_security_enabled": changeable(
            Shape.BOOLEAN, "Whether new ports filter their traffic.", if_empty=NO_PORT_SECURITY
        ),
        "qos_policy": base.QOS_POLICY,
        "dns_domain": changeable(Shape.STRING, "The DNS domain of its ports.", constraints=(Format("dns_domain"),)),
        "dhcp_agent_ids": changeable(Shape.LIST, "The DHCP agents that serve it, for an admin."),
        "availability_zone_hints": Property(Shape.LIST, "The zones to place it in."),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
        "value_specs": base.VALUE_SPECS,
    }
    attributes = {
        **echoes(
            name="Its name.",
            admin_state_up="Whether it carries traffic.",
            port_security_enabled="Whether new ports filter their traffic.",
        ),
        "status": base.STATUS,
        "tenant_id": base.OWNER,
        "subnets": Attribute("The ids of its subnets.", live=True),
        "mtu": Attribute("Its largest packet, in bytes.", depends=("value_specs",)),
        "qos_policy_id": Attribute("Its QoS policy.", depends=("qos_policy", "value_specs")),
        "l2_adjacency": Attribute("Whether all its ports share one segment.", live=True),
        "segments": Attribute("Its segments, the unnamed first.", on_demand=True),
        "show": SHOW,
    }
    renamed = {"qos_policy": "qos_policy_id"}
    unsent = {"dhcp_agent_ids"}
    cleared = {"qos_policy_id": None, "dns_domain": "", "port_security_enabled": True}
    watched_if_unset = ("port_security_enabled",)
    foreseen: ClassVar[tuple[str, ...]] = ("name", "admin_state_up", "port_security_enabled", "qos_policy")
    generated = True
    unsayable = {"provider:physical_network": None}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        # Of Neutron's types, Heat holds only this one to the rule.
        for key in base.value_specs(properties):
            if key in self.properties:
                yield Flaw(("value_specs", key), f"'{key}' is not allowed in value_specs", "Set the property instead.")

    def claims(self, properties: Properties) -> Iterable[str]:
        specs = base.value_specs(properties)
        return place_claim(*(specs.get(f"provider:{name}") for name in PLACE))

    async def with_other_drift(self, context: Context, seen: Observation, live: Document) -> Observation:
        return await super().with_other_drift(context, await _AGENTS.with_drift(context, seen), live)

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "dhcp_agent_ids" in changed:
            await _AGENTS.place(context, wanted.get("dhcp_agent_ids", ()))
        return await super().arrange(context, live, wanted, changed)

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return obstacles.of_ports(await context.cloud.having(PORTS, "network_id", context.id))

    async def find_parts(self, context: Context) -> Sequence[Part]:
        """Neutron itself makes the first segment, and the RBAC policies for everyone that `shared` stands for."""
        sources = (SUBNETS, "network_id"), (SEGMENTS, "network_id"), (base.RBAC_POLICIES, "object_id")
        subnets, segments, policies = await all_of(list_parts(context, *source) for source in sources)
        return [
            *(part_of("subnet", it) for it in subnets),
            *(part_of("segment", it) for it in segments if it["name"] or it.get("description")),
            *(part_of("RBAC policy", it) for it in policies if it["target_tenant"] != "*" or context.peer(it["id"])),
        ]

    async def fetch(self, context: Context, attribute: str) -> Any:
        own = without_tokens(await context.cloud.having(SEGMENTS, "network_id", context.id))
        return sorted(own, key=lambda segment: segment["name"] is not None)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found, ports = await super().describe(project, live), await project.having(PORTS, "network_id", live["id"])
        return found and found.used_by(*users_behind(project, ports))

    def existing_specs(self, live: Document) -> Document:
        external = {"router:external": True} if live.get("router:external") else {}
        chosen_mtu = {"mtu": live["mtu"]} if live.get("mtu") not in _USUAL_MTUS else {}
        return super().existing_specs(live) | external | chosen_mtu

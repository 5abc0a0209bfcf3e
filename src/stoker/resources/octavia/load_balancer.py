"""OS::Octavia::LoadBalancer."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from stoker.cloud import LOOKUPS, SUBNETS, Cloud, Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, claim
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron.matching import canonical
from stoker.resources.octavia import base
from stoker.resources.octavia.balancers import BALANCERS, STATES, at_rest, when_active
from stoker.resources.parts import shown_parts
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template.constraints import Format

_NETWORK = "(network)"

_PARTS = {"listeners": "listener", "pools": "pool"}


class LoadBalancer(base.BalancedType):
    """A virtual address, whose traffic is shared among servers."""

    name = "OS::Octavia::LoadBalancer"
    collection = BALANCERS
    lookup = "octavia.loadbalancer"
    loss = Disruption.RESTART
    properties = {
        "name": NAME,
        "description": base.DESCRIPTION,
        "admin_state_up": base.ADMIN_STATE_UP,
        "vip_subnet": Property(Shape.STRING, "The subnet of its address.", required=True, refers="neutron.subnet"),
        "vip_address": Property(Shape.STRING, "The address to ask for.", constraints=(Format("ip_addr"),)),
        "provider": Property(Shape.STRING, "The driver that runs it."),
        "flavor": Property(Shape.STRING, "Its Octavia flavor.", refers="octavia.flavor"),
        "availability_zone": Property(Shape.STRING, "Its Octavia zone.", refers="octavia.availabilityzone"),
        "tenant_id": Property(Shape.STRING, "Its project, for an admin.", refers="keystone.project"),
    }
    attributes = {
        "vip_address": Attribute("Its address."),
        "vip_port_id": Attribute("The port that has the address.", fresh=True),
        "vip_subnet_id": Attribute("The subnet of the address."),
        "flavor_id": Attribute("Its flavor."),
        "pools": Attribute("Its pools, each as a map with an id.", live=True),
        "show": SHOW,
    }
    renamed = {"vip_subnet": "vip_subnet_id", "flavor": "flavor_id", "tenant_id": "project_id"}
    unsayable = {"additional_vips": None, "vip_qos_policy_id": None, "vip_sg_ids": None}

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        """Notes the network of a fixed address, as ports and servers claim an address by its network."""
        subnet = wanted.get("vip_subnet")
        if "vip_address" not in wanted:
            return wanted
        network = (peers(subnet) or ("", {}))[1].get("network")
        if network is None and copy and copy.properties.get("vip_subnet") == subnet:
            network = copy.properties.get(_NETWORK)
        if network is None and isinstance(subnet, str):
            network = (await cloud.read(SUBNETS, subnet) or {}).get("network_id")
        noted = {_NETWORK: network} if isinstance(network, str) else {}
        return {**wanted, "vip_address": canonical("ip_address", wanted["vip_address"]), **noted}

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        is_spelt_out = name in ("vip_address", "provider") and name in wanted and wanted[name] == _shown(copy, name)
        return is_spelt_out or super().same(name, wanted, copy)

    def foresee(self, wanted: Properties) -> Attributes:
        return {self.field(name): wanted[name] for name in ("vip_address", "vip_subnet") if name in wanted}

    def balancer(self, properties: Properties, physical_id: str | None) -> str | None:
        return physical_id

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("address", properties.get(_NETWORK), properties.get("vip_address"))

    def holdings(self, copy: Copy) -> Iterable[str]:
        chosen = claim("address", _shown(copy, "vip_network_id"), _shown(copy, "vip_address"))
        return chosen or self.claims(copy.properties)

    async def find_parts(self, context: Context) -> Sequence[Part]:
        live = await context.cloud.read(BALANCERS, context.id)
        return shown_parts(live, _PARTS) if live and await _takes_its_parts(context.cloud, live) else ()

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        live = await context.cloud.read(BALANCERS, context.id) or {}
        parts = [it for it in shown_parts(live, _PARTS) if not context.peer(it.id)]
        if not parts or await _takes_its_parts(context.cloud, live):
            return ()
        return [Obstacle(it.noun, it.id, f"of project {live.get('project_id')}") for it in parts]

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            with suppress(NotFound):
                await when_active(context.cloud, context.id, partial(_ask_to_delete, context.cloud, context.id))
                await STATES.deleted(context.cloud, BALANCERS, context.id)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found, port = await super().describe(project, live), live.get("vip_port_id")
        return found and replace(found, contains={port: ("vip_port_id",)} if port else {})


def _shown(copy: Copy, field: str) -> Any:
    return (copy.attributes.get("show") or {}).get(field)


async def _takes_its_parts(cloud: Cloud, live: Document) -> bool:
    """Whether its delete must cascade: it is broken, or all its parts are, so that they cannot be deleted singly."""
    if STATES.has_failed(live):
        return True
    parts = shown_parts(live, _PARTS)
    for part in parts:
        found = await cloud.read(LOOKUPS[f"octavia.{part.noun}"].collection, part.id)
        if found and not STATES.has_failed(found):
            return False
    return bool(parts)


async def _ask_to_delete(cloud: Cloud, balancer: str) -> None:
    if live := await at_rest(cloud, balancer):
        params = {"cascade": "true"} if await _takes_its_parts(cloud, live) else None
        await cloud.delete(BALANCERS.service, BALANCERS.url(balancer), params=params)

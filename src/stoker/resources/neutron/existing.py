"""What several types must know of the ports and security groups that exist already."""

from collections.abc import Iterable, Iterator

from stoker.cloud import NETWORKS, PORTS, SECURITY_GROUPS, SUBNETS, Document
from stoker.resources.existing import ProjectReader
from stoker.resources.neutron.addressing import is_automatic
from stoker.resources.neutron.obstacles import INTERFACE_OWNERS

_NEUTRONS_HELPERS = ("network:dhcp", "network:distributed", "network:router_centralized_snat")


def users_behind(project: ProjectReader, ports: Iterable[Document]) -> Iterator[str]:
    """The ids of what has these ports. A network's owner is shown those of other projects too."""
    for port in ports:
        owner = port["device_owner"]
        if owner not in _NEUTRONS_HELPERS and not (owner in INTERFACE_OWNERS and port["project_id"] == project.id):
            yield port["device_id"] if owner in ("network:router_gateway", "network:floatingip") else port["id"]


async def ports_on(project: ProjectReader, subnet: Document) -> list[Document]:
    ports = await project.having(PORTS, "network_id", subnet["network_id"])
    return [port for port in ports if any(it["subnet_id"] == subnet["id"] for it in port["fixed_ips"])]


async def has_default_group(project: ProjectReader, port: Document) -> bool:
    """Whether the port has the groups that it would get if it asked for none."""
    if not port.get("port_security_enabled", True):
        return True
    groups = await project.visible(SECURITY_GROUPS)
    return [groups.get(it, {}).get("name") for it in port["security_groups"]] == ["default"]


async def fixed_addresses(project: ProjectReader, port: Document) -> list[Document]:
    """As a template asks for them. Neutron's policy lets only a network's owner choose an address on it."""
    subnets, network = await project.visible(SUBNETS), (await project.visible(NETWORKS)).get(port["network_id"], {})
    may_choose = network.get("project_id") == project.id
    return [
        {"subnet": it["subnet_id"], "ip_address": it["ip_address"] if may_choose else None}
        for it in port["fixed_ips"]
        if it["subnet_id"] in subnets and not is_automatic(subnets[it["subnet_id"]])
    ]


async def interfaces_at(project: ProjectReader, port: Document) -> dict[str, Document]:
    """The properties of the router interfaces that this port stands for, by their ids."""
    router = port["device_id"]
    if port["device_owner"] not in INTERFACE_OWNERS or port["project_id"] != project.id:
        return {}
    subnets = [("subnet", it["subnet_id"]) for it in port["fixed_ips"]]
    ends = subnets if await is_gateway_port(project, port) else [("port", port["id"])]
    return {f"{router}:{name}_id={end}": {"router": router, name: end} for name, end in ends}


async def interfaces_on(project: ProjectReader, subnet: Document) -> tuple[str, ...]:
    """Their ids."""
    return tuple([it for port in await ports_on(project, subnet) for it in await interfaces_at(project, port)])


async def is_gateway_port(project: ProjectReader, port: Document) -> bool:
    """Whether Neutron has made this port of a router, when the router was given a subnet."""
    subnets = await project.visible(SUBNETS)
    at_gateways = (it["ip_address"] == subnets.get(it["subnet_id"], {}).get("gateway_ip") for it in port["fixed_ips"])
    return not port["name"] and all(at_gateways)

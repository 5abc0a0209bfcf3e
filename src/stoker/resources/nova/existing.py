"""The properties of a server that exists already."""

from collections.abc import Iterator, Sequence

from stoker.cloud import NETWORKS, PORTS, SUBNETS, VOLUMES, Document
from stoker.resources.existing import Existing, ProjectReader, Reference
from stoker.resources.neutron.existing import fixed_addresses, has_default_group
from stoker.resources.nova import disks
from stoker.resources.nova.calls import GONE, MAC, TAGGED_SERVERS
from stoker.resources.nova.server_group import existing_groups

_NO_USER_DATA = "Nova does not show a server's user data, so a replacement would boot without any"
_TWO_ADDRESSES = "an entry of `networks` can ask for only one address, so a replacement may get other addresses"
_PORT_SETTINGS = (
    "name",
    "description",
    "allowed_address_pairs",
    "extra_dhcp_opts",
    "qos_policy_id",
    "tags",
    "trunk_details",
)


async def servers(project: ProjectReader) -> list[Existing]:
    listed = [it for it in await project.own(TAGGED_SERVERS) if it["status"] not in (*GONE, "UNKNOWN")]
    group_of = {member: group["id"] for group in await existing_groups(project) for member in group["members"]}
    return [await _server(project, it, group_of.get(it["id"])) for it in listed]


async def boot_volume(project: ProjectReader, server: Document) -> Document | None:
    if server["image"] or not disks.attached(server):
        return None
    volumes = await project.visible(VOLUMES)
    attached = [volumes[it] for it in disks.attached(server) if it in volumes]
    return min(attached, key=lambda volume: device_of(volume, server["id"]) or "~", default=None)


def device_of(volume: Document, server_id: str) -> str | None:
    return next((it["device"] for it in volume["attachments"] if it["server_id"] == server_id), None)


async def _server(project: ProjectReader, server: Document, group: str | None) -> Existing:
    plugged = await project.having(PORTS, "device_id", server["id"])
    ports = _in_order([_without_given_name(it, server) for it in plugged], server)
    own = await _made_for_it(project, ports)
    has_groups = own and not await has_default_group(project, own[0])
    properties = {
        **{name: server.get(name) for name in ("name", "key_name", "metadata", "tags")},
        "flavor": server["flavor"]["id"],
        "image": server["image"] and server["image"]["id"],
        "networks": [await _entry(project, it) if it in own else {"port": it["id"]} for it in ports]
        or [{"allocate_network": "none"}],
        "security_groups": own[0]["security_groups"] if has_groups else None,
        "block_device_mapping_v2": list(_boot_disk(server, await boot_volume(project, server))),
        "scheduler_hints": {"group": Reference(group)} if group else None,
        "availability_zone": await _zone(project, server),
        "config_drive": bool(server.get("config_drive")) or None,
        "user_data_format": "RAW",
    }
    networks = await project.visible(NETWORKS)
    contains = {it["id"]: ("addresses", networks[it["network_id"]]["name"], 0, "port") for it in own}
    found = Existing(server["id"], properties, server["name"], contains=contains, omissions=(_NO_USER_DATA,))
    has_two = any([len(await fixed_addresses(project, it)) > 1 for it in own])
    return found.omitting(_TWO_ADDRESSES) if has_two else found


def _without_given_name(port: Document, server: Document) -> Document:
    """Heat and Stoker name the ports that they make for a server after it."""
    return {**port, "name": ""} if port["name"].rpartition("-port-")[0] == server["name"] else port


def _in_order(ports: Sequence[Document], server: Document) -> list[Document]:
    """Nova lists addresses in the order in which their ports were plugged in."""
    macs = [address.get(MAC) for held in server["addresses"].values() for address in held]
    return sorted(ports, key=lambda port: macs.index(port["mac_address"]) if port["mac_address"] in macs else len(macs))


async def _made_for_it(project: ProjectReader, ports: Sequence[Document]) -> list[Document]:
    """The ports that are written as entries of the server, and not as resources.

    Nova deletes a port that it has made along with its server, so a replacement could not take such a resource over.
    Nothing shows which those are, but that they have no name and no settings.
    """
    networks = await project.visible(NETWORKS)
    names = [networks.get(port["network_id"], {}).get("name") for port in ports]
    plain = [
        port
        for port, name in zip(ports, names, strict=True)
        if name and names.count(name) == 1 and await _is_plain(project, port, networks[port["network_id"]])
    ]
    # The server's `security_groups` are those of all its entries, and cannot stand beside a `port`.
    with_default = [port for port in plain if await has_default_group(project, port)]
    is_uniform = len(plain) == len(ports) and len({frozenset(port["security_groups"]) for port in plain}) == 1
    return plain if is_uniform else with_default


async def _is_plain(project: ProjectReader, port: Document, network: Document) -> bool:
    filtered = port.get("port_security_enabled", True)
    subnets = await project.visible(SUBNETS)
    versions = [subnets.get(it["subnet_id"], {}).get("ip_version") for it in port["fixed_ips"]]
    return (
        not any(map(port.get, _PORT_SETTINGS))
        and port["admin_state_up"]
        and port.get("binding:vnic_type", "normal") == "normal"
        and filtered == network.get("port_security_enabled", True)
        and bool(port["security_groups"]) == filtered
        and 0 < len(versions) == len(set(versions))
    )


async def _entry(project: ProjectReader, port: Document) -> Document:
    addresses = await fixed_addresses(project, port)
    first = addresses[0] if len(addresses) == 1 else {}
    return {"network": port["network_id"], "subnet": first.get("subnet"), "fixed_ip": first.get("ip_address")}


def _boot_disk(server: Document, volume: Document | None) -> Iterator[Document]:
    for attached in server.get(disks.ATTACHED, ()):
        if volume and attached["id"] == volume["id"]:
            yield {"volume_id": volume["id"], "delete_on_termination": attached.get("delete_on_termination") or None}


async def _zone(project: ProjectReader, server: Document) -> str | None:
    zone = server.get("OS-EXT-AZ:availability_zone")
    return zone if await project.has_zones(TAGGED_SERVERS.service) else None

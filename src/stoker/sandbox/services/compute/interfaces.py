"""A server's ports. Those that Nova made die with the attachment; those that it was given are only unbound."""

import re

from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, address, envelope, list_of, nullable, parse, record
from stoker.sandbox.identity import ZONE
from stoker.sandbox.services.compute.service import TAG, api, change, require_state
from stoker.sandbox.services.network import PORTS, addresses
from stoker.sandbox.services.network.fixed_ips import holder_of
from stoker.sandbox.services.network.ports import set_device
from stoker.sandbox.services.network.security import default_group
from stoker.sandbox.services.network.subnets import subnets_of
from stoker.sandbox.store import Doc

NIC = {
    "uuid": Field(UUID, None),
    "port": Field(nullable(UUID), None),
    "fixed_ip": Field(address, None),
    "tag": Field(TAG, since=42),
}
ATTACHMENT = {
    "net_id": Field(UUID, None),
    "port_id": Field(UUID, None),
    "fixed_ips": Field(list_of(record(ip_address=Field(address, required=True)), 1), []),
    "tag": Field(TAG, since=49),
}


def ports_of(call: Call, server: Doc) -> list[Doc]:
    """In the order of their attachment."""
    return sorted(call.store.find("port", "device_id", server["id"]), key=lambda port: port.get("_plugged", 0))


def only_network(call: Call, *, required: bool) -> list[Doc]:
    """What a server gets when it names no network."""
    usable = (each for each in call.store.scan("network") if each["_project"] == call.project or each["shared"])
    first, second = next(usable, None), next(usable, None)
    if second:
        raise Refusal(409, "Multiple possible networks found, use a Network ID to be more specific.")
    if required and not first:
        raise Refusal(400, f"Unable to automatically allocate a network for project {call.project}.")
    return [{"uuid": first["id"], "port": None, "fixed_ip": None}] if first else []


def check_nic(call: Call, nic: Doc) -> None:
    if nic["port"]:
        if nic["fixed_ip"]:
            raise Refusal(400, f"A fixed IP cannot be given together with port {nic['port']}.")
        port = call.get("port", nic["port"], 400)
        if port["device_id"]:
            raise Refusal(409, f"Port {port['id']} is still in use.")
        if not port["fixed_ips"] and port["ip_allocation"] != "none":
            raise Refusal(400, f"Port {port['id']} requires a fixed IP in order to be used.")
        return
    if not nic["uuid"]:
        raise Refusal(400, "Bad networks format: each entry needs a uuid or a port.")
    subnets = subnets_of(call, call.get("network", nic["uuid"], 400)["id"])
    if not subnets:
        raise Refusal(400, f"Network {nic['uuid']} requires a subnet in order to boot instances on.")
    for subnet in subnets:
        if nic["fixed_ip"] and addresses.holds(subnet, nic["fixed_ip"]) and holder_of(call, subnet, nic["fixed_ip"]):
            raise Refusal(400, f"Fixed IP address {nic['fixed_ip']} is already in use.")


def find_security_group(call: Call, ref: str, status: int = 400) -> Doc:
    if ref == "default":
        return default_group(call)
    found = [group for field in ("id", "name") for group in call.store.find("security_group", field, ref)]
    found = [group for group in found if group["_project"] == call.project]
    if len(found) > 1:
        raise Refusal(409, f"Multiple security groups found matching '{ref}'. Use an ID to be more specific.")
    if not found:
        raise Refusal(status, f"Security group {ref} not found.")
    return found[0]


def plug(call: Call, server: Doc, nic: Doc, groups: list[str]) -> Doc:
    check_nic(call, nic)
    port = call.store[nic["port"]] if nic["port"] else _make_port(call, nic, groups)
    order = {"_plugged": call.store.add("plugged", 1), "_tag": nic.get("tag"), "_from_nova": not nic["port"]}
    device = {"device_id": server["id"], "device_owner": f"compute:{ZONE}", "status": "ACTIVE"}
    set_device(call, port, **order, **device, dns_name=server["_hostname"])
    return port


def _make_port(call: Call, nic: Doc, groups: list[str]) -> Doc:
    network = call.store[nic["uuid"]]
    if network["router:external"] and not network["shared"] and not call.is_admin:
        raise Refusal(403, f"It is not allowed to create an interface on external network {network['id']}.")
    given: Doc = {"network_id": network["id"]}
    if nic["fixed_ip"]:
        given["fixed_ips"] = [{"ip_address": nic["fixed_ip"]}]
    if groups and (network["port_security_enabled"] or groups != [default_group(call)["id"]]):
        given["security_groups"] = groups
    return PORTS.create(call, given)


@step
def unplug(call: Call, port: Doc) -> None:
    call.store.cancel_timer(port["id"])
    if port.get("_from_nova"):
        PORTS.delete(call, port)
    else:
        set_device(call, port, device_id="", device_owner="", status="DOWN", dns_name="")


def hostname_for(name: str) -> str:
    cleaned = re.sub(r"[^a-z0-9-]", "", re.sub(r"[ _.]", "-", name.lower()))
    return cleaned[:63].strip("-") or "server"


def _show(call: Call, port: Doc) -> Doc:
    shown = {"net_id": port["network_id"], "port_id": port["id"], "mac_addr": port["mac_address"]}
    shown |= {"port_state": port["status"], "fixed_ips": port["fixed_ips"]}
    return shown | ({"tag": port.get("_tag")} if call.version >= 70 else {})


@api.route("GET", "/servers/*/os-interface")
def list_interfaces(call: Call, id_: str) -> Doc:
    return {"interfaceAttachments": [_show(call, port) for port in ports_of(call, call.get("server", id_))]}


@api.route("GET", "/servers/*/os-interface/*")
def show_interface(call: Call, id_: str, port_id: str) -> Doc:
    server, port = call.get("server", id_), call.get("port", port_id)
    if port["device_id"] != server["id"]:
        raise Refusal(404, f"Port {port_id} is not attached to instance {id_}.")
    return {"interfaceAttachment": _show(call, port)}


@api.route("POST", "/servers/*/os-interface")
def attach_interface(call: Call, id_: str) -> Doc:
    given = parse(call, envelope(call, "interfaceAttachment"), ATTACHMENT)
    if (given["net_id"] and given["port_id"]) or (given["fixed_ips"] and not given["net_id"]):
        raise Refusal(400, "Give either a port_id, or a net_id with or without fixed_ips.")
    server = call.get("server", id_)
    require_state(server, "attach_interface", "active", "paused", "stopped")
    fixed_ip = given["fixed_ips"][0]["ip_address"] if given["fixed_ips"] else None
    nic = {"uuid": given["net_id"], "port": given["port_id"], "fixed_ip": fixed_ip, "tag": given.get("tag")}
    if nic["port"]:
        call.get("port", nic["port"])
    elif nic["uuid"]:
        subnets = subnets_of(call, call.get("network", nic["uuid"])["id"])
        if fixed_ip and any(holder_of(call, subnet, fixed_ip) for subnet in subnets):
            raise Refusal(409, f"Fixed IP address {fixed_ip} is already in use.")
    else:
        [nic] = only_network(call, required=True)
    # A build gets past this, since it is tried again on another host once the name is cleared.
    if nic["port"] and call.get("port", nic["port"])["dns_name"] not in ("", server["_hostname"]):
        raise Refusal(500, "Unexpected API Error. <class 'nova.exception.PortNotUsableDNS'>")
    port = plug(call, server, nic, [])
    change(call, server)
    return {"interfaceAttachment": _show(call, port)}


@api.route("DELETE", "/servers/*/os-interface/*", 202)
def detach_interface(call: Call, id_: str, port_id: str) -> None:
    server = call.get("server", id_)
    require_state(server, "detach_interface", "active", "paused", "stopped")
    port = call.store.get(port_id, "port")
    if port and port["device_id"] == id_:  # Nova accepts the request before it looks at the port.
        call.later(port, "detaching", unplug)

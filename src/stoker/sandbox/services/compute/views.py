"""A server as Nova shows it, at each microversion."""

import hashlib

from stoker.sandbox.call import Call
from stoker.sandbox.identity import ZONE
from stoker.sandbox.services.compute.flavors import EPHEMERAL
from stoker.sandbox.services.compute.interfaces import ports_of
from stoker.sandbox.services.compute.service import api
from stoker.sandbox.store import Doc, public

SINCE = {
    "locked": 9,
    "description": 19,
    "tags": 26,
    "trusted_image_certificates": 63,
    "server_groups": 71,
    "locked_reason": 73,
    "OS-EXT-SRV-ATTR:hostname": 90,
    "pinned_availability_zone": 96,
    "scheduler_hints": 100,
}
POWER_STATES = {"building": 0, "paused": 3, "stopped": 4, "soft-delete": 4, "suspended": 7, "deleted": 0}


def show(call: Call, server: Doc) -> Doc:
    ports = ports_of(call, server)
    host, image = server["_host"], server["_image"]
    shown = public(server) | {
        "links": api.links("servers", server["id"]),
        "tenant_id": server["_project"],
        "user_id": server["_project"],
        "hostId": hashlib.sha224((server["_project"] + host).encode()).hexdigest() if host else "",
        "image": {"id": image, "links": [api.bookmark("images", image)]} if image else "",
        "flavor": _flavor(call, server["_flavor"]),
        "addresses": _addresses(call, ports),
        "locked": False,
        "locked_reason": None,
        "server_groups": [server["_group"]] if server["_group"] and call.store.get(server["_group"]) else [],
        "os-extended-volumes:volumes_attached": [_volume(call, disk) for disk in server["_disks"] if disk["volume"]],
        "OS-EXT-AZ:availability_zone": server.get("_zone", ZONE) if host else server["pinned_availability_zone"] or "",
        "OS-EXT-SRV-ATTR:hostname": server["_hostname"],
        "OS-EXT-STS:vm_state": server["_state"],
        "OS-EXT-STS:task_state": server["_task"],
        "OS-EXT-STS:power_state": POWER_STATES.get(server["_state"], 1) if host else 0,
    }
    if groups := [{"name": call.store[id_]["name"]} for port in ports for id_ in port["security_groups"]]:
        shown["security_groups"] = groups
    if server["status"] in ("ACTIVE", "BUILD", "REBUILD", "RESIZE", "VERIFY_RESIZE"):
        shown["progress"] = 0
    if server["status"] == "ERROR":
        shown["fault"] = server["_fault"]
    if call.is_admin:
        shown |= {"OS-EXT-SRV-ATTR:host": host, "OS-EXT-SRV-ATTR:user_data": server["_user_data"]}
    return {key: value for key, value in shown.items() if SINCE.get(key, 0) <= call.version}


def _flavor(call: Call, flavor: Doc) -> Doc:
    if call.version < 47:
        return {"id": flavor["id"], "links": [api.bookmark("flavors", flavor["id"])]}
    sizes = {key: flavor[key] for key in ("vcpus", "ram", "disk")}
    sizes |= {"ephemeral": flavor[EPHEMERAL], "swap": flavor.get("swap", 0)}
    return sizes | {"original_name": flavor["name"], "extra_specs": flavor.get("extra_specs", {})}


def _volume(call: Call, disk: Doc) -> Doc:
    flag = {"delete_on_termination": disk["delete_on_termination"]} if call.version >= 3 else {}
    return {"id": disk["volume"], **flag}


def _addresses(call: Call, ports: list[Doc]) -> Doc:
    by_network: Doc = {}
    for port in ports:
        floating = call.store.find("floatingip", "port_id", port["id"])
        held = [("fixed", ip["ip_address"]) for ip in port["fixed_ips"]]
        for kind, address in held + [("floating", each["floating_ip_address"]) for each in floating]:
            entry = {"version": 6 if ":" in address else 4, "addr": address, "OS-EXT-IPS:type": kind}
            entry["OS-EXT-IPS-MAC:mac_addr"] = port["mac_address"]
            by_network.setdefault(call.store[port["network_id"]]["name"], []).append(entry)
    return by_network

"""Ports."""

import re
from dataclasses import replace
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import (
    OBJECT,
    TEXT,
    UUID,
    Field,
    address,
    boolean,
    cidr,
    integer,
    list_of,
    nullable,
    one_of,
    record,
    text,
)
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.network import fixed_ips
from stoker.sandbox.services.network.collection import DNS_DOMAIN, DNS_NAME, NAME, QOS_POLICY, Collection, touch
from stoker.sandbox.services.network.security import default_group
from stoker.sandbox.store import Doc, public

INTERFACE = "network:router_interface"
GATEWAY = "network:router_gateway"
FLOATING = "network:floatingip"
DOMAIN = "sandbox.test."
VNIC_TYPES = (
    *("normal", "direct", "macvtap", "direct-physical", "baremetal", "virtio-forwarder", "smart-nic", "vdpa"),
    *("accelerator-direct", "accelerator-direct-physical", "remote-managed"),
)


def _mac(value: Any) -> str:
    mac = text(pattern=r"(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", what="a MAC address")(value)
    return str(mac).lower().replace("-", ":")


def _address_or_cidr(value: Any) -> Any:
    cidr(value)
    return value


FIXED_IPS = list_of(record(subnet_id=Field(UUID), ip_address=Field(address)))
ADDRESS_PAIR = record(ip_address=Field(_address_or_cidr, required=True), mac_address=Field(_mac))
DHCP_OPTION = record(
    opt_name=Field(text(64, 1), required=True),
    opt_value=Field(nullable(TEXT), required=True),
    ip_version=Field(integer(4, 6), 4),
)
FIELDS = {
    "name": NAME,
    "network_id": Field(UUID, required=True, update=False),
    "admin_state_up": Field(boolean, True),
    "mac_address": Field(_mac),
    "fixed_ips": Field(FIXED_IPS),
    "device_id": Field(TEXT, ""),
    "device_owner": Field(TEXT, ""),
    "security_groups": Field(nullable(list_of(UUID), [])),
    "port_security_enabled": Field(boolean),
    "allowed_address_pairs": Field(nullable(list_of(ADDRESS_PAIR, 10, unique=True), []), []),
    "extra_dhcp_opts": Field(nullable(list_of(DHCP_OPTION), []), []),
    "qos_policy_id": QOS_POLICY,
    "dns_name": DNS_NAME,
    "dns_domain": DNS_DOMAIN,
    "binding:vnic_type": Field(one_of(*VNIC_TYPES), "normal"),
    "binding:host_id": Field(nullable(TEXT), admin=True),
    "binding:profile": Field(nullable(OBJECT), admin=True),
    "tags": Field(lambda _: [], [], update=False),  # Ports alone accept tags on creation, and drop them.
    "device_profile": Field(nullable(TEXT), update=False),
    "numa_affinity_policy": Field(one_of(None, "required", "preferred", "legacy", "socket")),
}
FILLED = {"status": "DOWN", "qos_network_policy_id": None, "ip_allocation": "immediate"}


class Ports(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        shown = {**public(doc), "dns_assignment": [_dns_entry(doc, ip["ip_address"]) for ip in doc["fixed_ips"]]}
        if trunk := call.store.first("trunk", "port_id", doc["id"]):
            carried = [{**it, "mac_address": call.store[it["port_id"]]["mac_address"]} for it in trunk["sub_ports"]]
            shown["trunk_details"] = {"trunk_id": trunk["id"], "sub_ports": carried}
        return shown

    def creating(self, call: Call, doc: Doc) -> None:
        network = call.store[doc["network_id"]]
        if not call.owns(network):
            chosen = "mac_address" in doc or any("ip_address" in ip for ip in doc.get("fixed_ips", ()))
            shared = network["shared"] or call.project in network.get("_shared_with", ())
            if chosen or not shared or doc["allowed_address_pairs"]:
                call.require_admin("this create_port on another project's network")
        trusted = doc["device_owner"].startswith("network:")
        doc.setdefault("port_security_enabled", network["port_security_enabled"] and not trusted)
        if "security_groups" not in doc:
            secured = doc["port_security_enabled"] and not trusted
            doc["security_groups"] = [default_group(replace(call, project=doc["_project"]))["id"]] if secured else []
        if "mac_address" in doc:
            _check_mac_is_free(call, doc)
        else:
            # An odd multiplier visits every value once, so no two generated addresses are the same.
            doc["mac_address"] = "fa:16:3e:" + (call.store.add("macs", 1) * 0x9E3779 % 2**24).to_bytes(3).hex(":")
        if doc.get("fixed_ips") == []:
            doc["ip_allocation"] = "none"
        doc["fixed_ips"] = fixed_ips.assign(call, doc, doc.get("fixed_ips"), [])
        doc["revision_number"] = 1
        _complete(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if "mac_address" in changes:
            call.require_admin("update_port:mac_address")
        if doc["mac_address"] != old["mac_address"]:
            _check_mac_is_free(call, doc)
        if doc["binding:vnic_type"] != old["binding:vnic_type"] and old["status"] == "ACTIVE":
            raise Refusal(409, f"Port {doc['id']} is bound, so its vnic_type cannot change.", "PortInUse")
        if "fixed_ips" in changes:
            doc["fixed_ips"] = fixed_ips.assign(call, doc, changes["fixed_ips"], old["fixed_ips"])
            if doc["fixed_ips"] != old["fixed_ips"] and old["device_owner"] == INTERFACE and not call.is_admin:
                raise Refusal(400, "The addresses of a router's port cannot be changed.", "BadRequest")
            held = [ip["ip_address"] for ip in doc["fixed_ips"]]
            for forwarding in call.store.find("port_forwarding", "_keys", doc["id"]) if held else ():
                if forwarding["internal_ip_address"] not in held:
                    drop_forwarding(call, forwarding)
        if "extra_dhcp_opts" in changes:  # They are merged, and a null value removes one.
            options = old["extra_dhcp_opts"] + changes["extra_dhcp_opts"]
            merged = {(option["opt_name"], option["ip_version"]): option for option in options}
            doc["extra_dhcp_opts"] = [option for option in merged.values() if option["opt_value"] is not None]
        if doc["security_groups"] and not doc["port_security_enabled"] and "security_groups" not in changes:
            message = f"Port {doc['id']} has security groups, so port security cannot be disabled."
            raise Refusal(409, message, "PortSecurityPortHasSecurityGroup")
        _complete(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        if doc["device_owner"] in (INTERFACE, GATEWAY, FLOATING) and call.store.get(doc["device_id"]):
            message = f"Port {doc['id']} belongs to {doc['device_owner']}, and cannot be deleted through the port API."
            raise Refusal(409, message, "ServicePortInUse")
        if trunk := call.store.first("trunk", "_keys", doc["id"]):
            name = "PortInUseAsTrunkParent" if trunk["port_id"] == doc["id"] else "PortInUseAsSubPort"
            raise Refusal(409, f"Port {doc['id']} is in use by trunk {trunk['id']}.", name)
        _let_go(call, doc)

    def _delete(self, call: Call, id_: str) -> None:
        """Nova may delete a server's port. Its owner may not."""
        if self.owned(call, id_)["device_owner"].startswith(("compute:", "baremetal:")):
            call.require_admin("delete_port on a server's port")
        super()._delete(call, id_)


def add_service_port(call: Call, device: Doc, owner: str, network_id: str, wanted: list[Doc] | None) -> Doc:
    """A port that Neutron makes for a router or a floating IP. Only interfaces belong to the project."""
    given = {"network_id": network_id, "device_id": device["id"], "device_owner": owner}
    if wanted is not None:
        given["fixed_ips"] = wanted
    if owner == INTERFACE:
        given["project_id"] = device["_project"]
    return PORTS.create(replace(call, project=ADMIN_PROJECT), given, within_quota=False)


def remove_service_port(call: Call, port: Doc) -> None:
    _let_go(call, port)
    call.store.remove(port["id"])


def set_device(call: Call, port: Doc, **changes: Any) -> None:
    """Give a port to a server or a router, or take it back."""
    port |= changes
    index_port(port)
    touch(call, port)


def drop_forwarding(call: Call, forwarding: Doc) -> None:
    call.store.remove(forwarding["id"])
    if not call.store.first("port_forwarding", "_keys", forwarding["_parent"]):
        call.store.save(call.store[forwarding["_parent"]] | {"router_id": None})


def _let_go(call: Call, port: Doc) -> None:
    fixed_ips.release(call, port["fixed_ips"])
    for forwarding in call.store.find("port_forwarding", "_keys", port["id"]):
        drop_forwarding(call, forwarding)
    for floating in call.store.find("floatingip", "port_id", port["id"]):
        touch(call, floating | {"port_id": None, "fixed_ip_address": None, "router_id": None})


def _check_mac_is_free(call: Call, port: Doc) -> None:
    if call.store.first("port", "_keys", f"mac {port['network_id']} {port['mac_address']}"):
        message = f"The MAC address {port['mac_address']} is in use on network {port['network_id']}."
        raise Refusal(409, message, "MacAddressInUse")


def _complete(call: Call, port: Doc) -> None:
    port["security_groups"] = sorted({call.get("security_group", id_)["id"] for id_ in port["security_groups"]})
    if port["security_groups"] and not port["port_security_enabled"]:
        message = "A port needs port security in order to have security groups."
        raise Refusal(400, message, "PortSecurityAndIPRequiredForSecurityGroups")
    if port["allowed_address_pairs"] and not port["port_security_enabled"]:
        message = "A port needs port security in order to have allowed address pairs."
        raise Refusal(409, message, "AddressPairAndPortSecurityRequired")
    for pair in port["allowed_address_pairs"]:
        pair.setdefault("mac_address", port["mac_address"])
    index_port(port)


def index_port(port: Doc) -> None:
    keys = [f"address {ip['subnet_id']} {ip['ip_address']}" for ip in port["fixed_ips"]]
    if port["device_owner"] == INTERFACE:
        keys += [f"routes {ip['subnet_id']}" for ip in port["fixed_ips"]]
    port["_keys"] = [f"mac {port['network_id']} {port['mac_address']}", *keys]


def _dns_entry(port: Doc, ip: str) -> Doc:
    hostname = port["dns_name"] or "host-" + re.sub("[.:]", "-", ip)
    return {"ip_address": ip, "hostname": hostname, "fqdn": f"{hostname}.{DOMAIN}"}


PORTS = Ports("port", "/ports", FIELDS, FILLED)

"""Floating IPs."""

from dataclasses import replace

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, address, nullable
from stoker.sandbox.services.network.collection import DNS_DOMAIN, DNS_NAME, QOS_POLICY, Collection
from stoker.sandbox.services.network.ports import FLOATING, add_service_port, remove_service_port
from stoker.sandbox.services.network.subnets import subnets_of
from stoker.sandbox.store import Doc, public

FIELDS = {
    "floating_network_id": Field(UUID, required=True, update=False),
    "subnet_id": Field(nullable(UUID), None, update=False),
    "floating_ip_address": Field(nullable(address), None, update=False, admin=True),
    "port_id": Field(nullable(UUID), None),
    "fixed_ip_address": Field(nullable(address), None),
    "qos_policy_id": QOS_POLICY,
    "dns_name": replace(DNS_NAME, update=False),
    "dns_domain": replace(DNS_DOMAIN, update=False),
}
FILLED: Doc = {"status": "DOWN", "router_id": None, "port_forwardings": []}
PORT_DETAILS = ("name", "network_id", "mac_address", "admin_state_up", "status", "device_id", "device_owner")


def _bad(reason: str) -> Refusal:
    return Refusal(400, f"Bad floatingip request: {reason}.", "BadRequest")


class FloatingIPs(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        port = doc["port_id"] and call.store[doc["port_id"]]
        details = port and {key: port[key] for key in PORT_DETAILS}
        return {**public(doc), "port_details": details, "port_forwardings": list(map(public, _forwardings(call, doc)))}

    def creating(self, call: Call, doc: Doc) -> None:
        network = call.get("network", doc["floating_network_id"])
        subnets = [subnet for subnet in subnets_of(call, network["id"]) if subnet["ip_version"] == 4]
        if not network["router:external"] or not subnets:
            raise _bad(f"network {network['id']} is not an external network with an IPv4 subnet")
        if bool(doc["dns_name"]) != bool(doc["dns_domain"]):
            raise _bad("dns_name and dns_domain go together")
        asked = {"subnet_id": doc.pop("subnet_id"), "ip_address": doc["floating_ip_address"]}
        wanted = {key: value for key, value in asked.items() if value}
        port = add_service_port(call, doc, FLOATING, network["id"], [wanted] if wanted else None)
        doc["floating_ip_address"] = port["fixed_ips"][0]["ip_address"]
        _associate(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if not changes:  # An empty update is the old way to disassociate.
            changes = {"port_id": None}
        if changes.keys() & {"port_id", "fixed_ip_address"}:
            doc.update(port_id=changes.get("port_id"), fixed_ip_address=changes.get("fixed_ip_address"))
            _associate(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        _require_unforwarded(call, doc)
        for port in call.store.find("port", "device_id", doc["id"]):
            remove_service_port(call, port)


def _forwardings(call: Call, floating: Doc) -> list[Doc]:
    return list(call.store.find("port_forwarding", "_keys", floating["id"]))


def _require_unforwarded(call: Call, floating: Doc) -> None:
    if _forwardings(call, floating):
        raise Refusal(409, f"Floating IP {floating['id']} has port forwardings.", "FipInUseByPortForwarding")


def _associate(call: Call, floating: Doc) -> None:
    if not floating["port_id"]:
        if floating["fixed_ip_address"]:
            raise _bad("a fixed_ip_address needs a port_id")
        floating["router_id"] = None
        return
    _require_unforwarded(call, floating)
    port = call.get("port", floating["port_id"])
    wanted = floating["fixed_ip_address"]
    choices = [ip for ip in port["fixed_ips"] if "." in ip["ip_address"] and wanted in (None, ip["ip_address"])]
    if not choices:
        raise _bad(f"port {port['id']} does not have {wanted or 'an IPv4 address'}")
    if len(choices) > 1:
        raise _bad(f"port {port['id']} has several IPv4 addresses, so a fixed_ip_address is needed")
    floating["fixed_ip_address"] = choices[0]["ip_address"]
    subnet_id, external_id = choices[0]["subnet_id"], floating["floating_network_id"]
    floating["router_id"] = router_between(call, subnet_id, external_id)
    if not floating["router_id"]:
        message = f"External network {external_id} is not reachable from subnet {subnet_id}."
        raise Refusal(404, message, "ExternalGatewayForFloatingIPNotFound")
    for other in call.store.find("floatingip", "port_id", port["id"]):
        same = all(other[key] == floating[key] for key in ("fixed_ip_address", "floating_network_id"))
        if same and other["id"] != floating["id"]:
            message = f"{other['fixed_ip_address']} on port {port['id']} already has the floating IP {other['id']}."
            raise Refusal(409, message, "FloatingIPPortAlreadyAssociated")


def router_between(call: Call, subnet_id: str, external_id: str) -> str | None:
    for interface in call.store.find("port", "_keys", f"routes {subnet_id}"):
        router = call.store.get(interface["device_id"], "router")
        if router and (router["external_gateway_info"] or {}).get("network_id") == external_id:
            return str(router["id"])
    return None


FLOATING_IPS = FloatingIPs("floatingip", "/floatingips", FIELDS, FILLED)

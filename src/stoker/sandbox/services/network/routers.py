"""Routers, with their gateways and interfaces."""

from ipaddress import ip_network
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, boolean, envelope, list_of, nullable, parse, record
from stoker.sandbox.services.network import addresses
from stoker.sandbox.services.network.collection import NAME, QOS_POLICY, ZONE_HINTS, Collection, api, touch
from stoker.sandbox.services.network.ports import (
    FIXED_IPS,
    GATEWAY,
    INTERFACE,
    add_service_port,
    remove_service_port,
    set_device,
)
from stoker.sandbox.services.network.subnets import ROUTE
from stoker.sandbox.store import Doc

GATEWAY_INFO = record(
    network_id=Field(UUID, required=True),
    enable_snat=Field(boolean),
    external_fixed_ips=Field(FIXED_IPS),
    qos_policy_id=Field(QOS_POLICY.check),
)


def _gateway_info(value: Any) -> Any:
    return None if value in (None, {}) else GATEWAY_INFO(value)


FIELDS = {
    "name": NAME,
    "admin_state_up": Field(boolean, True),
    "external_gateway_info": Field(_gateway_info, None),
    "routes": Field(nullable(list_of(ROUTE, unique=True), []), [], create=False),
    "availability_zone_hints": ZONE_HINTS,
    "flavor_id": Field(UUID, None, update=False),
    "distributed": Field(nullable(boolean), admin=True),
    "ha": Field(nullable(boolean), admin=True),
}


def _bad(reason: str) -> Refusal:
    return Refusal(400, f"Bad router request: {reason}.", "BadRequest")


def _ports(call: Call, router: Doc, *owners: str) -> list[Doc]:
    return [port for port in call.store.find("port", "device_id", router["id"]) if port["device_owner"] in owners]


def _subnets(call: Call, ports: list[Doc]) -> list[Doc]:
    return [call.store[ip["subnet_id"]] for port in ports for ip in port["fixed_ips"]]


class Routers(Collection):
    def creating(self, call: Call, doc: Doc) -> None:
        _set_gateway(call, doc, None)
        doc["revision_number"] = 1

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if "external_gateway_info" in changes:
            _set_gateway(call, doc, old["external_gateway_info"])
        for route in changes.get("routes", ()):
            ports = _ports(call, doc, INTERFACE, GATEWAY)
            subnets = _subnets(call, ports)
            if any(ip["ip_address"] == route["nexthop"] for port in ports for ip in port["fixed_ips"]):
                raise Refusal(400, f"The next hop {route['nexthop']} is the router itself.", "InvalidRoutes")
            if not any(addresses.holds(subnet, route["nexthop"]) for subnet in subnets):
                raise Refusal(400, f"The next hop {route['nexthop']} is not connected to the router.", "InvalidRoutes")

    def deleting(self, call: Call, doc: Doc) -> None:
        if interfaces := _ports(call, doc, INTERFACE):
            raise Refusal(409, f"Router {doc['id']} still has ports: {interfaces[0]['id']}.", "RouterInUse")
        _clear_gateway(call, doc)


def _set_gateway(call: Call, router: Doc, old: Doc | None) -> None:
    info = router["external_gateway_info"]
    if info is None:
        _clear_gateway(call, router)
        return
    network = call.get("network", info["network_id"])
    if not network["router:external"]:
        raise _bad(f"network {network['id']} is not an external network")
    if "enable_snat" in info or "external_fixed_ips" in info:
        call.require_admin("setting enable_snat or external_fixed_ips")
    if info.get("qos_policy_id"):
        call.get("qos_policy", info["qos_policy_id"])
    wanted = info.get("external_fixed_ips")
    if old and old["network_id"] == network["id"] and wanted in (None, old["external_fixed_ips"]):
        held = old["external_fixed_ips"]
    else:
        _clear_gateway(call, router)
        port = add_service_port(call, router, GATEWAY, network["id"], wanted)
        _check_no_overlap(_subnets(call, [port]), _subnets(call, _ports(call, router, INTERFACE)))
        held = port["fixed_ips"]
    router["external_gateway_info"] = {"enable_snat": True, **info, "external_fixed_ips": held}


def _clear_gateway(call: Call, router: Doc) -> None:
    if call.store.first("floatingip", "router_id", router["id"]):
        message = f"Router {router['id']} needs its gateway for one or more floating IPs."
        raise Refusal(409, message, "RouterExternalGatewayInUseByFloatingIp")
    if service := call.store.first("vpnservice", "router_id", router["id"]):
        raise Refusal(409, f"Router {router['id']} is used by the VPN service {service['id']}.", "RouterInUse")
    for port in _ports(call, router, GATEWAY):
        remove_service_port(call, port)


def _check_no_overlap(added: list[Doc], present: list[Doc]) -> None:
    for subnet in added:
        for other in present:
            if other["id"] == subnet["id"]:
                raise _bad(f"the router already has a port on subnet {subnet['id']}")
            if other["ip_version"] == subnet["ip_version"] and ip_network(other["cidr"]).overlaps(
                ip_network(subnet["cidr"])
            ):
                raise _bad(
                    f"{subnet['cidr']} of subnet {subnet['id']} overlaps with {other['cidr']} of subnet {other['id']}"
                )


def _interface_request(call: Call) -> tuple[str | None, str | None]:
    given = parse(call, call.body, {"subnet_id": Field(UUID, None), "port_id": Field(UUID, None)})
    if not any(given.values()):
        raise _bad("either a subnet_id or a port_id is needed")
    return given["subnet_id"], given["port_id"]


def _interface_reply(call: Call, router: Doc, port: Doc) -> Doc:
    touch(call, router)
    subnet_ids = [ip["subnet_id"] for ip in port["fixed_ips"]]
    owner = {"project_id": router["_project"], "tenant_id": router["_project"]}
    where = {"network_id": port["network_id"], "subnet_id": subnet_ids[0], "subnet_ids": subnet_ids}
    return {"id": router["id"], "port_id": port["id"], **owner, **where}


@api.route("PUT", "/routers/*/add_router_interface")
def add_interface(call: Call, id_: str) -> Doc:
    router = ROUTERS.owned(call, id_)
    subnet_id, port_id = _interface_request(call)
    present = _subnets(call, _ports(call, router, INTERFACE, GATEWAY))
    if subnet_id and port_id:
        raise _bad("a subnet_id and a port_id cannot both be given")
    if subnet_id:
        subnet = call.get("subnet", subnet_id)
        if not subnet["gateway_ip"]:
            raise _bad("the subnet of an interface must have a gateway IP")
        if not call.owns(subnet):
            raise _bad(f"subnet {subnet_id} belongs to another project")
        _check_no_overlap([subnet], present)
        gateway = {"subnet_id": subnet_id, "ip_address": subnet["gateway_ip"]}
        return _interface_reply(
            call, router, add_service_port(call, router, INTERFACE, subnet["network_id"], [gateway])
        )
    port = call.get("port", str(port_id))
    if port["device_id"]:
        raise Refusal(409, f"Port {port_id} is already attached to device {port['device_id']}.", "PortInUse")
    if not port["fixed_ips"]:
        raise _bad("the port of an interface must have a fixed IP")
    _check_no_overlap(_subnets(call, [port]), present)
    set_device(call, port, device_id=id_, device_owner=INTERFACE)
    return _interface_reply(call, router, port)


@api.route("PUT", "/routers/*/remove_router_interface")
def remove_interface(call: Call, id_: str) -> Doc:
    router = ROUTERS.owned(call, id_)
    subnet_id, port_id = _interface_request(call)
    for port in _ports(call, router, INTERFACE):
        subnets = _subnets(call, [port])
        if port_id in (None, port["id"]) and subnet_id in (None, *(subnet["id"] for subnet in subnets)):
            for subnet in subnets:
                _check_not_needed(call, router, subnet)
            remove_service_port(call, port)
            return _interface_reply(call, router, port)
    if port_id:
        raise Refusal(404, f"Router {id_} has no interface with id {port_id}.", "RouterInterfaceNotFound")
    call.get("subnet", str(subnet_id))
    raise Refusal(404, f"Router {id_} has no interface on subnet {subnet_id}.", "RouterInterfaceNotFoundForSubnet")


@api.route("PUT", "/routers/*/add_extraroutes")
@api.route("PUT", "/routers/*/remove_extraroutes")
def change_routes(call: Call, id_: str) -> Doc:
    router = ROUTERS.owned(call, id_)
    given = parse(call, envelope(call, "router"), {"routes": Field(list_of(ROUTE), required=True)})["routes"]
    kept = [route for route in router["routes"] if route not in given]
    routes = kept + given if call.path.endswith("add_extraroutes") else kept
    return {"router": ROUTERS.show(call, ROUTERS.update(call, router, {"routes": routes}))}


def _check_not_needed(call: Call, router: Doc, subnet: Doc) -> None:
    needs = f"Router {router['id']} needs its interface on subnet {subnet['id']} for"
    for floating in call.store.find("floatingip", "router_id", router["id"]):
        forwarded = call.store.find("port_forwarding", "_keys", floating["id"])
        inside = [floating["fixed_ip_address"], *(each["internal_ip_address"] for each in forwarded)]
        if any(each and addresses.holds(subnet, each) for each in inside):
            raise Refusal(409, f"{needs} one or more floating IPs.", "RouterInterfaceInUseByFloatingIP")
    if any(addresses.holds(subnet, route["nexthop"]) for route in router["routes"]):
        raise Refusal(409, f"{needs} a route.", "RouterInterfaceInUseByRoute")
    if any(it["subnet_id"] == subnet["id"] for it in call.store.find("vpnservice", "router_id", router["id"])):
        raise Refusal(409, f"{needs} a VPN service.", "SubnetInUseByVPNService")


ROUTERS = Routers("router", "/routers", FIELDS, {"status": "ACTIVE", "availability_zones": []})

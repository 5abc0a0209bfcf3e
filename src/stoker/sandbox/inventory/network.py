"""Loads Neutron's objects."""

from collections.abc import Mapping, Sequence

from stoker.sandbox.call import Call
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.network import addresses, segments
from stoker.sandbox.services.network.collection import COLLECTIONS
from stoker.sandbox.services.network.forwarding import sides_of
from stoker.sandbox.services.network.networks import MTU
from stoker.sandbox.services.network.ports import index_port
from stoker.sandbox.services.network.qos import RULE_FIELDS
from stoker.sandbox.services.network.security import rule_key
from stoker.sandbox.store import Doc

_PLAIN = ("address_group", "address_scope", "router")
_WORKED_OUT = ("subnets", "security_group_rules", "dns_assignment", "trunk_details", "port_details", "rules")
"""The sandbox adds these fields when it shows an object."""


def load(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    for zone in objects.get("network_zone", ()):
        call.store.set_number(f"network zone {zone['name']}", 1)
    for kind, listed in ((name, it) for name in _PLAIN for it in objects.get(name, ())):
        _save(call, kind, listed)
    for segment in objects.get("segment", ()):
        _save(call, "segment", segment, _keys=[segments.place_key(segment)])
    for pool in objects.get("subnetpool", ()):
        _save(call, "subnetpool", pool, _keys=[scope] if (scope := pool.get("address_scope_id")) else [])
    for group in objects.get("security_group", ()):
        _load_group(call, group)
    networks = {it["id"]: _load_network(call, it) for it in objects.get("network", ())}
    call.store.set_number("mtu", max([MTU, *(it["mtu"] or 0 for it in networks.values())]))
    subnets = [
        _save(call, "subnet", {"segment_id": None, **it}, _public=networks[it["network_id"]]["_public"])
        for it in objects.get("subnet", ())
        if it["network_id"] in networks
    ]
    known = {it["id"] for it in subnets}
    for port in objects.get("port", ()):
        if port["network_id"] in networks:
            _load_port(call, port | {"fixed_ips": [it for it in port["fixed_ips"] if it["subnet_id"] in known]})
    for subnet in subnets:
        addresses.open_pools(call, subnet)
    _load_what_uses_ports(call, objects, subnets)
    _load_policies(call, objects)


def _load_what_uses_ports(call: Call, objects: Mapping[str, Sequence[Doc]], subnets: Sequence[Doc]) -> None:
    for floating in objects.get("floatingip", ()):
        _load_floating_ip(call, floating, subnets)
    for forward in objects.get("port_forwarding", ()):
        _load_port_forward(call, dict(forward))
    for trunk in objects.get("trunk", ()):
        _save(call, "trunk", trunk, _keys=[trunk["port_id"], *(it["port_id"] for it in trunk["sub_ports"])])


def _document(call: Call, kind: str, listed: Doc, **private: object) -> Doc:
    """What the cloud does not show, for lack of an extension, gets the sandbox's default."""
    shown = {key: value for key, value in listed.items() if key not in _WORKED_OUT}
    owner = listed.get("project_id") or listed.get("tenant_id") or ADMIN_PROJECT
    history = {"revision_number": 1, "created_at": call.stamp(), "updated_at": call.stamp()}
    hidden = {"_kind": kind, "_project": owner, "_public": listed.get("shared", False), **private}
    seen = {"_granted": [call.project]} if owner != call.project else {}
    return COLLECTIONS[kind].defaults() | history | shown | seen | hidden


def _save(call: Call, kind: str, listed: Doc, **private: object) -> Doc:
    call.store.save(doc := _document(call, kind, listed, **private))
    return doc


def _load_network(call: Call, listed: Doc) -> Doc:
    plain = {key: value for key, value in listed.items() if not key.startswith(("provider:", "segments"))}
    doc = _document(call, "network", plain, _public=bool(listed.get("shared") or listed.get("router:external")))
    if not segments.segments_of(call, doc["id"]):  # Only an administrator can list them.
        segments.lay(call, doc)
    call.store.save(doc)
    return doc


def _load_policies(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    for policy in objects.get("qos_policy", ()):
        _load_qos_policy(call, policy)
    for policy in objects.get("rbac_policy", ()):
        _load_rbac_policy(call, policy)


def _load_qos_policy(call: Call, policy: Doc) -> None:
    under = {
        "_project": _save(call, "qos_policy", policy)["_project"],
        "_parent": policy["id"],
        "_keys": [policy["id"]],
    }
    for rule in policy.get("rules", ()):
        if fields := RULE_FIELDS.get(rule["type"]):
            shown = {name: rule.get(name) for name in ("id", *fields)}
            call.store.save(shown | under | {"_kind": f"{rule['type']}_rule"})


def _load_rbac_policy(call: Call, listed: Doc) -> None:
    if shared := call.store.get(listed["object_id"]):
        _save(call, "rbac_policy", listed, _keys=[shared["id"]])
        call.store.save(shared | {"_granted": [*shared.get("_granted", ()), listed["target_tenant"]]})


def _load_group(call: Call, listed: Doc) -> None:
    group = _document(call, "security_group", listed)
    if group["name"] == "default":
        group |= {"_keys": [f"default {group['_project']}"], "_implicit": True}
    call.store.save(group)
    for each in listed["security_group_rules"]:
        rule = _document(call, "security_group_rule", each)
        call.store.save(rule | {"_keys": [rule_key(rule)]})


def _load_port(call: Call, listed: Doc) -> None:
    port = _document(call, "port", {"port_security_enabled": True, **listed})
    port["security_groups"] = [it for it in port.get("security_groups", ()) if call.store.get(it)]
    # No field says who made a port. Those that Nova makes have neither a name nor a description.
    port["_from_nova"] = port["device_owner"].startswith("compute:") and not (port["name"] or port["description"])
    port["_plugged"] = call.store.add("plugged", 1)
    index_port(port)
    call.store.save(port)


def _load_floating_ip(call: Call, listed: Doc, subnets: Sequence[Doc]) -> None:
    is_bound = listed["port_id"] and call.store.get(listed["port_id"])
    _save(call, "floatingip", listed if is_bound else listed | {"port_id": None, "fixed_ip_address": None})
    for subnet in subnets:
        is_outside = subnet["network_id"] == listed["floating_network_id"]
        if is_outside and addresses.holds(subnet, listed["floating_ip_address"]):
            addresses.take(call, subnet, listed["floating_ip_address"])


def _load_port_forward(call: Call, forward: Doc) -> None:
    parent, port = forward.pop("floatingip_id"), call.store.get(forward["internal_port_id"]) or {"fixed_ips": []}
    subnets = [it["subnet_id"] for it in port["fixed_ips"] if it["ip_address"] == forward["internal_ip_address"]]
    forward |= {"_kind": "port_forwarding", "_project": call.store[parent]["_project"], "_parent": parent}
    call.store.save(forward | {"_keys": [parent, forward["internal_port_id"], *subnets, *sides_of(forward)]})

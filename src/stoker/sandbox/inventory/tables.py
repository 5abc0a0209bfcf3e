"""Loads the objects of Octavia, Designate, Aodh and Barbican, which the sandbox serves from tables."""

from collections.abc import Callable, Mapping, Sequence

from stoker.sandbox.call import Call
from stoker.sandbox.services.balancing.quotas import COUNTED
from stoker.sandbox.services.balancing.service import quota_name
from stoker.sandbox.services.secrets import id_in
from stoker.sandbox.store import Doc
from stoker.sandbox.table import TABLES, Table

_Hidden = Callable[[Call, Doc], Doc | None]
"""What the sandbox stores of an object besides what is listed. None leaves out one whose parent was not listed."""


def _nothing(call: Call, listed: Doc) -> Doc:
    return {}


def _under(call: Call, link: str, parent_id: str) -> Doc | None:
    parent = call.store.get(parent_id)
    return parent and {link: parent_id, "_balancer": parent["_balancer"]}


def _balancer(call: Call, listed: Doc) -> Doc:
    zone = call.store.first("lb_availability_zone", "name", listed.get("availability_zone") or "")
    return {"_balancer": listed["id"], "_zone": zone and zone["id"]}


def _in_balancer(call: Call, listed: Doc) -> Doc | None:
    return _under(call, "loadbalancer_id", listed["loadbalancers"][0]["id"])


def _zone(call: Call, listed: Doc) -> Doc:
    return {"_name": listed["name"].lower(), "_action": "UPDATE"}


def _record_set(call: Call, listed: Doc) -> Doc:
    """Designate itself manages the SOA and the NS records at the top of a zone."""
    is_managed = listed["type"] in ("SOA", "NS") and listed["name"] == call.store[listed["zone_id"]]["name"]
    return _zone(call, listed) | {"_implicit": is_managed}


def _addressed(field: str) -> _Hidden:
    return lambda call, listed: {"id": id_in(listed[field]), "_address": listed[field]}


_KINDS: Mapping[str, _Hidden] = {  # Each comes after those that it lies under.
    "lb_flavor_profile": _nothing,
    "lb_flavor": _nothing,
    "lb_availability_zone_profile": _nothing,
    "lb_availability_zone": lambda call, listed: {"id": call.new_id()},
    "loadbalancer": _balancer,
    "lb_listener": _in_balancer,
    "lb_pool": _in_balancer,
    "lb_member": lambda call, listed: _under(call, "pool_id", listed["pool_id"]),
    "lb_healthmonitor": lambda call, listed: _under(call, "pool_id", listed["pools"][0]["id"]),
    "lb_l7policy": lambda call, listed: _under(call, "listener_id", listed["listener_id"]),
    "lb_l7rule": lambda call, listed: _under(call, "l7policy_id", listed["l7policy_id"]),
    "dns_zone": _zone,
    "dns_recordset": _record_set,
    "alarm": lambda call, listed: {"id": listed["alarm_id"]},
    "secret": _addressed("secret_ref"),
    "secret_container": _addressed("container_ref"),
    "secret_order": _addressed("order_ref"),
}


def load(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    for kind, hidden_of in _KINDS.items():
        for listed in objects.get(kind, ()):
            if (hidden := hidden_of(call, listed)) is not None:
                _save(call, TABLES[kind], listed | hidden)
    for limits in objects.get("lb_quota", ()):
        for name, kind in COUNTED.items():
            if limits.get(name) is not None:
                call.store.set_number(quota_name(call.project, kind), limits[name])


def _save(call: Call, table: Table, listed: Doc) -> None:
    """One that is in the middle of a change counts as ready."""
    owner = listed.get(table.owner) or call.project
    doc = table.filled | listed | {"_kind": table.kind, "_project": owner, "_public": table.shared}
    if (life := table.life) and doc[life.field] in (life.creating, life.updating, life.deleting):
        doc[life.field] = life.ready
    call.store.save(doc | {"_granted": [call.project], "_keys": table.keys_of(doc)})

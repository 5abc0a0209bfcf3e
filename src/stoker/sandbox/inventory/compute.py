"""Loads Nova's objects."""

from collections.abc import Mapping, Sequence
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.identity import ADMIN_PROJECT, ZONE
from stoker.sandbox.services.compute.aggregates import HOSTS, ZONE_KEY, zones
from stoker.sandbox.services.compute.flavors import EPHEMERAL
from stoker.sandbox.services.compute.groups import ANY_NUMBER_OF_HOSTS
from stoker.sandbox.services.compute.interfaces import hostname_for
from stoker.sandbox.services.compute.service import STATUS_OF_STATE, change
from stoker.sandbox.store import Doc

_STATES = {status: state for state, status in STATUS_OF_STATE.items() if state not in ("building", "deleted")}
_SERVER_DEFAULTS: Doc = {
    **dict.fromkeys(("description", "key_name", "trusted_image_certificates", "pinned_availability_zone")),
    **dict.fromkeys(("OS-SRV-USG:launched_at", "OS-SRV-USG:terminated_at")),
    **dict.fromkeys(("name", "accessIPv4", "accessIPv6", "config_drive", "created"), ""),
    "OS-DCF:diskConfig": "MANUAL",
    "metadata": {},
    "tags": [],
    "scheduler_hints": {},
}


def load(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    call.store.set_number(ANY_NUMBER_OF_HOSTS, 1)
    _load_zones(call, [it["zoneName"] for it in objects.get("compute_zone", ()) if it["zoneState"]["available"]])
    flavors = {it["id"]: _flavor(it, is_offered=False) for it in objects.get("unlisted_flavor", ())}
    flavors |= {it["id"]: _flavor(it, is_offered=True) for it in objects.get("flavor", ())}
    for flavor in flavors.values():
        call.store.save(flavor)
    for listed in objects.get("keypair", ()):
        keys = [call.user, f"{call.user} {listed['keypair']['name']}"]
        made = {"id": call.new_id(), "type": "ssh", "user_id": call.user, "created_at": call.stamp(".000000")}
        call.store.save(made | listed["keypair"] | {"_kind": "keypair", "_project": call.project, "_keys": keys})
    groups: dict[str, str] = {}
    for listed in objects.get("server_group", ()):
        policy = {"policy": listed.get("policy") or listed["policies"][0], "rules": listed.get("rules", {})}
        call.store.save(call.new("server_group", {"id": listed["id"], "name": listed["name"], **policy}))
        groups |= dict.fromkeys(listed["members"], listed["id"])
    hosts = {zone: host for host, zone in zones(call).items()}
    for listed in objects.get("server", ()):
        unknown = {"id": listed["flavor"]["id"], "name": "", "vcpus": 0, "ram": 0, "disk": 0}
        flavor = flavors.get(listed["flavor"]["id"]) or _flavor(unknown, is_offered=False)
        zone = listed.get("OS-EXT-AZ:availability_zone") or ZONE
        _load_server(call, listed, _flavor=flavor, _group=groups.get(listed["id"]), _host=hosts.get(zone, HOSTS[0]))


def _load_zones(call: Call, names: Sequence[str]) -> None:
    """The sandbox's own hosts go to the first, and each other zone gets one host."""
    for number, name in enumerate(names if names != [ZONE] else ()):
        hosts = [f"{name}-1"] if number else list(HOSTS)
        aggregate = call.new("aggregate", {"name": name, "hosts": hosts, "metadata": {ZONE_KEY: name}})
        call.store.save(aggregate | {"_project": ADMIN_PROJECT, "_keys": [str(call.store.add("aggregates", 1))]})


def _flavor(listed: Doc, *, is_offered: bool) -> Doc:
    shown = {EPHEMERAL: 0, **listed, "swap": listed.get("swap") or 0}
    return shown | {"_kind": "flavor", "_project": ADMIN_PROJECT, "_public": is_offered}


def _load_server(call: Call, listed: Doc, **placed: Any) -> None:
    """One that is in the middle of a task counts as running."""
    server: Doc = {key: listed.get(key, default) for key, default in _SERVER_DEFAULTS.items()} | placed
    image = listed["image"]["id"] if listed.get("image") else None
    server |= {"id": listed["id"], "_kind": "server", "_project": call.project, "_image": image, "_user_data": None}
    server |= {"_hostname": hostname_for(listed["name"]), "_zone": listed.get("OS-EXT-AZ:availability_zone") or ZONE}
    server["_keys"] = [f"group {server['_group']}"] if server["_group"] else []
    server["_fault"] = listed.get("fault") or {"code": 500, "created": call.stamp(), "message": ""}
    disks = (_disk(call, listed["id"], it) for it in listed.get("os-extended-volumes:volumes_attached", ()))
    server["_disks"] = sorted(filter(None, disks), key=lambda disk: (len(disk["device"]), disk["device"]))
    if server["_disks"] and not image:
        server["_disks"][0]["root"] = True
    change(call, server, _state=_STATES.get(listed["status"], "active"), _task=None)


def _disk(call: Call, server_id: str, attached: Doc) -> Doc | None:
    volume = call.store.get(attached["id"], "volume") or {"attachments": []}
    for it in volume["attachments"]:
        if it["server_id"] == server_id:
            ids = {"id": call.new_id(), "volume": attached["id"], "attachment": it["attachment_id"]}
            deletes = attached.get("delete_on_termination", False)
            return ids | {"device": it["device"] or "", "root": False, "tag": None, "delete_on_termination": deletes}
    return None

"""The birth and the death of a server."""

import base64
from typing import Any

from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import (
    OBJECT,
    TEXT,
    UUID,
    Field,
    address,
    anything,
    boolean,
    envelope,
    integer,
    list_of,
    nullable,
    one_of,
    parse,
    record,
    text,
)
from stoker.sandbox.services import images
from stoker.sandbox.services.compute import disks, interfaces
from stoker.sandbox.services.compute.aggregates import zones
from stoker.sandbox.services.compute.flavors import find_flavor
from stoker.sandbox.services.compute.groups import choose_host
from stoker.sandbox.services.compute.keypairs import find_keypair
from stoker.sandbox.services.compute.service import (
    MAX_FILE_SIZE,
    MAX_FILES,
    METADATA,
    NAME,
    TAGS,
    api,
    begin,
    break_down,
    change,
    check_metadata,
)
from stoker.sandbox.services.compute.views import show
from stoker.sandbox.store import Doc


def user_data(value: Any) -> Any:
    base64.b64decode(text(65535)(value))
    return value


def flavor_ref(value: Any) -> str:
    return str(text(least=1)(str(value) if isinstance(value, int) else value)).rpartition("/")[2]


FILES = list_of(record(path=Field(TEXT), contents=Field(text(2**24))))
EDITABLE = {
    "name": Field(NAME, required=True),
    "description": Field(nullable(TEXT), since=19),
    "accessIPv4": Field(address, ""),
    "accessIPv6": Field(address, ""),
    "OS-DCF:diskConfig": Field(one_of("AUTO", "MANUAL"), "MANUAL"),
    "hostname": Field(text(least=1, pattern=r"(?i)[a-z0-9]([a-z0-9.-]*[a-z0-9])?", what="a host name"), since=90),
}
FIELDS = {
    **EDITABLE,
    "flavorRef": Field(flavor_ref, required=True),
    "imageRef": Field(lambda value: value if value == "" else UUID(value), ""),
    "networks": Field(anything),
    "security_groups": Field(list_of(record(name=Field(NAME, required=True))), []),
    "key_name": Field(NAME, None),
    "availability_zone": Field(NAME, None),
    "metadata": Field(METADATA, {}),
    "user_data": Field(user_data, None),
    "personality": Field(FILES, until=57),
    "config_drive": Field(boolean, False),
    "adminPass": Field(TEXT),
    "block_device_mapping": Field(list_of(OBJECT), []),
    "block_device_mapping_v2": Field(list_of(OBJECT), []),
    "min_count": Field(integer(1, 1)),
    "max_count": Field(integer(1, 1)),
    "tags": Field(TAGS, since=52),
    "trusted_image_certificates": Field(nullable(list_of(TEXT, 50)), since=63),
}
HINTS = ("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints")
KEPT = ("name", "accessIPv4", "accessIPv6", "OS-DCF:diskConfig", "key_name", "metadata")


def check_files(files: list[Doc]) -> None:
    try:
        sizes = [len(base64.b64decode(file.get("contents", ""))) for file in files]
    except ValueError:
        raise Refusal(400, "Invalid input for personality: the contents must be in base64.") from None
    if len(files) > MAX_FILES or max(sizes, default=0) > MAX_FILE_SIZE:
        raise Refusal(403, f"Quota exceeded for injected files: {MAX_FILES} files of {MAX_FILE_SIZE} bytes.")


def _nics(call: Call, networks: Any) -> list[Doc]:
    if call.version >= 37:
        if networks is None:
            raise Refusal(400, "Required attribute 'networks' is missing")
        if networks in ("auto", "none"):
            return interfaces.only_network(call, required=True) if networks == "auto" else []
    if not isinstance(networks, list | None):
        raise Refusal(400, f"Invalid input for networks: {networks!r} is not a list.")
    nics = [parse(call, nic, interfaces.NIC) for nic in networks or ()] or interfaces.only_network(call, required=False)
    for nic in nics:
        interfaces.check_nic(call, nic)
    try:
        call.check_quota("port", sum(not nic["port"] for nic in nics))
    except Refusal as refusal:
        raise Refusal(403, str(refusal)) from None
    return nics


def _hints(call: Call) -> Doc:
    given: Any = next((call.body[key] for key in HINTS if key in call.body), {})
    hints: Doc = parse(call, {"scheduler_hints": given}, {"scheduler_hints": Field(OBJECT)})["scheduler_hints"]
    if "group" in hints:
        call.get("server_group", parse(call, {"group": hints["group"]}, {"group": Field(UUID)})["group"], 400)
    return hints


def _new_server(call: Call, values: Doc, flavor: Doc, hints: Doc) -> Doc:
    server = call.new("server", {key: values[key] for key in KEPT})
    return server | {
        "created": call.stamp(),
        "description": values.get("description"),
        "tags": sorted(set(values.get("tags", ()))),
        "config_drive": "True" if values["config_drive"] else "",
        "trusted_image_certificates": values.get("trusted_image_certificates"),
        "pinned_availability_zone": values["availability_zone"],
        "scheduler_hints": {key: value if isinstance(value, list) else [value] for key, value in hints.items()},
        "OS-SRV-USG:launched_at": None,
        "OS-SRV-USG:terminated_at": None,
        "_hostname": values.get("hostname") or interfaces.hostname_for(values["name"]),
        "_user_data": values["user_data"],
        "_flavor": flavor,
        "_image": values["imageRef"] and images.usable(call, values["imageRef"])["id"],
        "_group": hints.get("group"),
        "_keys": [f"group {hints['group']}"] if "group" in hints else [],
        "_host": None,
        "_disks": [],
    }


def _check_room(flavor: Doc, image: Doc | None) -> None:
    if image and (flavor["ram"] < image["min_ram"] or 0 < flavor["disk"] < image["min_disk"]):
        raise Refusal(400, "The flavor has less memory or disk than the image needs.")


@api.route("POST", "/servers", 202)
def create_server(call: Call) -> Doc:
    values = parse(call, envelope(call, "server", *HINTS), FIELDS)
    flavor = find_flavor(call, values["flavorRef"], 400)
    if values["availability_zone"] and values["availability_zone"] not in zones(call).values():
        raise Refusal(400, "The requested availability zone is not available")
    if values["key_name"]:
        find_keypair(call, values["key_name"], 400)
    check_metadata(values["metadata"])
    check_files(values.get("personality", []))
    groups = [interfaces.find_security_group(call, group["name"])["id"] for group in values["security_groups"]]
    nics = _nics(call, values.get("networks"))
    server = _new_server(call, values, flavor, _hints(call))
    _check_room(flavor, call.store.get(server["_image"]))
    call.check_quota("cores", flavor["vcpus"])
    call.check_quota("ram", flavor["ram"])
    disks.claim_disks(call, server, disks.read_mappings(call, values))
    change(call, server, _state="building", _task="scheduling")
    call.later(server, "BUILD", build, nics=nics, groups=groups)
    reply = {"id": server["id"], "links": api.links("servers", server["id"])}
    reply |= {
        "OS-DCF:diskConfig": values["OS-DCF:diskConfig"],
        "adminPass": values.get("adminPass", call.random(6).hex()),
    }
    return {"server": reply | {"security_groups": values["security_groups"] or [{"name": "default"}]}}


@step
def build(call: Call, server: Doc, nics: list[Doc], groups: list[str]) -> None:
    """What was free when the request was accepted may have been taken since."""
    host = choose_host(call, server)
    if host is None:  # Its volumes stay reserved until it is deleted.
        break_down(call, server, "No valid host was found. There are not enough hosts available.")
        return
    try:
        with call.store.attempt():
            if call.doomed:
                raise Refusal(500, call.doomed)
            for nic in nics:
                interfaces.plug(call, server, nic, groups)
            disks.connect_disks(call, server)
    except Refusal as refusal:
        server = call.store[server["id"]]
        disks.release_disks(call, server, terminating=False)
        # Nova unbinds the ports that it was given, even from another server.
        for port in (call.store.get(nic["port"], "port") for nic in nics if nic["port"]):
            if port and port["device_id"]:
                interfaces.unplug(call, port)
        break_down(call, server, f"Build of instance {server['id']} aborted: {refusal}")
    else:
        server["OS-SRV-USG:launched_at"] = call.stamp(".000000")
        change(call, server, _state="active", _task=None, _host=host, _zone=zones(call)[host])


@api.route("DELETE", "/servers/*", 204)
def delete_server(call: Call, id_: str) -> None:
    server = call.get("server", id_)
    if call.settings.soft_delete and server["_host"] and server["_task"] != "deleting":  # A forced delete goes on.
        begin(call, server, "soft-deleting", _state="soft-delete")
    else:
        begin_deleting(call, server)


def begin_deleting(call: Call, server: Doc) -> None:
    """A delete is accepted in any state, and ends the task in hand."""
    if server["_task"] != "deleting":
        change(call, server, _task="deleting")
        call.later(server, "deleting", destroy)


@step
def destroy(call: Call, server: Doc) -> None:
    if call.doomed:
        break_down(call, server)
        return
    call.store.cancel_timer(server["id"])
    for port in interfaces.ports_of(call, server):
        interfaces.unplug(call, port)
    disks.release_disks(call, server, terminating=True)
    # What is left shows in lists of changes, and can still be a list's marker.
    change(call, server, _kind="tombstone", _state="deleted", _task=None, _host=None, _disks=[], _user_data=None)


api.kinds["server"] = Kind(show, destroy)

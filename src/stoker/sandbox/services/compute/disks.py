"""A server's volumes. Each entry of its `_disks` is a volume that it holds, or will make when it is built."""

from itertools import count, product
from string import ascii_lowercase

from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, anything, boolean, envelope, integer, nullable, one_of, parse, text
from stoker.sandbox.services.compute.flavors import EPHEMERAL
from stoker.sandbox.services.compute.service import TAG, api, change, require_state
from stoker.sandbox.services.storage import attachments, service
from stoker.sandbox.services.storage.volume_types import find_type
from stoker.sandbox.services.storage.volumes import add_volume
from stoker.sandbox.store import Doc

DEVICE = text(pattern=r"/dev/x?[a-z]?d?[a-z]+[0-9]*", what="a device path")
LEGACY_MAPPING = {
    "device_name": Field(text(least=1, pattern=r"[a-zA-Z0-9._/-]*", what="a device name"), None),
    "volume_id": Field(UUID, None),
    "snapshot_id": Field(UUID, None),
    "volume_size": Field(integer(1), None),
    "delete_on_termination": Field(boolean, False),
    "virtual_name": Field(TEXT),
    "no_device": Field(anything),
}
MAPPING = {
    **LEGACY_MAPPING,
    "uuid": Field(text(least=1), None),
    "image_id": Field(UUID),
    "source_type": Field(one_of("volume", "image", "snapshot", "blank"), required=True),
    "destination_type": Field(one_of("local", "volume"), "local"),
    "boot_index": Field(nullable(integer(-(2**31)), -1), -1),
    "guest_format": Field(TEXT, None),
    "device_type": Field(TEXT),
    "disk_bus": Field(TEXT),
    "tag": Field(TAG, since=42),
    "volume_type": Field(nullable(TEXT), since=67),
}
ATTACHMENT = {
    "volumeId": Field(UUID, required=True),
    "device": Field(nullable(DEVICE), None),
    "tag": Field(TAG, since=49),
    "delete_on_termination": Field(boolean, since=79),
}
UPDATE = {
    "volumeId": ATTACHMENT["volumeId"],
    **{name: Field(nullable(TEXT), since=85) for name in ("id", "serverId", "device", "tag")},
    "delete_on_termination": Field(boolean, since=85),
}
SOURCES = {"image": "imageRef", "snapshot": "snapshot_id"}


def _invalid(reason: str) -> Refusal:
    return Refusal(400, f"Block Device Mapping is Invalid: {reason}.")


def read_mappings(call: Call, values: Doc) -> list[Doc]:
    """A create request's mappings of either version, in the form of version 2."""
    if values["block_device_mapping"] and values["block_device_mapping_v2"]:
        raise Refusal(400, "The two versions of block device mapping cannot be mixed in one request.")
    mappings = [parse(call, given, MAPPING) for given in values["block_device_mapping_v2"]]
    for given in values["block_device_mapping"]:
        old = parse(call, given, LEGACY_MAPPING)
        source = "snapshot" if old["snapshot_id"] else "volume"
        is_root = not values["imageRef"] and (old["device_name"] or "").endswith("da")
        origin = {"source_type": source, "uuid": old[f"{source}_id"], "boot_index": 0 if is_root else -1}
        mappings.append(old | origin | {"destination_type": "volume"})
    order = sorted(each["boot_index"] for each in mappings if each["boot_index"] >= 0)
    if values["imageRef"] and not values["block_device_mapping_v2"]:  # Version 2 must map the image too.
        order.insert(0, 0)
    if not order or order != list(range(len(order))):
        raise _invalid("the boot sequence must start at 0, with an image or a volume, and have no gaps")
    return mappings


def claim_disks(call: Call, server: Doc, mappings: list[Doc]) -> None:
    """Check the mappings, and reserve the volumes that already exist."""
    for mapping in sorted(mappings, key=lambda each: each["boot_index"] != 0):
        if mapping["source_type"] != "blank" and not mapping["uuid"]:
            raise _invalid("a source needs its uuid")
        if mapping["destination_type"] == "local":
            _check_local(server, mapping)
            continue
        is_root = mapping["boot_index"] == 0
        if is_root:
            server["_image"] = None
        disk = _add_disk(call, server, mapping, is_root=is_root)
        if mapping["source_type"] != "volume":
            disk["recipe"] = _recipe(call, mapping)
            continue
        volume = call.get("volume", mapping["uuid"], 400)
        if is_root and volume["bootable"] != "true":
            raise Refusal(400, f"Block Device {volume['id']} is not bootable.")
        attachments.reserve(call, volume, server["id"])
        disk["volume"] = volume["id"]


def _check_local(server: Doc, mapping: Doc) -> None:
    if mapping["source_type"] == "blank":
        room = server["_flavor"].get("swap" if mapping.get("guest_format") == "swap" else EPHEMERAL, 0)
        if (mapping["volume_size"] or 0) > room:
            raise _invalid("the flavor has no room for a swap or ephemeral disk")
    elif (mapping["source_type"], mapping["uuid"], mapping["boot_index"]) != ("image", server["_image"], 0):
        raise _invalid("only the server's own image can be mapped to a local disk")


def _recipe(call: Call, mapping: Doc) -> Doc:
    """The request that Nova will send to Cinder."""
    recipe, source = {"size": mapping["volume_size"], "name": ""}, mapping["source_type"]
    if source in SOURCES:
        recipe[SOURCES[source]] = call.get(source, mapping["uuid"], 400)["id"]
    if source != "snapshot" and not mapping["volume_size"]:
        raise _invalid("a new volume needs a volume_size")
    if mapping.get("volume_type"):
        recipe["volume_type"] = find_type(call, mapping["volume_type"], 400)["id"]
    return recipe


def _add_disk(call: Call, server: Doc, given: Doc, *, is_root: bool = False) -> Doc:
    taken = {disk["device"] for disk in server["_disks"]} | (set() if is_root else {"/dev/sda"})
    names = ("/dev/sd" + "".join(letters) for size in count(1) for letters in product(ascii_lowercase, repeat=size))
    asked = given.get("device") or given.get("device_name")
    device = "/dev/" + asked.removeprefix("/dev/") if asked else next(name for name in names if name not in taken)
    disk = {"volume": None, "device": device, "root": is_root, "tag": given.get("tag"), "attachment": call.new_id()}
    disk |= {"id": call.new_id(), "delete_on_termination": given.get("delete_on_termination", False)}
    server["_disks"].append(disk)
    return disk


def connect_disks(call: Call, server: Doc) -> None:
    for disk in server["_disks"]:
        if disk["volume"] is None:
            volume = add_volume(call, disk["recipe"])
            volume["_holders"] = [server["id"]]
            call.store.cancel_timer(volume["id"])  # The build includes the wait for it.
            disk["volume"] = volume["id"]
        else:
            volume = call.get("volume", disk["volume"])
        attachments.connect(call, volume, server["id"], disk["device"], disk["attachment"])


def release_disks(call: Call, server: Doc, *, terminating: bool) -> None:
    for disk in server["_disks"]:
        volume = disk["volume"] and call.store.get(disk["volume"])
        if not volume:
            continue
        if volume["_holders"] == [server["id"]]:
            call.store.cancel_timer(volume["id"])
        if server["id"] in volume["_holders"]:
            attachments.release(call, volume, server["id"])
        needed = volume["_holders"] or call.store.first("snapshot", "volume_id", volume["id"])
        if terminating and disk["delete_on_termination"] and not needed:
            call.store.remove(volume["id"])


def _show(call: Call, server: Doc, disk: Doc) -> Doc:
    shown = {"volumeId": disk["volume"], "serverId": server["id"], "device": disk["device"]}
    if call.version >= 70:
        shown["tag"] = disk["tag"]
    if call.version >= 79:
        shown["delete_on_termination"] = disk["delete_on_termination"]
    if call.version >= 89:
        return shown | {"attachment_id": disk["attachment"], "bdm_uuid": disk["id"]}
    return shown | {"id": disk["volume"]}


def _disk_of(server: Doc, volume_id: str) -> Doc:
    disk: Doc | None = next((disk for disk in server["_disks"] if disk["volume"] == volume_id), None)
    if disk is None:
        raise Refusal(404, f"Volume {volume_id} is not attached to instance {server['id']}.")
    return disk


@api.route("GET", "/servers/*/os-volume_attachments")
def list_attachments(call: Call, id_: str) -> Doc:
    server = call.get("server", id_)
    return {"volumeAttachments": [_show(call, server, disk) for disk in server["_disks"] if disk["volume"]]}


@api.route("GET", "/servers/*/os-volume_attachments/*")
def show_attachment(call: Call, id_: str, volume_id: str) -> Doc:
    server = call.get("server", id_)
    return {"volumeAttachment": _show(call, server, _disk_of(server, volume_id))}


@api.route("POST", "/servers/*/os-volume_attachments")
def attach_volume(call: Call, id_: str) -> Doc:
    given = parse(call, envelope(call, "volumeAttachment"), ATTACHMENT)
    server = call.get("server", id_)
    require_state(server, "attach_volume", "active", "paused", "stopped", "resized", "soft-delete")
    volume = call.get("volume", given["volumeId"])
    attachments.reserve(call, volume, id_)
    if any(disk["device"] == given["device"] for disk in server["_disks"]):
        raise Refusal(409, f"The supplied device path ({given['device']}) is in use.")
    disk = _add_disk(call, server, given)
    disk["volume"] = volume["id"]
    change(call, server)
    service.change(call, volume, status="attaching")
    call.later(volume, "attaching", end_attaching, server_id=id_)
    shown = _show(call, server, disk)
    return {
        "volumeAttachment": {"id": volume["id"]}
        | {k: v for k, v in shown.items() if k not in ("attachment_id", "bdm_uuid")}
    }


@step
def end_attaching(call: Call, volume: Doc, server_id: str) -> None:
    if call.doomed:  # Nova gives the volume back, and tells no one.
        end_detaching(call, volume, server_id)
        return
    # A shared volume has one timer, which a second server's request takes over.
    for waiting in set(volume["_holders"]) - {each["server_id"] for each in volume["attachments"]}:
        disk = _disk_of(call.store[waiting], volume["id"])
        attachments.connect(call, volume, waiting, disk["device"], disk["attachment"])


@api.route("PUT", "/servers/*/os-volume_attachments/*", 202)
def update_attachment(call: Call, id_: str, volume_id: str) -> None:
    given = parse(call, envelope(call, "volumeAttachment"), UPDATE)
    server = call.get("server", id_)
    if call.version < 85 or given["volumeId"] != volume_id:
        raise Refusal(403, "Policy does not allow volumes to be swapped.")
    disk = _disk_of(server, volume_id)
    fixed = {"id": volume_id, "serverId": id_, "device": disk["device"], "tag": disk["tag"]}
    if any(given.get(name, value) != value for name, value in fixed.items()):
        raise Refusal(400, "Only delete_on_termination can be changed on an attachment.")
    disk["delete_on_termination"] = given.get("delete_on_termination", disk["delete_on_termination"])
    change(call, server)


@api.route("DELETE", "/servers/*/os-volume_attachments/*", 202)
def detach_volume(call: Call, id_: str, volume_id: str) -> None:
    server, volume = call.get("server", id_), call.get("volume", volume_id)
    if _disk_of(server, volume_id)["root"]:
        raise Refusal(400, "Cannot detach a root device volume")
    require_state(server, "detach_volume", "active", "paused", "stopped", "resized", "soft-delete")
    service.require_status(volume, "detach", "in-use")
    service.change(call, volume, status="detaching")
    call.later(volume, "detaching", end_detaching, server_id=id_)


@step
def end_detaching(call: Call, volume: Doc, server_id: str) -> None:
    attachments.release(call, volume, server_id)
    server = call.store[server_id]
    change(call, server, _disks=[disk for disk in server["_disks"] if disk["volume"] != volume["id"]])

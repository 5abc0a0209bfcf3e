"""Volumes: their creation, metadata and deletion."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, UUID, Field, boolean, envelope, integer, nullable, parse
from stoker.sandbox.identity import ZONE
from stoker.sandbox.services import images
from stoker.sandbox.services.storage.service import (
    LABELS,
    METADATA,
    api,
    begin_creating,
    change,
    require_status,
    serve,
)
from stoker.sandbox.services.storage.volume_types import DEFAULT_TYPE, find_type, of_type
from stoker.sandbox.store import Doc, public

OPTIONAL_ID = Field(nullable(UUID), None)
OPTIONAL_TEXT = Field(nullable(TEXT), None)
EDITABLE = {**LABELS, "metadata": Field(nullable(METADATA, {}), {})}
FIELDS = {
    **EDITABLE,
    "size": Field(nullable(integer(1)), None),
    "availability_zone": OPTIONAL_TEXT,
    "volume_type": OPTIONAL_TEXT,
    "imageRef": OPTIONAL_TEXT,
    "image_id": OPTIONAL_TEXT,
    "snapshot_id": OPTIONAL_ID,
    "source_volid": OPTIONAL_ID,
    "backup_id": Field(nullable(UUID), since=47),
    "consistencygroup_id": OPTIONAL_ID,
    "group_id": Field(nullable(UUID), since=13),
    "multiattach": Field(nullable(boolean), False),
}
SINCE = {"group_id": 13, "shared_targets": 48, "service_uuid": 48, "volume_type_id": 63, "consumes_quota": 65}
FILLED = {"replication_status": None, "shared_targets": False, "service_uuid": None}
IMAGE_FIELDS = ("checksum", "container_format", "disk_format", "min_disk", "min_ram", "size")
HINTS = ("OS-SCH-HNT:scheduler_hints", "scheduler_hints")


def show(call: Call, volume: Doc) -> Doc:
    shown = {key: value for key, value in public(volume).items() if SINCE.get(key, 0) <= call.version}
    shown["metadata"] = volume["metadata"] | volume["_admin_metadata"]
    return shown | {"links": api.links("volumes", volume["id"])}


def add_volume(call: Call, given: Doc) -> Doc:
    values = parse(call, given, FIELDS)
    if values["multiattach"]:
        raise Refusal(400, "The multiattach flag is no longer accepted. Use a volume type that allows it.")
    zone = values["availability_zone"] or ZONE
    if zone != ZONE and not call.store.number(f"volume zone {zone}"):
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    if group := values["consistencygroup_id"] or values.get("group_id"):
        call.get("group", group)
    source = _source(call, values)
    size = values["size"] or source.get("size")
    if not size or size < source.get("size", 0):
        raise Refusal(400, f"Invalid input: the volume needs a size of at least {source.get('size', 1)} GiB.")
    volume_type = find_type(call, values["volume_type"] or source.get("volume_type_id") or DEFAULT_TYPE)
    if (values["source_volid"] or values["snapshot_id"]) and source["volume_type_id"] != volume_type["id"]:
        _require_one_back_end(find_type(call, source["volume_type_id"]), volume_type)
    if (encryption := call.store.first("encryption", "_keys", volume_type["id"])) and not encryption.get("cipher"):
        raise Refusal(400, "Invalid encryption spec")
    call.check_quota("gigabytes", size)
    volume = {key: values[key] for key in (*EDITABLE, "snapshot_id", "source_volid", "consistencygroup_id")}
    volume |= FILLED | of_type(volume_type) | {"size": size, "_usage": {"gigabytes": size}, "_admin_metadata": {}}
    volume |= {"availability_zone": zone, "attachments": [], "group_id": None, "consumes_quota": True}
    volume |= {"user_id": call.project, "os-vol-tenant-attr:tenant_id": call.project, "_holders": []}
    volume["bootable"] = source.get("bootable", "false")
    if "volume_image_metadata" in source:
        volume["volume_image_metadata"] = source["volume_image_metadata"]
    return begin_creating(call, "volume", volume)


def _require_one_back_end(*types: Doc) -> None:
    names = {it["extra_specs"].get("volume_backend_name") for it in types}
    if len(names) > 1 or None in names:
        raise Refusal(400, f"Invalid volume_type provided: {types[-1]['id']} is not compatible with the source's.")


def contents(volume: Doc) -> Doc:
    """What a copy of a volume inherits."""
    return {
        key: volume[key] for key in ("size", "bootable", "volume_type_id", "volume_image_metadata") if key in volume
    }


def _source(call: Call, values: Doc) -> Doc:
    image_ref = values["imageRef"] or values["image_id"]
    if sum(map(bool, (image_ref, values["snapshot_id"], values["source_volid"], values.get("backup_id")))) > 1:
        raise Refusal(400, "Invalid input: a volume can have only one of an image, a snapshot, a volume or a backup.")
    if image_ref:
        named = next(filter(call.sees, call.store.find("image", "name", image_ref)), None)
        image = images.usable(call, named["id"] if named else image_ref)
        described = {"image_id": image["id"], "image_name": image["name"]}
        return {"bootable": "true", "volume_image_metadata": described | {key: str(image[key]) for key in IMAGE_FIELDS}}
    if values["source_volid"]:
        volume = call.get("volume", values["source_volid"])
        require_status(volume, "clone", "available", "in-use")
        return contents(volume)
    for kind in ("snapshot", "backup"):
        if values.get(f"{kind}_id"):
            saved = call.get(kind, values[f"{kind}_id"])
            require_status(saved, "make a volume from", "available")
            return dict(saved["_contents"])
    return {}


def break_down(call: Call, volume: Doc) -> None:
    call.store.cancel_timer(volume["id"])
    change(call, volume, status="error")


def _check_deletable(call: Call, volume: Doc) -> None:
    require_status(volume, "delete", "available", "error", "error_restoring", "error_extending")
    if volume["attachments"]:
        raise Refusal(400, f"Invalid volume: {volume['id']} is still attached.")
    for snapshot in call.store.find("snapshot", "volume_id", volume["id"]):
        if (call.param("cascade") or "").lower() != "true":
            raise Refusal(400, f"Invalid volume: {volume['id']} still has snapshots.")
        call.store.remove(snapshot["id"])


serve("volume", show, _check_deletable)


@api.route("POST", "/volumes", 202)
def create_volume(call: Call) -> Doc:
    given = envelope(call, "volume", *HINTS)
    parse(
        call, {key: call.body[key] for key in HINTS if key in call.body}, dict.fromkeys(HINTS, Field(nullable(OBJECT)))
    )
    if call.version < 53 and isinstance(given, dict):  # Until then, unknown keys are dropped.
        given = {key: value for key, value in given.items() if key in FIELDS and FIELDS[key].since <= call.version}
    shown = show(call, add_volume(call, given))
    later = ("volume_image_metadata", "os-vol-tenant-attr:tenant_id")
    return {"volume": {key: value for key, value in shown.items() if key not in later} | {"bootable": "false"}}


@api.route("PUT", "/volumes/*")
def update_volume(call: Call, id_: str) -> Doc:
    changes = parse(call, envelope(call, "volume"), EDITABLE, updating=True)
    if not changes and call.version >= 53:
        raise Refusal(400, "An update needs a name, a description or metadata.")
    volume = call.get("volume", id_)
    change(call, volume, **changes)
    return {"volume": show(call, volume)}


@api.route("GET", "/volumes/*/metadata")
def show_metadata(call: Call, id_: str) -> Doc:
    return {"metadata": call.get("volume", id_)["metadata"]}


@api.route("PUT", "/volumes/*/metadata")
def replace_metadata(call: Call, id_: str, kept: Doc | None = None) -> Doc:
    metadata = (kept or {}) | parse(call, call.body, {"metadata": Field(METADATA, required=True)})["metadata"]
    change(call, call.get("volume", id_), metadata=metadata)
    return {"metadata": metadata}


@api.route("POST", "/volumes/*/metadata")
def merge_metadata(call: Call, id_: str) -> Doc:
    return replace_metadata(call, id_, call.get("volume", id_)["metadata"])


@api.route("DELETE", "/volumes/*/metadata/*")
def delete_metadata(call: Call, id_: str, key: str) -> None:
    volume = call.get("volume", id_)
    if volume["metadata"].pop(key, None) is None:
        raise Refusal(404, f"Volume {id_} has no metadata with the key {key}.")
    change(call, volume)

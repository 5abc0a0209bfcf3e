"""Loads Glance's images, and Cinder's types, volumes, snapshots and backups."""

from collections.abc import Mapping, Sequence

from stoker.sandbox.call import Call
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.images.service import DATA
from stoker.sandbox.services.storage import DEFAULT_TYPE
from stoker.sandbox.services.storage.volume_types import PUBLIC
from stoker.sandbox.services.storage.volumes import FILLED, contents
from stoker.sandbox.store import Doc


def load(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    for image in (it for kind in ("image", "hidden_image", "community_image") for it in objects.get(kind, ())):
        owner = image.get("owner") or ADMIN_PROJECT
        call.store.save({**DATA, **image, "_kind": "image", "_project": owner, "_public": True})
    for zone in objects.get("volume_zone", ()):
        call.store.set_number(f"volume zone {zone['zoneName']}", 1)
    types = {it["name"]: it for it in objects.get("volume_type", ())}
    types.setdefault(DEFAULT_TYPE, {"id": call.new_id(), "name": DEFAULT_TYPE, "description": None})
    for listed in types.values():
        shown = {"is_public": True, PUBLIC: True, **listed, "extra_specs": listed.get("extra_specs") or {}}
        call.store.save(shown | {"_kind": "volume_type", "_project": ADMIN_PROJECT, "_public": True})
    for listed in objects.get("volume", ()):
        volume_type = types.get(listed["volume_type"], types[DEFAULT_TYPE])
        holders = [it["server_id"] for it in listed["attachments"]]
        hidden = _hidden(call, "volume", listed) | {"_holders": holders, "_admin_metadata": {}}
        call.store.save({**FILLED, "volume_type_id": volume_type["id"], **listed, **hidden})
    for listed in objects.get("snapshot", ()):
        if volume := call.store.get(listed["volume_id"], "volume"):
            call.store.save(listed | _hidden(call, "snapshot", listed) | {"_contents": contents(volume)})
    for listed in objects.get("backup", ()):
        source = call.store.get(listed["volume_id"], "volume") or {"bootable": "false"}  # A backup outlives its volume.
        saved = contents(source) | {"size": listed["size"]}
        call.store.save({"metadata": {}, **listed, "_kind": "backup", "_project": call.project, "_contents": saved})


def _hidden(call: Call, kind: str, listed: Doc) -> Doc:
    return {"_kind": kind, "_project": call.project, "_usage": {"gigabytes": listed["size"]}}

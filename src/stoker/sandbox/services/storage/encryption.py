"""The encryption of a volume type. No key is made, and nothing is encrypted."""

from stoker.sandbox import catalog
from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, envelope, integer, nullable, one_of, parse
from stoker.sandbox.services.storage.service import api, change, stamp
from stoker.sandbox.services.storage.volume_types import unused_type
from stoker.sandbox.store import Doc, public

FIELDS = {
    "provider": Field(TEXT, required=True),
    "control_location": Field(one_of("front-end", "back-end"), required=True),
    "cipher": Field(nullable(TEXT), None),
    "key_size": Field(nullable(integer()), None),
}


def _show(call: Call, encryption: Doc) -> Doc:
    return {"encryption_id" if name == "id" else name: value for name, value in public(encryption).items()}


def _existing(call: Call, type_id: str) -> Doc:
    if encryption := call.store.first("encryption", "_keys", type_id):
        return encryption
    raise Refusal(404, f"Volume type {type_id} has no encryption.")


@api.route("GET", "/types/*/encryption")
def show_encryption(call: Call, type_id: str) -> Doc:
    call.require_admin("volume_extension:volume_type_encryption:get")
    encryption = call.store.first("encryption", "_keys", catalog.find(call, "volume_type", type_id)["id"])
    return _show(call, encryption) if encryption else {}


@api.route("POST", "/types/*/encryption")
def create_encryption(call: Call, type_id: str) -> Doc:
    volume_type = unused_type(call, type_id, "volume_type_encryption:create")
    values = parse(call, envelope(call, "encryption"), FIELDS)
    if volume_type.get("_encrypted"):
        raise Refusal(400, f"Volume type {type_id} already has its encryption.")
    times = {"created_at": stamp(call), "updated_at": None, "deleted_at": None, "deleted": False}
    encryption = call.new("encryption", {**values, **times, "volume_type_id": type_id, "_keys": [type_id]})
    call.store.save(encryption)
    call.store.save(volume_type | {"_encrypted": True})
    return {"encryption": {**values, "volume_type_id": type_id, "encryption_id": encryption["id"]}}


@api.route("PUT", "/types/*/encryption/*")
def update_encryption(call: Call, type_id: str, _: str) -> Doc:
    unused_type(call, type_id, "volume_type_encryption:update")
    changes = parse(call, envelope(call, "encryption"), FIELDS, updating=True)
    change(call, _existing(call, type_id), **changes)
    return {"encryption": changes}


@api.route("DELETE", "/types/*/encryption/*", 202)
def delete_encryption(call: Call, type_id: str, _: str = "") -> None:
    call.store.save(unused_type(call, type_id, "volume_type_encryption:delete") | {"_encrypted": False})
    call.store.remove(_existing(call, type_id)["id"])


api.kinds["encryption"] = Kind(_show, lambda call, doc: delete_encryption(call, doc["volume_type_id"]))

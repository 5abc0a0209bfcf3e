"""Volume types. An administrator can add more, such as one for volumes with several attachments."""

from stoker.sandbox.api import Kind, search
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import Field, envelope, parse, text
from stoker.sandbox.storage.service import LABELS, METADATA, api
from stoker.sandbox.store import Doc, public

DEFAULT_TYPE = "__DEFAULT__"
FIELDS = {**LABELS, "name": Field(text(least=1), required=True), "extra_specs": Field(METADATA, {})}


def add_type(call: Call, given: Doc) -> Doc:
    call.require_admin("volume_extension:type_create")
    visible = {"_public": True, "is_public": True, "os-volume-type-access:is_public": True}
    volume_type = call.new("volume_type", parse(call, given, FIELDS) | visible)
    if call.store.first("volume_type", "name", volume_type["name"]):
        raise Refusal(409, f"Volume type {volume_type['name']} already exists.")
    call.store.save(volume_type)
    return volume_type


def find_type(call: Call, ref: str, status: int = 404) -> Doc:
    found = call.store.get(ref, "volume_type") or call.store.first("volume_type", "name", ref)
    if found is None:
        raise not_found("volume_type", ref, status)
    return found


def of_type(volume_type: Doc) -> Doc:
    """The fields that a volume takes from its type."""
    shareable = volume_type["extra_specs"].get("multiattach") == "<is> True"
    return {"volume_type": volume_type["name"], "volume_type_id": volume_type["id"], "multiattach": shareable}


@api.route("POST", "/types")
def create_type(call: Call) -> Doc:
    return {"volume_type": public(add_type(call, envelope(call, "volume_type")))}


@api.route("GET", "/types")
def list_types(call: Call) -> Doc:
    return api.page(call, "volume_types", map(public, search(call, "volume_type", {}, newest=True)))


@api.route("GET", "/types/*")
def show_type(call: Call, id_: str) -> Doc:
    return {"volume_type": public(find_type(call, DEFAULT_TYPE) if id_ == "default" else call.get("volume_type", id_))}


@api.route("DELETE", "/types/*", 202)
def delete_type(call: Call, id_: str) -> None:
    call.require_admin("volume_extension:type_delete")
    in_use = any(volume["volume_type_id"] == id_ for volume in call.store.scan("volume"))
    if call.get("volume_type", id_)["name"] == DEFAULT_TYPE or in_use:
        raise Refusal(400, f"Volume type {id_} is the default, or still has volumes.")
    call.store.remove(id_)


api.kinds["volume_type"] = Kind(lambda _, doc: public(doc), lambda call, doc: delete_type(call, doc["id"]))

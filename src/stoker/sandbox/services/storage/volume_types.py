"""Volume types, with their extra specs and access lists."""

from stoker.sandbox import catalog
from stoker.sandbox.api import Kind, marker_position
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import TEXT, Field, boolean, envelope, map_of, nullable, parse, text
from stoker.sandbox.services.storage.service import LABELS, api
from stoker.sandbox.store import Doc, public

DEFAULT_TYPE = "__DEFAULT__"
PUBLIC = "os-volume-type-access:is_public"
TRUE = "<is> True"
SPECS = map_of(text(least=1, pattern=r"[a-zA-Z0-9\-_:. /]+", what="a key"), nullable(TEXT))
LATER_SPECS = map_of(text(least=1, pattern=r"[a-zA-Z0-9\-_:.]+", what="a key"), nullable(TEXT))
FIELDS = {
    **LABELS,
    "name": Field(text(least=1), required=True),
    "extra_specs": Field(SPECS, {}),
    PUBLIC: Field(boolean, True),
}
EDITABLE = {**LABELS, "is_public": Field(boolean)}
SEEN_BY_USERS = ("multiattach", "RESKEY:availability_zones", "replication_enabled")


def add_type(call: Call, given: Doc) -> Doc:
    call.require_admin("volume_extension:type_create")
    values = parse(call, given, FIELDS)
    return _save(call, call.new("volume_type", {"is_public": values.pop(PUBLIC), **values}))


def _save(call: Call, volume_type: Doc) -> Doc:
    if any(other["id"] != volume_type["id"] for other in call.store.find("volume_type", "name", volume_type["name"])):
        raise Refusal(409, f"Volume type {volume_type['name']} already exists.")
    volume_type |= {"_public": volume_type["is_public"], PUBLIC: volume_type["is_public"]}
    call.store.save(volume_type)
    return volume_type


def find_type(call: Call, ref: str, status: int = 404) -> Doc:
    found = call.store.get(ref, "volume_type") or call.store.first("volume_type", "name", ref)
    if found is None:
        raise not_found("volume_type", ref, status)
    return catalog.find(call, "volume_type", found["id"], status)


def of_type(volume_type: Doc) -> Doc:
    """The fields that a volume takes from its type."""
    return {
        "volume_type": volume_type["name"],
        "volume_type_id": volume_type["id"],
        "multiattach": volume_type["extra_specs"].get("multiattach") == TRUE,
        "encrypted": volume_type.get("_encrypted", False),
    }


def _volumes(call: Call, id_: str) -> list[Doc]:
    return [volume for volume in call.store.scan("volume") if volume["volume_type_id"] == id_]


def unused_type(call: Call, id_: str, action: str) -> Doc:
    """For the changes that only an administrator makes, and only to a type without volumes."""
    call.require_admin(f"volume_extension:{action}")
    volume_type = catalog.find(call, "volume_type", id_)
    if _volumes(call, id_):
        raise Refusal(400, f"Volume type {id_} is in use.")
    return volume_type


def _show(call: Call, volume_type: Doc) -> Doc:
    if call.is_admin:
        return public(volume_type) | {"qos_specs_id": volume_type.get("_qos")}
    specs = {key: value for key, value in volume_type["extra_specs"].items() if key in SEEN_BY_USERS}
    return public(volume_type) | {"extra_specs": specs}


@api.route("POST", "/types")
def create_type(call: Call) -> Doc:
    return {"volume_type": public(add_type(call, envelope(call, "volume_type")))}


@api.route("GET", "/types")
def list_types(call: Call) -> Doc:
    found = call.store.scan("volume_type", after=marker_position(call), newest=True)
    return api.page(call, "volume_types", (_show(call, each) for each in found if catalog.is_listed(call, each)))


@api.route("GET", "/types/*")
def show_type(call: Call, id_: str) -> Doc:
    found = find_type(call, DEFAULT_TYPE) if id_ == "default" else catalog.find(call, "volume_type", id_)
    return {"volume_type": _show(call, found)}


@api.route("PUT", "/types/*")
def update_type(call: Call, id_: str) -> Doc:
    call.require_admin("volume_extension:type_update")
    given = parse(call, envelope(call, "volume_type"), EDITABLE, updating=True)
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        raise Refusal(400, "An update needs a name, a description or is_public.")
    volume_type = _save(call, catalog.find(call, "volume_type", id_) | changes)
    for volume in _volumes(call, id_):
        call.store.save(volume | {"volume_type": volume_type["name"]})
    return {"volume_type": {name: value for name, value in public(volume_type).items() if name != PUBLIC}}


@api.route("DELETE", "/types/*", 202)
def delete_type(call: Call, id_: str) -> None:
    if unused_type(call, id_, "type_delete")["name"] == DEFAULT_TYPE:
        raise Refusal(400, f"Volume type {id_} is the default.")
    for encryption in call.store.find("encryption", "_keys", id_):
        call.store.remove(encryption["id"])
    call.store.remove(id_)


@api.route("POST", "/types/*/extra_specs")
def set_specs(call: Call, id_: str) -> Doc:
    volume_type = unused_type(call, id_, "types_extra_specs:create")
    given = parse(call, call.body, {"extra_specs": Field(LATER_SPECS, required=True)})
    specs = volume_type["extra_specs"] | given["extra_specs"]
    if specs.get("multiattach") == specs.get("cacheable") == TRUE:
        raise Refusal(400, "A type cannot be both cacheable and multiattach.")
    call.store.save(volume_type | {"extra_specs": specs})
    return given


@api.route("DELETE", "/types/*/extra_specs/*", 202)
def delete_spec(call: Call, id_: str, key: str) -> None:
    catalog.drop_spec(call, unused_type(call, id_, "types_extra_specs:delete"), "extra_specs", key)


@api.route("GET", "/types/*/os-volume-type-access")
def list_access(call: Call, id_: str) -> Doc:
    call.require_admin("volume_extension:volume_type_access:get_all_for_type")
    projects = catalog.access_list(catalog.find(call, "volume_type", id_))
    return {"volume_type_access": [{"volume_type_id": id_, "project_id": project} for project in projects]}


@api.route("POST", "/types/*/action", 202)
def change_access(call: Call, id_: str) -> None:
    volume_type = catalog.find(call, "volume_type", id_)
    if volume_type["is_public"] and call.is_admin:
        raise Refusal(400, "A public volume type has no access list to change.")
    catalog.change_access(call, volume_type, "addProjectAccess", "removeProjectAccess", "project")


api.kinds["volume_type"] = Kind(_show, lambda call, doc: delete_type(call, doc["id"]))

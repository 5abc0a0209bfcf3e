"""New images, and changes to them. An import fetches nothing."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, UUID, Field, integer, list_of, nullable, one_of, parse, text
from stoker.sandbox.services.images.service import DATA, api, new_image, owned, save
from stoker.sandbox.store import Doc, public

AMAZON = ("ami", "ari", "aki")
FLAG = one_of(True, False)
FIELDS = {
    "id": Field(UUID, update=False),
    "name": Field(nullable(TEXT), None),
    "owner": Field(TEXT),
    "visibility": Field(one_of("public", "private", "community", "shared"), "shared"),
    "disk_format": Field(one_of(None, *AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop"), None),
    "container_format": Field(one_of(None, *AMAZON, "bare", "ovf", "ova", "docker", "compressed"), None),
    "min_disk": Field(integer()),
    "min_ram": Field(integer()),
    "protected": Field(FLAG),
    "os_hidden": Field(FLAG),
    "tags": Field(list_of(TEXT)),
}
PROPERTY = Field(text(65535))
READ_ONLY = (*DATA, "status", "created_at", "updated_at", "self", "file", "schema", "location", "deleted", "deleted_at")
PATCH_TYPE = "application/openstack-images-v2.1-json-patch"
LOCK = "os_glance_import_task"


def _checked(call: Call, given: Any, *, updating: bool) -> Doc:
    keys = list(given) if isinstance(given, dict) else []
    for key in keys:
        _require_writable(key)
    values = parse(call, given, dict.fromkeys(keys, PROPERTY) | FIELDS, updating=updating)
    if values.get("visibility") == "public":
        call.require_admin("publicize_image")
    if "owner" in values and (updating or values["owner"] != call.project):
        call.require_admin("setting owner")
    return values


def _require_writable(key: str) -> None:
    # The sandbox keeps its own notes under names with an underscore.
    if key in READ_ONLY or key.startswith(("os_glance", "_")):
        raise Refusal(403, f"Attribute '{key}' is read-only or reserved.")


@api.route("POST", "/images", 201)
def create_image(call: Call) -> Doc:
    values = _checked(call, call.body, updating=False)
    if "id" in values and (call.store.get(values["id"]) or call.store.number(f"deleted image {values['id']}")):
        raise Refusal(409, f"An image has, or once had, the id {values['id']}.")
    return public(save(call, new_image(call, values)))


@api.route("PATCH", "/images/*")
def patch_image(call: Call, id_: str) -> Doc:
    if call.headers.get("content-type") != PATCH_TYPE:
        raise Refusal(415, f"The body must be of the type {PATCH_TYPE}.")
    image = owned(call, id_, "modify_image")
    for change in parse(call, {"body": call.body}, {"body": Field(list_of(OBJECT))})["body"]:
        verb, path = change.get("op"), str(change.get("path"))
        if verb not in ("add", "replace", "remove") or path.rfind("/") or (verb != "remove" and "value" not in change):
            raise Refusal(400, f"{change} is not a change to one property.")
        _require_writable(key := path[1:].replace("~1", "/").replace("~0", "~"))
        if verb != "add" and key not in image:
            raise Refusal(409, f"Property {key} does not exist.")
        if (
            key == "id"
            or (verb == "remove" and key in FIELDS)
            or (key.endswith("_format") and key in FIELDS and image["size"])
        ):
            raise Refusal(403, f"Property {key} cannot be changed so.")
        if verb == "remove":
            del image[key]
        else:
            image |= _checked(call, {key: change["value"]}, updating=True)
    return public(save(call, image))


@api.route("POST", "/images/*/import", 202)
def import_image(call: Call, id_: str) -> None:
    image, method = (
        owned(call, id_, "modify_image"),
        parse(call, call.body, {"method": Field(OBJECT, required=True)})["method"],
    )
    if method.get("name") != "web-download":
        raise Refusal(400, "The sandbox imports only by web-download.")
    if image["status"] != "queued" or LOCK in image or not (image["disk_format"] and image["container_format"]):
        raise Refusal(409, "To be imported, an image must be queued and have both its formats.")
    if not _is_web_address(str(method.get("uri"))):
        raise Refusal(400, f"URI for web-download does not pass filtering: {method.get('uri')}")
    save(call, image | {"status": "importing", LOCK: call.new_id()})
    call.later(image, "importing", end_import)


def _is_web_address(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


@step
def end_import(call: Call, image: Doc) -> None:
    del image[LOCK]
    save(
        call,
        image
        | ({"status": "queued", "os_glance_failed_import": "file"} if call.doomed else DATA | {"status": "active"}),
    )


def _switch(status: str) -> Callable[[Call, str], None]:
    def switch(call: Call, id_: str) -> None:
        image = owned(call, id_, "deactivate")
        if image["status"] not in ("active", "deactivated"):
            raise Refusal(403, f"An image that is {image['status']} cannot become {status}.")
        save(call, image | {"status": status})

    return switch


api.route("POST", "/images/*/actions/deactivate", 204)(_switch("deactivated"))
api.route("POST", "/images/*/actions/reactivate", 204)(_switch("active"))


def _shared(call: Call, id_: str) -> Doc:
    image = owned(call, id_, "get_members")
    if image["visibility"] != "shared":
        raise Refusal(403, "Only shared images have members.")
    return {"_members": [], **image}


def _member(id_: str, project: str) -> Doc:
    return {"image_id": id_, "member_id": project, "status": "pending", "schema": "/v2/schemas/member"}


@api.route("GET", "/images/*/members")
def list_members(call: Call, id_: str) -> Doc:
    return {"members": [_member(id_, it) for it in _shared(call, id_)["_members"]], "schema": "/v2/schemas/members"}


@api.route("POST", "/images/*/members")
def add_member(call: Call, id_: str) -> Doc:
    image, project = (
        _shared(call, id_),
        parse(call, call.body, {"member": Field(text(least=1), required=True)})["member"],
    )
    if project in image["_members"]:
        raise Refusal(409, f"Image {id_} already has the member {project}.")
    call.store.save(image | {"_members": [*image["_members"], project]})
    return _member(id_, project)


@api.route("DELETE", "/images/*/members/*", 204)
def remove_member(call: Call, id_: str, project: str) -> None:
    image = _shared(call, id_)
    if project not in image["_members"]:
        raise Refusal(404, f"Image {id_} has no member {project}.")
    call.store.save(image | {"_members": [each for each in image["_members"] if each != project]})

"""Glance: images can be listed, shown and deleted. New ones come only from snapshots of servers."""

from typing import Any

from stoker.sandbox.api import Api, Kind, matches, next_page, phrase, search
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.store import Doc, public

NOT_FILTERS = ("limit", "marker", "sort", "sort_key", "sort_dir", "os_hidden", "member_status")


def _error_document(refusal: Refusal) -> Doc:
    title = phrase(refusal.status)
    return {"message": f"{refusal}<br /><br />\n\n\n", "code": f"{refusal.status} {title}", "title": title}


api = Api("http://image.sandbox.invalid/v2", _error_document)


def add_image(call: Call, name: str, *, visibility: str, **properties: Any) -> Doc:
    image = call.new("image", {**properties, "name": name, "visibility": visibility, "owner": call.project})
    image |= {
        "_public": visibility == "public",
        "status": "active",
        "disk_format": "raw",
        "container_format": "bare",
        "size": 65536,
        "virtual_size": 65536,
        "checksum": "fcd6bcb56c1689fcef28b57c22475bad",
        "protected": False,
        "os_hidden": False,
        "min_ram": 0,
        "min_disk": 0,
        "tags": [],
        "created_at": call.stamp(),
        "updated_at": call.stamp(),
        "self": f"/v2/images/{image['id']}",
        "file": f"/v2/images/{image['id']}/file",
        "schema": "/v2/schemas/image",
    }
    call.store.save(image)
    return image


def upload(call: Call, image: Doc, lasting: str) -> None:
    call.store.save(image | {"status": "queued"})
    call.later(image, lasting, end_upload)


@step
def end_upload(call: Call, image: Doc) -> None:
    if call.doomed:  # Nova takes back the image that it could not fill.
        call.store.remove(image["id"])
    else:
        call.store.save(image | {"status": "active"})


def usable(call: Call, id_: str) -> Doc:
    image = call.get("image", id_, 400)
    if image["status"] != "active":
        raise Refusal(400, f"Image {id_} is not active.")
    return image


def _operands(given: str) -> list[str]:
    return given.removeprefix("in:").split(",") if given.startswith("in:") else [given.removeprefix("eq:")]


@api.route("GET", "/images")
def list_images(call: Call) -> Doc:
    filters = {
        "tags" if name == "tag" else name: _operands(values[-1])
        for name, values in call.params.items()
        if name not in NOT_FILTERS and (name, values) != ("visibility", ["all"])
    }
    found = search(call, "image", filters, newest=True, bad_marker=400)
    hidden = (call.param("os_hidden") or "").lower() == "true"
    wanted = (public(image) for image in found if matches(image, filters) and image["os_hidden"] == hidden)
    page, query = next_page(call, wanted)
    following = {"next": f"/v2/images?{query}"} if query else {}
    return {"images": page, "first": "/v2/images", "schema": "/v2/schemas/images", **following}


@api.route("GET", "/images/*")
def show_image(call: Call, id_: str) -> Doc:
    return public(call.get("image", id_))


@api.route("DELETE", "/images/*", 204)
def delete_image(call: Call, id_: str) -> None:
    if not call.owns(call.get("image", id_)):
        call.require_admin("delete_image")
    call.store.remove(id_)


api.kinds["image"] = Kind(lambda _, image: public(image), lambda call, image: delete_image(call, image["id"]))

"""Images: who sees them, their lists and their deletion."""

from typing import Any

from stoker.sandbox.api import Api, Kind, matches, next_page, phrase, search
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal
from stoker.sandbox.store import Doc, public

NOT_FILTERS = ("limit", "marker", "sort", "sort_key", "sort_dir", "os_hidden", "member_status")
DATA = {"size": 65536, "virtual_size": 65536, "checksum": "fcd6bcb56c1689fcef28b57c22475bad"}


def _error_document(refusal: Refusal) -> Doc:
    title = phrase(refusal.status)
    return {"message": f"{refusal}<br /><br />\n\n\n", "code": f"{refusal.status} {title}", "title": title}


api = Api("image", "/v2", _error_document)


def new_image(call: Call, fields: Doc) -> Doc:
    """One without data, and not yet saved."""
    plain = {"owner": call.project, "protected": False, "os_hidden": False, "min_ram": 0, "min_disk": 0, "tags": []}
    image = call.new("image", {**plain, **fields, **dict.fromkeys(DATA), "status": "queued"})
    own = f"/v2/images/{image['id']}"
    return image | {"created_at": call.stamp(), "self": own, "file": f"{own}/file", "schema": "/v2/schemas/image"}


def save(call: Call, image: Doc) -> Doc:
    image |= {"_project": image["owner"], "_public": image["visibility"] in ("public", "community")}
    image["updated_at"] = call.stamp()
    call.store.save(image)
    return image


def add_image(call: Call, name: str, *, visibility: str, **properties: Any) -> Doc:
    fields = {**properties, "name": name, "visibility": visibility, "disk_format": "raw", "container_format": "bare"}
    return save(call, new_image(call, fields) | DATA | {"status": "active"})


def upload(call: Call, image: Doc, lasting: str) -> None:
    call.store.save(image | {"status": "queued"})
    call.later(image, lasting, end_upload)


@step
def end_upload(call: Call, image: Doc) -> None:
    if call.doomed:  # Nova takes back the image that it could not fill.
        call.store.remove(image["id"])
    else:
        call.store.save(image | {"status": "active"})


def find_image(call: Call, id_: str, status: int = 404) -> Doc:
    """A member can use an image by its id. Lists leave it out, as no member accepts one here."""
    image = call.store.get(id_, "image")
    is_member = image and image["visibility"] == "shared" and call.project in image.get("_members", ())
    return image if image and is_member else call.get("image", id_, status)


def owned(call: Call, id_: str, action: str) -> Doc:
    image = find_image(call, id_)
    if not call.owns(image):
        call.require_admin(action)
    return image


def usable(call: Call, id_: str) -> Doc:
    image = find_image(call, id_, 400)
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
    if "visibility" not in call.params:
        found = (image for image in found if image["visibility"] != "community" or image["owner"] == call.project)
    hidden = (call.param("os_hidden") or "").lower() == "true"
    wanted = (public(image) for image in found if matches(image, filters) and image["os_hidden"] == hidden)
    page, query = next_page(call, wanted)
    following = {"next": f"/v2/images?{query}"} if query else {}
    return {"images": page, "first": "/v2/images", "schema": "/v2/schemas/images", **following}


@api.route("GET", "/images/*")
def show_image(call: Call, id_: str) -> Doc:
    return public(find_image(call, id_))


@api.route("DELETE", "/images/*", 204)
def delete_image(call: Call, id_: str) -> None:
    if owned(call, id_, "delete_image")["protected"]:
        raise Refusal(403, f"Image {id_} is protected, and cannot be deleted.")
    call.store.set_number(f"deleted image {id_}", 1)
    call.store.remove(id_)


api.kinds["image"] = Kind(lambda _, image: public(image), lambda call, image: delete_image(call, image["id"]))

"""The image type's calls to Glance."""

from collections.abc import Iterable

from stoker.cloud import IMAGES, Document, Request
from stoker.resources.base import Context, StepFailed

_PATCH = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
_LOCK = "os_glance_import_task"
"""An image has this from the moment that an import is accepted, while it is still `queued`."""


async def download(context: Context, image: Document, location: str) -> None:
    """Has Glance fetch the data, unless it has or is doing so, and waits for that."""
    if image["status"] == "queued" and not image.get(_LOCK):
        method = {"name": "web-download", "uri": location}
        await context.cloud.post(IMAGES.service, IMAGES.url(context.id, "import"), {"method": method})
    done = await context.cloud.wait(IMAGES, context.id, lambda seen: not seen or not _is_filling(seen))
    if done is None:
        raise StepFailed("the image was deleted before it was ready")
    # After a failure the image is `queued` again, and says nothing of why.
    if done["status"] not in ("active", "deactivated"):
        raise StepFailed(f"Glance could not import the image from its location, and left it {done['status']}")


def _is_filling(image: Document) -> bool:
    return image["status"] in ("importing", "uploading", "saving") or (image["status"] == "queued" and _LOCK in image)


async def patch(context: Context, values: Document, removed: Iterable[str]) -> Document | None:
    """Returns the image, unless there was nothing to change."""
    steps = [{"op": "remove", "path": _pointer(key)} for key in sorted(removed)]
    steps += [{"op": "add", "path": _pointer(key), "value": value} for key, value in values.items()]
    if not steps:
        return None
    request = Request(IMAGES.service, "PATCH", IMAGES.url(context.id), body=steps, headers=_PATCH)
    return dict((await context.cloud.send(request)).body)


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


async def members(context: Context, image: Document) -> list[str]:
    if image["visibility"] != "shared":
        return []
    listed = await context.cloud.get(IMAGES.service, IMAGES.url(context.id, "members"))
    return [each["member_id"] for each in listed["members"]]


async def set_members(context: Context, image: Document, wanted: Iterable[str]) -> None:
    old, new = set(await members(context, image)), set(wanted)
    for member in sorted(old - new):
        await context.cloud.delete(IMAGES.service, IMAGES.url(context.id, "members", member))
    for member in sorted(new - old):
        await context.cloud.post(IMAGES.service, IMAGES.url(context.id, "members"), {"member": member})


async def set_active(context: Context, active: bool) -> None:
    action = "reactivate" if active else "deactivate"
    await context.cloud.post(IMAGES.service, IMAGES.url(context.id, "actions", action), None)

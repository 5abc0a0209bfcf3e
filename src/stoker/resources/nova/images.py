"""Saves a server's disk as an image, and rebuilds a server from one.

An image is found by its name. A property would not do: it passes to every later image of a server built from this one.
"""

from contextlib import suppress

from stoker.cloud import IMAGES, Cloud, CloudError, Conflict, Document, NotFound
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.nova import user_data
from stoker.resources.nova.calls import act, at_rest, idle, wait_briefly

_FILLING = ("saving", "uploading", "importing")
_RESTORED = "restored"
"""Noted by a restore: the saved image, with the one in the properties that it stands in for."""


async def save(context: Context, name: str) -> str:
    """Returns the id of the image of this name, which it makes unless an earlier try has."""
    cloud = context.cloud
    await at_rest(context)
    begun = await cloud.having(IMAGES, "name", name)
    image: str = begun[0]["id"] if begun else (await act(context, "createImage", {"name": name}, "2.45"))["image_id"]
    # An image is queued while Nova works on the disk, and for ever if Nova then sends nothing.
    await wait_briefly(context, IMAGES, image, lambda found: found["status"] != "queued")
    await idle(context)
    made = await cloud.wait(IMAGES, image, lambda found: not found or found["status"] not in _FILLING)
    if made and made["status"] == "active":
        return image
    with suppress(CloudError):
        await cloud.delete(IMAGES.service, IMAGES.url(image))
    raise StepFailed(f"Nova made no image of the server: image {image} is {made['status'] if made else 'gone'}")


async def discard(cloud: Cloud, name: str) -> None:
    for image in await cloud.having(IMAGES, "name", name):
        try:
            with suppress(NotFound):
                await cloud.delete(IMAGES.service, IMAGES.url(image["id"]))
        except Conflict as refusal:
            raise StepFailed(
                f"Glance keeps image {image['id']} while the disk of a server is a clone of it, as after a restore: "
                f"{refusal}"
            ) from refusal


async def restore(context: Context, image: str) -> None:
    properties, status = context.copy.properties, (await idle(context))["status"]
    if status not in ("ACTIVE", "SHUTOFF", "ERROR"):
        raise StepFailed(f"Nova cannot rebuild a server that is {status}")
    await context.remember(**{_RESTORED: {image: properties["image"]}})
    await act(context, "rebuild", rebuild_request(properties, image))
    await until_rebuilt(context, image)


def is_built_from(context: Context, server: Document, image: str) -> bool:
    held = server["image"]["id"]
    return image in (held, context.copy.data.get(_RESTORED, {}).get(held))


def rebuild_request(properties: Properties, image: str) -> Document:
    optional = {
        "adminPass": properties.get("admin_pass"),
        "preserve_ephemeral": properties["image_update_policy"] == "REBUILD_PRESERVE_EPHEMERAL",
        "personality": user_data.files(properties),
    }
    return {"imageRef": image, **{field: value for field, value in optional.items() if value}}


async def until_rebuilt(context: Context, image: str) -> None:
    if (await at_rest(context))["image"]["id"] != image:
        raise StepFailed(f"Nova could not rebuild the server from image {image}; its event list may say why")

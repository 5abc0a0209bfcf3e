"""Deletes a container, with or without its objects."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from stoker.cloud import Cloud, Conflict, Document, NotFound, Request
from stoker.resources.base import StepFailed
from stoker.resources.swift import calls
from stoker.resources.swift.calls import SERVICE


async def delete_if_empty(cloud: Cloud, container: str) -> bool:
    """False if it has an object. It raises `Conflict`, which is tried again, while only its listing has one."""
    with suppress(Conflict):
        await calls.delete(cloud, container)
        return True
    with suppress(NotFound):
        async for page in calls.pages(cloud, container):
            for row in page:
                if _has_no_url(row) or await calls.head(cloud, container, row["name"]):
                    return False
        if await _versions(cloud, container):
            return False
    await calls.delete(cloud, container)
    return True


async def purge(cloud: Cloud, container: str) -> None:
    """Deletes a container with its objects. Deleting an object may bring back an older version of it."""
    with suppress(NotFound):
        while await _delete_versions(cloud, container):
            pass
        while any([await _delete_objects(cloud, container, page) async for page in calls.pages(cloud, container)]):
            pass
        await calls.delete(cloud, container)


def _has_no_url(row: Document) -> bool:
    """In a name such as `./a`, a client or a proxy would read the dots as steps to another object."""
    return bool(calls.name_fault(row["name"], of_object=True))


async def _delete_objects(cloud: Cloud, container: str, rows: list[Document]) -> bool:
    """Whether there was any to delete."""
    plain = (calls.delete(cloud, container, row["name"]) for row in rows if not _has_no_url(row))
    deleted = await asyncio.gather(*plain)
    others = [row["name"] for row in rows if _has_no_url(row)]
    return (bool(others) and await _delete_in_bulk(cloud, container, others)) or any(deleted)


async def _delete_in_bulk(cloud: Cloud, container: str, names: list[str]) -> bool:
    """This call takes the names in its body."""
    body = "\n".join(quote(f"{container}/{name}") for name in names)
    request = Request(SERVICE, "POST", "/", {"bulk-delete": ""}, body, headers={"Content-Type": "text/plain"})
    result = (await cloud.send(request)).body
    if not isinstance(result, dict):  # This Swift has no bulk delete.
        raise _out_of_reach(names[0])
    for name, status in result["Errors"]:
        raise StepFailed(f"Swift did not delete {name}: {status}")
    return bool(result["Number Deleted"])


async def _versions(cloud: Cloud, container: str) -> list[Document]:
    """The first page of every version that `X-Versions-Enabled` has kept. They stay when that is switched off."""
    if "x-versions-enabled" not in (await calls.head(cloud, container) or {}):
        return []
    return await cloud.get(SERVICE, calls.path_of(container), params={"format": "json", "versions": ""}) or []


async def _delete_versions(cloud: Cloud, container: str) -> bool:
    async def delete(row: Document) -> bool:
        if _has_no_url(row):
            raise _out_of_reach(row["name"])
        with suppress(NotFound):
            await cloud.delete(SERVICE, calls.path_of(container, row["name"]), params={"version-id": row["version_id"]})
            return True
        return False

    # The version `null` is an object that was written with versioning off. A plain delete takes that.
    rows = (it for it in await _versions(cloud, container) if it["version_id"] != "null" or not _has_no_url(it))
    return any(await asyncio.gather(*map(delete, rows)))


def _out_of_reach(name: str) -> StepFailed:
    advice = "Delete it with a client that sends a path as it is, such as curl --path-as-is"
    return StepFailed(
        f"the object '{name}' cannot be deleted safely, since its name has '.' or '..' as a step. {advice}"
    )

"""Swift's requests. A path is a container and perhaps an object, or nothing for the account."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import TypeAlias
from urllib.parse import quote

from stoker.cloud import Cloud, CloudError, Document, NotFound, Reply, Request

SERVICE = "object-store"

Headers: TypeAlias = dict[str, str]
"""By their names in lower case."""

_NEWEST = {"x-newest": "true"}
_LONGEST_CONTAINER, _LONGEST_OBJECT = 256, 1024


def name_fault(name: object, *, of_object: bool = False) -> str:
    """Why nothing in Swift can have this name, if that is known."""
    if not isinstance(name, str):
        return ""
    if len(name.encode()) > (longest := _LONGEST_OBJECT if of_object else _LONGEST_CONTAINER):
        return f"it must have at most {longest} bytes"
    if "/" in name and not of_object:
        return "it cannot hold a '/'"
    return "'.' and '..' would be read as steps to another" if {".", ".."} & set(name.split("/")) else ""


def path_of(*names: str) -> str:
    if any(name_fault(name, of_object=bool(depth)) or not name for depth, name in enumerate(names)):
        raise NotFound(f"nothing in Swift can be reached as '{'/'.join(names)}'", 404)
    return "/" + "/".join(map(quote, names))


async def send(
    cloud: Cloud, method: str, *names: str, headers: Mapping[str, str] | None = None, body: str | None = None
) -> Reply:
    """HTTP takes headers for Latin-1, and Swift for UTF-8."""
    sent = {name: value.encode().decode("latin-1") for name, value in (headers or {}).items()}
    reply = await cloud.send(Request(SERVICE, method, path_of(*names), body=body, headers=sent))
    seen = {name.lower(): value.encode("latin-1").decode(errors="replace") for name, value in reply.headers.items()}
    return Reply(reply.status, reply.body, seen)


async def head(cloud: Cloud, *names: str) -> Headers | None:
    try:
        return dict((await send(cloud, "HEAD", *names, headers=_NEWEST)).headers)
    except NotFound:
        return None
    except CloudError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        # The reply to a HEAD has no text.
        advice = "The user needs one of Swift's operator roles in the project, such as swiftoperator"
        raise CloudError(
            f"Swift denies access to {'/'.join(names) or 'the account'}. {advice}", error.status
        ) from error


async def download(cloud: Cloud, container: str, name: str, *, most: int = 0) -> Reply | None:
    """Its bytes as they are stored, or only the first `most`. Swift may refuse that range of an empty one with 416."""
    headers = {"Accept": "*/*", "Accept-Encoding": "identity", **({"Range": f"bytes=0-{most - 1}"} if most else {})}
    with suppress(NotFound):
        return await send(cloud, "GET", container, name, headers=headers | _NEWEST)
    return None


async def delete(cloud: Cloud, *names: str) -> bool:
    """Whether there was anything to delete."""
    with suppress(NotFound):
        await send(cloud, "DELETE", *names)
        return True
    return False


async def pages(cloud: Cloud, container: str) -> AsyncIterator[list[Document]]:
    """A listing may lag behind the objects. Raises `NotFound`."""
    marker = ""
    while page := await cloud.get(SERVICE, path_of(container), params={"format": "json", "marker": marker}):
        yield page
        marker = page[-1]["name"]


def etag(headers: Mapping[str, str]) -> str:
    return headers.get("etag", "").strip('"')

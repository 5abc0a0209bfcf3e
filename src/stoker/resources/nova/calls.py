"""The calls to Nova that the modules of the server type share."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SERVERS, Collection, Document, Transition
from stoker.model.records import Copy
from stoker.resources.adoption import kept_name
from stoker.resources.base import Context, StepFailed
from stoker.resources.tokens import is_token_tag, tag_of

# The first microversion that shows tags. From 2.47 on, a server no longer shows its flavor's id.
TAGGED_SERVERS = replace(SERVERS, version="2.26")

TASK = "OS-EXT-STS:task_state"
MAC = "OS-EXT-IPS-MAC:mac_addr"
GONE = ("SOFT_DELETED", "DELETED")

_PATIENCE = 30.0


def token(copy: Copy) -> str:
    return tag_of(copy.key)


def shown_tags(server: Document) -> list[str]:
    """Without a token, even that of another stack, which an external server may carry."""
    return sorted(tag for tag in server.get("tags", ()) if not is_token_tag(tag))


def server_name(copy: Copy, name: str | None) -> str:
    """A generated name is cut to leave room for a domain in the guest's host name."""
    generated = copy.physical_name
    return name or kept_name(copy, generated if len(generated) <= 53 else f"{generated[:2]}-{generated[-50:]}")


def fault(server: Document) -> str:
    message: str = server.get("fault", {}).get("message", "")
    return " ".join(message.split()) or "Nova gives no reason"


async def act(context: Context, action: str, arguments: Any = None, version: str | None = None) -> Any:
    return await context.cloud.post("compute", SERVERS.url(context.id, "action"), {action: arguments}, version=version)


async def idle(context: Context, *passing: str, is_new: bool = False) -> Document:
    """The server, once Nova is doing nothing to it and it has left the `passing` states."""

    def rests(server: Document | None) -> bool:
        return not server or not (server.get(TASK) or server["status"] in ("BUILD", *passing))

    server = await context.cloud.wait(TAGGED_SERVERS, context.id, rests, Transition("BUILD") if is_new else None)
    if not server or server["status"] in GONE:
        raise StepFailed(f"server {context.id} no longer exists")
    return server


async def at_rest(context: Context, *passing: str, is_new: bool = False) -> Document:
    """The server once it is idle, unless that is in ERROR."""
    server = await idle(context, *passing, is_new=is_new)
    if server["status"] == "ERROR":
        raise StepFailed(fault(server))
    return server


async def wait_briefly(
    context: Context, collection: Collection, physical_id: str, until: Callable[[Document], bool]
) -> None:
    """Waits briefly for a state that usually comes at once, but may never come. It ends if the object is gone."""
    deadline = context.clock.now() + _PATIENCE
    await context.cloud.wait(
        collection, physical_id, lambda found: not found or until(found) or context.clock.now() >= deadline
    )

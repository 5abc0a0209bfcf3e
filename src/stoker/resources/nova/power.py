"""Halts a server, and sets it running again."""

from stoker.cloud import SERVERS, Document
from stoker.resources.base import Context, StepFailed
from stoker.resources.nova.calls import TASK, act, at_rest

HALTED = {
    "SHUTOFF": ("stopped", "os-start"),
    "PAUSED": ("paused", "unpause"),
    "SUSPENDED": ("suspended", "resume"),
    "SHELVED": ("shelved", "unshelve"),
    "SHELVED_OFFLOADED": ("shelved", "unshelve"),
}
"""For each state in which a server does not run: its plain name, and the action that ends it."""


async def start(context: Context, server: Document) -> Document:
    await act(context, HALTED[server["status"]][1])
    server = await at_rest(context)
    if server["status"] != "ACTIVE":
        raise StepFailed(f"the server did not start: it is {server['status']}")
    return server


async def undelete(context: Context) -> None:
    """Restores the server if it is soft-deleted. Nova keeps its disks, ports and volumes until it reclaims it."""
    server = await context.cloud.wait(SERVERS, context.id, lambda it: not it or not it.get(TASK))
    if server and server["status"] == "SOFT_DELETED":
        await act(context, "restore")


async def suspend(context: Context) -> None:
    """A server that is halted in another way stays so, here and in `resume`."""
    server = await at_rest(context)
    if server["status"] == "ACTIVE":
        await act(context, "suspend")
        server = await at_rest(context)
    if server["status"] not in HALTED:
        raise StepFailed(f"Nova could not suspend the server, which is {server['status']}")


async def resume(context: Context) -> None:
    server = await at_rest(context)
    if server["status"] == "SUSPENDED":
        await start(context, server)


async def stop(context: Context) -> None:
    """One in ERROR stays as it is."""
    if (await at_rest(context))["status"] == "ACTIVE":
        await act(context, "os-stop")
        if (await at_rest(context))["status"] == "ACTIVE":
            raise StepFailed("Nova could not stop the server")

"""Joins a volume to a server, and parts them. Nova does the work, and Cinder shows when it is done."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec import Struct

from stoker.cloud import SERVERS, CloudError, Document, NotFound
from stoker.resources.base import Context, StepFailed
from stoker.resources.cinder.states import GRACE_SECONDS, at_rest, failure, usable

_MULTIATTACH = "2.60"
_PAUSE_SECONDS = 0.2


class Link(Struct, frozen=True):
    """One volume on one server."""

    context: Context
    server: str
    volume: str

    def within(self, volume: Document | None) -> Document | None:
        """Cinder's record of it, which appears once the attach is complete."""
        records = volume["attachments"] if volume else ()
        return next((record for record in records if record["server_id"] == self.server), None)

    async def exists(self) -> bool:
        """Whether Nova has it, which it does from the request to attach until the end of the detach."""
        try:
            await self.context.cloud.get(SERVERS.service, self._url(self.volume))
        except NotFound:
            return False
        return True

    async def request(self, device: str | None) -> None:
        volume = await usable(self.context, self.volume)
        body = {"volumeId": self.volume} | ({"device": device} if device else {})
        version = _MULTIATTACH if volume.get("multiattach") else None
        await self.context.cloud.post(SERVERS.service, self._url(), {"volumeAttachment": body}, version=version)

    async def until_attached(self) -> None:
        while not self.within(await usable(self.context, self.volume)):
            if not await self.exists():
                raise await failure(self.context, self.volume, f"Nova gave up attaching {self}")
            await self.context.clock.sleep(_PAUSE_SECONDS)

    async def attach(self, device: str | None) -> None:
        """Repeatable, even over a detach that is still running."""
        if not await self._remains():
            await self.request(device)
        await self.until_attached()

    async def detach(self) -> None:
        """Repeatable. Either end may be gone."""
        if not await self._remains():
            return
        with suppress(NotFound):
            await self.context.cloud.delete(SERVERS.service, self._url(self.volume))
        if await self._remains():
            raise await failure(self.context, self.volume, f"Nova gave up detaching {self}")

    async def _remains(self) -> bool:
        """Whether it is there once both services are at rest. In a detach, Nova lets go a moment after Cinder."""
        deadline = self.context.clock.now() + GRACE_SECONDS
        while (volume := await at_rest(self.context, self.volume)) and await self.exists():
            if self.within(volume) or self.context.clock.now() > deadline:
                return True
            await self.context.clock.sleep(_PAUSE_SECONDS)
        return False

    def _url(self, *more: str) -> str:
        return SERVERS.url(self.server, "os-volume_attachments", *more)

    def __str__(self) -> str:
        return f"volume {self.volume} on server {self.server}"


@asynccontextmanager
async def detached(context: Context, volume: Document) -> AsyncIterator[None]:
    """Takes the volume off its servers for the length of the block."""
    devices = {each["server_id"]: each["device"] for each in volume["attachments"]}
    if devices:
        await context.remember(detached={**context.copy.data.get("detached", {}), **devices})
    try:
        for server in devices:
            await Link(context, server, context.id).detach()
        yield
    except (CloudError, StepFailed):
        # The first fault is the one to report. If this fails too, the note stays for the next update.
        with suppress(CloudError, StepFailed):
            await reattach(context)
        raise
    await reattach(context)


def way_back(volume: str | None, server: str) -> str:
    """The claim of a volume that `detached` has taken from this server, and has yet to put back."""
    return f"way back:{volume}:{server}"


async def reattach(context: Context) -> None:
    """Puts the volume back on the servers that `detached` took it from, now or before a crash."""
    if devices := context.copy.data.get("detached"):
        for server, device in devices.items():
            with suppress(NotFound):
                await Link(context, server, context.id).attach(device)
        await context.remember(detached={})

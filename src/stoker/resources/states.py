"""What an object's status means, and the waits that follow from it."""

from contextlib import suppress

from msgspec import Struct

from stoker.cloud import Cloud, CloudError, Collection, Document
from stoker.resources.base import Context, StepFailed

_QUEUED_SECONDS = 30


class NotDeleted(StepFailed):
    """The service accepted a delete, and then failed in it."""


class States(Struct, frozen=True, kw_only=True):
    """Any status that is not named here means that the object is ready."""

    field: str = "status"
    moving: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    """It is deleted, but still shown."""
    deleting: tuple[str, str] | None = None
    """The field and the value which show that a delete has begun."""
    undeleted: tuple[str, ...] | None = None
    """The statuses which show that an accepted delete has failed. None if a delete is done once it is answered."""
    reason: str = ""
    """The field that says why it failed."""

    def is_gone(self, live: Document | None) -> bool:
        return live is None or live.get(self.field) in self.gone

    def is_moving(self, live: Document | None) -> bool:
        return live is not None and live.get(self.field) in self.moving

    def is_being_deleted(self, live: Document) -> bool:
        return self.deleting is not None and live.get(self.deleting[0]) == self.deleting[1]

    def has_failed(self, live: Document) -> bool:
        return live.get(self.field) in self.failed

    def describe(self, live: Document) -> str:
        reason = " ".join(str(live.get(self.reason) or "").split())
        return f"status {live[self.field]}" + (f": {reason}" if reason else "")

    async def begun(self, context: Context, collection: Collection, before: Document | None) -> Document | None:
        """Waits until the object shows that a queued write has begun. Until then its status is the last write's."""
        deadline = context.clock.now() + _QUEUED_SECONDS

        def sign(live: Document | None) -> object:
            return live and (live.get(self.field), live.get("updated_at"))

        return await context.cloud.wait(
            collection, context.id, lambda seen: sign(seen) != sign(before) or context.clock.now() > deadline
        )

    async def until_ready(
        self, cloud: Cloud, collection: Collection, physical_id: str, live: Document | None
    ) -> Document:
        """The object once it is ready. `live` is how it was last seen."""
        if self.is_moving(live):
            live = await cloud.wait(collection, physical_id, lambda seen: not self.is_moving(seen))
        if live is None or self.is_gone(live):
            raise StepFailed(f"the {collection.noun} was deleted before it was ready")
        if self.has_failed(live):
            raise StepFailed(f"the {collection.noun} went to {await self._why(cloud, collection, live)}")
        return live

    async def deleted(self, cloud: Cloud, collection: Collection, physical_id: str) -> None:
        """Waits for a delete that was accepted."""
        if (stuck := self.undeleted) is None:
            return
        live = await cloud.wait(
            collection, physical_id, lambda seen: seen is None or seen.get(self.field) in (*self.gone, *stuck)
        )
        if live and not self.is_gone(live):
            raise await self.not_deleted(cloud, collection, live)

    async def not_deleted(self, cloud: Cloud, collection: Collection, live: Document) -> NotDeleted:
        return NotDeleted(f"the {collection.noun} was not deleted: it is in {await self._why(cloud, collection, live)}")

    async def _why(self, cloud: Cloud, collection: Collection, live: Document) -> str:
        """A poll may have seen the object in a list, which leaves the reason out."""
        if self.reason and self.reason not in live:
            with suppress(CloudError):
                live = await cloud.read(collection, str(live[collection.id])) or live
        return self.describe(live)

"""What Heat's events show: the properties that each resource was last given, and the objects that it made."""

from collections.abc import Collection
from urllib.parse import quote

from stoker.cloud import Cloud, Document
from stoker.cloud.once import Once
from stoker.model.ids import looks_like_uuid

SERVICE = "orchestration"
_APPLIED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "ADOPT_COMPLETE")


class StackHistory:
    """The events are read when they are first needed."""

    def __init__(self, cloud: Cloud, address: str) -> None:
        self._cloud = cloud
        self._address = address
        self._events: Once[dict[str, list[Document]]] = Once()
        self._shown: Once[Document] = Once()

    async def properties(self, name: str, physical_id: str | None = None) -> Document | None:
        """None if Heat has dropped the event. Hidden values are in them as they are."""
        applied = [it for it in (await self._by_name()).get(name, ()) if it["resource_status"] in _APPLIED]
        if not (latest := [it for it in applied if it["physical_resource_id"] == physical_id] or applied):
            return None
        address = f"{self._address}/resources/{quote(name, safe='')}/events/{quote(latest[-1]['id'], safe='')}"
        shown = await self._shown.get(address, lambda: self._cloud.get(SERVICE, address))
        return shown["event"].get("resource_properties") or {}

    async def old_objects(self, listed: Collection[str]) -> dict[str, list[str]]:
        """By resource: the ids that an unfinished update has yet to delete, and that Heat lists no more."""
        found = {}
        for name, events in (await self._by_name()).items():
            last = {it["physical_resource_id"] or "": it["resource_status"] for it in events}
            alive = (it for it, status in last.items() if status == "DELETE_FAILED" or not status.startswith("DELETE"))
            if ids := [it for it in alive if looks_like_uuid(it) and it not in listed]:
                found[name] = ids
        return found

    async def _by_name(self) -> dict[str, list[Document]]:
        async def read() -> dict[str, list[Document]]:
            by_name: dict[str, list[Document]] = {}
            for it in (await self._cloud.get(SERVICE, f"{self._address}/events", params={"sort_dir": "asc"}))["events"]:
                if not self._address.endswith(f"/{it['physical_resource_id']}"):  # Not the stack's own.
                    by_name.setdefault(it["resource_name"], []).append(it)
            return by_name

        return await self._events.get(None, read)

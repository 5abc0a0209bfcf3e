"""The stacks that Heat still has of an imported tree.

They are found in Heat's list, by id, and not by walking down from the root: a nested stack outlives a holder that was
abandoned or retained, and a list that lacks a stack is better proof than a 404.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping

from stoker.cloud import Cloud, Document
from stoker.from_heat.history import SERVICE
from stoker.from_heat.reader import address_of, list_every_project
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem
from stoker.model.paths import join
from stoker.model.redacted import Redacted
from stoker.model.waiting import all_of

_LONGEST_WAIT = 3600
_IDS_AT_ONCE = 50
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5
_BUSY = ("UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS", "DELETE_COMPLETE")
"""What a retirement that was cut short may have left running. Heat lists a deleted stack until its trust is gone."""


class LiveStack(Redacted, frozen=True):
    id: str
    name: str
    path: str
    parent: str | None
    """None for the root, and for a nested stack whose parent is gone."""
    depth: int
    status: str
    resources: Mapping[str, Document]
    """By name."""
    registry: Document
    """The `resources` section of its environment's registry, which has the hooks and restricted actions."""
    snapshots: tuple[str, ...]

    @property
    def address(self) -> str:
        return address_of(self.name, self.id)

    @property
    def label(self) -> str:
        return f"the nested stack {self.path}" if self.path else f"the stack {self.name}"


class HeatStacks:
    def __init__(self, cloud: Cloud, clock: Clock, paths: Mapping[str, str]) -> None:
        """`paths` has the path of each stack that was imported, by its id."""
        self._cloud = cloud
        self._clock = clock
        self._paths = paths

    async def read(self) -> list[LiveStack]:
        """Parents first."""
        listed = await self.wait()
        parts = await all_of(self._parts(it) for it in listed.values())
        stacks: dict[str, LiveStack] = {}
        paths = dict(self._paths)
        for summary, (resources, registry, snapshots) in zip(listed.values(), parts, strict=True):
            above = stacks.get(summary.get("parent") or "")
            stacks[summary["id"]] = stack = LiveStack(
                id=summary["id"],
                name=summary["stack_name"],
                path=paths.get(summary["id"], str(summary["stack_name"])),
                parent=above.id if above else None,
                depth=above.depth + 1 if above else 0,
                status=summary["stack_status"],
                resources=resources,
                registry=registry,
                snapshots=snapshots,
            )
            for name, resource in resources.items():
                paths.setdefault(resource["physical_resource_id"], join(stack.path, name))
        return list(stacks.values())

    async def wait(self, being_deleted: Collection[str] = ()) -> dict[str, Document]:
        """Waits until no stack is busy, and those being deleted are gone or have failed. Returns the rest by id."""
        deadline, pause = self._clock.now() + _LONGEST_WAIT, _FIRST_PAUSE
        while True:
            listed = await self._list()
            busy = [
                it
                for it in listed.values()
                if it["stack_status"] in _BUSY or (it["id"] in being_deleted and it["stack_status"] != "DELETE_FAILED")
            ]
            if not busy:
                return listed
            if self._clock.now() > deadline:
                message = f"Heat's stack {busy[0]['stack_name']} is still {busy[0]['stack_status']} after an hour"
                raise InputError(Problem(message, hint="Wait for that to end."))
            await self._clock.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def _list(self) -> dict[str, Document]:
        """Parents first. It has the nested stacks that Heat has made since the import too."""
        listed = await self._having("id", list(self._paths))
        above = list(self._paths)
        while above:
            below = await self._having("owner_id", above)
            above = [it for it in below if it not in listed]
            listed |= below
        children = defaultdict(list)
        for stack in listed.values():
            children[stack.get("parent")].append(stack)
        tops = (it for it in listed.values() if it.get("parent") not in listed)
        found = [it for it in tops if it["id"] in self._paths or it.get("parent") in self._paths]
        for stack in found:  # The list grows as it is read.
            found.extend(children[stack["id"]])
        return {it["id"]: it for it in found}

    async def _having(self, field: str, ids: list[str]) -> dict[str, Document]:
        """The cost must not grow with the number of Heat's other stacks."""
        chunks = (ids[at : at + _IDS_AT_ONCE] for at in range(0, len(ids), _IDS_AT_ONCE))
        found = await all_of(list_every_project(self._cloud, {"show_nested": "true", field: it}) for it in chunks)
        return {it["id"]: it for each in found for it in each}

    async def _parts(self, summary: Document) -> tuple[dict[str, Document], Document, tuple[str, ...]]:
        address = address_of(summary["stack_name"], summary["id"])
        resources, environment, snapshots = await asyncio.gather(
            *(self._cloud.get(SERVICE, f"{address}/{part}") for part in ("resources", "environment", "snapshots"))
        )
        return (
            {it["resource_name"]: it for it in resources["resources"]},
            (environment.get("resource_registry") or {}).get("resources") or {},
            tuple(it.get("name") or it["id"] for it in snapshots["snapshots"]),
        )

"""Reads a wait condition handle's signals, whether they were sent to Stoker or uploaded to Swift."""

from msgspec.structs import replace

from stoker.cloud import NotFound
from stoker.model.errors import InputError
from stoker.model.guests import Signal
from stoker.model.records import Copy
from stoker.resources.base import Context, StepFailed
from stoker.resources.guests.handle import KEEPS_VERSIONS, Handle, container_of, open_container
from stoker.resources.guests.swift_uploads import SwiftUploads, Upload, pauses
from stoker.resources.swift import calls

_SPENT = "spent_until"


class HandleSignals:
    def __init__(self, context: Context, kind: Handle, handle: Copy) -> None:
        self._context, self._kind, self._handle = context, kind, handle
        place = container_of(handle), str(handle.id)
        by_swift = kind.borrows(handle.properties)
        self._in_swift = SwiftUploads(context.cloud, context.clock, context.limits, *place) if by_swift else None
        self._uploads: list[Upload] = []
        self._pauses = pauses()

    async def signals(self) -> list[Signal]:
        """Oldest first, without the failures that have already failed a wait."""
        if self._in_swift:
            try:
                self._uploads = await self._in_swift.uploads()
            except NotFound:
                await open_container(self._context.cloud, self._handle)
        by_id = {signal.id: signal for signal in self._context.guests.signals(self._handle)}
        for upload in self._uploads:
            signal = self._read(upload, by_id)
            by_id.pop(signal.id, None)
            if not (signal.failed and upload.stamp <= self._handle.data.get(_SPENT, 0)):
                by_id[signal.id] = replace(signal, time=upload.time)
        return list(by_id.values())

    async def require_room_for(self, count: int) -> None:
        """Without older versions, each upload would overwrite the one before, and the wait could never end."""
        if self._in_swift and count > 1:
            live = await calls.head(self._context.cloud, container_of(self._handle))
            if live is not None and KEEPS_VERSIONS not in live:
                advice = "Give each guest a handle of its own, or have allow_versioned_writes switched on"
                raise StepFailed(f"this cloud's Swift keeps no versions, so a handle takes only one signal. {advice}")

    def spend_failures(self) -> None:
        notes = {_SPENT: self._uploads[-1].stamp} if self._uploads else {}
        self._context.guests.spend_failures(self._handle, **notes)

    async def wait(self, deadline: float) -> None:
        """Waits until there may be a new signal."""
        until = min(deadline, self._context.clock.now() + next(self._pauses)) if self._in_swift else deadline
        await self._context.guests.wait(self._handle, until)

    def _read(self, upload: Upload, earlier: dict[str, Signal]) -> Signal:
        """Swift has already accepted the upload, so an invalid one cannot be refused, and counts as a failure."""
        number = len(earlier) + 1
        while str(number) in earlier:
            number += 1
        try:
            return self._kind.read_signal(self._handle, upload.parsed(self._context.limits), number)
        except InputError as error:
            return self._kind.read_signal(
                self._handle, {"status": "FAILURE", "reason": error.problems[0].message}, number
            )

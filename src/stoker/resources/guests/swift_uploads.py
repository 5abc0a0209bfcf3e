"""What guests upload to Swift through a temp URL. Swift keeps it, so a wait that is cut short loses nothing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec import Struct

from stoker.cloud import Cloud, Document, Unanswered
from stoker.model.clock import Clock
from stoker.model.errors import InputError, Problem
from stoker.model.limits import Limits
from stoker.resources.base import Properties, StepFailed
from stoker.resources.swift import calls

TRANSPORT = "TEMP_URL_SIGNAL"

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_DIGITS = 5
_CLOCKS_AGREE = 3
"""A smaller difference between the clocks, in seconds, is ignored: a reply gives Swift's time only to the second."""


class Upload(Struct, frozen=True):
    stamp: float
    """When it came, by Swift's clock."""
    time: float
    """When it came, by Stoker's clock."""
    text: str | None
    """None if it is too large to read."""

    def parsed(self, limits: Limits) -> Any:
        """An empty one is null. Raises `InputError`."""
        if self.text is None:
            raise InputError(limits.exceeded("max_signal_bytes", "the signal"))
        try:
            document = json.loads(self.text.removeprefix("\ufeff").strip() or "null")
            json.dumps(document, allow_nan=False, ensure_ascii=False).encode()  # Or it could not be stored or shown.
        except (ValueError, RecursionError):
            raise InputError(Problem("the signal is not valid: it must be JSON")) from None
        level = [document]
        for _ in range(limits.max_yaml_depth):
            holders = (it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list))
            if not (level := [item for holder in holders for item in holder]):
                return document
        raise InputError(limits.exceeded("max_yaml_depth", "the signal"))


class SwiftUploads:
    """Reads the uploads to one object: its current version, and the older ones that its container keeps."""

    def __init__(self, cloud: Cloud, clock: Clock, limits: Limits, container: str, name: str) -> None:
        self._cloud, self._clock, self._limits = cloud, clock, limits
        self._container, self._name = container, name
        self._bodies: dict[str, str] = {}
        self._skew = 0.0
        self._last: list[Upload] = []

    async def uploads(self) -> list[Upload]:
        """Oldest first. While Swift does not answer, the result of the last read. Raises `NotFound`."""
        with suppress(Unanswered):
            rows = [row async for page in calls.pages(self._cloud, self._container) for row in page]
            self._last = await self._read(sorted(dict(self._stamped(rows)).items()))
        return self._last

    async def _read(self, rows: list[tuple[float, Document]]) -> list[Upload]:
        most = self._limits.max_signal_bytes
        if sum(row["bytes"] for _, row in rows if row["bytes"] <= most) > self._limits.max_request_bytes:
            raise StepFailed(str(self._limits.exceeded("max_request_bytes", "the size of the signals together")))
        return [
            Upload(stamp, stamp + self._skew, self._bodies.get(row["hash"]))
            for stamp, row in rows
            if row["bytes"] > most or await self._fetch(row)
        ]

    async def _fetch(self, row: Document) -> bool:
        """False if the object is no longer what was listed. The next listing has it as an older version."""
        if row["hash"] not in self._bodies and (
            reply := await calls.download(self._cloud, self._container, row["name"])
        ):
            self._bodies[calls.etag(reply.headers)] = reply.body or ""
            with suppress(KeyError, ValueError):
                skew = self._clock.now() - parsedate_to_datetime(reply.headers["date"]).timestamp()
                self._skew = skew if abs(skew) > _CLOCKS_AGREE else 0
        return row["hash"] in self._bodies

    def _stamped(self, rows: list[Document]) -> Iterator[tuple[float, Document]]:
        """Swift copies the current version before it writes the next, so two may have one stamp. They are the same."""
        older = f"{len(self._name.encode()):03x}{self._name}/"
        for row in rows:
            if row["name"] == self._name:
                yield round(datetime.fromisoformat(row["last_modified"]).replace(tzinfo=UTC).timestamp(), _DIGITS), row
            elif row["name"].startswith(older):
                with suppress(ValueError):
                    yield round(float(row["name"].removeprefix(older).partition("_")[0]), _DIGITS), row


def needed_service(properties: Properties) -> str | None:
    return calls.SERVICE if properties.get("signal_transport") == TRANSPORT else None


def pauses() -> Iterator[float]:
    """The growing pauses between the polls of a wait."""
    pause = _SHORTEST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.4, _LONGEST_PAUSE)

"""Posts a job's events to its root's event sinks, once they are committed.

It reads them from the store on a thread of its own, so no step waits for Zaqar, and none fails because of it.
"""

import asyncio
import logging
import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from stoker.cloud import Cloud, CloudError, Transport
from stoker.model.errors import InputError
from stoker.model.records import Root, Verb
from stoker.model.requests import Request
from stoker.runner.dependencies import Dependencies
from stoker.runner.sink_messages import posts
from stoker.store import StoreError
from stoker.template.environment import sinks_of
from stoker.template.event_sinks import EventSink

_POSTING = threading.BoundedSemaphore(4)
"""So a Zaqar that hangs takes only a few of the process's threads for calls to the cloud."""
_TURN_SECONDS = 60
_RETRY_SECONDS = 2
_LAST_POSTS_SECONDS = 5

_log = logging.getLogger("stoker")


class SinkSender:
    """One for each job. A post that fails is sent again after the next commit, and once more at the job's end."""

    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._source: tuple[Root, Transport] | None = None
        self._sent: dict[EventSink, int] = {}
        """The number of the last event that each sink has."""
        self._until = math.inf
        self._warned: set[EventSink] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._has_news = False
        self._closed = threading.Event()

    def follow(self, root: Root, served: Sequence[Request]) -> None:
        """Before each round. A create that is rolled back has no input, and keeps the sinks that it had."""
        with suppress(InputError, StoreError):  # The operation reports these, if they matter to it.
            store, request = self._deps.store, served[-1]
            sinks = sinks_of(store.input(root, root.input), self._deps.limits) if root.input else list(self._sent)
            if sinks:
                # A delete revokes the trust before its last event.
                token = request.token or (request.spare_token if request.verb is Verb.DELETE else "")
                self._source = root, self._deps.access.transport(token or root.trust or "")
            with self._lock:
                self._sent = {it: self._sent[it] if it in self._sent else self._start(root, served) for it in sinks}
            self.wake()

    def wake(self) -> None:
        """After each commit."""
        with self._lock:
            self._has_news = True
            if self._sent and self._thread is None:
                with suppress(RuntimeError):  # The system has no thread to spare.
                    (thread := threading.Thread(target=self._run, name="stoker-sinks", daemon=True)).start()
                    self._thread = thread

    def close(self) -> None:
        """The last posts go on after the job, and leave any later events to the next."""
        if self._sent and self._source:
            with suppress(InputError, StoreError):
                self._until = self._newest(self._source[0])
            self._closed.set()
            self.wake()

    def wait_briefly(self) -> None:
        """For a command, whose process is about to end."""
        if thread := self._thread:
            thread.join(_LAST_POSTS_SECONDS)
            if thread.is_alive():
                for sink in self._sent:
                    self._warn(sink, "Zaqar has not answered in time")
                self._until = 0

    def _start(self, root: Root, served: Sequence[Request]) -> int:
        """Just before the requests' first event. So a job that resumes after a crash loses none, and repeats some."""
        since, keys = min(it.time for it in served), {it.key for it in served}
        recent = takewhile(lambda it: it[1].time >= since, self._deps.store.events(root, backwards=True))
        return min((number - 1 for number, event in recent if event.operation in keys), default=self._newest(root))

    def _newest(self, root: Root) -> int:
        return next((number for number, _ in self._deps.store.events(root, backwards=True)), 0)

    def _run(self) -> None:
        while sinks := self._take_news():
            failed = [sink for sink, past in sinks.items() if not self._deliver(sink, past)]
            if failed:
                self._closed.wait(_RETRY_SECONDS)

    def _take_news(self) -> dict[EventSink, int]:
        with self._lock:
            sinks, self._has_news = dict(self._sent) if self._has_news else {}, False
            self._thread = self._thread if sinks else None
            return sinks

    def _deliver(self, sink: EventSink, past: int) -> bool:
        if not _POSTING.acquire(timeout=_TURN_SECONDS):
            self._warn(sink, "Zaqar has not answered earlier posts")
            return False
        try:
            asyncio.run(self._post(sink, past))
        except Exception as error:  # Only Stoker's own errors are sure to hold no secret.
            self._warn(sink, str(error) if isinstance(error, CloudError | InputError) else type(error).__name__)
            return False
        finally:
            _POSTING.release()
        return True

    async def _post(self, sink: EventSink, past: int) -> None:
        assert self._source
        root, transport = self._source
        cloud = Cloud(transport, self._deps.clock, account=root.account)
        for number, messages in posts(self._deps.store, root, sink, past, self._until):
            await cloud.post("messaging", f"/queues/{sink.target}/messages", {"messages": messages})
            with self._lock:
                if sink in self._sent:
                    self._sent[sink] = number

    def _warn(self, sink: EventSink, why: str) -> None:
        if self._source and sink not in self._warned:
            self._warned.add(sink)
            _log.warning("stack %s: the event sink %s may lack events: %s", self._source[0].name, sink.target, why)

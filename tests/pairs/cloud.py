"""A new sandbox with a state of its own, in which one stack is made."""

import asyncio
import json
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from random import Random

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.sandbox import Sandbox
from tests.pairs.contents import contents_of

STACK = "pair"
_IN_MEMORY = Path("/dev/shm")
_LONGEST_SKIPPED = 60


class _Clock:
    """A short sleep takes no time. A long one is an operation's time-out."""

    def __init__(self):
        self._now = time.time()

    def now(self):
        self._now += 0.001
        return self._now

    async def sleep(self, seconds):
        await asyncio.sleep(seconds if seconds > _LONGEST_SKIPPED else 0)
        self._now += seconds


class Cloud:
    def __init__(self, opened):
        folder = tempfile.TemporaryDirectory(dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None)
        self._folder, clock = Path(opened.enter_context(folder)), _Clock()
        self.sandbox = opened.enter_context(closing(Sandbox(now=clock.now, admin=True, seed=1)))
        self.stoker = Stoker(self.sandbox, self._folder / "state.db", clock=clock, random=Random(1))
        opened.enter_context(self.stoker)

    def plan(self, draft):
        top, files = draft.files()
        for name, template in {"top.yaml": top, **files}.items():
            (self._folder / name).write_text(json.dumps(template))
        return self.stoker.plan(STACK, Source(self._folder / "top.yaml"))

    def create(self, draft):
        """Returns the contents, or None if the draft is not valid."""
        try:
            self.stoker.apply(self.plan(draft))
        except (InputError, OperationFailed):
            return None
        # If two resources want one thing, the last may win without an error.
        return None if self.stoker.check(STACK) else self.contents(draft)

    def contents(self, draft):
        ids = {it.path: it.id for it in self.stoker.show(STACK).resources}
        return contents_of(self.sandbox, ids, STACK, json.dumps(draft.resources))

    def writes(self):
        return sum(call.method not in ("GET", "HEAD") for call in self.sandbox.calls)


@contextmanager
def new_cloud():
    with ExitStack() as opened:
        yield Cloud(opened)

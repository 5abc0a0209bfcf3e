"""A cloud with a state of its own, in which one stack is made."""

import asyncio
import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from random import Random

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.cloud import Cloud as Client
from stoker.cloud import SandboxTransport
from stoker.engine.state.world import World
from stoker.model.limits import Limits
from stoker.store import Projects, Store
from tests.pairs.contents import contents_of
from tests.pairs.extras import Equipped
from tests.partial_plans import compare_plans

_IN_MEMORY = Path("/dev/shm")
_LONGEST_SKIPPED = 60
_KEYS = ("secret", "secret_container")
"""What an order generates stays when the order is deleted."""


class Cloud:
    """A subclass has `open_stoker` and `objects`."""

    stack = "pair"
    sandbox = None

    def __init__(self, opened):
        self._opened = opened
        folder = tempfile.TemporaryDirectory(dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None)
        self._folder = Path(opened.enter_context(folder))
        self._state = self._folder / "state.db"
        self.stoker = opened.enter_context(self.open_stoker(self._state))
        self.failure = ""
        """Why `create` gave nothing."""
        self._has_ordered = False

    @classmethod
    @contextmanager
    def new(cls, *arguments):
        with ExitStack() as opened:
            yield cls(opened, *arguments)

    def plan(self, draft, stoker=None):
        top, files = draft.files()
        self._has_ordered |= any(it["type"] == "OS::Barbican::Order" for it in draft.resources.values())
        for name, template in {"top.yaml": top, **files}.items():
            (self._folder / name).write_text(self._text_of(template))
        return (stoker or self.stoker).plan(self.stack, Source(self._folder / "top.yaml"))

    def prepare_for(self, draft):
        """Makes what the draft needs from outside its stack."""
        self._text_of(draft.resources)

    def _text_of(self, template):
        return json.dumps(template)

    def create(self, draft):
        """Returns the contents, or None if the draft is not valid."""
        try:
            self.stoker.apply(self.plan(draft))
        except (InputError, OperationFailed) as error:
            self.failure = str(error)
            return None
        # If two resources want one thing, the last may win without an error.
        self.failure = "; ".join(f"a check finds {it.path} {it.finding}: {it.detail}" for it in self.check())
        return None if self.failure else self.contents(draft)

    def check(self):
        return self.stoker.check(self.stack)

    def destroy(self):
        self.stoker.apply(self.stoker.plan_destroy(self.stack))

    def contents(self, draft):
        ids = {it.path: it.id for it in self.stoker.show(self.stack).resources}
        made = (it for it in self.objects(ids.values()) if it.kind not in _KEYS or it.id[-36:] in str(ids))
        return contents_of(list(made), ids, self.stack, draft)

    def leftovers(self):
        return [it for it in self.objects() if not it.seeded and not (self._has_ordered and it.kind in _KEYS)]

    @contextmanager
    def meddler(self):
        """A second state with the same stack. What is done through that is done behind the first one's back."""
        other = self._folder / "other.db"
        with closing(sqlite3.connect(self._state)) as source, closing(sqlite3.connect(other)) as target:
            source.backup(target)
        shutil.copy(f"{self._state}.key", f"{other}.key")
        with self.open_stoker(other) as stoker:
            yield stoker


class SandboxCloud(Cloud):
    def __init__(self, opened):
        self._clock = _Clock()
        self.sandbox = opened.enter_context(closing(Equipped(now=self._clock.now, admin=True, seed=1)))
        super().__init__(opened)

    def open_stoker(self, state):
        return Stoker(self.sandbox, state, clock=self._clock, random=Random(state.name))

    def objects(self, ids=()):
        return self.sandbox.objects()

    def differences_of_partial_plans(self, random):
        def new_world(root):
            cloud = Client(SandboxTransport(lambda: self.sandbox, self._clock), self._clock, account=root.account)
            return World(cloud, self._clock, random, Limits())

        with closing(Store(self._state, Path(f"{self._state}.key"))) as store:
            [root] = store.named(Projects.ALL, self.stack)
            found = [asyncio.run(compare_plans(store, root, new_world, random, {})) for _ in range(3)]
        return [f"{it.kind}: {it.difference}" for it in found if it.difference]

    def _text_of(self, template):
        return self.sandbox.with_saved_ids(json.dumps(template))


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

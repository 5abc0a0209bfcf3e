"""The stack that a caller has named, and the way in which a request on it is committed."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from msgspec import Struct, field

from stoker.engine.events import stack_event
from stoker.model.callers import Caller
from stoker.model.ids import new_id
from stoker.model.records import Outline, Progress, Root, Verb
from stoker.model.requests import Request
from stoker.service.hosted.access import Authority, to_act, withdraw
from stoker.service.hosted.admission import alive
from stoker.service.hosted.context import HostContext
from stoker.service.hosted.definition import StackDefinition
from stoker.service.hosted.trees import TreeView, head
from stoker.store import Batch, CommitUnanswered, Transaction


class Desk(Struct, frozen=True):
    """A stack as it is within the transaction that changes it."""

    context: HostContext
    rows: Transaction
    view: TreeView
    outline: Outline
    authority: Authority
    batch: Batch = field(default_factory=Batch)

    @property
    def requests(self) -> list[Request]:
        return list(self.view.ledger.requests.values())

    def submit(self, verb: Verb, **fields: Any) -> Request:
        """The stack shows the request as in progress from this commit on."""
        means = self.context.means
        request = Request(
            key=new_id(means.random),
            serial=self.rows.next_serial(),
            stack=self.outline.key,
            path=self.outline.path,
            verb=verb,
            time=means.clock.now(),
            token=self.authority.token,
            trust=self.authority.new_trust,
            **{"terms": self.view.info(self.outline).terms, **fields},
        )
        self.batch.put(request)
        self.context.enqueue(self.rows, self.view.root)
        if not request.cancels and verb is not Verb.DISCARD:
            self.batch.events.append(stack_event(request.time, request.stack, verb, Progress.IN_PROGRESS))
        return request


@contextmanager
def open_desk(context: HostContext, root: Root, stack: str, authority: Authority) -> Iterator[Desk]:
    with context.means.store.writing(root) as rows:
        view = head(rows, stack)
        yield (desk := Desk(context, rows, view, alive(view, stack), authority))
        if desk.batch:
            rows.write(desk.batch)
    if desk.batch:
        context.wake(view.root)


class Target(Struct):
    context: HostContext
    caller: Caller
    root: Root
    """Only its id and project can be relied on."""
    stack: str
    _has_submitted: bool = False

    def head(self) -> TreeView:
        return self.context.trees.head(self.root, self.stack)

    def whole(self) -> TreeView:
        return self.context.trees.whole(self.root)

    def definition(self, view: TreeView, outline: Outline) -> StackDefinition:
        return StackDefinition(self.context, view, outline)

    @asynccontextmanager
    async def authorised(self, *, brings_input: bool = False) -> AsyncIterator[Authority]:
        """A trust that is made for a request which is then not submitted is deleted again."""
        view, identity = self.head(), self.context.means.identity
        alive(view, self.stack)
        with self.context.evaluating():
            authority = await to_act(identity, self.caller, view.root, brings_input=brings_input)
            self._has_submitted = False
            try:
                yield authority
            except CommitUnanswered:
                self._has_submitted = True
                raise
            finally:
                if not self._has_submitted:
                    await withdraw(identity, authority)

    @contextmanager
    def desk(self, authority: Authority) -> Iterator[Desk]:
        with open_desk(self.context, self.root, self.stack, authority) as desk:
            yield desk
        self._has_submitted = bool(desk.batch)

    @asynccontextmanager
    async def asking(self, *, brings_input: bool = False) -> AsyncIterator[Desk]:
        """For a request that needs no plan before it is answered."""
        async with self.authorised(brings_input=brings_input) as authority:
            with self.desk(authority) as desk:
                yield desk

"""The stack that a caller has named, and the way in which a request on it is committed."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from msgspec import Struct, field

from stoker.engine.state.events import stack_event
from stoker.model.callers import Caller
from stoker.model.ids import new_id
from stoker.model.records import Outline, Progress, Root, Verb
from stoker.model.requests import Request
from stoker.runner.admission import Work, admit
from stoker.service.common.find_stack import head
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import StackDefinition
from stoker.service.server.core.policy import Authority, to_act, withdraw
from stoker.service.server.core.tree_cache import TreeView
from stoker.store import Batch, CommitUnanswered, Transaction


class RequestTransaction(Struct, frozen=True):
    """A stack as it is within the transaction that changes it."""

    context: ServerContext
    rows: Transaction
    view: TreeView
    outline: Outline
    authority: Authority
    user: str = ""
    batch: Batch = field(default_factory=Batch)

    @property
    def requests(self) -> list[Request]:
        return list(self.view.ledger.requests.values())

    def admit(self, work: Work) -> None:
        admit(self.view.statuses, work, self.outline)

    def submit(self, verb: Verb, **fields: Any) -> Request:
        """The stack shows the request as in progress from this commit on."""
        deps = self.context.deps
        request = Request(
            key=new_id(deps.random),
            serial=self.rows.next_serial(),
            stack=self.outline.key,
            path=self.outline.path,
            verb=verb,
            time=deps.clock.now(),
            user=self.user,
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
def request_transaction(
    context: ServerContext, root: Root, stack: str, authority: Authority, user: str = ""
) -> Iterator[RequestTransaction]:
    with context.deps.store.writing(root) as rows:
        view = context.trees.view(head(rows, stack))
        yield (transaction := RequestTransaction(context, rows, view, view.living(stack), authority, user))
        if transaction.batch:
            rows.write(transaction.batch)
    if transaction.batch:
        context.wake(view.root)


class NamedStack(Struct):
    context: ServerContext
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
        view, identity = self.head(), self.context.identity
        view.living(self.stack)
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
    def transaction(self, authority: Authority) -> Iterator[RequestTransaction]:
        with request_transaction(self.context, self.root, self.stack, authority, self.caller.user_name) as transaction:
            yield transaction
        self._has_submitted = bool(transaction.batch)

    @asynccontextmanager
    async def asking(self, *, brings_input: bool = False) -> AsyncIterator[RequestTransaction]:
        """For a request that needs no plan before it is answered."""
        async with self.authorised(brings_input=brings_input) as authority:
            with self.transaction(authority) as transaction:
                yield transaction

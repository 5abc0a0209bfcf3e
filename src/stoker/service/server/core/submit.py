"""The stack that an API call names, and the transaction that stores a request for it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from stoker.engine.state.events import stack_event
from stoker.model.callers import Caller
from stoker.model.history import REQUEST_ID, HistoryEntry
from stoker.model.ids import new_id
from stoker.model.records import Copy, Outline, Progress, Root, Verb
from stoker.model.requests import Request
from stoker.runner.admission import Work, admit
from stoker.service.common.find_stack import load_ancestry
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import StackDefinition
from stoker.service.server.core.policy import STACKS_TRUST, Authority, authority_to_act, revoke_new_trust
from stoker.service.server.core.tree_cache import TreeView
from stoker.store import Batch, CommitUnanswered, Transaction

_WITH_INPUT = (Verb.CREATE, Verb.ADOPT, Verb.UPDATE, Verb.RESTORE)
_WITH_SPARE_TOKEN = (Verb.CREATE, Verb.UPDATE, Verb.RESTORE, Verb.DELETE)


class RequestTransaction(Struct, frozen=True):
    """A stack as it is within the transaction that changes it."""

    context: ServerContext
    rows: Transaction
    view: TreeView
    outline: Outline
    authority: Authority
    caller: Caller | None = None
    batch: Batch = field(default_factory=Batch)
    growths: dict[str, int] = {}
    """By a request's key: how many resources it is expected to add. Its job counts again."""

    @property
    def requests(self) -> list[Request]:
        return list(self.view.ledger.requests.values())

    def admit(self, work: Work) -> None:
        admit(self.view.statuses, work, self.outline)

    def new_entry(self, verb: str, path: str) -> HistoryEntry:
        deps, caller = self.context.deps, self.caller
        return HistoryEntry(
            id=new_id(deps.random),
            time=deps.clock.now(),
            verb=verb,
            user=caller.user_name if caller else "",
            cloud_user=caller.user if caller else "",
            request_id=REQUEST_ID.get(),
            path=path,
            input=self.view.root.input,
        )

    def write(self) -> None:
        """Raises if the request's growth is past a limit."""
        self.rows.write(self.batch)
        deps = self.context.deps
        for request, growth in self.growths.items():
            if growth > 0 and deps.project_limits.counts_resources:
                size = self.rows.count(Copy) + growth
                deps.project_limits.reserve(deps.store, self.rows, self.view.root, request, size)

    def submit(
        self, verb: Verb, *, recorded_as: str = "", message: str = "", growth: int = 0, **fields: Any
    ) -> Request:
        """From this commit on the stack shows the request as in progress, though no job may have taken it yet."""
        entry = self.new_entry(recorded_as or verb, self.outline.path)
        if self.caller and verb in _WITH_INPUT:
            fields["forbidden_types"] = tuple(sorted(self.context.policy.forbidden_types(self.caller) or ()))
        request = Request(
            key=entry.id,
            entry=replace(entry, input=fields.get("input") or entry.input, message=message),
            serial=self.rows.next_serial(),
            stack=self.outline.key,
            path=self.outline.path,
            verb=verb,
            time=entry.time,
            user=entry.user,
            token=self.authority.token,
            spare_token=self.authority.spare_token if verb in _WITH_SPARE_TOKEN else "",
            trust=self.authority.new_trust,
            **{"terms": self.view.info(self.outline).terms, **fields},
        )
        self.batch.put(request)
        self.growths[request.key] = growth
        self.context.enqueue(self.rows, self.view.root)
        if not request.cancels and verb is not Verb.DISCARD:
            started = stack_event(request.time, request.stack, verb, Progress.IN_PROGRESS)
            self.batch.events.append(replace(started, operation=request.key))
        return request


@contextmanager
def request_transaction(
    context: ServerContext, root: Root, stack: str, authority: Authority = STACKS_TRUST, caller: Caller | None = None
) -> Iterator[RequestTransaction]:
    with context.deps.store.writing(root) as rows:
        view = context.trees.view(load_ancestry(rows, stack))
        yield (transaction := RequestTransaction(context, rows, view, view.existing(stack), authority, caller))
        if transaction.batch:
            transaction.write()
    if transaction.batch:
        context.wake(view.root)


class NamedStack:
    """The root or nested stack that an API call is about, as it was when the call began."""

    def __init__(self, context: ServerContext, caller: Caller, view: TreeView, outline: Outline) -> None:
        self.context = context
        self.caller = caller
        self.view = view
        """It has this stack's status and input, but no resources."""
        self.outline = outline
        self.root, self.id, self.address = view.root, outline.key, view.address(outline)
        self.definition = StackDefinition(context, view, outline)
        self._has_submitted = False

    def reload(self) -> "NamedStack":
        """The stack as it is now. Raises `Missing` if it is deleted."""
        view = self.context.trees.one_stack(self.root, self.id)
        return NamedStack(self.context, self.caller, view, view.existing(self.id))

    def records(self) -> AbstractContextManager[TreeView]:
        """The tree, of which only what the block looks up is read."""
        return self.context.trees.on_demand(self.root)

    def full_tree(self) -> TreeView:
        return self.context.trees.full_tree(self.root)

    @asynccontextmanager
    async def authorised(self, *, brings_input: bool = False) -> AsyncIterator[Authority]:
        """Chooses a request's token or trust. A new trust is deleted again if the request is not stored."""
        root, identity = self.reload().root, self.context.identity
        with self.context.request_scope():
            authority = await authority_to_act(identity, self.caller, root, brings_input=brings_input)
            self._has_submitted = False
            try:
                yield authority
            except CommitUnanswered:
                self._has_submitted = True  # The request may be stored, and need its trust.
                raise
            finally:
                if not self._has_submitted:
                    await revoke_new_trust(identity, authority)

    @contextmanager
    def transaction(self, authority: Authority = STACKS_TRUST) -> Iterator[RequestTransaction]:
        with request_transaction(self.context, self.root, self.id, authority, self.caller) as transaction:
            yield transaction
        self._has_submitted = bool(transaction.batch)

    @asynccontextmanager
    async def new_request(self, *, brings_input: bool = False) -> AsyncIterator[RequestTransaction]:
        """For a request that needs no plan before it is answered."""
        async with self.authorised(brings_input=brings_input) as authority:
            with self.transaction(authority) as transaction:
                yield transaction

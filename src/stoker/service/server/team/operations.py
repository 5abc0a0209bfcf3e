"""The use cases that only a server has: it applies a plan in a job, which its caller follows."""

import hashlib
from collections.abc import Mapping
from itertools import islice
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from stoker.engine.plan.within_plan import approval_of
from stoker.engine.state.events import repeats_a_holder
from stoker.engine.state.options import Options
from stoker.model.errors import Failure, InputError, Problem, Stop
from stoker.model.history import HistoryEntry
from stoker.model.ids import new_id
from stoker.model.records import Progress, Root, Terms, Verb
from stoker.model.refusals import Busy, Missing
from stoker.model.requests import Cancellation, Request
from stoker.runner.admission import Work
from stoker.runner.command import check_terms, stale_plan
from stoker.service.command import saved_plans
from stoker.service.command.operations import check_guests_can_be_played
from stoker.service.command.plan_apply import Choices, plan_apply
from stoker.service.command.remote.shapes import Accepted, Ending, News
from stoker.service.common.planning import LoadedStack
from stoker.service.server.core.audit import note_stack
from stoker.service.server.team.tickets import Ticket, unsealed
from stoker.service.server.team.workspace import CallerWorkspace
from stoker.service.server.write.update import refuse_webhooks
from stoker.store import Batch, Store

_MOST_EVENTS = 5000
_RECENT_OPERATIONS = 10, 1000
"""How far back an operation is looked for: at first, and at the most."""


async def apply(
    workspace: CallerWorkspace,
    ticket: str,
    *,
    rollback: bool = False,
    timeout: float = 3600,
    message: str = "",
    play_guests: Mapping[str, Mapping[str, Any]] | None = None,
    idempotency_key: str = "",
) -> Accepted:
    """Begins to carry out the plan that came with this ticket, unless its stack has changed since.

    A call that is repeated with the same ticket and `idempotency_key` gives the operation that the first has begun.
    """
    opened = unsealed(workspace.store, workspace.caller, ticket)
    opened = replace(opened, choices=replace(opened.choices, guests=play_guests))
    key = _operation_id(ticket, idempotency_key) if idempotency_key else new_id(workspace.context.deps.random)
    try:
        return await _begin(workspace, opened, key, Terms(timeout_minutes=timeout / 60, rollback=rollback), message)
    except Busy:
        if not _has_begun(workspace, opened.root.id, key):
            raise
        return Accepted(opened.root.id, key, 0)


async def _begin(workspace: CallerWorkspace, ticket: Ticket, key: str, terms: Terms, message: str) -> Accepted:
    stack = await _as_planned(workspace, ticket, in_part=True)
    root, agreement = stack.ledger.root, ticket.agreement
    rule = "stacks:delete" if agreement.verb is Verb.DELETE else "stacks:update" if root.epoch else "stacks:create"
    note_stack(root)
    workspace.require(rule)
    check_terms(agreement, root, terms, message)
    if ticket.choices.guests is not None:
        check_guests_can_be_played(workspace)
    elif ticket.needs_address and not workspace.context.settings.public_url:
        raise InputError(Problem("guests must call back, and have no address", hint="The server needs --public-url."))
    after = _last_event(workspace, root)
    async with workspace.authorised(root, agreement.wanted) as authority:
        refuse_webhooks(ticket.webhooks, root, authority)
        workspace.runner.submit(stack.ledger, ticket, terms, message, authority, key)
    return Accepted(root.id, key, after)


def follow(workspace: CallerWorkspace, stack: str, operation: str, after: int = 0) -> News:
    """An operation's events after the one of this number, and how it has ended if it has."""
    root = _root(workspace, stack)
    ending = ending_of(workspace.store, root, operation)  # Before the events, since the last is stored when it ends.
    found = list(islice(workspace.store.events(root, past=after), _MOST_EVENTS))
    own = tuple(it for _, it in found if it.operation == operation and not repeats_a_holder(it, root.id))
    has_more = len(found) == _MOST_EVENTS
    return News(own, found[-1][0] if found else after, None if has_more else ending, has_more)


def ending_of(store: Store, root: Root, operation: str) -> Ending | None:
    """None while it runs."""
    with store.reading(root) as rows:
        if rows.tally(Request, key=operation)[0]:  # It is not decoded, since it lists every change of its plan.
            return None
        recent = (it for most in _RECENT_OPERATIONS for it in rows.history.latest(most))
        if entry := next((it for it in recent if it.id == operation), None):
            return _ending(entry)
    raise Missing(f"the stack {root.name} has no such operation")


def interrupt(workspace: CallerWorkspace, stack: str, operation: str) -> None:
    """Stops an operation as Ctrl-C stops a command's own: what is done stays. It may have ended already."""
    root = _root(workspace, stack)
    with workspace.store.writing(root) as rows:
        if (request := rows.record(Request, operation)) and request.choices:
            order = Cancellation(request.key, request.verb, workspace.runner.user, interrupts=True)
            rows.write(Batch(records={(Cancellation, order.key): order}))
    workspace.runner.wake(root)


async def save(workspace: CallerWorkspace, ticket: str) -> dict[str, Any]:
    """The plan that came with this ticket, as the contents of a saved plan's file."""
    opened = unsealed(workspace.store, workspace.caller, ticket)
    stack, agreed, chosen = await _as_planned(workspace, opened), opened.agreement, opened.choices
    if agreed.work is not Work.APPLY or agreed.wanted is None:
        raise saved_plans.not_an_apply()
    options = Options(
        delete_first=frozenset(chosen.delete_first),
        refresh_names=chosen.refresh_names,
        max_disruption=chosen.max_disruption,
        keep_old=agreed.keep_old,
        revision=agreed.revision,
    )
    choices = Choices(agreed.checked is not None, agreed.moves, agreed.selection)
    plan = await plan_apply(stack, agreed.wanted, workspace.restricted(options), choices)
    if approval_of(plan.operation.plan) != opened.approval:
        raise stale_plan(stack.ledger.root)
    operation = replace(plan.operation, moves_done=agreed.moves_done)
    return await saved_plans.document_of(workspace, replace(plan, operation=operation))


async def _as_planned(workspace: CallerWorkspace, ticket: Ticket, *, in_part: bool = False) -> LoadedStack:
    planned_on = ticket.root
    if not (root := workspace.stacks.holding(planned_on.id) if planned_on.epoch else planned_on):
        raise stale_plan(planned_on)
    stack = await workspace.open(root, in_part=in_part)
    if stack.is_busy:
        stack.admit(ticket.agreement.work)
    if (stack.ledger.root.epoch, tuple(sorted(stack.ledger.requests))) != (planned_on.epoch, ticket.requests):
        raise stale_plan(root)
    return stack


def _operation_id(ticket: str, idempotency_key: str) -> str:
    """No ticket is like another, so a caller cannot choose it."""
    return str(UUID(bytes=hashlib.sha256(f"{ticket} {idempotency_key}".encode()).digest()[:16], version=4))


def _has_begun(workspace: CallerWorkspace, stack: str, operation: str) -> bool:
    try:
        ending_of(workspace.store, _root(workspace, stack), operation)
    except Missing:
        return False
    return True


def _root(workspace: CallerWorkspace, stack: str) -> Root:
    return workspace.stacks.holding(stack) or workspace.stacks.find(stack)


def _last_event(workspace: CallerWorkspace, root: Root) -> int:
    return next(workspace.store.events(root, backwards=True), (0,))[0] if root.epoch else 0


def _ending(entry: HistoryEntry) -> Ending:
    rolled_back = entry.status == f"{Verb.ROLLBACK}_{Progress.COMPLETE}"
    has_failed = rolled_back or entry.status.endswith(Progress.FAILED)
    failures = entry.failures or (Failure("", entry.reason),) * has_failed
    if entry.reason == Stop.SUPERSEDED:  # Also in its rollback.
        failures = *entry.failures, Stop.SUPERSEDED.at("")
    return Ending(entry.status, failures, rolled_back)

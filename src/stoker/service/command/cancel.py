"""Stops the operations that other processes run on a stack: a command's, or a server's."""

from collections.abc import Sequence

from msgspec.structs import replace

from stoker.engine.plan.guards import no_way_back
from stoker.model.errors import InputError, Problem
from stoker.model.records import Root, Verb
from stoker.model.requests import Cancellation, Request
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import load_for_list, statuses_of
from stoker.service.common.views import StackSummary, summary_of
from stoker.store import Batch

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 5
"""How long it waits while no process works on the stack. A server that starts later finds the order."""


async def cancel(workspace: Workspace, name: str, *, rollback: bool = False) -> StackSummary:
    """Stops the operations that run on a stack. It returns when they have ended, with any rollback."""
    if rollback:
        workspace.require("actions:cancel_update")
    store, root = workspace.store, workspace.stacks.find(name)
    statuses = statuses_of(workspace.locks, load_for_list(store, root))
    if not (running := statuses.requests):
        raise InputError(Problem(f"no operation is running on {root.name}", hint=statuses.of_tree().reason))
    for request in running if rollback else ():
        _check_rollback(statuses.ledger.root, request)
    entry, batch = workspace.runner.new_entry("CANCEL", root.input), Batch()
    orders = [Cancellation(it.key, it.verb, entry.user, rollback) for it in running]
    for order in orders:
        batch.put(order)
    batch.record(replace(entry, message="with a rollback" * rollback))
    with store.writing(root) as rows:
        rows.write(batch)
    workspace.runner.wake(root)
    if await _have_ended(workspace, root, orders):
        with store.writing(root) as rows:  # One may have ended by itself, before it saw the order.
            rows.write(Batch(records={(Cancellation, it.key): None for it in orders}))
    return summary_of(statuses_of(workspace.locks, load_for_list(store, root)))


def _check_rollback(root: Root, request: Request) -> None:
    hint = "Cancel it without a rollback, which keeps what it has done."
    if request.verb not in (Verb.CREATE, Verb.UPDATE) or request.heals or request.resizes or request.scaling:
        raise InputError(Problem("only a create or an update can be rolled back", hint=hint))
    if root.rearranged:
        raise InputError(replace(no_way_back(root), hint=hint))
    if request.verb is Verb.UPDATE and not (request.path or root.settled_input):
        raise InputError(Problem(f"{root.name} has never been complete, so there is nothing to go back to", hint=hint))


async def _have_ended(workspace: Workspace, root: Root, orders: Sequence[Cancellation]) -> bool:
    clock = workspace.clock
    last_at_work = clock.now()
    while any(it.key in load_for_list(workspace.store, root).requests for it in orders):
        if workspace.locks.is_locked(root):
            last_at_work = clock.now()
        elif clock.now() > last_at_work + _PATIENCE_SECONDS:
            return False
        await clock.sleep(_POLL_SECONDS)
    return True

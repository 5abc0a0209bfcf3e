"""The requests that bring no input: delete, abandon, cancel, the actions and snapshots."""

from stoker.engine.actions.snapshots import undone_move
from stoker.engine.plan.guards import no_way_back
from stoker.model.errors import InputError, Problem
from stoker.model.ids import new_id
from stoker.model.records import Progress, Verb
from stoker.model.refusals import NotSupported
from stoker.model.requests import Snapshot
from stoker.runner.admission import Work, in_progress
from stoker.service.server.core.shapes import ExportedStack, SnapshotInfo
from stoker.service.server.core.submit import NamedStack, RequestTransaction
from stoker.service.server.read.export import describe_snapshot, export_stack, missing_snapshot

_MOST_SNAPSHOTS = 32


async def act(stack: NamedStack, verb: Verb) -> None:
    async with stack.new_request() as transaction:
        transaction.admit(Work[verb])
        transaction.submit(verb)


async def check(stack: NamedStack) -> None:
    await act(stack, Verb.CHECK)


async def delete(stack: NamedStack) -> None:
    async with stack.new_request() as transaction:
        if not transaction.view.statuses.is_being_deleted(stack.id):
            transaction.admit(Work.DELETE)
            transaction.submit(Verb.DELETE)


async def abandon(stack: NamedStack) -> ExportedStack:
    """No other operation may be running, or the export could miss an object that it makes."""
    stack.context.require_abandon("Stack Abandon")
    async with stack.new_request() as transaction:
        transaction.admit(Work.ABANDON)
        transaction.submit(Verb.DELETE, recorded_as="ABANDON", abandons=True)
        return export_stack(stack)


async def cancel(stack: NamedStack, *, rollback: bool) -> None:
    async with stack.new_request() as transaction:
        root, status = transaction.view.root, transaction.view.statuses.of_stack(stack.id)
        cancellable = (Verb.UPDATE,) if rollback else (Verb.UPDATE, Verb.CREATE)
        if status.verb not in cancellable or status.progress is not Progress.IN_PROGRESS:
            raise NotSupported(f"Cancelling update when stack is {status} is not supported.")
        transaction.admit(Work.CANCEL)
        if not any(request.stack == stack.id for request in transaction.requests):
            raise NotSupported("this update is not the stack's own", "Cancel it where it was asked for.")
        if rollback and root.has_left_settled:
            raise NotSupported(no_way_back(root).message, "Cancel it without a rollback.")
        if not rollback:
            transaction.submit(status.verb, recorded_as="CANCEL", cancels=True)
        elif transaction.outline.parent or root.settled_input:
            transaction.submit(Verb.ROLLBACK, input=None if transaction.outline.parent else root.settled_input)
        else:
            hint = "Cancel it without a rollback, which keeps what it has made."
            raise NotSupported("the stack has never been complete, so there is nothing to go back to", hint)


async def take_snapshot(stack: NamedStack, name: str | None) -> SnapshotInfo:
    async with stack.new_request() as transaction:
        transaction.admit(Work.SNAPSHOT)
        root, key = transaction.view.root, new_id(stack.context.deps.random)
        if transaction.outline.parent or not root.input:
            raise NotSupported("a snapshot is supported only for a root stack that has a template")
        if len(transaction.rows.records(Snapshot)) >= _MOST_SNAPSHOTS:
            raise InputError(
                Problem(
                    f"a stack may have at most {_MOST_SNAPSHOTS} snapshots",
                    hint="Delete one whose data you no longer need.",
                )
            )
        request = transaction.submit(Verb.SNAPSHOT, snapshot=key)
        transaction.batch.put(snapshot := Snapshot(key=key, name=name, input=root.input, created=request.time))
    return describe_snapshot(stack.context, transaction.view, transaction.outline, snapshot)


async def delete_snapshot(stack: NamedStack, key: str) -> None:
    async with stack.new_request() as transaction:
        if _snapshot(transaction, key).progress is Progress.IN_PROGRESS:
            raise NotSupported("Deleting in-progress snapshot is not supported.")
        for request in transaction.requests:
            if request.snapshot == key and request.verb is Verb.RESTORE:
                raise in_progress(transaction.view.root, transaction.outline.name, request)
        transaction.submit(Verb.DISCARD, snapshot=key)


async def restore(stack: NamedStack, key: str) -> None:
    async with stack.new_request(brings_input=True) as transaction:
        snapshot = _snapshot(transaction, key)
        is_being_deleted = any(
            request.snapshot == key and request.verb is Verb.DISCARD for request in transaction.requests
        )
        if snapshot.progress is not Progress.COMPLETE or is_being_deleted:
            raise NotSupported("Restoring incomplete snapshot is not supported.")
        transaction.admit(Work.RESTORE)
        if snapshot.arrived and (problem := undone_move(stack.full_tree().ledger, snapshot)):
            raise InputError(problem)
        transaction.submit(Verb.RESTORE, input=snapshot.input, snapshot=key)


def _snapshot(transaction: RequestTransaction, key: str) -> Snapshot:
    if transaction.outline.parent is None and (snapshot := transaction.rows.record(Snapshot, key)):
        return snapshot
    raise missing_snapshot(key)

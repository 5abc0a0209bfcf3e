"""The requests that bring no input: delete, abandon, cancel, the actions and snapshots."""

from collections.abc import Mapping
from typing import Any

from stoker.engine.guards import outdated_template
from stoker.engine.snapshots import undone_move
from stoker.model.errors import InputError, Problem
from stoker.model.ids import new_id
from stoker.model.records import Progress, Verb
from stoker.model.requests import Snapshot
from stoker.service.hosted.admission import admit, alive, busy, refuse_protected
from stoker.service.hosted.errors import Missing, NotSupported
from stoker.service.hosted.exports import describe_snapshot, export
from stoker.service.hosted.target import Desk, Target
from stoker.service.hosted.views import SnapshotInfo

_MOST_SNAPSHOTS = 32


async def act(target: Target, verb: Verb) -> None:
    async with target.asking() as desk:
        admit(desk.view, desk.outline, verb)
        desk.submit(verb)


async def delete(target: Target) -> None:
    async with target.asking() as desk:
        if not desk.view.statuses.is_going(target.stack):
            admit(desk.view, desk.outline, Verb.DELETE)
            refuse_protected(desk.view, desk.outline, "this would delete it")
            desk.submit(Verb.DELETE)


async def abandon(target: Target) -> Mapping[str, Any]:
    """Nothing may be under way, or the document could miss an object."""
    target.context.allow_abandon("Stack Abandon")
    async with target.asking() as desk:
        admit(desk.view, desk.outline, Verb.DELETE, alone=True)
        desk.submit(Verb.DELETE, abandons=True)
        whole = target.whole()
        return export(target.context, whole, alive(whole, target.stack))


async def cancel(target: Target, *, rollback: bool) -> None:
    async with target.asking() as desk:
        root, status = desk.view.root, desk.view.statuses.of_stack(desk.outline)[0]
        cancellable = (Verb.UPDATE,) if rollback else (Verb.UPDATE, Verb.CREATE)
        if status.verb not in cancellable or status.progress is not Progress.IN_PROGRESS:
            raise NotSupported(f"Cancelling update when stack is {status} is not supported.")
        if not any(request.stack == target.stack for request in desk.requests):
            raise NotSupported("this update is not the stack's own", "Cancel it where it was asked for.")
        if not rollback:
            desk.submit(status.verb, cancels=True)
        elif desk.outline.parent or root.settled_input:
            desk.submit(Verb.ROLLBACK, input=None if desk.outline.parent else root.settled_input)
        else:
            hint = "Cancel it without a rollback, which keeps what it has made."
            raise NotSupported("the stack has never been complete, so there is nothing to go back to", hint)


async def take_snapshot(target: Target, name: str | None) -> SnapshotInfo:
    async with target.asking() as desk:
        admit(desk.view, desk.outline, Verb.SNAPSHOT)
        root, key = desk.view.root, new_id(target.context.means.random)
        if desk.outline.parent or not root.input:
            raise NotSupported("a snapshot is supported only for a root stack that has a template")
        if len(desk.rows.records(Snapshot)) >= _MOST_SNAPSHOTS:
            raise InputError(
                Problem(
                    f"a stack may have at most {_MOST_SNAPSHOTS} snapshots",
                    hint="Delete one whose data you no longer need.",
                )
            )
        request = desk.submit(Verb.SNAPSHOT, snapshot=key)
        desk.batch.put(snapshot := Snapshot(key=key, name=name, input=root.input, created=request.time))
    return describe_snapshot(target.context, desk.view, desk.outline, snapshot)


async def delete_snapshot(target: Target, key: str) -> None:
    async with target.asking() as desk:
        if _snapshot(desk, key).progress is Progress.IN_PROGRESS:
            raise NotSupported("Deleting in-progress snapshot is not supported.")
        if any(request.snapshot == key and request.verb is Verb.RESTORE for request in desk.requests):
            raise busy(desk.outline.name, Verb.RESTORE)
        desk.submit(Verb.DISCARD, snapshot=key)


async def restore(target: Target, key: str) -> None:
    async with target.asking(brings_input=True) as desk:
        snapshot = _snapshot(desk, key)
        is_going = any(request.snapshot == key and request.verb is Verb.DISCARD for request in desk.requests)
        if snapshot.progress is not Progress.COMPLETE or is_going:
            raise NotSupported("Restoring incomplete snapshot is not supported.")
        admit(desk.view, desk.outline, Verb.RESTORE)
        refuse_protected(desk.view, desk.outline, "a restore could wipe it")
        if desk.view.root.rearranged:
            raise InputError(outdated_template(desk.view.root, "and a restore would undo that"))
        if snapshot.arrived and (problem := undone_move(target.whole().ledger, snapshot)):
            raise InputError(problem)
        desk.submit(Verb.RESTORE, input=snapshot.input, snapshot=key)


def missing_snapshot(key: str) -> Missing:
    return Missing(f"The Snapshot ({key}) could not be found.")


def _snapshot(desk: Desk, key: str) -> Snapshot:
    if desk.outline.parent is None and (snapshot := desk.rows.record(Snapshot, key)):
        return snapshot
    raise missing_snapshot(key)

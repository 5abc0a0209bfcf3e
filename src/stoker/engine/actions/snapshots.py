"""Saves the data of a whole tree, puts it back, and deletes it."""

from collections.abc import Mapping
from typing import Any

from msgspec import convert, to_builtins
from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.actions.stack_actions import Actions
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.errors import Failure, Problem
from stoker.model.masking import shown_id
from stoker.model.paths import lineage
from stoker.model.records import Copy, Progress, Verb
from stoker.model.requests import Snapshot
from stoker.model.sites import HOME, Site
from stoker.resources.base import StepFailed
from stoker.resources.holder_notes import ChildNotes, data_with, notes_of
from stoker.resources.registry import find_type, is_holder, kind_of


async def take(actions: Actions, ledger: Ledger, key: str) -> list[Failure]:
    """The tokens are committed first, so that whatever comes of it can be found and deleted."""
    resources = {path: _entry(copy, key) for path, copy in actions.copies.items()}
    ledger.put(replace(ledger.snapshots[key], resources=resources, edits=tuple(ledger.edits.values())))
    await ledger.journal.commit()
    saved: dict[str, Mapping[str, Any]] = {}

    async def save(context: CopyContext) -> None:
        path = context.copy.path
        saved[path] = await kind_of(context.copy).snapshot(context, resources[path]["token"])

    failures = await actions.perform(Verb.SNAPSHOT, save)
    resources = {path: {**entry, "saved": saved.get(path, {})} for path, entry in resources.items()}
    ledger.put(replace(ledger.snapshots[key], resources=resources))
    return failures


def recall_members(ledger: Ledger, snapshot: Snapshot) -> None:
    """A group goes back to the members that it had, not just to their number."""
    for path, copy in shown_copies(ledger).items():
        entry = snapshot.resources.get(path, {})
        if "child" in entry and entry["kind"] == copy.kind:
            ledger.amend(copy.key, data=data_with(copy, child=ChildNotes.from_stored(entry["child"])))


def undone_move(ledger: Ledger, snapshot: Snapshot) -> Problem | None:
    """A restore would delete or overwrite what was moved or adopted since, of which the snapshot may have no copy."""
    arrived = frozenset(snapshot.arrived)
    for path, copy in shown_copies(ledger).items() if arrived else ():
        if not arrived.isdisjoint(lineage(path)) and snapshot.resources.get(path, {}).get("id") != shown_id(copy):
            message = f"{path} was moved or adopted since this snapshot, and a restore would delete or overwrite it"
            return Problem(message, hint="Move it back, or release it, and apply that first.")
    return None


def overwritten_by(ledger: Ledger, snapshot: Snapshot) -> set[str]:
    """The keys of the copies whose data the user gives up by asking to restore this snapshot."""
    return {copy.key for path, copy in shown_copies(ledger).items() if snapshot.resources.get(path, {}).get("saved")}


async def restore(actions: Actions, snapshot: Snapshot) -> list[Failure]:
    """For a tree that has the snapshot's definition again."""

    async def put_back(context: CopyContext) -> None:
        entry = snapshot.resources.get(context.copy.path, {})
        if entry.get("saved") and entry["kind"] == context.copy.kind:
            actions.writes.gate.check_wipe(context.copy)
            await kind_of(context.copy).restore(context, entry["saved"])

    return await actions.perform(Verb.RESTORE, put_back)


async def discard(world: World, ledger: Ledger, snapshot: Snapshot, gate: LossGate) -> list[Failure]:
    failures = []
    for path, entry in snapshot.resources.items():
        try:
            if "token" in entry and (kind := find_type(entry["kind"])):
                gate.check_discard(snapshot.key)
                await kind.discard(world.cloud.at(convert(entry.get("site", {}), Site)), entry["token"])
        except (CloudError, StepFailed) as error:
            failures.append(Failure(path, f"its snapshot was not deleted: {error}", step=Verb.DELETE))
    if failures:
        ledger.put(replace(snapshot, verb=Verb.DELETE, progress=Progress.FAILED, reason=str(failures[0])))
    else:
        ledger.clear(Snapshot, snapshot.key)
    return failures


def _entry(copy: Copy, snapshot: str) -> dict[str, Any]:
    own = {"child": notes_of(copy).child.stored()} if is_holder(copy) else {"token": f"{copy.key}-{snapshot[:8]}"}
    own |= {} if copy.site == HOME else {"site": to_builtins(copy.site)}
    return {"type": copy.type, "kind": copy.kind, "id": shown_id(copy), **own}

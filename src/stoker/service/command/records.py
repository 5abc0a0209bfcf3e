"""The use cases that change a stack's records, and nothing in the cloud."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.actions import check as checking
from stoker.engine.state import moves
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import protection
from stoker.engine.state.status import shown_at
from stoker.model.errors import InputError, summary
from stoker.model.history import Move
from stoker.model.masking import shown_id
from stoker.model.records import Copy, Finding
from stoker.resources.registry import is_holder
from stoker.runner.admission import Work
from stoker.service.command.forget import unprotect_damaged
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import find_copies
from stoker.service.common.marks import clear_mark, copies_to_mark, set_mark
from stoker.service.common.planning import LoadedStack

MARK_REASONS = {False: "marked unhealthy", True: "the mark is cleared"}
"""By whether it is cleared, for a user who gives none."""


async def check(workspace: Workspace, name: str) -> list[Finding]:
    """Looks at every resource in the cloud, and records what is wrong. It changes nothing there."""
    return await record_findings(workspace, await workspace.open(name))


class Checked(Struct, frozen=True):
    stack: str
    findings: tuple[Finding, ...] = ()
    error: str = ""
    """Why it could not be checked."""


async def check_all(workspace: Workspace) -> list[Checked]:
    """Checks every stack. One that is busy or damaged holds up no other."""
    results = []
    for root in workspace.roots():
        try:
            results.append(Checked(root.name, tuple(await check(workspace, root.id))))
        except InputError as error:
            results.append(Checked(root.name, error=summary(error.problems)))
    return results


async def record_findings(workspace: Workspace, stack: LoadedStack) -> list[Finding]:
    stack.admit(Work.RECORD)
    with workspace.runner.editing(Work.RECORD, stack.ledger, stack.world.cloud):
        return await checking.check(stack.world, stack.ledger, Events(stack.ledger, workspace.clock))


async def mark(workspace: Workspace, name: str, path: str, *, clear: bool = False, reason: str = "") -> str:
    """Has the next heal or apply replace a resource, given by its path or id. It gives the path."""
    ledger = await workspace.records(name)
    copies = copies_to_mark(ledger, find_copies(ledger, [path])[0])
    entry = workspace.runner.new_entry("UNMARK" if clear else "MARK", ledger.root.input, copies[0].path)
    with workspace.runner.editing(Work.RECORD, ledger, entry=replace(entry, reason=reason)) as batch:
        (clear_mark if clear else set_mark)(batch, copies, workspace.clock.now(), reason or MARK_REASONS[clear])
    return copies[0].path


async def protect(workspace: Workspace, name: str, path: str, *, clear: bool = False) -> str:
    """From now on no plan may delete, replace or wipe the resource or its contents. It gives the path."""
    if clear and unprotect_damaged(workspace, name, path.strip("/")):
        return path.strip("/")
    ledger = await workspace.records(name)
    root = ledger.root
    if not clear or (path := path.strip("/")) not in root.protected:
        path = (_only_kept(ledger, path) or find_copies(ledger, [path]))[0].path
    if clear and (guarded := root.protection_of(path)) and guarded != path:
        raise InputError(protection(root, path, guarded, "it has no protection of its own to clear"))
    entry = workspace.runner.new_entry("UNPROTECT" if clear else "PROTECT", root.input, path)
    with workspace.runner.editing(Work.RECORD, ledger, entry=entry):
        others = tuple(it for it in root.protected if it != path)
        ledger.amend_root(protected=others if clear else (*others, path))
        for killed in [request for request in ledger.requests.values() if request.command]:
            # If it is run again and rolls back, what it has made so far counts as older data.
            ledger.put(replace(killed, first_epoch=ledger.root.epoch))
        if copy := shown_at(ledger, path):
            Events(ledger, workspace.clock).remark(copy, "no longer protected" if clear else "protected")
    return path


async def move(workspace: Workspace, name: str, old: str, new: str) -> str:
    """Gives a resource another path, which need not exist until the next apply. It gives the old path."""
    ledger = await workspace.records(name)
    old = find_copies(ledger, [old])[0].path
    entry = replace(workspace.runner.new_entry("MOVE", ledger.root.input, old), moves=(Move(old, new.strip("/")),))
    with workspace.runner.editing(Work.REARRANGE, ledger, entry=entry):
        moves.move(ledger, Events(ledger, workspace.clock), old, new.strip("/"))
    return old


async def release(workspace: Workspace, name: str, path: str) -> dict[str, str | None]:
    """Forgets a resource and its contents, and leaves their objects. It gives their ids, by path."""
    ledger = await workspace.records(name)
    kept, events = _only_kept(ledger, path), Events(ledger, workspace.clock)
    path = (kept or find_copies(ledger, [path]))[0].path
    entry = workspace.runner.new_entry("RELEASE", ledger.root.input, path)
    with workspace.runner.editing(Work.REARRANGE, ledger, entry=entry):
        if kept:
            moves.release_kept(ledger, events, kept)
        return _ids_by_path(kept or moves.release(ledger, events, path))


def _only_kept(ledger: Ledger, path_or_id: str) -> list[Copy]:
    """The kept copy with this id, or those at and below a path that no resource has. A holder comes first."""
    copy, path = ledger.with_id(path_or_id), path_or_id.strip("/")
    if copy and copy.is_aside and not is_holder(copy):
        return [copy]
    found = [] if not path or shown_at(ledger, path) else moves.kept_within(ledger, path)
    return sorted(found, key=lambda it: it.path)


def _ids_by_path(copies: Iterable[Copy]) -> dict[str, str | None]:
    """A failed update may have left several objects at one path. The one in use has the plain path."""
    ids: dict[str, str | None] = {}
    others: Counter[str] = Counter()
    for copy in sorted(copies, key=lambda it: not it.current):
        if copy.path not in ids:
            ids[copy.path] = shown_id(copy)
        elif copy.id:
            others[copy.path] += 1
            ids[f"{copy.path} (other copy {others[copy.path]})"] = shown_id(copy)
    return ids

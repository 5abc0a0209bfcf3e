"""The tree as it stands in the records: one copy for each path, and the statuses that Heat would show."""

from collections.abc import Mapping

from msgspec import Struct

from stoker.engine.state.ledger import Ledger, unplaced
from stoker.model.paths import lineage, parent, tree_order
from stoker.model.records import Copy, Progress, Verb
from stoker.resources.registry import is_holder


class Status(Struct, frozen=True):
    verb: Verb
    progress: Progress
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.verb}_{self.progress}"


def shown_copies(ledger: Ledger) -> dict[str, Copy]:
    """By path, in tree order."""
    found, stacks = {}, [ledger.root.id, *map(unplaced, ledger.awaited_holders())]
    while stacks:
        for copies in ledger.resources(stacks.pop()).values():
            copy = max(copies.values(), key=_prominence)
            found[copy.path] = copy
            stacks += [copy.id] if copy.id and is_holder(copy) else []
    return {path: found[path] for path in sorted(found, key=tree_order)}


def shown_copy(ledger: Ledger, stack: str | None, name: str) -> Copy | None:
    return max(ledger.copies_of(stack, name), key=_prominence, default=None)


def _prominence(copy: Copy) -> tuple[bool, int]:
    # A nested stack that is half made is shown, since that is where its failure lies.
    return copy.current or (is_holder(copy) and not copy.ready), copy.serial


def statuses(ledger: Ledger, copies: Mapping[str, Copy]) -> dict[str, Status]:
    """By path, with the root's under the empty one. A holder shows the first trouble beneath it."""
    found = {path: own_status(ledger, copy) for path, copy in copies.items()}
    root = ledger.root
    found[""] = Status(root.verb, root.progress, root.reason)
    troubles = [(path, status) for path, status in found.items() if path and status.reason]
    for path, status in sorted(troubles, key=lambda trouble: trouble[1].verb is Verb.CHECK):
        is_mark = status.verb is Verb.CHECK and not (copies[path].error or copies[path].key in ledger.findings)
        for above in () if is_mark else (*lineage(parent(path)), ""):
            if above not in found:  # It was moved into a stack that is yet to be made.
                continue
            if found[above].progress is Progress.COMPLETE or (above and not found[above].reason):
                verb = Verb.CREATE if above and not copies[above].ready else Verb.UPDATE
                verb = status.verb if status.verb is Verb.CHECK else verb
                found[above] = Status(verb, Progress.FAILED, f"{path}: {status.reason}")
    return found


def own_status(ledger: Ledger, shown: Copy) -> Status:
    for copy in reversed(ledger.copies_of(shown.stack, shown.name)):
        if copy.error:
            return Status(copy.verb, Progress.FAILED, copy.error)
        if intent := ledger.intents.get(copy.key):
            return Status(intent.verb, Progress.IN_PROGRESS)
    if not shown.ready:
        stopped = ledger.root.progress is not Progress.IN_PROGRESS and not ledger.requests
        return Status(Verb.CREATE, Progress.FAILED if stopped else Progress.IN_PROGRESS)
    if finding := ledger.findings.get(shown.key):
        return Status(Verb.CHECK, Progress.FAILED, f"{finding.finding}: {finding.detail}")
    if mark := ledger.marks.get(shown.key):
        return Status(Verb.CHECK, Progress.FAILED, mark.reason)
    return Status(shown.verb, Progress.COMPLETE)

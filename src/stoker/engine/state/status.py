"""The statuses of stacks and resources. Every view gets them here: the command, the API and the console."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger, unplaced
from stoker.model.lazy import lazy
from stoker.model.paths import is_within, join, lineage, parent, tree_order
from stoker.model.records import Copy, Outline, Progress, Verb
from stoker.model.requests import Request
from stoker.resources.registry import is_holder


class Status(Struct, frozen=True):
    verb: Verb
    progress: Progress
    reason: str = ""
    since: float = 0

    def __str__(self) -> str:
        return f"{self.verb}_{self.progress}"


UNSTARTED = Status(Verb.INIT, Progress.COMPLETE)


def shown_copies(ledger: Ledger, below: str = "") -> dict[str, Copy]:
    """The one copy that is shown for each path, in tree order."""
    holder = shown_at(ledger, below) if below else None
    if below:
        ledger.read_below(filter(None, [holder]))
    else:
        ledger.read_all()
    top = ledger.root.id if not below else holder.id if holder and is_holder(holder) else None
    found, stacks = {}, [top, *(unplaced(it) for it in ledger.awaited_holders() if is_within(it, below))]
    while stacks:
        for copies in ledger.resources(stacks.pop()).values():
            copy = max(copies.values(), key=_prominence)
            found[copy.path] = copy
            stacks += [copy.id] if copy.id and is_holder(copy) else []
    return {path: found[path] for path in sorted(found, key=tree_order)}


def shown_at(ledger: Ledger, path: str) -> Copy | None:
    stack: str | None = ledger.root.id
    above, copy = "", None
    for name in path.split("/"):
        copy = shown_copy(ledger, stack, name) or shown_copy(ledger, unplaced(above), name)
        stack, above = copy.id if copy and is_holder(copy) else None, join(above, name)
    return copy


def shown_copy(ledger: Ledger, stack: str | None, name: str) -> Copy | None:
    return max(ledger.copies_of(stack, name), key=_prominence, default=None)


def _prominence(copy: Copy) -> tuple[bool, int]:
    # A nested stack that is half made is shown, since that is where its failure lies.
    return copy.current or (is_holder(copy) and not copy.ready), copy.serial


def interruption(request: Request) -> str:
    """The reason of an operation whose command was stopped or killed."""
    return f"interrupted: its command ended before it was done. To go on: {request.resuming_command}"


class Statuses:
    """A stack's status needs only the root, the requests and the outlines. A resource's needs a ledger.

    `command_gone` says that no command is running on the root, so whatever one has left in progress has failed.
    """

    def __init__(self, ledger: Ledger, *, command_gone: bool) -> None:
        self.ledger = ledger
        requests = sorted(ledger.requests.values(), key=lambda request: request.serial)
        self.requests = [it for it in requests if it.verb is not Verb.DISCARD and not (it.command and command_gone)]
        """Those that are running or waiting to, oldest first."""
        self._by_stack = {request.stack: request for request in self.requests}
        killed = next((it for it in requests if it.command), None) if command_gone and not self.requests else None
        self._interruption = interruption(killed) if killed else ""

    def of_stack(self, stack: str) -> Status:
        """That of its last operation."""
        if request := self._by_stack.get(stack):
            return Status(request.verb, Progress.IN_PROGRESS, request.reason, request.time)
        own = self.ledger.stack(stack)
        if isinstance(own, Outline) and own.parent and not own.deleted:
            if deleting := self._unfinished_delete(own.parent):
                return replace(deleting, since=own.updated)
            if own.progress is Progress.COMPLETE and (updated := self._last_update(own.parent)) > own.updated:
                return Status(Verb.UPDATE, Progress.COMPLETE, since=updated)
        return self._unless_interrupted(Status(own.verb, own.progress, own.reason, own.updated))

    def of_tree(self) -> Status:
        """The root's. If its last operation completed, it shows any failure or finding below it."""
        status = self.of_stack(self.ledger.root.id)
        if status.progress is not Progress.COMPLETE:
            return status
        if (derived := self._derived[""]).progress is Progress.FAILED:
            return derived
        for finding in self.ledger.findings.values() if not self.ledger.copies else ():  # A list loads no copies.
            return Status(Verb.CHECK, Progress.FAILED, f"{finding.path}: {finding.finding}: {finding.detail}")
        return status

    def of_resource(self, copy: Copy) -> Status:
        ledger = self.ledger
        is_derived = copy.path in self._derived and shown_at(ledger, copy.path) is copy
        status = self._derived[copy.path] if is_derived else self._own(copy)
        if is_holder(copy) and (outline := ledger.outline_of(copy)):
            if deleting := self._unfinished_delete(copy.stack):
                shown = deleting if status.progress is Progress.COMPLETE else replace(status, verb=Verb.DELETE)
                return self._unless_interrupted(replace(shown, since=copy.updated))
            # A request that names the nested stack itself leaves its holder as it is.
            if outline.progress is Progress.IN_PROGRESS and outline.key not in self._by_stack:
                return self._unless_interrupted(Status(outline.verb, Progress.IN_PROGRESS, since=outline.updated))
        candidates = [replace(status, since=copy.updated)]
        if status.progress is Progress.COMPLETE and is_holder(copy):
            candidates.append(Status(Verb.UPDATE, Progress.COMPLETE, since=self._last_update(copy.stack)))
        if status.progress is Progress.COMPLETE and (clearance := ledger.clearances.get(copy.key)):
            candidates.append(Status(Verb.CHECK, Progress.COMPLETE, clearance.reason, clearance.time))
        return self._unless_interrupted(max(candidates, key=lambda it: it.since))

    def is_being_deleted(self, stack: str) -> bool:
        """Whether it, or a stack above it, is."""
        return any((request := self._by_stack.get(it)) and request.verb is Verb.DELETE for it in self._lineage(stack))

    @lazy
    def shown(self) -> Mapping[str, Copy]:
        return shown_copies(self.ledger)

    @lazy
    def marked_below(self) -> Mapping[str, Status]:
        """For the console: a status for each holder above a marked resource, by path. Heat's API shows no such."""
        found: dict[str, Status] = {}
        for key, mark in self.ledger.marks.items():
            if (copy := self.ledger.copies.get(key)) and copy.current:
                for above in lineage(parent(copy.path)):
                    found.setdefault(above, Status(Verb.CHECK, Progress.FAILED, f"{copy.path}: {mark.reason}"))
        return found

    @lazy
    def _derived(self) -> Mapping[str, Status]:
        """By path, for what has a failure or a finding at or below it. The root's is under the empty path."""
        ledger = self.ledger
        troubled = (it for it in ledger.copies.values() if it.error or it.key in ledger.findings)
        paths = sorted({above for copy in troubled for above in lineage(copy.path)}, key=tree_order)
        copies = {path: copy for path in paths if (copy := shown_at(ledger, path))}
        found = {path: self._own(copy) for path, copy in copies.items()}
        troubles = [(path, status) for path, status in found.items() if status.reason]
        found[""] = Status(ledger.root.verb, ledger.root.progress, ledger.root.reason)
        for path, status in sorted(troubles, key=lambda trouble: trouble[1].verb is Verb.CHECK):
            is_mark = status.verb is Verb.CHECK and not (copies[path].error or copies[path].key in ledger.findings)
            for above in () if is_mark else (*lineage(parent(path)), ""):
                if above not in found:  # It was moved into a stack that is yet to be made.
                    continue
                if found[above].progress is Progress.COMPLETE or (above and not found[above].reason):
                    verb = self._first_verb if above and not copies[above].ready else Verb.UPDATE
                    verb = status.verb if status.verb is Verb.CHECK else verb
                    found[above] = Status(verb, Progress.FAILED, f"{path}: {status.reason}")
        return found

    @property
    def _first_verb(self) -> Verb:
        """What a resource shows until it is ready."""
        return Verb.ADOPT if self.ledger.root.verb is Verb.ADOPT else Verb.CREATE

    def _own(self, shown: Copy) -> Status:
        ledger = self.ledger
        for copy in reversed(ledger.copies_of(shown.stack, shown.name)):
            if copy.error:
                return Status(copy.verb, Progress.FAILED, copy.error)
            if intent := ledger.intents.get(copy.key):
                return Status(intent.verb, Progress.IN_PROGRESS)
        if not shown.ready:
            has_ended = ledger.root.progress is not Progress.IN_PROGRESS and not self.requests
            return Status(self._first_verb, Progress.FAILED if has_ended else Progress.IN_PROGRESS)
        if finding := ledger.findings.get(shown.key):
            return Status(Verb.CHECK, Progress.FAILED, f"{finding.finding}: {finding.detail}")
        if mark := ledger.marks.get(shown.key):
            return Status(Verb.CHECK, Progress.FAILED, mark.reason)
        return Status(shown.verb, Progress.COMPLETE)

    def _unfinished_delete(self, stack: str) -> Status | None:
        """The status of a running or failed delete of this stack or one above. Its nested stacks all show that."""
        if self.is_being_deleted(stack):
            return Status(Verb.DELETE, Progress.IN_PROGRESS)
        for above in (self.ledger.stack(it) for it in self._lineage(stack) if it not in self._by_stack):
            if above.verb is Verb.DELETE and above.progress is not Progress.COMPLETE:
                return self._unless_interrupted(Status(Verb.DELETE, above.progress, above.reason))
        return None

    def _unless_interrupted(self, status: Status) -> Status:
        if self._interruption and status.progress is Progress.IN_PROGRESS:
            return replace(status, progress=Progress.FAILED, reason=self._interruption)
        return status

    def _last_update(self, stack: str) -> float:
        """An unchanged holder is never written, but Heat's clients expect it to show an update of a stack above it."""
        return max(self.ledger.stack(it).visited for it in self._lineage(stack))

    def _lineage(self, stack: str) -> list[str]:
        found = []
        while (outline := self.ledger.outlines.get(stack)) and outline.parent:
            found.append(stack)
            stack = outline.parent
        return [*found, self.ledger.root.id]

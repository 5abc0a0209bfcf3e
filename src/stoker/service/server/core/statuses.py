"""The statuses that Heat's clients expect, derived from the records."""

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Status, own_status, shown_copies, statuses
from stoker.model.lazy import lazy
from stoker.model.records import Copy, Outline, Progress, Verb
from stoker.resources.registry import is_holder
from stoker.runner.wanted_state import in_order

UNSTARTED = Status(Verb.INIT, Progress.COMPLETE)


class Statuses:
    """A stack's status needs only the root, the requests and the outlines; a resource's needs the whole ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._requests = {request.stack: request for request in in_order(ledger) if request.verb is not Verb.DISCARD}

    def of_stack(self, outline: Outline) -> tuple[Status, float]:
        """With the time at which it came about."""
        if request := self._requests.get(outline.key):
            return Status(request.verb, Progress.IN_PROGRESS, request.reason), request.time
        own = outline if outline.parent else self._ledger.root
        if outline.parent and not outline.deleted:
            if self.is_going(outline.parent):
                return Status(Verb.DELETE, Progress.IN_PROGRESS), own.updated
            if own.progress is Progress.COMPLETE and (visited := self._visited(outline.parent)) > own.updated:
                return Status(Verb.UPDATE, Progress.COMPLETE), visited
        return Status(own.verb, own.progress, own.reason), own.updated

    def of_resource(self, copy: Copy) -> tuple[Status, float]:
        ledger = self._ledger
        copies, derived = self._derived
        status = derived[copy.path] if copies.get(copy.path) is copy else own_status(ledger, copy)
        if is_holder(copy) and (outline := ledger.outline_of(copy)):
            if self.is_going(copy.stack) and status.progress is Progress.COMPLETE:
                return Status(Verb.DELETE, Progress.IN_PROGRESS), copy.updated
            # A request that names the nested stack itself leaves its holder as it is.
            if outline.progress is Progress.IN_PROGRESS and outline.key not in self._requests:
                return Status(outline.verb, Progress.IN_PROGRESS), outline.updated
        if status.progress is not Progress.COMPLETE:
            return status, copy.updated
        since = [(status, copy.updated)]
        if is_holder(copy):
            since.append((Status(Verb.UPDATE, Progress.COMPLETE), self._visited(copy.stack)))
        if clearance := ledger.clearances.get(copy.key):
            since.append((Status(Verb.CHECK, Progress.COMPLETE, clearance.reason), clearance.time))
        return max(since, key=lambda pair: pair[1])

    def is_going(self, stack: str) -> bool:
        """Whether it, or a stack above it, is being deleted."""
        return any((request := self._requests.get(it)) and request.verb is Verb.DELETE for it in self._lineage(stack))

    def is_half_deleted(self, stack: str) -> bool:
        """Whether a delete of a stack above it has failed."""
        above = self._lineage(stack)[1:]
        return any(it not in self._requests and self._ledger.stack(it).verb is Verb.DELETE for it in above)

    def _visited(self, stack: str) -> float:
        return max((self._ledger.stack(it).visited for it in self._lineage(stack)), default=0)

    def _lineage(self, stack: str) -> list[str]:
        found = []
        while (outline := self._ledger.outlines.get(stack)) and outline.parent:
            found.append(stack)
            stack = outline.parent
        return [*found, self._ledger.root.id]

    @lazy
    def _derived(self) -> tuple[dict[str, Copy], dict[str, Status]]:
        copies = shown_copies(self._ledger)
        return copies, statuses(self._ledger, copies)

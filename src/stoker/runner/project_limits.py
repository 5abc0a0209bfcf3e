"""A server's limits on stacks and resources. They refuse only growth, so a project past one can still shrink."""

from msgspec import Struct

from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.ledger import Ledger
from stoker.model.changes import Action
from stoker.model.errors import Cause, InputError, Problem
from stoker.model.records import Copy, Root
from stoker.store import Store, Transaction
from stoker.store.usage import ProjectUsage


class ProjectLimits(Struct, frozen=True):
    """None means no limit. Resources are counted at every depth, with the holders of nested stacks."""

    stacks: int | None = None
    resources: int | None = None
    resources_per_stack: int | None = None

    @property
    def counts_resources(self) -> bool:
        return self.resources is not None or self.resources_per_stack is not None

    def admit_stack(self, store: Store, rows: Transaction, root: Root) -> None:
        """In the transaction that inserts the root."""
        if self.stacks is not None and ProjectUsage(store, rows, root).other_stacks() >= self.stacks:
            raise _exceeded(f"the project has reached its limit of {self.stacks:,} stacks", "Delete one first.")

    def reserve(self, store: Store, rows: Transaction, root: Root, request: str, size: int) -> None:
        """Lets the tree grow to this size while the request, which must be stored, is outstanding."""
        if (most := self.resources_per_stack) is not None and size > most:
            message = f"the stack would have {size:,} resources, and may have {most:,}"
            raise _exceeded(message, "Split it into several stacks.", "Maximum resources per stack exceeded.")
        if (most := self.resources) is not None:
            usage = ProjectUsage(store, rows, root)
            if (total := usage.other_resources() + size) > most:
                raise _exceeded(f"the project would have {total:,} resources, and may have {most:,}", "Delete some.")
            usage.reserve(request, size)


def growth_by(plan: ExecutionPlan, ledger: Ledger) -> int:
    """How many resources the tree is sure to gain. A replacement is none, nor is a rolling update's spare member."""
    recorded = {copy.path for copy in ledger.copies.values()}
    sure = [it for it in plan.changes.values() if not (it.open or it.temporary)]
    new = sum(it.action is Action.CREATE and it.path not in recorded for it in sure)
    return new - sum(it.action is Action.DELETE for it in sure)


class Reservation:
    """The room that a job has taken for one round."""

    def __init__(self, limits: ProjectLimits, store: Store, root: Root, request: str, planned_growth: int) -> None:
        self._limits, self._store, self._root, self._request = limits, store, root, request
        with store.reading(root) as rows:
            self._recorded = rows.count(Copy)
        self._size = self._recorded
        self.grow(planned_growth)

    def grow(self, by: int = 1) -> None:
        if by > 0 and self._size + by > self._recorded:
            with self._store.writing(self._root) as rows:
                self._limits.reserve(self._store, rows, self._root, self._request, self._size + by)
        self._size += by


def _exceeded(message: str, hint: str, in_heat: str = "") -> InputError:
    return InputError(Problem(f"Request limit exceeded: {message}", None, hint, Cause.LIMIT_EXCEEDED, in_heat))

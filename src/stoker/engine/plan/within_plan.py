"""The one rule for whether a step does more than was agreed.

An apply holds each step to its plan by it, and a fresh plan is held by it to an approval or a saved plan.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.changes import Action, Change, Disruption, Order
from stoker.model.errors import Problem
from stoker.model.paths import lineage

_REACH = {Action.DELETE: 0, Action.KEEP: 0, Action.UPDATE: 1, Action.CREATE: 2, Action.REPLACE: 2}
_OPEN = "open"


class Step(Struct, frozen=True):
    """What is done at one path. The default is to do nothing."""

    action: Action = Action.KEEP
    disruption: Disruption = Disruption.NONE
    order: Order = Order.NEW_FIRST
    loses: Set[str] = frozenset()
    """Copies' keys or objects' ids. Agreeing to lose an object does not cover another that has its path later."""

    @classmethod
    def parse(cls, stored: Sequence[str] | None) -> "Step":
        """From an approval or a saved plan."""
        return cls(Action(stored[0]), Disruption(stored[1]), Order(stored[2])) if stored else cls()


def exceeds(agreed: Step, actual: Step) -> str:
    """How the step does more than was agreed, worded to follow "would". Empty if it does not."""
    is_new_delete = actual.action is Action.DELETE and agreed.action in (Action.KEEP, Action.UPDATE)
    if is_new_delete or _REACH[actual.action] > _REACH[agreed.action]:
        return f"{actual.action} it, where the plan said {agreed.action}"
    if actual.disruption.rank > agreed.disruption.rank:
        return f"cause {actual.disruption}, where the plan said {agreed.disruption}"
    is_sooner = actual.order is Order.DELETE_FIRST and agreed.order is Order.NEW_FIRST
    if is_sooner and actual.disruption is not Disruption.NONE:
        return "delete it first, which the plan did not say"
    return "" if actual.loses <= agreed.loses else "lose an object that the plan did not show"


class Approval(Struct, frozen=True):
    """What a user has agreed to, as `Request.approval` and `Request.approved_losses` store it."""

    changes: Mapping[str, Sequence[str]]
    """By the path of each change: its action, its disruption, its order, and `open` if it is."""
    losses: tuple[str, ...] | None
    """The keys of the copies and snapshots that may be lost, and the ids of the parts. None sets no limit."""


def approval_of(plan: ExecutionPlan) -> Approval:
    notable = (it for it in plan.changes.values() if it.action is not Action.KEEP or it.open)
    changes = {it.path: [it.action, it.disruption, it.order, *[_OPEN] * it.open] for it in notable}
    return Approval(changes, tuple(sorted({*plan.losses, *plan.removals.taken_along})))


def beyond_approval(approval: Approval, plan: ExecutionPlan, ledger: Ledger, options: Options) -> list[Problem]:
    """Where a fresh plan does more. It may do less, or word things otherwise, as one that resumes the work does."""
    losses = _older_losses(plan, ledger, options)
    at_stake = {above for path in losses for above in lineage(path)}
    approved = frozenset(approval.losses or ())
    problems = []
    for path in {**plan.changes, **losses}:
        agreed, change = Step.parse(approval.changes.get(path)), plan.changes.get(path)
        actual = Step(loses=frozenset() if approval.losses is None else losses.get(path, frozenset()))
        if change and _is_bound(approval, agreed, change, loses_data=path in at_stake):
            actual = replace(actual, action=change.action, disruption=change.disruption, order=change.order)
        if excess := exceeds(replace(agreed, loses=approved), actual):
            message = f"{path or ledger.root.name}: stopped: the apply would {excess}"
            problems.append(Problem(message, hint="Plan it again."))
    return problems


def _older_losses(plan: ExecutionPlan, ledger: Ledger, options: Options) -> Mapping[str, Set[str]]:
    """By path; a snapshot has the root's. What an earlier try of the same operation has made is no loss."""
    losses: defaultdict[str, set[str]] = defaultdict(set)
    for key in sorted(plan.losses):
        if not ((copy := ledger.copies.get(key)) and is_own(options, copy)):
            losses[copy.path if copy else ""].add(key)
    for part, path in plan.removals.taken_along.items():
        losses[path].add(part)
    return losses


def _is_bound(approval: Approval, agreed: Step, change: Change, *, loses_data: bool) -> bool:
    goes = change.temporary or change.action is Action.DELETE
    if goes and agreed.action is Action.CREATE and not loses_data:
        return False  # A roll's spare member, which the operation has made itself.
    if change.temporary and (agreed.action, change.action) == (Action.UPDATE, Action.DELETE):
        return False  # The agreed update of a spare is done, and its delete was shown with that.
    if change.action is Action.KEEP or (change.holder and change.action is Action.UPDATE):
        return False
    return not any(_OPEN in approval.changes.get(path, ()) for path in lineage(change.path))

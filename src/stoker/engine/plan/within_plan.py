"""What a caller has agreed to, and whether a later plan goes beyond that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from stoker.engine.converge.plan_data import Course
from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.changes import Action, Change, Disruption, Order
from stoker.model.errors import Problem
from stoker.model.paths import lineage
from stoker.model.records import Copy

Approval: TypeAlias = Mapping[str, Sequence[str]]
"""By the path of each change: its action, its disruption, its order, and `open` if it is."""

REACH = {Action.DELETE: 0, Action.KEEP: 0, Action.UPDATE: 1, Action.CREATE: 2, Action.REPLACE: 2}

_OPEN = "open"
_NOTHING = Action.KEEP, Disruption.NONE, Order.NEW_FIRST


def approval_of(changes: Iterable[Change]) -> Approval:
    notable = (it for it in changes if it.action is not Action.KEEP or it.open)
    return {it.path: [it.action, it.disruption, it.order, *[_OPEN] * it.open] for it in notable}


def older_losses(ledger: Ledger, course: Course, options: Options) -> list[Copy]:
    """The copies whose data a plan would lose, but for those that an earlier try of the same operation has made."""
    losing = (ledger.copies[key] for key in sorted(course.losses))
    return [copy for copy in losing if not is_own(options, copy)]


def excesses(approval: Approval, changes: Iterable[Change], losing: Iterable[Copy]) -> Iterator[Problem]:
    """A plan that resumes the work may word the rest otherwise, so only what does more counts."""
    at_stake = {path for copy in losing for path in lineage(copy.path)}
    for change in changes:
        goes = change.temporary or change.action is Action.DELETE
        if goes and approval.get(change.path, _NOTHING)[0] == Action.CREATE and change.path not in at_stake:
            continue  # A roll's spare member, which the heal has made itself.
        if change.action is Action.KEEP or (change.holder and change.action is Action.UPDATE):
            continue
        if not any(_OPEN in approval.get(path, ()) for path in lineage(change.path)) and (
            excess := _excess(change, *approval.get(change.path, _NOTHING)[:3])
        ):
            yield Problem(f"{change.path}: stopped: the heal would {excess}", hint="Plan it again.")


def other_losses(approved: Iterable[str], losing: Iterable[Copy], taken_along: Mapping[str, str]) -> Iterator[Problem]:
    """An approval is for the objects that its caller was shown, and not for whatever has their paths later."""
    paths = {copy.key: copy.path for copy in losing} | dict(taken_along)
    for path in sorted({paths[it] for it in paths.keys() - set(approved)}):
        yield Problem(f"{path}: stopped: the heal would lose an object that it did not show", hint="Plan it again.")


def _excess(change: Change, action: str, disruption: str, order: str) -> str:
    only_updates = action == Action.UPDATE and change.action is Action.DELETE
    if action == Action.KEEP or only_updates or REACH[change.action] > REACH[Action(action)]:
        return f"{change.action} it, where the plan said {action}"
    if change.disruption.rank > Disruption(disruption).rank:
        return f"cause {change.disruption}, where the plan said {disruption}"
    if change.order is Order.DELETE_FIRST and order == Order.NEW_FIRST and change.disruption is not Disruption.NONE:
        return "delete it first, which the plan did not say"
    return ""

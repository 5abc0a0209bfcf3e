"""What a plan may not do: harm a protected resource, or disrupt more than it was allowed to."""

from collections.abc import Collection, Iterator
from itertools import islice

from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import protection
from stoker.engine.state.options import Options, Update
from stoker.model.changes import Action, Change, Disruption
from stoker.model.errors import InputError, Problem
from stoker.model.paths import lineage, parent
from stoker.model.records import Copy, Root
from stoker.resources.registry import is_holder


class RefusedByGuard(InputError):
    def __init__(self, *problems: Problem, paths: Collection[str]) -> None:
        super().__init__(*problems)
        self.paths = paths
        """Those whose changes a guard refuses. The empty one stands for a refusal of the whole plan."""


def breaches(ledger: Ledger, plan: ExecutionPlan, options: Options) -> list[tuple[str, Problem]]:
    """Each with the path whose change is the cause."""
    if options.rolling_back:  # It spares what is protected, and data that is older than its operation.
        return [("", no_way_back(ledger.root))] if ledger.root.rearranged else []
    stored_template = isinstance(options.mode, Update) and options.mode.stored_template
    undone = _undone_moves(ledger.root, plan) if stored_template and ledger.root.rearranged else ()
    return [
        *(("", problem) for problem in islice(undone, 1)),
        *_harm(ledger, plan, options),
        *_over_max_disruption(ledger, plan, options.max_disruption),
    ]


def no_way_back(root: Root) -> Problem:
    what = "applied in part" if root.owed else "moved or adopted"
    message = f"a rollback could delete what was {what} since {root.name} was last applied"
    message += " in full" * bool(root.owed)
    return Problem(message, hint="Apply it once without a rollback.")


def outdated_template(root: Root, effect: str) -> Problem:
    message = f"a resource of {root.name} was moved, adopted or released since its template was stored, {effect}"
    return Problem(message, hint="Apply the template that goes with that first.")


def _undone_moves(root: Root, plan: ExecutionPlan) -> Iterator[Problem]:
    arrived, departed = frozenset(root.arrived), frozenset(root.departed)
    for path, change in plan.changes.items():
        # The nearest one counts: a resource may have been moved into a stack that was itself moved away.
        nearest = next((it for it in (*lineage(path), "") if it in arrived or it in departed), None)
        if nearest in arrived and (effect := _harmful_verb(change)):
            yield outdated_template(root, f"which would {effect} {path}")
        elif nearest in departed and change.action is Action.CREATE:
            yield outdated_template(root, f"which would make {path} again")


def _harm(ledger: Ledger, plan: ExecutionPlan, options: Options) -> Iterator[tuple[str, Problem]]:
    if not ledger.root.protected:
        return
    made = {copy.path for copy in ledger.copies.values() if copy.ready or copy.key in plan.losses}
    reported: set[str] = set()
    former_leaves = _leaves_that_go(ledger, plan)
    older = {copy.path for copy in ledger.copies.values() if copy.id and not is_own(options, copy)}
    for path, change in plan.changes.items():
        guarded = ledger.root.protection_of(path)
        effect = _harmful_verb(change) or ("delete an old copy of" if change.holder and path in former_leaves else "")
        is_at_stake = path in made
        if change.temporary:  # A spare member is deleted at the end, with any older copy that it reuses.
            effect, is_at_stake = "delete", is_at_stake and path in older
        if guarded and is_at_stake and effect and not plan.removals.abandons(path):
            if reported.isdisjoint(lineage(parent(path))):
                yield path, protection(ledger.root, path, guarded, f"the plan would {effect} it{_why(change)}")
            reported.add(path)
    for copy in ledger.copies.values():
        guarded = ledger.root.protection_of(copy.path)
        if guarded and reported.isdisjoint(lineage(copy.path)) and (base := _lost_parent(ledger, plan, copy)):
            effect = f"the plan would delete {base.path}, which it is part of"
            yield base.path, protection(ledger.root, copy.path, guarded, effect)


def _lost_parent(ledger: Ledger, plan: ExecutionPlan, copy: Copy) -> Copy | None:
    stays = copy.key not in plan.removals.doomed and copy.path in plan.changes
    return OldCopies(ledger, plan.removals).lost_parent(copy) if stays else None


def _harmful_verb(change: Change) -> str:
    if change.action in (Action.REPLACE, Action.DELETE):
        return str(change.action)
    return "wipe" if change.disruption is Disruption.DATA_LOSS and not change.holder else ""


def _over_max_disruption(ledger: Ledger, plan: ExecutionPlan, most: Disruption) -> Iterator[tuple[str, Problem]]:
    former_leaves = _leaves_that_go(ledger, plan) if most is not Disruption.DATA_LOSS else set()
    for path, change in plan.changes.items():
        # A holder's contents have their own changes. A leaf that it replaces at the same path does not.
        if change.disruption.rank > most.rank and (not change.holder or path in former_leaves):
            message = f"{path}: its {change.action} causes {change.disruption}{_why(change)}"
            yield path, Problem(f"{message}, but --max-disruption is {most}")


def _leaves_that_go(ledger: Ledger, plan: ExecutionPlan) -> set[str]:
    old, doomed = OldCopies(ledger, plan.removals), (ledger.copies[key] for key in plan.removals.doomed)
    return {copy.path for copy in doomed if not is_holder(copy) and old.loss(copy) is not Disruption.NONE}


def _why(change: Change) -> str:
    remarks = [*change.reasons[:1], *["in the worst case"] * (not change.certain)]
    return f" ({'; '.join(remarks)})" if remarks else ""

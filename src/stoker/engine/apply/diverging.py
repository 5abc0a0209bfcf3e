"""Records whether the stacks follow their input, so that a later update can skip those that do."""

from collections.abc import Sequence

from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Scope
from stoker.engine.state.status import shown_at
from stoker.model.paths import is_within


def begin_diverging(ledger: Ledger, scope: Scope, plan: ExecutionPlan) -> list[str]:
    """Before an apply's first change. Returns the ids of the nested stacks that had not diverged until now."""
    # A deleted stack, and a reader or a user that is left behind, show in no record.
    if ledger.root.followed_input and (scope.is_whole or scope.dropping or scope.put_off or plan.leaves_users):
        ledger.amend_root(followed_input=None)
    if plan.expanded != ledger.root.expanded:
        ledger.amend_root(expanded=plan.expanded)
    holders = filter(None, (shown_at(ledger, path) for path in scope.focus if path))
    new = [outline.key for it in holders if (outline := ledger.outline_of(it)) and not outline.diverged]
    for stack in new:
        ledger.amend_stack(stack, diverged=True)
    return new


def end_diverging(ledger: Ledger, options: Options, plan: ExecutionPlan, begun: Sequence[str]) -> None:
    """After a complete apply. A resize leaves the members as they are, so it ends only what it has begun."""
    scope, root = options.scope, ledger.root
    updated = () if options.excluded else scope.focus.keys() - scope.resizing
    for outline in [it for it in ledger.outlines.values() if it.diverged]:
        if outline.key in begun or any(is_within(outline.path, path) for path in updated):
            ledger.amend_stack(outline.key, diverged=False)
    reached = root.input if "" in updated else root.followed_input
    has_warnings = plan.has_warnings or (root.has_warnings and ("" not in updated or plan.hints.is_of_parameters))
    ledger.amend_root(followed_input=reached, has_warnings=has_warnings)

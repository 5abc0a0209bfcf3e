"""Plans an apply, with the choices that only an apply has: a check first, moves, and a part of the changes."""

import shlex
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.plan.guards import RefusedByGuard
from stoker.engine.plan.selection import Selection
from stoker.engine.state.options import Options
from stoker.model.changes import Action
from stoker.model.errors import InputError, Problem
from stoker.model.history import Move
from stoker.model.paths import for_any_member, lineage, parent, tree_order
from stoker.model.records import Finding, Input
from stoker.runner.admission import Work
from stoker.service.common.planning import LoadedStack, LocalPlan, make_plan

_MOST_SKIPS = 6
"""Past this many paths, a hint has `*` for the members' numbers."""


class Choices(Struct, frozen=True):
    check: bool = False
    moves: Sequence[Move] = ()
    selection: Selection = Selection()


async def plan_apply(
    stack: LoadedStack, wanted: Input, options: Options, choices: Choices, *, list_unchanged: bool = True
) -> LocalPlan:
    began = stack.world.clock.now()
    findings = await stack.look() if choices.check else []

    async def plan_of(selection: Selection) -> LocalPlan:
        return await make_plan(
            stack,
            Work.APPLY,
            wanted,
            options,
            assumed=findings,
            findings=findings,
            list_unchanged=list_unchanged,
            moves=choices.moves,
            selection=selection,
        )

    try:
        plan = await plan_of(choices.selection)
    except RefusedByGuard as refusal:
        if "" in refusal.paths:
            raise
        skipping = _patterns_for(refusal.paths)
        try:
            await plan_of(replace(choices.selection, skip=(*choices.selection.skip, *skipping)))
        except InputError:
            raise refusal from None
        words = shlex.join(Selection(skip=skipping).flags())
        way = Problem("the plan would pass without those changes", hint=f"To leave them for later, add {words}")
        raise InputError(*refusal.problems, way) from None
    if not choices.check:
        return plan
    operation = replace(plan.operation, checked=began)
    warnings = *plan.warnings, *_overwritten(stack, plan, findings)
    return replace(plan, warnings=warnings, checked=began, is_unchecked_update=False, operation=operation)


def _patterns_for(paths: Collection[str]) -> tuple[str, ...]:
    tops = sorted((it for it in paths if not any(above in paths for above in lineage(parent(it)))), key=tree_order)
    if len(tops) > _MOST_SKIPS:
        tops = list(map(for_any_member, tops))
    return tuple(dict.fromkeys(tops))


def _overwritten(stack: LoadedStack, plan: LocalPlan, findings: Sequence[Finding]) -> Iterator[Problem]:
    copies, actions = stack.after(plan.moves, stack.ledger).copies, {it.path: it.action for it in plan.changes}
    for finding in findings:
        action = actions.get(path := copies[finding.key].path, Action.KEEP)
        names = [it.property for it in finding.drift if it.mendable or action is Action.REPLACE]
        if names and action in (Action.UPDATE, Action.REPLACE):
            hint = "To keep that, put it in the template, or name it under the resource's metadata.stoker.ignore_drift."
            yield Problem(f"the apply overwrites what was changed by hand in {path}: {', '.join(names)}", hint=hint)

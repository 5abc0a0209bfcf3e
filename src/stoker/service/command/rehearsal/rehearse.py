"""Runs the real apply or heal on a twin, in virtual time, and then again for each step that is to fail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud.quotas import SERVICE_OF
from stoker.engine.state.ledger import whole_ledger
from stoker.model.changes import Action
from stoker.model.errors import Failure, InputError, OperationFailed, Problem, listed
from stoker.model.paths import for_any_member, tree_order
from stoker.model.records import Terms, Verb
from stoker.resources.registry import find_type, kind_of
from stoker.sandbox import NOT_COPIED
from stoker.service.command import operations
from stoker.service.command.rehearsal.outcome import QuotaPeak, Rehearsal, StepFault
from stoker.service.command.rehearsal.steps import Steps
from stoker.service.command.rehearsal.twin import Original, Twin
from stoker.service.common.planning import LocalPlan, make_plan
from stoker.store import Projects

_UNKNOWN = (
    "whether a host or a storage back end has room",
    "what the guests do, which are taken to report success",
    "the cloud's own policies, and what others change meanwhile",
)


async def rehearse(original: Original, terms: Terms, *, faults: bool) -> Rehearsal:
    """Run it on the loop of the original's clock."""
    if (real := original.plan).refusals:
        return _refused(real)
    with original.twin() as twin:
        plan = await _plan_again(original.plan, twin)
        _require_copied(original, plan)
        if plan.refusals:
            return _refused(real, plan.refusals)
        steps, before = Steps(plan), twin.sandbox.usage()
        failures = await _apply(twin, plan, steps, terms)
        if failures and any(it.status == NOT_COPIED for it in twin.sandbox.calls):
            raise _beyond_the_twin(f"{failures[0].path}: {failures[0].message}")
        quotas = [
            QuotaPeak(name, before[name].used, it.peak, it.limit)
            for name, it in twin.sandbox.usage().items()
            if name in SERVICE_OF and it.peak > before[name].used
        ]
    tried = [await _fail(original, terms, *it) for it in _alike(plan, steps)] if faults and not failures else []
    servers = steps.servers, steps.fewest, tuple(steps.interrupted)
    return Rehearsal(real, tuple(failures), *servers, tuple(quotas), tried, _UNKNOWN)


def _refused(plan: LocalPlan, refusals: Sequence[Problem] = ()) -> Rehearsal:
    problems = refusals or plan.refusals
    failures = (Failure(it.path, it.message.removeprefix(f"{it.path}: "), it.hint) for it in problems)
    return Rehearsal(plan, tuple(failures))


async def _plan_again(real: LocalPlan, twin: Twin) -> LocalPlan:
    """From what the real plan has read, since a pipe can be read only once."""
    was = real.operation
    stack, wanted = await twin.open(was.ledger.root), was.bundle.input if was.bundle else None
    options = replace(was.options, owed=frozenset())
    choices: dict[str, Any] = {"findings": real.findings, "moves": was.moves, "selection": was.selection}
    try:
        return await make_plan(stack, was.work, wanted, options, assumed=was.assumed, **choices)
    except InputError as error:
        raise _beyond_the_twin(error.problems[0].message) from error


def _require_copied(original: Original, plan: LocalPlan) -> None:
    """Refuses to rehearse what depends on objects that the twin lacks, since its outcome would be wrong."""
    copies, changed = plan.operation.ledger.copies.values(), _changed(plan)
    held = {kind_of(it).service for it in copies if it.id} & original.uncopied
    new = {it.path: kind.service for it in plan.changes if (kind := find_type(it.type))}
    services = new | {it.path: kind_of(it).service for it in copies}
    doubtful = {path for path in changed if services.get(path) in held}
    doubtful |= {path for path, _ in changed.items() ^ _changed(original.plan).items()}
    if doubtful:
        raise _beyond_the_twin(f"it lacks what {listed(sorted(doubtful, key=tree_order))} would need")


def _changed(plan: LocalPlan) -> dict[str, Action]:
    return {it.path: it.action for it in plan.changes if it.action is not Action.KEEP}


def _beyond_the_twin(cause: str) -> InputError:
    hint = "A rehearsal does not copy every service, nor any secret's payload or object's contents. Use `stoker plan`."
    return InputError(Problem(f"this cannot be rehearsed on a copy of the cloud: {cause}", hint=hint))


async def _apply(twin: Twin, plan: LocalPlan, steps: Steps, terms: Terms) -> Sequence[Failure]:
    world = replace(plan.operation.world, on_step=steps.on_step)
    followed = replace(plan, operation=replace(plan.operation, world=world))
    try:
        await operations.apply(twin, followed, terms, guest_answers={})
    except OperationFailed as error:
        steps.is_rolled_back = error.rolled_back
        return error.failures
    return ()


def _alike(plan: LocalPlan, steps: Steps) -> Iterator[tuple[list[str], Verb]]:
    """The same step in a group's members, in order."""
    alike, changes = defaultdict(list), {it.path: (it.type, it.action, it.disruption) for it in plan.changes}
    for path, verb in steps.can_fail.items():
        alike[verb, for_any_member(path), changes.get(path)].append(path)
    return ((paths, verb) for (verb, *_), paths in alike.items())


async def _fail(original: Original, terms: Terms, paths: Sequence[str], verb: Verb) -> StepFault:
    """It fails the last of the paths, by which time the most has been done."""
    with original.twin() as twin:
        plan = await _plan_again(original.plan, twin)
        steps, is_heal = Steps(plan, (paths[-1], verb)), plan.operation.options.healing
        has_way_back = not (is_heal or plan.moves or plan.operation.ledger.root.rearranged)
        await _apply(twin, plan, steps, replace(terms, rollback=has_way_back))
        recovers = steps.is_rolled_back
        if is_heal:
            with suppress(InputError):
                again = await operations.plan_heal(twin, plan.stack)
                recovers = not await _apply(twin, again, Steps(again), terms)
        root = twin.store.root_of(Projects.ALL, plan.operation.ledger.root.id)
        after = whole_ledger(twin.store, root).copies if root else {}
    before, losses = plan.operation.ledger.copies, plan.operation.plan
    lost = {before[key].path for key in losses.losses if key in before and key not in after}
    restored = {it.path for key, it in before.items() if key not in after}
    left = {it.path for key, it in after.items() if key not in before and it.id and kind_of(it).service} - restored
    lost |= losses.wiped & steps.updated
    lost_paths, left_paths = (tuple(sorted(it, key=tree_order)) for it in (lost, left))
    return StepFault(paths[-1], recovers, lost_paths, left_paths, tuple(paths[:-1]))

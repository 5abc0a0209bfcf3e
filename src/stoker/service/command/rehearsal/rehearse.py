"""Runs the real apply or heal on a twin, in virtual time, and then again for each step that is to fail."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud.quotas import SERVICE_OF
from stoker.engine.state.ledger import whole_ledger
from stoker.model.changes import Action
from stoker.model.errors import Failure, InputError, OperationFailed, Problem, listed
from stoker.model.paths import tree_order
from stoker.model.records import Terms, Verb
from stoker.resources.registry import find_type, kind_of
from stoker.sandbox import Sandbox
from stoker.service.command import operations
from stoker.service.command.rehearsal.outcome import QuotaPeak, Rehearsal, StepFault
from stoker.service.command.rehearsal.steps import Steps
from stoker.service.command.rehearsal.twin import Original, Twin, read_original
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import find_root
from stoker.service.common.planning import Plan
from stoker.store import Projects

Planner: TypeAlias = Callable[[Workspace], Awaitable[Plan]]

_MEMBER = re.compile(r"(?<=/)[0-9]+(?=/|$)")
_MINUTES = 60
_UNKNOWN = (
    "whether a host or a storage back end has room",
    "what the guests do, which are taken to report success",
    "the cloud's own policies, and what others change meanwhile",
)


class Script(Struct, frozen=True):
    """What is to be rehearsed, with all that was read for it."""

    original: Original
    planner: Planner
    real_plan: Plan | None
    """None for a heal, whose plan would record its findings."""


async def prepare(workspace: Workspace, name: str, planner: Planner, embedded: Sandbox | None, *, heal: bool) -> Script:
    """This is the only part that reads the real cloud."""
    real_plan = None if heal else await planner(workspace)
    root = real_plan.operation.ledger.root if real_plan else find_root(workspace.store, name)
    return Script(await read_original(workspace, root if root.epoch else None, embedded), planner, real_plan)


async def rehearse(script: Script, *, faults: bool) -> Rehearsal:
    """Run it on the loop of the original's clock."""
    if (real := script.real_plan) and real.refusals:
        return _refused(real)
    with script.original.twin() as twin:
        plan = await _plan_as_real(script, twin)
        if plan.refusals:
            return _refused(real or plan, plan.refusals)
        steps, before = Steps(plan), twin.sandbox.usage()
        failures = await _apply(twin, plan, steps, rollback=False)
        quotas = [
            QuotaPeak(name, before[name].used, it.peak, it.limit)
            for name, it in twin.sandbox.usage().items()
            if name in SERVICE_OF and it.peak > before[name].used
        ]
    tried = [await _fail(script, *it) for it in _one_of_each_kind(steps)] if faults and not failures else []
    servers = steps.servers, steps.fewest, tuple(steps.interrupted)
    return Rehearsal(real or plan, tuple(failures), *servers, tuple(quotas), tried, _UNKNOWN)


def _refused(plan: Plan, refusals: Sequence[Problem] = ()) -> Rehearsal:
    named = ((_subject(plan, it), it) for it in refusals or plan.refusals)
    failures = (Failure(path, it.message.removeprefix(f"{path}: "), it.hint) for path, it in named)
    return Rehearsal(plan, tuple(failures))


def _subject(plan: Plan, refusal: Problem) -> str:
    """The changing resource that a refusal names first, if any."""
    changing = {it.path for it in plan.changes if it.action is not Action.KEEP}
    return next((word for word in re.findall(r"[^\s,:']+", refusal.message) if word in changing), "")


async def _plan_as_real(script: Script, twin: Twin) -> Plan:
    """Refuses to rehearse what depends on objects that the twin lacks, since its outcome would be wrong."""
    real, uncopied = script.real_plan, script.original.uncopied
    try:
        plan = await script.planner(twin)
    except InputError as error:
        if real:
            raise _beyond_the_twin(error.problems[0].message) from error
        raise
    copies, changed = plan.operation.ledger.copies.values(), _changed(plan)
    held = {kind_of(it).service for it in copies if it.id}.intersection(uncopied)
    new = {it.path: kind.service for it in plan.changes if (kind := find_type(it.type))}
    services = new | {it.path: kind_of(it).service for it in copies}
    doubtful = {path for path in changed if services.get(path) in held}
    doubtful |= {path for path, _ in changed.items() ^ _changed(real).items()} if real else set()
    if doubtful:
        raise _beyond_the_twin(f"it lacks what {listed(sorted(doubtful, key=tree_order))} would need")
    return plan


def _changed(plan: Plan) -> dict[str, Action]:
    return {it.path: it.action for it in plan.changes if it.action is not Action.KEEP}


def _beyond_the_twin(cause: str) -> InputError:
    hint = "A rehearsal copies the main objects of Nova, Neutron, Cinder and Glance. Use `stoker plan` for the rest."
    return InputError(Problem(f"this cannot be rehearsed on a copy of the cloud: {cause}", hint=hint))


async def _apply(twin: Twin, plan: Plan, steps: Steps, *, rollback: bool) -> Sequence[Failure]:
    world = replace(plan.operation.world, on_step=steps.on_step)
    followed = replace(plan, operation=replace(plan.operation, world=world))
    try:
        await operations.apply(twin, followed, Terms(timeout_minutes=_MINUTES, rollback=rollback), guest_answers={})
    except OperationFailed as error:
        steps.is_rolled_back = error.rolled_back
        return error.failures
    return ()


def _one_of_each_kind(steps: Steps) -> Iterator[tuple[str, Verb, int]]:
    """Of members that are alike it takes the last, by which time the most has been done."""
    alike = defaultdict(list)
    for path, verb in steps.can_fail.items():
        alike[_MEMBER.sub("*", path), verb].append(path)
    return ((paths[-1], verb, len(paths) - 1) for (_, verb), paths in alike.items())


async def _fail(script: Script, path: str, verb: Verb, alike: int) -> StepFault:
    with script.original.twin() as twin:
        plan = await script.planner(twin)
        steps, is_heal = Steps(plan, (path, verb)), script.real_plan is None
        await _apply(twin, plan, steps, rollback=not is_heal)
        recovers = steps.is_rolled_back
        if is_heal:
            with suppress(InputError):
                again = await script.planner(twin)
                recovers = not await _apply(twin, again, Steps(again), rollback=False)
        root = twin.store.root_of(Projects.ALL, plan.operation.ledger.root.id)
        after = whole_ledger(twin.store, root).copies if root else {}
    before, losses = plan.operation.ledger.copies, plan.operation.plan
    lost = {before[key].path for key in losses.losses if key in before and key not in after}
    restored = {it.path for key, it in before.items() if key not in after}
    left = {it.path for key, it in after.items() if key not in before and it.id and kind_of(it).service} - restored
    lost |= losses.wiped & steps.updated
    return StepFault(path, recovers, tuple(sorted(lost, key=tree_order)), tuple(sorted(left, key=tree_order)), alike)

"""What the watcher counts as a problem, and which problems it must leave to a person."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from stoker.engine.actions.check import look_at
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action, Disruption
from stoker.model.errors import InputError, Problem, listed
from stoker.model.paths import is_within, lineage
from stoker.model.records import Copy, Finding, Health, Spared
from stoker.resources.copies import is_replaced_if_broken
from stoker.resources.registry import is_holder, kind_of
from stoker.service.common.planning import LoadedStack, LocalPlan

_UNFINISHED = "its heal did not complete"


async def find_problems(stack: LoadedStack) -> dict[str, Finding]:
    """By path: what the cloud shows, what is marked, and what an earlier heal left undone."""
    ledger = stack.ledger
    complete = [copy for copy in shown_copies(ledger).values() if copy.ready]
    found = {it.path: it for it in (await look_at(stack.world, ledger, complete)).values()}
    for key, copy in ledger.copies.items():
        if copy.is_aside:
            continue
        if mark := ledger.marks.get(key):
            found[copy.path] = Finding(key, copy.path, Health.BROKEN, mark.reason)
        elif not is_holder(copy) and (copy.error or not copy.ready or key in ledger.intents):
            found.setdefault(copy.path, Finding(key, copy.path, Health.BROKEN, _UNFINISHED))
    if not found and not ledger.root.is_settled:
        found[""] = Finding("", "", Health.BROKEN, "the last heal did not complete")
    return found


def describe(finding: Finding) -> str:
    return f"{finding.finding}: {finding.detail}"


def reason_to_leave(ledger: Ledger, finding: Finding) -> str | None:
    """None if the watcher may try to heal it. A mark is a person's order, so it lifts the last two rules."""
    if finding.finding is Health.UNKNOWN or (finding.drift and not any(it.mendable for it in finding.drift)):
        return f"{describe(finding)}, which no heal can mend"
    if any(is_within(finding.path, path) for path in ledger.root.owed):
        return f"{describe(finding)}. A change of it is owed, so it is left to an apply"
    if finding.key in ledger.marks or not (copy := ledger.copies.get(finding.key)):
        return None
    if copy.spared is Spared.DELETE:
        return f"{describe(finding)}. A rollback has spared it, and the template lacks it"
    if finding.finding is Health.BROKEN and finding.detail != _UNFINISHED and _is_storage(copy):
        return f"{describe(finding)}. It holds data, so the watcher does not replace it"
    return None


def lost_paths(ledger: Ledger, findings: Iterable[Finding]) -> set[str]:
    return {it.path for it in findings if it.finding in (Health.MISSING, Health.BROKEN) and it.key not in ledger.marks}


def over_budget(ledger: Ledger, paths: Collection[str], budget: int | None, predicate: str) -> str | None:
    """The message, if these are too many. An attachment is lost with what it joins, so it does not count."""
    counted = [it for it in shown_copies(ledger).values() if kind_of(it).service and not kind_of(it).attachment]
    lost = [copy for copy in counted if copy.path in paths]
    if budget is None:
        of_kind = Counter(copy.kind for copy in counted)
        over = {kind for kind, n in Counter(it.kind for it in lost).items() if n > max(2, of_kind[kind] // 4)}
        lost, allowed = [copy for copy in lost if copy.kind in over], "a quarter of their type"
    else:
        lost, allowed = lost if len(lost) > budget else [], str(budget)
    if not lost:
        return None
    what = f"{len(lost)} resources {predicate} ({listed([it.path for it in lost])}), and the budget is {allowed}"
    return f"{what}. If the cloud is sound, run `stoker heal`, or raise --budget"


def refuse_harm(plan: LocalPlan, chosen: Mapping[str, Finding], budget: int | None) -> None:
    """Raises `InputError` if a heal of the chosen resources would do what only a person may agree to."""
    ledger, steps = plan.operation.ledger, plan.operation.plan
    hint = "`stoker heal` shows what would be lost, and asks."
    if wiped := sorted(steps.wiped.intersection(chosen)):
        raise InputError(Problem(f"{listed(wiped)} still works, and would be wiped", hint=hint))
    losing = (ledger.copies[key] for key in steps.losses)
    if storage := sorted(it.path for it in losing if _has_storage(it) or it.key in steps.removals.with_side_loss):
        raise InputError(Problem(f"the watcher never deletes the data of {listed(storage)}", hint=hint))
    if stranded := _stranded(plan):
        raise InputError(Problem(f"{listed(stranded)} is still part of a resource that is left alone", hint=hint))
    if others := also_lost(plan, chosen):
        remade = {*others, *lost_paths(ledger, chosen.values())}
        if message := over_budget(ledger, remade, budget, "would be made anew"):
            raise InputError(Problem(message))


def refuse_unseen_readers(plan: LocalPlan, problems: Mapping[str, Finding]) -> None:
    """A resource that cannot be looked at is left alone. It would keep an old id that it reads, and look healthy."""
    ledger, made = plan.operation.ledger, (Action.CREATE, Action.REPLACE)
    remade = {path for it in plan.changes if it.action in made for path in lineage(it.path)}
    for finding in problems.values():
        copy = ledger.copies.get(finding.key) if finding.finding is Health.UNKNOWN else None
        if copy and any(not remade.isdisjoint(it.needs) for it in (copy, *ledger.holders(copy))):
            raise InputError(Problem(f"{copy.path} reads what would be made again, and cannot be looked at now"))


def also_lost(plan: LocalPlan, chosen: Collection[str]) -> list[str]:
    """The healthy resources that would be replaced or wiped only because they read one that is healed."""
    losing = (it for it in plan.changes if it.disruption is Disruption.DATA_LOSS and not it.holder)
    return [it.path for it in losing if not any(above in chosen for above in lineage(it.path))]


def _stranded(plan: LocalPlan) -> list[str]:
    """What the heal would let go of, though a resource that it leaves alone would take that along one day."""
    ledger, removals = plan.operation.ledger, plan.operation.plan.removals
    excluded = plan.operation.options.excluded
    left_alone = (it for it in ledger.copies.values() if not excluded.isdisjoint(lineage(it.path)))
    parts = {part.id for copy in left_alone for part in kind_of(copy).takes_along(copy)}
    going = (ledger.copies[key] for key in removals.doomed if removals.health.get(key) is not Health.MISSING)
    return sorted(it.path for it in going if it.id in parts)


def _is_storage(copy: Copy) -> bool:
    """Such as a volume, a zone or a database, which is there to keep data. A server is not."""
    return bool(kind_of(copy).service) and not is_replaced_if_broken(copy)


def _has_storage(copy: Copy) -> bool:
    return _is_storage(copy) or kind_of(copy).deletes_volumes(copy)

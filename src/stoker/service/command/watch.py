"""The watcher: looks at a stack, and heals what is confirmed, allowed and not too much."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum

from msgspec import Struct

from stoker.cloud import CloudError
from stoker.engine.actions.check import look_at
from stoker.engine.state.events import copy_event, stack_event
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action, Disruption
from stoker.model.errors import InputError, OperationFailed, Problem, listed, summary
from stoker.model.paths import lineage
from stoker.model.records import Copy, Finding, Health, Progress, Spared, Terms, Verb
from stoker.resources.copies import is_replaced_if_broken
from stoker.resources.registry import is_holder, kind_of
from stoker.runner.admission import Work
from stoker.service.command.operations import apply, disruption
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import find_root
from stoker.service.common.planning import LoadedStack, Plan, make_plan
from stoker.store import Batch, Projects

_CONFIRM_SECONDS = 10
_LONGEST_BACKOFF = 3600
_TRIED_SINGLY = 20
_UNFINISHED = "its heal did not complete"
_LOST = (Health.MISSING, Health.BROKEN)


class Ruling(StrEnum):
    SKIPPED = "skipped"
    UNCONFIRMED = "unconfirmed"
    LEFT = "left"
    WAITING = "waiting"
    PAUSED = "paused"
    REFUSED = "refused"
    HEALING = "healing"
    HEALED = "healed"
    FAILED = "failed"


class Verdict(Struct, frozen=True):
    """One decision of the watcher. The path is empty for the whole stack."""

    time: float
    path: str
    decision: Ruling
    reason: str


class WatchSettings(Struct, frozen=True):
    interval: float
    budget: int | None = None
    max_disruption: str | None = None
    timeout: float = 3600
    public_url: str | None = None


async def start_watching(
    workspace: Workspace, name: str, settings: WatchSettings, listener: Callable[[Verdict], None]
) -> "Watcher":
    if not settings.interval > 0:
        raise InputError(Problem("the interval must be more than 0 seconds"))
    await workspace.world(root := find_root(workspace.store, name))  # It refuses the wrong cloud.
    return Watcher(workspace, root.id, settings, listener)


class Watcher:
    """It locks the root only to heal, so a round that finds nothing is in nobody's way."""

    def __init__(
        self, workspace: Workspace, stack: str, settings: WatchSettings, listener: Callable[[Verdict], None]
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._clock = workspace.clock
        self._stack = stack
        self._settings = settings
        self._max_disruption = disruption(settings.max_disruption or Disruption.RESTART)
        self._listener = listener
        self._said: dict[str, tuple[Ruling, str]] = {}
        self._tries: dict[str, tuple[int, float]] = {}
        """By path: how often in a row it was acted on, and when it may be again."""

    async def round(self) -> bool:
        """Returns whether the stack is healthy now. Raises `InputError` once it is gone."""
        root = self._store.root_of(Projects.ALL, self._stack)
        if root is None or root.is_deleted:
            raise InputError(Problem("the stack is destroyed, so there is nothing to watch"))
        try:
            return await self._check_and_heal(await self._workspace.open(root))
        except (InputError, CloudError) as error:  # It is busy, or the cloud is away.
            self._say(Ledger(root), "", Ruling.SKIPPED, str(error))
            return False

    async def _check_and_heal(self, stack: LoadedStack) -> bool:
        stack.admit(Work.WATCH)
        await stack.world.cloud.account()
        ledger, troubles = stack.ledger, await _troubles(stack)
        self._forget_all_but(troubles)
        self._drop_findings(ledger, [it for it in ledger.findings.values() if it.path not in troubles])
        if not (due := [path for path, finding in troubles.items() if self._is_due(ledger, path, finding)]):
            return not troubles
        await self._clock.sleep(min(self._settings.interval, _CONFIRM_SECONDS))
        stack = await self._workspace.open(ledger.root)
        stack.admit(Work.WATCH)
        if stack.ledger.root.epoch != ledger.root.epoch:
            raise InputError(Problem("another command has changed the stack meanwhile"))
        ledger, again = stack.ledger, await _troubles(stack)
        confirmed = {it: again[it] for it in due if it in again and again[it].finding is troubles[it].finding}
        for path in (it for it in due if it not in confirmed):
            self._say(ledger, path, Ruling.UNCONFIRMED, f"a second look did not find it {troubles[path].finding}")
        if confirmed and (why := self._over_budget(ledger, _lost(ledger, again.values()), "look lost at once")):
            self._say(ledger, "", Ruling.PAUSED, why)
            return False
        if not (tried := await self._heal(stack, confirmed, again.keys()) if confirmed else {}):
            return not again
        stack = await self._workspace.open(ledger.root)
        ledger, left = stack.ledger, await _troubles(stack)
        for path, action in tried.items():
            if path in left:
                self._say(ledger, path, Ruling.FAILED, f"it is still {_told(left[path])}")
            else:
                self._say(
                    ledger, path, Ruling.HEALED, f"by its {action}" if action is not Action.KEEP else "all is done"
                )
        return not left

    def _is_due(self, ledger: Ledger, path: str, finding: Finding) -> bool:
        tries, not_before = self._tries.get(path, (0, 0))
        if finding.finding is Health.UNKNOWN or (finding.drift and not any(it.mendable for it in finding.drift)):
            self._say(ledger, path, Ruling.LEFT, f"{_told(finding)}, which no heal can mend")
        elif (copy := ledger.copies.get(finding.key)) and copy.spared is Spared.DELETE and copy.key not in ledger.marks:
            self._say(
                ledger, path, Ruling.LEFT, f"{_told(finding)}. A rollback has spared it, and the template lacks it"
            )
        elif _needs_a_person(ledger, finding):
            self._say(ledger, path, Ruling.LEFT, f"{_told(finding)}. It holds data, so the watcher does not replace it")
        elif self._clock.now() >= not_before:
            return True
        elif self._said.get(path, ("",))[0] is not Ruling.REFUSED:
            self._say(ledger, path, Ruling.WAITING, f"backing off for {self._pause(tries):g} s after try {tries}")
        return False

    def _over_budget(self, ledger: Ledger, paths: Collection[str], plight: str) -> str:
        """An attachment goes with what it joins, and does not count."""
        counted = [it for it in shown_copies(ledger).values() if kind_of(it).service and not kind_of(it).attachment]
        lost = [copy for copy in counted if copy.path in paths]
        if (budget := self._settings.budget) is None:
            of_kind = Counter(copy.kind for copy in counted)
            over = {kind for kind, n in Counter(it.kind for it in lost).items() if n > max(2, of_kind[kind] // 4)}
            lost, allowed = [copy for copy in lost if copy.kind in over], "a quarter of their type"
        else:
            lost, allowed = lost if len(lost) > budget else [], str(budget)
        if not lost:
            return ""
        what = f"{len(lost)} resources {plight} ({listed([it.path for it in lost])}), and the budget is {allowed}"
        return f"{what}. If the cloud is sound, run `stoker heal`, or raise --budget"

    async def _heal(
        self, stack: LoadedStack, chosen: dict[str, Finding], troubled: Collection[str]
    ) -> dict[str, Action]:
        """If the heal completes: what it has done to each path that it was allowed to take on."""
        ledger, settings = stack.ledger, self._settings
        for path in chosen:
            tries = self._tries.get(path, (0, 0))[0] + 1
            self._tries[path] = tries, self._clock.now() + self._pause(tries)
        try:
            plan = await self._plan(stack, chosen, troubled)
        except InputError as error:
            chosen = await self._allowed(stack, chosen, troubled, error)
            if not chosen:
                return {}
            plan = await self._plan(stack, chosen, troubled)
        for path, finding in chosen.items():
            self._say(ledger, path, Ruling.HEALING, _told(finding))
        for path in _also_lost(plan, chosen):
            self._say(ledger, path, Ruling.HEALING, "it reads what is healed, and loses its data")
        try:
            await apply(self._workspace, plan, Terms(timeout_minutes=settings.timeout / 60), settings.public_url)
        except OperationFailed as error:
            blamed = {it.path: it.message for it in error.failures}
            for path in chosen if not blamed.keys().isdisjoint(chosen) else ():
                if path not in blamed:  # It only gave way.
                    del self._tries[path]
            for path, message in blamed.items():
                tries = self._tries.get(path, (1, 0))[0]
                self._tries[path] = tries, self._clock.now() + self._pause(tries)
                self._say(ledger, path, Ruling.FAILED, message)
            return {}
        done = {it.path: it.action for it in plan.changes}
        return {path: done.get(path, Action.KEEP) for path in chosen}

    async def _allowed(
        self, stack: LoadedStack, chosen: dict[str, Finding], troubled: Collection[str], error: InputError
    ) -> dict[str, Finding]:
        """One resource that a guard keeps from being healed must not keep the others."""
        refusals = dict.fromkeys(chosen, error)
        for path, finding in chosen.items() if 1 < len(chosen) <= _TRIED_SINGLY else ():
            try:
                await self._plan(stack, {path: finding}, troubled)
                del refusals[path]
            except InputError as own:
                refusals[path] = own
        for path, refusal in refusals.items():
            self._say(stack.ledger, path, Ruling.REFUSED, summary(refusal.problems))
        return {path: finding for path, finding in chosen.items() if path not in refusals}

    async def _plan(self, stack: LoadedStack, chosen: Mapping[str, Finding], troubled: Collection[str]) -> Plan:
        ledger, spared = stack.ledger, frozenset(troubled).difference(chosen, {""})
        options = Options(Heal(spared), max_disruption=self._max_disruption)
        leaves = (it for it in chosen.values() if it.key in ledger.copies and not is_holder(ledger.copies[it.key]))
        findings = [it for it in leaves if it.key not in ledger.marks]
        plan = await make_plan(stack, Work.WATCH, stack.stored_input(), options, assumed=findings)
        steps, hint = plan.operation.plan, "`stoker heal` shows what would be lost, and asks."
        if wiped := sorted(steps.wiped.intersection(chosen)):
            raise InputError(Problem(f"{listed(wiped)} still works, and would be wiped", hint=hint))
        losing = (ledger.copies[key] for key in steps.losses)
        if storage := sorted(it.path for it in losing if _has_storage(it) or it.key in steps.removals.with_side_loss):
            raise InputError(Problem(f"the watcher never deletes the data of {listed(storage)}", hint=hint))
        if (others := _also_lost(plan, chosen)) and (
            why := self._over_budget(ledger, {*others, *_lost(ledger, chosen.values())}, "would be made anew")
        ):
            raise InputError(Problem(why))
        if plan.refusals:
            raise InputError(*plan.refusals)
        if self._settings.public_url is None:
            plan.without_public_url()
        return plan

    def _drop_findings(self, ledger: Ledger, past: list[Finding]) -> None:
        """Those of an earlier check, which would keep the stack's status failed."""
        if past:
            with self._store.writing(ledger.root) as rows:
                rows.write(Batch(records={(Finding, it.key): None for it in past}))

    def _pause(self, tries: int) -> float:
        return min(math.ldexp(self._settings.interval, min(tries, 30)), _LONGEST_BACKOFF)

    def _forget_all_but(self, troubles: Collection[str]) -> None:
        """One that stays healthy for as long again as it had to wait starts afresh."""
        now = self._clock.now()
        self._said = {path: said for path, said in self._said.items() if path in troubles or (troubles and not path)}
        self._tries = {
            path: (tries, until)
            for path, (tries, until) in self._tries.items()
            if path in troubles or now < until + self._pause(tries)
        }

    def _say(self, ledger: Ledger, path: str, ruling: Ruling, reason: str) -> None:
        """A decision that stands from round to round is told once."""
        if self._said.get(path) == (ruling, reason):
            return
        self._said[path] = ruling, reason
        now, copy = self._clock.now(), shown_copies(ledger).get(path)
        progress = Progress.COMPLETE if ruling in (Ruling.HEALED, Ruling.UNCONFIRMED) else Progress.FAILED
        told = Verb.CHECK, progress, f"watch: {ruling}: {reason}"
        with self._store.writing(ledger.root) as rows:
            rows.write(
                Batch(events=[copy_event(now, copy, *told) if copy else stack_event(now, ledger.root.id, *told)])
            )
        self._listener(Verdict(now, path, ruling, reason))


async def _troubles(stack: LoadedStack) -> dict[str, Finding]:
    """By path: what the cloud shows, what is marked, and what an earlier heal left undone."""
    world, ledger = stack.world, stack.ledger
    leaves = [copy for copy in shown_copies(ledger).values() if copy.ready]
    found = {it.path: it for it in (await look_at(world, ledger, leaves)).values()}
    for key, copy in ledger.copies.items():
        if mark := ledger.marks.get(key):
            found[copy.path] = Finding(key, copy.path, Health.BROKEN, mark.reason)
        elif not is_holder(copy) and (copy.error or not copy.ready or key in ledger.intents):
            found.setdefault(copy.path, Finding(key, copy.path, Health.BROKEN, _UNFINISHED))
    if not found and not ledger.root.is_settled:
        found[""] = Finding("", "", Health.BROKEN, "the last heal did not complete")
    return found


def _is_storage(copy: Copy) -> bool:
    """Such as a volume, a zone or a database, which is there to keep data. A server is not."""
    return bool(kind_of(copy).service) and not is_replaced_if_broken(copy)


def _has_storage(copy: Copy) -> bool:
    return _is_storage(copy) or kind_of(copy).deletes_volumes(copy)


def _needs_a_person(ledger: Ledger, finding: Finding) -> bool:
    copy = ledger.copies.get(finding.key)
    is_in_error = finding.finding is Health.BROKEN and finding.detail != _UNFINISHED and finding.key not in ledger.marks
    return is_in_error and copy is not None and _is_storage(copy)


def _lost(ledger: Ledger, troubles: Iterable[Finding]) -> set[str]:
    return {it.path for it in troubles if it.finding in _LOST and it.key not in ledger.marks}


def _also_lost(plan: Plan, chosen: Collection[str]) -> list[str]:
    """What works, and would be replaced or wiped only because it reads what is healed."""
    losing = (it for it in plan.changes if it.disruption is Disruption.DATA_LOSS and not it.holder)
    return [it.path for it in losing if not any(above in chosen for above in lineage(it.path))]


def _told(finding: Finding) -> str:
    return f"{finding.finding}: {finding.detail}"

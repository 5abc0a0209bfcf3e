"""The watcher: checks a stack round by round, and heals what `watch_rules` allows."""

import math
from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct

from stoker.cloud import CloudError
from stoker.engine.state.events import copy_event, stack_event
from stoker.engine.state.kept import expired
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action, Disruption
from stoker.model.clock import Clock
from stoker.model.errors import InputError, OperationFailed, Problem, listed, summary
from stoker.model.records import Finding, Progress, Terms, Verb
from stoker.model.refusals import Damaged
from stoker.resources.registry import is_holder
from stoker.runner.admission import Work
from stoker.service.command import watch_rules as rules
from stoker.service.command.operations import apply, disruption
from stoker.service.command.workspace import Workspace
from stoker.service.common.planning import LoadedStack, LocalPlan, make_plan
from stoker.store import Batch, Projects

_CONFIRM_SECONDS = 10
_LONGEST_BACKOFF = 3600
_MOST_PLANNED_SINGLY = 20

_Findings: TypeAlias = Mapping[str, Finding]
"""By path."""


class Decision(StrEnum):
    SKIPPED = "skipped"
    UNCONFIRMED = "unconfirmed"
    LEFT = "left"
    WAITING = "waiting"
    PAUSED = "paused"
    REFUSED = "refused"
    HEALING = "healing"
    HEALED = "healed"
    FAILED = "failed"
    EXPIRED = "expired"


class WatchEvent(Struct, frozen=True):
    """One decision of the watcher. The path is empty for the whole stack."""

    time: float
    path: str
    decision: Decision
    reason: str
    stack: str = ""


class WatchSettings(Struct, frozen=True):
    interval: float
    budget: int | None = None
    max_disruption: str | None = None
    timeout: float = 3600
    public_url: str | None = None


async def start_watching(
    workspace: Workspace, name: str | None, settings: WatchSettings, listener: Callable[[WatchEvent], None]
) -> "Watcher | AllWatchers":
    """With no name, it watches every stack of the cloud."""
    if not settings.interval > 0:
        raise InputError(Problem("the interval must be more than 0 seconds"))
    if name is None:
        return AllWatchers(workspace, lambda stack: Watcher(workspace, stack, settings, listener))
    await workspace.world(root := workspace.stacks.find(name))  # It refuses the wrong cloud.
    return Watcher(workspace, root.id, settings, listener)


class AllWatchers:
    """Takes the stacks in turn, and finds new ones at each round."""

    def __init__(self, workspace: Workspace, new_watcher: Callable[[str], "Watcher"]) -> None:
        self._workspace = workspace
        self._new_watcher = new_watcher
        self._watchers: dict[str, Watcher] = {}

    async def round(self) -> bool:
        known, results = self._watchers, []
        self._watchers = {it.id: known.get(it.id) or self._new_watcher(it.id) for it in self._workspace.roots()}
        for watcher in self._watchers.values():
            try:
                results.append(await watcher.round())
            except InputError as error:  # It is damaged, or was destroyed meanwhile.
                results.append(not isinstance(error, Damaged))
        return all(results)


class Watcher:
    """It locks the root only to heal, so a round that finds nothing blocks nobody."""

    def __init__(
        self, workspace: Workspace, stack: str, settings: WatchSettings, listener: Callable[[WatchEvent], None]
    ) -> None:
        self._workspace = workspace
        self._stack = stack
        self._settings = settings
        self._max_disruption = disruption(settings.max_disruption or Disruption.RESTART)
        self._backoff = _Backoff(workspace.clock, settings.interval)
        self._log = _DecisionLog(workspace, listener)

    async def round(self) -> bool:
        """Returns whether the stack is healthy now. Raises `InputError` once it is gone."""
        root = self._workspace.store.root_of(Projects.ALL, self._stack)
        if root is None or root.is_deleted:
            raise InputError(Problem("the stack is destroyed, so there is nothing to watch"))
        try:
            if root.kept_until is not None and root.kept_until <= self._workspace.clock.now():
                await self._delete_expired(await self._workspace.open(root))
            return await self._check_and_heal(await self._workspace.open(root))
        except (InputError, CloudError) as error:  # The stack is busy, or the cloud does not answer.
            self._log.add(Ledger(root), "", Decision.SKIPPED, str(error))
            return False

    async def _delete_expired(self, stack: LoadedStack) -> None:
        stack.admit(Work.EXPIRE)
        due = sorted({copy.path for copy in expired(stack.ledger, self._workspace.clock.now()) if not is_holder(copy)})
        if failures := await self._workspace.runner.delete_expired(stack.ledger):
            self._log.add(stack.ledger, "", Decision.FAILED, f"a kept copy would not delete: {summary(failures)}")
        elif due:
            self._log.add(stack.ledger, "", Decision.EXPIRED, f"the kept copies of {listed(due)} are deleted")

    async def _check_and_heal(self, stack: LoadedStack) -> bool:
        first = await self._check(stack)
        due = {path: finding for path, finding in first.items() if self._is_due(stack.ledger, path, finding)}
        if not due:
            return not first

        stack = await self._reload_after_pause(stack)
        problems = await rules.find_problems(stack)
        confirmed = self._confirm(stack.ledger, due, problems)
        if not confirmed or self._is_too_much_lost(stack.ledger, problems):
            return not problems

        plan, chosen = await self._plan_what_is_allowed(stack, confirmed, problems)
        if not plan or not await self._apply(plan, chosen):
            return False
        return await self._verify(plan, chosen)

    async def _check(self, stack: LoadedStack) -> _Findings:
        """Finds the problems, and forgets those of earlier rounds and checks that are gone."""
        stack.admit(Work.WATCH)
        await stack.world.cloud.account()
        problems = await rules.find_problems(stack)
        self._log.keep_only(problems)
        self._backoff.keep_only(problems)
        # A finding that `stoker check` has stored would keep the stack's status failed.
        with stack.store.writing(stack.ledger.root) as rows:
            rows.note_check(self._workspace.clock.now())
            if gone := [it for it in stack.ledger.findings.values() if it.path not in problems]:
                rows.write(Batch(records={(Finding, it.key): None for it in gone}))
        return problems

    def _is_due(self, ledger: Ledger, path: str, finding: Finding) -> bool:
        if reason := rules.reason_to_leave(ledger, finding):
            self._log.add(ledger, path, Decision.LEFT, reason)
        elif not (reason := self._backoff.reason_to_wait(path)):
            return True
        elif self._log.last(path) is not Decision.REFUSED:
            self._log.add(ledger, path, Decision.WAITING, reason)
        return False

    async def _reload_after_pause(self, earlier: LoadedStack) -> LoadedStack:
        await self._workspace.clock.sleep(min(self._settings.interval, _CONFIRM_SECONDS))
        stack = await self._workspace.open(earlier.ledger.root)
        stack.admit(Work.WATCH)
        if stack.ledger.root.epoch != earlier.ledger.root.epoch:
            raise InputError(Problem("another command has changed the stack meanwhile"))
        return stack

    def _confirm(self, ledger: Ledger, first: _Findings, second: _Findings) -> _Findings:
        """Only a problem that two checks agree on is healed."""
        confirmed = {}
        for path, earlier in first.items():
            if path in second and second[path].finding is earlier.finding:
                confirmed[path] = second[path]
            else:
                self._log.add(ledger, path, Decision.UNCONFIRMED, f"a second look did not find it {earlier.finding}")
        return confirmed

    def _is_too_much_lost(self, ledger: Ledger, problems: _Findings) -> bool:
        """Many losses at once are more likely an outage of the cloud, which a heal would make worse."""
        lost = rules.lost_paths(ledger, problems.values())
        if reason := rules.over_budget(ledger, lost, self._settings.budget, "look lost at once"):
            self._log.add(ledger, "", Decision.PAUSED, reason)
        return bool(reason)

    async def _plan_what_is_allowed(
        self, stack: LoadedStack, chosen: _Findings, problems: _Findings
    ) -> tuple[LocalPlan | None, _Findings]:
        """If the heal of them all is refused, they are added one by one, so that one refusal blocks no other."""
        for path in chosen:
            self._backoff.count_try(path)
        try:
            return await self._plan(stack, chosen, problems), chosen
        except InputError as error:
            refusals = dict.fromkeys(chosen, error)
        plan, allowed = None, dict[str, Finding]()
        for path, finding in chosen.items() if 1 < len(chosen) <= _MOST_PLANNED_SINGLY else ():
            try:
                plan = await self._plan(stack, {**allowed, path: finding}, problems)
                allowed[path] = finding
                del refusals[path]
            except InputError as error:
                refusals[path] = error
        for path, refusal in refusals.items():
            self._log.add(stack.ledger, path, Decision.REFUSED, summary(refusal.problems))
        return plan, allowed

    async def _plan(self, stack: LoadedStack, chosen: _Findings, problems: _Findings) -> LocalPlan:
        """Plans a heal of the chosen problems alone. Raises `InputError` if the watcher may not apply it."""
        ledger, left_alone = stack.ledger, frozenset(problems).difference(chosen, {""})
        options = Options(Heal(left_alone), max_disruption=self._max_disruption)
        leaves = (it for it in chosen.values() if it.key in ledger.copies and not is_holder(ledger.copies[it.key]))
        findings = [it for it in leaves if it.key not in ledger.marks]
        plan = await make_plan(stack, Work.WATCH, stack.stored_input(), options, assumed=findings)
        rules.refuse_harm(plan, chosen, self._settings.budget)
        rules.refuse_unseen_readers(plan, problems)
        if plan.refusals:
            raise InputError(*plan.refusals)
        if self._settings.public_url is None:
            plan.without_public_url()
        return plan

    async def _apply(self, plan: LocalPlan, chosen: _Findings) -> bool:
        """Returns whether the heal completed."""
        ledger, settings = plan.operation.ledger, self._settings
        for path, finding in chosen.items():
            self._log.add(ledger, path, Decision.HEALING, rules.describe(finding))
        for path in rules.also_lost(plan, chosen):
            self._log.add(ledger, path, Decision.HEALING, "it reads what is healed, and loses its data")
        try:
            terms = Terms(timeout_minutes=settings.timeout / 60)
            await apply(self._workspace, plan, terms, settings.public_url, message="by the watcher")
        except OperationFailed as error:
            failed = {it.path: it.message for it in error.failures}
            if not failed.keys().isdisjoint(chosen):
                for path in chosen.keys() - failed.keys():  # It was only stopped by another's failure.
                    self._backoff.reset(path)
            for path, message in failed.items():
                self._backoff.restart_pause(path)
                self._log.add(ledger, path, Decision.FAILED, message)
            return False
        return True

    async def _verify(self, plan: LocalPlan, healed: _Findings) -> bool:
        """Checks once more, and returns whether the stack is healthy."""
        stack = await self._workspace.open(plan.operation.ledger.root)
        left, actions = await rules.find_problems(stack), {it.path: it.action for it in plan.changes}
        for path in healed:
            if path in left:
                self._log.add(stack.ledger, path, Decision.FAILED, f"it is still {rules.describe(left[path])}")
            else:
                action = actions.get(path, Action.KEEP)
                how = "all is done" if action is Action.KEEP else f"by its {action}"
                self._log.add(stack.ledger, path, Decision.HEALED, how)
        return not left


class _Backoff:
    """The pause before a resource is healed again doubles with each try."""

    def __init__(self, clock: Clock, interval: float) -> None:
        self._clock = clock
        self._interval = interval
        self._tries: dict[str, tuple[int, float]] = {}
        """By path: the number of tries in a row, and when the pause ends."""

    def reason_to_wait(self, path: str) -> str | None:
        tries, end = self._tries.get(path, (0, 0))
        return f"backing off for {self._pause(tries):g} s after try {tries}" if self._clock.now() < end else None

    def count_try(self, path: str) -> None:
        tries = self._tries.get(path, (0, 0))[0] + 1
        self._tries[path] = tries, self._clock.now() + self._pause(tries)

    def restart_pause(self, path: str) -> None:
        tries = self._tries.get(path, (1, 0))[0]
        self._tries[path] = tries, self._clock.now() + self._pause(tries)

    def reset(self, path: str) -> None:
        del self._tries[path]

    def keep_only(self, unhealthy: Collection[str]) -> None:
        """A healthy resource is forgotten only after a second pause, so one that keeps breaking still backs off."""
        for path, (tries, end) in list(self._tries.items()):
            if path not in unhealthy and self._clock.now() >= end + self._pause(tries):
                self.reset(path)

    def _pause(self, tries: int) -> float:
        return min(math.ldexp(self._interval, min(tries, 30)), _LONGEST_BACKOFF)


class _DecisionLog:
    """Stores each decision as an event and tells the listener, unless it repeats the last one for that path."""

    def __init__(self, workspace: Workspace, listener: Callable[[WatchEvent], None]) -> None:
        self._workspace = workspace
        self._listener = listener
        self._last: dict[str, tuple[Decision, str]] = {}

    def last(self, path: str) -> Decision | None:
        return self._last[path][0] if path in self._last else None

    def keep_only(self, unhealthy: Collection[str]) -> None:
        kept = {*unhealthy, ""} if unhealthy else set()
        self._last = {path: last for path, last in self._last.items() if path in kept}

    def add(self, ledger: Ledger, path: str, decision: Decision, reason: str) -> None:
        if self._last.get(path) == (decision, reason):
            return
        self._last[path] = decision, reason
        now, copy = self._workspace.clock.now(), shown_copies(ledger).get(path)
        is_well = decision in (Decision.HEALED, Decision.UNCONFIRMED, Decision.EXPIRED)
        progress = Progress.COMPLETE if is_well else Progress.FAILED
        status = Verb.CHECK, progress, f"watch: {decision}: {reason}"
        event = copy_event(now, copy, *status) if copy else stack_event(now, ledger.root.id, *status)
        with self._workspace.store.writing(ledger.root) as rows:
            rows.write(Batch(events=[event]))
        self._listener(WatchEvent(now, path, decision, reason, ledger.root.name))

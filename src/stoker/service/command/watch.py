"""The watcher: checks a stack round by round, and heals what `watch_rules` allows.

A round has up to three steps: a look, a second look that plans a heal, and a look after that heal. Whoever drives the
round waits and applies between them: a command (`Watcher.round`), a server's client, or a server.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.state.events import copy_event, stack_event
from stoker.engine.state.kept import expired
from stoker.engine.state.ledger import Ledger, whole_ledger
from stoker.engine.state.options import Heal, Options
from stoker.engine.state.status import shown_copies
from stoker.model.changes import Action, Disruption
from stoker.model.clock import Clock
from stoker.model.errors import Failure, InputError, OperationFailed, Problem, listed, summary
from stoker.model.records import Finding, Progress, Root, Terms, Verb
from stoker.model.refusals import Damaged
from stoker.model.watching import Decision, Healing, Suspect, Tries, WatchEvent, WatchMemory, WatchSettings
from stoker.resources.registry import is_holder
from stoker.runner.admission import Work
from stoker.service.command import watch_rules as rules
from stoker.service.command.operations import apply, disruption
from stoker.service.command.workspace import Workspace
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LoadedStack, LocalPlan, make_plan
from stoker.store import Batch, Projects

GONE = "the stack is destroyed, so there is nothing to watch"
MESSAGE = "by the watcher"
"""For the history."""

_CONFIRM_SECONDS = 10
_LONGEST_SECONDS = 10**9
_LONGEST_BACKOFF = 3600
_MOST_PLANNED_SINGLY = 20
_MOST_UNRECORDED = 100

_Findings: TypeAlias = Mapping[str, Finding]
"""By path."""


class HealOutcome(Struct, frozen=True):
    """How the heal that a step has planned has ended. With neither field, it has completed."""

    failures: tuple[Failure, ...] = ()
    refusal: str = ""
    """Why it did not begin."""


class Step(Struct, frozen=True, kw_only=True):
    """What comes of one step of a round. With neither a pause nor a plan, the round is over."""

    healthy: bool = False
    pause: float = 0
    """A second look is due after this many seconds."""
    plan: Plan | None = None
    """The heal to apply. The next step is told its outcome."""
    is_gone: bool = False
    decisions: tuple[WatchEvent, ...] = ()
    memory: WatchMemory = WatchMemory()
    """For the next step."""


def checked_settings(settings: WatchSettings) -> WatchSettings:
    """With the default that destroys nothing."""
    if not 0 < settings.interval <= _LONGEST_SECONDS:
        raise InputError(Problem(f"the interval must be more than 0 seconds, and at most {_LONGEST_SECONDS:,}"))
    if not 0 <= settings.timeout <= _LONGEST_SECONDS:
        raise InputError(Problem(f"the time-out must be 0 seconds or more, and at most {_LONGEST_SECONDS:,}"))
    if (settings.budget or 0) < 0:
        raise InputError(Problem("the budget must be 0 or more"))
    return replace(settings, max_disruption=disruption(settings.max_disruption or Disruption.RESTART).value)


async def start_watching(
    workspace: Workspace,
    name: str | None,
    settings: WatchSettings,
    listener: Callable[[WatchEvent], None],
    public_url: str | None = None,
) -> "Watcher | AllWatchers":
    """In this process. With no name, it watches every stack of the cloud."""
    new_watcher = partial(Watcher, workspace, checked_settings(settings), listener, public_url, WatchMemory())
    if name is None:
        return AllWatchers(workspace, new_watcher)
    return new_watcher(*await stacks_to_watch(workspace, name))


async def stacks_to_watch(workspace: Workspace, name: str | None = None) -> list[str]:
    """The id of the stack with this name, or else those of all stacks."""
    if name is None:
        return [root.id for root in workspace.roots()]
    await workspace.world(root := workspace.stacks.find(name))  # It refuses the wrong cloud.
    return [root.id]


async def take_step(
    workspace: Workspace,
    stack: str,
    settings: WatchSettings,
    memory: WatchMemory | None = None,
    outcome: HealOutcome | None = None,
) -> Step:
    """One step of the watcher on a stack: a first look, a second look, or the look after a heal.

    It records its decisions, and changes nothing in the cloud.
    """
    valid, told = checked_settings(settings), list[WatchEvent]()
    if (root := workspace.stacks.holding(stack) or workspace.stacks.find(stack)).is_deleted:
        return Step(is_gone=True)
    watcher = Watcher(workspace, valid, told.append, workspace.public_url, memory or WatchMemory(), root.id)
    step = await watcher.step(root, outcome)
    return replace(step, decisions=tuple(told), memory=watcher.memory)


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
        self,
        workspace: Workspace,
        settings: WatchSettings,
        listener: Callable[[WatchEvent], None],
        public_url: str | None,
        memory: WatchMemory,
        stack: str,
    ) -> None:
        self._workspace = workspace
        self._stack = stack
        self._settings = settings
        self._public_url = public_url
        self._backoff = _Backoff(workspace.clock, settings.interval, memory.tries)
        self._log = _DecisionLog(workspace, listener, memory.last)
        self._unfinished = replace(memory, tries=(), last=())
        """What the last step has left for the next step of its round."""

    @property
    def memory(self) -> WatchMemory:
        return replace(self._unfinished, tries=self._backoff.tries, last=self._log.latest)

    async def round(self) -> bool:
        """Takes its steps in this process. Returns whether the stack is healthy now, or raises once it is gone."""
        root = self._workspace.store.root_of(Projects.ALL, self._stack)
        if root is None or root.is_deleted:
            raise InputError(Problem(GONE))
        if root.kept_until is not None and root.kept_until <= self._workspace.clock.now():
            try:
                await self._delete_expired(await self._open(root))
            except (InputError, CloudError) as error:
                return self._skip(root, str(error)).healthy
        step = await self.step(root)
        if step.pause:
            await self._workspace.clock.sleep(step.pause)
            step = await self.step(root)
        if isinstance(step.plan, LocalPlan):
            step = await self.step(root, await self._apply(step.plan))
        return step.healthy

    async def step(self, root: Root, outcome: HealOutcome | None = None) -> Step:
        earlier, self._unfinished = self._unfinished, WatchMemory()
        if outcome and outcome.refusal:
            return self._skip(root, outcome.refusal)
        try:
            stack = await self._open(root)
            # A client gives these, and each may become an event.
            most = len(stack.ledger.copies) + _MOST_UNRECORDED
            if outcome:
                return Step(healthy=await self._conclude(stack, earlier.healing[:most], outcome.failures[:most]))
            earlier = replace(earlier, suspects=earlier.suspects[:most])
            return await (self._look_again(stack, earlier) if earlier.suspects else self._look(stack))
        except (InputError, CloudError) as error:  # The stack is busy, or the cloud does not answer.
            return self._skip(root, str(error))

    def _skip(self, root: Root, reason: str) -> Step:
        self._log.add(Ledger(root), "", Decision.SKIPPED, reason)
        return Step()

    async def _open(self, root: Root) -> LoadedStack:
        """Without even a shared lock, which would refuse an apply while a large stack is read."""
        world, ledger = await self._workspace.world(root), whole_ledger(self._workspace.store, root)
        has_command = any(it.command for it in ledger.requests.values())
        is_busy = has_command and not self._workspace.locks.is_command_gone(ledger)
        return LoadedStack(self._workspace.store, world, ledger, is_busy)

    async def _delete_expired(self, stack: LoadedStack) -> None:
        stack.admit(Work.EXPIRE)
        due = sorted({copy.path for copy in expired(stack.ledger, self._workspace.clock.now()) if not is_holder(copy)})
        if failures := await self._workspace.runner.delete_expired(stack.ledger):
            self._log.add(stack.ledger, "", Decision.FAILED, f"a kept copy would not delete: {summary(failures)}")
        elif due:
            self._log.add(stack.ledger, "", Decision.EXPIRED, f"the kept copies of {listed(due)} are deleted")

    async def _look(self, stack: LoadedStack) -> Step:
        found = await self._check(stack)
        due = tuple(Suspect(path, it.finding) for path, it in found.items() if self._is_due(stack.ledger, path, it))
        if not due:
            return Step(healthy=not found)
        self._unfinished = WatchMemory(suspects=due, epoch=stack.ledger.root.epoch)
        return Step(pause=min(self._settings.interval, _CONFIRM_SECONDS))

    async def _look_again(self, stack: LoadedStack, first: WatchMemory) -> Step:
        stack.admit(Work.WATCH)
        if stack.ledger.root.epoch != first.epoch:
            raise InputError(Problem("another command has changed the stack meanwhile"))
        problems = await rules.find_problems(stack)
        confirmed = self._confirm(stack.ledger, first.suspects, problems)
        if not confirmed or self._is_too_much_lost(stack.ledger, problems):
            return Step(healthy=not problems)
        plan, chosen = await self._plan_what_is_allowed(stack, confirmed, problems)
        if plan:
            self._announce(plan, chosen)
        return Step(plan=plan)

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

    def _confirm(self, ledger: Ledger, first: Sequence[Suspect], second: _Findings) -> _Findings:
        """Only a problem that two checks agree on is healed."""
        confirmed = {}
        for it in first:
            if it.path in second and second[it.path].finding is it.finding:
                confirmed[it.path] = second[it.path]
            else:
                self._log.add(ledger, it.path, Decision.UNCONFIRMED, f"a second look did not find it {it.finding}")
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
        options = Options(Heal(left_alone), max_disruption=disruption(self._settings.max_disruption))
        leaves = (it for it in chosen.values() if it.key in ledger.copies and not is_holder(ledger.copies[it.key]))
        findings = [it for it in leaves if it.key not in ledger.marks]
        plan = await make_plan(stack, Work.WATCH, stack.stored_input(), options, assumed=findings)
        rules.refuse_harm(plan, chosen, self._settings.budget)
        rules.refuse_unseen_readers(plan, problems)
        if plan.refusals:
            raise InputError(*plan.refusals)
        if self._public_url is None:
            plan.without_public_url()
        return plan

    def _announce(self, plan: LocalPlan, chosen: _Findings) -> None:
        ledger, actions = plan.operation.ledger, {it.path: it.action for it in plan.changes}
        for path, finding in chosen.items():
            self._log.add(ledger, path, Decision.HEALING, rules.describe(finding))
        for path in rules.also_lost(plan, chosen):
            self._log.add(ledger, path, Decision.HEALING, "it reads what is healed, and loses its data")
        self._unfinished = WatchMemory(healing=tuple(Healing(it, actions.get(it, Action.KEEP)) for it in chosen))

    async def _apply(self, plan: LocalPlan) -> HealOutcome:
        terms = Terms(timeout_minutes=self._settings.timeout / 60)
        try:
            await apply(self._workspace, plan, terms, self._public_url, message=MESSAGE)
        except OperationFailed as error:
            return HealOutcome(tuple(error.failures))
        except (InputError, CloudError) as error:
            return HealOutcome(refusal=str(error))
        return HealOutcome()

    async def _conclude(self, stack: LoadedStack, healed: Sequence[Healing], failures: Sequence[Failure]) -> bool:
        """After a heal that has completed it checks once more. Returns whether the stack is healthy."""
        if failures:
            self._note_failures(stack.ledger, {it.path for it in healed}, {it.path: it.message for it in failures})
            return False
        left = await rules.find_problems(stack)
        for it in healed:
            if it.path in left:
                self._log.add(stack.ledger, it.path, Decision.FAILED, f"it is still {rules.describe(left[it.path])}")
            else:
                how = "all is done" if it.action is Action.KEEP else f"by its {it.action}"
                self._log.add(stack.ledger, it.path, Decision.HEALED, how)
        return not left

    def _note_failures(self, ledger: Ledger, chosen: set[str], failed: Mapping[str, str]) -> None:
        if not chosen.isdisjoint(failed):
            for path in chosen - failed.keys():  # It was only stopped by another's failure.
                self._backoff.reset(path)
        for path, message in failed.items():
            self._backoff.restart_pause(path)
            self._log.add(ledger, path, Decision.FAILED, message)


class _Backoff:
    """The pause before a resource is healed again doubles with each try."""

    def __init__(self, clock: Clock, interval: float, tries: Sequence[Tries]) -> None:
        self._clock = clock
        self._interval = interval
        self._tries = {it.path: (it.count, it.until) for it in tries}

    @property
    def tries(self) -> tuple[Tries, ...]:
        return tuple(Tries(path, *it) for path, it in self._tries.items())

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
        self._tries.pop(path, None)

    def keep_only(self, unhealthy: Collection[str]) -> None:
        """A healthy resource is forgotten only after a second pause, so one that keeps breaking still backs off."""
        for path, (tries, end) in list(self._tries.items()):
            if path not in unhealthy and self._clock.now() >= end + self._pause(tries):
                self.reset(path)

    def _pause(self, tries: int) -> float:
        return min(math.ldexp(self._interval, max(0, min(tries, 30))), _LONGEST_BACKOFF)


class _DecisionLog:
    """Stores each decision as an event and tells the listener, unless it repeats the last one for that path."""

    def __init__(
        self, workspace: Workspace, listener: Callable[[WatchEvent], None], last: Sequence[WatchEvent]
    ) -> None:
        self._workspace = workspace
        self._listener = listener
        self._last = {it.path: it for it in last}

    @property
    def latest(self) -> tuple[WatchEvent, ...]:
        return tuple(self._last.values())

    def last(self, path: str) -> Decision | None:
        return self._last[path].decision if path in self._last else None

    def keep_only(self, unhealthy: Collection[str]) -> None:
        kept = {*unhealthy, ""} if unhealthy else set()
        self._last = {path: last for path, last in self._last.items() if path in kept}

    def add(self, ledger: Ledger, path: str, decision: Decision, reason: str) -> None:
        if (last := self._last.get(path)) and (last.decision, last.reason) == (decision, reason):
            return
        now, copy = self._workspace.clock.now(), shown_copies(ledger).get(path)
        self._last[path] = WatchEvent(now, path, decision, reason, ledger.root.name)
        is_well = decision in (Decision.HEALED, Decision.UNCONFIRMED, Decision.EXPIRED)
        progress = Progress.COMPLETE if is_well else Progress.FAILED
        status = Verb.CHECK, progress, f"watch: {decision}: {reason}"
        event = copy_event(now, copy, *status) if copy else stack_event(now, ledger.root.id, *status)
        with self._workspace.store.writing(ledger.root) as rows:
            rows.write(Batch(events=[event]))
        self._listener(self._last[path])

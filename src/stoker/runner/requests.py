"""A root's outstanding requests: how each is taken up, and how it ends."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from stoker.engine.actions.snapshots import recall_members
from stoker.engine.apply.nested_status import NestedStatus
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt, Heal, Mode, Options, Rollback, Scope, Update
from stoker.model.callers import Trust
from stoker.model.errors import Failure, Stop, summary
from stoker.model.paths import is_below, is_within, join, relative
from stoker.model.records import Progress, Verb
from stoker.model.requests import Baseline, Hook, Request, SettledEdit
from stoker.runner.dependencies import Dependencies
from stoker.runner.ending import baseline_of, left_by_rollback, turn_back
from stoker.runner.request_order import RequestOrder, above
from stoker.runner.scaling import begin_scaling, end_scaling
from stoker.runner.wanted_state import grant, in_order, kept_input

_log = logging.getLogger("stoker")


class PendingRequests:
    def __init__(self, deps: Dependencies, ledger: Ledger, order: RequestOrder) -> None:
        self._deps = deps
        self._ledger = ledger
        self.order = order
        self.events = Events(ledger, deps.clock)
        self.spent_trusts: list[Trust] = []
        self._taken: set[str] = set()

    def next(self) -> list[Request]:
        for request in in_order(self._ledger):
            if self._is_gone(request):
                self._drop(request)
            elif not request.taken and not self.puts_off(request):
                self.take_up(request)
        return self.order.next(self._ledger)

    def puts_off(self, request: Request) -> bool:
        """Taken up during a heal, it would become part of that, which nobody has agreed to."""
        heals = (it for it in self._ledger.requests.values() if it.approval is not None and it.serial < request.serial)
        return any(not request.supersedes(heal) for heal in heals)

    def has_taken(self, request: Request) -> bool:
        """The store may not say so yet."""
        return request.key in self._taken

    def take_up(self, request: Request) -> None:
        ledger = self._ledger
        self._taken.add(request.key)
        ledger.put(request := replace(request, taken=True))
        for older in [older for older in ledger.requests.values() if request.supersedes(older)]:
            self._give_way(older, request)
        if request.cancels:
            self.end_stacks(failures := [Failure("", "cancelled by the user")])
            self.conclude(request, failures, may_roll_back=False)
            return
        if request.converges:
            self._prepare(request)
        self._grant(request)
        if request.verb is not Verb.DISCARD:
            status = {"verb": request.verb, "progress": Progress.IN_PROGRESS, "reason": request.reason}
            ledger.amend_stack(request.stack, **status, stirred=False)

    def options(self, served: Sequence[Request]) -> Options:
        going_back = [self._ledger.baselines.get(it.stack) for it in served if it.verb is Verb.ROLLBACK]
        restoring = {key: copy for baseline in going_back if baseline for key, copy in baseline.current.items()}
        outstanding = frozenset(request.path for request in self._ledger.requests.values() if request.converges)
        updated = {request.path for request in served if not request.scaling}
        baselines = going_back or [self._ledger.baselines.get(it.stack) for it in served]
        mode: Mode
        if going_back:
            mode = Rollback(restoring)
        elif served[0].approval is not None:
            mode = Heal()
        elif adopting := [it.adopting for it in served if it.adopting is not None]:
            mode = Adopt(adopting[0])
        else:  # The door has held an update to its stored template. A resize has no plan until now.
            mode = Update(stored_template=all(it.scaling for it in served))
        scope = Scope(
            focus={request.path: request.time for request in served},
            dropping=frozenset(it.path for it in served if it.verb is Verb.DELETE and it.path),
            abandoning=frozenset(request.path for request in served if request.abandons),
            resizing=frozenset(it.path for it in served if it.scaling and updated.isdisjoint(above(it))),
            put_off=outstanding - {request.path for request in served},
        )
        return Options(
            mode,
            scope,
            began=max(it.epoch if it else self._ledger.root.epoch for it in baselines),
            observing=any(request.observes for request in served),
            settled=kept_input(self._deps, self._ledger),
        )

    def conclude(self, request: Request, failures: Sequence[Failure], *, may_roll_back: bool = True) -> None:
        ledger = self._ledger
        progress = Progress.FAILED if failures else Progress.COMPLETE
        within = [replace(it, path=relative(it.path, request.path)) for it in failures]
        reason = self._deps.dialect.status_reason(within) if failures else request.reason
        if request.verb is Verb.ROLLBACK and not failures and (left := left_by_rollback(ledger)):
            reason = summary([reason, left]) if reason else left
        if request.verb is not Verb.DISCARD and not self._is_gone(request):
            self.events.of_stack(request.stack, request.verb, progress, reason)
            if not failures and request.verb in (Verb.UPDATE, Verb.ROLLBACK, Verb.RESTORE):
                ledger.amend_stack(request.stack, visited=request.time)
                self._settle_edits(request.path)
        self._close(request, progress, reason)
        self._drop(request)
        self._report(request, progress)
        if failures and may_roll_back and (rollback := self._rollback(request, reason)):
            self.events.of_stack(request.stack, Verb.ROLLBACK, Progress.IN_PROGRESS, reason)
            self.take_up(rollback)
        elif request.converges:
            ledger.clear(Baseline, request.stack)

    def forgo_rollbacks(self, served: Sequence[Request]) -> None:
        for request in filter(None, (self._ledger.requests.get(it.key) for it in served)):
            self._ledger.put(replace(request, terms=replace(request.terms, rollback=False)))

    def end_stacks(self, failures: Sequence[Failure]) -> None:
        """Fails the nested stacks that an earlier round, or a walk that was cut short, has left in progress."""
        if failures:
            NestedStatus(self._ledger, self.events, of_whole_tree=False).conclude(failures)

    def _is_gone(self, request: Request) -> bool:
        return bool(request.path) and request.stack not in self._ledger.outlines

    def _prepare(self, request: Request) -> None:
        ledger = self._ledger
        self._drop_hooks(request.path)
        baseline = ledger.baselines.get(request.stack)
        if baseline and request.verb is Verb.ROLLBACK:
            turn_back(ledger, baseline)
        elif not baseline and request.verb not in (Verb.ROLLBACK, Verb.DELETE):
            ledger.put(baseline_of(ledger, request.stack, request.path))
        elif baseline:  # What the update that it supersedes has made is not its own.
            ledger.put(replace(baseline, epoch=ledger.root.epoch))
        ledger.amend_root(began=0)
        if request.scaling:
            begin_scaling(ledger, request.stack, request.scaling)
        if request.verb is Verb.RESTORE and (snapshot := ledger.snapshots.get(str(request.snapshot))):
            recall_members(ledger, snapshot)

    def _grant(self, request: Request) -> None:
        ledger = self._ledger
        trust, edits = ledger.root.trust, dict(ledger.edits)
        grant(ledger, request)
        ledger.journal.put_root(ledger.root)
        for key in edits.keys() - ledger.edits.keys():
            ledger.journal.drop(edits[key])
        for key, edit in ledger.edits.items():
            if edit is not edits.get(key):
                ledger.journal.put(edit)
        if trust and trust != ledger.root.trust:
            self.spent_trusts.append(trust)

    def _settle_edits(self, path: str) -> None:
        ledger = self._ledger
        for key, settled in list(ledger.settled_edits.items()):
            if is_within(settled.edit.path, path):
                ledger.clear(SettledEdit, key)
        for key, edit in ledger.edits.items():
            if is_within(edit.path, path):
                ledger.put(SettledEdit(key, edit))

    def _give_way(self, older: Request, newer: Request) -> None:
        """On the same stack its end would be mistaken for the newer one's, so it has none."""
        if older.stack != newer.stack and older.verb is not Verb.DISCARD:
            self.conclude(older, [Stop.SUPERSEDED.at("")], may_roll_back=False)
        else:
            self._close(older, Progress.FAILED, Stop.SUPERSEDED.value)
            self._drop(older)

    def _rollback(self, request: Request, reason: str) -> Request | None:
        root = self._ledger.root
        is_first = request.verb in (Verb.CREATE, Verb.ADOPT)
        can_go_back = request.verb in (Verb.UPDATE, Verb.RESTORE) and (request.path or root.settled_input)
        if not request.terms.rollback or not (is_first or can_go_back) or self._is_gone(request):
            return None
        return Request(
            key=request.key,
            serial=request.serial,
            stack=request.stack,
            path=request.path,
            verb=Verb.ROLLBACK,
            time=self._deps.clock.now(),
            terms=request.terms,
            token=request.token,
            input=None if request.path else root.settled_input,
            abandons=request.verb is Verb.ADOPT,  # What it took over was not its to delete.
            reason=reason,
        )

    def _close(self, request: Request, progress: Progress, reason: str) -> None:
        """What the request has besides its stack's status."""
        if request.scaling:
            end_scaling(self._ledger, self.events, request.stack, request.scaling, self._deps.clock.now(), reason)
        if request.verb is Verb.SNAPSHOT and (snapshot := self._ledger.snapshots.get(str(request.snapshot))):
            self._ledger.put(replace(snapshot, progress=progress, reason=reason))

    def _drop(self, request: Request) -> None:
        self._ledger.clear(Request, request.key)
        if request.converges and not any(it.converges for it in self._ledger.requests.values()):
            self._drop_hooks("")

    def _drop_hooks(self, path: str) -> None:
        for hook in list(self._ledger.hooks.values()):
            if is_below(hook.event.path, path):
                self._ledger.clear(Hook, hook.key)

    def _report(self, request: Request, progress: Progress) -> None:
        seconds = self._deps.clock.now() - request.time
        name = join(self._ledger.root.name, request.path).rstrip("/")
        _log.info("stack %s (%s): %s_%s after %.1f s", name, request.stack, request.verb, progress, seconds)
        if self._deps.on_outcome:
            self._deps.on_outcome(request.verb, progress, seconds)

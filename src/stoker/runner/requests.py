"""A root's outstanding requests: how each is taken up, and how it is concluded."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from stoker.engine.actions.snapshots import recall_members
from stoker.engine.apply.nested_status import NestedStatus
from stoker.engine.state.events import Events, Listener
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import interruption
from stoker.model.callers import Trust
from stoker.model.changes import Action
from stoker.model.errors import Failure, Stop, summary
from stoker.model.paths import is_below, is_within, join, relative
from stoker.model.records import Progress, Verb
from stoker.model.requests import Baseline, Cancellation, Hook, Request, SettledEdit
from stoker.runner.dependencies import Dependencies
from stoker.runner.rollback import (
    after_rollback,
    begin_baseline,
    extend_baselines,
    left_by_rollback,
    restore_members,
    rollback_of,
)
from stoker.runner.scaling import begin_scaling, end_scaling
from stoker.runner.wanted_state import in_order, set_wanted_state

_MOST_FAILURES = 1000

_log = logging.getLogger("stoker")


class PendingRequests:
    def __init__(self, deps: Dependencies, ledger: Ledger, listener: Listener | None = None) -> None:
        self._deps = deps
        self.ledger = ledger
        self.events = Events(ledger, deps.clock, listener)
        self.replaced_trusts: list[Trust] = []
        self.taken: set[str] = set()
        """The keys of the requests that were taken up here. The store may not say so yet."""
        self.outcomes: list[Sequence[Failure]] = []
        """The failures of each request that was concluded, in order."""

    def take_up_new(self) -> None:
        for request in in_order(self.ledger):
            if self._is_gone(request):
                self._add_to_history(request, Progress.FAILED, "its stack is deleted")
                self._drop(request)
            elif not request.taken and not self.must_wait(request):
                self.take_up(request)
        for request in [it for it in self.ledger.requests.values() if it.command]:
            self.interrupt(request)  # This job has the lock, so that command is gone.

    def must_wait(self, request: Request) -> bool:
        """If it were taken up during an approved heal, that heal would do more than was approved."""
        heals = (it for it in self.ledger.requests.values() if it.approval is not None and it.serial < request.serial)
        return any(not request.supersedes(heal) for heal in heals)

    def take_up(self, request: Request, first_epoch: int | None = None) -> None:
        """Makes what it wants the root's wanted state, and ends the requests that it supersedes."""
        ledger = self.ledger
        superseded = [older for older in ledger.requests.values() if request.supersedes(older)]
        if request.verb is Verb.ROLLBACK:  # It undoes the update that it has cancelled.
            first_epoch = next((older.first_epoch for older in superseded if older.stack == request.stack), first_epoch)
        self.taken.add(request.key)
        ledger.put(request := replace(request, taken=True, first_epoch=first_epoch or ledger.root.epoch))
        for older in superseded:
            self._supersede(older, request)
        if request.cancels:
            self.end_stacks(failures := [Failure("", "cancelled by the user")])
            self.conclude(request, failures, may_roll_back=False)
            return
        if request.converges:
            self._prepare(request)
        self._store_wanted_state(request)
        if request.verb is not Verb.DISCARD:
            status = {"verb": request.verb, "progress": Progress.IN_PROGRESS, "reason": request.reason}
            ledger.amend_stack(request.stack, **status, stirred=False)

    def conclude(self, request: Request, failures: Sequence[Failure], *, may_roll_back: bool = True) -> None:
        """The request goes in the same commit as its stack's last event, and as the start of its rollback."""
        ledger, is_gone = self.ledger, self._is_gone(request)
        progress, reason = Progress.FAILED if failures else Progress.COMPLETE, self._reason(request, failures)
        request = self._with_failures(request, failures)
        rolls_back = failures and may_roll_back and not is_gone
        rollback = rollback_of(ledger, request, reason, self._deps.clock.now()) if rolls_back else None
        if not failures and request.converges and ledger.root.suspended:  # A delete, or the apply that takes one back.
            ledger.amend_root(suspended=tuple(it for it in ledger.root.suspended if not is_within(it, request.path)))
        if not (failures or is_gone) and request.verb in (Verb.CREATE, Verb.UPDATE, Verb.ROLLBACK, Verb.RESTORE):
            self._record_success(request)
        # An interrupted command leaves its baseline to the run that goes on.
        if request.converges and not rollback and not any(it.stop is Stop.INTERRUPTED for it in failures):
            ledger.clear(Baseline, request.stack)
        self._close(request, progress, reason, goes_on=rollback is not None)
        self.events.operations = {**self.events.operations, request.path: request.key}
        self.outcomes.append(failures)
        if request.verb is not Verb.DISCARD and not is_gone:  # After the records, since a listener may raise.
            self.events.of_stack(request.stack, request.verb, progress, reason)
        ledger.journal.report_when_committed(partial(self._report, request, progress))
        if rollback:
            self.take_up(rollback, request.first_epoch)
            self.events.of_stack(request.stack, Verb.ROLLBACK, Progress.IN_PROGRESS, reason)

    def interrupt(self, request: Request) -> None:
        """Concludes the request of a command that was stopped or killed."""
        self.fail_unfinished_steps()
        self.conclude(request, [Stop.INTERRUPTED.at("", interruption(request))], may_roll_back=False)

    def note_changes(self, served: Sequence[Request], done: Mapping[str, Action]) -> None:
        """For the history. A change goes to the nearest request above it."""
        left = dict(done)
        for number, key in enumerate(reversed([it.key for it in sorted(served, key=lambda it: len(it.path))]), 1):
            if (request := self.ledger.requests.get(key)) and request.entry and request.verb is not Verb.ROLLBACK:
                own = {it: left.pop(it) for it in list(left) if number == len(served) or is_below(it, request.path)}
                if own:
                    self.ledger.put(replace(request, entry=request.entry.with_changes(own)))

    def forgo_rollbacks(self, served: Sequence[Request]) -> None:
        for request in filter(None, (self.ledger.requests.get(it.key) for it in served)):
            self.ledger.put(replace(request, terms=replace(request.terms, rollback=False)))

    def end_stacks(self, failures: Sequence[Failure]) -> None:
        """Fails the nested stacks that an earlier round, or a walk that was cut short, has left in progress."""
        if failures:
            NestedStatus(self.ledger, self.events, of_whole_tree=False).conclude(failures)

    def fail_unfinished_steps(self) -> None:
        """Those of a process that was killed, and so could not record that itself. Their intents stay."""
        for intent in list(self.ledger.intents.values()):
            if (copy := self.ledger.copies.get(intent.key)) and not copy.error:
                self.ledger.amend(copy.key, verb=intent.verb, error=Stop.INTERRUPTED.value)
        self.end_stacks([Stop.INTERRUPTED.at("")])

    def _with_failures(self, request: Request, failures: Sequence[Failure]) -> Request:
        """A command that a server runs the request for reads them from the history."""
        if not (request.choices and (entry := request.entry)):
            return request
        told = after_rollback(self.ledger, entry.failures, failures) if request.verb is Verb.ROLLBACK else failures
        return replace(request, entry=replace(entry, failures=tuple(told[:_MOST_FAILURES])))

    def _is_gone(self, request: Request) -> bool:
        return self.ledger.root.is_deleted or (bool(request.path) and request.stack not in self.ledger.outlines)

    def _prepare(self, request: Request) -> None:
        ledger = self.ledger
        self._drop_hooks(request.path)
        baseline = ledger.baselines.get(request.stack)
        may_go_back = request.terms.rollback or not request.command  # A server's caller can cancel with a rollback.
        if baseline and request.verb is Verb.ROLLBACK:
            restore_members(ledger, baseline)
        elif not baseline and may_go_back and request.verb not in (Verb.ROLLBACK, Verb.DELETE):
            begin_baseline(ledger, request)
        if request.scaling:
            ledger.with_id(request.stack)  # A baseline must have its holder as it was.
            extend_baselines(ledger)
            begin_scaling(ledger, request.stack, request.scaling)
        if request.verb is Verb.RESTORE and (snapshot := ledger.snapshots.get(str(request.snapshot))):
            ledger.read_all()
            extend_baselines(ledger)
            ledger.amend_root(followed_input=None)
            recall_members(ledger, snapshot)

    def _store_wanted_state(self, request: Request) -> None:
        ledger = self.ledger
        trust, edits = ledger.root.trust, dict(ledger.edits)
        set_wanted_state(ledger, request)
        ledger.journal.put_root(ledger.root)
        for key in edits.keys() - ledger.edits.keys():
            ledger.journal.drop(edits[key])
        for key, edit in ledger.edits.items():
            if edit is not edits.get(key):
                ledger.journal.put(edit)
        if trust and trust != ledger.root.trust:
            self.replaced_trusts.append(trust)
            ledger.amend_root(former_trusts=(*ledger.root.former_trusts, trust))

    def _reason(self, request: Request, failures: Sequence[Failure]) -> str:
        if failures:
            within = [replace(it, path=relative(it.path, request.path)) for it in failures]
            return self._deps.dialect_of(request).status_reason(within)
        left = left_by_rollback(self.ledger) if request.verb is Verb.ROLLBACK else ""
        return summary([request.reason, left]) if request.reason and left else request.reason or left

    def _record_success(self, request: Request) -> None:
        """The edits that it has reached are where a later rollback goes."""
        ledger = self.ledger
        if request.verb is not Verb.CREATE and not request.resuming_command:  # See `Statuses._last_update`.
            ledger.amend_stack(request.stack, visited=request.time)
        for key, settled in list(ledger.settled_edits.items()):
            if is_within(settled.edit.path, request.path):
                ledger.clear(SettledEdit, key)
        for key, edit in ledger.edits.items():
            if is_within(edit.path, request.path):
                ledger.put(SettledEdit(key, edit))

    def _supersede(self, older: Request, newer: Request) -> None:
        if older.stack == newer.stack or older.verb is Verb.DISCARD:
            # It gets no last event, which a caller would take for the end of the newer request.
            self._close(older, Progress.FAILED, (Stop.INTERRUPTED if older.command else Stop.SUPERSEDED).value)
            if older.command and not newer.converges:  # An update would go on with them.
                self.fail_unfinished_steps()
        elif older.command:
            self.interrupt(older)
        else:
            self.conclude(older, [Stop.SUPERSEDED.at("")], may_roll_back=False)

    def _close(self, request: Request, progress: Progress, reason: str, *, goes_on: bool = False) -> None:
        """Ends what it has besides its stack's status, and drops it. With `goes_on`, its rollback has its entry."""
        if not goes_on:
            self._add_to_history(request, progress, reason)
        if request.scaling and request.taken:
            end_scaling(self.ledger, self.events, request.stack, request.scaling, self._deps.clock.now(), reason)
        if request.verb is Verb.SNAPSHOT and (snapshot := self.ledger.snapshots.get(str(request.snapshot))):
            self.ledger.put(replace(snapshot, progress=progress, reason=reason))
        self._drop(request)

    def _add_to_history(self, request: Request, progress: Progress, reason: str) -> None:
        if (entry := request.entry) is None:  # It is older than the history.
            return
        root, status = self.ledger.root, "CANCEL_COMPLETE" if request.cancels else f"{request.verb}_{progress}"
        is_of_input = request.converges and not request.path and request.verb not in (Verb.ROLLBACK, Verb.DELETE)
        is_applied = is_of_input and progress is Progress.COMPLETE
        reached = root.epoch if is_applied and entry.input == root.input else None
        entry = replace(entry, is_partial=bool(reached and root.owed))
        ended = replace(entry, status=status, reason=reason, ended=self._deps.clock.now(), reached=reached)
        self.ledger.journal.add_to_history(ended)

    def _drop(self, request: Request) -> None:
        self.ledger.clear(Request, request.key)
        self.ledger.clear(Cancellation, request.key)
        if request.converges and not any(it.converges for it in self.ledger.requests.values()):
            self._drop_hooks("")

    def _drop_hooks(self, path: str) -> None:
        for hook in list(self.ledger.hooks.values()):
            if is_below(hook.event.path, path):
                self.ledger.clear(Hook, hook.key)

    def _report(self, request: Request, progress: Progress) -> None:
        seconds = self._deps.clock.now() - request.time
        name = join(self.ledger.root.name, request.path).rstrip("/")
        _log.info("stack %s (%s): %s_%s after %.1f s", name, request.stack, request.verb, progress, seconds)
        if self._deps.on_outcome:
            self._deps.on_outcome(request.verb, progress, seconds)

"""A job serves a root's requests, round by round. A round is one operation, with its time-out and its conclusion.

A server and a command run the same rounds. Whoever starts a job holds the root's lock.
"""

import asyncio
import logging
import math
from collections.abc import Sequence
from contextlib import closing, suppress

from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.state.ledger import open_ledger
from stoker.model.errors import Failure, Stop
from stoker.model.paths import is_within
from stoker.model.records import Root
from stoker.model.requests import Cancellation, Hook, Request
from stoker.model.waiting import CutShort, first_of, run_until
from stoker.runner.dependencies import Dependencies
from stoker.runner.operation import Operation, PlannedOperation
from stoker.runner.request_order import RequestOrder
from stoker.runner.requests import PendingRequests
from stoker.runner.rollback import baseline_from
from stoker.runner.root_lock import taking, this_process
from stoker.runner.sink_sender import SinkSender
from stoker.runner.wakeup import Wakeup, load_signals
from stoker.store import Journal, StoreError

_PATIENCE_SECONDS = 2
_GRACE_SECONDS = 5
"""How long a time-out waits for the writes in flight. One that hangs keeps its intent, as after a crash."""

_log = logging.getLogger("stoker")


async def run_job(deps: Dependencies, root: Root, wakeup: Wakeup) -> None:
    """A server's job. It ends when no request is left."""
    with closing(Job(deps, wakeup)) as job:
        await _serve(job, root)


async def _serve(job: "Job", root: Root) -> None:
    deps, wakeup, epoch = job.deps, job.wakeup, None
    while not wakeup.closing and _has_request(deps, root):
        ledger = open_ledger(deps.store, root)
        # At the epoch of its own last round: a job that has lost the root must not take it back.
        ledger.root = replace(ledger.root, epoch=epoch or ledger.root.epoch)
        pending, users = PendingRequests(deps, ledger), sorted({it.user for it in ledger.requests.values()} - {""})
        owner = this_process(f"a server (for {', '.join(users)})" if users else "a server", deps.clock.now())
        with taking(deps.store, ledger, owner):
            pending.take_up_new()
        epoch = ledger.root.epoch
        if served := job.order.next(ledger):
            await job.run_round(pending, served)
        for trust in pending.replaced_trusts:
            with suppress(CloudError):  # Its user can still delete it.
                await deps.access.revoke(trust)


def _has_request(deps: Dependencies, root: Root) -> bool:
    with deps.store.reading(root) as rows:
        return rows.has_server_request()


class Job:
    def __init__(self, deps: Dependencies, wakeup: Wakeup, planned: PlannedOperation | None = None) -> None:
        """A command gives its plan. Its job serves that one request, and the rollback if that fails."""
        self.deps = deps
        self.wakeup = wakeup
        self.planned = planned
        self.order = RequestOrder(deps.clock)
        self.sinks = SinkSender(deps)

    async def run_round(self, pending: PendingRequests, served: Sequence[Request]) -> None:
        ledger = pending.ledger
        ledger.journal = Journal(self.deps.store, ledger.root, self.sinks.wake)
        self.sinks.follow(ledger.root, served)
        try:
            await _Round(self, pending, served).run()
        finally:
            await ledger.journal.close()

    def close(self) -> None:
        self.sinks.close()


class _Round:
    """A new request ends it early. The next round then goes on with whatever is still wanted, as after a crash."""

    def __init__(self, job: Job, pending: PendingRequests, served: Sequence[Request]) -> None:
        self._job = job
        self._deps = job.deps
        self._ledger = pending.ledger
        self._pending = pending
        self._served = served
        self._first_due = min(served, key=lambda request: request.deadline)
        self._timed_out = f"timed out after {self._first_due.seconds:g} seconds"
        self._delayed_since = math.inf
        self._operation = Operation(job.deps, pending, served, job.planned)
        pending.events.operations = {request.path: request.key for request in served}

    async def run(self) -> None:
        try:
            failures = await run_until(self._run_operation(), self._wait_for_stop())
        except CutShort as cut:
            if cut.args[0] is Stop.TIMED_OUT:
                self._time_out()
            elif cut.args[0] is Stop.CANCELLED:
                self._cancel()
            elif cut.args[0] is Stop.INTERRUPTED:
                for request in self._outstanding():
                    self._pending.interrupt(request)
        except asyncio.CancelledError:
            for request in self._outstanding():
                if request.command:  # By Ctrl-C. A server's requests stay for the next job.
                    self._pending.interrupt(request)
            raise
        else:
            self._conclude(failures)

    async def _run_operation(self) -> list[Failure]:
        try:
            return await self._operation.run()
        except Exception as error:
            if self._job.planned or isinstance(error, StoreError):
                raise
            _log.exception("stack %s: a fault in Stoker", self._ledger.root.id)  # A server would try it for ever.
            return [Failure("", f"a fault in Stoker ({type(error).__name__}); the server's log has more")]

    async def _wait_for_stop(self) -> Stop:
        """Returns when the operation must stop, and can: no write in flight could land among the next round's."""
        stop = await first_of(self._wait_for_deadline(), self._listen())
        self._operation.expect_cancel(stop, self._timed_out if stop is Stop.TIMED_OUT else "")
        may_give_up = stop is Stop.TIMED_OUT and not any(it.terms.rollback for it in self._served)
        grace = [self._deps.clock.sleep(_GRACE_SECONDS)] if may_give_up else []
        await first_of(self._operation.world.cloud.quiesce(), *grace)
        return stop

    async def _wait_for_deadline(self) -> Stop:
        await self._deps.clock.sleep(max(0, self._first_due.deadline - self._deps.clock.now()))
        return Stop.TIMED_OUT

    async def _listen(self) -> Stop:
        """Passes on signals and cleared hooks, until a request or a shutdown ends the round."""
        while not self._cancellations():
            await self._job.wakeup.wait(briefly=len(self._ledger.requests) > 1)  # Their order changes with time.
            if self._job.wakeup.closing:
                return Stop.WILL_RESUME
            if self._job.planned:  # A command takes no other request, and goes on until it has to commit.
                with suppress(StoreError):
                    self._read_news()
            elif stop := self._stop_for(self._read_news()):
                return stop
        return Stop.INTERRUPTED if all(it.interrupts for it in self._cancellations()) else Stop.CANCELLED

    def _cancellations(self) -> list[Cancellation]:
        found = self._ledger.cancellations
        return [found[it.key] for it in self._served if it.key in found and found[it.key].verb is it.verb]

    def _read_news(self) -> list[Request]:
        load_signals(self._deps.store, self._ledger)
        with self._deps.store.reading(self._ledger.root) as rows:
            if self._operation.applier:
                self._operation.applier.hooks.wake_cleared(rows.records(Hook))
            for cancellation in rows.records(Cancellation):
                self._ledger.remember(cancellation)
            return rows.records(Request)

    def _stop_for(self, stored: Sequence[Request]) -> Stop | None:
        pending, applier = self._pending, self._operation.applier
        for request in sorted(stored, key=lambda request: request.serial):
            if request.taken or request.key in pending.taken or not request.converges or pending.must_wait(request):
                continue
            supersedes_all = all(map(request.supersedes, self._served))
            if not (request.cancels and applier and supersedes_all):
                return Stop.SUPERSEDED if supersedes_all else Stop.WILL_RESUME
            applier.stop()  # A cancel is concluded at once. As in Heat, the steps that are running then finish.
            pending.take_up(request)
        must_reorder = self._job.order.is_lead_over(self._ledger, self._served) or self._delays_a_request()
        return Stop.WILL_RESUME if must_reorder else None

    def _delays_a_request(self) -> bool:
        """Whether a request that could end has waited a while for another, which may wait for a guest or a hook."""
        applier, now = self._operation.applier, self._deps.clock.now()
        if len(self._served) == 1 or not (applier and applier.closed.intersection(it.path for it in self._served)):
            return False
        self._delayed_since = min(self._delayed_since, now)
        is_late = now - self._delayed_since >= _PATIENCE_SECONDS
        return is_late and self._job.order.hurry(self._outstanding(), applier.closed)

    def _outstanding(self) -> list[Request]:
        """The deepest first, so that no stack ends before one within it."""
        served = [now for request in self._served if (now := self._ledger.requests.get(request.key))]
        return sorted(served, key=lambda request: -len(request.path))

    def _conclude(self, failures: Sequence[Failure]) -> None:
        """A request that was only held up by another's failure is served again in the next round."""
        requests = self._outstanding()
        shared = [it for it in failures if not any(self._is_own(it, request) for request in requests)]
        self._pending.end_stacks(failures)
        for request in requests:
            own = [it for it in failures if self._is_own(it, request)] or shared
            if own or not failures:
                self._pending.conclude(request, own)
        if failures and not self._ledger.requests:  # It may have failed before it came to what a crash had left.
            self._pending.fail_unfinished_steps()

    def _is_own(self, failure: Failure, request: Request) -> bool:
        applier = self._operation.applier
        return is_within(failure.path, request.path) or bool(
            applier and request.path in applier.changed_sources(failure.path)
        )

    def _fail_waiting(self, stop: Stop, message: str = "") -> list[str]:
        """Returns the paths of the steps that were cut short or paused."""
        paused = [hook.event.path for hook in self._ledger.hooks.values() if not hook.cleared]
        waiting = [*(failure.path for failure in self._operation.cut_short()), *paused]
        failures = [stop.at(path, message) for path in waiting or [""]]
        if self._operation.applier:
            self._operation.applier.announce_failure(failures)
        self._pending.end_stacks(failures)
        return waiting

    def _cancel(self) -> None:
        self._fail_waiting(Stop.CANCELLED)
        applier, planned, by_key = (
            self._operation.applier,
            self._job.planned,
            {it.key: it for it in self._cancellations()},
        )
        is_too_late = applier is not None and applier.past_rollback_point
        for request in [it for it in self._outstanding() if it.key in by_key]:
            order = by_key[request.key]
            message = f"cancelled by {order.user}"
            if order.rollback and is_too_late:
                message += ", too late for a rollback: it had begun to delete old copies"
            if order.rollback and planned and request.stack not in self._ledger.baselines:
                self._ledger.put(baseline_from(planned.ledger, request))
            terms = replace(request.terms, rollback=order.rollback and not is_too_late)
            self._pending.conclude(replace(request, terms=terms), [Stop.CANCELLED.at("", message)])

    def _time_out(self) -> None:
        waiting = self._fail_waiting(Stop.TIMED_OUT, self._timed_out)
        for request in self._outstanding():
            if request.deadline <= self._first_due.deadline:
                late = [path for path in waiting if is_within(path, request.path)]
                self._pending.conclude(request, self._deps.dialect_of(request).timed_out(request.seconds, late))

"""A server's job: "converge this root". It serves every outstanding request, round by round."""

import asyncio
import logging
import math
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.state.ledger import Ledger
from stoker.model.errors import Failure, Stop, summary
from stoker.model.paths import is_within
from stoker.model.records import Root
from stoker.model.requests import Hook, Request
from stoker.runner.dependencies import Dependencies
from stoker.runner.request_order import RequestOrder
from stoker.runner.requests import PendingRequests
from stoker.runner.wakeup import Wakeup, load_signals
from stoker.runner.work import Work, deadline_of, minutes_of
from stoker.store import Journal, StoreError

_PATIENCE_SECONDS = 2

_log = logging.getLogger("stoker")


async def run_job(deps: Dependencies, root: Root, wakeup: Wakeup) -> None:
    """The caller holds the root."""
    order, epoch = RequestOrder(deps.clock), None
    while not wakeup.closing and deps.store.load(root, Request)[1]:
        ledger = Ledger(*deps.store.load(root))
        # At the epoch of its own last round: a runner that has lost the root must not take it back.
        ledger.root = deps.store.take(replace(ledger.root, epoch=epoch or ledger.root.epoch))
        epoch = ledger.root.epoch
        ledger.journal = Journal(deps.store, ledger.root)
        pending = PendingRequests(deps, ledger, order)
        try:
            if served := pending.next():
                await _Round(deps, ledger, pending, served, wakeup).run()
        finally:
            await ledger.journal.close()
        for trust in pending.spent_trusts:
            with suppress(CloudError):  # Its user can still delete it.
                await deps.identity.revoke(trust)


class _Round:
    """One plan and one walk. A new request ends it, and the next round resumes whatever is still wanted."""

    def __init__(
        self, deps: Dependencies, ledger: Ledger, pending: PendingRequests, served: Sequence[Request], wakeup: Wakeup
    ) -> None:
        self._deps = deps
        self._ledger = ledger
        self._pending = pending
        self._served = served
        self._wakeup = wakeup
        self._held_up_since = math.inf
        self._work = Work(deps, ledger, pending, served)

    async def run(self) -> None:
        clock, deadline = self._deps.clock, min(map(deadline_of, self._served))
        working = asyncio.create_task(self._guarded())
        timer = asyncio.create_task(clock.sleep(max(0, deadline - clock.now())))
        listening = asyncio.create_task(self._listen())
        try:
            await asyncio.wait([working, timer, listening], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                timed_out = timer.done()
                await self._work.wind_down(Stop.TIMED_OUT if timed_out else listening.result())
                if working.cancel():
                    await asyncio.wait([working])
                    if timed_out:
                        self._time_out(deadline)
                    return
            self._conclude(working.result())
        finally:
            for task in (working, timer, listening):
                task.cancel()
            await asyncio.gather(working, timer, listening, return_exceptions=True)  # None may outlast the journal.

    async def _guarded(self) -> list[Failure]:
        try:
            return await self._work.run()
        except StoreError:
            raise
        except Exception as error:  # Or the request would be tried for ever.
            _log.exception("stack %s: a fault in Stoker", self._ledger.root.id)
            return [Failure("", f"a fault in Stoker ({type(error).__name__}); the server's log has more")]

    async def _listen(self) -> Stop:
        """Returns when the round must end, with what the steps that are cut short are to record."""
        while True:
            await self._wakeup.wait()
            if self._wakeup.closing:
                return Stop.WILL_RESUME
            with self._deps.store.reading(self._ledger.root) as rows:
                news = [request for request in rows.records(Request) if not request.taken]
                news = [request for request in news if not self._pending.puts_off(request)]
                hooks = rows.records(Hook)
                load_signals(rows, self._ledger)
            if self._work.apply:
                self._work.apply.hooks.hear(hooks)
            for request in sorted(news, key=lambda request: request.serial):
                if request.converges and not self._pending.has_taken(request) and not self._only_stops(request):
                    return Stop.SUPERSEDED if all(map(request.supersedes, self._served)) else Stop.WILL_RESUME
            if self._pending.order.is_lead_over(self._ledger, self._served) or self._is_holding_up():
                return Stop.WILL_RESUME

    def _is_holding_up(self) -> bool:
        """Whether a request that could end has waited a while for another, which may wait for a guest or a hook."""
        apply, now = self._work.apply, self._deps.clock.now()
        if len(self._served) == 1 or not (apply and apply.closed.intersection(it.path for it in self._served)):
            return False
        self._held_up_since = min(self._held_up_since, now)
        is_late = now - self._held_up_since >= _PATIENCE_SECONDS
        return is_late and self._pending.order.hurry(self._outstanding(), apply.closed)

    def _only_stops(self, request: Request) -> bool:
        """A cancel is concluded at once. As in Heat, the steps that are running then finish."""
        if not (request.cancels and self._work.apply and all(map(request.supersedes, self._served))):
            return False
        self._work.apply.stop()
        self._pending.take_up(request)
        return True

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

    def _is_own(self, failure: Failure, request: Request) -> bool:
        apply = self._work.apply
        return is_within(failure.path, request.path) or bool(
            apply and request.path in apply.changed_sources(failure.path)
        )

    def _time_out(self, deadline: float) -> None:
        waiting = [failure.path for failure in self._work.cut_short()]
        waiting += [hook.event.path for hook in self._ledger.hooks.values() if not hook.cleared]
        failures = [Stop.TIMED_OUT.at(path) for path in waiting or [""]]
        if self._work.apply:
            self._work.apply.announce_failure(failures)
        self._pending.end_stacks(failures)
        for request in self._outstanding():
            if deadline_of(request) <= deadline:
                late = [path for path in waiting if is_within(path, request.path)]
                cause = f", waiting for {summary(late)}" if late else ""
                self._pending.conclude(request, [Failure("", f"Timed out after {minutes_of(request)} min{cause}")])

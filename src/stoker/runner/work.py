"""Carries out the requests of one round on the engine."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.actions import snapshots
from stoker.engine.actions.stack_actions import Actions
from stoker.engine.apply.applier import Applier
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.plan.planner import plan
from stoker.engine.plan.within_plan import Approval, beyond_approval
from stoker.engine.state.ledger import Ledger
from stoker.model.errors import Failure, InputError, Stop
from stoker.model.records import Verb
from stoker.model.requests import Request
from stoker.runner.dependencies import Dependencies
from stoker.runner.ending import clear_out, settle
from stoker.runner.request_order import above
from stoker.runner.requests import PendingRequests
from stoker.template import Bundle

_DEFAULT_MINUTES = 60


def minutes_of(request: Request) -> int:
    return request.terms.timeout_minutes or _DEFAULT_MINUTES


def deadline_of(request: Request) -> float:
    return request.time + 60 * minutes_of(request)


class Work:
    def __init__(self, deps: Dependencies, ledger: Ledger, pending: PendingRequests, served: Sequence[Request]) -> None:
        self._deps = deps
        self._ledger = ledger
        self._pending = pending
        self._served = served
        deadline = min(map(deadline_of, served))
        self._world = replace(deps.world(ledger.root, served[-1].token or ledger.root.trust or ""), deadline=deadline)
        self._world.cloud.before_write = ledger.journal.check
        self._writes: list[CloudWrites] = []
        self.apply: Applier | None = None
        """From the end of the plan on."""

    async def run(self) -> list[Failure]:
        try:
            return await (self._converge() if self._served[0].converges else self._act(self._served[0]))
        except InputError as error:
            return [Failure("", str(problem)) for problem in error.problems]
        except CloudError as error:
            return [Failure("", str(error))]

    async def wind_down(self, stop: Stop) -> None:
        """Returns when it is safe to cancel: no write is in flight that could land after its intent is judged."""
        for writes in self._writes:
            writes.expect_cancel(stop)
        await self._world.cloud.quiesce()

    def cut_short(self) -> list[Failure]:
        return [failure for writes in self._writes for failure in writes.cut_short()]

    def _track(self, writes: CloudWrites) -> None:
        writes.expect_cancel(Stop.WILL_RESUME)  # After an outage of the state, the job is tried again.
        self._writes.append(writes)

    async def _converge(self) -> list[Failure]:
        ledger, root = self._ledger, self._ledger.root
        own = next((request for request in self._served if not request.path), None)
        is_delete = own is not None and own.verb is Verb.DELETE
        wanted = None if is_delete or not root.input else self._deps.store.input(root, root.input)
        bundle = Bundle(wanted, self._world.limits) if wanted else None
        options = self._pending.options(self._served)
        course = await plan(self._world, ledger, bundle, options, quotas=True)
        approval = Approval(own.approval, own.approved_losses) if own and own.approval is not None else None
        if approval and (beyond := beyond_approval(approval, course, ledger, options)):
            raise InputError(*beyond)
        if course.shortfalls:
            raise InputError(*course.shortfalls)
        if course.needs_cloud:
            await self._world.cloud.account()
        self.apply = Applier(self._world, ledger, course, options, self._pending.events)
        self._track(self.apply.writes)
        # A rollback gives claims back itself. One of a stack above takes the others' work back too.
        going_back = {it.path for it in self._served if it.terms.rollback and it.verb is not Verb.ROLLBACK}
        rolls_back = all(not going_back.isdisjoint((it.path, *above(it))) for it in self._served)
        seconds = max(map(deadline_of, self._served)) - self._world.clock.now()
        self.apply.on_cleaned_up = partial(self._pending.forgo_rollbacks, self._served)
        failures = await self.apply.run(bundle, undo=not rolls_back, seconds=seconds)
        if own and not failures:
            failures = await self._finish(own, self.apply.writes.gate)
            if not failures:
                settle(ledger, bundle)
        return failures

    async def _finish(self, request: Request, gate: LossGate) -> list[Failure]:
        ledger = self._ledger
        if request.verb is Verb.RESTORE:
            snapshot = ledger.snapshots[str(request.snapshot)]
            asked_for = self._gate_for(snapshots.overwritten_by(ledger, snapshot))
            return await snapshots.restore(self._act_on("", asked_for), snapshot)
        if request.verb is not Verb.DELETE:
            return []
        failures = await clear_out(self._world, ledger, gate, abandons=request.abandons)
        if ledger.root.trust and not failures:
            await ledger.journal.commit()  # From here on, a delete that is resumed must have no need of the cloud.
            await self._deps.identity.revoke(ledger.root.trust)
            ledger.amend_root(trust=None)
        return failures

    async def _act(self, request: Request) -> list[Failure]:
        ledger, key = self._ledger, str(request.snapshot)
        if request.verb is Verb.DISCARD:
            snapshot = ledger.snapshots.get(key)
            return await snapshots.discard(self._world, ledger, snapshot, self._gate_for({key})) if snapshot else []
        actions = self._act_on(request.path)
        if actions.needs_cloud:
            await self._world.cloud.account()
        if request.verb is Verb.SNAPSHOT:
            return await snapshots.take(actions, ledger, key)
        walks = {Verb.CHECK: actions.check, Verb.SUSPEND: actions.suspend, Verb.RESUME: actions.resume}
        return await walks[request.verb]()

    def _gate_for(self, losses: set[str]) -> LossGate:
        """For a request that has no plan, and itself names what is lost."""
        return LossGate(self._world, self._ledger, losses)

    def _act_on(self, path: str, gate: LossGate | None = None) -> Actions:
        actions = Actions(self._world, self._ledger, self._pending.events, path, gate)
        self._track(actions.writes)
        return actions

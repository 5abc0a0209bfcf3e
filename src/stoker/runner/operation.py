"""Carries out the requests of one round on the engine: plans and applies them, or runs one action."""

from collections.abc import Sequence, Set
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.actions import snapshots
from stoker.engine.actions.stack_actions import Actions
from stoker.engine.apply.applier import Applier
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.expiry import Expiry
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan
from stoker.engine.plan.selection import Selection
from stoker.engine.plan.within_plan import Approval, beyond_approval
from stoker.engine.state.kept import expired
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt, Heal, Mode, Options, Rollback, Scope, Update
from stoker.engine.state.status import shown_at
from stoker.engine.state.world import World
from stoker.model.errors import Failure, InputError, Problem, Stop
from stoker.model.history import Move
from stoker.model.records import Record, Tombstone, Verb
from stoker.model.requests import Choices, Request, Snapshot
from stoker.runner.admission import Work
from stoker.runner.dependencies import Dependencies
from stoker.runner.project_limits import Reservation, growth_by
from stoker.runner.request_order import above
from stoker.runner.requests import PendingRequests
from stoker.runner.rollback import extend_baselines
from stoker.runner.wanted_state import forbidden_types, settled_input, with_stack_settings
from stoker.template import Bundle

_NO_ROLLBACK = "Only the clean-up failed, and it has begun to delete old copies, so there is no rollback."


class PlannedOperation(Struct, frozen=True, kw_only=True):
    """A plan with all that it was made from. A command hands it to its job, which then need not plan again."""

    work: Work
    verb: Verb
    world: World
    ledger: Ledger
    """As it was stored. Nothing changes it: a job works on a copy."""
    bundle: Bundle | None
    options: Options
    plan: ExecutionPlan
    assumed: tuple[Record, ...]
    """The plan took these as given. They are stored only if it is applied."""
    command: str
    """What to run if it is interrupted."""
    was_busy: bool
    """Another process was changing the records while they were read, so the plan cannot be applied."""
    moves: tuple[Move, ...] = ()
    """Like `assumed`, and after those."""
    moves_done: tuple[Move, ...] | None = None
    """For `Root.moves_done`, if that changes."""
    selection: Selection = Selection()
    owed: tuple[str, ...] = ()
    checked: float | None = None
    """The time, if it began with a check of the whole stack."""


class Operation:
    def __init__(
        self, deps: Dependencies, pending: PendingRequests, served: Sequence[Request], planned: PlannedOperation | None
    ) -> None:
        self._deps = deps
        self._ledger = ledger = pending.ledger
        self._pending = pending
        self._served = served
        self._planned = planned
        self._is_rollback = served[0].verb is Verb.ROLLBACK
        spare_token = "" if served[-1].verb is Verb.DELETE else served[-1].spare_token
        world = deps.world(ledger.root, served[-1].token or ledger.root.trust or "", spare_token)
        if planned:  # Its cloud client knows the names that the plan has looked up.
            cloud = world.cloud if self._is_rollback else planned.world.cloud
            world = replace(planned.world, cloud=cloud, public_url=deps.public_url)
        if choices := served[0].choices:
            world = replace(world, dialect=deps.dialect_of(served[0]))
            world = world if choices.guests is None else deps.play_guests(world, choices.guests)
        self.world = replace(world, deadline=min(request.deadline for request in served))
        self.world.cloud.before_write = ledger.journal.check
        self._writes: list[CloudWrites] = []
        self.applier: Applier | None = None
        """From the end of the plan on."""

    async def run(self) -> list[Failure]:
        try:
            return await (self._converge() if self._served[0].converges else self._act(self._served[0]))
        except InputError as error:
            return [Failure("", str(problem)) for problem in error.problems]
        except CloudError as error:
            return [Failure("", str(error))]
        finally:
            if (account := self.world.cloud.known_account) != self._ledger.root.account:  # It was the first login.
                self._ledger.amend_root(account=account)

    def expect_cancel(self, stop: Stop, message: str = "") -> None:
        """Sets what the running steps record when they are cancelled."""
        for writes in self._writes:
            writes.expect_cancel(stop, message)

    def cut_short(self) -> list[Failure]:
        return [failure for writes in self._writes for failure in writes.cut_short()]

    async def _converge(self) -> list[Failure]:
        served, world = self._served, self.world
        of_root = next((request for request in served if not request.path), None)
        bundle, options, steps = await self._plan(of_root)
        reservation = self._reserve(steps)
        if steps.needs_cloud:
            await world.cloud.account()
        if steps.removals.expired:
            await self._delete_expired(steps.removals.expired)  # One that will not go must not hold up the update.
        applier = self.applier = Applier(world, self._ledger, steps, options, self._pending.events)
        extend_baselines(self._ledger)
        applier.on_rollback_point = partial(self._pending.forgo_rollbacks, served)
        if reservation:
            applier.on_unplanned_create = reservation.grow
        self._track(applier.writes)
        paths_with_rollback = {it.path for it in served if it.terms.rollback and it.verb is not Verb.ROLLBACK}
        # Whether a failure rolls every request back, by its own rollback or by that of a stack above it.
        rollback_follows = all(not paths_with_rollback.isdisjoint((it.path, *above(it))) for it in served)
        seconds = max(request.deadline for request in served) - world.clock.now()
        try:
            failures = await applier.run(bundle, rollback_follows=rollback_follows, seconds=seconds)
        finally:
            self._pending.note_changes(served, applier.done())
        if paths_with_rollback and applier.past_rollback_point:
            failures = [replace(failure, hint=_NO_ROLLBACK) for failure in failures]
        if of_root and not failures:
            failures = await self._finish(of_root, applier.writes.gate)
            if not failures:
                record_reached(self._ledger, bundle)
        return failures

    async def _plan(self, of_root: Request | None) -> tuple[Bundle | None, Options, ExecutionPlan]:
        planned, ledger, root = self._planned, self._ledger, self._ledger.root
        if planned and not self._is_rollback:
            return planned.bundle, planned.options, planned.plan
        is_delete = of_root is not None and of_root.verb is Verb.DELETE
        wanted = None if is_delete or not root.input else self._deps.store.input(root, root.input)
        bundle = Bundle(wanted, self.world.limits) if wanted else None
        if self._is_rollback:
            _read_all_in(ledger, self._served)
            extend_baselines(ledger)
        options = Options(
            _mode(ledger, self._served),
            _scope(ledger, self._served),
            delete_first=planned.options.delete_first if planned else frozenset(),
            first_epoch=max(request.first_epoch for request in self._served),
            observing=any(request.observes for request in self._served),
            settled=wanted
            if root.input == root.settled_input
            else settled_input(self._deps.store, ledger, is_compared=bool(of_root and wanted)),
            visits_all=False,
            forbidden_types=forbidden_types(root, self._served),
        )
        if choices := of_root and of_root.choices:
            options = _as_chosen(options, choices, self._served[0].time)
        options = with_stack_settings(options, self._deps.store, ledger, wanted)
        steps = await plan(self.world, ledger, bundle, options, quotas=True)
        if of_root and of_root.approval is not None:
            approval = Approval(of_root.approval, of_root.approved_losses)
            if beyond := [*beyond_approval(approval, steps, ledger, options), *_renamed(of_root, steps)]:
                raise InputError(*beyond)
        if steps.shortfalls:
            raise InputError(*steps.shortfalls)
        return bundle, options, steps

    def _reserve(self, steps: ExecutionPlan) -> Reservation | None:
        """Raises if the plan takes the stack or its project past a limit. A rollback may always go back."""
        limits, ledger = self._deps.project_limits, self._ledger
        if not limits.counts_resources or self._is_rollback:
            return None
        return Reservation(limits, self._deps.store, ledger.root, self._served[-1].key, growth_by(steps, ledger))

    async def _finish(self, request: Request, gate: LossGate) -> list[Failure]:
        """What a restore or a delete of the root does once the resources are done."""
        ledger = self._ledger
        if request.verb is Verb.RESTORE:
            snapshot = ledger.snapshots[str(request.snapshot)]
            asked_for = LossGate(self.world, ledger, snapshots.overwritten_by(ledger, snapshot))
            return await snapshots.restore(self._actions("", asked_for), snapshot)
        if request.verb is not Verb.DELETE:
            return []
        for snapshot in list(ledger.snapshots.values()):
            if request.abandons:  # Its images and backups stay in the cloud.
                ledger.clear(Snapshot, snapshot.key)
            elif failures := await snapshots.discard(self.world, ledger, snapshot, gate):
                return failures
        ledger.amend_root(input=None)
        for key in list(ledger.tombstones):
            ledger.clear(Tombstone, key)
        if trusts := [*ledger.root.former_trusts, *filter(None, [ledger.root.trust])]:
            await ledger.journal.commit()  # From here on, a delete that is resumed must have no need of the cloud.
            for trust in trusts:
                await self._deps.access.revoke(
                    trust, request.spare_token, may_be_passed_on=ledger.root.may_pass_trust_on
                )
            ledger.amend_root(trust=None, former_trusts=())
        return []

    async def _act(self, request: Request) -> list[Failure]:
        ledger, key = self._ledger, str(request.snapshot)
        if request.is_expiry:
            return await self._delete_expired({copy.key for copy in expired(ledger, self.world.clock.now())})
        if request.verb is Verb.DISCARD:
            snapshot, asked_for = ledger.snapshots.get(key), LossGate(self.world, ledger, {key})
            return await snapshots.discard(self.world, ledger, snapshot, asked_for) if snapshot else []
        actions = self._actions(request.path)
        if actions.needs_cloud:
            await self.world.cloud.account()
        if request.verb is Verb.SNAPSHOT:
            return await snapshots.take(actions, ledger, key)
        walks = {Verb.CHECK: actions.check, Verb.SUSPEND: actions.suspend, Verb.RESUME: actions.resume}
        failures = await walks[request.verb]()
        if request.verb is Verb.CHECK and not request.path:
            ledger.journal.note_check(self.world.clock.now())
        return failures

    async def _delete_expired(self, keys: Set[str]) -> list[Failure]:
        expiry = Expiry(self.world, self._ledger, self._pending.events, keys)
        self._track(expiry.writes)
        failures = await expiry.run()
        self._pending.note_changes(self._served, expiry.done())
        return failures

    def _actions(self, path: str, gate: LossGate | None = None) -> Actions:
        actions = Actions(self.world, self._ledger, self._pending.events, path, gate)
        self._track(actions.writes)
        return actions

    def _track(self, writes: CloudWrites) -> None:
        # Any other cancel comes from Ctrl-C in a command, and in a server from an outage, after which it goes on.
        writes.expect_cancel(Stop.INTERRUPTED if self._planned else Stop.WILL_RESUME)
        self._writes.append(writes)


def record_reached(ledger: Ledger, bundle: Bundle | None) -> None:
    """The tree is as its input wants it, so that input is where a later rollback goes, unless some is owed."""
    is_partial = bool(bundle and ledger.root.owed)
    ledger.amend_root(arrived=(), departed=(), has_left_settled=is_partial, healing=False, keep_old=None, back_to=None)
    if not is_partial:
        ledger.amend_root(settled_input=ledger.root.input, given=bundle.given_parameters if bundle else (), owed=())


def _as_chosen(options: Options, choices: Choices, asked_at: float) -> Options:
    group = choices.resized
    return replace(
        options,
        mode=Heal(frozenset(choices.excluded)) if options.healing else options.mode,
        scope=Scope.of_resize(group, asked_at) if group else options.scope,
        delete_first=frozenset(choices.delete_first),
        refresh_names=choices.refresh_names,
        max_disruption=choices.max_disruption,
        visits_all=choices.visits_all,
        owed=frozenset(choices.owed),
        is_agreed=True,
    )


def _renamed(request: Request, steps: ExecutionPlan) -> list[Problem]:
    """The names that have come to mean another object since the plan was shown."""
    shown = request.choices.names if request.choices else {}
    changed = (name for name, found in steps.names.items() if shown.get(name, found) != found)
    return [Problem(f"stopped: {name} is another object now", hint="Plan it again.") for name in changed]


def _read_all_in(ledger: Ledger, served: Sequence[Request]) -> None:
    if not all(request.path for request in served):
        ledger.read_all()
    ledger.read_below(filter(None, (shown_at(ledger, request.path) for request in served)))


def _mode(ledger: Ledger, served: Sequence[Request]) -> Mode:
    if baselines := [ledger.baselines.get(it.stack) for it in served if it.verb is Verb.ROLLBACK]:
        return Rollback({key: copy for baseline in baselines if baseline for key, copy in baseline.current.items()})
    if served[0].heals:
        return Heal()
    if adopting := [it.adopting for it in served if it.adopting is not None]:
        return Adopt(adopting[0])
    # The API has checked that an update undoes no move. Nothing has checked that of a scaling by signal.
    return Update(stored_template=all(it.scaling for it in served))


def _scope(ledger: Ledger, served: Sequence[Request]) -> Scope:
    outstanding = frozenset(request.path for request in ledger.requests.values() if request.converges)
    updated = {request.path for request in served if not request.scaling}
    return Scope(
        focus={request.path: request.time for request in served},
        dropping=frozenset(it.path for it in served if it.verb is Verb.DELETE and it.path),
        abandoning=frozenset(request.path for request in served if request.abandons),
        resizing=frozenset(it.path for it in served if it.scaling and updated.isdisjoint(above(it))),
        put_off=outstanding - {request.path for request in served},
    )

"""An apply: the same walk with real values, held to its plan, and then the clean-up."""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from stoker.cloud import CloudError, OverQuota
from stoker.engine.apply.batch_gates import BatchGates
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.create_retry import CreateRetry
from stoker.engine.apply.diverging import begin_diverging, end_diverging
from stoker.engine.apply.expiry import schedule_expiry
from stoker.engine.apply.fresh_signals import lower_expectation, record_expectations
from stoker.engine.apply.hooks import Hooks
from stoker.engine.apply.importing import import_resource
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.apply.nested_status import NestedStatus, first_failures
from stoker.engine.apply.nested_timeouts import NestedTimeouts
from stoker.engine.apply.new_copy import definition_of, empty_copy, new_copy
from stoker.engine.apply.replacement import Replacement
from stoker.engine.converge.choose_copy import FIXED_EXTERNAL_ID
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.outputs import Outputs, live_outputs, outputs_of
from stoker.engine.converge.partial_update import unreached_readers
from stoker.engine.converge.rollback_rules import forget_displacements, note_update, with_displacement
from stoker.engine.converge.tree import DecidedNode, Node, Stack, Tree, is_decided
from stoker.engine.converge.walk import TreeWalk
from stoker.engine.graph.scheduler import Scheduler
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.plan.within_plan import Step, exceeds
from stoker.engine.state.errors import PLAN_AGAIN, StepAborted
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import place
from stoker.engine.state.options import Adopt, Options
from stoker.engine.state.status import shown_copy
from stoker.engine.state.unknown_parameters import record_newly_given
from stoker.engine.state.world import World
from stoker.model.changes import Action, Change, Disruption
from stoker.model.errors import Failure, InputError, Problem, Stop
from stoker.model.ids import new_id
from stoker.model.paths import lineage
from stoker.model.records import Copy, Finding, Health, Progress, Spared, Verb
from stoker.model.sites import Site
from stoker.model.values import is_secret, reveal
from stoker.resources.base import NoHost
from stoker.resources.holder_notes import data_with
from stoker.resources.registry import holds_data, is_holder
from stoker.template import Bundle


class Applier:
    def __init__(self, world: World, ledger: Ledger, plan: ExecutionPlan, options: Options, events: Events) -> None:
        if plan.read is None:
            ledger.read_all()
        ledger.read_copies(plan.read or ())
        self._ledger = ledger
        self._plan = plan
        self._events = events
        self._options = options
        self._tree = Tree(world, ledger, options, planning=False, hints=plan.hints, constants=dict(plan.constants))
        old = OldCopies(ledger, plan.removals)
        self._scheduler = Scheduler()
        gate = LossGate(world, ledger, plan.losses, options, old)
        self.writes = CloudWrites(world, ledger, events, self._tree.secrets, gate)
        self.hooks = Hooks(ledger, events, world.dialect, self.writes.waiters)
        self._statuses = NestedStatus(ledger, events, of_whole_tree=options.scope.is_whole)
        self._replacement = Replacement(self._tree, plan, old, self.writes, self.hooks)
        self._gates = BatchGates(self._tree, plan, self._replacement, self.writes.waiters, self._announce_batch)
        self._timeouts = NestedTimeouts(world.clock)
        self._undetermined = {path for path, change in plan.changes.items() if change.open}
        self._announced: dict[str, Verb] = {}
        self._failures: list[Failure] = []
        self.closed: set[str] = set()
        """The stacks in focus whose own resources are all done."""
        self.past_rollback_point = False
        """True once the clean-up has deleted an old copy. From then on a rollback is impossible."""
        self.on_rollback_point: Callable[[], None] = lambda: None
        """Called at that moment. What it records is committed together with that delete."""
        self.on_unplanned_create: Callable[[], None] = lambda: None
        """Called before a resource is made that the plan could not count on. It may raise `InputError`."""

    async def run(
        self, bundle: Bundle | None, *, rollback_follows: bool = False, seconds: float = math.inf
    ) -> list[Failure]:
        """Unless a rollback follows a failure, an old copy gets back at once what its failed successor took."""
        self._gates.begin(keep_old_copies=rollback_follows)
        if not self._options.rolling_back and (failures := self._gates.too_slow(seconds)):
            return failures
        if forbidden := self._plan.forbidden:
            return [self._restriction(self._ledger.copies[key], action) for key, action in forbidden.items()]
        record_newly_given(self._ledger, bundle)
        for finding in self._plan.findings:
            self._ledger.put(finding)
        for key in sorted(self._plan.removals.left):
            if not self._ledger.copies[key].is_aside:
                self._ledger.amend(key, spared=Spared.DELETE)
        diverged = begin_diverging(self._ledger, self._options.scope, self._plan)
        record_expectations(self._ledger, self._plan, self._tree.world.clock.now())
        await self.attempt("", self._replacement.delete_dropped_first)
        await self._walk(bundle)
        if self._scheduler.stopped:
            self.announce_failure(self._causes())
            self._failures += () if rollback_follows else await self._replacement.undo(self._failures)
        else:
            await self.attempt("", self._clean_up)
        await self.attempt("", self.writes.delete_twins)
        if not self._causes():
            forget_displacements(self._ledger)
            self._end_keeping()
            if await self.attempt("", self._record_root):
                end_diverging(self._ledger, self._options, self._plan, diverged)
        self._statuses.conclude(self._causes(), self._options)
        return self._causes()

    def stop(self) -> None:
        """Starts no more steps, and gives up the pauses. Running steps finish."""
        self._scheduler.stop()
        self.writes.waiters.abandon()

    def done(self) -> dict[str, Action]:
        """By path: the plan's changes that have been carried out."""
        nodes = self._tree.nodes
        changes = (it for it in self._plan.changes.values() if it.action is not Action.KEEP and not it.temporary)

        def is_done(change: Change) -> bool:
            if change.action is Action.DELETE:
                return all(self._ledger.copies[it.key].is_aside for it in self._replacement.old_copies(change.path))
            return change.path in nodes and nodes[change.path].done

        return {change.path: change.action for change in changes if is_done(change)}

    def changed_sources(self, path: str) -> set[str]:
        """For a resource outside the focus: the stacks in focus whose update has affected it."""
        return {source for above in lineage(path) for source in self._tree.changed_sources.get(above, ())}

    def announce_failure(self, failures: Sequence[Failure]) -> None:
        """Emits a FAILED event for each holder that is still in progress."""
        causes = first_failures(failures)
        while self._announced:
            path, verb = self._announced.popitem()
            if copy := self._tree.nodes[path].copy:
                self._events.of_copy(copy, verb, Progress.FAILED, str(causes.get(path, "stopped")))

    # The actor

    async def attempt(self, path: str, step: Callable[[], Awaitable[object]]) -> bool:
        try:
            await step()
        except StepAborted as aborted:
            self._failures.append(aborted.failure)
        except InputError as error:
            problems = self._tree.secrets.masked(error.problems)
            self._fail_before_step(path, [Failure(path, str(replace(it, hint="")), it.hint) for it in problems])
        except CloudError as error:
            self._fail_before_step(path, [Failure(path, str(error))])
        else:
            return True
        self.stop()
        return False

    def refuse(self, problems: Iterable[Problem]) -> None:
        mode = self._options.mode
        # The plan has passed, so these come of reading what Heat never made.
        if (problems := list(problems)) and not (isinstance(mode, Adopt) and mode.is_unfinished):
            raise InputError(*problems)

    def warn(self, problems: Iterable[Problem]) -> None:
        """The plan has shown them."""

    async def act(self, node: DecidedNode) -> None:
        await self._timeouts.hold(node.path, partial(self._act, node))

    async def _act(self, node: DecidedNode) -> None:
        held = self._hold_to_plan(node)
        await self._begin(node)
        make_way, verb = partial(self._replacement.make_way, node, held=held), None
        if node.is_new:
            verb = Verb.CREATE
            await (self._adopt(node) if self._adopts(node) else self._create(node, make_way))
            await self._replacement.forget_missing(node)
        elif node.decision.action is Action.UPDATE and node.copy:
            verb = Verb.UPDATE
            lower_expectation(node, self._plan)
            if node.recorded and (displaced := node.recorded.displaced) and displaced.rewrites:
                self._ledger.amend(node.copy.key, data=with_displacement(self._ledger, node.copy, displaced))
            noted = note_update(self._ledger, self._options, node.copy, node.decision)
            target = replace(node.copy, **definition_of(node), last_update=noted)
            wipes = node.decision.disruption is Disruption.DATA_LOSS
            await self.writes.update(target, node.decision.changed, make_way, wipes=wipes)
        else:
            self._keep(node)
        self._make_current(node)
        await self.hooks.after(node, verb)

    async def open(self, stack: Stack) -> None:
        if stack.timeout_minutes > 0 and not self._options.rolling_back:
            self._timeouts.start(stack.path, stack.timeout_minutes)
        node = stack.holder
        if node is None or node.frozen:
            self._statuses.open(stack)
            if node and node.copy and stack.path in self._options.scope.focus:  # A group may have been resized.
                self._ledger.amend(node.copy.key, data=data_with(node.copy, child=stack.notes))
            return
        held = self._hold_to_plan(node)
        await self._begin(node)
        if node.key is None:
            self._add_copy(node, **self._identity(node))
        first = Verb.ADOPT if self._adopts(node) else Verb.CREATE
        self._statuses.open(stack, first)
        assert node.copy
        place(self._ledger, node.path, str(node.copy.id))
        if node.copy.site.logins != node.site.logins:
            self._change_login(node.copy, node.copy.site, node.site)
        # The clean-up follows the edges that the holder's old contents were made with.
        former = (it for it in node.copy.needs if self._replacement.old_copies(it) and it not in node.needs)
        needs = (*node.needs, *former)
        data = data_with(node.copy, child=stack.notes)
        copy = self._ledger.amend(node.copy.key, **definition_of(node) | {"needs": needs}, data=data, error="")
        if node.is_new:
            await self._replacement.make_way(node, held=held)
        if node.is_new or (node.decision.action is Action.UPDATE and not (held and _keeps(self._planned(node)))):
            self._announced[node.path] = Verb.UPDATE if node.decision.reuses else first
            self._events.of_copy(copy, self._announced[node.path], Progress.IN_PROGRESS)
            self._statuses.mark_in_progress(stack)

    def record_resources(self, stack: Stack) -> None:
        if stack.holder is None or not stack.holder.frozen or stack.path in self._options.scope.focus:
            self._statuses.record_resources(stack)

    async def close(self, stack: Stack) -> None:
        node = stack.holder
        if node is None or node.copy is None:
            return
        outputs = await outputs_of(stack)
        secret = (name for name, value in outputs.values.items() if is_secret(value))
        changeable = sorted({*secret, *outputs.errors, *outputs.changeable}) if outputs.values else None
        data = data_with(node.copy, parameters=reveal(stack.parameters), changeable=changeable)
        ready = node.copy.ready or not node.frozen
        self._ledger.amend(node.copy.key, ready=ready, data=data, attributes=reveal(outputs.values))
        self._statuses.close(stack, outputs.errors)
        if node.frozen:
            self.closed.add(node.path)
            return
        if verb := self._announced.pop(node.path, None):
            copy = self._ledger.amend(node.copy.key, verb=verb, updated=self._tree.world.clock.now())
            self._events.of_copy(copy, verb, Progress.COMPLETE)
        self._make_current(node)
        await self.hooks.after(node, verb)

    # Steps

    async def _walk(self, bundle: Bundle | None) -> None:
        if self._plan.unchanged:
            self._plan.unchanged.open_in(self._tree)
            for stack in reversed(self._tree.stacks.values()):
                self._scheduler.add(stack.path, (), partial(self.attempt, stack.path, partial(self._keep_all, stack)))
            await self._scheduler.run()
        elif bundle and not self._scheduler.stopped:
            await TreeWalk(self._tree, self._scheduler, NameLookup(self._tree), self, self._gates).run(bundle)

    async def _keep_all(self, stack: Stack) -> None:
        """For an unchanged stack. None of its steps has an effect, so their order does not matter."""
        await self.open(stack)
        self.record_resources(stack)
        for node in stack.nodes.values():
            if is_decided(node) and not node.child:
                await self._act(node)
        await self.close(stack)

    def _change_login(self, holder: Copy, old: Site, new: Site) -> None:
        """Also for the copies that no step visits, since the old secret may be gone before they are deleted."""
        for copy in self._ledger.contents(holder):
            self._ledger.amend(copy.key, site=copy.site.with_logins(old, new))
            if is_holder(copy):
                self._change_login(copy, old, new)

    async def _begin(self, node: DecidedNode) -> None:
        if (action := node.forbidden) and node.recorded:
            raise StepAborted(self._restriction(node.recorded.copy, action))
        self._count_if_unplanned(node)
        self._statuses.resume_failed(node)
        await self.hooks.before(node)
        if (copy := node.copy) and copy.kept and copy.is_aside:
            self._ledger.amend(copy.key, kept=replace(copy.kept, is_aside=False))
        if node.decision.action is not Action.KEEP and not (node.decision.reuses and _keeps(self._planned(node))):
            self._statuses.mark_in_progress(node.stack)

    def _count_if_unplanned(self, node: DecidedNode) -> None:
        """A refusal leaves no record, or the next plan would take the resource for one that the stack has."""
        planned, is_spare = self._plan.changes.get(node.path), node.definition.name in node.stack.spares
        if (planned is None or planned.open) and node.recorded is None and not is_spare:
            try:
                self.on_unplanned_create()
            except InputError as error:
                raise StepAborted(Failure(node.path, str(error))) from error

    def _fail_before_step(self, path: str, failures: Sequence[Failure]) -> None:
        """Records on the resource a failure that came before its step began, since clients look for it there."""
        self._failures += failures
        node = self._tree.nodes.get(path)
        if node is None or node.frozen or path in self._announced:  # An open holder fails with its stack.
            return
        if (copy := node.copy or shown_copy(self._ledger, node.stack.recorded_id, node.definition.name)) is None:
            if self._ledger.awaited_holders():  # A placeholder would hide the copies that were moved into it.
                return
            self._ledger.put(copy := empty_copy(node))
        self.writes.fail(copy.key, failures[0].message)

    def _announce_batch(self, group: Node, reason: str) -> None:
        assert group.copy and group.child
        if group.frozen:
            self._events.remark(group.copy, reason)
            return
        verb = self._announced.setdefault(group.path, Verb.UPDATE)
        self._events.of_copy(group.copy, verb, Progress.IN_PROGRESS, reason)
        self._statuses.mark_in_progress(group.child)

    def _planned(self, node: Node) -> Change | None:
        return self._plan.changes.get(node.path)

    def _restriction(self, copy: Copy, action: str) -> Failure:
        reason, fault = self._tree.world.dialect.restricted(action), "ResourceActionRestricted"
        if action == "external_id":
            reason, fault = FIXED_EXTERNAL_ID, "NotSupported"
        self._events.of_copy(copy, Verb.UPDATE, Progress.FAILED, reason)
        return Failure(copy.path, reason, step=Verb.UPDATE, fault=fault)

    def _causes(self) -> list[Failure]:
        """The failures, without the steps that were stopped only because of them."""
        causes = [failure for failure in self._failures if failure.stop is not Stop.OPERATION_ENDING]
        return causes or ([Stop.OPERATION_ENDING.at("")] if self._scheduler.stopped else [])

    def _adopts(self, node: DecidedNode) -> bool:
        can_adopt = node.kind.adoptable or self._options.importing
        return isinstance(self._options.mode, Adopt) and can_adopt and not node.wanted.external_id

    async def _adopt(self, node: DecidedNode) -> None:
        options = self._options
        if isinstance(options.mode, Adopt) and options.importing:
            await import_resource(node, options.mode, partial(self._add_copy, node), self.writes, self._events)
            return
        existing, key = options.adopted(node.path), node.key or self._add_copy(node)
        await self.writes.adopt(key, existing.get("id"), existing.get("notes", {}))

    def _identity(self, holder: Node) -> dict[str, str]:
        options = self._options
        if options.importing and "name" in (existing := options.adopted(holder.path)):
            return {"id": existing["id"], "physical_name": existing["name"]}
        return {"id": new_id(self._tree.world.random)}

    def _binds(self, path: str) -> bool:
        return not self._options.rolling_back and (
            not self._undetermined or self._undetermined.isdisjoint(lineage(path))
        )

    def _hold_to_plan(self, node: DecidedNode) -> bool:
        """Stops a step that would do more than was planned. Returns whether the plan binds this path."""
        if not self._binds(node.path):
            return False
        decision, planned = node.decision, self._planned(node)
        if decision.action is Action.KEEP or (planned and planned.holder and decision.reuses):
            return True
        agreed = Step(planned.action, planned.disruption) if planned else Step()
        if not (excess := exceeds(agreed, Step(decision.action, decision.disruption))):
            return True
        why = "; ".join((*decision.notes, *(f"{name} differs" for name in decision.edited)))
        raise StepAborted(Failure(node.path, f"stopped: the apply would {excess} ({why or 'it is new'})", PLAN_AGAIN))

    def _add_copy(self, node: DecidedNode, **fields: object) -> str:
        copy = new_copy(node, **fields)
        self._ledger.put(copy)
        self._tree.chosen.add(copy.key)
        node.key = copy.key
        return copy.key

    async def _create(self, node: DecidedNode, make_way: Callable[[], Awaitable[None]]) -> None:
        external_id = node.wanted.external_id
        retry = CreateRetry(node, self.writes, self._replacement)
        if node.key:
            self._ledger.amend(node.key, **definition_of(node))
        while True:
            key = node.key or self._add_copy(node, id=external_id, external=external_id is not None)
            try:
                await self.writes.create(key, make_way)
            except StepAborted as aborted:
                # The walk may also be stopped while `should_retry` deletes something or pauses.
                if self._scheduler.stopped or not await retry.should_retry(aborted.cause) or self._scheduler.stopped:
                    raise self._with_hint(node, aborted) from None
                self._tree.chosen.discard(key)
                node.key = None
            else:
                self._ledger.clear(Finding, key)
                return

    def _with_hint(self, node: DecidedNode, aborted: StepAborted) -> StepAborted:
        is_scarce = isinstance(aborted.cause, NoHost | OverQuota)
        if not (is_scarce and (old := next(self._replacement.old_of_same_type(node), None))):
            return aborted
        scarce = "free host" if isinstance(aborted.cause, NoHost) else "of the quota"
        loss = ", with its data, before its successor is known to work" if holds_data(old) else ""
        hint = f"An old copy may hold the last {scarce}. To delete that first{loss}, add --delete-first {old.path}"
        return StepAborted(replace(aborted.failure, hint=hint))

    def _keep(self, node: DecidedNode) -> None:
        """Records changes that need no cloud call, and clears an earlier error."""
        assert node.recorded and node.copy
        copy = node.copy
        self._ledger.amend(copy.key, **definition_of(node))
        if copy.error:
            self._ledger.amend(copy.key, error="", verb=Verb.UPDATE)
        if node.recorded.seen.health is Health.HEALTHY:
            self._ledger.clear(Finding, copy.key)

    def _make_current(self, node: Node) -> None:
        for copy in node.copies:
            if copy.current != (copy.key == node.key):
                self._ledger.amend(copy.key, current=copy.key == node.key)
        node.done = True

    async def _clean_up(self) -> None:
        spares = self._gates.spare_copies()
        self._tree.chosen -= spares
        going = [copy for copy in self._tree.unchosen() if copy.ready]
        agreed = Step(Action.DELETE, loses=self._plan.removals.doomed | spares)
        for copy in going:
            if self._binds(copy.path) and (excess := exceeds(agreed, Step(Action.DELETE, loses={copy.key}))):
                raise StepAborted(Failure(copy.path, f"stopped: the apply would {excess}", PLAN_AGAIN))
        if going:  # A twin may be using one of them, which would block its delete.
            await self.writes.delete_twins()
        clean_up = partial(self._replacement.clean_up, lambda: self._scheduler.stopped, self._pass_rollback_point)
        self._failures += (failures := await clean_up())
        if failures and not self._scheduler.stopped and await self.writes.delete_twins():  # One has appeared since.
            self._failures = [it for it in self._failures if it not in failures]
            self._failures += await clean_up()

    def _end_keeping(self) -> None:
        """What was taken back stays a kept copy until the operation completes, so that a rollback can put it aside."""
        for copy in self._ledger.kept():
            if copy.current and (node := self._tree.nodes.get(copy.path)) and not node.frozen:
                self._ledger.amend(copy.key, kept=None)
        schedule_expiry(self._ledger)

    def _pass_rollback_point(self) -> None:
        if not self.past_rollback_point:
            self.past_rollback_point = True
            self.on_rollback_point()

    async def _record_root(self) -> None:
        stack = self._tree.stacks.get("")
        changed = not all(map(_keeps, self._plan.changes.values()))
        outputs = await live_outputs(self._tree, changed=changed) if stack else Outputs()
        if self._options.scope.is_whole:
            self._ledger.amend_root(parameters=reveal(stack.parameters) if stack else {})
        self._ledger.amend_root(
            outputs=reveal(outputs.values),
            secret_outputs=tuple(name for name, it in outputs.values.items() if is_secret(it)),
            output_errors=outputs.errors,
            changeable_outputs=tuple(outputs.changeable),
            followers=unreached_readers(self._tree),
        )


def _keeps(change: Change | None) -> bool:
    return change is not None and change.action is Action.KEEP

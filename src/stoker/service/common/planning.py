"""Makes the plan that a user is shown: for the command, the watcher and the console."""

import shlex
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.actions.check import look_at
from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan, plan_with_tree
from stoker.engine.plan.public_url import without_address
from stoker.engine.plan.selection import Selection, left_out, owed_paths, skipped_leaves
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.status import Statuses, shown_copies
from stoker.engine.state.world import World
from stoker.model.changes import Action, Change, Disruption
from stoker.model.errors import InputError, Problem, listed
from stoker.model.history import Move
from stoker.model.paths import tree_order
from stoker.model.records import Finding, Input, Progress, Record, Verb
from stoker.resources.registry import is_holder
from stoker.runner.admission import Work, admit
from stoker.runner.operation import PlannedOperation
from stoker.runner.root_lock import locked_out
from stoker.runner.wanted_state import with_stack_settings
from stoker.service.common.move_trial import MoveTrial
from stoker.service.common.plan import Plan
from stoker.store import Store
from stoker.template import Bundle

_ALL = Selection()


class LocalPlan(Plan, frozen=True, kw_only=True):
    """One that was made in this process."""

    operation: PlannedOperation

    def without_public_url(self) -> tuple[Problem, ...]:
        return tuple(without_address(self.operation.plan))


class LoadedStack(Struct, frozen=True):
    """A root's records, with the cloud that it is in."""

    store: Store
    world: World
    ledger: Ledger
    is_busy: bool = False
    """Another process had the root's lock while the records were read."""

    def stored_input(self, *, settled: bool = False) -> Input | None:
        """The root's input. With `settled`, the last one that an operation applied completely."""
        root = self.ledger.root
        key = root.settled_input if settled else root.input
        return self.store.input(root, key) if key else None

    async def look(self) -> list[Finding]:
        """What a check would find. Nothing is stored."""
        return list((await look_at(self.world, self.ledger, shown_copies(self.ledger).values())).values())

    def last_checked(self) -> float | None:
        if not self.ledger.root.epoch:
            return None
        with self.store.reading(self.ledger.root) as rows:
            return rows.last_checked()

    def after(self, moves: Sequence[Move], ledger: Ledger) -> Ledger:
        """The records as they would be after these moves. Nothing is stored."""
        if not moves:
            return ledger
        trial = MoveTrial(self.store, self.world.clock, ledger)
        for it in moves:
            trial.move(it)
        return trial.ledger

    def admit(self, work: Work) -> None:
        """An early check, so that the user hears of a refusal at once. It is repeated under the root's lock."""
        if self.is_busy:
            raise locked_out(self.ledger.root)
        admit(Statuses(self.ledger, command_gone=True), work)


async def make_plan(
    stack: LoadedStack,
    work: Work,
    wanted: Input | None,
    options: Options,
    *,
    assumed: Sequence[Record] = (),
    findings: Sequence[Finding] = (),
    arguments: Sequence[str] = (),
    list_unchanged: bool = True,
    moves: Sequence[Move] = (),
    selection: Selection = _ALL,
) -> LocalPlan:
    """With nothing wanted, it plans the stack's delete.

    `assumed` records count as stored, and the apply stores them. `arguments` follow the stack's name in the command
    that is suggested after an interruption.
    """
    root, world = stack.ledger.root, stack.world
    verb = Verb.DELETE if wanted is None else Verb.UPDATE if root.settled_input else Verb.CREATE
    bundle = Bundle(wanted, world.limits) if wanted else None
    options = replace(options, settled=stack.stored_input(settled=True), first_epoch=_first_epoch(stack, wanted))
    options = with_stack_settings(options, stack.store, stack.ledger, wanted)
    ledger = stack.after(moves, _as_assumed(stack.ledger, work, assumed))
    whole, arguments = None, selection.flags() or arguments
    if selection and root.selected_by == tuple(arguments) and _goes_on_with(stack, wanted):
        options = replace(options, owed=frozenset(root.owed))  # What is left of its part may have other paths.
    elif selection:
        whole, tree = await _unguarded_plan(world, ledger, bundle, options, selection)
        options = replace(options, owed=owed_paths(tree, whole, selection))
    steps = await plan(world, ledger, bundle, options, quotas=True)
    owed = sorted(options.owed | (left_out(whole, steps) if whole else set()), key=tree_order)
    operation = PlannedOperation(
        work=work,
        verb=verb,
        world=world,
        ledger=stack.ledger,
        bundle=bundle,
        options=options,
        plan=steps,
        assumed=tuple(assumed),
        command=shlex.join(["stoker", Work.HEAL if options.healing else work, root.name, *arguments, *_flags(options)]),
        was_busy=stack.is_busy,
        moves=tuple(moves),
        selection=selection,
        owed=tuple(owed),
    )
    refusals = steps.shortfalls
    try:
        stack.admit(work)
    except InputError as error:
        refusals += error.problems
    unfinished = () if stack.is_busy else _unfinished_warnings(stack.ledger, work)
    warnings = (*unfinished, *steps.warnings, *_owed_warnings(owed), *refusals)
    changes = _listed(stack.ledger, steps, list_unchanged=list_unchanged)
    return LocalPlan(
        *(root.name, root.cloud, verb, *changes, warnings, refusals, (*findings,), stack.last_checked()),
        moves=operation.moves,
        owed=operation.owed,
        selection=selection,
        is_unchecked_update=verb is Verb.UPDATE and not options.is_maintenance,
        operation=operation,
    )


async def _unguarded_plan(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, selection: Selection
) -> tuple[ExecutionPlan, Tree]:
    options = replace(options, is_guarded=False)
    try:
        return await plan_with_tree(world, ledger, bundle, options)
    except InputError:
        if not (skipped := skipped_leaves(ledger, selection)):
            raise
        return await plan_with_tree(world, ledger, bundle, replace(options, owed=skipped))


def _goes_on_with(stack: LoadedStack, wanted: Input | None) -> bool:
    root = stack.ledger.root
    return wanted is not None and not root.is_settled and root.input == stack.store.id_of(wanted)


def _owed_warnings(owed: Sequence[str]) -> list[Problem]:
    message = f"the changes of {listed(owed, 10)} are left out, and stay owed"
    return [Problem(message, hint="An apply without --only or --skip makes them.")] if owed else []


def _listed(ledger: Ledger, steps: ExecutionPlan, *, list_unchanged: bool) -> tuple[tuple[Change, ...], int | None]:
    """`Plan.changes` and `Plan.unlisted`."""
    changes = dict(steps.changes)
    if steps.read is None:
        return tuple(changes.values()), None if list_unchanged else 0
    if not list_unchanged:
        ledger.read_copies(steps.read)
        read = ledger.copies.values()
        unchanged = {it.path for it in read if not it.is_aside} - changes.keys()
        return tuple(changes.values()), ledger.count() - len(read) + len(unchanged)
    for path, copy in shown_copies(ledger).items():
        if path not in changes and copy.key not in steps.removals.doomed:
            changes[path] = Change(path, copy.type, Action.KEEP, holder=is_holder(copy))
    return tuple(changes[path] for path in sorted(changes, key=tree_order)), None


def _flags(options: Options) -> list[str]:
    """The options that change a plan or guard it, as a user would type them."""
    flags = [word for path in sorted(options.delete_first) for word in ("--delete-first", path)]
    if options.max_disruption is not Disruption.DATA_LOSS:
        flags += ["--max-disruption", options.max_disruption]
    return flags + ["--refresh-names"] * options.refresh_names


def _as_assumed(stored: Ledger, work: Work, assumed: Sequence[Record]) -> Ledger:
    """The records as they will be when the work has begun."""
    overwrites_edits = stored.edits and work in (Work.APPLY, Work.DESTROY)
    if not (assumed or overwrites_edits):
        return stored
    ledger = stored.copy()
    for record in assumed:
        ledger.remember(record)
    if overwrites_edits:
        ledger.edits.clear()
    return ledger


def _first_epoch(stack: LoadedStack, wanted: Input | None) -> int:
    """The epoch at which the operation began. A rollback may delete only what was made since then.

    A killed command's operation goes on if it is run again with the same input, or if it was killed in its rollback.
    """
    root = stack.ledger.root
    for killed in (request for request in stack.ledger.requests.values() if request.command):
        if wanted and (killed.verb is Verb.ROLLBACK or root.input == stack.store.id_of(wanted)):
            return killed.first_epoch
    return root.epoch + 1


def _unfinished_warnings(ledger: Ledger, work: Work) -> list[Problem]:
    root = ledger.root
    if accepted := [it for it in ledger.requests.values() if not it.command and it.verb is not Verb.DISCARD]:
        what = f"{accepted[-1].user or 'a caller'}'s {accepted[-1].verb.lower()}"
        return [Problem(f"a server has accepted {what}, and none is working on it; this {work} takes its place")]
    is_only_moved = root.rearranged and root.progress is Progress.COMPLETE
    if work is Work.DESTROY or not root.epoch or root.is_settled or is_only_moved:
        return []
    outcome = "failed" if root.progress is Progress.FAILED else "is unfinished"
    verb = root.verb if root.verb.converges else Verb.UPDATE
    consequence = "this heal goes on with that too" if work is Work.HEAL else "this plan starts from where it stopped"
    return [Problem(f"the last {verb.lower()} of {root.name} {outcome}; {consequence}")]

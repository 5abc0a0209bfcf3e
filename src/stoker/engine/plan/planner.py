"""Makes a plan: walks the wanted tree without effects, then works out what can be told only from the whole tree.

Each stage takes values and returns its result. None changes the ledger.
"""

from contextlib import suppress
from functools import partial
from types import MappingProxyType

from msgspec.structs import replace

from stoker.engine.converge.tree import Tree
from stoker.engine.converge.unchanged_tree import if_unchanged
from stoker.engine.converge.walk_hints import WalkHints
from stoker.engine.plan.batches import Batches
from stoker.engine.plan.changes import Description
from stoker.engine.plan.execution_plan import ExecutionPlan, Removals
from stoker.engine.plan.guards import RefusedByGuard, breaches
from stoker.engine.plan.heal_signals import expect_signals
from stoker.engine.plan.key_pairs import unusable_key_pairs
from stoker.engine.plan.move_hints import suggested_moves
from stoker.engine.plan.partial_plan import (
    can_be_partial,
    follows_its_input,
    is_held_up_by_skipped,
    may_affect_others,
    too_many_resources,
    within_limits,
)
from stoker.engine.plan.plan_walk import PlanWalk
from stoker.engine.plan.public_url import callbacks, without_address
from stoker.engine.plan.quotas import check_quotas
from stoker.engine.plan.replacement_order import ReplacementOrder
from stoker.engine.plan.touched import TouchedObjects
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options, Scope, Update
from stoker.engine.state.unknown_parameters import newly_given, with_values
from stoker.engine.state.world import World
from stoker.model.changes import Action
from stoker.model.errors import InputError, Problem, listed
from stoker.model.records import Finding
from stoker.model.values import identical, reveal
from stoker.resources.registry import kind_of
from stoker.template import Bundle


class _NeedsWholeTree(Exception):
    """What changes may affect a nested stack that was skipped."""


async def plan(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, *, quotas: bool = False
) -> ExecutionPlan:
    """Plans the way to the bundle's tree, or to nothing. Raises `InputError` with every problem that it finds."""
    planned, tree = await plan_with_tree(world, ledger, bundle, options)
    if not quotas:
        return planned
    shortfalls, warnings = await check_quotas(tree, planned)
    return replace(planned, shortfalls=(*planned.shortfalls, *shortfalls), warnings=(*planned.warnings, *warnings))


async def plan_with_tree(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options
) -> tuple[ExecutionPlan, Tree]:
    """For a preview, which also shows each resource's wanted properties."""
    if values := newly_given(ledger.root, bundle):
        root, records = with_values(ledger, values)
        (ledger := ledger.copy()).root = root
        for record in records:
            ledger.remember(record)
        planned, tree = await plan_with_tree(world, ledger, bundle, replace(options, visits_all=True))
        message = f"{listed(sorted(values))} was unknown, and the given value is taken as the one in use"
        warning = Problem(message, hint="To change it, apply this first and then the new value.")
        return replace(planned, warnings=(warning, *planned.warnings), unchanged=None), tree
    if can_be_partial(ledger, bundle, options):
        with suppress(_NeedsWholeTree):
            hints = WalkHints(on_demand=True, trusts_outputs=options.scope.is_whole or follows_its_input(ledger.root))
            planned, tree = await _plan_with_findings(world, ledger, bundle, options, hints)
            if (expanded := within_limits(tree)) and not is_held_up_by_skipped(tree, planned):
                return replace(planned, read=frozenset(tree.ledger.copies), expanded=expanded), tree
    ledger.read_all()
    planned, tree = await _plan_with_findings(world, ledger, bundle, options, WalkHints())
    return replace(planned, expanded=(tree.budget.nodes, tree.budget.size)), tree


async def _plan_with_findings(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, hints: WalkHints
) -> tuple[ExecutionPlan, Tree]:
    planned, tree = first = await _plan_as_recorded(world, ledger, bundle, options, hints)
    if not isinstance(options.mode, Update | Heal):  # A rollback does what it can.
        return first
    found: dict[str, Finding] = {}
    while (touched := await TouchedObjects(tree).read()).findings:
        found |= {it.key: it for it in touched.findings}
        ledger = ledger.copy()
        for finding in touched.findings:
            ledger.remember(finding)
        try:
            planned, tree = await _plan_as_recorded(world, ledger, bundle, options, hints)
            _refuse_more_losses(ledger, planned, first[0])
        except InputError as error:
            causes = (Problem(f"{it.path} is {it.finding}: {it.detail}", path=it.path) for it in found.values())
            return replace(first[0], shortfalls=(*causes, *error.problems)), first[1]
    shortfalls = tuple(dict.fromkeys((*planned.shortfalls, *touched.shortfalls)))
    return replace(planned, findings=tuple(found.values()), shortfalls=shortfalls), tree


def _refuse_more_losses(ledger: Ledger, planned: ExecutionPlan, first: ExecutionPlan) -> None:
    """A caller of the API is shown no plan, and has not asked for a heal."""
    lost = {ledger.copies[key].path for key in planned.losses - first.losses if key in ledger.copies}
    if paths := sorted(lost | (planned.wiped - first.wiped)):
        hint = "To agree to that, check the stack first: an update acts on what a check has found."
        raise InputError(Problem(f"mending that would destroy the data of {listed(paths)}", hint=hint))


async def _plan_as_recorded(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, hints: WalkHints
) -> tuple[ExecutionPlan, Tree]:
    """It takes every object that is not in doubt to be healthy."""
    walk = await _walk(world, ledger, bundle, options, hints)
    planned = ExecutionPlan()
    if not options.validating:
        # A copy that must make way changes, and so may what reads it, which may be in the way of more.
        while (order := await ReplacementOrder(walk.tree).arrange()).displaced:
            displaced = MappingProxyType({**walk.tree.hints.displaced, **order.displaced})
            walk = await _walk(world, ledger, bundle, options, replace(hints, displaced=displaced))
        if hints.on_demand:
            parts = filter(None, map(ledger.with_id, order.old.planned.taken_along))
            await walk.reach({copy.path for copy in parts})
        planned = await _finish(walk, order)
    warnings = tuple(walk.presented([*walk.warnings, *planned.warnings]))
    return replace(planned, warnings=warnings, has_warnings=bool(walk.warnings)), walk.tree


async def wanted_tree(world: World, ledger: Ledger, bundle: Bundle) -> Tree:
    """The tree that an update would make. No guard judges what that would do to the existing resources."""
    ledger.read_all()
    return (await _walk(world, ledger, bundle, Options(), WalkHints())).tree


async def recorded_tree(world: World, ledger: Ledger, bundle: Bundle) -> Tree:
    """The tree as it is recorded, to read values from. It visits a resource only when that is reached or read."""
    options = Options(scope=Scope(focus={}))
    hints = WalkHints(on_demand=True, trusts_outputs=follows_its_input(ledger.root))
    return (await PlanWalk(world, ledger, bundle, options, hints).run()).tree


async def _walk(world: World, ledger: Ledger, bundle: Bundle | None, options: Options, first: WalkHints) -> PlanWalk:
    """Walks up to three times, since a walk may learn something that it needed from its start."""
    new_walk = partial(PlanWalk, world, ledger, bundle, options)
    walk = await new_walk(first).run()
    expected = expect_signals(walk.tree) if options.healing else {}
    if expected or walk.has_misread_names():
        walk = await new_walk(replace(walk.tree.hints, expected=MappingProxyType(expected))).run()
    if not walk.problems and (hints := Batches(walk.tree).with_spares()):
        walk = await new_walk(hints).run()
    if walk.tree.hints.is_of_parameters and may_affect_others(walk.tree):
        raise _NeedsWholeTree
    walk.check_input()
    return walk


async def _finish(walk: PlanWalk, order: ReplacementOrder) -> ExecutionPlan:
    tree, old = walk.tree, order.old
    walk.add_dependencies(order.waits)
    problems = [*_unreached_stacks(tree), *order.problems, *order.impossible_waits(), *too_many_resources(tree)]
    walk.raise_problems(*problems, *await unusable_key_pairs(tree))
    rolls, roll_warnings = Batches(tree).plan()
    description = Description(tree, old, walk.reasons, order.notes)
    planned = ExecutionPlan(
        changes=MappingProxyType(description.changes(rolls)),
        shortfalls=tuple(walk.presented(order.shortfalls)),
        losses=description.losses(),
        wiped=description.wiped(),
        names=MappingProxyType(_resolved_names(tree)),
        needs_cloud=_needs_cloud(tree, old.planned),
        callbacks=MappingProxyType(callbacks(tree, old)),
        hints=tree.hints,
        leaves_users=tree.options.is_partial and may_affect_others(tree),
        removals=old.planned,
        rolls=MappingProxyType(rolls),
        children=MappingProxyType({it.key: it.child.notes for it in tree.nodes.values() if it.key and it.child}),
        forbidden=MappingProxyType(walk.forbidden),
        constants=MappingProxyType(tree.constants),
    )
    moves = list(suggested_moves(tree, planned))
    if tree.options.is_guarded and (found := breaches(tree.ledger, planned, tree.options)):
        problems = walk.presented([*(problem for _, problem in found), *moves])
        raise RefusedByGuard(*problems, paths={path for path, _ in found})
    if tree.world.dialect.plans_with_public_url and tree.world.public_url is None:
        without_address(planned)
    planned = replace(planned, warnings=(*order.warnings, *roll_warnings, *moves))
    if any(it.action is not Action.KEEP for it in planned.changes.values()):
        return planned
    unchanged = None if any(rolls.values()) else if_unchanged(tree)
    return replace(planned, warnings=(*planned.warnings, *_changed_outputs(walk)), unchanged=unchanged)


def _unreached_stacks(tree: Tree) -> list[Problem]:
    scope = tree.options.scope
    hint = "Update the root stack, which an unfinished update has left between two templates."
    return [
        Problem(f"{path} is not part of the root stack's template any more", hint=hint)
        for path in scope.focus.keys() - tree.stacks.keys() - scope.dropping - {""}
        if not scope.covers(path)  # An update from above is free to remove it.
    ]


def _changed_outputs(walk: PlanWalk) -> list[Problem]:
    """Where no resource changes, the plan would otherwise hide that the apply does anything."""
    root, stack = walk.tree.ledger.root, walk.tree.stacks.get("")
    if not (stack and root.settled_input):
        return []
    new = {name: reveal(walk.outputs.get(name)) for name in stack.template.outputs}
    names = [it for it in {**root.outputs, **new} if not identical(new.get(it), root.outputs.get(it))]
    return [Problem(f"no resource changes, but these outputs do: {', '.join(names)}")] if names else []


def _resolved_names(tree: Tree) -> dict[str, str]:
    names = ((it.path, it.wanted.names) for it in tree.changing())
    return {f"the {name} of {path}": it for path, ids in names for name, it in ids.items() if isinstance(it, str)}


def _needs_cloud(tree: Tree, removals: Removals) -> bool:
    acting = ((it.kind, it.wanted.properties) for it in tree.changing())
    doomed = (tree.ledger.copies[key] for key in removals.doomed - removals.left)
    going = ((kind_of(copy), copy.properties) for copy in doomed if not removals.abandons(copy.path))
    return any(kind.service or kind.borrows(its) for kinds in (acting, going) for kind, its in kinds)

"""A plan: the walk over the whole tree with its effects withheld."""

import shlex
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from msgspec.structs import replace

from stoker.engine.converge.decide import KEEP, is_left_broken
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.plan_data import Course
from stoker.engine.converge.tree import BadReference, Node, Stack, Tree
from stoker.engine.converge.walk import Converge
from stoker.engine.graph.scheduler import Key, Walk
from stoker.engine.plan.batches import Batches, with_batches
from stoker.engine.plan.changes import Description
from stoker.engine.plan.guards import breaches
from stoker.engine.plan.heal_signals import expect_signals
from stoker.engine.plan.implicit_dependencies import infer, misread_names
from stoker.engine.plan.key_pairs import unusable_key_pairs
from stoker.engine.plan.move_hints import suggested_moves
from stoker.engine.plan.public_url import note_callbacks, without_address
from stoker.engine.plan.reasons import Reasons
from stoker.engine.plan.replacement_order import ReplacementOrder
from stoker.engine.plan.script_encoding import ScriptEncoding
from stoker.engine.plan.unquoted_values import UnquotedValues
from stoker.engine.state.ledger import Ledger, holds_data, kind_of
from stoker.engine.state.observe import UNSEEN, observe
from stoker.engine.state.options import Options, Scope
from stoker.engine.state.world import World
from stoker.model.changes import Action
from stoker.model.errors import InputError, Problem
from stoker.model.records import Copy, Health, Input
from stoker.model.values import Unknown, Value, identical, is_known, reveal
from stoker.template import Bundle


async def plan(world: World, ledger: Ledger, bundle: Bundle | None, options: Options, settled: Input | None) -> Course:
    """Plans the way to the bundle's tree, or to nothing. Raises `InputError` with every problem that it finds."""
    return (await survey(world, ledger, bundle, options, settled))[0]


async def as_recorded(world: World, ledger: Ledger, bundle: Bundle) -> Tree:
    """The tree with every resource frozen, for its values. What has not been made is unknown."""
    planner = _Planner(world, ledger, bundle, Options(scope=Scope(focus={})), None, Course())
    await planner.walk()
    return planner.tree


async def foresee(world: World, ledger: Ledger, bundle: Bundle) -> Tree:
    """The tree that an update would make, whatever that would do to the rest of what there is."""
    planner = await _walked(world, ledger, bundle, Options(), None)
    planner.vet_input()
    return planner.tree


async def survey(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, settled: Input | None
) -> tuple[Course, Tree]:
    """The plan, and the tree as it foresees it."""
    planner = await _walked(world, ledger, bundle, options, settled)
    return await planner.conclude(), planner.tree


async def _walked(
    world: World, ledger: Ledger, bundle: Bundle | None, options: Options, settled: Input | None
) -> "_Planner":
    planner = _Planner(world, ledger, bundle, options, settled, Course())
    await planner.walk()
    for is_needed in (_Planner.needs_another_walk, _Planner.needs_spares):
        if is_needed(planner):
            learnt = planner.course
            again = Course(
                inferred=learnt.inferred,
                links=learnt.links,
                offered=learnt.offered,
                spares=learnt.spares,
                relieved=learnt.relieved,
                expected=learnt.expected,
            )
            planner = _Planner(world, ledger, bundle, options, settled, again)
            await planner.walk()
    return planner


class _Planner:
    def __init__(
        self,
        world: World,
        ledger: Ledger,
        bundle: Bundle | None,
        options: Options,
        settled: Input | None,
        course: Course,
    ) -> None:
        self.course = course
        self._bundle = bundle
        self.tree = Tree(world, ledger, options, planning=True)
        self._walk = Walk()
        self._names = NameLookup(self.tree, course)
        unfinished = not ledger.root.is_settled
        self._reasons = Reasons(bundle.input if bundle else None, settled, unfinished=unfinished)
        self._problems: list[Problem] = []
        self._outputs: dict[str, Value] = {}
        self._misreads = UnquotedValues(bundle) if bundle and options.scope.focus else None
        self._scripts = ScriptEncoding(self.tree)

    async def walk(self) -> None:
        if self._bundle:
            await Converge(self.tree, self.course, self._walk, self._names, self).run(self._bundle)
        if not self.tree.options.offline and not self._walk.stopped:
            infer(self.tree, self._walk.edges, self.course)

    def needs_another_walk(self) -> bool:
        if self.tree.options.healing and expect_signals(self.tree, self.course):
            return True
        return misread_names(self.tree, self.course) or not self._names.missed.isdisjoint(self.course.offered)

    def needs_spares(self) -> bool:
        return not self._problems and Batches(self.tree, self.course).want_spares()

    def vet_input(self) -> None:
        bundles = dict.fromkeys([self._bundle, *(stack.bundle for stack in self.tree.stacks.values())])
        for bundle in filter(None, bundles):
            self.refuse(bundle.problems)
            self.warn(bundle.warnings)
            self._unsupported(bundle.unsupported)
            self.refuse(bundle.spoilt_calls if self._problems else ())  # They may be the cause.
        self.refuse(self._misreads.causes(self._problems) if self._misreads else ())
        self._raise_problems()

    async def conclude(self) -> Course:
        tree, course = self.tree, self.course
        self.vet_input()
        if not tree.options.validating:
            self._check_reach()
            course.abandoning = tree.options.scope.abandoning
            course.doomed = tree.ledger.copies.keys() - tree.chosen
            succession = ReplacementOrder(tree, course)
            self.refuse(await succession.arrange())
            self.refuse(await unusable_key_pairs(tree))
            self._raise_problems()
            if succession.waits:
                infer(tree, self._edges_so_far(), course, succession.waits)
            Batches(tree, course).plan()
            description = Description(tree, course, self._reasons, succession.notes)
            course.changes = with_batches(description.changes(), course, tree)
            course.losses = description.losses()
            moves = list(suggested_moves(tree, course))
            if problems := breaches(tree.ledger, course, tree.options):
                self.refuse(problems + moves)
                self._raise_problems()
            self.warn(moves)
            course.needs_cloud = self._needs_cloud()
            note_callbacks(tree, course)
            if tree.world.dialect.plans_with_public_url and tree.world.public_url is None:
                without_address(course)
            if all(it.action is Action.KEEP for it in course.changes.values()):
                self._note_outputs()
                course.at_rest = tree if _is_at_rest(tree, course) else None
        course.warnings = self._presented(course.warnings)
        return course

    # The actor

    async def attempt(self, path: str, step: Callable[[], Awaitable[None]]) -> bool:
        try:
            if not self._walk.stopped:  # A limit is passed, and the rest would only take time.
                await step()
        except InputError as error:
            self.refuse(error.problems)
        return True

    def refuse(self, problems: Iterable[Problem]) -> None:
        self._problems += problems

    def warn(self, problems: Iterable[Problem]) -> None:
        self.course.warnings += problems

    async def act(self, node: Node) -> None:
        self._reasons.explain(node)
        if node.recorded:
            self.course.health[node.recorded.copy.key] = node.recorded.seen.health
        if node.wanted and isinstance(node.wanted.external_id, str) and not self.tree.options.offline:
            await self._check_external(node, node.wanted.external_id)
        self.refuse(self._scripts.problems(node))
        self._note_names(node)
        self._note_stuck(node)
        self._note_if_open(node, node.open)
        self._note_settings(node)

    async def open(self, stack: Stack) -> None:
        if not self.tree.options.scope.focus:  # Only its values are wanted.
            return
        if stack.holder:
            self._reasons.explain(stack.holder)
            self._note_if_open(stack.holder, stack.open)
            self._note_settings(stack.holder)
            if stack.holder.key:
                self.course.children[stack.holder.key] = stack.data
        else:
            self._note_fallbacks(stack)
        problems, unsupported = await self._names.check_parameters(stack)
        self.refuse(problems)
        self._unsupported(unsupported)

    def fill(self, stack: Stack) -> None:
        self.warn(self._misreads.in_stack(stack) if self._misreads else ())

    async def close(self, stack: Stack) -> None:
        if stack.holder is None:
            self.tree.read_live()
        for name in stack.template.outputs:
            try:
                value = await self.tree.fetching(partial(stack.output, name))
                if stack.holder is None:
                    self._outputs[name] = value
            except BadReference as error:
                self.refuse(error.problems)
            except InputError as error:  # As in Heat, this leaves the output empty and the stack whole.
                self.warn(Problem(f"output {name} will be null: {it.message}", it.location) for it in error.problems)

    async def _check_external(self, node: Node, physical_id: str) -> None:
        assert node.kind
        if node.copy is None:
            kind = node.kind.name
            copy = Copy(key="", stack="", path=node.path, type=kind, kind=kind, serial=0, physical_name="")
            seen = await observe(self.tree.world, self.tree.ledger, replace(copy, id=physical_id, external=True))
            if seen.health is Health.MISSING:
                where = node.definition.position.at("external_id").location
                self.refuse([Problem(f"{node.label}: no {kind} has this external_id", where, "Check the id.")])
        elif node.recorded and (node.recorded.mark or node.recorded.seen.health is not Health.HEALTHY):
            self.warn([Problem(f"{node.path} is external, so Stoker cannot heal it")])

    def _note_names(self, node: Node) -> None:
        if node.wanted and node.wanted.names and node.decision and node.decision.action is not Action.KEEP:
            ids = node.wanted.names.items()
            self.course.names |= {f"the {name} of {node.path}": it for name, it in ids if isinstance(it, str)}

    def _note_stuck(self, node: Node) -> None:
        if not (node.recorded and node.decision and node.decision.reuses):
            return
        if is_left_broken(node.recorded):
            command = shlex.join(["stoker", "heal", self.tree.ledger.root.name, node.path])
            message = f"{node.path} is broken, and is left as it is: {node.recorded.seen.detail}"
            hint = f"Have it repaired. To replace it, which deletes it with all that is in it: {command}"
            self.warn([Problem(message, hint=hint)])
        if stuck := [name for name in node.recorded.seen.stuck if name not in node.decision.edited]:
            message = f"{node.path} has drifted in {', '.join(stuck)}, which cannot be mended in place"
            loss = ", which deletes its data" if holds_data(node.recorded.copy) else ""
            self.warn([Problem(message, hint=f"Put what it has into the template. Or mark it to be replaced{loss}.")])

    def _note_if_open(self, node: Node, is_open: bool) -> None:
        if is_open and not node.stack.open and not self.tree.options.validating:
            message = f"{node.path} is open: a count or a condition is not known until the apply, which settles it"
            self.warn([Problem(message, node.definition.position.location)])

    def _note_settings(self, node: Node) -> None:
        dialect, where = self.tree.world.dialect, node.definition.position
        if node.hooks and not dialect.clears_hooks:
            hint = "Only a server's callers can clear one. Remove them from the environment, or use `stoker serve`."
            self._unsupported([Problem(f"{node.label}: hooks are not supported here", where.location, hint)])
        if node.recorded and node.decision and "external_id" in node.decision.refused:
            self.course.forbidden[node.recorded.copy.key] = "external_id"
        if (action := node.forbidden) and node.recorded and node.decision and node.decision.certain:
            self.course.forbidden[node.recorded.copy.key] = action
            if dialect.refuses_forbidden_updates:
                hint = "Undo the change, or take that out of its restricted_actions."
                self.refuse([Problem(f"{node.path}: {action} is restricted", where.location, hint)])

    def _check_reach(self) -> None:
        options = self.tree.options
        for path in options.scope.focus.keys() - self.tree.stacks.keys() - options.scope.dropping - {""}:
            if not options.scope.covers(path):  # An update from above is free to remove it.
                hint = "Update the root stack, which an unfinished update has left between two templates."
                self.refuse([Problem(f"{path} is not part of the root stack's template any more", hint=hint)])

    def _note_fallbacks(self, stack: Stack) -> None:
        given = given_parameters(stack.bundle)
        for name in self.tree.ledger.root.given:
            parameter = stack.template.parameters.get(name)
            if parameter and name not in given and not self.tree.options.rolling_back:
                value = reveal(stack.parameters[name])
                if not isinstance(value, Unknown) and not identical(value, stack.previous_parameters.get(name)):
                    message = f"parameter {name} was given before, and now falls back to its default"
                    self.warn([Problem(message, parameter.position.location, "Give it again to keep its value.")])

    def _note_outputs(self) -> None:
        """Where no resource changes, the plan would otherwise hide that the apply does anything."""
        root, stack = self.tree.ledger.root, self.tree.stacks.get("")
        if stack and root.settled_input:
            new = {name: reveal(self._outputs.get(name)) for name in stack.template.outputs}
            if names := [it for it in {**root.outputs, **new} if not identical(new.get(it), root.outputs.get(it))]:
                self.warn([Problem(f"no resource changes, but these outputs do: {', '.join(names)}")])

    def _unsupported(self, problems: Iterable[Problem]) -> None:
        (self.warn if self.tree.options.validating else self.refuse)(problems)

    def _raise_problems(self) -> None:
        if self._problems:
            raise InputError(*self._presented(self._problems))

    def _presented(self, problems: list[Problem]) -> list[Problem]:
        return sorted(self.tree.secrets.discreet(dict.fromkeys(problems)), key=_by_place) if problems else []

    def _edges_so_far(self) -> dict[Key, list[Key]]:
        return {key: [*after, *self.course.inferred.get(str(key), ())] for key, after in self._walk.edges.items()}

    def _needs_cloud(self) -> bool:
        nodes, ledger = self.tree.nodes.values(), self.tree.ledger
        acting = (
            (node.kind, node.wanted.properties if node.wanted else {})
            for node in nodes
            if node.kind and node.decision and node.decision.action is not Action.KEEP
        )
        doomed = (ledger.copies[key] for key in self.course.doomed)
        going = ((kind_of(copy), copy.properties) for copy in doomed if not self.course.abandons(copy.path))
        return any(kind.service or kind.borrows(its) for kinds in (acting, going) for kind, its in kinds)


def given_parameters(bundle: Bundle) -> tuple[str, ...]:
    environment = bundle.environment
    values = environment.parameters, environment.parameter_defaults
    return tuple(name for name in bundle.template.parameters if any(it.get(name) is not None for it in values))


def _is_at_rest(tree: Tree, course: Course) -> bool:
    """Whether every decision rests on the records alone, and so cannot turn out otherwise in the apply."""
    if tree.options.is_partial or not tree.stacks or not tree.ledger.root.settled_input or any(course.rolls.values()):
        return False
    return all(map(_is_as_recorded, tree.nodes.values()))


def _is_as_recorded(node: Node) -> bool:
    """Even a new spelling or a new secret mark counts, since its readers see that once it is recorded."""
    if node.decision is not KEEP or node.open or node.hooks or (node.child and node.child.open):
        return False
    assert node.wanted and node.recorded
    wanted, copy = node.wanted, node.recorded.copy
    is_same = (wanted.properties, wanted.secrets) == (copy.properties, copy.secrets)
    return is_same and node.recorded.seen is UNSEEN and is_known([wanted.external_id, wanted.update_policy])


def _by_place(problem: Problem) -> tuple[str, int]:
    return (problem.location.file, problem.location.line or 0) if problem.location else ("", 0)

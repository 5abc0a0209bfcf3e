"""One walk of a plan: the actor that changes nothing, and collects what is wrong or worth a warning."""

import shlex
from collections.abc import Awaitable, Callable, Iterable, Sequence, Set
from functools import partial

from msgspec.structs import replace

from stoker.engine.converge.checks.script_encoding import ScriptEncoding
from stoker.engine.converge.checks.siblings import bad_siblings
from stoker.engine.converge.checks.unquoted_values import UnquotedValues
from stoker.engine.converge.decide import is_left_broken
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.tree import BadReference, DecidedNode, Node, Stack, Tree
from stoker.engine.converge.walk import TreeWalk
from stoker.engine.converge.walk_hints import WalkHints
from stoker.engine.graph.scheduler import Scheduler
from stoker.engine.plan.implicit_dependencies import infer, misread_names
from stoker.engine.plan.partial_plan import neighbours
from stoker.engine.plan.reasons import Reasons
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.observe import observe
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.model.errors import InputError, Problem
from stoker.model.records import Health
from stoker.model.values import Unknown, Value, identical, reveal
from stoker.resources.expected_drift import faults_in
from stoker.resources.registry import holds_data
from stoker.template import Bundle


class PlanWalk:
    def __init__(self, world: World, ledger: Ledger, bundle: Bundle | None, options: Options, hints: WalkHints) -> None:
        if hints.expected:
            ledger = ledger.copy()
            for expected in hints.expected.values():
                ledger.remember(expected.intent)
        self.tree = Tree(world, ledger, options, planning=True, hints=hints)
        """After the walk, its hints include what the walk has learnt."""
        self.reasons = Reasons(bundle.input if bundle else None, options.settled, unfinished=not ledger.root.is_settled)
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.outputs: dict[str, Value] = {}
        """The root's."""
        self.forbidden: dict[str, str] = {}
        self._bundle = bundle
        self._scheduler = Scheduler()
        self._names = NameLookup(self.tree)
        self._unquoted = UnquotedValues(bundle) if bundle and options.scope.focus else None
        self._scripts = ScriptEncoding(self.tree)

    async def run(self) -> "PlanWalk":
        if self._bundle:
            walk = TreeWalk(self.tree, self._scheduler, self._names, self)
            await walk.run(self._bundle)
            if self.tree.hints.on_demand and not self._scheduler.stopped:
                self.tree.hints = replace(self.tree.hints, skipped=frozenset(walk.skipped))
                await self.reach(neighbours(self.tree, self._names.missed))
        if not self.tree.options.offline and not self._scheduler.stopped:
            self.tree.hints = infer(self.tree, self._scheduler.edges)
        return self

    async def reach(self, paths: Set[str]) -> None:
        """Visits these too, as later walks will."""
        assert self.tree.visitor
        for path in sorted(paths):
            await self.attempt(path, partial(self.tree.visitor.reach, path))
        self.tree.hints = replace(self.tree.hints, neighbours=self.tree.hints.neighbours | paths)

    def has_misread_names(self) -> bool:
        """Whether it looked a name up in the cloud, which then turned out to be that of the tree's own resource."""
        return misread_names(self.tree) or not self._names.missed.isdisjoint(self.tree.hints.offered)

    def add_dependencies(self, dependencies: Sequence[tuple[str, str]]) -> None:
        """Adds those that close no cycle to the hints."""
        if dependencies:
            inferred = self.tree.hints.inferred
            edges = {key: [*after, *inferred.get(str(key), ())] for key, after in self._scheduler.edges.items()}
            self.tree.hints = infer(self.tree, edges, dependencies)

    def check_input(self) -> None:
        bundles = dict.fromkeys([self._bundle, *(stack.bundle for stack in self.tree.stacks.values())])
        for bundle in filter(None, bundles):
            self.refuse(bundle.problems)
            self.warn(bundle.warnings)
            self._unsupported(bundle.unsupported)
            self.refuse(bundle.spoilt_calls if self.problems else ())  # They may be the cause.
        self.refuse(self._unquoted.causes(self.problems) if self._unquoted else ())
        self.raise_problems()

    def raise_problems(self, *more: Problem) -> None:
        if self.problems or more:
            raise InputError(*self.presented([*self.problems, *more]))

    def presented(self, problems: list[Problem]) -> list[Problem]:
        """Each once, without secrets, in the order of the files."""
        return sorted(self.tree.secrets.masked(dict.fromkeys(problems)), key=_by_place) if problems else []

    # The actor

    async def attempt(self, path: str, step: Callable[[], Awaitable[None]]) -> bool:
        try:
            if not self._scheduler.stopped:  # A limit is passed, and the rest would only take time.
                await step()
        except InputError as error:
            self.refuse(error.problems)
        return True

    def refuse(self, problems: Iterable[Problem]) -> None:
        self.problems += problems

    def warn(self, problems: Iterable[Problem]) -> None:
        self.warnings += problems

    async def act(self, node: DecidedNode) -> None:
        self.reasons.explain(node)
        if isinstance(node.wanted.external_id, str) and not self.tree.options.offline:
            await self._check_external(node, node.wanted.external_id)
        self.refuse(self._scripts.problems(node))
        self.refuse(bad_siblings(node))
        self._note_stuck(node)
        self._note_if_open(node, node.open)
        self._note_settings(node)

    async def open(self, stack: Stack) -> None:
        if not self.tree.options.scope.focus:  # Only its values are wanted.
            return
        if stack.holder:
            self.reasons.explain(stack.holder)
            self._note_if_open(stack.holder, stack.open)
            self._note_settings(stack.holder)
        else:
            self._note_fallbacks(stack)
        problems, unsupported = await self._names.check_parameters(stack)
        self.refuse(problems)
        self._unsupported(unsupported)

    def record_resources(self, stack: Stack) -> None:
        self.warn(self._unquoted.in_stack(stack) if self._unquoted else ())

    async def close(self, stack: Stack) -> None:
        if stack.holder is None:
            self.tree.read_live()
        if not self.tree.options.scope.focus:
            return
        for name in stack.template.outputs:
            try:
                value = await self.tree.fetching(partial(stack.output, name))
                if stack.holder is None:
                    self.outputs[name] = value
            except BadReference as error:
                self.refuse(error.problems)
            except InputError as error:  # As in Heat, the output is then null, and the stack does not fail.
                self.warn(Problem(f"output {name} will be null: {it.message}", it.location) for it in error.problems)

    async def _check_external(self, node: DecidedNode, physical_id: str) -> None:
        if node.copy is None:
            kind, copy = node.kind.name, node.stand_in()
            seen = await observe(self.tree.world, self.tree.ledger, replace(copy, id=physical_id, external=True))
            if seen.health is Health.MISSING:
                where = node.location("external_id")
                self.refuse([Problem(f"{node.label}: no {kind} has this external_id", where, "Check the id.")])
        elif node.recorded and (node.recorded.mark or node.recorded.seen.health is not Health.HEALTHY):
            self.warn([Problem(f"{node.path} is external, so Stoker cannot heal it")])

    def _note_stuck(self, node: DecidedNode) -> None:
        if not (node.recorded and node.decision.reuses):
            return
        if is_left_broken(node.recorded):
            command = shlex.join(["stoker", "heal", self.tree.ledger.root.name, node.path])
            message = f"{node.path} is broken, and is left as it is: {node.recorded.seen.detail}"
            hint = f"Have it repaired. To replace it, which deletes it with all that is in it: {command}"
            self.warn([Problem(message, hint=hint)])
        left = [name for name in node.recorded.seen.stuck if name not in node.decision.edited]
        if unset := [name for name in left if name not in node.recorded.copy.properties]:
            message = f"{node.path} keeps the {', '.join(unset)} that it was given, since others may rely on that"
            self.warn([Problem(message, hint="Undo that by hand. If it is wanted, have the template set it.")])
        if stuck := [name for name in left if name not in unset]:
            message = f"{node.path} has drifted in {', '.join(stuck)}, which cannot be mended in place"
            loss = ", which deletes its data" if holds_data(node.recorded.copy) else ""
            self.warn([Problem(message, hint=f"Put what it has into the template. Or mark it to be replaced{loss}.")])

    def _note_if_open(self, node: Node, is_open: bool) -> None:
        if is_open and not node.stack.open and not self.tree.options.validating:
            what = "a count or a condition" if node.site.is_known else "its region or its login"
            message = f"{node.path} is open: {what} is not known until the apply, which settles it"
            self.warn([Problem(message, node.location())])

    def _note_settings(self, node: DecidedNode) -> None:
        dialect, where = self.tree.world.dialect, node.definition.position
        if node.hooks and not dialect.clears_hooks:
            hint = "Only a server's callers can clear one. Remove them from the environment, or use `stoker serve`."
            self._unsupported([Problem(f"{node.label}: hooks are not supported here", where.location, hint)])
        if node.wanted.metadata:
            faults = faults_in(node.kind, node.wanted.metadata)
            self.refuse(node.located(Problem(message, hint=hint), "metadata") for message, hint in faults)
        if node.recorded and "external_id" in node.decision.refused:
            self.forbidden[node.recorded.copy.key] = "external_id"
        if (action := node.forbidden) and node.recorded and node.decision.certain:
            self.forbidden[node.recorded.copy.key] = action
            if dialect.refuses_forbidden_updates:
                hint = "Undo the change, or take that out of its restricted_actions."
                self.refuse([Problem(f"{node.path}: {action} is restricted", where.location, hint)])

    def _note_fallbacks(self, stack: Stack) -> None:
        given = stack.bundle.given_parameters
        for name in () if self.tree.options.revision else self.tree.ledger.root.given:
            parameter = stack.template.parameters.get(name)
            if parameter and name not in given and not self.tree.options.rolling_back:
                value = reveal(stack.parameters[name])
                if not isinstance(value, Unknown) and not identical(value, stack.previous_parameters.get(name)):
                    message = f"parameter {name} was given before, and now falls back to its default"
                    self.warn([Problem(message, parameter.position.location, "Give it again to keep its value.")])

    def _unsupported(self, problems: Iterable[Problem]) -> None:
        (self.warn if self.tree.options.validating else self.refuse)(problems)


def _by_place(problem: Problem) -> tuple[str, int]:
    return (problem.location.file, problem.location.line or 0) if problem.location else ("", 0)

"""The one walk towards a wanted tree. A plan and an apply differ only in the actor that they give it."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.converge.checks.access_widening import widenings
from stoker.engine.converge.checks.stray_masks import StrayMasks
from stoker.engine.converge.checks.unknown_values import needed_values
from stoker.engine.converge.choose_copy import choose
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.open_child import ChildOpener, Contents, root_of
from stoker.engine.converge.partial_update import PartialUpdate
from stoker.engine.converge.sites import site_of
from stoker.engine.converge.tree import DecidedNode, HolderNode, Node, Stack, Tree, is_decided, is_decided_holder
from stoker.engine.converge.tree_limits import TreeLimits
from stoker.engine.converge.unvisited import Unvisited
from stoker.engine.graph.cycles import cycles
from stoker.engine.graph.scheduler import Key, Scheduler
from stoker.engine.state.status import shown_at
from stoker.model.errors import InputError, Problem
from stoker.model.paths import join, last
from stoker.model.values import Unknown, union
from stoker.resources.availability import unknown_type
from stoker.resources.base import ResourceType
from stoker.resources.holder import HolderType
from stoker.resources.registry import TEMPLATE_RESOURCE, find_type, is_type
from stoker.resources.wanted import Evaluation, Wanted
from stoker.template import Bundle, Definition, Registry


class Barrier(Struct, frozen=True):
    """The vertex that a batch waits for. Batches count from 1."""

    group: str
    batch: int


BarrierStep = tuple[Barrier, Sequence[str], Callable[[], Awaitable[None]]]
"""A barrier, the paths that it waits for, and its step."""


class Gates(Protocol):
    """Holds a group's members back in batches. A plan has none: it takes all at once, and finds the batches later."""

    def barriers(self, stack: Stack) -> Iterable[BarrierStep]: ...

    def awaited(self, node: Node) -> Iterable[Key]:
        """The vertices that must be done before the resource is visited."""


class Actor(Protocol):
    async def attempt(self, path: str, step: Callable[[], Awaitable[None]]) -> bool:
        """Takes the step, and says whether what waits for it may start."""

    def refuse(self, problems: Iterable[Problem]) -> None:
        """A plan notes them and goes on; an apply raises."""

    def warn(self, problems: Iterable[Problem]) -> None: ...

    async def act(self, node: DecidedNode) -> None:
        """Carries out the decision on a leaf."""

    async def open(self, stack: Stack) -> None:
        """Carries out the decision on the stack's holder, before its resources are visited."""

    def record_resources(self, stack: Stack) -> None:
        """Called once the stack's conditions are evaluated, and it is known which resources it has."""

    async def close(self, stack: Stack) -> None: ...


def opening(path: str) -> Key:
    """A holder has two vertices: this one opens its stack, and the one keyed by its path closes it."""
    return path, "open"


class TreeWalk:
    def __init__(
        self, tree: Tree, scheduler: Scheduler, names: NameLookup, actor: Actor, gates: Gates | None = None
    ) -> None:
        self._tree = tree
        self._dialect = tree.world.dialect
        self._scheduler = scheduler
        self._names = names
        self._actor = actor
        self._gates = gates
        self._partial = PartialUpdate(tree, names)
        self._unvisited = Unvisited(tree)
        self._registries: dict[str, Registry] = {}
        """By the path of each stack that has unvisited resources."""
        self._on_demand: defaultdict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.skipped: set[str] = set()
        tree.visitor = self
        self._opener = ChildOpener(tree)
        self._masks = StrayMasks(tree)
        self._size = TreeLimits(tree.world.limits)

    async def run(self, bundle: Bundle) -> None:
        ledger, scope = self._tree.ledger, self._tree.options.scope
        for path in scope.focus.keys() - scope.resizing - {""}:
            ledger.read_below(filter(None, [shown_at(ledger, path)]))
        if self._tree.hints.on_demand:
            _ = self._tree.unfinished  # Before the first step settles anything.
        self._add(opening(""), "", (), lambda: self._open(None, root_of(bundle)))
        await self._scheduler.run()
        while not self._scheduler.stopped and self._unblock():
            await self._scheduler.run()
        if self._tree.options.is_partial:  # A frozen resource may never have been made.
            self._tree.nodes = {path: node for path, node in self._tree.nodes.items() if node.decision}

    # The visitor

    def includes(self, path: str) -> bool:
        return self._partial.includes(path)

    async def visit(self, stack: Stack, names: Sequence[str]) -> None:
        assert stack.visited is not None
        self._tree.ledger.read_places(stack.recorded_id, names)
        for name in names:
            async with self._on_demand[join(stack.path, name)]:
                if name not in stack.visited:
                    await self._visit_late(stack, name)
                    stack.visited.add(name)

    async def open(self, holder: Node) -> None:
        async with self._on_demand[opening(holder.path)]:
            if is_decided_holder(holder) and holder.path in self._tree.closed:
                try:
                    if contents := await self._opener.child_of(holder):
                        holder.child = stack = self._stack(holder, contents)
                        stack.visited, self._registries[stack.path] = set(), contents.registry
                finally:
                    self._tree.closed.remove(holder.path)

    async def reach(self, path: str) -> None:
        stack = self._tree.stacks.get("")
        for name in path.split("/"):
            if stack and stack.visited is not None and name in stack.template.resources:
                await self.visit(stack, [name])
            if node := stack.nodes.get(name) if stack else None:
                await self.open(node)
            stack = node.child if node else None

    async def _visit_late(self, stack: Stack, name: str) -> None:
        """Its vertices have no step. They only show what an inferred dependency on it would wait for."""
        definitions, registry = {name: stack.template.resources[name]}, self._registries[stack.path]
        for node in (await self._tree.fetching(partial(self._nodes, stack, definitions, registry))).values():
            await self._partial.take_as_recorded(node)
            stack.nodes[name], edges = node, self._scheduler.edges
            if node.decision:
                self._tree.nodes[node.path] = node
            if is_decided_holder(node):
                self._tree.closed.add(node.path)
                edges[opening(node.path)] = [opening(stack.path)]
            edges[node.path] = [opening(stack.path)]

    # The walk

    def _add(self, key: Key, path: str, after: Iterable[Key], step: Callable[[], Awaitable[None]]) -> None:
        self._scheduler.add(key, after, partial(self._actor.attempt, path, step))

    def _stack(self, holder: HolderNode | None, contents: Contents) -> Stack:
        parameters, warnings, problems = self._opener.bind(holder, contents)
        self._report(problems, warnings)
        stack = Stack(self._tree, contents.bundle, holder, replace(contents.child, parameters=parameters))
        self._report(*self._masks.in_stack(stack))
        self._tree.stacks[stack.path] = stack
        return stack

    async def _open(self, holder: HolderNode | None, contents: Contents) -> None:
        stack, registry, rolling = self._stack(holder, contents), contents.registry, contents.rolling
        is_idle = holder is not None and holder.frozen and not self._partial.leads_through(holder.path)
        if not is_idle:
            await self._actor.open(stack)
        definitions = stack.template.resources
        if (names := self._unvisited.names_to_visit(stack)) is None:
            self._tree.ledger.resources(stack.recorded_id)  # Also those that the template no longer has.
        else:
            definitions = {name: definitions[name] for name in names}
            stack.visited, self._registries[stack.path] = set(names), registry
        stack.nodes = await self._tree.fetching(partial(self._nodes, stack, definitions, registry))
        if rolling and not stack.has_own_template:
            stack.rolling = rolling
            spares = map(rolling.spare, self._tree.hints.spares.get(stack.path, ())) if rolling.spare else ()
            stack.spares = self._nodes(stack, {it.name: it for it in spares}, registry)
        nodes = [*stack.nodes.values(), *stack.spares.values()]
        if holder:
            holder.child = stack
        self._tree.nodes.update((node.path, node) for node in nodes)
        if problem := self._size.passed_limit(stack):
            self._scheduler.stop()
            raise InputError(problem)
        self._add_visits(stack, nodes)
        visits = opening(stack.path), *(node.path for node in nodes)
        if is_idle:
            self._scheduler.add(stack.path, visits)
        else:
            if stack.visited is None or stack.path in self._tree.options.scope.focus:
                self._actor.record_resources(stack)
            self._add(stack.path, stack.path, visits, partial(self._actor.close, stack))

    def _add_visits(self, stack: Stack, nodes: Iterable[Node]) -> None:
        for barrier, after, step in self._gates.barriers(stack) if self._gates else ():
            self._add(barrier, stack.path, (opening(stack.path), *after), step)
        for node in nodes:
            key = opening(node.path) if isinstance(node.kind, HolderType) else node.path
            needs = self._gates.awaited(node) if self._gates else node.needs
            if stack.visited is not None:
                needs = [it for it in needs if it not in node.declared_needs or last(str(it)) in stack.nodes]
            self._add(key, node.path, (opening(stack.path), *needs), partial(self._visit, node))

    def _nodes(self, stack: Stack, definitions: Mapping[str, Definition], registry: Registry) -> dict[str, Node]:
        nodes = {}
        for name, definition in definitions.items():
            holds = self._holds(stack, definition)
            if holds is not False:
                nodes[name] = Node(stack, definition, join(stack.path, name), open=stack.open or holds is not True)
        there = nodes if stack.visited is None else stack.template.resources
        for node in nodes.values():
            try:
                named = stack.scope.dependencies(node.definition)
                node.declared_needs = tuple(sorted([join(stack.path, name) for name in named if name in there]))
                node.needs = (*node.declared_needs, *self._tree.hints.inferred.get(node.path, ()))
            except InputError as error:
                self._actor.refuse(error.problems)
            try:
                self._implement(node, registry)
            except InputError as error:
                self._actor.refuse(error.problems)
        return nodes

    def _holds(self, stack: Stack, definition: Definition) -> bool | Unknown:
        try:
            return stack.scope.holds(definition.condition)
        except InputError as error:
            self._actor.refuse(error.problems)
            return Unknown("")

    def _implement(self, node: Node, registry: Registry) -> None:
        definition, stack = node.definition, node.stack
        if not definition.type:  # The parser has said why.
            return
        if registry.own.sections:
            node.hooks = registry.setting(definition.name, "hooks")
            node.restricted = registry.setting(definition.name, "restricted_actions")
        try:
            node.implementation = stack.bundle.resolve(
                definition.type, definition.name, stack.template, registry, is_type
            )
        except InputError as error:
            where = node.location("type")
            raise InputError(*(replace(it, location=it.location or where) for it in error.problems)) from None
        name = node.implementation.name
        node.kind = TEMPLATE_RESOURCE if name is None else find_type(name)
        if node.kind is None:
            raise InputError(node.located(unknown_type(str(name)), "type"))
        if provider := node.implementation.template:
            self._actor.refuse(self._dialect.provider_problems(stack.bundle, registry, definition.type, provider))

    async def _visit(self, node: Node) -> None:
        if node.kind is None:
            return
        try:
            if await self._partial.admits(node):
                wanted = await self._want(node)
                node.destination = await site_of(node, node.kind, wanted)
                node.open |= not node.site.is_known
                self._actor.refuse(await choose(node, node.kind, wanted, self._names))
                self._report(*widenings(node))
                self._actor.refuse(needed_values(node) if is_decided(node) else ())
            if is_decided_holder(node):
                await self._visit_holder(node)
            elif is_decided(node) and not node.frozen:
                await self._actor.act(node)
        finally:
            if node.path not in self._scheduler.edges:  # A holder that is not opened.
                self._scheduler.add(node.path, [opening(node.path)])

    async def _visit_holder(self, node: HolderNode) -> None:
        if not node.frozen and self._unvisited.is_unchanged(node):
            self._partial.skip(node)
            self.skipped.add(node.path)
        if self._unvisited.stays_closed(node):
            self._tree.closed.add(node.path)
        elif contents := await self._opener.child_of(node):
            self._actor.warn(contents.child.warnings)
            await self._open(node, contents)

    def _report(self, problems: list[Problem], warnings: list[Problem]) -> None:
        self._actor.warn(warnings)
        self._actor.refuse(problems)

    async def _want(self, node: Node) -> Wanted:
        assert node.kind and node.implementation
        if (wanted := self._tree.constants.get((node.definition, node.kind))) is None:
            wanted = await self._evaluate(node, node.kind)
        if wanted.secrets:
            self._tree.secrets.learn(wanted.marked)
        node.open |= wanted.opaque
        if template := node.implementation.template:  # What the child hides, its holder hides too.
            hidden = (name for name, parameter in template.parameters.items() if parameter.hidden)
            return replace(wanted, secrets=union(wanted.secrets, hidden))
        return wanted

    async def _evaluate(self, node: Node, kind: ResourceType) -> Wanted:
        found = await self._tree.fetching(partial(Evaluation, node.definition, kind, node.stack.scope, node.label))
        if found.warnings or found.unsupported or found.problems:
            self._actor.warn(found.warnings)
            (self._actor.warn if self._tree.options.validating else self._actor.refuse)(found.unsupported)
            self._actor.refuse([self._dialect.in_resource(it, _nesting(node)) for it in found.problems])
        elif node.definition.is_constant:
            self._tree.constants[node.definition, kind] = found.wanted
        return found.wanted

    def _unblock(self) -> bool:
        """Reports a cycle in a stalled walk, or drops the inferred edges that stall it. Returns whether it did."""
        blocked = {key: after for key, after in self._scheduler.blocked().items() if not isinstance(key, Barrier)}
        held_back = {key for key, after in blocked.items() if any(isinstance(other, Barrier) for other in after)}
        blocked = {key: after for key, after in blocked.items() if key not in held_back}
        by_path = {_path(key): [_path(other) for other in after] for key, after in blocked.items()}
        edges = [(key, other) for key, after in blocked.items() for other in after]
        freed: list[tuple[Key, Key]]
        if stuck := {path for cycle in cycles(by_path) for path in self._refuse_cycle(cycle)}:
            freed = [(key, other) for key, other in edges if _path(key) in stuck and other in stuck]
        else:  # An inferred edge may lead to a resource that turned out not to exist, or to a later batch.
            freed = [(key, other) for key, other in edges if _path(other) not in self._tree.nodes]
            later = [(key, other) for key, other in edges if other in held_back]
            freed += [(key, other) for key, other in later if other in self._tree.hints.inferred.get(_path(key), ())]
        for key, other in freed:
            self._scheduler.release(key, other)
        return bool(freed)

    def _refuse_cycle(self, cycle: list[str]) -> list[str]:
        nodes = [self._tree.nodes[path] for path in cycle]
        names = [node.definition.name for node in nodes]
        shown = " -> ".join([*names[:10], *["..."] * (len(names) > 10), names[0]])
        hint = f"Remove one of the references, or a {nodes[0].definition.position.spelt('depends_on')}."
        self._actor.refuse([Problem(f"circular dependency (a cycle): {shown}", nodes[0].location(), hint)])
        return cycle


def _path(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _nesting(node: Node) -> list[tuple[str, str]]:
    above = _nesting(node.stack.holder) if node.stack.holder else []
    return [*above, ("" if node.group else node.stack.template.file, node.definition.name)]

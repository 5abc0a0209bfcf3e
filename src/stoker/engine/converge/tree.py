"""The wanted tree as a walk has opened it so far: its stacks, and a node for each resource."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, Protocol, TypeGuard, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.converge.decide import Decision, Recorded
from stoker.engine.converge.recorded_outputs import (
    NOT_RECORDED,
    Unfinished,
    recorded_attribute,
    recorded_output,
    recorded_reference,
)
from stoker.engine.converge.values import Parameters, TreePeers, attribute_of, reference_of
from stoker.engine.converge.walk_hints import Lookup, WalkHints
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.model.changes import Action
from stoker.model.errors import InputError, Location, Problem, suggest
from stoker.model.lazy import lazy
from stoker.model.masking import Secrets
from stoker.model.paths import join
from stoker.model.records import Copy
from stoker.model.sites import HOME, Site
from stoker.model.values import Unknown, Value, shared_if_large
from stoker.resources.base import Peers, ResourceType
from stoker.resources.holder import BadAttribute, Child, HolderType, NoSuchMember, Rolling
from stoker.resources.holder_notes import notes_of
from stoker.resources.registry import is_holder
from stoker.resources.wanted import Wanted
from stoker.template import Budget, Bundle, Definition, Implementation, Scope

T = TypeVar("T")


class _Unfetched(Exception):
    """Aborts an evaluation that needs a value from the cloud. An `Unknown` would not do: a condition would cache it."""


class BadReference(InputError):
    """Wrong whatever the values turn out to be, so it is an error even in an output."""


class Visitor(Protocol):
    """The walk, as far as a value needs it for what was not visited."""

    def includes(self, path: str) -> bool:
        """Whether the operation may change the resource. Of the others, every copy stays."""

    async def visit(self, stack: "Stack", names: Sequence[str]) -> None: ...

    async def open(self, holder: "Node") -> None: ...

    async def reach(self, path: str) -> None:
        """Visits the resource, and opens the stacks above it."""


class Tree(Struct, eq=False, dict=True):
    world: World
    ledger: Ledger
    options: Options
    planning: bool
    hints: WalkHints
    nodes: dict[str, "Node"] = {}
    stacks: dict[str, "Stack"] = {}
    """By their holder's path."""
    chosen: set[str] = set()
    """The keys of the copies that resources have chosen. Any copy outside the operation stays as well."""
    visitor: Visitor | None = None
    closed: set[str] = set()
    """The frozen holders whose stacks are opened only once something reads them."""
    changed_sources: dict[str, set[str]] = {}
    """By the path of each outside resource that a nested update affects: the stacks in focus that it reads."""
    secrets: Secrets = field(default_factory=Secrets)
    unfetched: dict[Hashable, Callable[[], Awaitable[object]]] = {}
    """The fetches that the current evaluation needs before it can be repeated."""
    constants: dict[tuple[Definition, ResourceType], Wanted] = {}
    """The value of each definition that has no function in it. It is the same in every stack."""
    zones: dict[Site, list[str]] = {}
    live_count: int = 0
    """Rises with each read of an attribute that other resources change."""
    live_reads: dict[str, "Node"] | None = None
    """While the root's outputs are evaluated: the nodes whose live attributes they read."""

    @lazy
    def budget(self) -> Budget:
        """Limits the total size of the values in all its stacks."""
        return Budget(self.world.limits)

    @lazy
    def unfinished(self) -> Unfinished:
        return Unfinished(self.ledger, list(self.options.scope.focus))

    def peers(self, site: Site) -> Peers:
        return TreePeers(self, site)

    async def fetching(self, evaluate: Callable[[], T]) -> T:
        """Evaluates, and does so again if that turns out to need values from the cloud, which are fetched together."""
        while True:
            try:
                value = evaluate()
            except (InputError, _Unfetched):
                if not self.unfetched:
                    raise
            if not self.unfetched:
                return value
            fetches, self.unfetched = self.unfetched, {}
            for outcome in await asyncio.gather(*(fetch() for fetch in fetches.values()), return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    def decided(self) -> Iterator["DecidedNode"]:
        return filter(is_decided, self.nodes.values())

    def changing(self) -> Iterator["DecidedNode"]:
        return (node for node in self.decided() if node.decision.action is not Action.KEEP)

    def stays(self, copy: Copy) -> bool:
        if copy.key in self.chosen or self.visitor is None:
            return copy.key in self.chosen
        # After a failed replacement, a holder has a second copy. If the walk leaves that, it leaves its stack too.
        others = () if self.options.scope.is_whole else self.ledger.holders(copy)
        return not all(self.visitor.includes(it.path) for it in (copy, *others) if it.key not in self.chosen)

    def unchosen(self) -> list[Copy]:
        """After the walk: the copies that do not stay, oldest first. It reads whatever is in their stacks."""
        if not self.ledger.is_whole:
            holders = (it for it in self.ledger.copies.values() if is_holder(it))
            self.ledger.read_below(
                [it for it in holders if not (it.current and self.stays(it)) or self._has_no_child(it)]
            )
        return sorted((it for it in self.ledger.copies.values() if not self.stays(it)), key=lambda it: it.serial)

    def _has_no_child(self, holder: Copy) -> bool:
        node = self.nodes.get(holder.path)
        return node is not None and not node.frozen and node.child is None

    def child_of(self, holder: "Node") -> "Stack | None":
        """Within `fetching`, a closed stack is opened for the next try."""
        if holder.path in self.closed and self.visitor:
            self.unfetched["open", holder.path] = partial(self.visitor.open, holder)
            return None
        return holder.child

    def read_live(self) -> dict[str, "Node"]:
        """Switches to live attributes, for the root's outputs. Returns the dict that collects the nodes read."""
        for stack in self.stacks.values():
            stack.forget_values()
        self.live_reads = {}
        return self.live_reads

    def fetch_first(self, key: Hashable, fetch: Callable[[], Awaitable[object]]) -> NoReturn:
        """Within `fetching`: gives up this try."""
        self.unfetched[key] = fetch
        raise _Unfetched

    def project(self, site: Site = HOME) -> Value:
        if self.options.offline or not site.is_known:
            return Unknown("", "OS::project_id")
        return site.project or self.account()[0]

    def arn(self, name: Value, stack_id: str) -> str:
        return f"arn:openstack:heat::{self.project()}:stacks/{name}/{stack_id}"

    def account(self) -> Sequence[str]:
        """The project's id, and the region."""
        return self.world.cloud.known_account or self.fetch_first("account", self.world.cloud.account)

    def availability_zones(self, site: Site) -> Value:
        if site not in self.zones and site.is_known and not self.options.offline:
            self.fetch_first(("zones", site), partial(self._fetch_zones, site))
        return self.zones.get(site, Unknown("", "Fn::GetAZs"))

    async def _fetch_zones(self, site: Site) -> None:
        reply = await self.world.cloud.at(site).get("compute", "/os-availability-zone")
        self.zones[site] = [zone["zoneName"] for zone in reply["availabilityZoneInfo"]]


class Node(Struct, eq=False):
    """One resource in a walk."""

    stack: "Stack"
    definition: Definition
    path: str
    open: bool
    """True if it is not known yet whether the resource exists, because of a condition or a count."""
    declared_needs: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """The paths that it depends on, declared or inferred."""
    hooks: tuple[str, ...] = ()
    restricted: tuple[str, ...] = ()
    kind: ResourceType | None = None
    implementation: Implementation | None = None
    wanted: Wanted | None = None
    decision: Decision | None = None
    recorded: Recorded | None = None
    """The copy that the decision was about."""
    key: str | None = None
    """The key of the copy that was chosen for it."""
    done: bool = False
    """Its step is complete, so its copy has its final values."""
    frozen: bool = False
    """It lies outside the operation's focus, and is taken as it is recorded."""
    child: "Stack | None" = None
    has_met_neighbours: bool = False
    """The secrets of the objects around it are known."""
    lookups: Mapping[Lookup, Value] = {}
    """What each name in its properties resolved to."""
    destination: Site | None = None
    """Set once it is visited. See `site`."""

    @property
    def site(self) -> Site:
        """Where its object is. For a holder, where those of its stack are."""
        return self.destination or self.stack.site

    @property
    def cloud(self) -> Cloud:
        return self.stack.tree.world.cloud.at(self.site)

    @property
    def peers(self) -> Peers:
        return self.stack.tree.peers(self.site)

    @property
    def copy(self) -> Copy | None:
        return self.stack.tree.ledger.copies.get(self.key or "")

    @property
    def copies(self) -> list[Copy]:
        """All that are recorded under its name in its stack, chosen or not."""
        return self.stack.tree.ledger.copies_of(self.stack.recorded_id, self.definition.name)

    @property
    def group(self) -> "HolderNode | None":
        """The group that it is a member of."""
        holder = self.stack.holder
        return holder if holder and holder.kind.member else None

    @property
    def label(self) -> str:
        """Its name in the file that defines it, so that one fault in many members is reported once."""
        return group.label if (group := self.group) else self.definition.name

    @property
    def is_new(self) -> bool:
        """Whether its readers are about to see an object that they have not seen before."""
        return not self.done and not ((copy := self.copy) and copy.ready)

    @property
    def forbidden(self) -> str | None:
        """Its action, if `restricted_actions` forbids that. Creating a lost object again counts as a replacement."""
        if self.restricted and self.decision and self.recorded and self.recorded.copy.ready:
            action = Action.REPLACE if self.decision.action is Action.CREATE else self.decision.action
            return str(action) if action in self.restricted else None
        return None

    def stand_in(self) -> Copy:
        """A copy that is not recorded, with which its type can ask the cloud before it has one."""
        name = self.kind.name if self.kind else ""
        return Copy(key="", stack="", path=self.path, type=name, kind=name, serial=0, physical_name="", site=self.site)

    def location(self, *keys: str | int) -> Location:
        """Where its definition is written, or the part of it under these keys."""
        return self.definition.position.at(*keys).location

    def located(self, problem: Problem, *keys: str | int) -> Problem:
        """The problem, with this resource's name and that location."""
        return replace(problem, message=f"{self.label}: {problem.message}", location=self.location(*keys))


class DecidedNode(Node, kw_only=True):
    """A node once the walk has decided on it. Only the type checker uses this class and the next."""

    kind: ResourceType
    wanted: Wanted
    decision: Decision


class HolderNode(DecidedNode, kw_only=True):
    kind: HolderType


def is_decided(node: Node | None) -> TypeGuard[DecidedNode]:
    return node is not None and node.decision is not None


def is_decided_holder(node: Node | None) -> TypeGuard[HolderNode]:
    return is_decided(node) and isinstance(node.kind, HolderType)


class Stack:
    """One opened stack. Its template's functions read it, and so does its holder."""

    def __init__(self, tree: Tree, bundle: Bundle, holder: HolderNode | None, child: Child) -> None:
        self.tree = tree
        self.bundle = bundle
        self.holder = holder
        self.path = holder.path if holder else ""
        self.site: Site = holder.site if holder else HOME
        self.template = child.template
        self.notes = child.notes
        self.timeout_minutes = child.minutes
        self.open = child.open or bool(holder and holder.open)
        copy = holder.copy if holder else None
        self.in_use: bool = not holder or (holder.stack.in_use and not (copy and copy.ready and not copy.current))
        """False for an old copy of a nested stack that is being brought back into use."""
        self.nodes: dict[str, Node] = {}
        self.visited: set[str] | None = None
        """The names that were visited, unless all were. The others get their nodes once something reads them."""
        self._asked: dict[str, None] = {}
        self.rolling: Rolling | None = None
        self.spares: dict[str, Node] = {}
        """A group's temporary members, which nothing reads."""
        self.parameters = Parameters(self, {name: shared_if_large(it) for name, it in child.parameters.items()})
        tree.secrets.learn(dict(child.parameters))
        self.previous_parameters: Mapping[str, Any] = recorded_parameters(tree.ledger, holder)
        self._values: dict[tuple[str, ...], Value] = {}
        self._live: set[tuple[str, ...]] = set()
        facade = _facade(holder.wanted) if holder else None
        self.scope = Scope(self.template, bundle, self.parameters, self, facade, tree.budget)

    @property
    def recorded_id(self) -> str | None:
        """None in a plan, for a stack that is yet to be made."""
        if self.holder is None:
            return self.tree.ledger.root.id if self.tree.ledger.root.epoch else None
        return copy.id if (copy := self.holder.copy) else None

    @property
    def has_own_template(self) -> bool:
        """Whether an update by its own id has replaced the template that its holder gives it."""
        edit = self.tree.ledger.edits.get(self.recorded_id or "")
        return bool(edit and edit.input.template)

    @lazy
    def is_mixed(self) -> bool:
        """Whether its resources are of several types."""
        return len({it.type for it in self.template.resources.values()}) > 1

    @property
    def names(self) -> list[str]:
        """Whoever asks goes on to read them all."""
        if self.visited is None:
            return list(self.nodes)
        self.tree.ledger.read_places(self.recorded_id, self.template.resources)
        return list(self.template.resources)

    def id(self) -> Value:
        return self.recorded_id or self._unknown("")

    def name(self) -> Value:
        if self.holder is None:
            return self.tree.ledger.root.name or Unknown("", "OS::stack_name")
        return copy.physical_name if (copy := self.holder.copy) else self._unknown("OS::stack_name")

    def arn(self) -> Value:
        if not self.recorded_id:
            return self._unknown("")
        return self.tree.arn(self.name(), self.recorded_id)

    def reference(self, name: str) -> Value:
        if self.tree.hints.trusts_outputs and (value := recorded_reference(self, name)) is not NOT_RECORDED:
            return value
        return reference_of(node) if (node := self._node(name)) else Unknown(join(self.path, name))

    def read(self, name: str, path: Sequence[Value]) -> Value:
        if self.tree.hints.trusts_outputs and (value := recorded_attribute(self, name, path)) is not NOT_RECORDED:
            return value
        if (node := self._node(name)) is None:
            return Unknown(join(self.path, name))
        return attribute_of(node, [str(path[0]), *path[1:]] if path else path)

    def attribute(self, name: str, path: Sequence[Value], location: Location) -> Value:
        try:
            return self.read(name, path)
        except BadAttribute as bad:
            # Heat doesn't check what an output reads of a holder or deployment. Templates rely on that for groups and
            # deployments, and clients for all.
            kind = self.nodes[name].kind
            is_let_through = isinstance(kind, HolderType) and (kind.member or self.tree.world.dialect.lenient)
            fault = InputError if is_let_through or (kind and kind.deploys) else BadReference
            function = self.template.language.spelt("get_attr")
            raise fault(Problem(f"{function}: {name} {bad.message}", location, bad.hint)) from None
        except InputError as error:
            in_output, output = self.tree.world.dialect.in_output, "".join(path[:1])
            raise type(error)(*(in_output(it, name, output) for it in error.problems)) from None

    def output(self, name: str) -> Value:
        def evaluate() -> Value:
            if (recorded := recorded_output(self, name)) is not NOT_RECORDED:
                return recorded
            output = self.template.outputs[name]
            holds = self.scope.holds(output.condition)
            value = None if holds is False else self.scope.evaluate(output.value)
            return Unknown(self.path, name) if isinstance(holds, Unknown) else value

        return self._remembered(("output", name), evaluate)

    def is_live(self, output: str) -> bool:
        """Once it is evaluated: whether it reads an attribute that other resources change."""
        return ("output", output) in self._live

    def attribute_of_holder(self, kind: HolderType, path: Sequence[Value]) -> Value:
        try:
            value = self._remembered(("attribute", *map(repr, path)), partial(kind.child_attribute, self, path))
        except NoSuchMember:
            if not self.open:
                raise
        return Unknown(self.path, str(path[0]) if path else "attributes") if self.open else value

    def forget_values(self) -> None:
        self._values.clear()

    def _remembered(self, key: tuple[str, ...], evaluate: Callable[[], Value]) -> Value:
        """Caches a value, since it may take a pass over every member and many resources may read it."""
        tree, count = self.tree, self.tree.live_count
        if key in self._values:
            tree.live_count += key in self._live
            return self._values[key]
        value = evaluate()
        if tree.live_count > count:
            self._live.add(key)
        if not self.tree.unfetched:
            self._values[key] = value = shared_if_large(value)
        return value

    def _unknown(self, attribute: str) -> Unknown:
        is_certain = self.holder is None or self.holder.decision.certain
        return Unknown(self.path, attribute, differs=is_certain and not self.open)

    def _node(self, name: str) -> Node | None:
        """None if it is visited only for the next try of `Tree.fetching`."""
        if node := self.nodes.get(name):
            return node
        if self.visited is None or name in self.visited or name not in self.template.resources:
            raise NoSuchMember(
                f"has no member '{name}'",
                suggest(name, self.nodes if self.visited is None else self.template.resources),
            )
        self._asked[name] = None
        self.tree.unfetched["visit", self.path] = self._visit_asked
        return None

    async def _visit_asked(self) -> None:
        assert self.tree.visitor
        names, self._asked = list(self._asked), {}
        await self.tree.visitor.visit(self, names)


def recorded_parameters(ledger: Ledger, holder: Node | None) -> Mapping[str, Any]:
    """The parameters with which a stack last completed."""
    if holder is None:
        return ledger.root.parameters
    parameters: Mapping[str, Any] = notes_of(copy).parameters if (copy := holder.copy) else {}
    return parameters


def _facade(wanted: Wanted) -> dict[str, Value]:
    update_policy = wanted.update_policy or {}
    return {"metadata": wanted.marked_metadata, "deletion_policy": wanted.policy, "update_policy": update_policy}

"""Types that own a nested stack, such as a group or a template resource.

Such a resource is a holder, and the nested stack is its child. A holder only computes the child's template and
parameters. The engine creates and updates the resources in it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from stoker.model.changes import Disruption
from stoker.model.errors import Problem, suggest
from stoker.model.limits import Limits
from stoker.model.records import Copy
from stoker.model.values import Unknown, Value
from stoker.resources.base import Properties, ResourceType
from stoker.resources.holder_notes import ChildNotes
from stoker.resources.schema import Property, Update
from stoker.template import Bundle, Definition, Template, select


class Member(Struct, frozen=True):
    """A resource that the child stack has already."""

    references: frozenset[str]
    """The ids that a template may know it by."""
    serial: int
    marked: bool
    failed: bool
    protected: bool
    """It is, or holds, a protected resource."""
    made: bool
    """Its create has completed."""


class Peer(Struct, frozen=True):
    """Another resource of the tree, as its template wants it. Secret values are still marked."""

    kind: str
    properties: Properties
    metadata: Value


class Surroundings(Protocol):
    """What a holder may ask of the tree around it."""

    @property
    def bundle(self) -> Bundle: ...

    def reworded(self, problem: Problem) -> Problem:
        """The problem in its `in_heat` wording, if the client expects that."""

    def region(self) -> str | Unknown: ...

    def peer(self, reference: Value) -> Peer | None:
        """The resource that has this id, or will have it."""


class Recipients(Protocol):
    """Marks as secret the values that a holder passes to hidden parameters or secret properties."""

    def of_member(self, type_name: Value, properties: Value) -> Value: ...

    def of_text(self, text: Value, parameters: Value) -> Value:
        """For a template that is given as text."""

    def of_file(self, name: Value, parameters: Value) -> Value: ...


class Opening(Struct, frozen=True):
    """What a holder is given to compute its child from."""

    definition: Definition
    template: Template
    """The template that its type names. For a group, the template in which the group is defined."""
    properties: Properties
    """Secret values are still marked."""
    notes: ChildNotes
    """What it noted last time; empty for a new stack."""
    members: Callable[[], Mapping[str, Member]]
    seed: str
    """The same in a plan and its apply, and different for every holder of the tree."""
    limits: Limits
    around: Surroundings
    update_policy: Value = None
    """Coerced to the type's `update_policy`, with its defaults."""
    replaced_by_spares: Sequence[str] = ()
    """The members that a rolling update with `renews` replaces by members with new names."""
    members_back: Sequence[str] = ()
    """The members to prefer, as it goes back to a revision of which some members were kept."""

    def problem(self, at: str, message: str, hint: str = "") -> Problem:
        """A problem with the property `at`."""
        return Problem(
            f"{self.definition.name}: {message}", self.definition.position.at("properties", at).location, hint
        )


class Child(Struct, frozen=True):
    template: Template
    parameters: Mapping[str, Value] = {}
    notes: ChildNotes = ChildNotes()
    open: bool = False
    """Its resources are not known yet, and those in `template` are only a sample."""
    warnings: tuple[Problem, ...] = ()
    minutes: int = 0
    """How long its resources may take; 0 for as long as the whole operation."""


class Destination(NamedTuple):
    """Where a holder asks for its stack to be. What is not set is as for the stack above."""

    region: Value = None
    secret: Value = None
    """The Barbican secret that has the login."""
    ca_cert: Value = None
    insecure: Value = None


class Pace(Struct, frozen=True):
    size: int
    pause: float = 0
    minimum: int = 0
    """How many members stay in service."""


class Rolling(Struct, frozen=True):
    """A group's policy for batches. With no pace, all members change at once."""

    order: Sequence[str]
    """Every member, in the order in which an update takes them."""
    update: Pace | Unknown | None = None
    create: Pace | Unknown | None = None
    spare: Callable[[int], Definition] | None = None
    """Gives the definition of the nth temporary member, which keeps the minimum in service."""
    renews: bool = False
    """Every changed member joins a batch. Members added to keep the minimum stay, and the oldest ones go instead."""


class ChildStack(Protocol):
    """A child whose resources the engine has evaluated, as its holder reads it."""

    @property
    def template(self) -> Template: ...

    @property
    def notes(self) -> ChildNotes: ...

    @property
    def names(self) -> Sequence[str]:
        """Its resources, in the template's order."""

    def id(self) -> Value: ...

    def name(self) -> Value: ...

    def arn(self) -> Value: ...

    def output(self, name: str) -> Value: ...

    def reference(self, name: str) -> Value: ...

    def read(self, name: str, path: Sequence[Value]) -> Value:
        """An attribute of one of its resources."""


class BadAttribute(Exception):
    """A `get_attr` asks for something that the resource does not have."""

    def __init__(self, message: str, hint: str = "") -> None:
        self.message, self.hint = message, hint


class NoSuchMember(BadAttribute):
    """This is not an error while the child's resources are still unknown (`Child.open`)."""


class HolderType(ResourceType):
    member: ClassVar[str | None] = None
    """For a group, the property that defines its members."""
    size: ClassVar[tuple[str, ...]] = ()
    """For a group, the properties that decide which members it has."""
    resizable: ClassVar[bool] = False
    """It is a group that implements `resized`, and so can be scaled."""
    text: ClassVar[str | None] = None
    """The property that has its child's template as text."""
    parameters: ClassVar[tuple[str, ...]] = ()
    """The keys that lead from its properties to its child's parameters."""
    update_policy: ClassVar[Mapping[str, Property]] = {}

    has_destination: ClassVar[bool] = False
    """It implements `destination`."""

    def destination(self, properties: Properties) -> Destination:
        raise NotImplementedError

    def child(self, opening: Opening) -> Child:
        """Computes the child. Raises `InputError` if the properties allow none."""
        raise NotImplementedError

    def hide(self, properties: Properties, recipients: Recipients) -> Properties:
        """The properties, with those that the child hides marked as secret. They may not be validated yet."""
        return properties

    def rolling(self, opening: Opening, child: Child) -> Rolling | None:
        """For a group whose members change in batches."""
        return None

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> ChildNotes:
        """The notes for a child that has these resources already."""
        return ChildNotes()

    def resized(self, copy: Copy, size: int, leaving: Sequence[str]) -> ChildNotes:
        """The notes with which its child takes this size, without these members. Raises `StepFailed`."""
        raise NotImplementedError

    def regrouped(self, notes: ChildNotes, name: str, *, present: bool) -> ChildNotes:
        """The notes once a resource has been moved into its child, or out of it."""
        return notes

    def origin(self, member: str, keys: tuple[str, ...]) -> tuple[str, ...]:
        """For a group: where in its own definition the value at these keys of a member's definition comes from."""
        return "properties", str(self.member), *keys

    def left_out(self, properties: Properties) -> Sequence[str]:
        """For a group: its members' properties that are null, and that the members are therefore not given."""
        return ()

    def outlined(self, properties: Properties, notes: ChildNotes) -> Properties:
        """For a group: the properties to store for `generated_template`. Secrets are masked before they are stored."""
        return properties

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        """For a group: its child's template, as plain data."""
        raise NotImplementedError

    def child_reference(self, child: ChildStack) -> Value:
        return child.id()

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        raise NotImplementedError


class TemplateResource(HolderType):
    """A resource whose type is a template. All files share this type, so naming another file changes no type."""

    name = "template"
    free_form = True

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        return Update.IN_PLACE, Disruption.NONE

    def child(self, opening: Opening) -> Child:
        return Child(opening.template, opening.properties)

    def child_reference(self, child: ChildStack) -> Value:
        return child.output(OWN_REFERENCE) if OWN_REFERENCE in child.template.outputs else child.arn()

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        outputs = child.template.outputs
        if not path:
            return {name: child.output(name) for name in outputs if name != "show"}
        if path[0] in outputs:
            return select(child.output(path[0]), path[1:])
        if inner := split_resource_path(path):
            return read_member(child, *inner)
        raise BadAttribute(f"has no output '{path[0]}'", suggest(path[0], outputs))


OWN_REFERENCE = "OS::stack_id"
"""The output by which a template says what `get_resource` gives for it."""


def split_resource_path(path: Sequence[Value]) -> tuple[str, list[Value]] | None:
    """The name and the attribute path in `resource.NAME[.ATTRIBUTE]`."""
    if not path[0].startswith("resource."):
        return None
    _, name, *attribute = path[0].split(".", 2)
    return name, [*attribute, *path[1:]]


def read_member(child: ChildStack, name: str, path: Sequence[Value]) -> Value:
    return child.read(name, path) if path else child.reference(name)

"""A parsed template."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.limits import Limits
from stoker.model.redacted import Redacted
from stoker.model.values import Value
from stoker.template.budget import Cost
from stoker.template.constraints import Constraint
from stoker.template.dialects import BY_DATE
from stoker.template.expressions import COMPUTED, Expression, calls
from stoker.template.position import Position
from stoker.template.versions import GET_AZS, GET_PARAM, GET_RESOURCE, IF, IF_OR_NOTHING, RESOURCE_READERS, Version

Condition: TypeAlias = Expression
"""None, a boolean, or an expression that gives one."""


class Parameter(Struct, frozen=True, kw_only=True):
    name: str
    type: str
    """Empty if the declaration is faulty."""
    position: Position
    default: Value = None
    """As it is written, and concealed if the parameter is hidden."""
    default_faults: tuple[Problem, ...] = ()
    """How the default breaks the constraints. Whether that matters depends on where the template is used."""
    hidden: bool = False
    immutable: bool = False
    description: str = ""
    label: str = ""
    constraints: tuple[Constraint, ...] = ()
    lookups: tuple[str, ...] = ()
    """The custom constraints that need a cloud."""
    constraint_description: str = ""
    """The author's own words for all of its constraints."""
    tags: tuple[Value, ...] = ()
    limits: Limits = field(default_factory=Limits)
    """For a value that is given as text."""


class Definition(Redacted, frozen=True, eq=False, dict=True):
    name: str
    type: str
    """Empty if the definition is faulty."""
    position: Position
    properties: Expression = {}
    metadata: Expression = None
    update_policy: Expression = None
    deletion_policy: Expression = None
    """Evaluates to `Delete`, `Retain` or `Snapshot`, however it is spelt."""
    external_id: Expression = None
    condition: Condition = None
    depends_on: tuple[str, ...] = ()
    description: str = ""

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return self.properties, self.metadata, self.update_policy, self.deletion_policy, self.external_id

    @property
    def is_constant(self) -> bool:
        return COMPUTED.isdisjoint(map(type, self.expressions))

    @lazy
    def spelt_out(self) -> frozenset[str] | None:
        """The resources that it names or reads, unless that depends on a value."""
        names = list(self.depends_on)
        for call in chain.from_iterable(map(calls, self.expressions)):
            if call.function in (IF, IF_OR_NOTHING):
                return None
            if call.function in RESOURCE_READERS:
                is_path = call.function is not GET_RESOURCE and isinstance(call.arguments, list)
                names += call.arguments[:1] if is_path else [call.arguments]
        return frozenset(names) if all(isinstance(name, str) for name in names) else None


class Output(Redacted, frozen=True):
    name: str
    value: Expression
    position: Position
    condition: Condition = None
    description: str = ""


class Template(Struct, frozen=True, eq=False, dict=True):
    file: str
    version: str
    """A date, even if the file gives a release name."""
    position: Position
    description: str = ""
    parameters: dict[str, Parameter] = {}
    resources: Mapping[str, Definition] = {}
    outputs: dict[str, Output] = {}
    conditions: Mapping[str, Condition] = {}
    mappings: Mapping[str, Value] = {}
    groups: tuple[Value, ...] = ()
    """Its `parameter_groups`, as they are written."""
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    spoilt_calls: tuple[Problem, ...] = ()
    """Those of the warnings that may be the cause of an error."""
    has_unquoted: bool = False
    """Whether any position in it has a `typed`."""
    size: int = 0
    expanded: Cost = field(default_factory=Cost)
    """The whole file, after its aliases."""
    weight: Cost = field(default_factory=Cost)
    """The values that are written in it, which each stack that uses it holds anew."""

    @property
    def language(self) -> Version:
        return BY_DATE[self.version]

    def fixed_dependencies(self, definition: Definition) -> frozenset[str] | None:
        """None if they depend on a stack's values, or one is faulty."""
        if definition.condition is not None:
            return None
        names = frozenset(definition.depends_on) if definition.is_constant else definition.spelt_out
        for name in names or ():
            if name not in self.resources or self.resources[name].condition is not None:
                return None
        return names

    @lazy
    def readers(self) -> Mapping[str | None, Sequence[str]]:
        """By a resource's name: those that may name or read it. Under None are those of which only values tell."""
        found: dict[str | None, list[str]] = {}
        for name, definition in self.resources.items():
            needed = frozenset(definition.depends_on) if definition.is_constant else definition.spelt_out
            for other in [None] if needed is None else needed:
                found.setdefault(other, []).append(name)
        return found

    @lazy
    def parameter_readers(self) -> Mapping[str | None, Sequence[str]]:
        """Likewise by a parameter's name. Under None are also the resources that have a condition."""
        found: dict[str | None, list[str]] = {}
        for name, definition in self.resources.items():
            read = () if definition.is_constant else chain.from_iterable(map(_parameters_in, definition.expressions))
            for parameter in {*read, *[None] * (definition.condition is not None)}:
                found.setdefault(parameter, []).append(name)
        return found

    def unconstrained(self) -> "Template":
        return replace(self, parameters={name: replace(it, constraints=()) for name, it in self.parameters.items()})

    def generate(self, resources: Mapping[str, Definition]) -> "Template":
        """The template of a group's members, whose file names are relative to this one."""
        return Template(self.file, self.version, self.position, resources=resources)


def _parameters_in(expression: Expression) -> Iterator[str | None]:
    """None stands for any, or for what the cloud says."""
    for call in calls(expression):
        if call.function is GET_PARAM:
            name = call.arguments[0] if isinstance(call.arguments, list) and call.arguments else call.arguments
            yield name if isinstance(name, str) else None
        elif call.function in (IF, IF_OR_NOTHING, GET_AZS):
            yield None

"""What a template wants of one resource: its definition, evaluated and checked."""

from collections.abc import Iterable, Mapping
from functools import cache

from msgspec import Struct

from stoker.model.errors import InputError, Problem
from stoker.model.values import Secret, Unknown, Value, conceal, is_known, is_secret, reveal, unshared
from stoker.resources.base import METADATA, ResourceType
from stoker.resources.coercion import INVALID, coerce
from stoker.resources.empty_values import Gap, gaps
from stoker.resources.holder import HolderType
from stoker.resources.schema import Flaw, Update
from stoker.template import Definition, Scope
from stoker.template.budget import Passing

POLICY = "(deletion_policy)"
EXTERNAL_ID = "(external_id)"
"""The names of the parts of a definition that are not properties."""


class Wanted(Struct, frozen=True):
    marked: Mapping[str, Value]
    """The coerced properties, still with their secret marks, and before names are turned into ids."""
    properties: Mapping[str, Value]
    secrets: tuple[str, ...] = ()
    metadata: Value = {}
    policy: Value = "Delete"
    update_policy: Value = None
    external_id: Value = None
    opaque: bool = False
    """The properties come from one function, and not even their keys are known."""
    names: Mapping[str, str] = {}
    uses: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """The values that may widen access. Whether they do depends on the copy that is chosen."""

    @property
    def marked_metadata(self) -> Value:
        return conceal(self.metadata) if METADATA in self.secrets else self.metadata

    def coerced_update_policy(self, kind: HolderType) -> Value:
        policy = self.update_policy
        return coerce(kind.update_policy, policy)[0] if kind.update_policy and isinstance(policy, dict) else policy


class Evaluation:
    """Evaluates one definition, and goes on past a fault so that all of them are reported at once."""

    def __init__(self, definition: Definition, kind: ResourceType, scope: Scope, label: str) -> None:
        self._definition = definition
        self._kind = kind
        self._scope = scope
        self._label = label
        self.problems: list[Problem] = []
        self.unsupported: list[Problem] = []
        self.warnings: list[Problem] = []
        self.wanted = self._want()

    def _want(self) -> Wanted:
        definition = self._definition
        if self._kind.caveat:
            self.warnings.append(
                Problem(f"{self._label}: {self._kind.caveat}", definition.position.at("type").location)
            )
        # As in Heat, a function that gives null makes it an ordinary resource.
        if definition.external_id is not None and reveal(given := self._evaluate(definition.external_id)) is not None:
            return Wanted({}, {}, (EXTERNAL_ID,) * is_secret(given), external_id=self._external_id(reveal(given)))
        given = self._map("properties", definition.properties)
        opaque = isinstance(given, Unknown)
        marked = {} if opaque else self._coerce(given)
        properties = reveal(marked)
        hidden = _hidden(self._kind)
        secrets = [name for name, value in marked.items() if name in hidden or is_secret(value)]
        if not opaque:
            self.problems += self._located(self._kind.validate(properties))
            self.unsupported += self._located(self._kind.unsupported(properties))
        metadata = self._map("metadata", definition.metadata)
        if metadata and is_secret(metadata):
            secrets.append(METADATA)
        policies = self._deletion_policy(), self._update_policy()
        found = () if opaque else tuple(gaps(self._kind.properties, reveal(given), properties))
        return Wanted(marked, properties, tuple(secrets), reveal(metadata), *policies, opaque=opaque, gaps=found)

    def _coerce(self, given: dict[str, Value]) -> dict[str, Value]:
        if self._kind.free_form:
            return given
        declared = self._kind.properties.get("description")
        if self._definition.description and declared and declared.update is Update.IN_PLACE:
            given = {"description": self._definition.description, **given}
        coerced, flaws = coerce(self._kind.properties, given)
        self.problems += self._located(flaws)
        return coerced

    def _external_id(self, value: Value) -> Value:
        if isinstance(self._kind, HolderType):
            self._refuse("external_id", "external_id is not supported on a nested stack or a group")
        elif value == "":  # A validation only warns, since a parameter may yet be given.
            where = self._definition.position.at("external_id").location
            hint = "Give the object's id. To make a new object instead, use two resources with conditions."
            self.unsupported.append(Problem(f"{self._label}: external_id is empty", where, hint))
            return INVALID
        elif not isinstance(value, str | int | Unknown):
            self._refuse("external_id", "external_id must be an id")
        return value if isinstance(value, Unknown) else str(value)

    def _deletion_policy(self) -> Value:
        if self._definition.deletion_policy is None:
            return "Delete"
        policy = reveal(self._evaluate(self._definition.deletion_policy))
        if not is_known(policy):
            return policy
        policy = str(policy).capitalize()
        allowed = ["Delete", "Retain", *["Snapshot"] * self._kind.snapshots]
        if policy not in allowed:
            key = self._definition.position.spelt("deletion_policy")
            self._refuse(key, f"the {key} of this type must be {' or '.join(allowed)}")
        return policy

    def _update_policy(self) -> Value:
        policy = self._map("update_policy", self._definition.update_policy)
        if not policy or isinstance(policy, Unknown):
            return policy
        where = self._definition.position.at("update_policy").location
        if not isinstance(self._kind, HolderType) or not self._kind.update_policy:
            if not self._kind.free_form:
                key = self._definition.position.spelt("update_policy")
                self.warnings.append(Problem(f"{self._label}: this type takes no {key}", where))
            return policy
        self.problems += self._located(coerce(self._kind.update_policy, policy)[1], "update_policy")
        return policy

    def _map(self, key: str, expression: Value) -> Value:
        if not expression:
            return {}
        value = self._evaluate(expression)
        if isinstance(value, Secret) and isinstance(value.value, dict):
            return {name: conceal(item) for name, item in value.value.items()}
        if isinstance(value, (dict, Unknown)):
            return value
        if reveal(value) in (None, ""):
            return {}
        self._refuse(key, f"{self._definition.position.spelt(key)} must be a map")
        return INVALID

    def _evaluate(self, expression: Value) -> Value:
        try:
            value = self._scope.evaluate(expression, passing_of(self._kind))
            return value if isinstance(self._kind, HolderType) else unshared(value)
        except InputError as error:
            if isinstance(expression, dict):
                return {key: self._evaluate(item) for key, item in expression.items()}
            self.problems += error.problems
            return INVALID

    def _refuse(self, key: str, message: str) -> None:
        self.problems.append(Problem(f"{self._label}: {message}", self._definition.position.at(key).location))

    def _located(self, flaws: Iterable[Flaw], section: str = "properties") -> list[Problem]:
        position = self._definition.position
        return [
            Problem(f"{self._label}: {it.message}", position.at(section, *it.at).location, it.hint, in_heat=it.in_heat)
            for it in flaws
        ]


def passing_of(kind: ResourceType | None) -> Passing:
    if isinstance(kind, HolderType):
        return Passing.ALL
    return Passing.TEXTS if kind and (kind.service or kind.keeps_texts) else Passing.NOTHING


@cache
def _hidden(kind: ResourceType) -> frozenset[str]:
    return frozenset(name for name, declared in kind.properties.items() if declared.secret)

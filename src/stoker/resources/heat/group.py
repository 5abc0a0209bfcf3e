"""What all kinds of group share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.model.errors import InputError
from stoker.model.values import Secret, Unknown, Value, conceal, is_known, reveal
from stoker.resources.base import Properties
from stoker.resources.holder import (
    BadAttribute,
    Child,
    ChildStack,
    HolderType,
    Opening,
    Pace,
    Recipients,
    read_member,
    split_resource_path,
)
from stoker.resources.holder_notes import ChildNotes
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template import Budget, Definition, Overspent, select
from stoker.template.constraints import Range

MEMBER_FIELDS = {
    "type": Property(Shape.STRING, "The type of every member.", required=True),
    "properties": Property(Shape.MAP, "Their properties."),
    "metadata": Property(Shape.MAP, "Their metadata."),
}
BATCH_FIELDS = {
    "max_batch_size": Property(Shape.INTEGER, "Members in a batch.", default=1, constraints=(Range(1, None),)),
    "pause_time": Property(Shape.NUMBER, "Seconds between batches.", default=0, constraints=(Range(0, None),)),
}
ROLLING_FIELDS = {
    "min_in_service": Property(Shape.INTEGER, "Members that stay up.", default=0, constraints=(Range(0, None),)),
    **BATCH_FIELDS,
}
REFERENCES = {
    "refs": Attribute("The members' ids, as a list."),
    "refs_map": Attribute("The members' ids, by name."),
}


class Members(Mapping[str, Definition]):
    """A group's members by name. Each is defined only when it is needed, which an update of one member spares."""

    def __init__(self, names: Iterable[str], define: Callable[[str], Definition]) -> None:
        self._defined: dict[str, Definition | None] = dict.fromkeys(names)
        self.define = define

    def __getitem__(self, name: str) -> Definition:
        self._defined[name] = definition = self._defined[name] or self.define(name)
        return definition

    def __contains__(self, name: object) -> bool:
        return name in self._defined

    def __iter__(self) -> Iterator[str]:
        return iter(self._defined)

    def __len__(self) -> int:
        return len(self._defined)


class Group(HolderType):
    member: ClassVar[str]

    def knows_members(self, opening: Opening) -> bool:
        """Whether enough is known to say which members there are."""
        return all(is_known(opening.properties.get(name)) for name in self.size)

    def hide(self, properties: Properties, recipients: Recipients) -> Properties:
        member = properties.get(self.member)
        if not isinstance(member, dict) or "properties" not in member:
            return properties
        marked = recipients.of_member(member.get("type"), member["properties"])
        return {**properties, self.member: {**member, "properties": marked}}

    def define(self, opening: Opening, names: Iterable[str]) -> Members | None:
        """The members' definitions, or None while their type is unknown."""
        given = fields_of(opening.properties[self.member])
        if given is None or not isinstance(type_name := reveal(given.get("type")), str):
            return None
        if not type_name:
            raise InputError(opening.problem(self.member, "its members have no type", "Add one."))
        properties = fields_of(given.get("properties") or {})
        model = Definition(
            name="",
            type=type_name,
            position=opening.definition.position.at("properties", self.member),
            properties=given["properties"] if properties is None else _without_nulls(properties),
            metadata=given.get("metadata"),
            update_policy=given.get("update_policy"),
            deletion_policy=given.get("deletion_policy"),
        )
        return Members(names, lambda name: replace(model, name=name))

    def left_out(self, properties: Properties) -> Sequence[str]:
        given = select(properties.get(self.member), ["properties"])
        return [name for name, value in given.items() if value is None] if isinstance(given, dict) else ()

    def outlined(self, properties: Properties, notes: ChildNotes) -> Properties:
        member = properties.get(self.member)
        return {**properties, self.member: masked_by_key(member)} if isinstance(member, dict) else properties

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        given = properties[self.member]
        definition = dict(given) if isinstance(given, dict) else {"type": given}  # A mask, if all of it is secret.
        if isinstance(definition.get("properties"), dict):
            definition["properties"] = _without_nulls(definition["properties"])
        return {"heat_template_version": "2015-04-30", "resources": dict.fromkeys(names, definition)}

    def as_child(self, opening: Opening, members: Mapping[str, Definition] | None, **fields: Value) -> Child:
        is_open = members is None or not self.knows_members(opening)
        return Child(opening.template.generate(members or {}), open=is_open, **fields)

    def check_size(self, opening: Opening, size: int, each: Value = None) -> None:
        """Refuses a group that is too large, before its members are generated.

        `each` is what one member is given, if that is not the `member` property.
        """
        try:
            if size > opening.limits.max_resources:
                raise Overspent("max_resources")
            budget, given = Budget(opening.limits), opening.properties.get(self.member)
            budget.count_as_paid(given if each is None or self.resizable else each)
            budget.spend_on_passed(each or given, times=size)
        except Overspent as error:
            subject, where = f"the group {opening.definition.name}", opening.definition.position.location
            raise InputError(opening.limits.exceeded(error.limit, subject, where)) from None

    def references(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if path[0] == "refs":
            return select([child.reference(name) for name in child.names], path[1:])
        return select({name: child.reference(name) for name in child.names}, path[1:])

    def of_members(self, child: ChildStack, path: Sequence[Value]) -> Value:
        """`attributes` by name, `resource.NAME` of one member, and anything else as a list."""
        if path[0] == "attributes":
            return self.of_each(child, path)
        if inner := split_resource_path(path):
            return read_member(child, *inner)
        return [child.read(name, path) for name in child.names]

    def of_each(self, child: ChildStack, path: Sequence[Value]) -> dict[str, Value]:
        """One attribute of every member, by name. `path` starts with the group's attribute that asks for it."""
        if len(path) < 2:
            raise BadAttribute(f"needs an attribute of its members after '{path[0]}'")
        return {name: child.read(name, path[1:]) for name in child.names}


def pace(settings: Value) -> Pace | Unknown | None:
    """From `BATCH_FIELDS` or `ROLLING_FIELDS`, if they are given."""
    settings = reveal(settings)
    if settings is None or not is_known(settings):
        return None if settings is None else Unknown("")
    return Pace(settings["max_batch_size"], settings["pause_time"], settings.get("min_in_service", 0))


def fields_of(value: Value) -> Mapping[str, Value] | None:
    if isinstance(value, Secret) and isinstance(value.value, dict):
        return {key: conceal(item) for key, item in value.value.items()}
    return value if isinstance(value, dict) else None


def masked_by_key(parts: Mapping[str, Value]) -> dict[str, Value]:
    """Marks the values of each secret map, and not the map, so that a masked template is still valid."""
    return {name: fields_of(value) or value for name, value in parts.items()}


def _without_nulls(properties: Mapping[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in properties.items() if value is not None}

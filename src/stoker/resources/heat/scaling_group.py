"""OS::Heat::AutoScalingGroup."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from stoker.model.errors import Problem, suggest
from stoker.model.records import Copy, Verb
from stoker.model.values import Value, reveal
from stoker.resources.base import Properties
from stoker.resources.heat.group import MEMBER_FIELDS, REFERENCES, ROLLING_FIELDS, Group, pace
from stoker.resources.holder import (
    BadAttribute,
    Child,
    ChildStack,
    Member,
    NoSuchMember,
    Opening,
    Pace,
    Rolling,
    read_member,
    split_resource_path,
)
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template import Definition
from stoker.template.constraints import Range

SCALING_NOTES = ("scaling", "cooldown")
"""What a group notes about signals, which no rollback takes back."""

_LAST_DAY = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_MEMBER_FIELDS = {
    **MEMBER_FIELDS,
    "deletion_policy": Property(Shape.STRING, "Their deletion policy."),
    "update_policy": Property(Shape.MAP, "Their update policy."),
    "depends_on": Property(Shape.ANY, "Taken, as in Heat, and without effect."),
    "description": Property(Shape.STRING, "A note for readers."),
}


def _bound(description: str) -> Property:
    return Property(Shape.INTEGER, description, required=True, update=Update.IN_PLACE, constraints=(Range(0, None),))


class AutoScalingGroup(Group):
    """A number of resources with one definition, between two bounds."""

    name = "OS::Heat::AutoScalingGroup"
    member = "resource"
    size = ("desired_capacity", "min_size", "max_size")
    properties = {
        "resource": Property(
            Shape.MAP, "What each member is.", required=True, update=Update.IN_PLACE, fields=_MEMBER_FIELDS
        ),
        "min_size": _bound("The fewest members."),
        "max_size": _bound("The most members."),
        "desired_capacity": Property(Shape.INTEGER, "The size to take when this changes.", update=Update.IN_PLACE),
        "cooldown": Property(Shape.INTEGER, "Seconds between scaling signals.", update=Update.IN_PLACE),
        "rolling_updates": Property(Shape.MAP, "Batches for an update.", update=Update.IN_PLACE, fields=ROLLING_FIELDS),
    }
    attributes = {
        **REFERENCES,
        "current_size": Attribute("How many members there are."),
        "outputs": Attribute("An attribute of every member, by name."),
        "outputs_list": Attribute("An attribute of every member, as a list."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        desired, low, high = (properties.get(name) for name in self.size)
        if not isinstance(low, int) or not isinstance(high, int):
            return
        if low > high:
            yield Flaw(("min_size",), "min_size is greater than max_size")
        elif isinstance(desired, int) and not low <= desired <= high:
            yield Flaw(("desired_capacity",), "desired_capacity must be between min_size and max_size")

    def child(self, opening: Opening) -> Child:
        existing = opening.members()
        if not self.is_settled(opening):
            return self.as_child(opening, self.define(opening, existing or [_member_name(opening.seed, 0)]))
        desired, low, high = (reveal(opening.properties.get(name)) for name in self.size)
        names: list[str] = opening.data.get("members", [])
        changed = desired != opening.data.get("desired")
        size = min(high, max(low, desired if changed and desired else opening.data.get("size", len(names))))
        self.check_size(opening, size)
        names, named = _resized(names, size, existing, opening)
        warnings: tuple[Problem, ...] = ()
        if changed and desired == 0 and size:
            message = "as in Heat, a desired_capacity of 0 leaves the group's size as it is"
            warnings = (self.warning(opening, "desired_capacity", message, "Set max_size to 0 to empty it."),)
        data = {"members": names, "named": named, "desired": desired}
        return self.as_child(opening, self.define(opening, names), data=data, warnings=warnings)

    def rolling(self, opening: Opening, child: Child) -> Rolling:
        def spare(number: int) -> Definition:
            name = _member_name(f"{opening.seed}#spare", number)
            return (self.define(opening, [name]) or {})[name]

        update = pace(opening.properties.get("rolling_updates"))
        return Rolling(list(child.template.resources), Pace(1) if update is None else update, spare=spare)

    def bounded(self, properties: Properties, size: int) -> int:
        return int(min(properties["max_size"], max(properties["min_size"], size)))

    def member_names(self, copy: Copy) -> Sequence[str]:
        return list(copy.data.get("child", {}).get("members", ()))

    def begin_scaling(self, copy: Copy, size: int) -> Mapping[str, Any]:
        """The copy's data, such that its child is next opened with this size."""
        return {**copy.data, "child": {**copy.data["child"], "size": size}, "scaling": True}

    def end_scaling(self, copy: Copy, cooldown_end: float, reason: str) -> Mapping[str, Any]:
        """A size that was never taken up is forgotten."""
        child = {key: value for key, value in copy.data["child"].items() if key != "size"}
        return {**copy.data, "child": child, "scaling": False, "cooldown": [cooldown_end, reason]}

    def cooldown_end(self, copy: Copy) -> float:
        return float(self._cooldown(copy)[0])

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        end, reason = self._cooldown(copy)
        shown = {f"{datetime.fromtimestamp(min(end, _LAST_DAY), UTC):%Y-%m-%dT%H:%M:%S.%f}": reason}
        return {**copy.metadata, "cooldown_end": shown, "scaling_in_progress": copy.data.get("scaling", False)}

    def _cooldown(self, copy: Copy) -> Sequence[Any]:
        """As in Heat, the first begins when the group is made."""
        made = copy.updated if copy.verb is Verb.CREATE else copy.created
        first = [made + max(0, copy.properties.get("cooldown", 0)), "the group is made"]
        return list(copy.data.get("cooldown", first))

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        return {"members": list(names), "desired": properties.get("desired_capacity")}

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {name: self.child_attribute(child, [name]) for name in (*REFERENCES, "current_size")}
        if path[0] in REFERENCES:
            return self.references(child, path)
        if path[0] == "current_size":
            return len(child.names)
        if path[0] == "outputs":
            return self.of_each(child, path)
        if path[0] == "outputs_list":
            return list(self.of_each(child, path).values())
        if inner := split_resource_path(path):
            position, rest = inner
            if not position.isdecimal() or int(position) >= len(child.names):
                raise NoSuchMember(f"has no member at position {position}")
            return read_member(child, child.names[int(position)], rest)
        raise BadAttribute(f"has no attribute '{path[0]}'", suggest(path[0], self.attributes))


def _resized(names: list[str], size: int, existing: Mapping[str, Member], opening: Opening) -> tuple[list[str], int]:
    """The members, oldest first, and how many names the group has given out."""
    named: int = opening.data.get("named", 0)
    if size < len(names):
        leaving = set(sorted(names, key=lambda name: _worth(existing.get(name)))[: len(names) - size])
        return [name for name in names if name not in leaving], named
    # Members that a failed update meant to drop are taken back before any is made.
    dropped = sorted(existing.keys() - names, key=lambda name: (-_worth(existing[name]), existing[name].serial))
    names = [*names, *dropped[: size - len(names)]]
    members = dict.fromkeys(names)
    while len(members) < size:  # An adopted group may have some of these names already.
        members[_member_name(opening.seed, named)] = None
        named += 1
    return list(members), named


def _worth(member: Member | None) -> int:
    """The lowest goes first. A mark is how a user chooses who goes."""
    if member and member.marked:
        return 0
    return 2 if member and not member.failed else 1


def _member_name(seed: str, number: int) -> str:
    """Looks like Heat's random names, but a plan can tell it in advance."""
    return base64.b32encode(hashlib.sha256(f"{seed}#{number}".encode()).digest()).decode()[:12].lower()

"""OS::Heat::AutoScalingGroup."""

from collections.abc import Sequence

from stoker.model.errors import suggest
from stoker.model.values import Value
from stoker.resources.declaring import changeable
from stoker.resources.heat.group import MEMBER_FIELDS, REFERENCES, ROLLING_FIELDS, pace
from stoker.resources.heat.member_names import sample, spare_name
from stoker.resources.heat.scalable import COOLDOWN, DESIRED, FEWEST, MOST, Scalable
from stoker.resources.holder import (
    BadAttribute,
    Child,
    ChildStack,
    NoSuchMember,
    Opening,
    Pace,
    Rolling,
    read_member,
    split_resource_path,
)
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template import Definition

_MEMBER_FIELDS = {
    **MEMBER_FIELDS,
    "deletion_policy": Property(Shape.STRING, "Their deletion policy."),
    "update_policy": Property(Shape.MAP, "Their update policy."),
    "depends_on": Property(Shape.ANY, "Taken, as in Heat, and without effect."),
    "description": Property(Shape.STRING, "A note for readers."),
}


class AutoScalingGroup(Scalable):
    """A number of resources with one definition, between two bounds."""

    name = "OS::Heat::AutoScalingGroup"
    member = "resource"
    size = ("desired_capacity", "min_size", "max_size")
    cooldown = "cooldown"
    properties = {
        "resource": changeable(Shape.MAP, "What each member is.", required=True, fields=_MEMBER_FIELDS),
        "min_size": FEWEST,
        "max_size": MOST,
        "desired_capacity": DESIRED,
        "cooldown": COOLDOWN,
        "rolling_updates": changeable(Shape.MAP, "Batches for an update.", fields=ROLLING_FIELDS),
    }
    attributes = {
        **REFERENCES,
        "current_size": Attribute("How many members there are."),
        "outputs": Attribute("An attribute of every member, by name."),
        "outputs_list": Attribute("An attribute of every member, as a list."),
    }

    def child(self, opening: Opening) -> Child:
        if not self.knows_members(opening):
            return self.as_child(opening, self.define(opening, sample(opening)))
        notes, warnings = self.sized(opening)
        return self.as_child(opening, self.define(opening, notes.members or ()), notes=notes, warnings=warnings)

    def rolling(self, opening: Opening, child: Child) -> Rolling:
        def spare(number: int) -> Definition:
            name = spare_name(opening, number)
            members = self.define(opening, [name])
            assert members
            return members[name]

        update = pace(opening.properties.get("rolling_updates"))
        return Rolling(list(child.template.resources), Pace(1) if update is None else update, spare=spare)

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

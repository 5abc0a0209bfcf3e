"""OS::Heat::ResourceChain."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoker.model.values import Value, reveal
from stoker.resources.base import Properties
from stoker.resources.declaring import TEXT, changeable
from stoker.resources.heat.group import REFERENCES, Group, fields_of, masked_by_key
from stoker.resources.holder import Child, ChildStack, Opening, Recipients
from stoker.resources.holder_notes import ChildNotes
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template import Definition


class ResourceChain(Group):
    """Resources of several types with the same properties, named 0, 1, 2 and so on, each made after the last."""

    name = "OS::Heat::ResourceChain"
    member = "resources"
    size = ("resources",)
    properties = {
        "resources": changeable(Shape.LIST, "The members' types.", required=True, item=TEXT),
        "concurrent": Property(Shape.BOOLEAN, "Make them all at once.", default=False),
        "resource_properties": Property(Shape.MAP, "The properties of every member."),
    }
    attributes = {
        "refs": REFERENCES["refs"],
        "attributes": Attribute("An attribute of every member, by name. Any other attribute gives it as a list."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        types = properties["resources"]
        if isinstance(types, list) and not all(types):
            yield Flaw(("resources",), "each item of resources must name a type")

    def hide(self, properties: Properties, recipients: Recipients) -> Properties:
        """Every member gets the same values, so what one of them hides is secret in all."""
        if (marked := properties.get("resource_properties")) is None:
            return properties
        types = reveal(properties.get("resources"))
        for type_name in types if isinstance(types, list) else [types]:
            marked = recipients.of_member(type_name, marked)
        return {**properties, "resource_properties": marked}

    def child(self, opening: Opening) -> Child:
        types = reveal(opening.properties["resources"])
        if not self.knows_members(opening) or not all(types):
            return self.as_child(opening, None)
        given = opening.properties.get("resource_properties", {})
        self.check_size(opening, len(types), [given])
        position, concurrent = opening.definition.position, reveal(opening.properties["concurrent"])
        members = {
            str(n): Definition(str(n), it, position, fields_of(given) or given, depends_on=_after(n, concurrent))
            for n, it in enumerate(types)
        }
        return self.as_child(opening, members)

    def origin(self, member: str, keys: tuple[str, ...]) -> tuple[str, ...]:
        return ("properties", "resource_properties", *keys[1:])

    def outlined(self, properties: Properties, notes: ChildNotes) -> Properties:
        return masked_by_key(properties)

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        types, members = properties["resources"], {}
        for name in filter(str.isdecimal, names):
            members[name] = {
                "type": types[int(name)] if isinstance(types, list) else types,  # A mask, if all of it is secret.
                "properties": properties.get("resource_properties", {}),
                "depends_on": list(_after(int(name), properties["concurrent"])),
            }
        return {"heat_template_version": "2015-04-30", "resources": members}

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {"refs": self.references(child, ["refs"])}
        return self.references(child, path) if path[0] == "refs" else self.of_members(child, path)


def _after(index: int, concurrent: Value) -> tuple[str, ...]:
    return (str(index - 1),) if index and concurrent is not True else ()

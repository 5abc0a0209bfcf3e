"""The deployment groups: one deployment for each of some servers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.model.values import Value
from stoker.resources.base import Properties
from stoker.resources.guests.deployment import SoftwareDeployment, StructuredDeployment
from stoker.resources.guests.outcome import STANDARD_OUTPUTS
from stoker.resources.heat.group import BATCH_FIELDS, Group, Members, fields_of, pace
from stoker.resources.holder import Child, ChildStack, Opening, Rolling
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template import Definition, select

_PLURALS = {f"{name}s": name for name in STANDARD_OUTPUTS}


def _declared(of_member: Mapping[str, Property]) -> dict[str, Property]:
    servers = Property(Shape.MAP, "The servers' ids, by their members' names.", required=True, update=Update.IN_PLACE)
    return {"servers": servers, **{name: it for name, it in of_member.items() if name != "server"}}


class SoftwareDeploymentGroup(Group):
    """Runs one config on several servers. Any attribute of a deployment gives a map, by the keys of `servers`."""

    name = "OS::Heat::SoftwareDeploymentGroup"
    member = "servers"
    member_type: ClassVar[str] = SoftwareDeployment.name
    size = ("servers",)
    properties = _declared(SoftwareDeployment.properties)
    update_policy = dict.fromkeys(("rolling_update", "batch_create"), Property(Shape.MAP, fields=BATCH_FIELDS))
    attributes = {plural: Attribute(f"Each member's {name}, by name.") for plural, name in _PLURALS.items()}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if any(not name or "/" in name for name in fields_of(properties["servers"]) or ()):
            yield Flaw(("servers",), "a key of servers names a resource, so it cannot be empty or hold a '/'")

    def knows_members(self, opening: Opening) -> bool:
        return fields_of(opening.properties["servers"]) is not None

    def child(self, opening: Opening) -> Child:
        servers = fields_of(opening.properties["servers"])
        names = list(opening.members()) or ["0"] if servers is None else [it for it in servers if it and "/" not in it]
        self.check_size(opening, len(names))
        return self.as_child(opening, self.define(opening, names))

    def define(self, opening: Opening, names: Iterable[str]) -> Members:
        model = Definition(name="", type=self.member_type, position=opening.definition.position)
        return Members(names, lambda name: replace(model, name=name, properties=_of_member(opening.properties, name)))

    def rolling(self, opening: Opening, child: Child) -> Rolling | None:
        if not (policy := opening.update_policy):
            return None
        update, create = (pace(select(policy, [key])) for key in self.update_policy)
        return Rolling(list(child.template.resources), update, create)

    def origin(self, member: str, keys: tuple[str, ...]) -> tuple[str, ...]:
        return ("properties", "servers", member) if keys == ("properties", "server") else keys

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        members = {name: {"type": self.member_type, "properties": _of_member(properties, name)} for name in names}
        return {"heat_template_version": "2015-04-30", "resources": members}

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {name: self.child_attribute(child, [name]) for name in self.attributes}
        return select(self.of_each(child, [path[0], _PLURALS.get(path[0], path[0])]), path[1:])


class StructuredDeploymentGroup(SoftwareDeploymentGroup):
    """The same, of structured deployments."""

    name = "OS::Heat::StructuredDeploymentGroup"
    member_type = StructuredDeployment.name
    properties = _declared(StructuredDeployment.properties)


def _of_member(properties: Properties, name: str) -> dict[str, Value]:
    """Where all of `servers` is unknown or masked, so is each server."""
    servers = fields_of(properties["servers"])
    shared = {key: value for key, value in properties.items() if key != "servers"}
    return {**shared, "server": properties["servers"] if servers is None else servers.get(name)}

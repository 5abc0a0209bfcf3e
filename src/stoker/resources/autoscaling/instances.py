"""What both groups of instances share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.model.errors import InputError, Problem, suggest
from stoker.model.values import Unknown, Value, conceal, is_known, is_secret, reveal
from stoker.resources.autoscaling.launches import CONFIGURATION, Launch, as_notes, current, kept, noted
from stoker.resources.base import METADATA, Properties
from stoker.resources.declaring import between, entries, is_set
from stoker.resources.ec2.lists import PAIR
from stoker.resources.heat.group import Group
from stoker.resources.heat.member_names import sample, spare_name
from stoker.resources.holder import BadAttribute, Child, ChildStack, Opening, Pace, Rolling
from stoker.resources.holder_notes import ChildNotes
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template import Definition, select
from stoker.template.expressions import Call, ListOf, MapOf
from stoker.template.partial import open_list, unknown_from
from stoker.template.versions import GET_PARAM

SHARED = {
    "AvailabilityZones": Property(Shape.LIST, "As in Heat, it places nothing.", required=True),
    "LoadBalancerNames": Property(Shape.LIST, "Not supported."),
    "Tags": Property(Shape.LIST, "Tags for each instance.", item=PAIR),
}
ROLLING = Property(
    Shape.MAP,
    fields={
        "MinInstancesInService": Property(Shape.INTEGER, "Members that stay up.", default=0, constraints=between(0)),
        "MaxBatchSize": Property(Shape.INTEGER, "Members in a batch.", default=1, constraints=between(1)),
        "PauseTime": Property(Shape.STRING, "Between batches, such as PT1M30S.", default="PT0S"),
    },
)

_MEMBER_TYPE = "OS::Heat::ScaledResource"
_LAUNCHES = "(launches)"
_DURATION = re.compile(r"PT(?:([0-9]{1,9})H)?(?:([0-9]{1,9})M)?(?:([0-9]{1,9})S)?")
_LONGEST_PAUSE = 3600


class Instances(Group):
    member = CONFIGURATION
    attributes = {"InstanceList": Attribute("The members' public addresses, joined by commas.")}
    own_tags: ClassVar[tuple[str, ...]] = ()
    """The keys of further tags that have the group's id."""

    def sized(self, opening: Opening) -> tuple[ChildNotes, tuple[Problem, ...]]:
        """The notes that say which members it has, and any warning."""
        raise NotImplementedError

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if is_set(properties, "LoadBalancerNames"):
            hint = "Have the balancer read the group's InstanceList, or use OS::Heat::AutoScalingGroup."
            yield Flaw(("LoadBalancerNames",), "LoadBalancerNames is not supported", hint)

    def child(self, opening: Opening) -> Child:
        if (latest := current(opening)) is None:
            return self.as_child(opening, None)
        if self.knows_members(opening):
            notes, warnings = self.sized(opening)
        else:
            notes, warnings = ChildNotes(members=sample(opening)), ()
        names = notes.members or []
        self.check_size(opening, len(names), [dict(latest.given), opening.properties.get("Tags")])
        earlier = [] if self._pace(opening) else kept(opening, names, latest)
        old = {name: launch for launch, members in earlier for name in members}
        if old and all(launch.source != latest.source for launch, _ in noted(opening.notes)):
            message = "as in Heat, the members that it has keep their old launch configuration"
            warnings += (opening.problem(CONFIGURATION, message, f"To roll them, add {self._policy} to its policy."),)
        launches = as_notes([*earlier, (latest, [name for name in names if name not in old])])
        members = {name: self._define(opening, name, old.get(name, latest)) for name in names}
        return self.as_child(opening, members, notes=replace(notes, launches=launches), warnings=warnings)

    def rolling(self, opening: Opening, child: Child) -> Rolling | None:
        if (pace := self._pace(opening)) is None or (latest := current(opening)) is None:
            return None

        def spare(number: int) -> Definition:
            return self._define(opening, spare_name(opening, number), latest)

        return Rolling(list(child.template.resources), pace, spare=spare, renews=True)

    def placement(self, properties: Properties) -> Properties:
        """What the group adds to each member's properties, besides tags."""
        return {}

    def outlined(self, properties: Properties, notes: ChildNotes) -> Properties:
        return {**properties, _LAUNCHES: [[dict(launch.given), members] for launch, members in noted(notes)]}

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        added = {"Tags": self._tags(properties, {"Ref": "AWS::StackId"}), **self.placement(properties)}
        members = {
            name: {
                "Type": _MEMBER_TYPE,
                "Properties": {**Launch("", given).properties, **added},
                "Metadata": given.get(METADATA, {}),
            }
            for given, launched in properties[_LAUNCHES]
            for name in launched
        }
        return {"HeatTemplateFormatVersion": "2012-12-12", "Resources": members}

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {name: self.child_attribute(child, [name]) for name in self.attributes}
        if path[0] not in self.attributes:
            raise BadAttribute(f"has no attribute '{path[0]}'", suggest(path[0], self.attributes))
        addresses = [child.read(name, ["PublicIp"]) for name in child.names]
        joined = unknown_from(kept=addresses) or ",".join(str(it or "0.0.0.0") for it in reveal(addresses)) or None
        return conceal(joined) if is_secret(addresses) else joined

    @property
    def _policy(self) -> str:
        return next(iter(self.update_policy))

    def _pace(self, opening: Opening) -> Pace | Unknown | None:
        settings = reveal(select(opening.update_policy, [self._policy]))
        if settings is None or not is_known(settings):
            return None if settings is None else Unknown("")
        if found := _DURATION.fullmatch(settings["PauseTime"]):
            pause = sum(int(count or 0) * unit for count, unit in zip(found.groups(), (3600, 60, 1), strict=True))
            if pause <= _LONGEST_PAUSE:
                return Pace(settings["MaxBatchSize"], pause, settings["MinInstancesInService"])
        message = f"{opening.definition.name}: PauseTime must be a duration of up to an hour"
        where = opening.definition.position.at("update_policy", self._policy, "PauseTime").location
        raise InputError(Problem(message, where, "Write it like PT1M30S."))

    def _define(self, opening: Opening, name: str, launch: Launch) -> Definition:
        position = opening.definition.position
        tags = self._tags(opening.properties, Call("get_param", GET_PARAM, "OS::stack_id", position.location))
        properties = MapOf(launch.properties, Tags=tags, **self.placement(opening.properties))
        return Definition(name, _MEMBER_TYPE, position, properties, launch.given.get(METADATA))

    def _tags(self, properties: Properties, group_id: Value) -> Value:
        """The members' tags, including those by which an alarm selects the group's instances."""
        if not isinstance(given := open_list(properties.get("Tags", [])), list):
            return given
        has_own = any(str(tag.get("Key")).startswith("metering.") for tag in entries(reveal(given)))
        keys = [*["metering.groupname"] * (not has_own), *self.own_tags]
        return ListOf([*given, *(MapOf(Key=key, Value=group_id) for key in keys)])

"""OS::Heat::InstanceGroup and AWS::AutoScaling::AutoScalingGroup."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.model.records import Copy
from stoker.model.values import reveal
from stoker.resources.autoscaling.instances import ROLLING, SHARED, Instances
from stoker.resources.autoscaling.launch_configuration import MODEL, Modelled
from stoker.resources.autoscaling.launches import CONFIGURATION
from stoker.resources.base import Properties
from stoker.resources.declaring import TEXT, between, changeable, exactly_one
from stoker.resources.heat.member_names import choose_members, regrouped, scaled, without
from stoker.resources.heat.scalable import COOLDOWN, DESIRED, FEWEST, MOST, Scalable
from stoker.resources.holder import Opening
from stoker.resources.holder_notes import ChildNotes, notes_of
from stoker.resources.schema import Flaw, Property, Shape
from stoker.template import select

_ABOUT_CONFIGURATION = "A reference to the members' launch configuration."


class InstanceGroup(Instances):
    """A number of instances from a launch configuration."""

    name = "OS::Heat::InstanceGroup"
    size = ("Size",)
    resizable = True
    properties = {
        CONFIGURATION: changeable(Shape.STRING, _ABOUT_CONFIGURATION, required=True),
        "Size": changeable(Shape.INTEGER, "How many members.", required=True, constraints=between(0)),
        **SHARED,
    }
    update_policy = {"RollingUpdate": ROLLING}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not properties[CONFIGURATION]:
            yield Flaw((CONFIGURATION,), f"{CONFIGURATION} is empty")

    def sized(self, opening: Opening) -> tuple[ChildNotes, tuple[Problem, ...]]:
        size, still_scaled = scaled(opening, reveal(opening.properties["Size"]))
        self.check_size(opening, size)
        return replace(choose_members(opening, size), scaled=still_scaled), ()

    def resized(self, copy: Copy, size: int, leaving: Sequence[str]) -> ChildNotes:
        return replace(without(notes_of(copy).child, leaving), scaled=[copy.properties["Size"], size])

    def regrouped(self, notes: ChildNotes, name: str, *, present: bool) -> ChildNotes:
        return regrouped(notes, name, present=present)

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> ChildNotes:
        return ChildNotes(members=list(names))


class AutoScalingGroup(Scalable, Instances, Modelled):
    """A number of instances from a launch configuration or a server, between two bounds."""

    name = "AWS::AutoScaling::AutoScalingGroup"
    size = ("DesiredCapacity", "MinSize", "MaxSize")
    cooldown = "Cooldown"
    own_tags = ("metering.AutoScalingGroupName",)
    properties = {
        CONFIGURATION: changeable(Shape.STRING, _ABOUT_CONFIGURATION),
        "InstanceId": MODEL,
        "MinSize": FEWEST,
        "MaxSize": MOST,
        "DesiredCapacity": DESIRED,
        "Cooldown": COOLDOWN,
        "VPCZoneIdentifier": Property(Shape.LIST, "The members' one subnet.", item=TEXT),
        **SHARED,
    }
    update_policy = {"AutoScalingRollingUpdate": ROLLING}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        yield from super().validate(properties)
        yield from exactly_one(properties, CONFIGURATION, "InstanceId")
        if isinstance(subnets := properties.get("VPCZoneIdentifier"), list) and len(subnets) > 1:
            yield Flaw(("VPCZoneIdentifier",), "VPCZoneIdentifier takes only one subnet")

    def placement(self, properties: Properties) -> Properties:
        subnets = properties.get("VPCZoneIdentifier")
        return {"SubnetId": select(subnets, [0])} if reveal(subnets) else {}

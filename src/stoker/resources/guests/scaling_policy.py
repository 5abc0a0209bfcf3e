"""OS::Heat::ScalingPolicy."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from msgspec import Struct

from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Properties
from stoker.resources.declaring import between, changeable, one_of
from stoker.resources.heat.identified import Identified
from stoker.resources.roles import Callback
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_CHANGE = ("change_in_capacity", "ChangeInCapacity")
_EXACT = ("exact_capacity", "ExactCapacity")
_PERCENT = ("percent_change_in_capacity", "PercentChangeInCapacity")
_KINDS, CFN_KINDS = zip(_CHANGE, _EXACT, _PERCENT, strict=True)
ALARM_URL = Attribute("A signed URL to post to.", secret=True, fresh=True)


class Adjustment(Struct, frozen=True):
    """A policy's properties, in the order in which they are declared."""

    group: str
    kind: str
    amount: float
    cooldown: float | None
    least_step: int | None

    def adjusted(self, size: int) -> int:
        """Before the group's bounds apply. A percentage rounds towards zero, but always moves."""
        if self.kind not in _PERCENT:
            return int(self.amount) + (size if self.kind in _CHANGE else 0)
        change = size * self.amount / 100
        steps = max(int(abs(change)), self.least_step or int(change != 0))
        return size + int(math.copysign(steps, self.amount)) if self.amount else size


def declared(names: str, kinds: Iterable[str], number: Shape) -> dict[str, Property]:
    each = (
        Property(Shape.STRING, "A reference to the group.", required=True),
        changeable(Shape.STRING, "How to read the adjustment.", required=True, constraints=one_of(*kinds)),
        changeable(number, "By or to how much.", required=True),
        changeable(number, "Seconds of rest afterwards; else the group's."),
        changeable(Shape.INTEGER, "The least that a percentage comes to.", constraints=between(0)),
    )
    return dict(zip(names.split(), each, strict=True))


class ScalingPolicy(Identified):
    """Resizes a scaling group when its webhook is called."""

    name = "OS::Heat::ScalingPolicy"
    percent: ClassVar[str] = _KINDS[-1]
    properties = declared(
        "auto_scaling_group_id adjustment_type scaling_adjustment cooldown min_adjustment_step", _KINDS, Shape.NUMBER
    )
    attributes = {
        "alarm_url": ALARM_URL,
        "signal_url": Attribute("A URL to post to with a token."),
        "show": Attribute("Always null."),
    }

    def settings(self, properties: Properties) -> Adjustment:
        values: list[Value] = [properties.get(name) for name in self.properties]
        return Adjustment(*values)

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        _, kind, _, _, step = self.properties
        if step in properties and is_known(properties[kind]) and properties[kind] != self.percent:
            yield Flaw((step,), f"{step} needs the {kind} {self.percent}")

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.WEBHOOK if verb == "CREATE" else Callback.NONE

    async def finish(self, context: Context) -> Attributes:
        if not context.guests.is_reachable:
            return dict.fromkeys(ScalingPolicy.attributes)
        access = await context.guests.access()
        return {"alarm_url": access.signed_url("signal"), "signal_url": access.signal_url, "show": None}

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return await self.finish(context)

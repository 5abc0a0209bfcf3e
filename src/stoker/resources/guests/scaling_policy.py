"""OS::Heat::ScalingPolicy."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from stoker.model.values import is_known
from stoker.resources.base import Attributes, Callback, Context, Properties
from stoker.resources.heat.identified import Identified
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update
from stoker.template.constraints import AllowedValues, Range

_PERCENT = "percent_change_in_capacity"
_ADJUSTMENTS = ("change_in_capacity", "exact_capacity", _PERCENT)


class ScalingPolicy(Identified):
    """Resizes a scaling group when its webhook is called."""

    name = "OS::Heat::ScalingPolicy"
    properties = {
        "auto_scaling_group_id": Property(Shape.STRING, "A reference to the group.", required=True),
        "adjustment_type": Property(
            Shape.STRING,
            "How to read the adjustment.",
            required=True,
            update=Update.IN_PLACE,
            constraints=(AllowedValues(_ADJUSTMENTS),),
        ),
        "scaling_adjustment": Property(Shape.NUMBER, "By or to how much.", required=True, update=Update.IN_PLACE),
        "cooldown": Property(Shape.NUMBER, "Seconds of rest afterwards; else the group's.", update=Update.IN_PLACE),
        "min_adjustment_step": Property(
            Shape.INTEGER,
            "The least that a percentage comes to.",
            update=Update.IN_PLACE,
            constraints=(Range(0, None),),
        ),
    }
    attributes = {
        "alarm_url": Attribute("A signed URL to post to.", secret=True, fresh=True),
        "signal_url": Attribute("A URL to post to with a token."),
        "show": Attribute("Always null."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        kind = properties["adjustment_type"]
        if "min_adjustment_step" in properties and is_known(kind) and kind != _PERCENT:
            yield Flaw(("min_adjustment_step",), f"min_adjustment_step needs the adjustment_type {_PERCENT}")

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.WEBHOOK if verb == "CREATE" else Callback.NONE

    async def finish(self, context: Context) -> Attributes:
        if not context.guests.is_reachable:
            return dict.fromkeys(self.attributes)
        access = await context.guests.access()
        return {"alarm_url": access.signed_url("signal"), "signal_url": access.signal_url, "show": None}

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return await self.finish(context)

    def adjusted(self, properties: Properties, size: int) -> int:
        """Before the group's bounds apply. A percentage rounds towards zero, but always moves."""
        kind, amount = properties["adjustment_type"], properties["scaling_adjustment"]
        if kind != _PERCENT:
            return int(amount) + (size if kind == "change_in_capacity" else 0)
        change = size * amount / 100
        steps = max(int(abs(change)), properties.get("min_adjustment_step") or int(change != 0))
        return size + int(math.copysign(steps, amount)) if amount else size

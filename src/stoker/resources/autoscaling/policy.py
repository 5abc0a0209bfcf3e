"""AWS::AutoScaling::ScalingPolicy."""

from stoker.model.records import Copy
from stoker.model.values import Value, conceal
from stoker.resources.base import Attributes, Context
from stoker.resources.guests import scaling_policy
from stoker.resources.guests.scaling_policy import ALARM_URL, CFN_KINDS, declared
from stoker.resources.schema import Attribute, Shape


class ScalingPolicy(scaling_policy.ScalingPolicy):
    """Resizes a scaling group when the signed URL that is its reference is called."""

    name = "AWS::AutoScaling::ScalingPolicy"
    percent = CFN_KINDS[-1]
    properties = declared(
        "AutoScalingGroupName AdjustmentType ScalingAdjustment Cooldown MinAdjustmentStep", CFN_KINDS, Shape.INTEGER
    )
    attributes = {"AlarmUrl": ALARM_URL, "show": Attribute("Always null.")}

    def reference(self, copy: Copy) -> Value:
        return conceal(copy.attributes.get("AlarmUrl")) or copy.id

    async def finish(self, context: Context) -> Attributes:
        return {"AlarmUrl": (await super().finish(context))["alarm_url"], "show": None}

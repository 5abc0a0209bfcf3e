"""OS::Neutron::MeteringLabel and MeteringRule."""

from stoker.resources.neutron.plugin import PluginType
from stoker.sandbox.schemas import metering


class MeteringLabel(PluginType):
    """A counter of the traffic through a project's routers."""

    name = "OS::Neutron::MeteringLabel"
    schema = metering.METERING_LABELS
    echoed = schema.keys


class MeteringRule(PluginType):
    """Says which traffic a metering label counts."""

    name = "OS::Neutron::MeteringRule"
    schema = metering.METERING_RULES
    amended = {"direction": {"required": False, "default": "ingress"}}
    echoed = schema.keys
    filters = ("metering_label_id",)

"""Taps, which copy the traffic of ports to another port."""

from stoker.resources.neutron.plugin import PluginType
from stoker.resources.states import States
from stoker.sandbox.schemas import taps

_UNNAMED = {"name": {"default": "", "description": "Its name."}, "description": {"default": ""}}
_STATES = States(
    moving=("DOWN", "PENDING_CREATE", "PENDING_UPDATE"),
    failed=("ERROR",),
    deleting=("status", "PENDING_DELETE"),
    undeleted=("ERROR",),
)


class TapService(PluginType):
    """A port that gets copies of other ports' traffic."""

    name = "OS::Neutron::TaaS::TapService"
    schema = taps.TAP_SERVICES
    renamed = {"port": "port_id"}
    amended = _UNNAMED
    states = _STATES
    generated = True


class TapFlow(PluginType):
    """Copies a port's traffic to a tap service."""

    name = "OS::Neutron::TaaS::TapFlow"
    schema = taps.TAP_FLOWS
    renamed = {"port": "source_port", "tap_service": "tap_service_id"}
    amended = {**_UNNAMED, "direction": {"required": False, "default": "BOTH"}}
    states = _STATES
    generated = True

"""Gateways between Neutron's networks and the VLANs of physical switches."""

from typing import Any

from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Properties
from stoker.resources.documents import contains
from stoker.resources.neutron.plugin import PluginType
from stoker.resources.schema import Update
from stoker.sandbox.schemas import l2_gateways


class L2Gateway(PluginType):
    """Interfaces of physical switches. It is replaced to add or remove a switch."""

    name = "OS::Neutron::L2Gateway"
    schema = l2_gateways.L2_GATEWAYS
    amended = {"name": {"required": True, "description": "Its name."}}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return contains(live, asked)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "devices" and not (is_known(wanted[name]) and _fixed(wanted[name]) == _fixed(copy.properties[name])):
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)


class L2GatewayConnection(PluginType):
    """Bridges a network to an L2 gateway."""

    name = "OS::Neutron::L2GatewayConnection"
    schema = l2_gateways.L2_CONNECTIONS
    filters = ()
    loss = Disruption.RESTART


def _fixed(devices: Any) -> object:
    """What no update can change."""
    return {device["device_name"] for device in devices}, l2_gateways.have_vlans(devices)

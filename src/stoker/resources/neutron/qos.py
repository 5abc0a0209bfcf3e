"""OS::Neutron::QoSPolicy and its rules."""

from collections.abc import Iterable, Sequence

from stoker.cloud import NETWORKS, PORTS, Collection
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import NAME, SHOW, between, changeable, one_of
from stoker.resources.neutron import base, obstacles
from stoker.resources.rest import RestType
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Property, Shape

_POLICIES = Collection("network", "/qos/policies", "policy", "policies", called="QoS policy")
_RULE = {
    "policy": Property(Shape.STRING, "Its policy.", required=True, refers="neutron.qos_policy"),
    "tenant_id": Property(Shape.STRING, "It has no effect: a rule belongs to its policy's project."),
}
_MARKS = (0, *range(8, 41, 2), 46, 48, 56)


def _rules(kind: str) -> Collection:
    return Collection("network", f"{_POLICIES.path}/{{policy}}/{kind}_rules", f"{kind}_rule", f"{kind}_rules")


def _rate(description: str) -> Property:
    return changeable(Shape.INTEGER, description, required=True, constraints=between(0))


def _direction(*more: str) -> Property:
    choices = one_of(*more, "egress", "ingress")
    return changeable(Shape.STRING, "Which way, as a server sees it.", default="egress", constraints=choices)


class QoSPolicy(base.NeutronType):
    """A set of rules for the quality of service of ports and networks."""

    name = "OS::Neutron::QoSPolicy"
    collection = _POLICIES
    extension = "qos"
    lookup = "neutron.qos_policy"
    admin = True
    properties = {"name": NAME, "description": base.DESCRIPTION, "shared": base.SHARED, "tenant_id": base.TENANT_ID}
    attributes = {"rules": Attribute("Its rules.", live=True), "show": SHOW}
    cleared = {"description": ""}
    parts = {"rules": "QoS rule"}
    generated = True

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        networks = await obstacles.foreign_users(context, NETWORKS, "qos_policy_id")
        ports = [it for it in await context.cloud.having(PORTS, "qos_policy_id", context.id) if it.get("qos_policy_id")]
        return [*networks, *obstacles.of_strangers(context, obstacles.of_ports(ports))]


class _Rule(RestType):
    extension = "qos"
    admin = True
    unsent = {"tenant_id"}
    unique = ("policy", "direction")
    generated = True


class QoSBandwidthLimitRule(_Rule):
    """Caps the bandwidth of each port under a policy."""

    name = "OS::Neutron::QoSBandwidthLimitRule"
    collection = _rules("bandwidth_limit")
    properties = {
        **_RULE,
        "max_kbps": _rate("The cap, in kilobits a second."),
        "max_burst_kbps": changeable(Shape.INTEGER, "The burst, in kilobits.", default=0, constraints=between(0)),
        "direction": _direction(),
    }


class QoSDscpMarkingRule(_Rule):
    """Marks the packets that leave each port under a policy."""

    name = "OS::Neutron::QoSDscpMarkingRule"
    collection = _rules("dscp_marking")
    properties = {
        **_RULE,
        "dscp_mark": changeable(Shape.INTEGER, "The mark.", required=True, constraints=one_of(*_MARKS)),
    }


class QoSMinimumBandwidthRule(_Rule):
    """Assures each port under a policy of some bandwidth."""

    name = "OS::Neutron::QoSMinimumBandwidthRule"
    collection = _rules("minimum_bandwidth")
    extension = "qos-bw-minimum-ingress"
    properties = {**_RULE, "min_kbps": _rate("The least, in kilobits a second."), "direction": _direction()}


class QoSMinimumPacketRateRule(_Rule):
    """Assures each port under a policy of some rate of packets."""

    name = "OS::Neutron::QoSMinimumPacketRateRule"
    collection = _rules("minimum_packet_rate")
    extension = "qos-pps-minimum"
    properties = {**_RULE, "min_kpps": _rate("The least, in thousands a second."), "direction": _direction("any")}

    def claims(self, properties: Properties) -> Iterable[str]:
        """A rule for any direction leaves no room for another."""
        directions = ("ingress", "egress") if properties.get("direction") == "any" else [properties.get("direction")]
        return [it for direction in directions for it in RestType.claims(self, {**properties, "direction": direction})]

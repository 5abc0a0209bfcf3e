"""AWS::EC2::SecurityGroup."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from stoker.model.values import Value, conceal, is_known
from stoker.resources.base import Properties
from stoker.resources.coercion import coerce
from stoker.resources.declaring import SHOW, changeable, is_set
from stoker.resources.ec2.lists import joined
from stoker.resources.ec2.translated import Translated
from stoker.resources.neutron import rules, security_group
from stoker.resources.schema import Flaw, Property, Shape, Widening
from stoker.template.partial import unknown_from

_SOURCES = ("SourceSecurityGroupId", "SourceSecurityGroupName")
_ANY_ADDRESS = replace(rules.ANY_ADDRESS, unless=lambda rule: any(map(rule.get, ("CidrIp", *_SOURCES))))
_ANY_PROTOCOL = Widening("allow every protocol", "Give a protocol, or -1 for any.")
_ANY_PORT = Widening(
    "allow every port", "Give a port, or -1 for any.", unless=lambda rule: rule.get("IpProtocol") == "-1"
)
_SOURCE = Property(Shape.STRING, "The group at the other end.", refers="neutron.security_group", if_empty=_ANY_ADDRESS)
_RULE = Property(
    Shape.MAP,
    fields={
        "IpProtocol": Property(Shape.STRING, "The protocol, by name or number; -1 is any.", if_empty=_ANY_PROTOCOL),
        "FromPort": Property(Shape.STRING, "The lowest port, or the ICMP type; -1 is any.", if_empty=_ANY_PORT),
        "ToPort": Property(Shape.STRING, "The highest port, or the ICMP code; -1 is any.", if_empty=_ANY_PORT),
        "CidrIp": Property(Shape.STRING, "The IPv4 addresses at the other end.", if_empty=_ANY_ADDRESS),
        "SourceSecurityGroupId": _SOURCE,
        "SourceSecurityGroupName": _SOURCE,
    },
    if_empty=rules.EMPTY_RULE,
)
_DIRECTIONS = {"SecurityGroupIngress": "ingress", "SecurityGroupEgress": "egress"}
_FIELDS = {
    "IpProtocol": "protocol",
    "FromPort": "port_range_min",
    "ToPort": "port_range_max",
    "CidrIp": "remote_ip_prefix",
}


class SecurityGroup(Translated):
    """A set of rules for the IPv4 traffic of instances."""

    name = "AWS::EC2::SecurityGroup"
    native = security_group.SecurityGroup()
    properties = {
        "GroupDescription": Property(Shape.STRING, "What it is for.", required=True),
        "SecurityGroupIngress": changeable(Shape.LIST, "The traffic to let in.", item=_RULE),
        "SecurityGroupEgress": changeable(
            Shape.LIST,
            "The traffic to let out; else all may leave.",
            item=_RULE,
            if_empty=replace(rules.ALL_EGRESS, restricted=bool, item_restricts=bool),
        ),
        "VpcId": Property(Shape.STRING, "Taken, as in Heat, and without effect."),
    }
    attributes = {"show": SHOW}
    becomes = {"GroupDescription": "description", **dict.fromkeys(_DIRECTIONS, "rules")}

    def convert(self, properties: Properties) -> Properties:
        return {"rules": joined(properties, **{name: partial(_rule, way) for name, way in _DIRECTIONS.items()})}

    def validate(self, properties: Properties) -> Iterator[Flaw]:
        for (name, index), rule in _listed(properties):
            declared = {key: rules.RULE[field] for key, field in _FIELDS.items()}
            # Any of them may be secret, and a flaw would quote it.
            for flaw in coerce(declared, {key: conceal(it) for key, it in _settings(rule).items()})[1]:
                yield Flaw((name, index, *flaw.at), f"in {name}.{index}, {flaw.message}", flaw.hint)

    def unsupported(self, properties: Properties) -> Iterator[Flaw]:
        for (name, index), rule in _listed(properties):
            if is_set(rule, "CidrIp") and any(is_set(rule, key) for key in _SOURCES):
                message = f"{name}.{index} has both a CidrIp and a source group, which Neutron does not support"
                yield Flaw((name, index), message, "Make two rules of it.")


def _listed(properties: Properties) -> Iterator[tuple[tuple[str, int], Properties]]:
    for name in _DIRECTIONS:
        listed = properties.get(name)
        for index, rule in enumerate(listed if isinstance(listed, list) else ()):
            if isinstance(rule, dict):
                yield (name, index), rule


def _settings(rule: Properties) -> dict[str, Value]:
    """Those that narrow it."""
    return {
        key: rule[key].lower() for key in _FIELDS if is_known(rule.get(key)) and rule.get(key, "") not in ("", "-1")
    }


def _rule(direction: str, rule: Properties) -> Value:
    if unknown := unknown_from(used=rule):
        return unknown
    settings, _ = coerce(rules.RULE, {_FIELDS[key]: value for key, value in _settings(rule).items()})
    group = next((rule[key] for key in _SOURCES if key in rule), None)
    remote = (
        {"remote_mode": "remote_group_id", "remote_group_id": group} if group else {"remote_mode": "remote_ip_prefix"}
    )
    return {**settings, **remote, "direction": direction}

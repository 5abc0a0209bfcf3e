"""What a security group rule is, whether a group lists it or it is a resource of its own."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SECURITY_GROUP_RULES, Cloud, Document
from stoker.resources.neutron.base import CIDR
from stoker.resources.neutron.matching import canonical
from stoker.resources.schema import Property, Shape, Widening
from stoker.template.constraints import AllowedValues, Constraint, Range

_NUMBERS = {
    "ah": 51,
    "dccp": 33,
    "egp": 8,
    "esp": 50,
    "gre": 47,
    "icmp": 1,
    "icmpv6": 58,
    "igmp": 2,
    "ipv6-encap": 41,
    "ipv6-frag": 44,
    "ipv6-icmp": 58,
    "ipv6-nonxt": 59,
    "ipv6-opts": 60,
    "ipv6-route": 43,
    "ospf": 89,
    "pgm": 113,
    "rsvp": 46,
    "sctp": 132,
    "tcp": 6,
    "udp": 17,
    "udplite": 136,
    "vrrp": 112,
}
_PROTOCOLS = frozenset({*_NUMBERS, *map(str, range(256))})
_PORT = (Range(0, 65535),)


class _Protocol(Constraint, frozen=True):
    def violation(self, value: Any) -> str | None:
        return None if value in _PROTOCOLS else f"must be a number from 0 to 255, or one of: {', '.join(_NUMBERS)}"


ANY_ADDRESS = Widening("open the rule to every address", "Name the other end, or give 0.0.0.0/0 as its addresses.")
EMPTY_RULE = Widening("allow all traffic", "Remove that item, or say which traffic it allows.")
ALL_EGRESS = Widening(
    "let all traffic leave", "Give the egress rules. To let all traffic leave, give a rule for 0.0.0.0/0."
)

RULE = {
    "direction": Property(
        Shape.STRING,
        "Which way the traffic goes.",
        default="ingress",
        constraints=(AllowedValues(("ingress", "egress")),),
        if_empty=Widening("make it an ingress rule", "Give ingress or egress."),
    ),
    "ethertype": Property(
        Shape.STRING, "The version of IP.", default="IPv4", constraints=(AllowedValues(("IPv4", "IPv6")),)
    ),
    "protocol": Property(Shape.STRING, "The protocol, by name or number.", constraints=(_Protocol(),)),
    "port_range_min": Property(Shape.INTEGER, "The lowest port, or the ICMP type.", constraints=_PORT),
    "port_range_max": Property(Shape.INTEGER, "The highest port, or the ICMP code.", constraints=_PORT),
    "remote_ip_prefix": Property(
        Shape.STRING,
        "The addresses at the other end.",
        constraints=CIDR,
        if_empty=replace(ANY_ADDRESS, unless=lambda rule: rule.get("remote_group")),
    ),
    "description": Property(Shape.STRING, "What it is for."),
}


def signature(rule: Document) -> str:
    """Equal for rules that Neutron takes for the same, of which a group can hold only one."""
    protocol = str(rule.get("protocol") or "")
    protocol = str(_NUMBERS.get(protocol, protocol))
    if (protocol, rule["ethertype"]) == ("1", "IPv6"):
        protocol = "58"
    ports = (rule.get("port_range_min"), rule.get("port_range_max"))
    prefix = canonical("remote_ip_prefix", rule.get("remote_ip_prefix"))
    parts = (
        rule["direction"],
        rule["ethertype"],
        protocol,
        *((None, None) if ports == (1, 65535) else ports),
        None if prefix in ("0.0.0.0/0", "::/0") else prefix,
        rule.get("remote_group_id") or rule.get("remote_address_group_id"),
    )
    return ",".join("" if part is None else str(part) for part in parts)


def listed_rules(rules: Sequence[Document], group: str | None) -> list[Document]:
    """The `rules` of a group in Neutron's words, each once."""
    found: dict[str, Document] = {}
    for given in rules:
        rule = dict(given)
        if rule.pop("remote_mode") == "remote_group_id":
            rule.pop("remote_ip_prefix", None)
            rule.setdefault("remote_group_id", group)
        else:
            rule.pop("remote_group_id", None)
        found.setdefault(signature(rule), rule)
    return list(found.values())


async def add_rules(cloud: Cloud, group: str, rules: Sequence[Document]) -> list[Document]:
    if not rules:
        return []
    of = SECURITY_GROUP_RULES
    body = {of.plural: [{**rule, "security_group_id": group} for rule in rules]}
    return list((await cloud.post(of.service, of.path, body))[of.plural])

"""Security groups and their rules."""

from dataclasses import replace
from ipaddress import ip_network
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, boolean, cidr, integer, nullable, one_of
from stoker.sandbox.services.network.collection import NAME, Collection, invalid, touch
from stoker.sandbox.store import Doc, public

PROTOCOLS = {
    "ah": 51,
    "dccp": 33,
    "egp": 8,
    "esp": 50,
    "gre": 47,
    "hopopt": 0,
    "icmp": 1,
    "icmpv6": 58,
    "igmp": 2,
    "ip": 0,
    "ipip": 4,
    "ipv6-encap": 41,
    "ipv6-frag": 44,
    "ipv6-icmp": 58,
    "ipv6-nonxt": 59,
    "ipv6-opts": 60,
    "ospf": 89,
    "ipv6-route": 43,
    "pgm": 113,
    "rsvp": 46,
    "sctp": 132,
    "tcp": 6,
    "udp": 17,
    "udplite": 136,
    "vrrp": 112,
}
WITH_PORTS = {PROTOCOLS[name] for name in ("tcp", "udp", "udplite", "sctp", "dccp")}
WITH_TYPES = {PROTOCOLS["icmp"], PROTOCOLS["ipv6-icmp"]}
REMOTES = ("remote_ip_prefix", "remote_group_id", "remote_address_group_id")


def _protocol(value: Any) -> str:
    word = str(value).lower()
    if word not in PROTOCOLS and not (word.isdecimal() and int(word) <= 255):
        raise ValueError(f"'{value}' is neither a known protocol nor a number from 0 to 255")
    return word


def _ethertype(value: Any) -> Any:
    return one_of("IPv4", "IPv6")(str(value).lower().replace("ip", "IP"))


def _prefix(value: Any) -> str:
    """Host bits are kept, and a bare address gets its length."""
    whole = cidr(value)
    return str(value) if "/" in value else whole


GROUP_FIELDS = {"name": NAME, "stateful": Field(boolean, True)}
RULE_FIELDS = {
    "security_group_id": Field(UUID, required=True),
    "direction": Field(one_of("ingress", "egress"), required=True),
    "ethertype": Field(_ethertype, "IPv4"),
    "protocol": Field(nullable(_protocol), None),
    "port_range_min": Field(nullable(integer(0, 65535)), None),
    "port_range_max": Field(nullable(integer(0, 65535)), None),
    "remote_ip_prefix": Field(nullable(_prefix), None),
    "remote_group_id": Field(nullable(UUID), None),
    "remote_address_group_id": Field(nullable(UUID), None),
    "description": Field(TEXT, ""),
}


def _rules_of(call: Call, group: Doc) -> list[Doc]:
    return list(call.store.find("security_group_rule", "security_group_id", group["id"]))


def default_group(call: Call) -> Doc:
    """Each project's is made when it is first needed."""
    if group := call.store.first("security_group", "_keys", f"default {call.project}"):
        return group
    given = {"name": "default", "description": "Default security group"}
    return SECURITY_GROUPS.create(call, given, within_quota=False, _keys=[f"default {call.project}"], _implicit=True)


class SecurityGroups(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {**public(doc), "security_group_rules": [public(rule) for rule in _rules_of(call, doc)]}

    def creating(self, call: Call, doc: Doc) -> None:
        is_default = "_implicit" in doc
        if doc["name"].lower() == "default" and not is_default:
            raise Refusal(409, "The default security group already exists.", "SecurityGroupDefaultAlreadyExists")
        call.store.save(doc)
        rules: list[Doc] = [{"direction": "egress"}]
        if is_default:
            rules.append({"direction": "ingress", "remote_group_id": doc["id"]})
        for rule in rules:
            for ethertype in ("IPv4", "IPv6"):
                given = {"security_group_id": doc["id"], "ethertype": ethertype, **rule}
                RULES.create(replace(call, project=doc["_project"]), given, description=None, _implicit=is_default)
        doc["revision_number"] = 1

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if doc["name"] != old["name"] and "default" in (doc["name"].lower(), old["name"]):
            raise Refusal(409, "The name 'default' cannot be given or taken.", "SecurityGroupCannotUpdateDefault")
        if doc["stateful"] != old["stateful"]:
            _check_unused(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        _check_unused(call, doc)
        if "_implicit" in doc and not call.is_admin:
            raise Refusal(409, "The default security group cannot be removed.", "SecurityGroupCannotRemoveDefault")
        for field in ("security_group_id", "remote_group_id"):
            for rule in call.store.find("security_group_rule", field, doc["id"]):
                call.store.remove(rule["id"])

    def _list(self, call: Call) -> Doc:
        default_group(call)
        return super()._list(call)


def _check_unused(call: Call, group: Doc) -> None:
    if call.store.first("port", "security_groups", group["id"]):
        raise Refusal(409, f"Security group {group['id']} is in use.", "SecurityGroupInUse")


class Rules(Collection):
    def creating(self, call: Call, doc: Doc) -> None:
        if doc["ethertype"] == "IPv6" and doc["protocol"] in ("icmp", "icmpv6", "1"):
            doc["protocol"] = "58" if doc["protocol"] == "1" else "ipv6-icmp"
        _check_remote(doc)
        _check_ports(doc, _protocol_number(doc))
        doc["normalized_cidr"] = doc["remote_ip_prefix"] and cidr(doc["remote_ip_prefix"])
        if (doc["port_range_min"], doc["port_range_max"]) == (1, 65535):
            doc["port_range_min"] = doc["port_range_max"] = None
        doc["_keys"] = [rule_key(doc)]
        if twin := call.store.first("security_group_rule", "_keys", doc["_keys"][0]):
            message = f"Security group rule already exists. Rule id is {twin['id']}."
            raise Refusal(409, message, "SecurityGroupRuleExists")
        touch(call, call.store[doc["security_group_id"]])

    def update(self, call: Call, doc: Doc, given: Doc) -> Doc:
        raise Refusal(400, "A security group rule cannot be updated.")

    def deleting(self, call: Call, doc: Doc) -> None:
        touch(call, call.store[doc["security_group_id"]])


def _protocol_number(rule: Doc) -> int | None:
    protocol = rule["protocol"] and PROTOCOLS.get(rule["protocol"], rule["protocol"])
    return int(str(protocol)) if str(protocol).isdecimal() else None


def rule_key(rule: Doc) -> str:
    """Equal for the rules that Neutron takes as duplicates."""
    prefix = None if rule["remote_ip_prefix"] in ("0.0.0.0/0", "::/0") else rule["remote_ip_prefix"]
    same = ("security_group_id", "direction", "ethertype", "port_range_min", "port_range_max", *REMOTES[1:])
    return repr([_protocol_number(rule), prefix, *(rule[name] for name in same)])


def _check_remote(rule: Doc) -> None:
    if sum(rule[name] is not None for name in REMOTES) > 1:
        raise Refusal(400, f"A rule can have only one of {', '.join(REMOTES)}.", "SecurityGroupMultipleRemoteEntites")
    if rule["remote_ip_prefix"] and f"IPv{ip_network(rule['remote_ip_prefix'], False).version}" != rule["ethertype"]:
        raise invalid(f"{rule['remote_ip_prefix']} conflicts with ethertype {rule['ethertype']}")
    if rule["ethertype"] == "IPv4" and (rule["protocol"] or "").startswith(("ipv6-", "icmpv6")):
        raise invalid(f"protocol {rule['protocol']} conflicts with ethertype IPv4")


def _check_ports(rule: Doc, protocol: int | None) -> None:
    low, high = rule["port_range_min"], rule["port_range_max"]
    if low is None and high is None:
        return
    if protocol in WITH_PORTS:
        if not low or not high or low > high:
            raise invalid("a port range needs both ends, from 1 up, and the lower one first")
    elif protocol in WITH_TYPES:
        if low is None or max(low, high or 0) > 255:
            raise invalid("an ICMP rule needs a type before a code, each from 0 to 255")
    else:
        raise invalid("a port range needs a protocol that has ports")


SECURITY_GROUPS = SecurityGroups("security_group", "/security-groups", GROUP_FIELDS, {"shared": False})
RULES = Rules("security_group_rule", "/security-group-rules", RULE_FIELDS, {"normalized_cidr": None})

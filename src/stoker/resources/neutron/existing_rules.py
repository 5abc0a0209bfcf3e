"""The rules of security groups that exist already, as a template has them."""

from collections.abc import Iterator, Mapping, Set

from stoker.cloud import Document
from stoker.resources.neutron.rules import signature

_OPEN_EGRESS = {signature({"direction": "egress", "ethertype": version}) for version in ("IPv4", "IPv6")}


def to_list(group: Document, groups: Mapping[str, Document], in_stacks: Set[str]) -> list[Document]:
    """The group's `rules`. The two that let all traffic leave go without saying."""
    rules = [it for it in _expressible(group) if it["id"] not in in_stacks and not stands_apart(it, groups)]
    if {signature(it) for it in rules if it["direction"] == "egress"} == _OPEN_EGRESS:
        rules = [it for it in rules if it["direction"] != "egress"]
    return [_listed(it) for it in sorted(rules, key=lambda it: (it["direction"] == "egress", signature(it)))]


def stands_apart(rule: Document, groups: Mapping[str, Document]) -> bool:
    """Whether it must be a resource of its own, since two groups that name each other cannot both be made first.

    Such a resource cannot be for any protocol, and cannot take the place of a group's open egress.
    """
    own, remote = rule["security_group_id"], rule["remote_group_id"]
    if remote in (None, own) or not rule["protocol"] or rule["direction"] == "egress":
        return False
    reached, newest = {remote}, {remote}
    while newest and own not in reached:
        newest = {it for group in newest for it in remote_groups(groups.get(group, {}))} - reached
        reached |= newest
    return own in reached


def remote_groups(group: Document) -> set[str]:
    return {it["remote_group_id"] for it in group.get("security_group_rules", ()) if it["remote_group_id"]}


def omissions(group: Document) -> Iterator[str]:
    rules = _expressible(group)
    if len(rules) < len(group["security_group_rules"]):
        yield "a template has no rules for address groups, so a heal or a change of the rules would delete those"
    if all(it["direction"] != "egress" for it in rules):
        yield "a template cannot forbid all egress, so a replacement or a change of the rules would let all leave"


def _expressible(group: Document) -> list[Document]:
    return [it for it in group["security_group_rules"] if not it.get("remote_address_group_id")]


def _listed(rule: Document) -> Document:
    if not (remote := rule["remote_group_id"]):
        return rule
    other = None if remote == rule["security_group_id"] else remote
    return {**rule, "remote_mode": "remote_group_id", "remote_group_id": other}

"""OS::Neutron::SecurityGroup."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import PORTS, SECURITY_GROUP_RULES, SECURITY_GROUPS, Cloud, Document, NotFound
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.model.waiting import all_of
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, changeable
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base, existing_rules, obstacles
from stoker.resources.neutron.rules import ALL_EGRESS, ANY_ADDRESS, EMPTY_RULE, RULE, add_rules, listed_rules, signature
from stoker.resources.parts import list_parts, part_of
from stoker.resources.roles import Obstacle, Part
from stoker.resources.schema import Flaw, Property, Shape
from stoker.resources.tokens import has_token
from stoker.template.constraints import AllowedValues


def _has_an_end(rule: Properties) -> bool:
    """Without a `remote_group_id`, the other end of a rule in that mode is the group itself."""
    return bool(rule.get("remote_ip_prefix") or rule["remote_mode"] != "remote_ip_prefix")


def _may_be_egress(rule: Any) -> bool:
    return not isinstance(rule, dict) or rule.get("direction", "ingress") != "ingress"


def _limits_egress(rules: Sequence[Document] | None) -> bool:
    return any(rule["direction"] == "egress" for rule in rules or ())


_LISTED_RULE = {
    **RULE,
    "remote_mode": Property(
        Shape.STRING,
        "Which of the two remote settings counts.",
        default="remote_ip_prefix",
        constraints=(AllowedValues(("remote_ip_prefix", "remote_group_id")),),
        if_empty=replace(ANY_ADDRESS, unless=_has_an_end),
    ),
    "remote_group_id": Property(
        Shape.STRING,
        "The group at the other end; by default this one.",
        refers="neutron.security_group",
        if_empty=replace(ANY_ADDRESS, unless=_has_an_end),
        if_ignored=replace(
            ANY_ADDRESS,
            hint="Add 'remote_mode: remote_group_id' to the rule, so that it admits only that group.",
            unless=_has_an_end,
        ),
    ),
}
_OPEN_EGRESS = [{"direction": "egress", "ethertype": version} for version in ("IPv4", "IPv6")]


class SecurityGroup(base.NeutronType):
    """A set of rules for the traffic of ports."""

    name = "OS::Neutron::SecurityGroup"
    collection = SECURITY_GROUPS
    extension = "security-group"
    lookup = "neutron.security_group"
    properties = {
        "name": NAME,
        "description": base.DESCRIPTION,
        "rules": changeable(
            Shape.LIST,
            "The traffic to allow. All may leave, unless there is an egress rule.",
            default=[],
            item=Property(Shape.MAP, fields=_LISTED_RULE, if_empty=EMPTY_RULE),
            if_empty=replace(ALL_EGRESS, restricted=_limits_egress, item_restricts=_may_be_egress),
        ),
        "stateful": changeable(Shape.BOOLEAN, "Whether replies are let through."),
    }
    attributes = {"show": SHOW}
    unsent = {"rules"}
    cleared = {"description": "", "stateful": True}
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if properties.get("name") == "default":
            yield Flaw(("name",), "a security group cannot be named 'default'", "Every project has one of that name.")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name == "rules" and is_known(wanted[name]):
            new, old = (listed_rules(each.get(name, ()), copy.id) for each in (wanted, copy.properties))
            return set(map(_identity, new)) == set(map(_identity, old))
        return super().same(name, wanted, copy)

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        rules = listed_rules(properties["rules"], None) if is_known(properties["rules"]) else []
        return {"security_group": 1, "security_group_rule": len(set(map(signature, _with_egress(rules))))}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        """A group that lists no rules leaves them to others."""
        drift = super().drift(context, live)
        if listed := listed_rules(context.copy.properties["rules"], context.id):
            present = live["security_group_rules"]
            absent, added = _absent(listed, present), _unwanted(context, _with_egress(listed), present)
            if absent or added:  # The rules that are as declared stand as they were written, so only the others differ.
                declared = context.copy.properties["rules"]
                kept = [it for it in declared if not _absent(listed_rules([it], context.id), present)]
                drift["rules"] = [*kept, *({key: rule[key] for key in _LISTED_RULE if rule.get(key)} for rule in added)]
        return drift

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "rules" not in changed:
            return live
        listed, present = listed_rules(wanted["rules"], context.id), live["security_group_rules"]
        rules = _with_egress(listed)
        if not context.copy.ready:
            await _note_presets(context, rules, present)
        doomed = _unwanted(context, rules, present)
        kept = _without(present, doomed)
        # A new group has the egress rules that its cloud wants it to have.
        absent = _absent(rules if context.copy.ready else listed, kept)
        # New rules come first, so that traffic flows throughout, but for those that Neutron would call duplicates.
        coming = set(map(signature, absent))
        in_the_way = [rule for rule in doomed if signature(rule) in coming]
        await _delete(context, in_the_way)
        made = await add_rules(context.cloud, context.id, absent)
        await _delete(context, _without(doomed, in_the_way))
        return {**live, "security_group_rules": [*kept, *made]}

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        if not (context.copy.id and "stateful" in changed):
            return ()
        is_switched = (await self.read(context)).get("stateful", True) != wanted.get("stateful", True)
        return await _users(context) if is_switched else ()

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return obstacles.of_strangers(context, await _users(context))

    async def find_parts(self, context: Context) -> Sequence[Part]:
        """The rules that others have added to it, and those of other groups that name it as their remote group."""
        copy, fields = context.copy, ("security_group_id", "remote_group_id")
        own, remote = await all_of(list_parts(context, SECURITY_GROUP_RULES, field) for field in fields)
        added = [rule for rule in own if _is_resource(context, rule)]
        if copy.ready and not copy.error:  # Otherwise it may have rules from an update that never finished.
            unlisted = _unwanted(context, listed_rules(copy.properties["rules"], context.id), own)
            added += [rule for rule in unlisted if rule["direction"] == "ingress"]
        others = (rule for rule in remote if rule["security_group_id"] != context.id)
        return [
            *(part_of("rule", rule) for rule in added),
            *(part_of("rule", rule, within="" if has_token(rule) else rule["security_group_id"]) for rule in others),
        ]

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        attributes = await super().adopt(context, notes)
        group = attributes["show"]
        born = [rule for rule in group["security_group_rules"] if rule["created_at"] <= group["created_at"]]
        await _note_presets(context, listed_rules(context.copy.properties["rules"], context.id), born)
        return attributes

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        if live["name"] == "default" or not (found := await super().describe(project, live)):
            return None
        groups = await project.visible(SECURITY_GROUPS)
        listed = (it["id"] for it in live["security_group_rules"] if not existing_rules.stands_apart(it, groups))
        defaults = await project.having(SECURITY_GROUPS, "name", "default")  # They are never resources.
        naming = (it["id"] for it in defaults if live["id"] in existing_rules.remote_groups(it))
        return replace(
            found.amended(rules=existing_rules.to_list(live, groups, project.in_stacks)).used_by(*naming),
            contains=dict.fromkeys(listed, ()),
            omissions=tuple(existing_rules.omissions(live)),
        )


async def _users(context: Context) -> list[Obstacle]:
    ports = await context.cloud.list(PORTS.service, PORTS.path, PORTS.plural, params={"security_groups": context.id})
    return obstacles.of_ports(port for port in ports if context.id in port["security_groups"])


def _with_egress(rules: list[Document]) -> list[Document]:
    return rules if _limits_egress(rules) else [*rules, *_OPEN_EGRESS]


def _identity(rule: Document) -> tuple[str, str]:
    return signature(rule), rule.get("description") or ""


def _is_resource(context: Context, rule: Document) -> bool:
    return has_token(rule) or context.peer(rule["id"]) is not None


def _without(rules: Sequence[Document], others: Sequence[Document]) -> list[Document]:
    ids = {rule["id"] for rule in others}
    return [rule for rule in rules if rule["id"] not in ids]


def _absent(rules: Sequence[Document], present: Sequence[Document]) -> list[Document]:
    signatures = set(map(signature, present))
    return [rule for rule in rules if signature(rule) not in signatures]


def _unwanted(context: Context, rules: Sequence[Document], present: Sequence[Document]) -> list[Document]:
    descriptions, presets = dict(map(_identity, rules)), set(context.copy.data.get("presets", ()))

    def stays(rule: Document) -> bool:
        key, description = _identity(rule)
        if _is_resource(context, rule):
            return True
        if key in descriptions:
            return descriptions[key] == description or (rule["direction"] == "egress" and not descriptions[key])
        return rule["id"] in presets

    return [rule for rule in present if not stays(rule)]


async def _note_presets(context: Context, rules: Sequence[Document], present: Sequence[Document]) -> None:
    """A cloud may give every new group ingress rules of its own. They stay, and are no drift."""
    if presets := [rule["id"] for rule in _absent(present, rules) if rule["direction"] == "ingress"]:
        await context.remember(presets=presets)


async def _delete(context: Context, rules: Sequence[Document]) -> None:
    for rule in rules:
        with suppress(NotFound):
            await context.cloud.delete("network", SECURITY_GROUP_RULES.url(rule["id"]))

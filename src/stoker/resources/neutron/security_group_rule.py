"""OS::Neutron::SecurityGroupRule."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SECURITY_GROUP_RULES, SECURITY_GROUPS, Conflict, Document
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import SHOW, claim, exclusive
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron import base
from stoker.resources.neutron.existing_rules import stands_apart
from stoker.resources.neutron.rules import ANY_ADDRESS, RULE, add_rules, listed_rules, signature
from stoker.resources.schema import Flaw, Property, Shape

_ICMP = ("icmp", "icmpv6", "ipv6-icmp", "1", "58")
_RESPELLED = ("protocol", "port_range_min", "port_range_max", "remote_ip_prefix")


class SecurityGroupRule(base.NeutronType):
    """One rule, added to a security group."""

    name = "OS::Neutron::SecurityGroupRule"
    collection = SECURITY_GROUP_RULES
    extension = "security-group"
    properties = {
        "security_group": Property(Shape.STRING, "Its group.", required=True, refers="neutron.security_group"),
        **RULE,
        "protocol": replace(RULE["protocol"], default="tcp"),
        "remote_group": Property(
            Shape.STRING,
            "The group at the other end.",
            refers="neutron.security_group",
            if_empty=replace(ANY_ADDRESS, unless=lambda rule: rule.get("remote_ip_prefix")),
        ),
    }
    attributes = {"show": SHOW}
    renamed = {"security_group": "security_group_id", "remote_group": "remote_group_id"}
    generated = True
    part_of = "security_group"

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        yield from exclusive(properties, "remote_ip_prefix", "remote_group")
        low, high, protocol = (properties.get(name) for name in ("port_range_min", "port_range_max", "protocol"))
        if (
            isinstance(low, int)
            and isinstance(high, int)
            and low > high
            and is_known(protocol)
            and protocol not in _ICMP
        ):
            yield Flaw(("port_range_min",), "'port_range_min' must not be above 'port_range_max'")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name in _RESPELLED and self.claims(wanted) == self.claims(copy.properties):
            return True
        return super().same(name, wanted, copy)

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return field in _RESPELLED or super().holds(field, asked, live)

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        alike = signature(live) == signature(self.fields(copy.properties, ""))
        return [*super().misfits(copy, live)] or ([] if alike else ["the traffic that it allows"])

    def claims(self, properties: Properties) -> list[str]:
        rule = {name: value for name, value in properties.items() if name != "description"}
        if not rule or not is_known(rule):
            return []
        return claim("rule", rule["security_group"], signature(self.fields(rule, "")))

    async def delete(self, context: Context) -> None:
        """If the rule has moved into its group's own list, the group found it there already, and must not lose it."""
        await super().delete(context)
        properties = context.copy.properties
        group = context.peer(properties["security_group"])
        if context.copy.id and group and group.id and context.is_kept(group.id):
            own = signature(self.fields(properties, ""))
            heirs = [
                rule for rule in listed_rules(group.properties.get("rules", ()), group.id) if signature(rule) == own
            ]
            with suppress(Conflict):
                await add_rules(context.cloud, group.id, heirs)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        groups = await project.visible(SECURITY_GROUPS)
        rules = (
            rule
            for group in await project.own(SECURITY_GROUPS)
            if group["name"] != "default"
            for rule in group["security_group_rules"]
        )
        found = [await self.describe(project, it) for it in rules if stands_apart(it, groups)]
        return [it for it in found if it]

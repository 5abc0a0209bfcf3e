"""OS::Neutron::SubnetPool and OS::Neutron::AddressScope."""

from collections.abc import Iterable, Sequence, Set
from ipaddress import collapse_addresses, ip_network
from itertools import combinations
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SUBNETS, Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import NAME, between, changeable, claim, one_of
from stoker.resources.neutron import base, obstacles
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Flaw, Property, Shape, Update
from stoker.resources.tokens import Carrier
from stoker.template.constraints import Length

_DEFAULT_LENGTHS = {4: (8, 32), 6: (64, 128)}
"""By IP version: the shortest prefix and the longest."""
_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")


def _number(description: str) -> Property:
    return changeable(Shape.INTEGER, description, constraints=between(0))


class SubnetPool(base.NeutronType):
    """Ranges of addresses, from which subnets take theirs."""

    name = "OS::Neutron::SubnetPool"
    collection = Collection("network", "/subnetpools", "subnetpool", "subnetpools", called="subnet pool")
    extension = "subnet_allocation"
    lookup = "neutron.subnetpool"
    properties = {
        "prefixes": changeable(
            Shape.LIST,
            "Its ranges, which can only grow.",
            required=True,
            constraints=(Length(min=1),),
            item=Property(Shape.STRING, constraints=base.CIDR),
        ),
        "name": NAME,
        "address_scope": changeable(Shape.STRING, "Its address scope.", refers="neutron.address_scope"),
        "min_prefixlen": _number("The shortest prefix that a subnet may take."),
        "default_prefixlen": _number("The prefix of a subnet that asks for none."),
        "max_prefixlen": _number("The longest prefix that a subnet may take."),
        "default_quota": _number("How many IPv4 addresses, or IPv6 /64 ranges, a project may take."),
        "is_default": changeable(Shape.BOOLEAN, "Whether it is the default pool of its IP version.", default=False),
        "shared": replace(base.SHARED, update=Update.REPLACE),
        "tenant_id": base.TENANT_ID,
        "tags": base.TAGS,
    }
    renamed = {"address_scope": "address_scope_id"}
    cleared = {"address_scope_id": None, "default_quota": 0}  # Neutron takes no null, and 0 means no quota.
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        given = [name for name in _LENGTHS if properties.get(name) and isinstance(properties[name], int)]
        for lower, higher in combinations(given, 2):
            if properties[lower] > properties[higher]:
                yield Flaw((lower,), f"'{lower}' must not be above '{higher}'")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name == "prefixes":
            return _merged(wanted[name]) == _merged(copy.properties[name])
        return super().same(name, wanted, copy)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "prefixes" and not self.holds(name, copy.properties[name], wanted[name]):
            return Update.REFUSE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def claims(self, properties: Properties) -> Iterable[str]:
        for span in _merged(properties.get("prefixes")):
            yield from claim("prefix", properties.get("address_scope"), str(span))
            if properties.get("is_default") is True:
                yield f"place as the default pool:IPv{span.version}"

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await obstacles.foreign_users(context, SUBNETS, "subnetpool_id")

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """Neutron works out the lengths that are left out only for a new pool."""
        fields = await super().changes(context, wanted, changed)
        if changed.isdisjoint(_LENGTHS):
            return fields
        least, most = _DEFAULT_LENGTHS[_merged(wanted["prefixes"])[0].version]
        least = wanted.get("min_prefixlen", least)
        defaults = {"min_prefixlen": least, "default_prefixlen": least, "max_prefixlen": most}
        return fields | {name: wanted.get(name, default) for name, default in defaults.items()}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        """A pool that was grown by hand cannot shrink again."""
        if field == "prefixes":
            return _merged(live) == _merged([*asked, *map(str, _merged(live))])
        return super().holds(field, asked, live)


class AddressScope(base.NeutronType):
    """A space in which the addresses of subnet pools do not overlap."""

    name = "OS::Neutron::AddressScope"
    collection = Collection("network", "/address-scopes", "address_scope", "address_scopes")
    extension = "address-scope"
    lookup = "neutron.address_scope"
    carrier = Carrier.NAME
    properties = {
        "name": NAME,
        "ip_version": Property(Shape.INTEGER, "4 or 6.", default=4, constraints=one_of(4, 6)),
        "shared": replace(base.SHARED, description="Whether every project may use it. That cannot be undone."),
        "tenant_id": replace(base.TENANT_ID, refers="keystone.project"),
    }
    generated = True

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "shared" and copy.properties[name]:
            return Update.REFUSE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def watched(self, properties: Properties) -> Iterable[str]:
        return ["name"]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await obstacles.foreign_users(context, SubnetPool.collection, "address_scope_id")


def _merged(prefixes: Value) -> Sequence[Any]:
    """The ranges as Neutron keeps them, or none at all if any is not known."""
    try:
        spans: list[Any] = [ip_network(str(prefix), strict=False) for prefix in prefixes]
        return list(collapse_addresses(spans))
    except (TypeError, ValueError):
        return []

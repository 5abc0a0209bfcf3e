"""Address scopes, subnet pools, and the ranges that subnets take from them."""

from ipaddress import collapse_addresses, ip_network
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, boolean, cidr, integer, list_of, nullable, one_of
from stoker.sandbox.services.network.collection import NAME, SHARED, Collection
from stoker.sandbox.store import Doc

PREFIX_LENGTH = Field(integer(0, 128))
FIELDS = {
    "name": NAME,
    "prefixes": Field(list_of(cidr), required=True),
    "default_prefixlen": PREFIX_LENGTH,
    "min_prefixlen": PREFIX_LENGTH,
    "max_prefixlen": PREFIX_LENGTH,
    "default_quota": Field(integer(), None),
    "address_scope_id": Field(nullable(UUID), None),
    "is_default": Field(boolean, False, admin=True),
    "shared": Field(boolean, False, admin=True, update=False),
}
SCOPE_FIELDS = {"name": NAME, "shared": SHARED, "ip_version": Field(one_of(4, 6), required=True, update=False)}


class SubnetPools(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        return super().show(call, doc) | {name: str(doc[name]) for name in doc if name.endswith("_prefixlen")}

    def creating(self, call: Call, doc: Doc) -> None:
        versions = {ip_network(prefix).version for prefix in doc["prefixes"]}
        if len(versions) != 1:
            raise Refusal(400, "A subnet pool needs prefixes, all of one IP version.")
        doc["ip_version"] = versions.pop()
        spans: list[Any] = [ip_network(prefix) for prefix in doc["prefixes"]]
        doc["prefixes"] = list(map(str, collapse_addresses(spans)))
        _check_scope(call, doc)
        doc.setdefault("min_prefixlen", 8 if doc["ip_version"] == 4 else 64)
        doc.setdefault("max_prefixlen", 32 if doc["ip_version"] == 4 else 128)
        doc.setdefault("default_prefixlen", doc["min_prefixlen"])
        if not doc["min_prefixlen"] <= doc["default_prefixlen"] <= doc["max_prefixlen"]:
            raise Refusal(400, "The default prefix length must lie between the minimum and the maximum.")

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        self.creating(call, doc)
        if not all(_covers(doc, prefix) for prefix in old["prefixes"]):
            raise Refusal(400, "The new prefixes of a subnet pool must cover the old ones.")

    def deleting(self, call: Call, doc: Doc) -> None:
        if call.store.first("subnet", "subnetpool_id", doc["id"]):
            raise Refusal(400, f"Subnet pool {doc['id']} still has subnets.", "SubnetPoolDeleteError")


class AddressScopes(Collection):
    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if old["shared"] and not doc["shared"]:
            raise Refusal(400, "A shared address scope cannot be unshared.", "AddressScopeUpdateError")

    def deleting(self, call: Call, doc: Doc) -> None:
        if call.store.first("subnetpool", "_keys", doc["id"]):
            raise Refusal(409, f"Address scope {doc['id']} still has subnet pools.", "AddressScopeInUse")


def _check_scope(call: Call, pool: Doc) -> None:
    scope = pool["address_scope_id"]
    pool["_keys"] = [scope] if scope else []
    if not scope:
        return
    if call.store[scope]["ip_version"] != pool["ip_version"]:
        raise Refusal(400, f"Address scope {scope} has another IP version.")
    others = (other for other in call.store.find("subnetpool", "_keys", scope) if other["id"] != pool["id"])
    taken = [ip_network(prefix) for other in others for prefix in other["prefixes"]]
    if any(ip_network(prefix).overlaps(each) for prefix in pool["prefixes"] for each in taken):
        raise Refusal(409, f"The prefixes in address scope {scope} would overlap.", "AddressScopePrefixConflict")


def _span(prefix: str) -> tuple[int, int]:
    network = ip_network(prefix)
    return int(network.network_address), int(network.broadcast_address)


def _covers(pool: Doc, prefix: str) -> bool:
    first, last = _span(prefix)
    return any(low <= first and last <= high for low, high in map(_span, pool["prefixes"]))


def carve(call: Call, pool: Doc, wanted: str | None, length: int | None) -> str:
    """The range for a new subnet: the one that it asks for, or the first free one of its length."""
    length = ip_network(wanted).prefixlen if wanted else length or pool["default_prefixlen"]
    if not pool["min_prefixlen"] <= length <= pool["max_prefixlen"]:
        limits = f"{pool['min_prefixlen']} to {pool['max_prefixlen']}"
        raise Refusal(400, f"The pool allows prefix lengths from {limits}, not {length}.")
    taken = sorted(_span(subnet["cidr"]) for subnet in call.store.find("subnet", "subnetpool_id", pool["id"]))
    candidates = pool["prefixes"] if wanted is None else [wanted] if _covers(pool, wanted) else []
    for prefix in map(ip_network, candidates):
        size = 2 ** (prefix.max_prefixlen - length)
        start = int(prefix.network_address)
        for first, last in taken:
            if first < start + size and start <= last:
                start = (last // size + 1) * size
        if start + size - 1 <= int(prefix.broadcast_address):
            return str(type(prefix)((start, length)))
    raise Refusal(500, f"Subnet pool {pool['id']} has no room for this subnet.", "SubnetAllocationError")


SUBNET_POOLS = SubnetPools("subnetpool", "/subnetpools", FIELDS, {"ip_version": 4})
AddressScopes("address_scope", "/address-scopes", SCOPE_FIELDS, standard=False)

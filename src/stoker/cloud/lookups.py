"""Turns names into ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TypeAlias

from stoker.cloud import collections
from stoker.cloud.client import Client, Document
from stoker.cloud.collections import Collection
from stoker.cloud.errors import CloudError, NotFound, UnknownName
from stoker.cloud.once import Once
from stoker.cloud.transport import Params
from stoker.model.errors import suggest

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_LONGEST_NAME = 255
_FIRST_NAMES = {"limit": "200"}

_Index: TypeAlias = Mapping[str, list[Document]]


def _as_pattern(name: str) -> str:
    """Nova reads the filter as a regular expression in its database's dialect, so nothing in it may be special."""
    return "^" + re.sub(r"[^A-Za-z0-9_-]+", ".+", name) + "$"


def _as_operand(name: str) -> str:
    """Glance reads what comes before a colon as an operator."""
    return f"eq:{name}" if ":" in name else name


@dataclass(frozen=True, slots=True)
class Lookup:
    collection: Collection
    _: KW_ONLY
    filter: Callable[[str], str] | None = str
    """Words a name for the service's filter. With None the whole collection is listed, once."""
    params: Params = field(default_factory=dict)
    name: str = "name"
    id: str = "id"
    own_first: bool = False
    """Every project has one of the same name, and an admin sees them all."""


def _neutron(path: str, singular: str, plural: str = "") -> Lookup:
    return Lookup(Collection("network", path, singular, plural or f"{singular}s"))


_HYPERVISORS = Collection("compute", "/os-hypervisors", "hypervisor", "hypervisors")
_PROVIDERS = Collection("network", "/service-providers", "service_provider", "service_providers")

LOOKUPS: Mapping[str, Lookup] = {
    "cinder.backup": Lookup(collections.BACKUPS),
    "cinder.qos_specs": Lookup(Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs"), filter=None),
    "cinder.snapshot": Lookup(collections.SNAPSHOTS),
    "cinder.volume": Lookup(collections.VOLUMES),
    "cinder.vtype": Lookup(collections.VOLUME_TYPES, filter=None, params={"is_public": "None"}),
    "glance.image": Lookup(collections.IMAGES, filter=_as_operand),
    "neutron.address_scope": _neutron("/address-scopes", "address_scope"),
    "neutron.flow_classifier": _neutron("/sfc/flow_classifiers", "flow_classifier"),
    "neutron.lbaas.listener": _neutron("/lbaas/listeners", "listener"),
    "neutron.lbaas.loadbalancer": _neutron("/lbaas/loadbalancers", "loadbalancer"),
    "neutron.lbaas.pool": _neutron("/lbaas/pools", "pool"),
    "neutron.lbaas.provider": Lookup(_PROVIDERS, filter=None, id="name"),
    "neutron.network": Lookup(collections.NETWORKS),
    "neutron.port": Lookup(collections.PORTS),
    "neutron.port_pair": _neutron("/sfc/port_pairs", "port_pair"),
    "neutron.port_pair_group": _neutron("/sfc/port_pair_groups", "port_pair_group"),
    "neutron.qos_policy": _neutron("/qos/policies", "policy", "policies"),
    "neutron.router": Lookup(collections.ROUTERS),
    "neutron.security_group": Lookup(collections.SECURITY_GROUPS, own_first=True),
    "neutron.segment": _neutron("/segments", "segment"),
    "neutron.subnet": Lookup(collections.SUBNETS),
    "neutron.subnetpool": _neutron("/subnetpools", "subnetpool"),
    "neutron.taas.tap_flow": _neutron("/taas/tap_flows", "tap_flow"),
    "neutron.taas.tap_service": _neutron("/taas/tap_services", "tap_service"),
    "nova.flavor": Lookup(collections.FLAVORS, filter=None, params={"is_public": "None"}),
    "nova.host": Lookup(_HYPERVISORS, filter=None, name="hypervisor_hostname", id="hypervisor_hostname"),
    "nova.keypair": Lookup(collections.KEYPAIRS, filter=None, id="name"),
    "nova.network": Lookup(collections.NETWORKS),
    "nova.server": Lookup(collections.SERVERS, filter=_as_pattern),
}


class Resolver:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._ids: Once[str] = Once(UnknownName)
        self._indexes: Once[_Index] = Once()
        self._names: Once[set[str]] = Once()

    async def resolve(self, kind: str, name: str) -> str:
        return await self._ids.get((kind, name), lambda: self._look_up(kind, name))

    async def _look_up(self, kind: str, name: str) -> str:
        lookup = LOOKUPS[kind]
        noun = lookup.collection.noun
        try:
            matches = await self._matches(kind, name)
        except NotFound as error:
            raise UnknownName(f"no {noun} '{name}' was found: the cloud does not offer {kind}") from error
        if len(matches) > 1 and lookup.own_first:
            project, _ = await self._client.account()
            matches = [each for each in matches if each.get("project_id") == project] or matches
        ids = sorted({str(each[lookup.id]) for each in matches})
        if not ids:
            names = await self._names.get(kind, lambda: self._some_names(kind))
            raise UnknownName(f"no {noun} has the name or id '{name}'", suggest(name[:_LONGEST_NAME], names))
        if len(ids) > 1:
            raise UnknownName(f"more than one {noun} is named '{name}'", f"Give an id, such as {' or '.join(ids[:3])}.")
        return ids[0]

    async def _matches(self, kind: str, name: str) -> list[Document]:
        lookup = LOOKUPS[kind]
        if lookup.filter is None:
            return (await self._index(kind)).get(name, [])
        if not 0 < len(name) <= _LONGEST_NAME:
            return []
        if _UUID.fullmatch(name) and (found := await self._client.read(lookup.collection, name)):
            return [found]
        # A service may drop a filter, or match without regard to case.
        return [each for each in await self._list(lookup, {"name": lookup.filter(name)}) if each[lookup.name] == name]

    async def _index(self, kind: str) -> _Index:
        """The whole collection, by name and by id. An id wins over a name."""

        async def build() -> _Index:
            lookup, by_name = LOOKUPS[kind], defaultdict(list)
            listed = await self._list(lookup, lookup.params)
            for each in listed:
                by_name[each[lookup.name]].append(each)
            return {**by_name, **{str(each[lookup.id]): [each] for each in listed}}

        return await self._indexes.get(kind, build)

    async def _list(self, lookup: Lookup, params: Params) -> list[Document]:
        of = lookup.collection
        listed = await self._client.list(of.service, of.path, of.plural, params=params)
        # Nova wraps each key pair again.
        return [each[of.singular] if list(each) == [of.singular] else each for each in listed]

    async def _some_names(self, kind: str) -> set[str]:
        lookup = LOOKUPS[kind]
        if lookup.filter is None:
            listed = [each for same in (await self._index(kind)).values() for each in same]
        else:
            of = lookup.collection
            try:
                listed = (await self._client.get(of.service, of.path, params=_FIRST_NAMES))[of.plural]
            except CloudError:
                return set()  # The miss is worth more than its hint.
        return {each[lookup.name] for each in listed if each[lookup.name] and each[lookup.name].isprintable()}

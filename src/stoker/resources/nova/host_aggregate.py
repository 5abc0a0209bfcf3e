"""OS::Nova::HostAggregate."""

from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Any

from stoker.cloud import SERVERS, Cloud, Collection, Document
from stoker.model.changes import Disruption
from stoker.model.errors import suggest
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import TEXT, changeable
from stoker.resources.nova.placement import ZONE_EXISTS
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Shape, Update
from stoker.resources.specs import CatalogEntry, as_texts, unmet

_AGGREGATES = Collection("compute", "/os-aggregates", "aggregate", "aggregates", "2.41")
_HOSTS = {"add": "add_host", "remove": "remove_host", "key": "host"}
_DEFAULT_ZONE = "nova"
_ZONE = "availability_zone"
_KEYS = "metadata_keys"
"""Noted before they are set, so that the next update can take them off even if this one is cut short."""


class HostAggregate(CatalogEntry):
    """A set of compute hosts, which may be a zone."""

    name = "OS::Nova::HostAggregate"
    collection = _AGGREGATES
    properties = {
        "name": changeable(Shape.STRING, "Its name.", required=True),
        _ZONE: changeable(Shape.STRING, "The zone that its hosts are in."),
        "hosts": changeable(Shape.LIST, "Its hosts, as their compute services are named.", item=TEXT),
        "metadata": changeable(Shape.MAP, "Keys for the scheduler to match.", default={}),
    }
    apart = {"hosts", "metadata"}
    terse = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        hosts, known = wanted.get("hosts"), copy.properties.get("hosts", ()) if copy else ()
        if isinstance(hosts, list) and (new := [it for it in hosts if isinstance(it, str) and it not in known]):
            await _require_hosts(cloud, new)
        return {name: value for name, value in wanted.items() if (name, value) != (_ZONE, "")}

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == _ZONE and name not in wanted:  # Nova renames a zone, but does not take it off.
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return not unmet(asked, live) if field == "metadata" else super().holds(field, asked, live)

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(ZONE_EXISTS, wanted[_ZONE])] if _ZONE in wanted else ()

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        hosts, zone = wanted.get("hosts", []), wanted.get(_ZONE)
        if changed.isdisjoint({"hosts", _ZONE}) or not is_known([hosts, zone]):
            return ()
        return await _servers_changing_zone(context, hosts, zone)

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        return await _servers_changing_zone(context, (), None)

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "metadata" in changed:
            await _set_metadata(context, live["metadata"], as_texts(wanted["metadata"]))
        if "hosts" in changed:
            await self.set_members(context, live["hosts"], wanted.get("hosts", ()), **_HOSTS)
        return await self.read(context)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            await self.set_members(context, (await self.read(context))["hosts"], (), **_HOSTS)
            await super().delete(context)


async def _servers_changing_zone(context: Context, hosts: Sequence[str], zone: Value) -> list[Obstacle]:
    """Nova gives no other zone to a host that has servers."""
    before: dict[str, Value] = {}
    after = dict.fromkeys(hosts if zone else (), zone)
    for aggregate in await context.cloud.list(_AGGREGATES.service, _AGGREGATES.path, _AGGREGATES.plural):
        zones = dict.fromkeys(aggregate["hosts"] if aggregate[_ZONE] else (), aggregate[_ZONE])
        before |= zones
        after |= {} if str(aggregate["id"]) == context.copy.id else zones
    found = []
    for host in sorted({*before, *after}):
        if before.get(host, _DEFAULT_ZONE) != after.get(host, _DEFAULT_ZONE):
            params = {"host": host, "all_tenants": "true"}
            servers = await context.cloud.list(SERVERS.service, SERVERS.path, SERVERS.plural, params=params)
            found += [Obstacle("server", it["id"], f"on the host {host}, whose zone would change") for it in servers]
    return found


async def _require_hosts(cloud: Cloud, names: list[str]) -> None:
    """A hypervisor's name will not do: it often has a domain where its service's has none."""
    services = await cloud.list("compute", "/os-services", "services", params={"binary": "nova-compute"})
    hosts = {service["host"] for service in services}
    for name in names:
        if name not in hosts:
            raise StepFailed(f"no compute host has the name '{name}'. {suggest(name, hosts)}".strip())


async def _set_metadata(context: Context, held: Document, wanted: Document) -> None:
    """Keys that others have set stay: services such as Blazar keep theirs here."""
    ours = {*context.copy.properties["metadata"], *context.copy.data.get(_KEYS, ()), *wanted}
    stale = (ours & held.keys()) - {*wanted, _ZONE}
    if changes := {**dict.fromkeys(sorted(stale)), **unmet(wanted, held)}:
        await context.remember(**{_KEYS: sorted(ours)})
        action = {"set_metadata": {"metadata": changes}}
        await context.cloud.post(_AGGREGATES.service, _AGGREGATES.url(context.id, "action"), action)

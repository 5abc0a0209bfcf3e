"""OS::Trove::Instance."""

from collections.abc import Hashable, Iterable, Set
from ipaddress import ip_address, ip_network
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SUBNETS, Cloud, Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, claim, entries
from stoker.resources.neutron.base import subnets_needed
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Flaw, Update
from stoker.resources.states import States
from stoker.resources.trove import contents, declaration
from stoker.resources.trove.contents import INSTANCES

_VERSIONS = Collection("database", "/datastores/{datastore_type}/versions", "version", "versions", called="datastore")
_DATASTORE = {"type": "datastore_type", "version": "datastore_version"}
_RUNNING = ("ACTIVE", "HEALTHY")
"""Ussuri shows the second."""
_DELETE_IN_ERROR_SECONDS = 300
"""An instance may show ERROR while its delete goes well. Trove gives up on the server after a minute by default."""


class _States(States, frozen=True):
    def describe(self, live: Document) -> str:
        return super().describe({**live, "fault": (live.get("fault") or {}).get("message")})


class Instance(RestType):
    """A server that runs a database."""

    name = "OS::Trove::Instance"
    collection = INSTANCES
    tried = False
    loss = Disruption.DATA_LOSS
    properties = declaration.PROPERTIES
    attributes = {
        "hostname": Attribute("Its host name; its address, where Trove gives no names."),
        "href": Attribute("Its URL in Trove's API.", fresh=True),
        "show": replace(SHOW, depends=("name", "flavor", "size")),
    }
    renamed = {"size": "volume"}
    filters = ()
    terse = True
    states = _States(
        moving=("BUILD", "REBOOT", "RESIZE", "BACKUP", "PROMOTE", "EJECT", "UPGRADE", "DETACH"),
        failed=("ERROR", "FAILED"),
        reason="fault",
    )

    # What a plan asks

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return declaration.flaws(properties)

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        return declaration.unsupported(properties)

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        datastore, version = asked = [wanted.get(name) for name in _DATASTORE.values()]
        recorded = copy and [copy.properties.get(name) for name in _DATASTORE.values()]
        if datastore and is_known(asked) and asked != recorded:
            offered = await cloud.list(_VERSIONS.service, _VERSIONS.under(wanted).path, _VERSIONS.plural)
            if version and not any(version in (each["name"], each["id"]) for each in offered):
                names = ", ".join(each["name"] for each in offered)
                raise StepFailed(f"datastore {datastore} has no version '{version}'. It has: {names}")
        return wanted

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        new, old = wanted.get(name), copy.properties.get(name)
        if name == "size" and isinstance(new, int) and new < copy.properties[name]:
            return Update.REFUSE, Disruption.NONE
        if name == "databases":
            kept = {entry["name"]: entry for entry in entries(new) if isinstance(entry["name"], str)}
            # Trove cannot change a database's encoding.
            is_recoded = any(is_known(it := kept.get(was["name"], was)) and it != was for was in entries(old))
            disruption = Disruption.DATA_LOSS if contents.owned(copy, name) - kept.keys() else Disruption.NONE
            return Update.REFUSE if is_recoded else Update.IN_PLACE, disruption
        return super().rule(name, wanted, copy)

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        return filter(None, [properties.get("replica_of")])

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return (subnets_needed(interface.get("network"), named=False) for interface in entries(wanted.get("networks")))

    def claims(self, properties: Properties) -> Iterable[str]:
        for interface in entries(properties.get("networks")):
            yield from claim("address", interface.get("network"), interface.get("fixed_ip"))

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        # A source instance can fill only one replica at a time.
        return filter(None, [physical_id, properties.get("replica_of")])

    # Between properties and fields

    def fields(self, properties: Properties, physical_name: str) -> Document:
        name, flavor, size = properties.get("name") or physical_name, properties["flavor"], properties["size"]
        return {"name": name, "flavor": {"id": flavor}, "volume": {"size": size}}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        # A replica's volume grows with its source's, and none can shrink.
        return bool(live["size"] >= asked["size"]) if field == "volume" else super().holds(field, asked, live)

    def creation(self, copy: Copy) -> Document:
        """Trove has no other place for a token, so it is made under the generated name, and renamed."""
        given = copy.properties
        body = {
            "name": copy.physical_name,
            "availability_zone": given.get("availability_zone"),
            "restorePoint": given.get("restore_point") and {"backupRef": given["restore_point"]},
            "replica_of": given.get("replica_of"),
            **{kind: contents.as_sent(kind, given[kind]) for kind in contents.KINDS},
        }
        if not body["replica_of"]:  # A replica starts with its source's.
            body |= {"flavorRef": given["flavor"], "volume": {"size": given["size"]}}
            body["datastore"] = {key: given[name] for key, name in _DATASTORE.items() if given.get(name)}
        return {field: value for field, value in body.items() if value}

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        href = next((link["href"] for link in live.get("links", ()) if link["rel"] == "self"), None)
        hostname = live.get("hostname") or next(iter(live.get("ip", ())), None)
        return {**super().read_attributes(copy, live), "hostname": hostname, "href": href}

    # Steps

    async def create(self, context: Context) -> str:
        nics = [await nic_of(context.cloud, interface) for interface in context.copy.properties["networks"]]
        return await context.cloud.create(INSTANCES, self.creation(context.copy) | ({"nics": nics} if nics else {}))

    async def observe(self, context: Context) -> Observation:
        seen = await super().observe(context)
        status, of_database = (seen.attributes.get("show", {}).get(it) for it in ("status", "operating_status"))
        if status == "SHUTDOWN":
            return Observation(Health.UNKNOWN, "the database instance is shut down", seen.attributes)
        if of_database in (*self.states.failed, "SHUTDOWN"):  # Trove shows one that has crashed as shut down.
            return Observation(Health.BROKEN, f"the server runs, but its database is in {of_database}", seen.attributes)
        if status in _RUNNING and not context.copy.external and (inside := await contents.drift(context)):
            drift = {**seen.drift, **inside}
            detail = f"the database instance has drifted in {', '.join(drift)}"
            return Observation(Health.DRIFTED, detail, seen.attributes, drift)
        return seen

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        return {}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        asked = await super().changes(context, wanted, changed if context.copy.ready else changed | {"name"})
        for field, value in asked.items():
            if not self.holds(field, value, live[field]):
                live = await self._set(context, field, value)
        for kind in contents.KINDS:
            if kind in changed and context.copy.ready:
                await contents.bring(context, kind, wanted)
        return live

    async def _set(self, context: Context, field: str, value: Any) -> Document:
        if field == "name":
            if (live := await self.write(context, {field: value}))[field] == value:
                return live
            # Until Ussuri, a PUT ignores the name.
            await context.cloud.patch(INSTANCES.service, INSTANCES.url(context.id), INSTANCES.wrap({field: value}))
            return await self.read(context)
        resize = {"flavorRef": value["id"]} if field == "flavor" else {field: value}
        await context.cloud.post(INSTANCES.service, INSTANCES.url(context.id, "action"), {"resize": resize})
        live = await self.until_ready(context, await self.read(context))
        if not self.holds(field, value, live[field]):
            raise StepFailed(f"Trove could not resize the instance's {field}")
        return live

    async def delete(self, context: Context) -> None:
        if not context.copy.id:
            return
        cloud = context.cloud
        await cloud.wait(INSTANCES, context.id, lambda seen: not seen or seen["status"] != "BUILD")  # Or it is refused.
        await super().delete(context)
        deadline = context.clock.now() + _DELETE_IN_ERROR_SECONDS

        def has_ended(seen: Document | None) -> bool:
            return not seen or (self.states.has_failed(seen) and context.clock.now() > deadline)

        if live := await cloud.wait(INSTANCES, context.id, has_ended):
            raise await self.states.not_deleted(cloud, INSTANCES, live)


async def nic_of(cloud: Cloud, interface: Document) -> Document:
    """Trove takes an address only together with its subnet."""
    network, address = interface["network"], interface.get("fixed_ip")
    if not address:
        return {"net-id": network}
    for subnet in await cloud.having(SUBNETS, "network_id", network):
        if ip_address(address) in ip_network(subnet["cidr"]):
            return {"network_id": network, "subnet_id": subnet["id"], "ip_address": address}
    raise StepFailed(f"no subnet of network {network} has the address {address}")

"""Reads what a project has in a cloud, for a sandbox to copy. It only reads."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Mapping, Set
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from stoker.cloud.client import Client, Document
from stoker.cloud.errors import CloudError
from stoker.cloud.quotas import SERVICE_OF, read_room
from stoker.cloud.services import ANY_VISIBILITY, SERVICES
from stoker.cloud.survey_further import read_further
from stoker.cloud.transport import Params

T = TypeVar("T")


class _List(NamedTuple):
    service: str
    path: str
    key: str
    versions: tuple[str, ...] = ()
    """The first that the cloud supports is used."""
    params: Params | None = None


_OFFERED = {
    "flavor": _List("compute", "/flavors/detail", "flavors", ("2.61",), ANY_VISIBILITY),
    "keypair": _List("compute", "/os-keypairs", "keypairs", ("2.2",)),
    "compute_zone": _List("compute", "/os-availability-zone", "availabilityZoneInfo"),
    "image": _List("image", "/images", "images"),
    "volume_type": _List("block-storage", "/types", "volume_types", params=ANY_VISIBILITY),
    "volume_zone": _List("block-storage", "/os-availability-zone", "availabilityZoneInfo"),
    "extension": _List("network", "/extensions", "extensions"),
    "network_zone": _List("network", "/availability_zones", "availability_zones"),
    "network": _List("network", "/networks", "networks"),
    "subnet": _List("network", "/subnets", "subnets"),
}
_OWN = {
    "port": _List("network", "/ports", "ports"),
    "router": _List("network", "/routers", "routers"),
    "floatingip": _List("network", "/floatingips", "floatingips"),
    "security_group": _List("network", "/security-groups", "security_groups"),
    "address_group": _List("network", "/address-groups", "address_groups"),
    "address_scope": _List("network", "/address-scopes", "address_scopes"),
    "subnetpool": _List("network", "/subnetpools", "subnetpools"),
    "qos_policy": _List("network", "/qos/policies", "policies"),
    "rbac_policy": _List("network", "/rbac-policies", "rbac_policies"),
    "segment": _List("network", "/segments", "segments"),
    "trunk": _List("network", "/trunks", "trunks"),
    # From 2.47 on, a server no longer has its flavor's id.
    "server": _List("compute", "/servers/detail", "servers", ("2.46", "2.26", "2.3")),
    "server_group": _List("compute", "/os-server-groups", "server_groups", ("2.64",)),
    # The plain list has neither. A stack may well be built from an image that has been hidden since.
    "hidden_image": _List("image", "/images", "images", params={"os_hidden": "true"}),
    "community_image": _List("image", "/images", "images", params={"visibility": "community"}),
    "volume": _List("block-storage", "/volumes/detail", "volumes"),
    "snapshot": _List("block-storage", "/snapshots/detail", "snapshots"),
    "backup": _List("block-storage", "/backups/detail", "backups"),
}
SURVEYED = frozenset(it.service for it in _OFFERED.values())
"""The services that are always read."""


class Survey(NamedTuple):
    project: str
    user: str
    is_admin: bool
    objects: Mapping[str, list[Document]]
    """By the sandbox's names for their kinds, as the services list them."""
    quotas: Mapping[str, tuple[int, int]]
    """Each limit, and the amount in use."""
    lacking: Collection[str]
    """The services that the cloud does not have."""
    unread: Set[str]
    """The services of which `objects` has nothing."""


async def survey(cloud: Client, *, only_offered: bool = False, also: Collection[str] = ()) -> Survey:
    """With `only_offered` it leaves out the project's servers, ports and the like. `also` names further services."""
    project, _ = await cloud.account()
    lacking = [service for service in SERVICES if not await cloud.endpoint(service)]
    lists = {kind: it for kind, it in (_OFFERED | ({} if only_offered else _OWN)).items() if it.service not in lacking}
    objects = dict(zip(lists, await asyncio.gather(*(_read(cloud, it) for it in lists.values())), strict=True))
    await _add_unlisted_flavors(cloud, objects)
    objects["port_forwarding"] = await _port_forwards(cloud, objects.get("floatingip", ()))
    unread = SERVICES.keys() - SURVEYED
    for service in sorted(unread.intersection(also).difference(lacking)):
        if further := await _if_allowed(read_further(cloud, service)):
            objects |= further
            unread.remove(service)
    quotas: dict[str, tuple[int, int]] = {}
    for service in sorted(set(SERVICE_OF.values()) - {*lacking}):
        quotas |= await _if_allowed(read_room(cloud, service)) or {}
    is_admin = "compute" not in lacking and await _if_allowed(cloud.get("compute", "/os-aggregates")) is not None
    return Survey(project, await cloud.user(), is_admin, objects, quotas, lacking, unread)


async def _read(cloud: Client, asked: _List) -> list[Document]:
    version = next(iter([it for it in asked.versions if await cloud.supports(asked.service, it)]), None)
    return await _if_allowed(cloud.list(*asked[:3], params=asked.params, version=version)) or []


async def _add_unlisted_flavors(cloud: Client, objects: dict[str, list[Document]]) -> None:
    """A server keeps a flavor that is no longer offered."""
    listed = {it["id"] for it in objects.get("flavor", ())}
    unlisted = sorted({it["flavor"]["id"] for it in objects.get("server", ())} - listed)
    found = [await _if_allowed(cloud.get("compute", f"/flavors/{it}")) for it in unlisted]
    objects["unlisted_flavor"] = [it["flavor"] for it in found if it]


async def _port_forwards(cloud: Client, floating_ips: Iterable[Document]) -> list[Document]:
    """A floating IP shows its own, but not always with their ids."""
    key = "port_forwardings"
    return [
        forward | {"floatingip_id": it["id"]}
        for it in floating_ips
        if it.get("port_forwardings")
        for forward in await _read(cloud, _List("network", f"/floatingips/{it['id']}/{key}", key))
    ]


async def _if_allowed(read: Awaitable[T]) -> T | None:
    """None if the cloud has no such list, or its policy hides it. An outage is raised."""
    try:
        return await read
    except CloudError as error:
        if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        return None

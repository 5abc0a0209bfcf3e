"""Reads Octavia, Designate, Aodh, Barbican and Swift for a survey. It never reads a payload or an object's contents."""

import asyncio
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from stoker.cloud.client import Client, Document
from stoker.cloud.errors import CloudError, NotFound
from stoker.cloud.transport import Params, Request

_SWIFT, _OCTAVIA = "object-store", "load-balancer"
_OBJECTS_NAMED = 100
"""Of each container. That is enough to tell whether it is empty."""


class _List(NamedTuple):
    kind: str
    """The sandbox's name for it."""
    path: str
    key: str
    under: str = ""
    """The kind whose ids stand for the `*` in the path."""
    link: str = ""
    """The field in which each object gets that id."""
    optional: bool = False
    """An ordinary user, or an older cloud, may have no such list."""
    params: Params | None = None


_LARGE_PAGES = {"limit": 100}
_LISTS = {
    _OCTAVIA: (
        _List("lb_flavor_profile", "/lbaas/flavorprofiles", "flavorprofiles", optional=True),
        _List("lb_flavor", "/lbaas/flavors", "flavors", optional=True),
        _List(
            "lb_availability_zone_profile",
            "/lbaas/availabilityzoneprofiles",
            "availability_zone_profiles",
            optional=True,
        ),
        _List("lb_availability_zone", "/lbaas/availabilityzones", "availability_zones", optional=True),
        _List("loadbalancer", "/lbaas/loadbalancers", "loadbalancers"),
        _List("lb_listener", "/lbaas/listeners", "listeners"),
        _List("lb_pool", "/lbaas/pools", "pools"),
        _List("lb_member", "/lbaas/pools/*/members", "members", "lb_pool", "pool_id"),
        _List("lb_healthmonitor", "/lbaas/healthmonitors", "healthmonitors"),
        _List("lb_l7policy", "/lbaas/l7policies", "l7policies"),
        _List("lb_l7rule", "/lbaas/l7policies/*/rules", "rules", "lb_l7policy", "l7policy_id"),
    ),
    "dns": (
        _List("dns_zone", "/zones", "zones", params=_LARGE_PAGES),
        _List("dns_recordset", "/zones/*/recordsets", "recordsets", "dns_zone", "zone_id", params=_LARGE_PAGES),
    ),
    "alarming": (_List("alarm", "/alarms", ""),),
    "key-manager": (
        _List("secret", "/secrets", "secrets", params=_LARGE_PAGES),
        _List("secret_container", "/containers", "containers", params=_LARGE_PAGES),
        _List("secret_order", "/orders", "orders", params=_LARGE_PAGES),
    ),
}


async def read_further(cloud: Client, service: str) -> dict[str, list[Document]]:
    """A service's objects by their kinds. It is empty for a service that cannot be copied."""
    if service == _SWIFT:
        return await _read_swift(cloud)
    objects: dict[str, list[Document]] = {}
    for asked in _LISTS.get(service, ()):
        parents = [it["id"] for it in objects[asked.under]] if asked.under else [""]
        lists = await asyncio.gather(*(_read(cloud, service, asked, parent) for parent in parents))
        objects[asked.kind] = [it for each in lists for it in each]
    if service == _OCTAVIA:
        project, _ = await cloud.account()
        objects["lb_quota"] = [(await cloud.get(service, f"/lbaas/quotas/{project}"))["quota"]]
    return objects


async def _read(cloud: Client, service: str, asked: _List, parent: str) -> list[Document]:
    try:
        found = await cloud.list(service, asked.path.replace("*", parent), asked.key, params=asked.params)
    except CloudError as error:
        parent_is_gone = parent and isinstance(error, NotFound)
        if parent_is_gone or (asked.optional and error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)):
            return []
        raise
    return [it | {asked.link: parent} for it in found] if parent else found


async def _read_swift(cloud: Client) -> dict[str, list[Document]]:
    account = await _swift_page(cloud, "", {})
    names, rows = [], account["rows"]
    while rows:
        names += [it["name"] for it in rows]
        rows = (await _swift_page(cloud, "", {"marker": names[-1]}))["rows"]
    containers = await asyncio.gather(*(_swift_container(cloud, name) for name in names if name not in (".", "..")))
    return {"swift_account": [account], "swift_container": [it for it in containers if it]}


async def _swift_container(cloud: Client, name: str) -> Document | None:
    """An account's list may still have one that is deleted."""
    try:
        return await _swift_page(cloud, name, {"limit": _OBJECTS_NAMED})
    except NotFound:
        return None


async def _swift_page(cloud: Client, container: str, params: Params) -> Document:
    """The headers of a container, or with no name of the account, and one page of what is in it."""
    reply = await cloud.send(Request(_SWIFT, "GET", f"/{quote(container)}", {"format": "json", **params}))
    headers = {name.lower(): value for name, value in reply.headers.items()}
    return {"name": container, "headers": headers, "rows": reply.body or []}

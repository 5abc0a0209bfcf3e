"""OS::Nova::Flavor."""

from collections.abc import Iterable, Set
from typing import Any

from msgspec.structs import replace

from stoker.cloud import FLAVORS, Cloud, Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import SHOW, changeable, claim, echoes
from stoker.resources.empty_values import PUBLIC
from stoker.resources.schema import Property, Shape
from stoker.resources.specs import PROJECT, CatalogEntry
from stoker.resources.tokens import Carrier

_PUBLIC = "os-flavor-access:is_public"
_ACCESS = {"add": "addTenantAccess", "remove": "removeTenantAccess", "key": "tenant"}


class Flavor(CatalogEntry):
    """A size of server."""

    name = "OS::Nova::Flavor"
    collection = replace(FLAVORS, version="2.61")  # The first microversion that shows extra specs.
    lookup = "nova.flavor"
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "flavorid": Property(Shape.STRING, "Its id. Nova draws one if this is left out."),
        "vcpus": Property(Shape.INTEGER, "How many processors.", required=True),
        "ram": Property(Shape.INTEGER, "Memory, in MiB.", required=True),
        "disk": Property(Shape.INTEGER, "The root disk, in GiB. With 0 it is as large as the image.", default=0),
        "ephemeral": Property(Shape.INTEGER, "A scratch disk, in GiB.", default=0),
        "swap": Property(Shape.INTEGER, "A swap disk, in MiB.", default=0),
        "rxtx_factor": Property(Shape.NUMBER, "Its share of bandwidth, which only Xen obeyed.", default=1.0),
        "extra_specs": changeable(Shape.MAP, "Settings for the scheduler and the hypervisor."),
        "is_public": Property(Shape.BOOLEAN, "Whether every project may use it.", default=True, if_empty=PUBLIC),
        "tenants": changeable(
            Shape.LIST, "Who may use it, if it is not public; else the stack's project.", default=[], item=PROJECT
        ),
    }
    attributes = {**echoes(is_public="Whether every project may use it.", extra_specs="Its extra specs."), "show": SHOW}
    renamed = {"flavorid": "id", "ephemeral": "OS-FLV-EXT-DATA:ephemeral", "is_public": _PUBLIC}
    read_from = {"is_public": _PUBLIC}
    apart = {"extra_specs", "tenants"}
    carrier = Carrier.DESCRIPTION
    in_full = {"is_public": "None"}

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        settled = {
            name: value for name, value in wanted.items() if value != "" and (name, value) != ("flavorid", "auto")
        }
        if wanted["is_public"] is True:
            return {**settled, "tenants": []}
        return settled if wanted["tenants"] else {**settled, "tenants": [(await cloud.account())[0]]}

    def foresee_reference(self, wanted: Properties) -> Value:
        given = wanted.get("flavorid")
        return given if isinstance(given, str) and given not in ("", "auto") else None

    def claims(self, properties: Properties) -> Iterable[str]:
        return [*super().claims(properties), *claim("flavor id", properties.get("flavorid"))]

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return super().holds(field, asked, live or 0 if field == "swap" else live)

    async def with_access(self, cloud: Cloud, live: Document, *, may_read: bool) -> Document:
        if live[_PUBLIC] or not may_read:  # Only an administrator may read the list.
            return {**live, "tenants": []}
        listed = await cloud.get(FLAVORS.service, FLAVORS.url(live["id"], "os-flavor-access"))
        return {**live, "tenants": [each["tenant_id"] for each in listed["flavor_access"]]}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "extra_specs" in changed:
            await self.set_extra_specs(context, "os-extra_specs", live["extra_specs"], wanted.get("extra_specs", {}))
        await self.set_members(context, live["tenants"], wanted["tenants"], **_ACCESS)
        return await self.complete(context, await self.read(context))

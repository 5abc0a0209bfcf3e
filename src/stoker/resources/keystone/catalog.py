"""OS::Keystone::Region, Service and Endpoint."""

from collections.abc import Iterable, Sequence

from stoker.model.values import Value
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.declaring import NAME, changeable, claim, one_of
from stoker.resources.keystone import base
from stoker.resources.parts import list_parts, part_of
from stoker.resources.roles import Part
from stoker.resources.schema import Flaw, Property, Shape


class Region(base.KeystoneType):
    """A region of the catalog."""

    name = "OS::Keystone::Region"
    collection = base.REGIONS
    lookup = "keystone.region"
    properties = {
        "id": Property(Shape.STRING, "Its id. Keystone makes one up if this is left out."),
        "parent_region": changeable(Shape.STRING, "The region that it lies under.", refers="keystone.region"),
        "description": base.DESCRIPTION,
        "enabled": base.ENABLED,
    }
    renamed = {"parent_region": "parent_region_id"}
    cleared = {"description": "", "parent_region_id": None}
    unique = ("id",)
    filters = ()

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        chosen = properties.get("id")
        if isinstance(chosen, str) and ("/" in chosen or chosen in (".", "..")):
            yield Flaw(("id",), "an id that has a slash, or is only dots, is not supported: no URL leads to it")

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted.get("id") or None

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("id", "region", properties.get("id"))

    async def vet_delete_first(self, context: Context) -> None:
        # Keystone would delete the regions along with it, and refuse because of the endpoints.
        for kind, field in ((base.REGIONS, "parent_region_id"), (base.ENDPOINTS, "region_id")):
            for inside in await context.cloud.having(kind, field, context.id):
                if context.is_kept(inside["id"]):
                    raise StepFailed(f"the region must be deleted first, but the {kind.noun} {inside['id']} is in it")


class Service(base.KeystoneType):
    """A service in the catalog."""

    name = "OS::Keystone::Service"
    collection = base.SERVICES
    lookup = "keystone.service"
    properties = {
        "name": NAME,
        "description": base.DESCRIPTION,
        "type": changeable(Shape.STRING, "Its type, such as compute.", required=True),
        "enabled": base.ENABLED,
    }
    filters = ("type",)

    async def find_parts(self, context: Context) -> Sequence[Part]:
        return [part_of("endpoint", it) for it in await list_parts(context, base.ENDPOINTS, "service_id")]


class Endpoint(base.KeystoneType):
    """An address of a service in the catalog."""

    name = "OS::Keystone::Endpoint"
    collection = base.ENDPOINTS
    properties = {
        "name": NAME,
        "region": changeable(Shape.STRING, "Its region.", refers="keystone.region"),
        "service": changeable(Shape.STRING, "Its service.", required=True, refers="keystone.service"),
        "interface": changeable(
            Shape.STRING, "Whom it serves.", required=True, constraints=one_of("public", "internal", "admin")
        ),
        "url": changeable(Shape.STRING, "The address.", required=True),
        "enabled": base.ENABLED,
    }
    renamed = {"region": "region_id", "service": "service_id"}
    cleared = {"region_id": None}
    filters = ("service_id",)

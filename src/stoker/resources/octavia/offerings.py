"""The flavors and availability zones that an administrator offers, and the profiles behind them."""

from collections.abc import Iterable, Sequence, Set
from typing import ClassVar

from stoker.cloud import LOOKUPS, Collection, Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import NAME, SHOW, changeable
from stoker.resources.octavia.base import DESCRIPTION
from stoker.resources.rest import RestType
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Attribute, Property, Shape
from stoker.resources.tokens import Carrier
from stoker.template.constraints import Format

_ENABLED = changeable(Shape.BOOLEAN, "Whether new load balancers may have it.", default=True)
_PROVIDER_NAME = changeable(Shape.STRING, "The driver that it is for. Octavia requires it.")
_SETTINGS = changeable(
    Shape.STRING, "The driver's settings, as JSON text.", required=True, constraints=(Format("json_string"),)
)


class _Offering(RestType):
    admin = True
    generated = True


class _Profile(_Offering):
    offering: ClassVar[type[RestType]]
    field_in_offering: ClassVar[str]

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """While a profile is in use, Octavia changes only its name."""
        is_refused = context.copy.id and (changed & self.properties.keys()) - {"name"}
        return await self.blocks_delete(context) if is_refused else ()

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        of = self.offering.collection
        return [
            Obstacle(of.noun, it[of.id]) for it in await context.cloud.having(of, self.field_in_offering, context.id)
        ]


class Flavor(_Offering):
    """A kind of load balancer that users can choose."""

    name = "OS::Octavia::Flavor"
    collection = LOOKUPS["octavia.flavor"].collection
    lookup = "octavia.flavor"
    properties = {
        "name": NAME,
        "description": DESCRIPTION,
        "enabled": _ENABLED,
        "flavor_profile": Property(Shape.STRING, "Its profile.", required=True, refers="octavia.flavorprofile"),
    }
    attributes = {"flavor_profile_id": Attribute("Its profile."), "show": SHOW}
    renamed = {"flavor_profile": "flavor_profile_id"}
    unique = ("name",)
    carrier = Carrier.DESCRIPTION


class FlavorProfile(_Profile):
    """The settings behind a flavor."""

    name = "OS::Octavia::FlavorProfile"
    collection = LOOKUPS["octavia.flavorprofile"].collection
    lookup = "octavia.flavorprofile"
    properties = {"name": NAME, "provider_name": _PROVIDER_NAME, "flavor_data": _SETTINGS}
    offering = Flavor
    field_in_offering = "flavor_profile_id"


class AvailabilityZone(_Offering):
    """A place for load balancers that users can choose."""

    name = "OS::Octavia::AvailabilityZone"
    collection = Collection(
        "load-balancer", "/lbaas/availabilityzones", "availability_zone", "availability_zones", id="name"
    )
    lookup = "octavia.availabilityzone"
    properties = {
        "name": Property(Shape.STRING, "Its name, which is also its id. One is made up if this is left out."),
        "description": DESCRIPTION,
        "enabled": _ENABLED,
        "availability_zone_profile": Property(
            Shape.STRING, "Its profile.", required=True, refers="octavia.availabilityzoneprofile"
        ),
    }
    attributes = {"availability_zone_profile_id": Attribute("Its profile."), "show": SHOW}
    renamed = {"availability_zone_profile": "availability_zone_profile_id"}
    unique = ("name",)
    carrier = Carrier.DESCRIPTION

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted.get("name")

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        return (name for name in super().misfits(copy, live) if name in copy.properties)


class AvailabilityZoneProfile(_Profile):
    """The settings behind an availability zone."""

    name = "OS::Octavia::AvailabilityZoneProfile"
    collection = LOOKUPS["octavia.availabilityzoneprofile"].collection
    lookup = "octavia.availabilityzoneprofile"
    properties = {"name": NAME, "provider_name": _PROVIDER_NAME, "availability_zone_data": _SETTINGS}
    offering = AvailabilityZone
    field_in_offering = "availability_zone_profile_id"

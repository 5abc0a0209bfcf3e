"""The flavors and availability zones that an administrator offers, and the profiles behind them."""

from collections.abc import Iterable

from stoker.cloud import LOOKUPS, Collection, Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Properties
from stoker.resources.declaring import NAME, SHOW, changeable
from stoker.resources.octavia.base import DESCRIPTION
from stoker.resources.rest import RestType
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
    tried = False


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


class FlavorProfile(_Offering):
    """The settings behind a flavor."""

    name = "OS::Octavia::FlavorProfile"
    collection = LOOKUPS["octavia.flavorprofile"].collection
    lookup = "octavia.flavorprofile"
    properties = {"name": NAME, "provider_name": _PROVIDER_NAME, "flavor_data": _SETTINGS}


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


class AvailabilityZoneProfile(_Offering):
    """The settings behind an availability zone."""

    name = "OS::Octavia::AvailabilityZoneProfile"
    collection = LOOKUPS["octavia.availabilityzoneprofile"].collection
    lookup = "octavia.availabilityzoneprofile"
    properties = {"name": NAME, "provider_name": _PROVIDER_NAME, "availability_zone_data": _SETTINGS}

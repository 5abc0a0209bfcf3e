"""OS::Blazar::Host."""

from typing import Any

from stoker.cloud import Collection, Document
from stoker.resources.base import Context
from stoker.resources.declaring import SHOW, echoes
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Property, Shape

_HOSTNAME = "hypervisor_hostname"


class Host(RestType):
    """A compute host that leases can reserve."""

    name = "OS::Blazar::Host"
    tried = False
    admin = True
    collection = Collection("reservation", "/os-hosts", "host", "hosts")
    properties = {
        "name": Property(Shape.STRING, "The hypervisor's name.", required=True),
        "extra_capability": Property(Shape.MAP, "Labels that reservations can filter by."),
    }
    attributes = {
        _HOSTNAME: Attribute("The hypervisor's whole name.", depends=("name",)),
        "hypervisor_type": Attribute("The kind of hypervisor."),
        "hypervisor_version": Attribute("Its version."),
        "vcpus": Attribute("Its processors."),
        "cpu_info": Attribute("What they are."),
        "memory_mb": Attribute("Its memory, in MiB."),
        "local_gb": Attribute("Its disk, in GiB."),
        "service_name": Attribute("The host of its compute service."),
        "reservable": Attribute("Whether a new lease can have it.", live=True),
        "status": Attribute("Its status.", live=True),
        "trust_id": Attribute("The trust by which Blazar acts for its operator."),
        **echoes(extra_capability="Its labels."),
        "created_at": Attribute("When it was added."),
        "updated_at": Attribute("When it last changed.", live=True),
        "show": SHOW,
    }
    renamed = {"name": _HOSTNAME}
    unique = ("name",)
    filters = ()

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        # Any part of a name finds a hypervisor.
        return asked in str(live) if field == _HOSTNAME else super().holds(field, asked, live)

    async def create(self, context: Context) -> str:
        properties = context.copy.properties
        fields = {**properties.get("extra_capability", {}), "name": properties["name"]}
        reply = await context.cloud.post(self.collection.service, self.collection.path, fields)
        return str(reply["host"]["id"])

    async def complete(self, context: Context, live: Document) -> Document:
        """Blazar shows the labels among its own fields."""
        own = {*self.attributes, "id", "availability_zone"}
        return {**live, "extra_capability": {key: value for key, value in live.items() if key not in own}}

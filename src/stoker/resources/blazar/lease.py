"""OS::Blazar::Lease."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from stoker.cloud import Collection, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import SHOW, between, echoes, one_of
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Property, Shape
from stoker.resources.states import States
from stoker.template.constraints import AllowedPattern

_HOSTS = "physical:host"
_TERMS = {
    _HOSTS: ("min", "max", "hypervisor_properties", "resource_properties", "before_end"),
    "virtual:instance": ("amount", "vcpus", "memory_mb", "disk_gb", "affinity", "resource_properties"),
}
# Blazar wants the filters even when they are empty.
_NO_FILTERS = {"hypervisor_properties": "", "resource_properties": ""}
_TELLING = ("name", "start_date", "end_date")

_date = partial(Property, Shape.STRING, constraints=(AllowedPattern(r"\d{4}-\d{2}-\d{2}\s\d{2}:\d{2}"),))
_amount = partial(Property, Shape.INTEGER, constraints=between(0, 2**31 - 1))

_RESERVATION = {
    "resource_type": Property(
        Shape.STRING, "Servers or whole hosts.", required=True, constraints=one_of("virtual:instance", _HOSTS)
    ),
    "min": Property(Shape.INTEGER, "The fewest hosts.", constraints=between(1)),
    "max": Property(Shape.INTEGER, "The most hosts.", constraints=between(1)),
    "hypervisor_properties": Property(Shape.STRING, "A filter on what Nova knows of a host."),
    "resource_properties": Property(Shape.STRING, "A filter on a host's extra capabilities."),
    "before_end": Property(
        Shape.STRING, "What is done near the end.", default="default", constraints=one_of("default", "snapshot")
    ),
    "amount": _amount("How many servers."),
    "vcpus": _amount("The processors of each."),
    "memory_mb": _amount("The memory of each, in MiB."),
    "disk_gb": _amount("The disk of each, in GiB."),
    "affinity": Property(Shape.BOOLEAN, "Whether the servers share a host.", default=False),
}
_EVENT = {
    "event_type": Property(Shape.STRING, "What happens.", required=True),
    "time": Property(Shape.STRING, "When, as YYYY-MM-DD HH:MM.", required=True),
}


class Lease(RestType):
    """Hosts, or room for servers, set aside for a time."""

    name = "OS::Blazar::Lease"
    tried = False
    collection = Collection("reservation", "/leases", "lease", "leases")
    loss = Disruption.DATA_LOSS  # Blazar deletes the servers that run in it.
    properties = {
        "name": Property(Shape.STRING, "Its name.", required=True),
        "start_date": _date("When it begins, as YYYY-MM-DD HH:MM in UTC.", required=True),
        "end_date": _date("When it ends.", required=True),
        "before_end_date": _date("When each reservation's before_end is done."),
        "reservations": Property(
            Shape.LIST, "What it sets aside.", required=True, item=Property(Shape.MAP, fields=_RESERVATION)
        ),
        "events": Property(Shape.LIST, "Further events.", default=[], item=Property(Shape.MAP, fields=_EVENT)),
    }
    attributes = {
        **echoes(name="Its name.", start_date="When it begins.", end_date="When it ends."),
        "created_at": Attribute("When it was made."),
        "updated_at": Attribute("When it last changed.", live=True),
        "status": Attribute("Its status.", live=True),
        "degraded": Attribute("Whether it has lost some of what it set aside.", live=True),
        "user_id": Attribute("Its user."),
        "project_id": Attribute("Its project."),
        "trust_id": Attribute("The trust by which Blazar acts for its user."),
        "reservations": Attribute("Its reservations, with their ids.", depends=("reservations",), live=True),
        "events": Attribute("Its events.", depends=None, live=True),
        "show": SHOW,
    }
    filters = ()
    states = States(moving=("CREATING", "STARTING", "UPDATING"), failed=("ERROR",), deleting=("status", "DELETING"))

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {**properties, "reservations": list(map(_reservation, properties["reservations"]))}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        if field.endswith("_date"):
            return str(live).replace("T", " ").startswith(" ".join(asked.split()))
        return super().holds(field, asked, live)

    def likeness(self, copy: Copy) -> Document:
        return {name: copy.properties[name] for name in _TELLING}

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        # Blazar adds events of its own, and shows reservations in its own words.
        return [name for name in super().misfits(copy, live) if name in _TELLING]

    async def create(self, context: Context) -> str:
        """Only Blazar's replies are wrapped."""
        reply = await context.cloud.post(self.collection.service, self.collection.path, self.creation(context.copy))
        return str(reply["lease"]["id"])


def _reservation(given: Document) -> Document:
    terms = ("resource_type", *_TERMS[given["resource_type"]])
    return {key: value for key, value in (_NO_FILTERS | given).items() if key in terms}

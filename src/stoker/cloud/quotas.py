"""Reads how much of its quotas the project uses."""

from typing import NamedTuple

from stoker.cloud.client import Client
from stoker.cloud.errors import CloudError
from stoker.cloud.services import SERVICES

SERVICE_OF = {quota.name: name for name, service in SERVICES.items() for quota in service.quotas}
"""The service that has each quota."""


class Room(NamedTuple):
    limit: int
    used: int

    @property
    def free(self) -> int:
        return max(0, self.limit - self.used)


async def read_room(cloud: Client, service: str) -> dict[str, Room]:
    """The limit and the use of each of the service's quotas that has a limit."""
    quotas = SERVICES[service].quotas
    try:
        if service == "network":
            details = (await cloud.get(service, f"/quotas/{(await cloud.account())[0]}/details"))["quota"]
            names = {quota.name for quota in quotas}
            rooms = {name: Room(int(it["limit"]), int(it["used"])) for name, it in details.items() if name in names}
        else:
            found = (await cloud.get(service, "/limits"))["limits"]["absolute"]
            rooms = {quota.name: Room(int(found[quota.limit]), int(found[quota.used])) for quota in quotas}
    except (LookupError, TypeError, ValueError, AttributeError):
        raise CloudError("its reply has another shape than the service documents", 200) from None
    return {name: room for name, room in rooms.items() if room.limit >= 0}

"""Reads how much of its quotas the project uses."""

from typing import NamedTuple

from stoker.cloud.client import Client
from stoker.cloud.errors import CloudError

# The fields of `/limits` that have the limit and the use.
_ABSOLUTE = {
    "compute": {
        "instances": ("maxTotalInstances", "totalInstancesUsed"),
        "cores": ("maxTotalCores", "totalCoresUsed"),
        "ram": ("maxTotalRAMSize", "totalRAMUsed"),
        "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
    },
    "block-storage": {
        "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
        "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
    },
}
NEUTRONS = (
    *("floatingip", "network", "port", "rbac_policy", "router", "security_group", "security_group_rule", "subnet"),
    *("subnetpool", "trunk"),
)
SERVICE_OF = {name: service for service, names in {**_ABSOLUTE, "network": NEUTRONS}.items() for name in names}
"""By the name that the service gives the quota."""


class Room(NamedTuple):
    limit: int
    used: int

    @property
    def free(self) -> int:
        return max(0, self.limit - self.used)


async def read_room(cloud: Client, service: str) -> dict[str, Room]:
    """Of the quotas that have a limit."""
    try:
        if service == "network":
            details = (await cloud.get(service, f"/quotas/{(await cloud.account())[0]}/details"))["quota"]
            rooms = {name: Room(int(it["limit"]), int(it["used"])) for name, it in details.items() if name in NEUTRONS}
        else:
            found = (await cloud.get(service, "/limits"))["limits"]["absolute"]
            rooms = {
                name: Room(int(found[most]), int(found[used])) for name, (most, used) in _ABSOLUTE[service].items()
            }
    except (LookupError, TypeError, ValueError, AttributeError):
        raise CloudError("its reply has another shape than the service documents", 200) from None
    return {name: room for name, room in rooms.items() if room.limit >= 0}

"""What must be in place before a server is, besides its networks."""

from collections.abc import Hashable, Iterator

from stoker.resources.base import Properties
from stoker.resources.cinder.volume_schema import TYPE_IS_COMPLETE
from stoker.resources.nova import disks

ZONE_EXISTS = "zone"


def awaits(wanted: Properties) -> Iterator[Hashable]:
    if zone := wanted.get("availability_zone"):
        yield ZONE_EXISTS, zone
    for disk in disks.mappings(wanted):
        if "volume_type" in disk:
            yield TYPE_IS_COMPLETE, disk["volume_type"]

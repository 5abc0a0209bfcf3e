"""What a server takes of the project's quotas."""

from stoker.cloud import Cloud
from stoker.resources.base import Properties
from stoker.resources.nova import disks, networks


async def usage(cloud: Cloud, properties: Properties, *, freed: bool = False) -> dict[str, int]:
    made = [it for it in disks.mappings(properties) if it["source_type"] in ("image", "snapshot")]
    made = [it for it in made if it["delete_on_termination"] or not freed]
    amounts = {
        "instances": 1,
        "port": sum("port" not in entry for entry in networks.known_entries(properties)),
        "volumes": len(made),
        "gigabytes": sum(size for it in made if isinstance(size := it.get("volume_size"), int)),
    }
    if isinstance(properties["flavor"], str) and (flavor := await cloud.flavor(properties["flavor"])):
        amounts |= {"cores": flavor["vcpus"], "ram": flavor["ram"]}
    return amounts

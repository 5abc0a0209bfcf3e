"""The properties of volumes and attachments that exist already."""

from contextlib import suppress

from stoker.cloud import IMAGES, SNAPSHOTS, VOLUME_TYPES, VOLUMES, CloudError, Document
from stoker.resources.cinder.volume_schema import CINDERS_OWN_METADATA, TOKEN
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.nova.calls import TAGGED_SERVERS
from stoker.resources.nova.disks import ATTACHED
from stoker.resources.nova.existing import boot_volume, device_of

_HIDDEN_TYPE = "the project may no longer use its volume type, so a replacement would have the default type"


async def volumes(project: ProjectReader) -> list[Existing]:
    listed = await project.own(VOLUMES)
    default_type = await _default_type(project) if listed else None
    return [await _volume(project, it, default_type) for it in listed]


async def attachments(project: ProjectReader) -> list[Existing]:
    """A boot volume is one of its server's own properties."""
    servers, found = await project.visible(TAGGED_SERVERS), []
    for volume in await project.own(VOLUMES):
        for server in filter(None, (servers.get(it["server_id"]) for it in volume["attachments"])):
            if await boot_volume(project, server) is not volume:
                ends = {"instance_uuid": server["id"], "volume_id": volume["id"]}
                properties = {**ends, "mountpoint": device_of(volume, server["id"])}
                found.append(Existing(volume["id"], properties, part_of=server["id"]))
    return found


async def _volume(project: ProjectReader, volume: Document, default_type: str | None) -> Existing:
    types = await project.having(VOLUME_TYPES, "name", volume["volume_type"])
    properties = {
        **{name: volume[name] for name in ("size", "name", "description")},
        "metadata": {key: it for key, it in volume["metadata"].items() if key not in (TOKEN, *CINDERS_OWN_METADATA)},
        "volume_type": next((it["id"] for it in types if it["id"] != default_type), None),
        "availability_zone": volume["availability_zone"] if await project.has_zones(VOLUMES.service) else None,
        "read_only": str(volume["metadata"].get("readonly")).lower() == "true" or None,
        **await _source(project, volume),
    }
    server, source = await _made_for(project, volume), volume.get("source_volid") or ""
    found = Existing(volume["id"], properties, volume["name"] or "", part_of=server, copied_from=source)
    return found.omitting(_HIDDEN_TYPE) if volume["volume_type"] and not types else found


async def _made_for(project: ProjectReader, volume: Document) -> str:
    """The id of the server that it is a disk of. Nova gives no name to the volumes that it makes."""
    if len(volume["attachments"]) != 1:
        return ""
    server = (await project.visible(TAGGED_SERVERS)).get(volume["attachments"][0]["server_id"], {})
    dies_with_it = any(it["id"] == volume["id"] and it.get("delete_on_termination") for it in server.get(ATTACHED, ()))
    return str(server.get("id", "")) if dies_with_it or not volume["name"] else ""


async def _source(project: ProjectReader, volume: Document) -> Document:
    """What it was filled from, if that still exists."""
    sources = (
        ("snapshot_id", SNAPSHOTS, volume.get("snapshot_id")),
        ("source_volid", VOLUMES, volume.get("source_volid")),
        ("image", IMAGES, volume.get("volume_image_metadata", {}).get("image_id")),
    )
    for name, collection, source in sources:
        if source and await project.read(collection, source):
            return {name: source}
    return {}


async def _default_type(project: ProjectReader) -> str | None:
    with suppress(CloudError):
        return str((await project.cloud.get(VOLUMES.service, "/types/default"))["volume_type"]["id"])
    return None

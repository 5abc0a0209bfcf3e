"""A server's block devices."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from stoker.cloud import SERVERS, VOLUMES, Cloud, Document, NotFound
from stoker.model.records import Copy
from stoker.model.values import Unknown, Value, is_known
from stoker.resources.base import Context, Properties, StepFailed
from stoker.resources.cinder.attaching import Link
from stoker.resources.cinder.volume_schema import TOKEN
from stoker.resources.nova.calls import wait_briefly
from stoker.resources.schema import Flaw

OLD, NEW = SPELLINGS = ("block_device_mapping", "block_device_mapping_v2")

SHARED = "multiattach"
"""Among a server's recorded properties: its volumes that others may attach too. No template gives it."""
"""Recorded beside the properties: the volumes that servers can share."""

_SOURCES = {"volume_id": "volume", "snapshot_id": "snapshot", "image": "image"}
_SETTINGS = ("device_name", "device_type", "disk_bus", "volume_size", "volume_type")
ATTACHED = "os-extended-volumes:volumes_attached"
_CAN_SPARE = "2.85"


def mappings(properties: Properties) -> list[Document]:
    """The disks of either spelling, as Nova takes them. An entry that is not known yet is left out."""
    old = [{**entry, "boot_index": 0 if _is_root(entry) else -1} for _, entry in _entries(properties, OLD)]
    return [_mapping(entry) for entry in (*old, *(entry for _, entry in _entries(properties, NEW)))]


def same(wanted: Properties, recorded: Properties) -> bool:
    return is_known([wanted.get(name) for name in SPELLINGS]) and mappings(wanted) == mappings(recorded)


def boots_from_volume(properties: Properties) -> bool:
    return any(disk["boot_index"] == 0 and disk["destination_type"] == "volume" for disk in mappings(properties))


def volumes(properties: Properties) -> dict[Value, Document]:
    """The mappings of the volumes that exist apart from the server, by id."""
    return {disk["uuid"]: disk for disk in mappings(properties) if disk["source_type"] == "volume"}


def made_by_nova(properties: Properties) -> list[Document]:
    """The mappings of the volumes that Nova makes for the server."""
    return [it for it in mappings(properties) if it["destination_type"] == "volume" and it["source_type"] != "volume"]


async def settle(cloud: Cloud, wanted: Properties, copy: Copy | None) -> Properties:
    seen = copy.properties if copy else {}
    shared = []
    for volume in filter(is_known, volumes(wanted)):
        if volume in volumes(seen):
            is_shared = volume in seen.get(SHARED, ())
        else:
            is_shared = (await cloud.read(VOLUMES, volume) or {}).get("multiattach", False)
        if is_shared:
            shared.append(volume)
    return {**wanted, SHARED: shared} if shared else wanted


def claims(properties: Properties) -> list[str]:
    shared = properties.get(SHARED, ())
    return [f"volume:{volume}" for volume in volumes(properties) if is_known(volume) and volume not in shared]


def can_hand_over(copy: Copy, volume: str) -> bool:
    disk = volumes(copy.properties).get(volume)
    return disk is not None and disk["boot_index"] != 0


def request(properties: Properties) -> Document:
    """What a create says of the image and the disks."""
    disks = mappings(properties)
    if boots_from_volume(properties):
        return {"imageRef": "", NEW: disks}
    image = properties["image"]
    root = {"uuid": image, "source_type": "image", "destination_type": "local", "boot_index": 0}
    return {"imageRef": image} | ({NEW: [root | {"delete_on_termination": True}, *disks]} if disks else {})


def flaws(properties: Properties) -> Iterator[Flaw]:
    if _entries(properties, OLD) and _entries(properties, NEW):
        yield Flaw((OLD,), f"property '{OLD}' cannot be given together with '{NEW}'", f"Keep only '{NEW}'.")
        return
    faults = [flaw for name in SPELLINGS for flaw in _source_flaws(properties, name)]
    yield from faults or _boot_flaws(properties)


def _source_flaws(properties: Properties, name: str) -> Iterator[Flaw]:
    choices = "volume_id, snapshot_id" + (", image, swap_size, ephemeral_size" if name == NEW else "")
    for index, entry in _entries(properties, name):
        given = [entry.get(key) for key in (*_SOURCES, "swap_size")]
        given.append(entry.get("ephemeral_size") or entry.get("ephemeral_format"))
        if not any(given) or sum(bool(each) and is_known(each) for each in given) > 1:
            yield Flaw((name, index), f"property '{name}.{index}' must have one source", f"Give one of: {choices}.")


def _boot_flaws(properties: Properties) -> Iterator[Flaw]:
    image = properties.get("image")
    roots = [disk for disk in mappings(properties) if disk["boot_index"] == 0 and "uuid" in disk]
    if not image and not roots and is_known([properties.get(name) for name in SPELLINGS]):
        yield Flaw(("image",), "the server has nothing to boot from", f"Give an 'image', or a boot volume in '{NEW}'.")
    sources = [image, *(disk["uuid"] for disk in roots)]
    if properties.get(NEW) and sum(bool(each) and is_known(each) for each in sources) > 1:
        yield Flaw((NEW,), "the server has more than one thing to boot from", "Give data volumes 'boot_index: -1'.")


def _entries(properties: Properties, name: str) -> list[tuple[int, Properties]]:
    listed = properties.get(name, [])
    return [] if isinstance(listed, Unknown) else [each for each in enumerate(listed) if isinstance(each[1], dict)]


def _is_root(entry: Properties) -> bool:
    return entry["device_name"] in ("vda", "/dev/vda")


def _mapping(entry: Properties) -> Document:
    disk: Document
    if source := next((key for key in _SOURCES if entry.get(key)), None):
        disk = {"uuid": entry[source], "source_type": _SOURCES[source], "destination_type": "volume"}
    else:
        size = entry.get("swap_size") or entry.get("ephemeral_size")
        guest_format = "swap" if entry.get("swap_size") else entry.get("ephemeral_format")
        disk = {"source_type": "blank", "destination_type": "local", "volume_size": size, "guest_format": guest_format}
    disk = {key: value for key, value in disk.items() if value}
    return disk | {
        **{key: entry[key] for key in _SETTINGS if entry.get(key)},
        "boot_index": entry.get("boot_index", 0 if source else -1),
        "delete_on_termination": entry.get("delete_on_termination", not source),
    }


def misfits(properties: Properties, server: Document) -> list[str]:
    """The property that maps disks, if the server does not have them."""
    fits = volumes(properties).keys() <= set(attached(server)) and boots_from_volume(properties) != bool(
        server["image"]
    )
    return [] if fits else [OLD if properties.get(OLD) else NEW]


def require_savable(context: Context) -> None:
    """An image holds only a root disk on the host. A volume is saved by its own resource, if it has one."""
    for disk in mappings(context.copy.properties):
        if disk["destination_type"] != "volume":
            continue
        hint = "Make it an OS::Cinder::Volume of this stack"
        if disk["source_type"] != "volume":
            raise StepFailed(f"a snapshot cannot hold the volume that Nova made for the server. {hint}")
        peer = context.peer(disk["uuid"])
        if disk["boot_index"] == 0 and (not peer or peer.external):
            raise StepFailed(f"a snapshot cannot hold volume {disk['uuid']}, which the server boots from. {hint}")


async def vet_delete(context: Context) -> None:
    for volume, disk in volumes(context.copy.properties).items():
        if disk["delete_on_termination"] and f"volume:{volume}" not in context.copy.lent and context.is_kept(volume):
            await _require_sparing(context, volume)


async def spare_kept(context: Context, server: Document) -> None:
    """Keeps the server's delete from destroying a volume that the tree wants or records, or that another attached."""
    given = volumes(context.copy.properties)
    for volume in (it["id"] for it in server.get(ATTACHED, ()) if it["delete_on_termination"]):
        # A volume that Nova made for the server is part of the server, and is deleted with it.
        is_known_to_tree = volume in given or context.peer(volume)
        must_stay = context.is_kept(volume) if is_known_to_tree else await _was_attached_later(context, volume)
        if must_stay:
            await _require_sparing(context, volume)
        # The volume resource's own delete may never come, or may need a backup first.
        if must_stay or (context.peer(volume) and await context.cloud.supports("compute", _CAN_SPARE)):
            await _set_fate(context, volume, dies=False)


async def _was_attached_later(context: Context, volume: str) -> bool:
    """Whether somebody else has attached it, so that no plan has said that it goes with the server."""
    if not made_by_nova(context.copy.properties):
        return True
    found = await context.cloud.read(VOLUMES, volume)
    return found is not None and TOKEN in found["metadata"]


async def _require_sparing(context: Context, volume: str) -> None:
    if not await context.cloud.supports("compute", _CAN_SPARE):
        raise StepFailed(
            f"deleting the server would delete volume {volume}, which is still wanted: "
            f"this cloud's Nova is older than {_CAN_SPARE}, and cannot clear delete_on_termination"
        )


def attached(server: Document) -> list[str]:
    return [volume["id"] for volume in server.get(ATTACHED, ())]


async def await_release(context: Context, ids: Iterable[str]) -> None:
    """Waits for Cinder to catch up with a server that is gone."""
    for volume in ids:
        await wait_briefly(context, VOLUMES, volume, lambda found: _has_left(context, found))


async def hand_over(context: Context, volume: str) -> None:
    await Link(context, context.id, volume).detach()


async def hand_back(context: Context, volume: str) -> None:
    disk = volumes(context.copy.properties)[volume]
    device = disk.get("device_name")
    await Link(context, context.id, volume).attach(device and "/dev/" + device.removeprefix("/dev/"))
    if disk["delete_on_termination"] and await context.cloud.supports("compute", _CAN_SPARE):
        await _set_fate(context, volume, dies=True)


def is_free(volume: Document) -> bool:
    return bool(volume["status"] == "available" or (volume.get("multiattach") and volume["status"] == "in-use"))


def _has_left(context: Context, volume: Document) -> bool:
    link = Link(context, context.id, volume["id"])
    return not link.within(volume) and volume["status"] not in ("detaching", "deleting")


async def _set_fate(context: Context, volume: str, *, dies: bool) -> None:
    url = SERVERS.url(context.id, "os-volume_attachments", volume)
    body = {"volumeAttachment": {"volumeId": volume, "delete_on_termination": dies}}
    with suppress(NotFound):
        await context.cloud.put("compute", url, body, version=_CAN_SPARE)

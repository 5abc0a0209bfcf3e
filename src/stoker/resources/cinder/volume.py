"""OS::Cinder::Volume."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

from stoker.cloud import VOLUME_TYPES, VOLUMES, Cloud, CloudError, Collection, Document, Unanswered
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.resources.adoption import own_object, require_fit
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.cinder import backups
from stoker.resources.cinder.attaching import detached, reattach, way_back
from stoker.resources.cinder.existing import volumes
from stoker.resources.cinder.states import GRACE_SECONDS, PASSING, USABLE, at_rest, failure, usable
from stoker.resources.cinder.volume_schema import (
    ATTRIBUTES,
    CINDERS_OWN_METADATA,
    PROPERTIES,
    TOKEN,
    TYPE_IS_COMPLETE,
    attributes_of,
)
from stoker.resources.cinder.volume_type import doomed_encryption, is_multiattach
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.roles import Obstacle
from stoker.resources.schema import Flaw, Update

_SOURCES = {"image": "imageRef", "snapshot_id": "snapshot_id", "source_volid": "source_volid"}
_REPLACING = [name for name, declared in PROPERTIES.items() if declared.update is Update.REPLACE]
_OPTIONAL = ("name", "description", "availability_zone", "scheduler_hints")
_LABELS = frozenset({"name", "description", "metadata"})
_BROKEN = ("error", "error_deleting", "deleting")
_EXTEND_IN_USE = "3.42"
_SNAPSHOTS = Collection(VOLUMES.service, "/snapshots/detail", "snapshot", "snapshots")
_PROJECT = "os-extended-snapshot-attributes:project_id"
_OWNER = "os-vol-tenant-attr:tenant_id"


class Volume(ResourceType):
    """A disk that outlives the servers that use it."""

    name = "OS::Cinder::Volume"
    properties = PROPERTIES
    attributes = ATTRIBUTES
    service = VOLUMES.service
    lookup = "cinder.volume"
    loss = Disruption.DATA_LOSS
    can_be_kept = True
    snapshots = True
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if "backup_id" in properties:
            return
        # An unknown source may yet turn out empty.
        sources = [name for name in _SOURCES if name in properties and is_known(properties[name])]
        if len(sources) > 1:
            message = f"property '{sources[1]}' cannot be given together with '{sources[0]}'"
            yield Flaw((sources[1],), message, "A volume is filled from one source.")
        elif not properties.keys() & {"size", "snapshot_id", "source_volid"}:
            hint = "Only a volume made from a backup, a snapshot or another volume can go without."
            yield Flaw(("size",), "property 'size' is required", hint)

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return {name: value for name, value in wanted.items() if value or name not in _OPTIONAL}

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name in ("size", "availability_zone") and name in wanted and name not in copy.properties:
            return str(wanted[name]) == copy.attributes.get(name)
        if name == "read_only":
            return bool(wanted.get(name, False) == copy.properties.get(name, False))
        return super().same(name, wanted, copy)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "size" and self._shrinks(wanted, copy):
            return Update.REFUSE, Disruption.NONE
        if name == "backup_id" and name not in wanted:
            return Update.IN_PLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def _shrinks(self, wanted: Properties, copy: Copy) -> bool:
        """A volume that is replaced anyway may have any size."""
        size, present = wanted.get("size"), copy.properties.get("size") or int(copy.attributes.get("size", 0))
        smaller = isinstance(size, int) and size < present
        return smaller and all(self.same(name, wanted, copy) for name in _REPLACING)

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return {"volumes": 1, "gigabytes": size if isinstance(size := properties.get("size"), int) else 0}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(TYPE_IS_COMPLETE, wanted["volume_type"])] if "volume_type" in wanted else ()

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return [physical_id] if physical_id else []

    async def create(self, context: Context) -> str:
        wanted = context.copy.properties
        volume = _labels(context.copy, wanted)
        volume |= {name: wanted[name] for name in ("size", "availability_zone", "volume_type") if name in wanted}
        if "backup_id" in wanted:
            # A restore wipes the token, so it goes into an empty volume, once the id of that is recorded.
            volume["size"] = max(wanted.get("size", 0), await backups.backup_size(context, wanted["backup_id"]))
        else:
            volume |= {key: wanted[name] for name, key in _SOURCES.items() if name in wanted}
        hints = {"OS-SCH-HNT:scheduler_hints": wanted["scheduler_hints"]} if "scheduler_hints" in wanted else {}
        return str(
            (await context.cloud.post(VOLUMES.service, VOLUMES.path, {"volume": volume, **hints}))["volume"]["id"]
        )

    async def find(self, context: Context) -> Sequence[str]:
        token = context.copy.key
        params = {"metadata": json.dumps({TOKEN: token})}
        listed = await context.cloud.list(VOLUMES.service, VOLUMES.listing, VOLUMES.plural, params=params)
        return [volume["id"] for volume in listed if volume["metadata"].get(TOKEN) == token]

    async def finish(self, context: Context) -> Attributes:
        wanted = context.copy.properties
        return await self.update(context, wanted, wanted.keys() & {"backup_id", "read_only"})

    async def observe(self, context: Context) -> Observation:
        volume = await context.cloud.look(VOLUMES, context.id)
        if volume is None:
            return Observation(Health.MISSING, "the volume is gone")
        status, attributes = volume["status"], attributes_of(volume)
        if status in _BROKEN:
            return Observation(Health.BROKEN, f"the volume has the status {status}", attributes)
        if status not in {*USABLE, *PASSING, "reserved"}:
            # Such as error_extending. The data is most likely whole, so it must not be healed by a replacement.
            return Observation(Health.UNKNOWN, f"the volume has the status {status}; ask an operator", attributes)
        if context.copy.external:
            return Observation(attributes=attributes)
        stuck = {"size": volume["size"]} if _has_grown(context.copy, volume) else {}
        if drift := await _drift(context, volume):
            return Observation(Health.DRIFTED, f"changed by hand: {', '.join(drift)}", attributes, drift).with_stuck(
                stuck
            )
        return Observation(attributes=attributes).with_stuck(stuck)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        volume = await usable(context, context.id)
        if "size" in changed and wanted.get("size", 0) > volume["size"]:
            volume = await _extend(context, volume, wanted["size"])
        if "volume_type" in changed:
            volume = await _retype(
                context, volume, wanted.get("volume_type") or await _type_by_default(context, wanted)
            )
        if changed & {"backup_id", "read_only"}:
            volume = await _change_offline(context, volume, wanted, changed)
        elif "attachments" in changed:
            await reattach(context)
        stale = _LABELS if "backup_id" in changed else _LABELS & changed
        if labels := {name: value for name, value in _labels(context.copy, wanted).items() if name in stale}:
            volume = (await context.cloud.put(VOLUMES.service, VOLUMES.url(context.id), {"volume": labels}))["volume"]
        return attributes_of(volume)

    def holdings(self, copy: Copy) -> Iterable[str]:
        return [way_back(copy.id, server) for server in copy.data.get("detached", ())]

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        encryption = doomed_encryption(context, wanted.get("volume_type")) if "volume_type" in changed else []
        return [*encryption, *await _attachments_in_the_way(context, wanted, changed, peers)]

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        volume = await context.cloud.look(VOLUMES, context.id)
        attached = _attachments(volume) if volume else []
        snapshots = await context.cloud.having(_SNAPSHOTS, "volume_id", context.id)
        lasting = (it for it in snapshots if it["status"] != "deleting")
        return [
            *(Obstacle("server", it.id, it.owner) for it in attached if not context.peer(it.id)),
            *(Obstacle("snapshot", it["id"], f"of project {it[_PROJECT]}" if _PROJECT in it else "") for it in lasting),
        ]

    async def delete(self, context: Context) -> None:
        volume = await _released(context) if context.copy.id else None
        if volume is None:
            return
        is_backed_up = volume["status"] == "error_deleting" and context.copy.data.get("backup")
        if context.copy.policy == "Snapshot" and context.copy.ready and not is_backed_up:
            if volume["status"] in _BROKEN:
                raise StepFailed(
                    f"the volume is kept, since Cinder cannot back it up in the status {volume['status']}. "
                    "Have an operator reset it. Or, to lose its data with no backup, set its deletion_policy to Delete"
                )
            await backups.back_up(context)
            await at_rest(context, context.id)
        try:
            await context.cloud.delete(VOLUMES.service, VOLUMES.url(context.id))
        except CloudError as error:
            if not isinstance(error, Unanswered):
                await backups.forget_backup(context)
            raise
        if volume := await at_rest(context, context.id):
            raise await failure(context, context.id, f"Cinder could not delete the volume, which is {volume['status']}")

    async def snapshot(self, context: Context, token: str) -> Mapping[str, Any]:
        return {"backup_id": await backups.save(context, f"stoker-{token}")}

    async def restore(self, context: Context, saved: Mapping[str, Any]) -> None:
        try:
            await _restore(context, saved["backup_id"])
        except CloudError as refusal:
            if "root device" not in str(refusal):
                raise
            raise StepFailed(
                "Cinder restores only a volume that is detached, and Nova will not detach a root disk. "
                f"Boot the server from a new volume whose backup_id is {saved['backup_id']}"
            ) from refusal

    async def discard(self, cloud: Cloud, token: str) -> None:
        await backups.discard(cloud, f"stoker-{token}")

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        wanted, volume = context.copy.properties, await own_object(context, VOLUMES, _OWNER)
        require_fit(context, ["size"] if volume["size"] < wanted.get("size", 0) else [])
        if "backup_id" in wanted:
            await context.remember(restored=wanted["backup_id"])
        return await super().adopt(context, notes)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        return await volumes(project)


async def _attachments_in_the_way(
    context: Context, wanted: Properties, changed: Set[str], peers: Peers
) -> list[Obstacle]:
    """Some changes need it to be on no server. The update itself detaches any but a root disk for two of them."""
    is_asked = context.copy.id and not changed.isdisjoint({"volume_type", "read_only", "backup_id"})
    volume = await context.cloud.look(VOLUMES, context.id) if is_asked else None
    if not (volume and (attachments := volume["attachments"])):
        return []
    if "volume_type" in changed:
        will_be_shared = await is_multiattach(context.cloud, wanted.get("volume_type"), peers)
        if will_be_shared != volume.get("multiattach", False):
            return _attachments(volume)
    is_root = any(str(it["device"]).endswith("da") for it in attachments)  # Such as /dev/vda.
    return _attachments(volume) if is_root and any(_offline_changes(context.copy, volume, wanted, changed)) else []


def _attachments(volume: Document) -> list[Obstacle]:
    servers, claim = (it["server_id"] for it in volume["attachments"]), f"volume:{volume['id']}"
    return [Obstacle("server", it, "to which it is attached", (claim, f"{claim}:{it}")) for it in servers]


def _labels(copy: Copy, wanted: Properties) -> dict[str, Any]:
    return {
        "name": wanted.get("name", copy.physical_name),
        "description": wanted.get("description"),
        "metadata": {**wanted["metadata"], TOKEN: copy.key},
    }


def _is_read_only(volume: Document) -> bool:
    return str(volume["metadata"].get("readonly")).lower() == "true"


async def _is_other_type(cloud: Cloud, volume: Document, type_id: str) -> bool | None:
    """A volume shows only the name of its type. None if the type with this id can no longer be seen."""
    wanted = await cloud.read(VOLUME_TYPES, type_id)
    return None if wanted is None else volume["volume_type"] not in (wanted["name"], type_id)


def _has_grown(copy: Copy, volume: Document) -> bool:
    """Cinder may have made it larger than was asked."""
    made = int(copy.attributes.get("size") or volume["size"])
    return "size" in copy.properties and volume["size"] > max(copy.properties["size"], made)


async def _drift(context: Context, volume: Document) -> dict[str, Any]:
    """Metadata that others have added is no drift."""
    wanted, drift = context.copy.properties, {}
    for name in ("name", "description"):
        # Cinder trims both.
        if name in wanted and wanted[name].strip() != (volume[name] or "").strip():
            drift[name] = volume[name]
    ours = {key: value for key, value in wanted["metadata"].items() if key not in (TOKEN, *CINDERS_OWN_METADATA)}
    if any(volume["metadata"].get(key) != value for key, value in ours.items()):
        drift["metadata"] = attributes_of(volume)["metadata_values"]
    if "read_only" in wanted and wanted["read_only"] != _is_read_only(volume):
        drift["read_only"] = _is_read_only(volume)
    if context.copy.data.get("detached"):  # An update was cut short, and the next one puts it back.
        drift["attachments"] = []
    if "volume_type" in wanted and await _is_other_type(context.cloud, volume, wanted["volume_type"]):
        drift["volume_type"] = volume["volume_type"]
    return drift


async def _act(context: Context, action: Document, version: str | None = None) -> Document:
    await context.cloud.post(VOLUMES.service, VOLUMES.url(context.id, "action"), action, version=version)
    return await usable(context, context.id)


async def _extend(context: Context, volume: Document, size: int) -> Document:
    volume = await _act(context, {"os-extend": {"new_size": size}}, _EXTEND_IN_USE if volume["attachments"] else None)
    if volume["size"] < size:
        raise await failure(context, context.id, f"Cinder could not grow the volume to {size} GiB")
    return volume


async def _type_by_default(context: Context, wanted: Properties) -> str:
    """The id of the type that a new volume would get: its source's, or else the project's default."""
    source = wanted.get("source_volid")
    if "snapshot_id" in wanted:
        reply = await context.cloud.get(VOLUMES.service, f"/snapshots/{wanted['snapshot_id']}")
        source = reply["snapshot"]["volume_id"]
    if source and (volume := await context.cloud.read(VOLUMES, source)):
        return await context.cloud.resolve("cinder.vtype", volume["volume_type"])
    return str((await context.cloud.get(VOLUMES.service, "/types/default"))["volume_type"]["id"])


async def _retype(context: Context, volume: Document, type_id: str) -> Document:
    if await _is_other_type(context.cloud, volume, type_id) is False:
        return volume
    retyped = await _act(context, {"os-retype": {"new_type": type_id, "migration_policy": "never"}})
    if retyped["volume_type"] == volume["volume_type"]:
        raise await failure(context, context.id, "Cinder could not give the volume its new type without moving it")
    return retyped


def _offline_changes(copy: Copy, volume: Document, wanted: Properties, changed: Set[str]) -> tuple[bool, bool]:
    """Whether a backup must be restored, and whether the read-only flag must be set."""
    restores = "backup_id" in changed and wanted.get("backup_id") not in (None, copy.data.get("restored"))
    flags = "read_only" in changed and (wanted.get("read_only", False) != _is_read_only(volume) or not copy.ready)
    return restores, flags


async def _change_offline(context: Context, volume: Document, wanted: Properties, changed: Set[str]) -> Document:
    """The changes that Cinder makes only to a volume that is not attached."""
    backup, read_only = wanted.get("backup_id"), wanted.get("read_only", False)
    restores, flags = _offline_changes(context.copy, volume, wanted, changed)
    if restores or flags:
        async with detached(context, volume):
            if restores:
                await context.remember(restored=None)
                await backups.overwrite(context, wanted["backup_id"])
                await context.remember(restored=backup)
            if flags:
                await _act(context, {"os-update_readonly_flag": {"readonly": read_only}})
    await reattach(context)
    return await usable(context, context.id)


async def _restore(context: Context, backup_id: str) -> None:
    size, volume = await backups.backup_size(context, backup_id), await usable(context, context.id)
    if size > volume["size"]:  # The one that was saved had been grown by hand.
        volume = await _extend(context, volume, size)
    async with detached(context, volume):
        await backups.overwrite(context, backup_id)
        # The metadata is now that of the volume that was saved, with its token.
        metadata = _labels(context.copy, context.copy.properties)["metadata"]
        await context.cloud.post(VOLUMES.service, VOLUMES.url(context.id, "metadata"), {"metadata": metadata})


async def _released(context: Context) -> Document | None:
    """The volume at rest and on no server. It waits a while for a server of the tree that is on its way out."""
    deadline = context.clock.now() + GRACE_SECONDS

    def released(volume: Document | None) -> bool:
        servers = [each["server_id"] for each in volume["attachments"]] if volume else []
        staying = any(context.is_kept(server) or not context.peer(server) for server in servers)
        return not servers or staying or context.clock.now() > deadline

    volume = await at_rest(context, context.id)
    if not released(volume):
        await context.cloud.wait(VOLUMES, context.id, released)
        volume = await at_rest(context, context.id)
    if volume and volume["attachments"]:
        raise CloudError(f"the volume is still attached to server {volume['attachments'][0]['server_id']}", 400)
    return volume

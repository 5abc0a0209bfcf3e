"""Backs a volume up, for a stack's snapshot or for `deletion_policy: Snapshot`, and restores one."""

from contextlib import suppress

from stoker.cloud import BACKUPS, Cloud, CloudError, Document, NotFound, NotReached
from stoker.resources.base import Context, StepFailed
from stoker.resources.cinder.states import usable

_BUSY = ("creating", "restoring", "deleting")


async def backup_size(context: Context, backup_id: str) -> int:
    return int((await context.cloud.get(BACKUPS.service, BACKUPS.url(backup_id)))["backup"]["size"])


async def overwrite(context: Context, backup_id: str) -> None:
    """Replaces the volume's data, and its metadata too."""
    await _at_rest(context.cloud, backup_id)  # A backup serves one restore at a time.
    await context.cloud.post(BACKUPS.service, BACKUPS.url(backup_id, "restore"), {"restore": {"volume_id": context.id}})
    await usable(context, context.id)


async def save(context: Context, name: str) -> str:
    """Returns the id of the backup of this name, which it makes unless an earlier try has."""
    cloud = context.cloud
    await usable(context, context.id)
    begun = await cloud.having(BACKUPS, "name", name)
    request = {"volume_id": context.id, "name": name, "description": context.copy.physical_name, "force": True}
    backup = begun[0] if begun else (await cloud.post(BACKUPS.service, BACKUPS.path, {"backup": request}))["backup"]
    if reason := await _failure(cloud, backup["id"]):
        raise StepFailed(f"the backup of the volume failed: {reason}")
    await usable(context, context.id)
    return str(backup["id"])


async def discard(cloud: Cloud, name: str) -> None:
    for backup in await cloud.having(BACKUPS, "name", name):
        if await _at_rest(cloud, backup["id"]):
            with suppress(NotFound, NotReached):  # Without a backup service, Cinder's 404 is about that.
                await cloud.delete(BACKUPS.service, BACKUPS.url(backup["id"]))
        left = await _at_rest(cloud, backup["id"])
        # One that failed holds no data, and a cloud without a backup service can never delete its record.
        if left and backup["status"] != "error":
            raise StepFailed(f"Cinder could not delete backup {left['id']}: {_reason(left)}")


async def back_up(context: Context) -> None:
    """The last backup of a volume. Repeatable: it carries a token in its description, until `forget_backup`."""
    cloud = context.cloud
    if not context.copy.data.get("backup"):
        await context.remember(backup=f"stoker:{context.random.getrandbits(128):032x}")
    request = {"volume_id": context.id, "description": context.copy.data["backup"]}
    listed = await cloud.having(BACKUPS, "volume_id", context.id)
    begun = next((each for each in listed if each["description"] == request["description"]), None)
    begun = begun or (await cloud.post(BACKUPS.service, BACKUPS.path, {"backup": request}))["backup"]
    if reason := await _failure(cloud, begun["id"]):
        await forget_backup(context)
        raise StepFailed(f"the volume is kept, since its last backup failed: {reason}")


async def forget_backup(context: Context) -> None:
    """The volume lives on, so its next delete needs a backup of its own."""
    if context.copy.data.get("backup"):
        await context.remember(backup=None)


async def _at_rest(cloud: Cloud, backup_id: str) -> Document | None:
    return await cloud.wait(BACKUPS, backup_id, lambda backup: backup is None or backup["status"] not in _BUSY)


async def _failure(cloud: Cloud, backup_id: str) -> str | None:
    """Waits for a new backup. If it fails, this deletes it and says why."""
    backup = await _at_rest(cloud, backup_id)
    if backup and backup["status"] == "available":
        return None
    with suppress(CloudError):
        await cloud.delete(BACKUPS.service, BACKUPS.url(backup_id))
    return _reason(backup) if backup else "it is gone"


def _reason(backup: Document) -> str:
    return " ".join((backup["fail_reason"] or f"it has the status {backup['status']}").split())

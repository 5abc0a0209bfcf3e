"""Waiting for a volume to come to rest, and saying why it came to the wrong state."""

from contextlib import suppress

from stoker.cloud import VOLUMES, CloudError, Document
from stoker.resources.base import Context, StepFailed

USABLE = frozenset({"available", "in-use"})
PASSING = frozenset(
    {
        "attaching",
        "backing-up",
        "creating",
        "deleting",
        "detaching",
        "downloading",
        "extending",
        "restoring-backup",
        "retyping",
        "uploading",
    }
)

GRACE_SECONDS = 60
"""How long to wait on a state that is usually brief, but may last: a shelved server keeps its volumes `reserved`."""

_USER_MESSAGES = "3.5"


async def at_rest(context: Context, volume_id: str) -> Document | None:
    """The volume, once Cinder is no longer working on it. None if it is gone."""
    deadline = context.clock.now() + GRACE_SECONDS

    def rests(volume: Document | None) -> bool:
        if volume and volume["status"] == "reserved":
            return context.clock.now() > deadline
        return volume is None or volume["status"] not in PASSING

    volume = await context.cloud.read(VOLUMES, volume_id)
    return volume if rests(volume) else await context.cloud.wait(VOLUMES, volume_id, rests)


async def usable(context: Context, volume_id: str) -> Document:
    """The volume at rest, unless it is gone or in error."""
    volume = await at_rest(context, volume_id)
    if volume is None:
        raise StepFailed(f"volume {volume_id} is gone")
    if volume["status"].startswith("error"):
        raise await failure(context, volume_id, f"volume {volume_id} has the status {volume['status']}")
    return volume


async def failure(context: Context, volume_id: str, summary: str) -> StepFailed:
    """A volume carries no fault of its own, so this adds the last message that Cinder left about it."""
    with suppress(CloudError):
        params = {"resource_uuid": volume_id}
        listed = await context.cloud.list(
            VOLUMES.service, "/messages", "messages", params=params, version=_USER_MESSAGES
        )
        if messages := [message for message in listed if message.get("resource_uuid") == volume_id]:
            return StepFailed(f"{summary}: {max(messages, key=lambda each: each['created_at'])['user_message']}")
    return StepFailed(summary)

"""What befalls the stack's objects between two operations."""

import asyncio
from contextlib import suppress

from stoker.sandbox import SandboxError
from tests.simulation import promises

DELETED, IN_ERROR, STOPPED, SOFT_DELETED = HARMS = (
    "an object deleted",
    "an object in ERROR",
    "a server stopped",
    "a server soft-deleted",
)
_LONGEST_TRANSITION = 0.2


def in_cloud(user):
    return [path for path in user.open_to_change() if user.wishes[path].kind in promises.TYPES.values()]


def loose_volumes(user):
    """Only an operator can free an attached volume that is in error."""
    return [path for path, wish in user.wishes.items() if wish.kind == "volume" and not path.endswith("_disk")]


async def harm_some(user):
    """Returns whether it has."""
    paths, random = in_cloud(user), user.random
    for path in random.sample(paths, min(len(paths), random.randint(1, 2))):
        if user.wishes[path].kind == "server":
            how = random.choice([DELETED, IN_ERROR, STOPPED, *[SOFT_DELETED] * 3 * user.scene.soft_deletes])
        else:
            how = random.choice([DELETED, IN_ERROR]) if path in loose_volumes(user) else DELETED
        harm(user, path, how)
    await asyncio.sleep(_LONGEST_TRANSITION)
    return bool(user.harmed)


def harm(user, path, how):
    sandbox, ids = user.scene.sandbox, user.wishes.ids
    with suppress(SandboxError):  # It is in use.
        if how == SOFT_DELETED:
            sandbox.request("compute", "DELETE", f"/servers/{ids[path]}")
        else:
            {DELETED: sandbox.delete, IN_ERROR: sandbox.fail, STOPPED: sandbox.stop}[how](ids[path])
        user.scene.occur("fault", how, path)
        user.scene.oracle.note_deleted_by_hand()
        left = promises.contents(sandbox)
        gone = (it for it, wish in user.wishes.items() if wish.kind in promises.TYPES.values() and ids[it] not in left)
        user.harmed |= {path: how, **dict.fromkeys(gone, DELETED)}


async def mark_volumes_in_error(user):
    """Nothing else replaces them. Returns whether there are any."""
    paths = [path for path, how in user.harmed.items() if how == IN_ERROR and user.wishes[path].kind == "volume"]
    for path in paths:
        await user.mark(path)
    return bool(paths)

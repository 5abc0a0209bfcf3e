"""The use cases that have a server watch a stack, and stop that."""

import zlib
from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.errors import InputError, Problem, summary
from stoker.model.records import Root
from stoker.model.refusals import Missing, NotSupported
from stoker.model.watching import Watch, WatchSettings
from stoker.service.command.watch import checked_settings
from stoker.service.command.workspace import Workspace
from stoker.store import LOCAL, Batch, Transaction, intact, watches

_SHORTEST_INTERVAL = 1


class WatchChange(Struct, frozen=True):
    stack: str
    changed: bool = True
    error: str = ""
    """Why it was refused."""


async def set_watch(workspace: Workspace, name: str, settings: WatchSettings) -> WatchChange:
    """From now on a server checks and heals the stack, with these settings."""
    return await _set(workspace, workspace.stacks.find(name), _for_a_server(settings), workspace.clock.now())


async def set_all_watches(workspace: Workspace, settings: WatchSettings) -> list[WatchChange]:
    """Has a server watch each stack that exists now. One that is refused holds up no other."""
    valid, now = _for_a_server(settings), workspace.clock.now()
    return await _for_each(workspace, lambda root: _set(workspace, root, valid, next_round(root.id, valid, now)))


async def clear_watch(workspace: Workspace, name: str) -> WatchChange:
    """No server watches the stack any more. A heal that has begun goes on."""
    return await _clear(workspace, workspace.stacks.find(name))


async def clear_all_watches(workspace: Workspace) -> list[WatchChange]:
    """No server watches any of the stacks any more."""
    return await _for_each(workspace, lambda root: _clear(workspace, root))


def next_round(stack: str, settings: WatchSettings, now: float) -> float:
    """Each stack has a place of its own in the interval, so the rounds are spread out again after any delay."""
    place = zlib.crc32(stack.encode()) / 2**32 * settings.interval
    return now + settings.interval - (now - place) % settings.interval


def _for_a_server(settings: WatchSettings) -> WatchSettings:
    if (valid := checked_settings(settings)).interval < _SHORTEST_INTERVAL:
        raise InputError(Problem(f"a server's interval must be at least {_SHORTEST_INTERVAL} second"))
    return valid


async def _for_each(workspace: Workspace, change: Callable[[Root], Awaitable[WatchChange]]) -> list[WatchChange]:
    results = []
    for root in workspace.roots():
        try:
            results.append(await change(intact(root)))
        except InputError as error:
            results.append(WatchChange(root.name, changed=False, error=summary(error.problems)))
    return results


async def _set(workspace: Workspace, root: Root, settings: WatchSettings, due_at: float) -> WatchChange:
    """It takes no lock, so it works on a busy stack and makes no plan stale."""
    if workspace.login.is_configured:
        await workspace.world(root)  # It refuses the wrong cloud.
    if root.project == LOCAL:
        hint = "It was made with no need to log in. Watch it with `stoker watch`, without --detach."
        raise NotSupported(f"the stack {root.name} is in no project, so no server sees it", hint)
    await workspace.require_trust(root)
    with workspace.store.writing(root) as rows:
        watch = Watch(root.id, settings, workspace.runner.user, workspace.clock.now(), workspace.public_url)
        if earlier := rows.record(Watch, root.id):  # New settings may allow what was refused, so it tries at once.
            kept = earlier.memory if settings == earlier.settings else replace(earlier.memory, tries=(), last=())
            watch = replace(
                watch, memory=kept, operation=earlier.operation, public_url=watch.public_url or earlier.public_url
            )
        _store(workspace, rows, watch)
        watches.schedule(rows.connection, root.id, due_at)
    return WatchChange(root.name)


async def _clear(workspace: Workspace, root: Root) -> WatchChange:
    with workspace.store.writing(root) as rows:
        if is_watched := rows.count(Watch) > 0:
            _store(workspace, rows, None)
    return WatchChange(root.name, is_watched)


def _store(workspace: Workspace, rows: Transaction, watch: Watch | None) -> None:
    if (root := rows.root()[0]).is_deleted:
        raise Missing(f"the stack {root.name} has been destroyed meanwhile")
    entry = workspace.runner.new_entry("WATCH" if watch else "UNWATCH", root.input)
    batch = Batch(records={(Watch, root.id): watch})
    batch.record(replace(entry, message=watch.settings.describe() if watch else ""))
    rows.write(batch)

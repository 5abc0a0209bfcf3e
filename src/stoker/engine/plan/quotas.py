"""Checks a plan's peak usage against the quotas. It counts only what is certain, so it refuses no plan that fits."""

import asyncio
import shlex
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import accumulate

from msgspec import Struct

from stoker.cloud import Cloud, CloudError
from stoker.cloud.quotas import SERVICE_OF, Room, read_room
from stoker.cloud.services import service_of
from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.state.options import Adopt, Rollback
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.paths import join, lineage, parent
from stoker.model.records import Health
from stoker.model.sites import HOME, Site
from stoker.resources.base import Properties
from stoker.resources.registry import kind_of

_PATHS_SUGGESTED = 8
_Count = Callable[[Cloud, Properties], Awaitable[Mapping[str, int]]]


class _Use(Struct, frozen=True):
    path: str
    site: Site
    amounts: Counter[str]
    kept_to_the_end: bool = False
    """An old copy uses it until the clean-up, or until its batch is done."""


async def check_quotas(tree: Tree, plan: ExecutionPlan) -> tuple[list[Problem], list[Problem]]:
    """Returns the shortfalls, and a warning for each quota that cannot be read."""
    shortfalls: list[Problem] = []
    warnings: list[Problem] = []
    if isinstance(tree.options.mode, Rollback | Adopt) or not (taken := await _taken(tree)):
        return shortfalls, warnings
    freed = await _freed(tree, plan)
    for place, site in {use.site.place: use.site for use in taken}.items():
        taken_there, freed_there = ([use for use in uses if use.site.place == place] for uses in (taken, freed))
        shortfalls += await _shortfalls(tree, plan, site, taken_there, freed_there, warnings)
    return shortfalls, warnings


async def _shortfalls(
    tree: Tree, plan: ExecutionPlan, site: Site, taken: list[_Use], freed: list[_Use], warnings: list[Problem]
) -> list[Problem]:
    shortfalls = []
    peaks = {name: _peak(plan, name, taken, freed) for name in sorted({it for use in taken for it in use.amounts})}
    being_set = {
        node.kind.service for node in tree.changing() if node.kind.sets_quota and node.site.region == site.region
    }
    services = sorted({SERVICE_OF[name] for name, peak in peaks.items() if peak > 0} - being_set)
    rooms: dict[str, Room] = {}
    for found in await asyncio.gather(*(_read(tree, site, service, warnings) for service in services)):
        rooms |= found
    excess = {
        name: peak - rooms[name].free for name, peak in peaks.items() if name in rooms and peak > rooms[name].free
    }
    can_reorder = tree.options.scope.is_whole and tree.world.dialect.can_delete_first
    hint = _advice(excess, freed if can_reorder else [])
    for name in excess:
        room, title = rooms[name], service_of(SERVICE_OF[name]).title
        numbers = f"it needs {peaks[name]:,} more at its peak, and {room.used:,} of {room.limit:,} are in use"
        shortfalls.append(Problem(f"the apply exceeds {title}'s quota of {name}{_where(site)}: {numbers}", hint=hint))
    return shortfalls


def _where(site: Site) -> str:
    return "" if site.place == HOME.place else f" in {site}"


async def _read(tree: Tree, site: Site, service: str, warnings: list[Problem]) -> dict[str, Room]:
    try:
        return await read_room(tree.world.cloud.at(site), service)
    except CloudError as error:
        quota = f"{service_of(service).title}'s quota{_where(site)}"
        warnings.append(Problem(f"{quota} cannot be read, and is not checked: {error}"))
        return {}


async def _amounts(cloud: Cloud, count: _Count, properties: Properties) -> Counter[str]:
    try:
        return Counter(await count(cloud, properties))
    except CloudError:
        return Counter()


async def _taken(tree: Tree) -> list[_Use]:
    """What new copies and updates add to the usage."""
    taken, intents = [], tree.ledger.intents
    for node in tree.changing():
        kind, wanted, decision, copy = node.kind, node.wanted, node.decision, node.copy
        is_sure = not (node.open or wanted.opaque) and (decision.certain or decision.action is Action.CREATE)
        if not (kind.service and is_sure) or wanted.external_id is not None:
            continue
        if copy is None or not (copy.id or copy.key in intents):
            taken.append(_Use(node.path, node.site, await _amounts(node.cloud, kind.usage, wanted.properties)))
        elif decision.edited and copy.key not in intents:
            growth = await _amounts(node.cloud, kind.usage, wanted.properties)
            growth.subtract(await _amounts(node.cloud, kind.usage, copy.properties))
            taken.append(_Use(node.path, node.site, growth))
    return taken


async def _freed(tree: Tree, plan: ExecutionPlan) -> list[_Use]:
    freed, old = [], OldCopies(tree.ledger, plan.removals)
    for copy in (it for key, it in tree.ledger.copies.items() if key in plan.removals.doomed):
        if (kind := kind_of(copy)).service and not old.is_retained(copy):
            amounts = await _amounts(tree.world.cloud.at(copy.site), kind.frees, copy.properties)
            if old.health(copy) is Health.MISSING:  # It may have left objects of other services behind.
                amounts = Counter({name: it for name, it in amounts.items() if SERVICE_OF[name] != kind.service})
            stays = copy.key not in plan.removals.first and not old.is_unusable(copy)
            freed.append(_Use(copy.path, copy.site, amounts, stays))
    return freed


def _peak(plan: ExecutionPlan, name: str, taken: list[_Use], freed: list[_Use]) -> int:
    """Old copies stay beside new ones, but in a roll only until their batch is done."""
    batch_of = {
        join(group, member): number
        for group, roll in plan.rolls.items()
        for number, batch in enumerate(roll.batches if roll else ())
        for member in batch
    }
    level = 0
    rises: defaultdict[str, Counter[int]] = defaultdict(Counter)
    falls: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for use, sign in (*((it, 1) for it in taken), *((it, -1) for it in freed)):
        member = next((it for it in lineage(use.path) if plan.rolls.get(parent(it))), None)
        if member in batch_of:
            steps = falls if use.kept_to_the_end else rises
            steps[parent(str(member))][batch_of[str(member)]] += sign * use.amounts[name]
        elif member or not use.kept_to_the_end:
            level += sign * use.amounts[name]
    roll_peaks = [0]
    for group in sorted(rises.keys() | falls.keys()):
        batches = range(max([*rises[group], *falls[group]]) + 1)
        levels = list(accumulate(steps[group][it] for it in batches for steps in (rises, falls)))
        level += levels[-1]
        roll_peaks.append(max(levels) - levels[-1])
    return level + max(roll_peaks)


def _advice(excess: dict[str, int], freed: list[_Use]) -> str:
    paths = list(dict.fromkeys(_enough(dict(excess), [use for use in freed if use.kept_to_the_end])))
    if "" in paths:
        return "Free some, or ask for a larger quota."
    while len(paths) > _PATHS_SUGGESTED and any(map(parent, paths)):
        paths = list(dict.fromkeys(parent(path) or path for path in paths))
    words = [word for path in paths for word in ("--delete-first", path)]
    return (
        f"Raise the quota. Or give up old copies, with any data, before the new ones are made: add {shlex.join(words)}"
    )


def _enough(lacking: dict[str, int], candidates: list[_Use]) -> Iterator[str]:
    """The paths whose early delete would free what is lacking. If even all are not enough, the last is empty."""
    for use in candidates:
        if any(amount > 0 and use.amounts[name] for name, amount in lacking.items()):
            lacking = {name: amount - use.amounts[name] for name, amount in lacking.items()}
            yield use.path
    if any(amount > 0 for amount in lacking.values()):
        yield ""

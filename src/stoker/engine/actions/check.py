"""A check: it only looks."""

from collections.abc import Iterable

from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.observe import observe
from stoker.engine.state.status import shown_copies
from stoker.engine.state.world import World
from stoker.model.errors import listed
from stoker.model.records import Copy, Finding, Health, Progress, Verb
from stoker.model.waiting import all_of
from stoker.resources.base import Observation
from stoker.resources.differences import drift_of, in_brief
from stoker.resources.registry import kind_of
from stoker.resources.rest import RestType


async def check(world: World, ledger: Ledger, events: Events) -> list[Finding]:
    """Observes every leaf, and records what is wrong with it in place of what an earlier check saw."""
    found = await look_at(world, ledger, leaves := list(shown_copies(ledger).values()))
    for copy in leaves:
        note(ledger, events, copy, found.get(copy.key))
    ledger.journal.note_check(world.clock.now())
    return list(found.values())


async def look_at(world: World, ledger: Ledger, copies: Iterable[Copy]) -> dict[str, Finding]:
    """By key. All are observed at the same moment, so that they share list calls. It records nothing."""
    looks = [_finding_of(world, ledger, copy) for copy in copies if kind_of(copy).service]
    return {finding.key: finding for finding in await all_of(looks) if finding}


def note(ledger: Ledger, events: Events, copy: Copy, finding: Finding | None) -> None:
    if finding:
        ledger.put(finding)
        events.of_copy(copy, Verb.CHECK, Progress.FAILED, f"{finding.finding}: {finding.detail}")
    else:
        ledger.clear(Finding, copy.key)


async def _finding_of(world: World, ledger: Ledger, copy: Copy) -> Finding | None:
    seen = await observe(world, ledger, copy) if copy.id else Observation(Health.MISSING, "it was never created")
    if seen.health is Health.HEALTHY and copy.lent:
        what = listed(sorted({claim.partition(":")[0] for claim in copy.lent}))
        seen = Observation(Health.DRIFTED, f"an update that did not complete has made it let go of its {what}")
    if seen.health is Health.HEALTHY:
        return None
    drift = drift_of(copy, seen)
    items = in_brief(drift) if isinstance(kind_of(copy), RestType) else ""  # Other types say more in their detail.
    return Finding(copy.key, copy.path, seen.health, seen.detail + items, drift)

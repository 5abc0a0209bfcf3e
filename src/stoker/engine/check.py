"""A check: the walk that only looks."""

from functools import partial

from stoker.engine.events import Events
from stoker.engine.ledger import Ledger, kind_of
from stoker.engine.observe import observe
from stoker.engine.standing import standing
from stoker.engine.walk import Walk
from stoker.engine.world import World
from stoker.model.records import Copy, Finding, Health, Progress, Verb
from stoker.resources.base import Observation


async def check(world: World, ledger: Ledger, events: Events) -> list[Finding]:
    """Observes every leaf, and records what is wrong with it in place of what an earlier check saw."""

    async def step(copy: Copy) -> bool:
        await look_at(world, ledger, events, copy)
        return True

    walk = Walk()
    leaves = [copy for copy in standing(ledger).values() if kind_of(copy).service]
    for copy in leaves:
        walk.add(copy.key, (), partial(step, copy))
    await walk.run()
    return [ledger.findings[copy.key] for copy in leaves if copy.key in ledger.findings]


async def look_at(world: World, ledger: Ledger, events: Events, copy: Copy) -> Finding | None:
    seen = await observe(world, ledger, copy) if copy.id else Observation(Health.MISSING, "it was never created")
    if seen.health is Health.HEALTHY:
        ledger.clear(Finding, copy.key)
    else:
        ledger.put(Finding(copy.key, copy.path, seen.health, seen.detail))
        events.of_copy(copy, Verb.CHECK, Progress.FAILED, f"{seen.health}: {seen.detail}")
    return ledger.findings.get(copy.key)

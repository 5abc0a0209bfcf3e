"""A check: the walk that only looks."""

from functools import partial

from stoker.engine.describe import AS_DECLARED, by_name
from stoker.engine.events import Events
from stoker.engine.ledger import Ledger, kind_of
from stoker.engine.observe import observe
from stoker.engine.standing import standing
from stoker.engine.walk import Walk
from stoker.engine.world import World
from stoker.model.records import Copy, Drift, Finding, Health, Progress, Verb
from stoker.model.values import MASK, Value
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
    if finding := await finding_of(world, ledger, copy):
        ledger.put(finding)
        events.of_copy(copy, Verb.CHECK, Progress.FAILED, f"{finding.finding}: {finding.detail}")
    else:
        ledger.clear(Finding, copy.key)
    return finding


async def finding_of(world: World, ledger: Ledger, copy: Copy) -> Finding | None:
    """It records nothing."""
    seen = await observe(world, ledger, copy) if copy.id else Observation(Health.MISSING, "it was never created")
    if seen.health is Health.HEALTHY:
        return None
    drift = (_drift(copy, name, it, mendable=name in seen.drift) for name, it in {**seen.stuck, **seen.drift}.items())
    return Finding(copy.key, copy.path, seen.health, seen.detail, tuple(drift))


def _drift(copy: Copy, name: str, found: Value, *, mendable: bool) -> Drift:
    if name in copy.secrets:
        return Drift(name, MASK, MASK, mendable)
    wanted = copy.properties.get(name, "ACTIVE" if name == "status" else AS_DECLARED)
    return Drift(name, by_name(wanted, copy.names), by_name(found, copy.names), mendable)

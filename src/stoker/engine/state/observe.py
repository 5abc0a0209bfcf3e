"""Reads a copy's object from the cloud. A plan does that only for the copies that are in doubt."""

from msgspec.structs import replace

from stoker.cloud import CloudError, NotFound
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.masking import scrub
from stoker.model.records import Copy, Health, Verb
from stoker.resources.base import Observation, StepFailed
from stoker.resources.copies import secrets_of
from stoker.resources.expected_drift import without_expected_drift
from stoker.resources.registry import kind_of

UNSEEN = Observation()


async def observe(world: World, ledger: Ledger, copy: Copy) -> Observation:
    try:
        seen = await kind_of(copy).observe(CopyContext(world, ledger, copy))
    except NotFound as error:
        seen = Observation(Health.MISSING, str(error))
    except (CloudError, StepFailed) as error:
        seen = Observation(Health.UNKNOWN, str(error))
    seen = without_expected_drift(seen, copy.metadata)
    return replace(seen, detail=scrub(seen.detail, secrets_of(copy))) if seen.detail else seen


async def observe_if_in_doubt(world: World, ledger: Ledger, copy: Copy, *, in_use: bool = True) -> Observation:
    """A copy in use with no error, intent, finding or mark is assumed to be healthy, without a call."""
    key, intent = copy.key, ledger.intents.get(copy.key)
    doubts = not in_use or intent or copy.error or copy.lent or key in ledger.findings or key in ledger.marks
    seen = await observe(world, ledger, copy) if copy.id and doubts else UNSEEN
    if seen.restorable and copy.ready:  # It still has its data, so a plan must not take it for gone.
        seen = replace(seen, health=Health.BROKEN)
    if intent and intent.verb is Verb.DELETE and seen.health is not Health.MISSING:
        # The delete request may still take effect, so the object cannot be relied on even if it is still there.
        return Observation(Health.BROKEN if copy.id else Health.MISSING, "its delete had begun")
    return seen

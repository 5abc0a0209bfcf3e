"""An import's step for one resource, which Heat may have lost, failed to make, or not yet updated."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from stoker.cloud import LOOKUPS
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.converge.name_lookup import NameLookup
from stoker.engine.converge.tree import DecidedNode
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.events import Events
from stoker.engine.state.observe import observe
from stoker.engine.state.options import Adopt
from stoker.model.errors import Failure, InputError
from stoker.model.records import Finding, Health, Progress, Verb
from stoker.model.values import is_known, known_part, reveal
from stoker.resources.as_made import changed_since, properties_in


async def import_resource(
    node: DecidedNode, mode: Adopt, add_copy: Callable[[], str], writes: CloudWrites, events: Events
) -> None:
    existing, ledger = mode.objects.get(node.path, {}), node.stack.tree.ledger
    if (made_with := existing.get("properties")) is not None:
        await _take_properties(node, made_with)
    failure, physical_id = existing.get("failure"), existing.get("id")
    if (failure and not (physical_id and node.kind.service)) or (mode.is_unfinished and not existing):
        properties, metadata = known_part([dict(node.wanted.properties), node.wanted.metadata])
        ledger.amend(key := add_copy(), id=physical_id, properties=properties, metadata=metadata or {})
        if failure:
            writes.fail(key, failure)
        return
    if not is_known([dict(node.wanted.properties), node.wanted.metadata]):
        raise StepAborted(Failure(node.path, "it reads a resource that Heat has not made"))
    if node.kind.attachment and physical_id == node.definition.name:  # Heat gives some links no id.
        physical_id = node.kind.foresee_reference(node.wanted.properties) or physical_id
    key = add_copy()
    try:
        await writes.adopt(key, physical_id, existing.get("notes", {}), as_it_is=True)
    except StepAborted:
        if failure:
            ledger.amend(key, id=physical_id)
            writes.fail(key, failure)
        elif not (physical_id and await _take_as_lost(node, mode, key, physical_id, events)):
            raise


async def _take_properties(node: DecidedNode, made_with: Mapping[str, Any]) -> None:
    """The record says what the object has, so the next plan shows what is left of Heat's update."""
    kind, wanted = node.kind, node.wanted
    if kind.free_form or not (changed := changed_since(kind, made_with, wanted.marked, wanted.properties)):
        return
    old = {name: value for name, value in properties_in(kind, made_with).items() if name in changed}
    kept = {name: value for name, value in reveal(dict(wanted.marked)).items() if name not in changed}
    resolved = await NameLookup(node.stack.tree).resolve(node, kind, replace(wanted, properties=kept | old), None)
    if resolved.problems:
        raise InputError(*resolved.problems)
    node.wanted = resolved.wanted


async def _take_as_lost(node: DecidedNode, mode: Adopt, key: str, physical_id: str, events: Events) -> bool:
    """Returns whether its object is gone, which is then a finding."""
    tree, kind = node.stack.tree, node.kind
    # Another user's key pair looks the same as a lost one. A saved private key outlives its pair, and must not be lost.
    is_a_users = kind.lookup and LOOKUPS[kind.lookup].per_user
    if not kind.service or (is_a_users and (not mode.as_owner or node.wanted.properties.get("save_private_key"))):
        return False
    lost = replace(tree.ledger.copies[key], id=physical_id, ready=True)
    seen = await observe(tree.world, tree.ledger, lost)
    if seen.health is not Health.MISSING or seen.restorable:
        return False
    attributes = {**dict.fromkeys(kind.attributes), **kind.foresee(lost.properties)}
    lost = tree.ledger.amend(key, id=physical_id, ready=True, error="", attributes=attributes)
    tree.ledger.put(Finding(key, node.path, seen.health, seen.detail))
    events.of_copy(lost, Verb.CHECK, Progress.FAILED, f"{seen.health}: {seen.detail}")
    return True

"""Picks the copy that serves a resource, if one does, and decides what it needs."""

from msgspec.structs import replace

from stoker.engine.converge.decide import NEW, Decision, Recorded, decide
from stoker.engine.converge.name_lookup import NameLookup, Resolved
from stoker.engine.converge.rollback_rules import (
    displaced_back,
    former_values,
    has_made_way,
    is_harmless,
    must_stay,
    without_harm,
)
from stoker.engine.converge.tree import Node
from stoker.engine.state.kept import returnable, was_there
from stoker.engine.state.ledger import unplaced
from stoker.engine.state.observe import observe_if_in_doubt
from stoker.model.changes import Action
from stoker.model.errors import Problem
from stoker.model.records import Copy, Health
from stoker.resources.availability import forbidden_type
from stoker.resources.base import ResourceType
from stoker.resources.expected_drift import without_expected_drift
from stoker.resources.registry import kind_of
from stoker.resources.wanted import Wanted

Candidate = tuple[Decision, Recorded, Resolved]

FIXED_EXTERNAL_ID = "external_id cannot be added, removed or changed, nor the type with it"
_NEW_EXTERNAL_ID = "Let go of the object with `stoker release`, which leaves it in the cloud, then apply or adopt."


async def choose(node: Node, kind: ResourceType, wanted: Wanted, names: NameLookup) -> list[Problem]:
    """Sets the node's copy and decision. Returns the problems that prevent the step."""
    tree, best = node.stack.tree, await _best(node, kind, wanted, names)
    while best and best[0].reuses and _is_going(node, best[1].copy):  # Another step has begun to delete it.
        best = await _best(node, kind, wanted, names)
    if best and best[0].reuses:
        decision, node.recorded, resolved = best
        node.key = node.recorded.copy.key
        tree.chosen.add(node.key)
    else:
        decision, node.recorded = best[:2] if best else (NEW, None)
        resolved = await names.resolve(node, kind, wanted, None)
    node.wanted, node.lookups, node.decision = resolved.wanted, resolved.lookups, decision
    if kind.name in tree.options.forbidden_types and decision.action is not Action.KEEP and not node.open:
        return [node.located(forbidden_type(kind), "type")]
    deferred = ("external_id",) if tree.planning and not tree.world.dialect.refuses_forbidden_updates else ()
    return resolved.problems + [_refusal(node, name) for name in decision.refused if name not in deferred]


async def _best(node: Node, kind: ResourceType, wanted: Wanted, names: NameLookup) -> Candidate | None:
    """In going back, a kept copy comes before one that would have to change, or that is newer than the revision."""
    tree, best = node.stack.tree, await _best_in_stack(node, kind, wanted, names)
    if tree.ledger.root.kept_until is None:
        return best
    is_as_wanted = best and best[0].action is Action.KEEP and best[1].copy.current
    if best and is_as_wanted and (tree.options.revision is None or was_there(tree.options, best[1].copy)):
        return best
    if node.definition.name in node.stack.spares:  # It would be deleted at the end.
        return best
    can_serve = best is not None and is_harmless(best[0]) and not best[0].refused
    aside = tree.ledger.aside_in(node.stack.recorded_id).get(node.definition.name, {})
    for copy in returnable(tree.options, [*node.copies, *aside.values()]):
        if was_there(tree.options, copy) or not can_serve:
            candidate = await _decide_for(node, kind, wanted, names, copy)
            if is_harmless(candidate[0]) and not candidate[0].refused:
                return candidate
    return best


async def _best_in_stack(node: Node, kind: ResourceType, wanted: Wanted, names: NameLookup) -> Candidate | None:
    """The copy in use, if it can serve; then an older one that fits; else the copy in use, to be replaced."""
    tree = node.stack.tree
    copies = node.copies or tree.ledger.copies_of(unplaced(node.stack.path), node.definition.name)
    if len(copies) > 1:
        before = tree.options.restoring
        copies.sort(key=lambda copy: (copy.key not in before, not copy.current, -copy.serial))
    candidates = []
    for copy in copies:
        candidates.append(await _decide_for(node, kind, wanted, names, copy))
        if candidates[0][0].reuses:
            return candidates[0]
    if fitting := [candidate for candidate in candidates if candidate[0].reuses and not candidate[0].refused]:
        return min(fitting, key=lambda candidate: len(candidate[0].edited))
    if candidates and candidates[0][1].seen.health is Health.BROKEN:  # No other copy can be used instead.
        candidates[0] = _without_harm(node, kind, candidates[0])
    return max(candidates, key=lambda candidate: (candidate[0].reuses, candidate[1].copy.current), default=None)


def _without_harm(node: Node, kind: ResourceType, candidate: Candidate) -> Candidate:
    """The candidate without the changes that would replace or wipe a copy that must stay."""
    tree, (decision, recorded, resolved) = node.stack.tree, candidate
    is_in_use = recorded.copy.key in tree.options.restoring if tree.options.restoring else recorded.copy.current
    is_usable = recorded.copy.kind == kind.name and recorded.seen.health is not Health.MISSING
    is_usable = is_usable and recorded.copy.site.place == node.site.place
    is_usable = is_usable and recorded.copy.ready and not _is_going(node, recorded.copy)
    if is_harmless(decision) or not (is_in_use and is_usable and must_stay(tree.ledger, tree.options, recorded.copy)):
        return candidate
    former = former_values(tree.options, recorded.copy)
    decision, resolved.wanted = without_harm(kind, resolved.wanted, recorded, decision, former)
    return decision, recorded, resolved


async def _decide_for(node: Node, kind: ResourceType, wanted: Wanted, names: NameLookup, copy: Copy) -> Candidate:
    tree = node.stack.tree
    ledger, options = tree.ledger, tree.options
    trusted = copy.current and node.stack.in_use and not (options.observing or has_made_way(copy) or copy.kept)
    seen = without_expected_drift(await observe_if_in_doubt(tree.world, ledger, copy, in_use=trusted), wanted.metadata)
    # A rollback returns to what was there, marked or not.
    mark = None if copy.key in options.restoring else ledger.marks.get(copy.key)
    displaced = tree.hints.displaced.get(copy.key) or displaced_back(options, copy)
    recorded = Recorded(copy, kind_of(copy), ledger.intents.get(copy.key), mark, seen, displaced)
    resolved = await names.resolve(node, kind, wanted, copy) if copy.kind == kind.name else Resolved(wanted)
    if copy.site.place != node.site.place and copy.kind == kind.name:
        return _to_another_site(node, copy), recorded, resolved
    is_asked_for = options.scope.covers(copy.path) and options.scope.predates_request(copy)
    may_force = is_asked_for and not options.only_repairs
    decision = decide(kind, resolved.wanted, recorded, may_force=may_force)
    if decision.refused and options.rolling_back:  # A volume that has grown must not stop the rest from going back.
        kept = {name: value for name, value in copy.properties.items() if name in decision.refused}
        resolved.wanted = replace(resolved.wanted, properties={**resolved.wanted.properties, **kept})
        decision = decide(kind, resolved.wanted, recorded, may_force=may_force)
    candidate = decision, recorded, resolved
    return candidate if seen.health is Health.BROKEN and not decision.reuses else _without_harm(node, kind, candidate)


def _to_another_site(node: Node, copy: Copy) -> Decision:
    if not node.site.is_known:
        return Decision(Action.REPLACE, notes=("its region or its project is not known yet",), certain=False)
    return Decision(Action.REPLACE, notes=(f"it goes from {copy.site} to {node.site}",))


def _is_going(node: Node, copy: Copy) -> bool:
    ledger = node.stack.tree.ledger
    return copy.key not in ledger.copies or ledger.is_being_deleted(copy)


def _refusal(node: Node, name: str) -> Problem:
    if name == "external_id":
        return Problem(f"{node.label}: {FIXED_EXTERNAL_ID}", node.location(name), _NEW_EXTERNAL_ID)
    where = node.location("properties", name)
    hint = (
        "Put the old value back. Or add a second resource with the new value, and remove this one once nothing "
        "in it is needed: removing or renaming a resource deletes its object, with any data."
    )
    return Problem(f"{node.label}: this change to {name} cannot be made to an existing object", where, hint)

"""What the records say of a group's members: which it has, which are unhealthy, and which await their batch.

During a rolling update, a member keeps the files of the last completed input until its batch begins.
"""

from collections.abc import Set
from contextlib import suppress

from stoker.engine.state.ledger import Ledger, unplaced
from stoker.model.errors import InputError
from stoker.model.paths import is_below, lineage, relative
from stoker.model.records import Copy, Health, Outline, Verb
from stoker.resources.copies import references
from stoker.resources.holder import Member
from stoker.resources.registry import is_type
from stoker.template import Bundle, Implementation

_AWAITED = Member(references=frozenset(), serial=0, marked=False, failed=False, protected=False, made=False)


def unhealthy_keys(ledger: Ledger) -> set[str]:
    """The keys of the copies that are failed, lost or marked, or that hold one that is."""
    keys = {key for key, found in ledger.findings.items() if found.finding in (Health.MISSING, Health.BROKEN)}
    keys |= {key for key, intent in ledger.intents.items() if intent.verb is Verb.DELETE}
    keys |= {key for key, copy in ledger.copies.items() if copy.error or not copy.ready}
    keys = {key for key in (keys | ledger.marks.keys()) & ledger.copies.keys() if not ledger.copies[key].is_aside}
    return keys | {holder.key for key in keys for holder in ledger.holders(ledger.copies[key])}


def members(ledger: Ledger, group: Copy | str, failed: Set[str]) -> dict[str, Member]:
    """By name. `group` is a path if the group does not exist yet."""
    protected = {path for it in ledger.root.protected for path in lineage(it)}
    path = group if isinstance(group, str) else group.path
    # A member that does not exist yet may already have resources that were moved into it.
    awaited = (relative(it, path).partition("/")[0] for it in ledger.awaited_holders() if is_below(it, path))
    return dict.fromkeys(awaited, _AWAITED) | {
        name: Member(
            references=frozenset(reference for copy in copies.values() for reference in references(copy)),
            serial=min(copy.serial for copy in copies.values()),
            marked=not ledger.marks.keys().isdisjoint(copies),
            failed=not failed.isdisjoint(copies),
            protected=any(copy.path in protected for copy in copies.values()),
            made=any(copy.ready for copy in copies.values()),
        )
        for name, copies in ledger.resources(unplaced(group) if isinstance(group, str) else group.id).items()
    }


def waiting_member(ledger: Ledger, stack: str) -> Outline | None:
    """The nearest stack at or above this one whose batch has not begun."""
    outline = ledger.outlines.get(stack)
    while outline and not outline.waits:
        outline = ledger.outlines.get(outline.parent or "")
    return outline if ledger.root.settled_input else None


def settled_implementation(ledger: Ledger, settled: Bundle, member: Copy) -> Implementation | None:
    """The template or type that implements the member in the last completed input, if that input has it."""
    template, registry, found = settled.template, settled.environment.registry, None
    for holder in reversed([member, *ledger.holders(member)]):
        found = None
        with suppress(InputError):  # A holder above may already name a file that only the new input has.
            found = settled.resolve(holder.type, holder.name, template, registry, is_type)
        template = (found and found.template) or template
        registry = found.registry if found else registry.for_child(holder.name, None)
    return found

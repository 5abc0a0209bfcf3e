"""During a rolling update, a member keeps the files of the last completed input until its batch begins."""

from contextlib import suppress

from stoker.engine.state.ledger import Ledger
from stoker.model.errors import InputError
from stoker.model.records import Copy, Outline
from stoker.resources.registry import is_type
from stoker.template import Bundle, Implementation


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

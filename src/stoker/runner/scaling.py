"""What a scaling policy's request does to its group, before and after the update of the group's stack."""

from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.model.records import Progress, Verb
from stoker.model.requests import Scaling
from stoker.resources.heat.scalable import Scalable
from stoker.resources.registry import kind_of


def begin_scaling(ledger: Ledger, stack: str, scaling: Scaling) -> None:
    if (holder := ledger.with_id(stack)) and isinstance(group := kind_of(holder), Scalable):
        ledger.amend(holder.key, data=group.begin_scaling(holder, scaling.size))


def end_scaling(ledger: Ledger, events: Events, stack: str, scaling: Scaling, now: float, failure: str) -> None:
    """One that failed starts no cooldown, so that the next signal can try again."""
    size, cooldown = scaling.size, 0 if failure else scaling.cooldown
    if (holder := ledger.with_id(stack)) and isinstance(group := kind_of(holder), Scalable):
        ledger.amend(holder.key, data=group.end_scaling(holder, now + cooldown, scaling.reason))
        size = len(group.member_names(holder))  # An update from above may have overruled it.
    if policy := ledger.copies.get(scaling.policy):
        progress = Progress.FAILED if failure else Progress.COMPLETE
        events.of_copy(policy, Verb.SIGNAL, progress, failure or f"Signal: the group's size is {size}")

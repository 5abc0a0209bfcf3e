"""A signal to a scaling policy: an update of its group's stack, unless the group is busy or cooling down."""

import logging

from stoker.engine.state.events import copy_event
from stoker.engine.state.group_members import unhealthy_keys
from stoker.engine.state.ledger import Ledger
from stoker.model.errors import InputError
from stoker.model.paths import is_below, lineage
from stoker.model.records import Copy, Progress, Root, Terms, Verb
from stoker.model.refusals import Missing, NotSupported
from stoker.model.requests import Scaling
from stoker.resources.guests.scaling_policy import ScalingPolicy
from stoker.resources.heat.scalable import Scalable
from stoker.resources.registry import kind_of
from stoker.runner.admission import Work, admit
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.submit import request_transaction
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.write.trusts import how_to_get_one

_log = logging.getLogger("stoker")


def scale(context: ServerContext, root: Root, policy: Copy) -> None:
    """As in Heat, a signal that comes while the group is busy or cooling down is no error."""
    if root.trust is None and root.cloud != SANDBOX:
        raise NotSupported(f"the stack {root.name} has no trust, so a signal cannot scale it", how_to_get_one(root))
    if root.is_suspended(policy.path):
        _refuse_while_suspended(context, root, policy)
    kind = kind_of(policy)
    assert isinstance(kind, ScalingPolicy)
    settings = kind.settings(policy.properties)
    group_id = settings.group
    outline = context.trees.one_stack(root, group_id).ledger.outlines.get(group_id)
    if outline is None or outline.deleted:
        raise Missing(f"the policy {policy.name} names no scaling group of this stack")
    with request_transaction(context, root, group_id) as transaction, context.trees.on_demand(root) as view:
        holder, now = view.holder(transaction.outline), context.deps.clock.now()
        if holder is None or not isinstance(group := kind_of(holder), Scalable):
            raise Missing(f"the policy {policy.name} names no scaling group of this stack")
        size = _size(view.ledger, holder, group)
        new_size = group.bounded(holder.properties, settings.adjusted(size))
        if why := _reason_to_ignore(view, holder, group, now) or ("it would keep its size" if new_size == size else ""):
            _log.info("stack %s: a signal to %s is dropped: %s", root.name, policy.path, why)
            return
        cooldown = holder.properties.get(group.cooldown, 0) if settings.cooldown is None else settings.cooldown
        reason = f"{settings.kind} : {settings.amount:g}"
        terms = Terms(timeout_minutes=view.root.terms.timeout_minutes)
        scaling, message = Scaling(policy.key, new_size, max(0, cooldown), reason), f"by a signal to {policy.path}"
        growth = _growth(view.ledger, holder, new_size) if context.deps.project_limits.counts_resources else 0
        transaction.submit(
            Verb.UPDATE, recorded_as="SCALE", message=message, terms=terms, scaling=scaling, growth=growth
        )


def _refuse_while_suspended(context: ServerContext, root: Root, policy: Copy) -> None:
    """Clients match the event's reason and the error's message, so both are Heat's."""
    with request_transaction(context, root, policy.stack) as transaction:
        now, reason = context.deps.clock.now(), "Cannot signal resource during SUSPEND"
        transaction.batch.events.append(copy_event(now, policy, Verb.SUSPEND, Progress.COMPLETE, reason))
    raise NotSupported("Signal resource during SUSPEND is not supported", "Resume the stack first.")


def _size(ledger: Ledger, holder: Copy, group: Scalable) -> int:
    """The members that are healthy, or are being healed. Spares are not members."""
    updated = {path for request in ledger.requests.values() if request.converges for path in lineage(request.path)}
    unhealthy = (ledger.copies[key] for key in unhealthy_keys(ledger))
    failed = {copy.name for copy in unhealthy if copy.stack == holder.id and copy.path not in updated}
    return len(set(group.member_names(holder)).intersection(ledger.resources(holder.id)) - failed)


def _growth(ledger: Ledger, holder: Copy, new_size: int) -> int:
    """It takes a new member to have as many resources as the others."""
    ledger.read_below([holder])
    members = len(ledger.resources(holder.id))
    resources = len({copy.path for copy in ledger.copies.values() if is_below(copy.path, holder.path)})
    return (new_size - members) * (resources // members if members else 1)


def _reason_to_ignore(view: TreeView, holder: Copy, group: Scalable, now: float) -> str:
    outline = view.ledger.outlines[str(holder.id)]
    status = view.statuses.of_stack(outline.key)
    if status.progress is Progress.IN_PROGRESS or not holder.ready:
        return "the group is busy"
    if any(it.approval is not None and not it.heals for it in view.ledger.requests.values()):
        return "an apply is running"  # The signal would wait for it, and then set a size that follows from the old one.
    if now < group.cooldown_end(holder):
        return "the group is cooling down"
    try:
        admit(view.statuses, Work.SCALE_BY_SIGNAL, outline)
    except InputError as refusal:
        return refusal.problems[0].message
    return ""

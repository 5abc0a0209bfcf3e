"""A signal to a scaling policy: an update of its group's stack, unless the group is not to be moved now."""

import logging

from stoker.engine.ledger import Ledger, kind_of
from stoker.engine.members import members, troubled
from stoker.model.paths import join, lineage
from stoker.model.records import Copy, Progress, Root, Terms, Verb
from stoker.model.requests import Scaling
from stoker.resources.guests.scaling_policy import ScalingPolicy
from stoker.resources.heat.scaling_group import AutoScalingGroup
from stoker.service.hosted.access import Authority
from stoker.service.hosted.admission import admit
from stoker.service.hosted.context import HostContext
from stoker.service.hosted.errors import Busy, Missing, NotSupported
from stoker.service.hosted.target import open_desk
from stoker.service.hosted.trees import TreeView
from stoker.service.settings import SANDBOX

_BY_THE_STACKS_TRUST = Authority("")
_log = logging.getLogger("stoker")


def scale(context: HostContext, root: Root, policy: Copy) -> None:
    """As in Heat, a signal that comes at the wrong time is no error."""
    if root.trust is None and root.cloud != SANDBOX:
        raise NotSupported(f"the stack {root.name} has no trust, so a signal cannot scale it", "Update it first.")
    kind, settings = kind_of(policy), policy.properties
    assert isinstance(kind, ScalingPolicy)
    group_id = settings["auto_scaling_group_id"]
    if group_id not in context.trees.whole(root).ledger.outlines:
        raise Missing(f"the policy {policy.name} names no scaling group of this stack")
    with open_desk(context, root, group_id, _BY_THE_STACKS_TRUST) as desk:
        view, now = context.trees.whole(root), context.means.clock.now()
        holder = view.holder(desk.outline)
        if holder is None or not isinstance(group := kind_of(holder), AutoScalingGroup):
            raise Missing(f"the policy {policy.name} names no scaling group of this stack")
        size = _size(view.ledger, holder, group)
        new_size = group.bounded(holder.properties, kind.adjusted(settings, size))
        if why := _why_not(view, holder, group, now) or ("it would keep its size" if new_size == size else ""):
            _log.info("stack %s: a signal to %s is dropped: %s", root.name, policy.path, why)
            return
        cooldown = max(0, settings.get("cooldown", holder.properties.get("cooldown", 0)))
        reason = f"{settings['adjustment_type']} : {settings['scaling_adjustment']:g}"
        terms = Terms(timeout_minutes=view.root.terms.timeout_minutes)
        desk.submit(Verb.UPDATE, terms=terms, scaling=Scaling(policy.key, new_size, cooldown, reason))


def _size(ledger: Ledger, holder: Copy, group: AutoScalingGroup) -> int:
    """The members that are healthy, or are being healed. Spares are not members."""
    updated = {path for request in ledger.requests.values() if request.converges for path in lineage(request.path)}
    found = members(ledger, holder, troubled(ledger))
    there = found.keys() & group.member_names(holder)
    return sum(not found[name].failed or join(holder.path, name) in updated for name in there)


def _why_not(view: TreeView, holder: Copy, group: AutoScalingGroup, now: float) -> str:
    outline = view.ledger.outlines[str(holder.id)]
    status = view.statuses.of_stack(outline)[0]
    if status.progress is Progress.IN_PROGRESS or not holder.ready:
        return "the group is busy"
    # It would go on with an update that has failed here.
    if status.progress is Progress.FAILED and status.verb.converges and not view.root.is_settled:
        return "the group's last update failed"
    if now < group.cooldown_end(holder):
        return "the group is cooling down"
    try:
        admit(view, outline, Verb.UPDATE)
    except (Busy, NotSupported) as refusal:
        return refusal.problems[0].message
    return ""

"""A heal that a caller is shown first. Its job plans afresh, as any does, and is held to what was shown."""

import hashlib

from msgspec.structs import astuple, replace

from stoker.engine.actions.check import look_at
from stoker.engine.plan.within_plan import approval_of
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options
from stoker.engine.state.status import shown_copies
from stoker.model.callers import Trust
from stoker.model.errors import InputError
from stoker.model.records import Verb
from stoker.model.refusals import Busy
from stoker.service.common.planning import Plan, make_plan, refuse_to_heal_a_wreck, stored_input
from stoker.service.server.core.admission import admit, alive
from stoker.service.server.core.policy import to_plan
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.store.codec import encode


def fingerprint(plan: Plan) -> str:
    """A caller gives it back, to say which plan it agrees to, and for which objects."""
    diffs = {change.path: change.diff for change in plan.changes if change.diff}
    approval, root = approval_of(plan._planned.course), plan._planned.root
    objects = sorted(
        (key, copy.id) for key, copy in plan._planned.ledger.copies.items() if copy.path in approval.changes
    )
    return hashlib.sha256(encode([root.id, root.input, approval, diffs, objects])).hexdigest()


async def plan(target: NamedStack) -> Plan:
    """It checks first, and records nothing."""
    with target.context.evaluating():
        identity, root = target.context.deps.identity, target.head().root
        return await _plan(target, await to_plan(identity, target.caller, root, brings_input=False))


async def heal(target: NamedStack, agreed: str) -> None:
    async with target.authorised() as authority:
        planned = await _plan(target, authority.at_once)
        if shortfalls := planned._planned.course.shortfalls:
            raise InputError(*shortfalls)
        with target.transaction(authority) as transaction:
            admit(transaction.view, transaction.outline, Verb.UPDATE, alone=True)
            if fingerprint(planned) != agreed or transaction.view.root.epoch != planned._planned.root.epoch:
                raise Busy("the stack or the cloud has changed since that plan, so nothing was touched", "Plan again.")
            for finding in planned.findings:
                transaction.batch.put(finding)
            terms = replace(transaction.view.root.terms, rollback=False)  # What it would go back to is broken.
            approval, losses = astuple(approval_of(planned._planned.course))
            transaction.submit(
                Verb.UPDATE, input=transaction.view.root.input, terms=terms, approval=approval, approved_losses=losses
            )


async def _plan(target: NamedStack, authority: Trust | str) -> Plan:
    deps = target.context.deps
    view = TreeView(Ledger(*deps.store.load(target.root)))
    admit(view, alive(view, target.stack), Verb.UPDATE, alone=True)
    ledger, root = view.ledger, view.root
    refuse_to_heal_a_wreck(root)
    world = deps.world(root, authority)
    findings = list((await look_at(world, ledger, shown_copies(ledger).values())).values())
    options = Options(Heal())
    wanted, settled = (stored_input(deps.store, root, it) for it in (root.input, root.settled_input))
    return await make_plan(world, ledger, wanted, settled, options, findings, findings)

"""The console's heal. The user approves a plan; the job plans again, and may do no more than was approved."""

import hashlib

from msgspec.structs import replace

from stoker.engine.plan.within_plan import approval_of
from stoker.engine.state.options import Heal, Options
from stoker.model.callers import Trust
from stoker.model.errors import InputError
from stoker.model.records import Verb
from stoker.model.refusals import Busy
from stoker.runner.admission import Work, admit
from stoker.service.common.planning import LoadedStack, LocalPlan, make_plan
from stoker.service.server.core.policy import authority_to_plan
from stoker.service.server.core.submit import NamedStack
from stoker.store.codec import encode


def fingerprint(plan: LocalPlan) -> str:
    """Identifies a plan and the objects that it touches. The console sends it back to approve exactly that plan."""
    diffs = {change.path: change.diff for change in plan.changes if change.diff}
    approval, ledger = approval_of(plan.operation.plan), plan.operation.ledger
    objects = sorted((key, copy.id) for key, copy in ledger.copies.items() if copy.path in approval.changes)
    return hashlib.sha256(encode([ledger.root.id, ledger.root.input, approval, diffs, objects])).hexdigest()


async def preview_heal(stack: NamedStack) -> LocalPlan:
    """Checks the stack first, but stores no findings."""
    with stack.context.request_scope():
        authority = await authority_to_plan(stack.context.identity, stack.caller, stack.root, brings_input=False)
        return await _plan(stack, authority)


async def apply_heal(stack: NamedStack, agreed: str) -> None:
    async with stack.authorised() as authority:
        planned = await _plan(stack, authority.for_handler)
        if planned.refusals:
            raise InputError(*planned.refusals)
        with stack.transaction(authority) as transaction:
            transaction.admit(Work.HEAL)
            root, approval = transaction.view.root, approval_of(planned.operation.plan)
            if fingerprint(planned) != agreed or root.epoch != planned.operation.ledger.root.epoch:
                raise Busy("the stack or the cloud has changed since that plan, so nothing was touched", "Plan again.")
            for finding in planned.findings:
                transaction.batch.put(finding)
            transaction.submit(
                Verb.UPDATE,
                recorded_as="HEAL",
                heals=True,
                input=root.input,
                terms=replace(root.terms, rollback=False),  # A rollback would return to the broken state.
                approval=approval.changes,
                approved_losses=approval.losses,
            )


async def _plan(stack: NamedStack, authority: Trust | str) -> LocalPlan:
    deps, view = stack.context.deps, stack.context.trees.private_copy(stack.root)
    admit(view.statuses, Work.HEAL, view.existing(stack.id))
    loaded = LoadedStack(deps.store, deps.world(view.root, authority), view.ledger)
    found = await loaded.look()
    return await make_plan(loaded, Work.HEAL, loaded.stored_input(), Options(Heal()), assumed=found, findings=found)

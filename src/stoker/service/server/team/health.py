"""A check and a mark as only a server can make them: in a job, and beside one."""

from stoker.model.errors import InputError, Problem
from stoker.model.paths import last
from stoker.model.records import Verb
from stoker.model.refusals import InProgress
from stoker.runner.admission import Work
from stoker.service.command import records
from stoker.service.command.remote.shapes import Accepted
from stoker.service.common.find_stack import find_copies
from stoker.service.server.read.tree import last_event
from stoker.service.server.team.workspace import CallerWorkspace
from stoker.service.server.write import resource_actions

_LONGEST_REASON = 1000


async def start_check(workspace: CallerWorkspace, stack: str) -> Accepted:
    """Begins a check as an operation, as Heat's API does. It can be followed, and it sets the stack's status."""
    named = workspace.named_stack(stack)
    after = last_event(workspace.store, named.root)
    async with named.new_request() as transaction:
        transaction.admit(Work.CHECK)
        request = transaction.submit(Verb.CHECK)
    return Accepted(named.id, request.key, after)


async def mark(workspace: CallerWorkspace, stack: str, path: str, *, clear: bool = False, reason: str = "") -> str:
    """Has the next heal or apply replace a resource, given by its path or id. It gives the path.

    It works while an operation runs, unless that is at work on this resource.
    """
    if len(reason) > _LONGEST_REASON:
        raise InputError(Problem(f"a reason may have at most {_LONGEST_REASON:,} characters"))
    try:
        return await records.mark(workspace, stack, path, clear=clear, reason=reason)
    except InProgress:  # As Heat's API does it. That takes no lock, and so makes no plan stale.
        with workspace.named_stack(stack).records() as view:
            [copy] = find_copies(view.ledger, [path])
        change = resource_actions.unmark if clear else resource_actions.mark
        change(workspace.named_stack(stack, copy.stack), last(copy.path), reason or records.MARK_REASONS[clear])
        return copy.path

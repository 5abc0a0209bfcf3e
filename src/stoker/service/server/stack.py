"""What a caller may do with a root or a nested stack, and the policy rule that each of those needs."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from stoker.inputs.submission import Submission
from stoker.model.records import Verb
from stoker.service.server.core.shapes import Preview
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.read import details
from stoker.service.server.read.events import list_events, show_event
from stoker.service.server.read.export import export_stack, list_snapshots, show_snapshot
from stoker.service.server.write import actions, resource_actions
from stoker.service.server.write.update import preview_update, update_stack

P = ParamSpec("P")
T = TypeVar("T")


def _needs(rule: str, use_case: Callable[Concatenate[NamedStack, P], T]) -> Callable[Concatenate[NamedStack, P], T]:
    def method(stack: NamedStack, /, *args: P.args, **kwargs: P.kwargs) -> T:
        stack.context.policy.require(stack.caller, rule, stack.root.project)
        return use_case(stack, *args, **kwargs)

    return method


class ServedStack(NamedStack):
    """Each use case is a function that takes the stack first. This table makes it a method, behind a policy check.

    Whoever shows a caller its `definition` must `require` the rule for that.
    """

    detail = _needs("stacks:show", details.stack_detail)
    outputs = _needs("stacks:list_outputs", details.stack_detail)
    output = _needs("stacks:show_output", details.stack_detail)
    resources = _needs("resource:index", details.list_resources)
    resource = _needs("resource:show", details.show_resource)
    metadata = _needs("resource:metadata", details.resource_metadata)
    events = _needs("events:index", list_events)
    event = _needs("events:show", show_event)
    snapshots = _needs("stacks:list_snapshots", list_snapshots)
    snapshot = _needs("stacks:show_snapshot", show_snapshot)
    signal = _needs("resource:signal", resource_actions.signal)
    check = _needs("actions:check", actions.check)

    mark = _needs("resource:mark_unhealthy", resource_actions.mark)
    unmark = _needs("resource:mark_unhealthy", resource_actions.unmark)
    delete = _needs("stacks:delete", actions.delete)
    export = _needs("stacks:export", export_stack)
    abandon = _needs("stacks:abandon", actions.abandon)
    take_snapshot = _needs("stacks:snapshot", actions.take_snapshot)
    delete_snapshot = _needs("stacks:delete_snapshot", actions.delete_snapshot)
    restore = _needs("stacks:restore_snapshot", actions.restore)

    def require(self, rule: str) -> None:
        self.context.policy.require(self.caller, rule, self.root.project)

    async def preview(self, given: Submission) -> Preview:
        self.require("stacks:preview_update_patch" if given.overlay else "stacks:preview_update")
        return await preview_update(self, given)

    async def update(self, given: Submission) -> None:
        has_terms = (given.tags, given.timeout_minutes, given.rollback) != (None, None, None)
        patch = (
            "stacks:update_patch" if given.changes_input or has_terms or given.observe else "stacks:update_no_change"
        )
        self.require(patch if given.overlay else "stacks:update")
        await update_stack(self, given)

    async def act(self, verb: Verb) -> None:
        self.require(f"actions:{verb.lower()}")
        await actions.act(self, verb)

    async def cancel(self, *, rollback: bool) -> None:
        self.require("actions:cancel_update" if rollback else "actions:cancel_without_rollback")
        await actions.cancel(self, rollback=rollback)

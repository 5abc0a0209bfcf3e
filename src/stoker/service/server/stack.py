"""What a caller may do with a root or a nested stack, and the role that each of those needs."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from stoker.service.server.core.policy import Role, require
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.read import console_timeline, console_tree, details
from stoker.service.server.read.events import list_events, show_event
from stoker.service.server.read.export import export_stack, list_snapshots, show_snapshot
from stoker.service.server.write import actions, resource_actions
from stoker.service.server.write.heal import apply_heal, preview_heal
from stoker.service.server.write.update import preview_update, update_stack

P = ParamSpec("P")
T = TypeVar("T")


def _needs(role: Role, use_case: Callable[Concatenate[NamedStack, P], T]) -> Callable[Concatenate[NamedStack, P], T]:
    def method(stack: NamedStack, /, *args: P.args, **kwargs: P.kwargs) -> T:
        require(stack.caller, role)
        return use_case(stack, *args, **kwargs)

    return method


class ServedStack(NamedStack):
    """Each use case is a function that takes the stack first. This table makes it a method, behind a role check.

    `StackServer.open` has required the reader's role already, which covers `address` and `definition`.
    """

    detail = _needs(Role.READER, details.stack_detail)
    resources = _needs(Role.READER, details.list_resources)
    resource = _needs(Role.READER, details.show_resource)
    metadata = _needs(Role.READER, details.resource_metadata)
    events = _needs(Role.READER, list_events)
    event = _needs(Role.READER, show_event)
    snapshots = _needs(Role.READER, list_snapshots)
    snapshot = _needs(Role.READER, show_snapshot)
    overview = _needs(Role.READER, console_tree.overview)
    changes_since = _needs(Role.READER, console_tree.changes_since)
    inspect = _needs(Role.READER, console_tree.inspect)
    timeline = _needs(Role.READER, console_timeline.timeline)
    signal = _needs(Role.READER, resource_actions.signal)
    check = _needs(Role.READER, actions.check)

    preview = _needs(Role.MEMBER, preview_update)
    update = _needs(Role.MEMBER, update_stack)
    plan_heal = _needs(Role.MEMBER, preview_heal)
    heal = _needs(Role.MEMBER, apply_heal)
    mark = _needs(Role.MEMBER, resource_actions.mark)
    unmark = _needs(Role.MEMBER, resource_actions.unmark)
    act = _needs(Role.MEMBER, actions.act)
    cancel = _needs(Role.MEMBER, actions.cancel)
    delete = _needs(Role.MEMBER, actions.delete)
    export = _needs(Role.MEMBER, export_stack)
    abandon = _needs(Role.MEMBER, actions.abandon)
    take_snapshot = _needs(Role.MEMBER, actions.take_snapshot)
    delete_snapshot = _needs(Role.MEMBER, actions.delete_snapshot)
    restore = _needs(Role.MEMBER, actions.restore)

"""What a page needs to draw a stack and keep up with it. None of it reveals a secret."""

from msgspec import Struct

from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.policy import Role, has_role
from stoker.service.server.read import timeline as timelines
from stoker.service.server.read import tree as trees
from stoker.service.server.team.workspace import CallerWorkspace


class Session(Struct, frozen=True):
    user: str
    project: str
    """Its name, or else its id."""
    sandbox: bool
    """The server's cloud is the sandbox, which needs no login."""
    member: bool
    """The caller may change stacks."""


def session(workspace: CallerWorkspace) -> Session:
    """Who the caller is."""
    caller, is_sandbox = workspace.caller, workspace.context.identity.name == SANDBOX
    return Session(caller.user_name, caller.project_name or caller.project, is_sandbox, has_role(caller, Role.MEMBER))


def summaries(workspace: CallerWorkspace) -> list[trees.Summary]:
    """The stacks of the caller's own project, each with its counts of resources, marks and findings."""
    context, roots = workspace.context, workspace.store.roots(workspace.caller.project)
    shown = (it for it in roots if context.settings.hidden_tags.isdisjoint(it.terms.tags))
    return [trees.summarise(context.deps, root) for root in filter(workspace.stacks.is_served, shown)]


def tree(workspace: CallerWorkspace, stack: str) -> trees.Overview:
    """A short row for each resource at any depth, and the number with which to ask for news. It has no outputs."""
    return trees.overview(workspace.named_stack(stack))


def news(workspace: CallerWorkspace, stack: str, after: int = 0) -> trees.Overview:
    """A row for each of the resources' events after the one of this number, whichever operation it is of."""
    return trees.changes_since(workspace.named_stack(stack), after)


def resource(workspace: CallerWorkspace, stack: str, path: str) -> trees.Inspection:
    """One resource: its properties with secrets masked, its finding, its mark and its last 50 events."""
    return trees.inspect(workspace.named_stack(stack), path)


def timeline(workspace: CallerWorkspace, stack: str, before: int | None = None) -> timelines.Timeline | None:
    """When each step ran in the last operation, or in the last before the event of this number, if any."""
    return timelines.timeline(workspace.named_stack(stack), before)

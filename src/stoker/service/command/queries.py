"""The use cases that only read the state."""

from stoker.engine.state.events import repeats_a_holder
from stoker.engine.state.ledger import whole_ledger
from stoker.model.records import Event, Finding
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import load_for_list, statuses_of
from stoker.service.common.views import StackSummary, StackView, summary_of, view_of


def stacks(workspace: Workspace) -> list[StackSummary]:
    ledgers = (load_for_list(workspace.store, root, Finding) for root in workspace.stacks.all())
    return [summary_of(statuses_of(workspace.locks, ledger)) for ledger in ledgers]


def show(workspace: Workspace, name: str) -> StackView:
    ledger = whole_ledger(workspace.store, workspace.stacks.find(name))
    return view_of(statuses_of(workspace.locks, ledger))


def events(workspace: Workspace, name: str) -> list[Event]:
    root = workspace.stacks.find(name)
    return [event for _, event in workspace.store.events(root) if not repeats_a_holder(event, root.id)]

"""The use cases that only read the state."""

from random import Random

from stoker.cloud import Cloud
from stoker.engine.state.events import repeats_a_holder
from stoker.engine.state.ledger import open_ledger, whole_ledger
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.inputs.files import Given
from stoker.model.errors import Problem
from stoker.model.records import Event, Finding
from stoker.reference.types import TypeView, describe_types
from stoker.service.command import operations
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import load_for_list, statuses_of
from stoker.service.common.views import StackSummary, StackView, summary_of, view_of


def stacks(workspace: Workspace) -> list[StackSummary]:
    """The stacks, by name."""
    ledgers = (load_for_list(workspace.store, root, Finding) for root in workspace.listed())
    return [summary_of(statuses_of(workspace.locks, ledger)) for ledger in ledgers]


def show(workspace: Workspace, name: str, resources: bool = True) -> StackView:
    """A stack's status, its outputs with secrets revealed, and its resources."""
    root = workspace.stacks.find(name)
    ledger = whole_ledger(workspace.store, root) if resources else open_ledger(workspace.store, root)
    with workspace.store.reading(root) as rows:
        checked = rows.last_checked() if ledger.watches else None
    return view_of(statuses_of(workspace.locks, ledger), with_resources=resources, checked=checked)


def events(workspace: Workspace, name: str) -> list[Event]:
    """What has happened to a stack and its nested stacks, oldest first."""
    root = workspace.stacks.find(name)
    return [event for _, event in workspace.store.events(root) if not repeats_a_holder(event, root.id)]


def template_key(workspace: Workspace, name: str) -> str:
    """Where the stored template was read from. A parameter's file is looked for beside it."""
    root = workspace.stacks.find(name)
    return workspace.store.input(root, root.input).template if root.input else ""


def types(workspace: Workspace, name: str | None = None) -> list[TypeView]:
    """The resource types, or the one of this name."""
    forbidden = workspace.restricted(Options()).forbidden_types
    return [it for it in describe_types(name) if name or it.name not in forbidden]


async def validate(workspace: Workspace, given: Given) -> tuple[Problem, ...]:
    """Finds every error in a template, with the cloud's help. It gives the warnings."""
    world = World(Cloud(workspace.login.transport(), workspace.clock), workspace.clock, Random(), workspace.limits)
    return await operations.validate(world, given, offline=False)

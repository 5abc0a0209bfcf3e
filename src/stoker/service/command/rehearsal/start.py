"""The two use cases: plan, read the cloud, and rehearse. They block, since a rehearsal has an event loop of its own."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from contextvars import copy_context

from stoker.cloud import SandboxTransport
from stoker.inputs.files import Given
from stoker.model.records import Terms
from stoker.service.command import operations
from stoker.service.command.plan_moves import Entries
from stoker.service.command.rehearsal.outcome import Rehearsal
from stoker.service.command.rehearsal.rehearse import rehearse
from stoker.service.command.rehearsal.twin import read_original
from stoker.service.command.workspace import Workspace
from stoker.service.common.planning import LocalPlan


def rehearse_apply(
    workspace: Workspace,
    name: str,
    given: Given,
    *,
    faults: bool = False,
    timeout: float = 3600,
    delete_first: Sequence[str] = (),
    refresh_names: bool = False,
    max_disruption: str | None = None,
    list_unchanged: bool = True,
    check: bool = False,
    revision: int | None = None,
    moves: Entries | None = None,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    keep_old: float | None = None,
) -> Rehearsal:
    """Runs an apply on a copy of the stack and its cloud. With `faults` it then fails each step in turn."""
    planning = operations.plan(
        *(workspace, name, given, delete_first, refresh_names, max_disruption),
        list_unchanged=list_unchanged,
        check=check,
        revision=revision,
        moves=moves,
        only=only,
        skip=skip,
        keep_old=keep_old,
    )
    return _rehearse(workspace, workspace.run(planning), faults, timeout)


def rehearse_heal(
    workspace: Workspace,
    name: str,
    *,
    faults: bool = False,
    timeout: float = 3600,
    paths: Sequence[str] = (),
    delete_first: Sequence[str] = (),
    max_disruption: str | None = None,
) -> Rehearsal:
    """Runs a heal on a copy of the stack and its cloud."""
    planning = operations.plan_heal(workspace, name, paths, delete_first, max_disruption, record=False)
    return _rehearse(workspace, workspace.run(planning), faults, timeout)


def _rehearse(workspace: Workspace, plan: LocalPlan, faults: bool, timeout: float) -> Rehearsal:
    transport = workspace.login.transport()
    embedded = transport.sandbox if isinstance(transport, SandboxTransport) else None
    original = workspace.run(read_original(workspace, plan, embedded))
    with closing(original), asyncio.Runner(loop_factory=original.clock.new_loop) as virtual:
        work = rehearse(original, Terms(timeout_minutes=timeout / 60), faults=faults)
        return virtual.run(work, context=copy_context())

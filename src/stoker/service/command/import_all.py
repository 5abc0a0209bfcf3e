"""Imports every stack of a project, or of a cloud. It stores no progress: Heat and the state show what is left."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from stoker.cloud import CloudError, Document, UnknownName
from stoker.engine.state.world import World
from stoker.from_heat.reader import list_every_project
from stoker.from_heat.tenants import Tenants
from stoker.model.errors import InputError, OperationFailed, Problem, StokerError
from stoker.model.imports import ImportedStack, ImportOptions, ImportOutcome
from stoker.model.records import Root
from stoker.model.waiting import all_of
from stoker.service.command.import_stack import imported_already, reading_heat, retire_imported, take_over
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import check_name
from stoker.service.common.settings import SANDBOX
from stoker.store import Projects

AT_ONCE = 4
"""Most of a stack's time is spent waiting for Heat."""

_log = logging.getLogger("stoker")


async def stacks_to_import(workspace: Workspace, options: ImportOptions) -> list[str]:
    """The ids of the stacks that an import would go through."""
    tenants = Tenants(workspace.login.transport(), workspace.clock)
    return [it["id"] for it in await _chosen(workspace, tenants, options, None)]


async def import_some(
    workspace: Workspace, options: ImportOptions, ids: list[str], hidden: Mapping[str, Any] | None = None
) -> list[ImportedStack]:
    """Imports these of the listed stacks. A few at a time keep a request short. One that is gone has no result."""
    return await import_all(workspace, options, hidden or {}, lambda _: None, ids) if ids else []


async def import_all(
    workspace: Workspace,
    options: ImportOptions,
    hidden: Mapping[str, Any],
    on_stack: Callable[[ImportedStack], None],
    ids: list[str] | None = None,
) -> list[ImportedStack]:
    """Raises `InputError` only if it could not begin. `on_stack` is told of each stack as that ends."""
    tenants, slots = Tenants(workspace.login.transport(), workspace.clock), asyncio.Semaphore(AT_ONCE)
    stacks = await _chosen(workspace, tenants, options, ids)
    refuse_shared_values(hidden, len(stacks))

    async def move(summary: Document) -> ImportedStack:
        async with slots:
            on_stack(result := await _Move(workspace, tenants, options, summary).run(hidden))
        return result

    return await all_of(map(move, stacks))


def refuse_shared_values(hidden: Mapping[str, Any], stacks: int) -> None:
    if hidden and stacks > 1:
        raise InputError(Problem("hidden parameters can be given for only one stack", hint="Name it with --only."))


async def _chosen(
    workspace: Workspace, tenants: Tenants, options: ImportOptions, ids: list[str] | None
) -> list[Document]:
    """Entries as in Heat's list, each with its project."""
    own = (await tenants.own.account())[0]
    with reading_heat("the stacks"):
        listed = await list_every_project(tenants.own, {"id": ids} if ids else {})
        if options.is_for_others and not (workspace.stacks.visible is Projects.ALL and await tenants.is_admin(listed)):
            message = "only an administrator can import other projects' stacks"
            raise InputError(Problem(message, hint="For your own project's, give --all alone."))
        try:
            projects = {await tenants.own.resolve("keystone.project", it) for it in options.projects}
        except UnknownName as error:
            raise InputError(Problem(str(error), hint=error.hint)) from None
    here = {own, *projects, *(it.get("project", own) for it in listed)}
    stacks = {it["id"]: it for it in await _half_retired(workspace, tenants, here, ids)} if options.retire else {}
    stacks |= {it["id"]: {"project": own, **it} for it in listed}
    wanted = projects or (None if options.all_projects else {own})
    chosen = [it for it in stacks.values() if wanted is None or it["project"] in wanted]
    if options.only:
        chosen = [it for it in chosen if it["id"] in options.only or it["stack_name"] in options.only]
        absent = set(options.only) - {it[key] for it in chosen for key in ("id", "stack_name")}
        if absent and ids is None:
            raise InputError(*(Problem(f"Heat has no root stack '{it}' there") for it in sorted(absent)))
    return sorted(chosen, key=lambda it: (it["project"], it["stack_name"]))


async def _half_retired(
    workspace: Workspace, tenants: Tenants, here: set[str], ids: list[str] | None
) -> list[Document]:
    """A stack's root may be gone from Heat, and not yet its nested stacks or its software configs.

    The state may have other clouds' stacks too. The projects `here` are known to be of this one.
    """
    cloud, region = tenants.own.name, (await tenants.own.account())[1]
    roots = workspace.stacks.all() if ids is None else filter(None, map(workspace.stacks.holding, ids))
    return [
        {"id": it.id, "stack_name": it.name, "project": it.project, "stack_owner": it.owner}
        for it in roots
        if it.is_in_heat and it.account and it.account[1] == region
        if it.cloud == cloud or (it.project in here and SANDBOX not in (cloud, it.cloud))
    ]


class _Move:
    """One stack's import and retirement. Whatever goes wrong with it is its result, and holds up no other."""

    def __init__(self, workspace: Workspace, tenants: Tenants, options: ImportOptions, summary: Document) -> None:
        self._workspace, self._tenants, self._options, self._summary = workspace, tenants, options, summary
        self._result = ImportedStack(
            name=summary["stack_name"],
            id=summary["id"],
            project=summary["project"],
            owner=summary.get("stack_owner") or "",
            outcome=ImportOutcome.REFUSED,
        )

    async def run(self, given: Mapping[str, Any]) -> ImportedStack:
        try:
            await self._import_and_retire(given)
        except InputError as error:
            return replace(self._result, problems=error.problems)
        except OperationFailed as error:
            return replace(self._result, problems=tuple(Problem(str(it), hint=it.hint) for it in error.failures))
        except CloudError as error:
            return replace(self._result, problems=(Problem(str(error), hint="Run the same command again."),))
        except StokerError:  # The state is unusable, which stops every stack.
            raise
        except Exception as error:
            _log.error("the import of %s failed", self._result.id, exc_info=error)
            return replace(self._result, problems=(Problem(f"a fault in Stoker: {type(error).__name__}"),))
        return self._result

    async def _import_and_retire(self, given: Mapping[str, Any]) -> None:
        workspace, options, name = self._workspace, self._options, self._result.name
        if root := workspace.store.root_of(Projects.ALL, self._result.id):
            if root.is_deleted:
                raise imported_already(name, root)
            self._result = replace(self._result, outcome=ImportOutcome.ALREADY)
            if not options.retire:
                return
        world = await self._world(new := await workspace.new_root(name))
        if is_new := root is None:
            self._check_name()
            flags = {"retire": options.retire, "dry_run": options.dry_run}
            root, warnings = await take_over(workspace, world, new, self._summary, given, **flags)
            outcome = ImportOutcome.READY if options.dry_run else ImportOutcome.IMPORTED
            self._result = replace(self._result, outcome=outcome, warnings=warnings)
        if root and options.retire and not (is_new and options.dry_run):
            more = await retire_imported(workspace, world, root, root.id, just_imported=is_new, dry_run=options.dry_run)
            warnings = (*self._result.warnings, *more)
            self._result = replace(self._result, retired=not options.dry_run, warnings=warnings)

    async def _world(self, root: Root) -> World:
        world = await self._workspace.world(root)
        if not self._options.is_for_others:
            return world
        project = self._result.project
        cloud = await self._tenants.cloud_of(project, self._result.owner)
        return replace(world, cloud=cloud, find_config=lambda key: self._workspace.store.config(project, key))

    def _check_name(self) -> None:
        check_name(name := self._result.name)
        if self._workspace.store.named(self._result.project, name):
            hint = f"Import it under another name: stoker import NAME --from-heat {self._result.id}"
            raise InputError(Problem(f"the project has another stack '{name}' in this state", hint=hint))

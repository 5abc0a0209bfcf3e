"""Takes over a live stack from Heat, and removes it from Heat if asked to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from stoker.cloud import CloudError, Document
from stoker.engine.state.ledger import Ledger, whole_ledger
from stoker.engine.state.world import World
from stoker.from_heat.importing import Import
from stoker.from_heat.reader import find, read_stack
from stoker.from_heat.retirement import Retirement
from stoker.model.errors import InputError, Problem
from stoker.model.records import Root
from stoker.runner.admission import Work
from stoker.runner.adoption import refuse_owned_objects, scratch_ledger
from stoker.runner.command import refuse_to_write
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import check_name
from stoker.store import Projects
from stoker.template import Bundle

_NOBODY = "(unknown)"
"""A stack with an owner has a name of its own only within its project."""


async def import_stack(
    workspace: Workspace, name: str, heat_stack: str, hidden: Mapping[str, Any] | None = None, *, retire: bool = False
) -> tuple[Problem, ...]:
    """Takes over Heat's live stack, and returns the warnings. `hidden` has values of parameters that Heat masks."""
    check_name(name)
    if earlier := workspace.stacks.named(name):
        if retire:
            return await retire_imported(workspace, await workspace.world(earlier), earlier, heat_stack)
        hint = "Import it under another name. If that is the imported stack, --retire removes Heat's."
        raise InputError(Problem(f"there is a stack '{name}' already", hint=hint))
    world = await workspace.world(root := await workspace.new_root(name))
    with reading_heat(heat_stack):
        summary = await find(world.cloud, heat_stack)
    if earlier := workspace.store.root_of(Projects.ALL, summary["id"]):
        raise imported_already(heat_stack, earlier)
    root, warnings = await take_over(workspace, world, root, summary, hidden or {}, retire=retire)
    return warnings + (await retire_imported(workspace, world, root, root.id, just_imported=True) if retire else ())


async def take_over(
    workspace: Workspace,
    world: World,
    root: Root,
    summary: Document,
    given: Mapping[str, Any],
    *,
    retire: bool,
    dry_run: bool = False,
) -> tuple[Root, tuple[Problem, ...]]:
    """`root` is a new one. With `retire`, it refuses a stack that could not be retired, before anything is stored."""
    store, account = workspace.store, await world.cloud.account()
    owner = summary.get("stack_owner") or (root.project == account[0] and root.owner) or _NOBODY
    root = replace(root, id=summary["id"], project=account[0], account=account, owner=owner)
    world.cloud.before_write = refuse_to_write
    with reading_heat(summary["stack_name"]):
        work = Import(store, world, root, await read_stack(world.cloud, summary), given)
        bundle = await work.prepare()

        async def record(ledger: Ledger, input_id: str) -> tuple[Problem, ...]:
            warnings = await work.take_over(ledger, bundle, input_id)
            if retire:
                await Retirement(world, ledger, bundle).check_safety()
            refuse_owned_objects(store, ledger)  # Again, since another import may have been stored meanwhile.
            return tuple(warnings)

        if dry_run:
            return work.root, await record(scratch_ledger(store, work.root), "dry run")
        ledger, entry = Ledger(work.root), replace(workspace.runner.new_entry("IMPORT", None), reached=1)
        with workspace.runner.editing(Work.REARRANGE, ledger, world.cloud, bundle.input, entry):
            warnings = await record(ledger, store.id_of(bundle.input))
    world.cloud.before_write = None
    await workspace.after_import(ledger.root)
    return ledger.root, warnings


async def retire_imported(
    workspace: Workspace,
    world: World,
    root: Root,
    heat_stack: str,
    *,
    just_imported: bool = False,
    dry_run: bool = False,
) -> tuple[Problem, ...]:
    store, ledger = workspace.store, whole_ledger(workspace.store, root)
    bundle = Bundle(store.input(root, key), world.limits) if (key := ledger.root.input) else None
    retirement = Retirement(world, ledger, bundle, [event for _, event in store.events(root)])
    if dry_run:
        await retirement.check_safety()
        return ()
    # The stack is locked meanwhile: two abandons of one stack at once could make Heat delete its objects.
    with workspace.runner.editing(Work.REARRANGE, ledger):
        warnings = await retirement.carry_out(heat_stack, just_imported=just_imported)
        ledger.amend_root(is_in_heat=False)
    return tuple(warnings)


def imported_already(heat_stack: str, earlier: Root) -> InputError:
    retiring = f"To retire Heat's stack: stoker import {earlier.name} --from-heat {earlier.id} --retire"
    hint = "Purge what is left of that with `stoker purge`." if earlier.is_deleted else retiring
    return InputError(Problem(f"{heat_stack} was imported already, as {earlier.name}", hint=hint))


@contextmanager
def reading_heat(what: str) -> Iterator[None]:
    try:
        yield
    except CloudError as error:
        raise InputError(Problem(f"cannot read {what} from Heat: {error}", hint="Check --cloud.")) from None

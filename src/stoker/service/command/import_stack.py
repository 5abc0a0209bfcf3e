"""Takes over a live stack from Heat, and removes it from Heat if asked to."""

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.from_heat import importing
from stoker.from_heat.reader import read_stack
from stoker.from_heat.retirement import Retirement
from stoker.inputs.files import Source, given_values
from stoker.model.errors import InputError, Problem
from stoker.runner.admission import Work
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import check_name
from stoker.store import Projects
from stoker.template import Bundle


async def import_stack(
    workspace: Workspace, name: str, heat_stack: str, hidden: Source, *, retire: bool
) -> tuple[Problem, ...]:
    store, limits = workspace.store, workspace.limits
    check_name(name)
    if workspace.stacks.named(name):
        if retire:
            return await _retire(workspace, name, heat_stack, just_imported=False)
        hint = "Import it under another name. If that is the imported stack, --retire removes Heat's."
        raise InputError(Problem(f"there is a stack '{name}' already", hint=hint))
    world = await workspace.world(root := await workspace.new_root(name))
    found = await read_stack(world.cloud, heat_stack)
    if earlier := store.root_of(Projects.ALL, found.id):
        retiring = f"To retire Heat's stack: stoker import {earlier.name} --from-heat {found.id} --retire"
        hint = "Purge what is left of that with `stoker purge`." if earlier.is_deleted else retiring
        raise InputError(Problem(f"{heat_stack} was imported already, as {earlier.name}", hint=hint))
    wanted, ledger = importing.input_of(found, given_values(hidden, limits)), Ledger(replace(root, id=found.id))
    entry = replace(workspace.runner.new_entry("IMPORT", None), reached=1)
    with workspace.runner.editing(Work.REARRANGE, ledger, world.cloud, wanted, entry):
        bundle = Bundle(wanted, limits)
        warnings = tuple(await importing.take_over(store, world, ledger, bundle, found))
        if retire:  # A refusal must come before anything is stored.
            await Retirement(world, ledger, bundle).check_safety()
    return warnings + (await _retire(workspace, name, found.id, just_imported=True) if retire else ())


async def _retire(workspace: Workspace, name: str, heat_stack: str, *, just_imported: bool) -> tuple[Problem, ...]:
    stack = await workspace.open(name)
    stack.admit(Work.REARRANGE)
    stored, events = stack.stored_input(), [event for _, event in workspace.store.events(stack.ledger.root)]
    # The stack is locked meanwhile: two abandons of one stack at once could make Heat delete its objects.
    with workspace.runner.editing(Work.REARRANGE, stack.ledger):
        bundle = Bundle(stored, workspace.limits) if stored else None
        retirement = Retirement(stack.world, stack.ledger, bundle, events)
        return tuple(await retirement.carry_out(heat_stack, just_imported=just_imported))

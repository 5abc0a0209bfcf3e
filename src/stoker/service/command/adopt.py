"""Takes one existing object into a stack."""

from contextlib import suppress

from msgspec.structs import replace

from stoker.engine.actions.check import look_at, note
from stoker.engine.apply.cloud_writes import CloudWrites
from stoker.engine.apply.new_copy import new_copy
from stoker.engine.converge.tree import Node, is_decided
from stoker.engine.plan.planner import wanted_tree
from stoker.engine.state.errors import StepAborted
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import home_for, join_stack, note_arrival, refuse_other_site, refuse_owned
from stoker.engine.state.world import World
from stoker.inputs.files import Given
from stoker.model.errors import InputError, Problem, listed, suggest
from stoker.model.records import Outline, Progress, Terms, Verb
from stoker.model.values import unknowns
from stoker.runner.admission import Work
from stoker.service.command import operations, queries
from stoker.service.command.workspace import Workspace
from stoker.service.common.views import StackView
from stoker.store import Store
from stoker.template import Bundle


async def adopt(workspace: Workspace, name: str, path: str, physical_id: str, given: Given) -> StackView:
    """Takes an existing object as the template's resource at this path. What is given becomes the stored input."""
    stack, wanted = await operations.open_with_input(workspace, name, given)
    stack.admit(Work.REARRANGE)
    world, ledger = stack.world, stack.ledger
    entry = workspace.runner.new_entry(Verb.ADOPT, None, path.strip("/"))
    async with workspace.adopting(ledger, world.cloud, wanted, entry):
        await _record(workspace.store, world, ledger, Bundle(wanted, world.limits), path.strip("/"), physical_id)
    with suppress(InputError):  # The next plan says what is in the way.
        if not (rest := await operations.plan(workspace, ledger.root.id, Given())).changed:
            await operations.apply(workspace, rest, Terms())
    return queries.show(workspace, ledger.root.id)


async def _record(store: Store, world: World, ledger: Ledger, bundle: Bundle, path: str, physical_id: str) -> None:
    """What differs from the template, and can change in place, becomes a finding that the next apply mends."""
    home = home_for(ledger, path, list(ledger.copies.values()))
    tree = await wanted_tree(world, ledger, bundle)
    if not is_decided(node := tree.nodes.get(path)):
        raise InputError(Problem(f"the template has no resource '{path}'", hint=suggest(path, tree.nodes)))
    _check_adoptable(node)
    refuse_other_site(ledger, path, node.site, home)
    copy = new_copy(node, stack=home, current=True)
    events = Events(ledger, world.clock)
    if ledger.root.id not in ledger.outlines:
        ledger.put(Outline(key=ledger.root.id, name=ledger.root.name))
        events.of_stack(ledger.root.id, Verb.ADOPT, Progress.COMPLETE)
    ledger.put(copy)
    try:
        await CloudWrites(world, ledger, events, tree.secrets).adopt(copy.key, physical_id, {})
    except StepAborted as aborted:
        raise InputError(Problem(str(aborted.failure), hint="Check the id, and the template.")) from None
    # Only now, so that nobody learns of a stack through an object that the cloud does not show them.
    refuse_owned(store, ledger, [replace(copy, id=physical_id)])
    join_stack(ledger, copy)
    copy = ledger.copies[copy.key]
    note(ledger, events, copy, (await look_at(world, ledger, [copy])).get(copy.key))
    note_arrival(ledger, path)


def _check_adoptable(node: Node) -> None:
    assert node.kind and node.wanted
    where = node.definition.position.location
    if not node.kind.service or not node.kind.adoptable or node.wanted.external_id is not None:
        hint = "Adopt the cloud's objects one by one. The next apply makes the rest."
        raise InputError(Problem(f"{node.path} has no object of its own to adopt", where, hint))
    pending = unknowns([dict(node.wanted.properties), node.wanted.metadata])
    if pending or node.open or node.wanted.opaque:
        sources = listed(sorted({it.path for it in pending if it.path})) or "a value"
        message = f"{node.path} reads {sources}, which does not exist yet"
        raise InputError(Problem(message, where, "Adopt that first, or apply a template that has it."))

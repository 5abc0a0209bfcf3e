"""Takes one existing object into a stack."""

from msgspec.structs import replace

from stoker.engine.check import look_at, note
from stoker.engine.copies import new_copy
from stoker.engine.effects import Effects, Halt
from stoker.engine.events import Events
from stoker.engine.ledger import Ledger
from stoker.engine.moves import home_for, join_stack, note_arrival
from stoker.engine.plan import foresee
from stoker.engine.tree import Node
from stoker.engine.world import World
from stoker.model.errors import InputError, Problem, listed, suggest
from stoker.model.records import Copy, Outline, Progress, Verb
from stoker.model.values import unknowns
from stoker.store import Projects, Store
from stoker.template import Bundle


async def adopt(store: Store, world: World, ledger: Ledger, bundle: Bundle, path: str, physical_id: str) -> None:
    """What differs from the template, and can change in place, becomes a finding that the next apply mends."""
    home = home_for(ledger, path, list(ledger.copies.values()))
    tree = await foresee(world, ledger, bundle)
    if path not in tree.nodes:
        raise InputError(Problem(f"the template has no resource '{path}'", hint=suggest(path, tree.nodes)))
    _vet(node := tree.nodes[path])
    copy = new_copy(node, stack=home, current=True)
    refuse_owned(store, ledger, [replace(copy, id=physical_id)])
    events = Events(ledger, world.clock)
    if ledger.root.id not in ledger.outlines:
        ledger.put(Outline(key=ledger.root.id, name=ledger.root.name))
        events.of_stack(ledger.root.id, Verb.ADOPT, Progress.COMPLETE)
    ledger.put(copy)
    try:
        await Effects(world, ledger, events, tree.secrets).adopt(copy.key, physical_id, {})
    except Halt as halt:
        raise InputError(Problem(str(halt.failure), hint="Check the id, and the template.")) from None
    join_stack(ledger, copy)
    copy = ledger.copies[copy.key]
    note(ledger, events, copy, (await look_at(world, ledger, [copy])).get(copy.key))
    note_arrival(ledger, path)


def refuse_owned(store: Store, ledger: Ledger, taken: list[Copy]) -> None:
    """Either of two owners could delete the object under the other."""
    wanted = {(copy.kind, copy.id) for copy in taken if copy.id and not copy.external}
    for root, copy in store.search(Projects.ALL, Copy):
        if (copy.kind, copy.id) in wanted and root.cloud == ledger.root.cloud and not copy.external:
            hint = f"Let go of it there first: stoker release {root.name} {copy.path}"
            raise InputError(Problem(f"{copy.id} is {copy.path} of the stack {root.name} already", hint=hint))


def _vet(node: Node) -> None:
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

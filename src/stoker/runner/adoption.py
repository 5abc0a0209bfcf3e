"""Makes a new stack of objects that exist already. It only reads the cloud, and fails unless all of them fit."""

from msgspec.structs import replace

from stoker.engine.apply.applier import Applier
from stoker.engine.plan.planner import plan
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import refuse_owned
from stoker.engine.state.options import Adopt, Options
from stoker.engine.state.world import World
from stoker.model.errors import InputError, Problem
from stoker.model.records import Progress, Root, Verb
from stoker.resources.registry import kind_of
from stoker.runner.operation import record_reached
from stoker.store import Draft, Store
from stoker.template import Bundle


async def adopt_tree(
    store: Store,
    world: World,
    ledger: Ledger,
    bundle: Bundle,
    mode: Adopt,
    *,
    hint: str,
    reason: str = "",
    input_id: str = "",
) -> list[Problem]:
    """Returns the warnings. `hint` goes with each failure, and `reason` with the stack's last event."""
    options, events = Options(mode), Events(ledger, world.clock)
    planned = await plan(world, ledger, bundle, options)
    ledger.amend_root(input=input_id or store.id_of(bundle.input))
    events.of_stack(ledger.root.id, Verb.ADOPT, Progress.IN_PROGRESS)
    if failures := await Applier(world, ledger, planned, options, events).run(bundle):
        raise InputError(*(Problem(str(failure), hint=hint) for failure in failures))
    refuse_owned_objects(store, ledger)
    record_reached(ledger, bundle)
    events.of_stack(ledger.root.id, Verb.ADOPT, Progress.COMPLETE, reason)
    return list(planned.warnings)


def refuse_owned_objects(store: Store, ledger: Ledger) -> None:
    refuse_owned(store, ledger, [copy for copy in ledger.copies.values() if kind_of(copy).service])


def scratch_ledger(store: Store, root: Root) -> Ledger:
    """For an adoption that is only tried. Nothing that is done to it is stored."""
    ledger = Ledger(replace(root, epoch=1))
    ledger.journal = Draft(store, ledger.root)
    return ledger

"""Words what the runs came to."""

from stoker.model.changes import Action
from tests.partial_plans import KINDS
from tests.simulation.disruption import DEEDS
from tests.simulation.door import BOTH
from tests.simulation.edits import EDITS
from tests.simulation.faults import FAULTS
from tests.simulation.harms import HARMS
from tests.simulation.history import DOORS
from tests.simulation.order import ORDERS
from tests.simulation.restraints import RESTRAINTS
from tests.simulation.steps import STEPS
from tests.simulation.wire import DENIAL

EXPECTED = {
    "door": [*DOORS, BOTH],
    "step": ["create", *STEPS, "delete", "delete midway", "destroy while the server is stopped"],
    "edit": [*EDITS, "mark"],
    "fault": [*FAULTS, *HARMS, DENIAL],
    "restraint": RESTRAINTS,
    "action": [
        *(f"planned {action}" for action in Action),
        *("hand over", "hand back", "a guest's signal", "scale up", "scale down", "a heal in the console"),
        *("cancel with a rollback", "cancel without a rollback", "a command's scale"),
        *("an apply by ticket", "a scale by ticket"),
        *(f"turn to the {door}" for door in DOORS),
    ],
    "mixed": [
        "a rollback after a command has overwritten an edit",
        *(f"a command's {work} takes the place of a request" for work in ("apply", "destroy")),
        *(f"the {door} goes on after a killed command" for door in DOORS),
        "a time-out in a nested stack",
        "a suspended stack refuses an apply",
        *(f"a plan while the {door} is at work" for door in DOORS),
    ],
    "history": ["copies are kept", "a kept copy is taken back", "a part is owed"],
    "plan": [*DEEDS, *ORDERS],
    "partial plan": KINDS,
    "outcome": ["complete", "failed", "rolled back", "refused"],
    "loss": [
        *("server deleted", "server wiped", "volume deleted", "private key dropped", "subnet deleted along"),
        *("keypair left behind", "let go by name", "made by the same operation", "forgotten once it had a successor"),
        *("server put aside", "volume put aside", "kept until its time was over"),
    ],
}


def never_occurred(occurred):
    return [f"{group}: {kind}" for group, kinds in EXPECTED.items() for kind in kinds if not occurred[group, kind]]


def tally(occurred):
    return "\n".join(f"{occurred[group, kind]:9,}  {group}: {kind}" for group in EXPECTED for kind in EXPECTED[group])


def story(result):
    lines = [*(result.trace or result.history), f"BROKEN: {result.failure}" if result.failure else "It held."]
    return "\n".join([*lines, f"To replay it: .venv/bin/python -m tests.simulation {result.replay} --trace", ""])

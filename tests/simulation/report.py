"""Words what the runs came to."""

from stoker.model.changes import Action
from tests.simulation.edits import EDITS
from tests.simulation.faults import FAULTS
from tests.simulation.history import DOORS
from tests.simulation.steps import HARMS, STEPS

EXPECTED = {
    "door": DOORS,
    "step": ["create", *STEPS, "delete", "delete midway"],
    "edit": [*EDITS, "mark"],
    "fault": [*FAULTS, *HARMS],
    "action": [
        *(f"planned {action}" for action in Action),
        *("hand over", "hand back", "a guest's signal", "scale up", "scale down"),
        *("cancel with a rollback", "cancel without a rollback"),
    ],
    "outcome": ["complete", "failed", "rolled back"],
}


def never_occurred(occurred):
    return [f"{group}: {kind}" for group, kinds in EXPECTED.items() for kind in kinds if not occurred[group, kind]]


def tally(occurred):
    return "\n".join(f"{occurred[group, kind]:9,}  {group}: {kind}" for group in EXPECTED for kind in EXPECTED[group])


def story(result):
    lines = [*(result.trace or result.history), f"BROKEN: {result.failure}" if result.failure else "It held."]
    return "\n".join([*lines, f"To replay it: .venv/bin/python -m tests.simulation {result.replay} --trace", ""])

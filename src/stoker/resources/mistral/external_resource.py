"""OS::Mistral::ExternalResource."""

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import Document, NotFound
from stoker.model.changes import Disruption
from stoker.model.ids import new_id
from stoker.model.records import Copy, Health
from stoker.model.values import identical, is_known
from stoker.resources.base import UNDER_WAY, Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.declaring import changeable
from stoker.resources.mistral.base import EXECUTIONS, SERVICE, WORKFLOW, decoded, execution
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.resources.states import States

_LONGEST_ID = 255
_STATES = States(
    field="state",
    moving=("IDLE", "WAITING", "RUNNING", "DELAYED", "PAUSED"),
    failed=("ERROR", "CANCELLED"),
    reason="state_info",
)
_ACTION = Property(
    Shape.MAP,
    "What runs for this action.",
    fields={
        "workflow": Property(Shape.STRING, "Its name or id.", required=True, refers=WORKFLOW),
        "params": Property(Shape.MAP, "The execution's parameters, such as env.", default={}),
    },
)


class ExternalResource(ResourceType):
    """Anything that workflows make, change and delete."""

    name = "OS::Mistral::ExternalResource"
    service = SERVICE
    properties = {
        "actions": Property(
            Shape.MAP,
            "The workflow for each action.",
            required=True,
            fields=dict.fromkeys(("CREATE", "UPDATE", "SUSPEND", "RESUME", "DELETE"), _ACTION),
        ),
        "input": changeable(Shape.MAP, "What each workflow is given.", default={}),
        "description": Property(Shape.STRING, "The description of each execution.", default="Heat managed"),
        "replace_on_change_inputs": Property(Shape.LIST, "The inputs whose change replaces it.", default=[]),
        "always_update": Property(Shape.BOOLEAN, "Whether every update runs UPDATE.", default=False),
    }
    attributes = {
        "output": Attribute("The outputs of its executions, the later over the earlier.", depends=None),
        "show": Attribute("Always null."),
    }

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "input" and (fixed := wanted["replace_on_change_inputs"]):
            new, old = wanted["input"], copy.properties["input"]
            is_clear = is_known(fixed) and isinstance(new, dict)
            if not (is_clear and all(identical(new.get(key), old.get(key)) for key in map(str, fixed))):
                return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def always_written(self, wanted: Properties) -> tuple[str, ...]:
        return ("input",) if wanted.get("always_update") else ()

    def carries_token(self, copy: Copy) -> bool:
        return False

    async def create(self, context: Context) -> str:
        run = await _perform(context, "CREATE", context.copy.properties)
        return str(_outputs(context).get("resource_id") or run or context.copy.physical_name)[:_LONGEST_ID]

    async def finish(self, context: Context) -> Attributes:
        return {"output": _outputs(context), "show": None}

    async def observe(self, context: Context) -> Observation:
        if (context.copy.data.get(UNDER_WAY) or {}).get("action") == "DELETE":
            return Observation(Health.BROKEN, "its DELETE workflow had begun")
        return await super().observe(context)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await _perform(context, "UPDATE", wanted)
        return await self.finish(context)

    async def delete(self, context: Context) -> None:
        await _catch_up(context, "DELETE")
        # Even a CREATE that failed may have made something.
        if context.copy.id or "outputs" in context.copy.data:
            await _perform(context, "DELETE", context.copy.properties)

    async def suspend(self, context: Context) -> None:
        await _perform(context, "SUSPEND", context.copy.properties)

    async def resume(self, context: Context) -> None:
        await _perform(context, "RESUME", context.copy.properties)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        outputs = None
        with suppress(ValueError, RecursionError):
            outputs = decoded(notes.get("outputs"))
        if not isinstance(outputs, dict):
            raise StepFailed("its resource_data has no usable 'outputs'")
        await context.remember(outputs=outputs)
        return await self.finish(context)


def _outputs(context: Context) -> Document:
    outputs: Document = context.copy.data.get("outputs", {})
    return outputs


async def _perform(context: Context, action: str, properties: Properties) -> str | None:
    """Runs the action's workflow, if it has one. The execution's id is recorded first, and Mistral takes each once."""
    await _catch_up(context, action, properties["input"])
    if not (step := properties["actions"].get(action)):
        return None
    if not context.copy.data.get(UNDER_WAY):
        run = {"id": new_id(context.random), "action": action, "input": properties["input"]}
        await context.remember(**{UNDER_WAY: run})
    run_id, params = str(context.copy.data[UNDER_WAY]["id"]), step["params"]
    if action != "CREATE":
        if not isinstance(env := params.get("env", {}), dict):
            raise StepFailed(f"the env of {action} must be a map, to which the outputs so far are added")
        params = {**params, "env": {**env, "heat_extresource_data": _outputs(context)}}
    asked = execution(step["workflow"], properties["input"], params, properties["description"])
    try:
        await context.cloud.post(SERVICE, EXECUTIONS.path, {"id": run_id, **asked})
    except NotFound:  # A delete would take this to mean that there is nothing left to do.
        await context.remember(**{UNDER_WAY: None})
        raise StepFailed(f"its {action} workflow, {step['workflow']}, no longer exists") from None
    ended = await _await_end(context, run_id)
    if ended is None or _STATES.has_failed(ended):
        await context.remember(**{UNDER_WAY: None})  # The next try is a new execution.
        how = f"went to {_STATES.describe(ended)}" if ended else "was deleted"
        raise StepFailed(f"the execution {run_id} of {action} {how}")
    return run_id


async def _catch_up(context: Context, action: str, inputs: Document | None = None) -> None:
    """Waits for an execution that an earlier step left running."""
    earlier = context.copy.data.get(UNDER_WAY)
    if earlier and (earlier["action"] != action or inputs not in (None, earlier["input"])):
        await _await_end(context, earlier["id"])
        await context.remember(**{UNDER_WAY: None})


async def _await_end(context: Context, run_id: str) -> Document | None:
    """Waits for the execution to end, and records its outputs."""
    await context.cloud.wait(EXECUTIONS, run_id, lambda seen: not _STATES.is_moving(seen))
    # Polling may have used a list, which leaves outputs out.
    if ended := await context.cloud.read(EXECUTIONS, run_id):
        output = {} if _STATES.has_failed(ended) else decoded(ended.get("output"))
        await context.remember(outputs=_outputs(context) | output)
    return ended

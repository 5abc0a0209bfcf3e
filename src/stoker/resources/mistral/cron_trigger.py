"""OS::Mistral::CronTrigger."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from stoker.cloud import Document
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.resources.base import Context, Observation, Properties
from stoker.resources.declaring import SHOW, claim, plain_name
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.mistral.base import CRON_TRIGGERS, WORKFLOW, NamedType, decoded
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import Format

_LONGEST_NAME = 200
_TARGET = {
    "name": Property(Shape.STRING, "Its name or id.", required=True, refers=WORKFLOW),
    "input": Property(Shape.MAP, "What it is given."),
}


class CronTrigger(NamedType):
    """Runs a workflow on a schedule."""

    name = "OS::Mistral::CronTrigger"
    collection = CRON_TRIGGERS
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "workflow": Property(Shape.MAP, "The workflow to run.", required=True, fields=_TARGET),
        "pattern": Property(Shape.STRING, "When, as cron has it.", constraints=(Format("cron_expression"),)),
        "first_time": Property(Shape.STRING, "When it first runs, as YYYY-MM-DD HH:MM in UTC."),
        "count": Property(Shape.INTEGER, "How many times it runs."),
    }
    attributes = {
        "next_execution_time": Attribute("When it runs next.", depends=("pattern", "first_time"), live=True),
        "remaining_executions": Attribute("How many more times it runs.", depends=("count",), live=True),
        "show": SHOW,
    }
    renamed = {"first_time": "first_execution_time", "count": "remaining_executions"}
    unsent = {"workflow"}
    unsayable = {"workflow_params": "{}"}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not properties.get("pattern") and not properties.get("first_time"):
            yield Flaw((), "either 'pattern' or 'first_time' is required")

    def claims(self, properties: Properties) -> Iterable[str]:
        yield from super().claims(properties)
        # Mistral also refuses a second trigger of another name, if both have all of these alike.
        schedule = [properties.get(name) for name in ("workflow", "pattern", "first_time", "count")]
        if all(schedule) and is_known(schedule):
            yield from claim("schedule", sha256(json.dumps(schedule, sort_keys=True).encode()).hexdigest())

    def fields(self, properties: Properties, physical_name: str) -> Document:
        target, given = properties["workflow"], {name: it for name, it in properties.items() if it != ""}
        fields = super().fields(given, plain_name(physical_name, _LONGEST_NAME))
        return {**fields, "workflow_name": target["name"], "workflow_input": json.dumps(target.get("input", {}))}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        return str(live).startswith(asked) if field == "first_execution_time" else super().holds(field, asked, live)

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        yield from (name for name in super().misfits(copy, live) if name != "count")  # It counts down.
        target = copy.properties["workflow"]
        if (live["workflow_name"], decoded(live.get("workflow_input"))) != (target["name"], target.get("input", {})):
            yield "workflow"

    async def observe(self, context: Context) -> Observation:
        seen, copy = await super().observe(context), context.copy
        # Mistral deletes a trigger after its last run. To make it again would run the workflow again.
        ends = copy.properties.get("count") or not copy.properties.get("pattern")
        due = copy.attributes.get("next_execution_time")
        now = datetime.fromtimestamp(context.clock.now(), UTC).strftime("%Y-%m-%d %H:%M:%S")
        if seen.health is Health.MISSING and ends and due and due <= now and not copy.external:
            return Observation(attributes={**copy.attributes, "next_execution_time": None, "remaining_executions": 0})
        return seen

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """Mistral refuses a first time that has passed."""
        first = live.get("first_execution_time")
        is_to_come = first and first == live.get("next_execution_time")
        found = await super().describe(project, live)
        return found and replace(found, part_of=live["workflow_name"]).amended(
            workflow={"name": live["workflow_name"], "input": decoded(live.get("workflow_input"))},
            first_time=str(first)[: len("YYYY-MM-DD HH:MM")] if is_to_come else None,
        )

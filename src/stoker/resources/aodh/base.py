"""What all alarms share. Their properties are flat, where Aodh nests those of the rule."""

from collections.abc import Iterable, Set
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.cloud import Collection, Document, Params
from stoker.model.records import Copy
from stoker.resources.aodh import actions
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import between, changeable, one_of
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.rest import RestType
from stoker.resources.schema import Flaw, Property, Shape
from stoker.template.constraints import Format

OPERATORS = one_of("le", "ge", "eq", "lt", "gt", "ne")
COMPARISON = {
    "comparison_operator": changeable(Shape.STRING, "How the value is held to the threshold.", constraints=OPERATORS),
    "threshold": changeable(Shape.NUMBER, "The value at which it goes off.", required=True),
}
EVALUATION_PERIODS = changeable(Shape.INTEGER, "For how many periods the comparison must hold.")

_WINDOW = {
    "name": Property(Shape.STRING, "Its name.", required=True),
    "description": Property(Shape.STRING, "What it is for."),
    "start": Property(Shape.STRING, "When it opens.", required=True, constraints=(Format("cron_expression"),)),
    "duration": Property(Shape.INTEGER, "For how many seconds.", required=True, constraints=between(0)),
    "timezone": Property(Shape.STRING, "The time zone of its start.", constraints=(Format("timezone"),)),
}
_PLAIN = {
    "description": changeable(Shape.STRING, "What it is for."),
    "enabled": changeable(Shape.BOOLEAN, "Whether it is evaluated.", default=True),
    "severity": changeable(
        Shape.STRING, "How grave it is.", default="low", constraints=one_of("low", "moderate", "critical")
    ),
    "repeat_actions": changeable(Shape.BOOLEAN, "Whether it acts at each evaluation, or once.", default=True),
    "time_constraints": Property(
        Shape.LIST, "The times at which it is evaluated.", default=[], item=Property(Shape.MAP, fields=_WINDOW)
    ),
}
COMMON = {**_PLAIN, **actions.PROPERTIES}


class AlarmType(RestType):
    collection = Collection("alarming", "/alarms", "", "", id="alarm_id", called="alarm")
    alarm_type: ClassVar[str]
    generated = True

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        return actions.not_urls(properties)

    # Between properties and Aodh's document

    def alarm_rule(self, properties: Properties) -> Document:
        return {self.field(name): value for name, value in properties.items() if name not in COMMON}

    def rule_as_fields(self, properties: Properties, rule: Document) -> Document:
        """The inverse of `alarm_rule`, for a rule that Aodh shows."""
        return rule

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        if field == "time_constraints":  # Aodh words an empty description itself.
            asked = [{key: value for key, value in window.items() if value != ""} for window in asked]
        return (field == "description" and not asked) or super().holds(field, asked, live)

    def creation(self, copy: Copy) -> Document:
        return {"name": copy.physical_name, **self._document(copy.properties)}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        drift = super().drift(context, self._flattened(context.copy, live))
        return {name: found for name, found in drift.items() if not (name == "enabled" and _is_suspended(context))}

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        return super().misfits(copy, self._flattened(copy, live)) if live["type"] == self.alarm_type else ["type"]

    def _document(self, properties: Properties) -> Document:
        plain = {name: value for name, value in properties.items() if name in _PLAIN}
        rule = {"type": self.alarm_type, f"{self.alarm_type}_rule": self.alarm_rule(properties)}
        return plain | actions.joined(properties) | rule

    def _flattened(self, copy: Copy, live: Document) -> Document:
        rule = self.rule_as_fields(copy.properties, live.get(f"{self.alarm_type}_rule") or {})
        return live | rule | actions.parted(copy.properties, live)

    # Steps

    async def listed(self, context: Context, params: Params) -> list[Document]:
        query = {"q.field": "name", "q.op": "eq", "q.type": "string", "q.value": context.copy.physical_name}
        return await super().listed(context, query)

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        """A PUT takes the whole alarm, and resets what it leaves out.

        The rule is not taken from the live one, as Aodh narrows a query again each time that it is given one.
        """
        live = await self.read(context)
        halted = {"enabled": False} if _is_suspended(context) else {}
        return {"name": live["name"], "state": live["state"], **self._document(wanted), **halted}

    async def suspend(self, context: Context) -> None:
        await self._switch(context, suspended=True)

    async def resume(self, context: Context) -> None:
        await self._switch(context, suspended=False)

    async def _switch(self, context: Context, *, suspended: bool) -> None:
        await context.remember(suspended=suspended)
        await self.write(context, await self.changes(context, context.copy.properties, {"enabled"}))

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        if live["type"] != self.alarm_type:
            return None
        unasked = {name: declared.default for name, declared in self.properties.items() if declared.default is not None}
        rule = self.rule_as_fields(unasked, live[f"{self.alarm_type}_rule"])
        found = await super().describe(project, live | rule)
        return found and replace(found, name=live["name"])


def _is_suspended(context: Context) -> bool:
    return bool(context.copy.data.get("suspended"))

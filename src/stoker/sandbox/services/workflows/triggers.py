"""Cron triggers."""

from datetime import UTC, datetime, timedelta
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, integer, nullable, text
from stoker.sandbox.services.workflows.definitions import TARGET, Mistral, aim, api, json_text
from stoker.sandbox.store import Doc

_SCHEDULE = ("workflow_name", "workflow_input", "pattern", "remaining_executions", "first_execution_time")


def _minute(value: Any) -> str:
    return str(datetime.strptime(TEXT(value), "%Y-%m-%d %H:%M"))


_FIELDS = {
    "name": Field(text(200), required=True),
    **TARGET,
    **dict.fromkeys(("workflow_input", "workflow_params"), Field(json_text, "{}")),
    "pattern": Field(nullable(text(100)), None),
    "first_execution_time": Field(nullable(_minute), None),
    "remaining_executions": Field(nullable(integer(1)), None),
}


class _Triggers(Mistral):
    def creating(self, call: Call, doc: Doc) -> None:
        from croniter import croniter

        pattern, first = doc["pattern"], doc["first_execution_time"]
        now = datetime.fromtimestamp(int(call.now), UTC).replace(tzinfo=None)
        if first and first < str(now + timedelta(minutes=1)):
            raise Refusal(400, "The first_execution_time must be a minute or more from now.")
        if not pattern:
            if not first or doc["remaining_executions"] not in (None, 1):
                raise Refusal(400, "A trigger needs a pattern, unless it runs once at its first_execution_time.")
            doc["remaining_executions"] = 1
        try:
            following = pattern and str(croniter(pattern, now).get_next(datetime))
        except ValueError:
            raise Refusal(400, f"The pattern {pattern} is not valid.") from None
        doc["next_execution_time"] = first or following
        aim(call, doc, doc["workflow_input"])
        own = (other for other in call.store.scan(self.kind) if other["_project"] == call.project)
        if any(all(doc[field] and doc[field] == other[field] for field in _SCHEDULE) for other in own):
            raise Refusal(409, "Another trigger has the same workflow, input and schedule.")


_Triggers(
    api,
    "cron_trigger",
    "/cron_triggers",
    _FIELDS,
    {"scope": "private"},
    update_method="",
    unique=("name",),
    by_name=True,
)

"""Executions. Each succeeds, and puts out its workflow's `output`, or else what its tasks publish."""

import json
import re
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field
from stoker.sandbox.services.workflows.definitions import TARGET, Mistral, aim, api, json_text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life

_VARIABLE = re.compile(r"<% *\$\.(\w+) *%>")
"""The only expression that is worked out. Any other stays as it is written."""
_FIELDS = {
    "id": Field(UUID),
    **TARGET,
    "description": Field(TEXT, ""),
    **dict.fromkeys(("input", "params"), Field(json_text, "{}")),
}


class _Executions(Mistral):
    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        """An id that is taken starts nothing."""
        known = isinstance(given, dict) and call.store.get(str(given.get("id")))
        return self.get(call, known["id"]) if known else super().create(call, given)

    def creating(self, call: Call, doc: Doc) -> None:
        spec, variables = aim(call, doc, doc["input"]), json.loads(doc["input"])
        if spec["type"] == "reverse" and str(json.loads(doc["params"]).get("task_name")) not in spec["tasks"]:
            raise Refusal(400, "A reverse workflow needs the task_name of one of its tasks.")
        for task in spec["tasks"].values():
            variables |= _evaluated(task.get("publish", {}), variables)
        doc["output"] = json.dumps(_evaluated(spec["output"], variables) if "output" in spec else variables)

    def show(self, call: Call, doc: Doc) -> Doc:
        shown = super().show(call, doc) | ({} if doc["state"] == "SUCCESS" else {"output": "{}"})
        if call.path.strip("/") == "executions" and call.body is None and not call.param("include_output"):
            del shown["output"]
        return shown

    def on_delete(self, call: Call, *ids: str) -> Any:
        if self.get(call, *ids)["state"] == "RUNNING" and call.param("force") != "true":
            raise Refusal(403, "An execution that is running is deleted only by force.")
        super().on_delete(call, *ids)


def _evaluated(expressions: Doc, variables: Doc) -> Doc:
    found = {key: _VARIABLE.fullmatch(str(value)) for key, value in expressions.items()}
    return expressions | {key: variables.get(match[1]) for key, match in found.items() if match}


_LIFE = Life(field="state", creating="RUNNING", ready="SUCCESS", reason="state_info", busy=None)
_Executions(api, "execution", "/executions", _FIELDS, {"state_info": None}, update_method="", life=_LIFE)
del api.kinds["execution"]  # They are history, which outlasts a stack, and not objects.

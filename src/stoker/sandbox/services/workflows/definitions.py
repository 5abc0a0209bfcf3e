"""Workflows, and what Mistral's collections share."""

import json
from dataclasses import replace
from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field
from stoker.sandbox.services.workflows import language
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Table


def _error_document(refusal: Refusal) -> Doc:
    return {"faultcode": "Client" if refusal.status < 500 else "Server", "faultstring": str(refusal), "debuginfo": None}


api = Api("workflowv2", "/v2", _error_document)


def json_text(value: Any) -> str:
    return json.dumps(OBJECT(json.loads(value) if isinstance(value, str) else value))


def times(call: Call) -> Doc:
    return {"created_at": call.stamp("").replace("T", " "), "updated_at": None}


class Mistral(Table):
    def on_list(self, call: Call, *parents: str) -> Any:
        if unknown := sorted(call.params.keys() - {*self.fields, "limit", "marker", "include_output"}):
            raise Refusal(400, f"Unknown argument: {unknown[0]}")
        params = {name: [value.removeprefix("eq:") for value in values] for name, values in call.params.items()}
        return super().on_list(replace(call, params=params))

    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {self.plural: shown, **({"next": following} if following else {})}


class _Workflows(Mistral):
    def on_create(self, call: Call, *parents: str) -> Any:
        filled = {"namespace": "", "scope": "private", "project_id": call.project, **times(call)}
        return json.dumps({self.plural: [self._define(call, call.new(self.kind, filled))]})

    def on_update(self, call: Call, *ids: str) -> Any:
        return json.dumps(self._define(call, self.writable(call, *ids) | {"updated_at": times(call)["created_at"]}))

    def _define(self, call: Call, doc: Doc) -> Doc:
        if call.headers.get("accept", "*/*") not in ("text/plain", "*/*"):
            raise Refusal(406, "")  # Its reply is JSON, but Mistral offers it only as plain text.
        name, spec = language.read(call)
        spec = json.loads(json.dumps(spec, default=str))
        doc |= {"name": name, "definition": call.body, "tags": spec.get("tags", []), "_spec": spec}
        doc["input"] = ", ".join(map(str, spec.get("input", ())))
        self.save(call, doc)
        return self.show(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        if any(trigger["workflow_id"] == doc["id"] for trigger in call.store.scan("cron_trigger")):
            raise Refusal(400, f"The workflow {doc['name']} has cron triggers, so it cannot be deleted.")


WORKFLOWS = _Workflows(api, "workflow", "/workflows", {"name": Field(TEXT)}, unique=("name",), by_name=True)

TARGET = {"workflow_name": Field(TEXT, ""), "workflow_id": Field(TEXT, "")}


def aim(call: Call, doc: Doc, inputs: str) -> Doc:
    """Points an execution or a trigger at its workflow, and returns that workflow's specification."""
    workflow = WORKFLOWS.get(call, doc["workflow_id"] or doc["workflow_name"])
    spec: Doc = workflow["_spec"]
    language.require_input(spec, json.loads(inputs))
    doc |= {"workflow_id": workflow["id"], "workflow_name": workflow["name"], **times(call)}
    return spec

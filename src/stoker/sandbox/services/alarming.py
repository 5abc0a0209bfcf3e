"""Aodh. It keeps alarms, and evaluates none."""

import json
from typing import Any
from urllib.parse import urlsplit

from stoker.sandbox.api import Api, matches, search
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field, boolean, integer, list_of, nullable, one_of, parse, record, text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Table

_SCHEMES = ("http", "https", "log", "test", "zaqar", "trust+http", "trust+https", "trust+heat", "trust+zaqar")
_STATISTICS = ("mean", "sum", "last", "max", "min", "std", "median", "first", "count")
_FILTERS = {"name", "type", "enabled", "state", "severity", "repeat_actions", "project_id", "user_id"}
_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")
_LONG = text(2**16)


def _error_document(refusal: Refusal) -> Doc:
    code = "Client" if refusal.status < 500 else "Server"
    return {"error_message": {"faultcode": code, "faultstring": str(refusal), "debuginfo": None}}


api = Api("alarming", "/v2", _error_document)


def _actions(value: Any) -> list[str]:
    urls = [urlsplit(url) for url in list_of(_LONG)(value)]
    for url in urls:
        if url.scheme not in _SCHEMES:
            raise ValueError(f"the action {url.geturl()} is not supported")
    return sorted({url.geturl() for url in urls})


def _number(value: Any) -> float:
    return float(str(value))


def _json(value: Any) -> Any:
    json.loads(_LONG(value))
    return value


def _junction(value: Any) -> Doc:
    rule = OBJECT(value)
    if len(rule) == 1:
        return {one_of("and", "or")(word): list_of(_junction)(rules) for word, rules in rule.items()}
    kind = one_of(*_THRESHOLD_RULES)(rule.pop("type", None))
    return {"type": kind, **_THRESHOLD_RULES[kind](rule)}


_NEEDED = Field(_LONG, required=True)
_OPERATOR = Field(one_of("lt", "le", "eq", "ne", "ge", "gt"), "eq")
_TYPE = Field(one_of("integer", "float", "string", "boolean", "datetime"))
_QUERY = Field(list_of(record(field=_NEEDED, op=_OPERATOR, value=_NEEDED, type=_TYPE)), [])
_COMPARISON = {"comparison_operator": _OPERATOR, "threshold": Field(_number, required=True)}
_GNOCCHI = {
    **_COMPARISON,
    "aggregation_method": Field(one_of(*_STATISTICS, *(f"rate:{it}" for it in _STATISTICS)), required=True),
    "evaluation_periods": Field(integer(1, 100), 1),
    "granularity": Field(integer(1, 3600 * 24 * 365), 60),
}
_BY_RESOURCES = "gnocchi_aggregation_by_resources_threshold"
_THRESHOLD_RULES = {
    "gnocchi_resources_threshold": record(metric=_NEEDED, resource_id=_NEEDED, resource_type=_NEEDED, **_GNOCCHI),
    "gnocchi_aggregation_by_metrics_threshold": record(metrics=Field(list_of(_LONG), required=True), **_GNOCCHI),
    _BY_RESOURCES: record(metric=_NEEDED, query=Field(_json, required=True), resource_type=_NEEDED, **_GNOCCHI),
    "prometheus": record(query=_NEEDED, **_COMPARISON),
    # As Aodh 12 has it. Later ones have dropped it.
    "threshold": record(
        meter_name=_NEEDED,
        query=_QUERY,
        period=Field(integer(1), 60),
        statistic=Field(one_of("max", "min", "avg", "sum", "count"), "avg"),
        evaluation_periods=Field(integer(1), 1),
        **_COMPARISON,
    ),
}
_RULES = {
    **_THRESHOLD_RULES,
    "composite": _junction,
    "event": record(event_type=Field(lambda value: _LONG(value) or "*", "*"), query=_QUERY),
    "loadbalancer_member_health": record(pool_id=_NEEDED, stack_id=_NEEDED, autoscaling_group_id=_NEEDED),
}
_WINDOW = record(
    name=_NEEDED,
    description=Field(nullable(_LONG)),
    start=_NEEDED,
    duration=Field(integer(), required=True),
    timezone=Field(nullable(TEXT), ""),
)
FIELDS = {
    "name": _NEEDED,
    "type": Field(one_of(*_RULES), required=True),
    "description": Field(nullable(_LONG), None),
    "enabled": Field(boolean, True),
    "repeat_actions": Field(boolean, False),
    "severity": Field(one_of("low", "moderate", "critical"), "low"),
    "state": Field(one_of("ok", "alarm", "insufficient data"), "insufficient data"),
    "time_constraints": Field(list_of(_WINDOW), []),
    **dict.fromkeys(_ACTIONS, Field(_actions, [])),
    **{f"{kind}_rule": Field(check) for kind, check in _RULES.items()},
    # A client sends back the whole alarm. These are taken, and set anew.
    **dict.fromkeys(("alarm_id", "project_id", "user_id", "timestamp", "state_reason"), Field(nullable(_LONG))),
}


class Alarms(Table):
    def on_list(self, call: Call, *parents: str) -> Any:
        fields, values = call.params.get("q.field", []), call.params.get("q.value", [])
        unknown = call.params.keys() - {"q.field", "q.op", "q.type", "q.value"} or set(fields) - _FILTERS
        if unknown or len(fields) != len(values) or set(call.params.get("q.op", ())) - {"eq"}:
            raise Refusal(400, f"A query tests only these fields, and for equality: {', '.join(sorted(_FILTERS))}.")
        filters = {"project_id": [call.project], **{name: [it] for name, it in zip(fields, values, strict=True)}}
        return [self.show(call, doc) for doc in search(call, self.kind, filters) if matches(doc, filters)]

    def update(self, call: Call, old: Doc, given: Any) -> Doc:
        """Whatever is left out goes back to its default."""
        own = {name: value for name, value in old.items() if name.startswith("_") or name == "id"}
        self.creating(call, doc := parse(call, given, self.fields) | own)
        self.save(call, doc)
        return doc

    def creating(self, call: Call, doc: Doc) -> None:
        kind, project = doc["type"], doc["_project"]
        if [name for name in doc if name.endswith("_rule")] != [f"{kind}_rule"]:
            raise Refusal(400, f"An alarm of type {kind} has a {kind}_rule, and no other.")
        actions = (url for name in _ACTIONS for url in doc[name])
        if not call.is_admin and (kept := [url for url in actions if url.startswith(("log:", "test:"))]):
            raise Refusal(401, f"Only an administrator may use the action {kept[0]}")
        windows = doc["time_constraints"]
        if len({window["name"] for window in windows}) < len(windows):
            raise Refusal(400, "Two time constraints have the same name.")
        for window in windows:
            window["description"] = window.get("description") or f"{window['duration']} s from {window['start']}"
        doc.pop("alarm_id", None)
        doc.update(project_id=project, user_id=project, timestamp=call.stamp(""), state_reason="Not evaluated yet")
        doc["description"] = doc["description"] or f"{kind} alarm rule"
        if not call.is_admin:
            _confine(kind, doc[f"{kind}_rule"], project)


def _confine(kind: str, rule: Doc, project: str) -> None:
    """Narrows a rule to what the project owns."""
    if kind == _BY_RESOURCES:
        rule["query"] = json.dumps({"and": [{"=": {"created_by_project_id": project}}, json.loads(rule["query"])]})
    elif kind == "threshold" and all(test["field"] != "project_id" for test in rule["query"]):
        rule["query"].append({"field": "project_id", "op": "eq", "value": project})


Alarms(api, "alarm", "/alarms", FIELDS, id="alarm_id")

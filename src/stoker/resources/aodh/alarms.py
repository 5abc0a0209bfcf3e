"""The alarms on events, on Prometheus, on a pool's members, on Ceilometer's samples, and on several rules."""

import re

from stoker.cloud import Document
from stoker.resources.aodh.base import COMMON, COMPARISON, EVALUATION_PERIODS, OPERATORS, AlarmType
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable, one_of
from stoker.resources.schema import Property, Shape
from stoker.template.constraints import Length

_VALUE_TYPES = one_of("integer", "float", "string", "boolean", "datetime")
_TEST = {
    "field": Property(Shape.STRING, "What is tested."),
    "op": Property(Shape.STRING, "The comparison.", constraints=OPERATORS),
    "value": Property(Shape.STRING, "What it is compared with."),
    "type": Property(Shape.STRING, "How the value is read.", default="string", constraints=_VALUE_TYPES),
}
_QUERY = changeable(Shape.LIST, "Tests that must all hold.", item=Property(Shape.MAP, fields=_TEST))
_JUNCTION = {
    "operator": changeable(Shape.STRING, "How they are joined.", required=True, constraints=one_of("or", "and")),
    "rules": changeable(Shape.LIST, "Threshold rules, or junctions of them.", required=True, constraints=(Length(2),)),
}
_NOVA_METER = re.compile(
    r"instance|vcpus|cpu(_util)?|memory(\.usage|\.resident)?|disk\.(root|ephemeral)\.size"
    r"|(disk(\.device)?\.(read|write)\.(requests|bytes)|network\.(incoming|outgoing)\.(bytes|packets))(\.rate)?"
)
_PREFIXES = re.compile(r"\A(metadata\.)?(metering\.|user_metadata\.)?")


class EventAlarm(AlarmType):
    """Goes off at an event."""

    name = "OS::Aodh::EventAlarm"
    alarm_type = "event"
    properties = {
        "event_type": changeable(Shape.STRING, "The kind of event, which may have a `*`.", default="*"),
        "query": _QUERY,
        **COMMON,
    }

    def rule_as_fields(self, properties: Properties, rule: Document) -> Document:
        is_any = not properties["event_type"] and rule.get("event_type") == "*"
        return {**rule, "event_type": ""} if is_any else rule


class PrometheusAlarm(AlarmType):
    """Watches the result of a Prometheus query."""

    name = "OS::Aodh::PrometheusAlarm"
    alarm_type = "prometheus"
    properties = {"query": changeable(Shape.STRING, "The query, in PromQL.", required=True), **COMPARISON, **COMMON}


class LBMemberHealthAlarm(AlarmType):
    """Goes off when a member of a load balancer's pool fails."""

    name = "OS::Aodh::LBMemberHealthAlarm"
    alarm_type = "loadbalancer_member_health"
    properties = {
        "pool": changeable(Shape.STRING, "The pool.", required=True, refers="octavia.pool"),
        "stack": Property(Shape.STRING, "The root stack that has the members.", required=True),
        "autoscaling_group_id": changeable(Shape.STRING, "The group that has the members.", required=True),
        **COMMON,
    }
    renamed = {"pool": "pool_id", "stack": "stack_id"}


class CompositeAlarm(AlarmType):
    """Joins several threshold rules."""

    name = "OS::Aodh::CompositeAlarm"
    alarm_type = "composite"
    properties = {"composite_rule": changeable(Shape.MAP, "The rules.", required=True, fields=_JUNCTION), **COMMON}

    def alarm_rule(self, properties: Properties) -> Document:
        return {properties["composite_rule"]["operator"]: properties["composite_rule"]["rules"]}

    def rule_as_fields(self, properties: Properties, rule: Document) -> Document:
        return {"composite_rule": next(({"operator": word, "rules": rules} for word, rules in rule.items()), None)}


class Alarm(AlarmType):
    """Watches a statistic of Ceilometer's samples."""

    name = "OS::Aodh::Alarm"
    alarm_type = "threshold"
    caveat = "Only an old Aodh has this kind of alarm, as Ceilometer has lost its API. Use a Gnocchi or Prometheus one."
    properties = {
        "meter_name": Property(Shape.STRING, "The meter.", required=True),
        "statistic": changeable(
            Shape.STRING, "How samples are summed up.", constraints=one_of("count", "avg", "sum", "min", "max")
        ),
        "period": changeable(Shape.INTEGER, "The seconds in one period."),
        "evaluation_periods": EVALUATION_PERIODS,
        "matching_metadata": changeable(Shape.MAP, "The metadata that a sample must have.", default={}),
        "query": _QUERY,
        **COMPARISON,
        **COMMON,
    }
    generated = False

    def alarm_rule(self, properties: Properties) -> Document:
        rule = super().alarm_rule(properties)
        matches = rule.pop("matching_metadata").items()
        tests = [{"field": _metadata_field(properties, key), "op": "eq", "value": str(value)} for key, value in matches]
        return {**rule, "query": [*rule.get("query", ()), *tests]}

    def rule_as_fields(self, properties: Properties, rule: Document) -> Document:
        keys = {_metadata_field(properties, key): key for key in properties["matching_metadata"]}
        # Aodh adds a test of the project, unless there is one.
        added = {"project_id", *keys} - {test.get("field") for test in properties.get("query", ())}
        tests = rule.get("query") or ()
        matches = {keys[test["field"]]: test["value"] for test in tests if test["field"] in keys}
        return {**rule, "matching_metadata": matches, "query": [test for test in tests if test["field"] not in added]}


def _metadata_field(properties: Properties, key: str) -> str:
    section = "user_metadata" if _NOVA_METER.fullmatch(properties["meter_name"]) else "metering"
    return f"metadata.{section}.{_PREFIXES.sub('', key)}"

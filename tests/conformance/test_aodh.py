from tests.conformance.case import Case
from tests.conformance.suite import Conformance
from tests.support import ref, res

STATES = ("alarm", "ok", "insufficient_data")
WINDOW = {"name": "night", "start": "0 23 * * *", "duration": 3600, "timezone": "Europe/Paris", "description": ""}
POOL = res("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="HTTP", lb_algorithm="ROUND_ROBIN")
GNOCCHI = {"threshold": 1, "aggregation_method": "mean"}
TUNING = {"comparison_operator": "gt", "evaluation_periods": 2, "granularity": 300}
RETUNED = {"threshold": 2.5, "aggregation_method": "rate:mean", "comparison_operator": "lt", "granularity": 600}
RULE = {"type": "gnocchi_aggregation_by_metrics_threshold", "metrics": ["a"], **GNOCCHI}
"""Aodh 23 refuses a Prometheus rule in a composite alarm, from any client, once it has checked a Prometheus alarm."""


def common(word, on, severity):
    return {
        **{
            f"{state}_actions": [f"https://hooks.invalid/{state}?to={word}", "http://hooks.invalid/"]
            for state in STATES
        },
        **{f"{state}_queues": [f"{state} & {word}"] for state in STATES},
        "description": word,
        "enabled": on,
        "repeat_actions": on,
        "severity": severity,
    }


def alarm(name, least, more, update, **rest):
    more, update = common("a", True, "moderate") | more, common("b", False, "critical") | update
    return Case(f"OS::Aodh::{name}", least, more, update=update, **{"replace": {"time_constraints": [WINDOW]}, **rest})


class TestAodh(Conformance):
    cases = [
        alarm(
            "GnocchiAggregationByResourcesAlarm",
            {"metric": "cpu", "resource_type": "instance", "query": '{"=":{"server_group":"a"}}', **GNOCCHI},
            TUNING,
            {
                "metric": "memory",
                "query": '{"and": [{"=": {"server_group": "b"}}, {"=": {"ended_at": null}}]}',
                **RETUNED,
            },
        ),
        alarm(
            "GnocchiResourcesAlarm",
            {"metric": "cpu", "resource_type": "instance", "resource_id": "a", **GNOCCHI},
            TUNING,
            {"resource_id": "b", "resource_type": "generic", **RETUNED},
        ),
        alarm("GnocchiAggregationByMetricsAlarm", {"metrics": ["a"], **GNOCCHI}, TUNING, {"metrics": ["a", "b"]}),
        alarm(
            "Alarm",
            {"meter_name": "cpu_util", "threshold": 50},
            {"statistic": "avg", "period": 60, "evaluation_periods": 1, "comparison_operator": "gt"}
            | {
                "matching_metadata": {"metering.stack": "a"},
                "query": [{"field": "resource_id", "op": "eq", "value": "a"}],
            },
            {"period": 120, "matching_metadata": {"metering.stack": 2}}
            | {"query": [{"field": "resource_id", "op": "ne", "value": "a"}]},
            lab=False,  # Today's Aodh has lost this kind of alarm.
        ),
        alarm(
            "EventAlarm",
            {},
            {"event_type": "compute.*", "query": [{"field": "traits.state", "op": "eq", "value": "error"}]},
            {"event_type": "volume.*", "query": [{"field": "traits.size", "value": "3", "type": "integer"}]},
        ),
        alarm("PrometheusAlarm", {"query": "up", "threshold": 1}, {"comparison_operator": "lt"}, {"query": "down"}),
        alarm(
            "CompositeAlarm",
            {"composite_rule": {"operator": "or", "rules": [RULE, {**RULE, "threshold": 2}]}},
            {},
            {"composite_rule": {"operator": "and", "rules": [RULE, {"or": [RULE, {**RULE, "metrics": ["b"]}]}]}},
        ),
        alarm(
            "LBMemberHealthAlarm",
            {"pool": ref("one"), "stack": "a", "autoscaling_group_id": "a"},
            {},
            {"pool": ref("two"), "autoscaling_group_id": "b"},
            replace={"stack": "b", "time_constraints": [WINDOW]},
            needs={"lb": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"), "one": POOL, "two": POOL},
        ),
    ]

from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

NOOP = [{"name": "only", "action": "std.noop"}]
ECHO = res("OS::Mistral::Workflow", type="direct", tasks=NOOP, input={"a": None}, output={"got": "<% $.a %>"})


class TestMistral(Conformance):
    cases = [
        Case(
            "OS::Mistral::Workflow",
            {"type": "direct", "tasks": NOOP},
            {
                "name": named("a"),
                "description": "first",
                "tags": ["a"],
                "input": {"a": 1},
                "output": {"b": "<% $.a %>"},
                "params": {"env": {"c": 1}},
                "use_request_body_as_input": False,
                "task_defaults": {"timeout": 5, "on_error": ["fail"]},
            },
            update={
                "type": "reverse",
                "tasks": [*NOOP, {"name": "last", "workflow": ref("echo"), "requires": ["only"]}],
                "description": "second",
                "tags": ["b"],
                "input": {"z": 1},
                "output": {"b": 2},
                "params": {"task_name": "last"},
                "use_request_body_as_input": True,
                "task_defaults": {"timeout": 6},
            },
            replace={"name": named("b")},
            needs={"echo": ECHO},
            shows={"executions": []},
            null=("alarm_url",),
            unseen=("params", "use_request_body_as_input"),
            sdk="openstack.workflow.v2.workflow:Workflow",
            beyond_sdk=("namespace", "workflows"),
        ),
        Case(
            "OS::Mistral::CronTrigger",
            {"workflow": {"name": ref("echo"), "input": {"a": 1}}, "pattern": "0 4 * * *"},
            {"name": named("a"), "first_time": "2990-01-01 10:00", "count": 3},
            replace={"name": named("b")},
            needs={"echo": ECHO},
            shows={"next_execution_time": "2990-01-01 10:00:00", "remaining_executions": 3},
            sdk="openstack.workflow.v2.cron_trigger:CronTrigger",
            beyond_sdk=("scope",),
        ),
        Case(
            "OS::Mistral::ExternalResource",
            {"actions": {it: {"workflow": ref("echo")} for it in ("CREATE", "UPDATE", "DELETE")}, "input": {"a": 1}},
            {"description": "mine", "replace_on_change_inputs": ["b"], "always_update": False},
            update={"input": {"a": 2}},
            replace={"description": "other"},
            needs={"echo": ECHO},
            shows={"output": {"got": 1}},
            null=("show",),
            unseen=("input",),
            permanent=True,
            external=False,
            sdk="openstack.workflow.v2.execution:Execution",
            beyond_sdk=("project_id",),
        ),
    ]

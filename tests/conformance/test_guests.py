"""No case can play a guest, so these are the settings that wait for none and need no public URL."""

from tests.conformance.case import Case
from tests.conformance.suite import Conformance
from tests.support import ref, res, server

HOST = {"host": server(user_data_format="SOFTWARE_CONFIG")}
CONFIGS = {
    "script": res("OS::Heat::SoftwareConfig", config="true"),
    "tree": res("OS::Heat::StructuredConfig", config={"a": {"input": "a"}}),
}
UNANSWERED = ("deploy_stdout", "deploy_stderr", "deploy_status_code", "show")
QUIET = {"signal_transport": "NO_SIGNAL"}
GIVEN = {"input_values": {"a": 1}, "actions": ["CREATE"], "name": "a"}
CHANGED = {"input_values": {"a": 2}, "actions": ["CREATE", "UPDATE"], "name": "b"}
STRUCTURED = {"config": ref("tree"), "input_key": "input", "input_values_validate": "STRICT"}


def deployment(type_, **more):
    return Case(
        type_,
        {"server": ref("host"), **QUIET},
        GIVEN | more,
        update=CHANGED,
        needs=HOST | CONFIGS,
        null=UNANSWERED,
        unseen=tuple(CHANGED),
        permanent=True,
        external=False,
    )


def deployments(type_, **more):
    return Case(type_, {"servers": {"one": ref("host")}, **QUIET}, GIVEN | more, needs=HOST | CONFIGS)


class TestGuests(Conformance):
    cases = [
        deployment("OS::Heat::SoftwareDeployment", config=ref("script")),
        deployment("OS::Heat::StructuredDeployment", **STRUCTURED),
        deployments("OS::Heat::SoftwareDeploymentGroup", config=ref("script")),
        deployments("OS::Heat::StructuredDeploymentGroup", **STRUCTURED),
        Case(
            "OS::Heat::DeployedServer",
            {"software_config_transport": "POLL_TEMP_URL"},
            {"name": "a", "metadata": {"a": 1}},
            update={"name": "b", "deployment_swift_data": {"object": "a/b c"}},
            shows={"name": "a"},
            null=("show",),
            lab=False,
        ),
        Case(
            "OS::Heat::WaitConditionHandle",
            {"signal_transport": "TEMP_URL_SIGNAL"},
            null=("token", "endpoint", "curl_cli", "show"),
            lab=False,
        ),
        Case("OS::Heat::SwiftSignalHandle", {}, shows={"token": ""}, null=("show",), permanent=True, external=False),
    ]
    elsewhere = {
        "OS::Heat::SwiftSignal": (("handle", "timeout", "count"), "resources/test_swift_signals.py"),
        "OS::Heat::WaitCondition": (("handle", "timeout", "count"), "api/test_wait_conditions.py"),
        "AWS::CloudFormation::WaitCondition": (("Handle", "Timeout", "Count"), "api/test_wait_conditions.py"),
        "AWS::CloudFormation::WaitConditionHandle": ((), "api/test_wait_conditions.py"),
        "OS::Heat::UpdateWaitConditionHandle": ((), "api/test_wait_conditions.py"),
    }

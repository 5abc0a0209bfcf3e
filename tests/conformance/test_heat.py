from tests.conformance.case import Case
from tests.conformance.suite import Conformance
from tests.support import ref, res

INTERFACE = {"inputs": [{"name": "a", "default": "b"}], "outputs": [{"name": "c"}], "options": {"d": 1}}
WAITS = {"wait_secs": 0.01, "action_wait_secs": {"create": 0}, "attr_wait_secs": 0.01, "constraint_prop_secs": 0.01}
CHARACTERS = {"character_classes": [{"class": "digits"}], "character_sequences": [{"sequence": "ab", "min": 2}]}


class TestHeat(Conformance):
    cases = [
        Case("OS::Heat::None", {"anything": 1}),
        Case(
            "OS::Heat::Value",
            {"value": 1},
            {"type": "number"},
            update={"value": "a", "type": "string"},
            shows={"value": 1},
            null=("show",),
        ),
        Case(
            "OS::Heat::RandomString",
            {},
            {"length": 8, "sequence": "letters", "salt": "a", **CHARACTERS},
            replace={"salt": "b"},
            null=("show",),
        ),
        Case(
            "OS::Heat::TestResource",
            {},
            {"value": "a", "fail": False, "update_replace": False, "client_name": "", "entity_name": "", **WAITS},
            update={"value": "b"},
            replace={"update_replace_value": "c"},
            shows={"output": "a"},
            null=("show",),
        ),
        Case(
            "OS::Heat::SoftwareConfig",
            {},
            {"config": "true", "group": "script", **INTERFACE},
            replace={"config": "false"},
            shows={"config": "true"},
        ),
        Case(
            "OS::Heat::StructuredConfig",
            {},
            {"config": {"a": 1}, "group": "os-apply-config", **INTERFACE},
            replace={"config": {"a": 2}},
            shows={"config": {"a": 1}},
        ),
        Case(
            "OS::Heat::SoftwareComponent",
            {"configs": [{"config": "true", "tool": "script"}]},
            INTERFACE,
            replace={"configs": [{"config": "false", "tool": "script"}]},
        ),
        Case("OS::Heat::CloudConfig", {}, {"cloud_config": {"hostname": "a"}}, replace={"cloud_config": {}}),
        Case(
            "OS::Heat::MultipartMime",
            {},
            {"parts": [{"config": ref("part")}], "group": "script"},
            replace={"parts": [{"config": "#!/bin/true"}]},
            needs={"part": res("OS::Heat::CloudConfig", cloud_config={"hostname": "a"})},
        ),
    ]
    elsewhere = {
        "OS::Heat::ResourceGroup": (
            ("resource_def", "count", "index_var", "removal_policies", "removal_policies_mode"),
            "engine/test_groups.py",
        ),
        "OS::Heat::AutoScalingGroup": (
            ("resource", "min_size", "max_size", "desired_capacity", "cooldown", "rolling_updates"),
            "api/test_scaling.py",
        ),
        "OS::Heat::ScalingPolicy": (
            ("auto_scaling_group_id", "adjustment_type", "scaling_adjustment", "cooldown", "min_adjustment_step"),
            "api/test_scaling.py",
        ),
    }

"""Alarms: the whole-alarm PUT, suspension, and the webhooks in their actions."""

import json

import pytest

from stoker import InputError
from stoker.sandbox import Fault
from tests.api.conftest import endpoint, heat, sdk, served, stacks  # noqa: F401
from tests.support import actions, attr, dummy, hot, outputs, ref, res

QUERY = '{"=": {"server_group": "a"}}'


def alarm(**more):
    rule = {"metric": "cpu", "resource_type": "instance", "aggregation_method": "mean", "threshold": 5, "query": QUERY}
    return res("OS::Aodh::GnocchiAggregationByResourcesAlarm", **rule | more)


def shown(sandbox):
    [it] = sandbox.objects("alarm")
    return dict(it.document)


def test_an_update_keeps_the_state_and_does_not_narrow_the_query_again(stack, sandbox, cloud):
    stack.apply(hot({"high": alarm()}))
    before, rule = shown(sandbox), "gnocchi_aggregation_by_resources_threshold_rule"
    assert json.loads(before[rule]["query"])["and"][1] == json.loads(QUERY)
    cloud.request("alarming", "PUT", f"/alarms/{before['alarm_id']}", {**before, "state": "alarm", "name": "renamed"})
    assert stack.check() == {}

    stack.apply(hot({"high": alarm(threshold=6)}))

    after = shown(sandbox)
    assert (after["state"], after["name"], after[rule]) == ("alarm", "renamed", {**before[rule], "threshold": 6.0})


def test_a_suspended_alarm_is_disabled_and_resumes_as_its_template_has_it(stacks, sandbox):  # noqa: F811
    stack = stacks().create(hot({"high": alarm(), "spare": {**alarm(enabled=False), "depends_on": "high"}}))

    for action, enabled in (("suspend", [False, False]), ("resume", [True, False])):
        stack.act(action)
        assert [it.document["enabled"] for it in sandbox.objects("alarm")] == enabled

    stack.act("check")


def test_a_policys_webhook_reaches_aodh_and_shows_nowhere_else(stacks, sandbox):  # noqa: F811
    template = hot(
        {
            "group": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=dummy()),
            "up": res(
                "OS::Heat::ScalingPolicy",
                auto_scaling_group_id=ref("group"),
                adjustment_type="change_in_capacity",
                scaling_adjustment=1,
            ),
            "high": alarm(alarm_actions=[attr("up", "alarm_url")]),
        },
        outputs=outputs(url=attr("up", "alarm_url")),
    )
    stack = stacks().create(template)
    [url] = shown(sandbox)["alarm_actions"]
    assert url == stack.outputs()["url"]
    template["resources"]["high"]["properties"]["threshold"] = 6
    sandbox.inject(Fault(service="alarming", method="PUT", status=400, message=f"Unsupported action {url}"))

    stack.heat.stacks.update(stack.address, template=template)
    stack.wait("UPDATE_FAILED")

    events = str([it.to_dict() for it in stack.heat.events.list(stack.address)])
    assert "Unsupported action" in events
    assert url.rpartition("Signature=")[2] not in events


def test_matching_metadata_becomes_a_query_whose_prefix_follows_the_meter(stack, sandbox):
    for meter, section in (("disk.device.read.bytes.rate", "user_metadata"), ("image.size", "metering")):
        given = {"meter_name": meter, "threshold": 1, "matching_metadata": {"metadata.metering.stack": 7}}

        plan = stack.apply(hot({"high": res("OS::Ceilometer::Alarm", **given)}))

        test = shown(sandbox)["threshold_rule"]["query"][0]
        assert test == {"field": f"metadata.{section}.stack", "op": "eq", "value": "7"}
        assert "old Aodh" in str(plan.warnings)
        assert stack.check() == {}


def test_an_action_may_be_unknown_or_null_but_not_a_name(stack, sandbox):
    later = {"list_join": ["", ["http://", attr("later", "status")]]}
    given = alarm(alarm_actions=[later, None, "trust+"], description=later)
    template = hot({"later": res("OS::Neutron::Net"), "high": given})

    assert actions(stack.apply(template)) == {"later": "create", "high": "create"}
    assert (shown(sandbox)["alarm_actions"], stack.check()) == (["http://ACTIVE"], {})
    with pytest.raises(InputError, match="an action that is not a URL is not supported"):
        stack.plan(hot({"high": alarm(ok_actions=["scale_up"])}))

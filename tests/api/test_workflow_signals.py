"""A signal to a workflow starts an execution."""

import pytest
import requests
from heatclient import exc

from tests.support import attr, hot, outputs, res


def flow(**more):
    tasks = [{"name": "only", "action": "std.noop"}]
    it = res("OS::Mistral::Workflow", type="direct", tasks=tasks, input={"a": 1, "b": 2}, **more)
    return hot({"it": it}, outputs=outputs(alarm=attr("it", "alarm_url")))


def test_each_signal_starts_one_execution_which_goes_with_the_workflow(stack, sandbox):
    def post(body):
        return requests.post(alarm, json=body, timeout=60).status_code

    alarm = stack.create(flow()).outputs()["alarm"]
    assert post({"current": "alarm"}) == 200
    stack.signal("it", {"input": {"a": 3}})
    for body in ([1], {"input": 1}, {"params": []}, {"input": {"c": 1}}):
        with pytest.raises(exc.HTTPBadRequest, match=r"must be a map|no input 'c'"):
            stack.signal("it", body)

    assert stack.update(flow(use_request_body_as_input=True)).outputs()["alarm"] == alarm
    assert (post({"b": 4}), post({"current": "alarm"})) == (200, 400)

    started = stack.heat.resources.get(stack.id, "it", with_attr=["executions"]).attributes["executions"]
    assert [it["input"] for it in started] == [{"a": 1, "b": 4}, {"a": 3, "b": 2}, {"a": 1, "b": 2}]
    assert sum(it.resource_status == "SIGNAL_COMPLETE" for it in stack.events()) == 3
    stack.act("suspend")
    assert post({}) == 400
    stack.delete()
    assert sandbox.request("workflowv2", "GET", "/executions").body == {"executions": []}


def test_an_external_resource_is_suspended_and_resumed_by_its_workflows(stack, sandbox):
    tasks = [{"name": "only", "action": "std.noop"}]
    flows = {it: res("OS::Mistral::Workflow", name=it, type="direct", tasks=tasks) for it in ("SUSPEND", "RESUME")}
    it = res("OS::Mistral::ExternalResource", actions={verb: {"workflow": verb} for verb in flows})
    stack.create(hot({**flows, "it": it}))

    stack.act("suspend").act("resume").act("suspend")

    ran = sandbox.request("workflowv2", "GET", "/executions").body["executions"]
    assert [it["workflow_name"] for it in ran] == ["SUSPEND", "RESUME", "SUSPEND"]

"""A wait condition holds its stack until its guests have reported. Here the test is the guest."""

import json
import re

import pytest
import requests

from tests.api.driver import eventually
from tests.support import attr, dummy, group, hot, moved, outputs, param, ref, res, server


def waiting(count=1, timeout=600, **more):
    resources = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), count=count, timeout=timeout),
    }
    shown = outputs(data=attr("wait", "data"), url=attr("handle", "endpoint"), token=attr("handle", "token"))
    return hot({**resources, **more}, outputs=shown)


def send(stack, body=None):
    shown = eventually(lambda: (found := stack.outputs())["token"] and found)
    return requests.post(shown["url"], json=body, headers={"X-Auth-Token": shown["token"]}, timeout=60).status_code


def announcements(stack):
    return [it.resource_status_reason for it in stack.events() if it.resource_status_reason.startswith("waiting")]


@pytest.mark.lab
def test_it_completes_on_its_last_signal_and_a_repeated_id_counts_once(stack):
    stack.begin_create(waiting(2))

    assert [send(stack, {"id": "a", "data": text}) for text in ("first", "again")] == [200, 200]
    assert stack.status() == "CREATE_IN_PROGRESS"
    send(stack, {"data": {"n": 1}})

    assert json.loads(stack.wait("CREATE_COMPLETE").outputs()["data"]) == {"a": "again", "2": {"n": 1}}
    assert stack.heat.resources.metadata(stack.id, "handle")["a"]["status"] == "SUCCESS"


def test_a_signal_that_comes_before_the_wait_counts(stack):
    template = waiting(gate=dummy())
    template["resources"]["wait"]["depends_on"] = "gate"
    stack.begin_create(template, environment={"resource_registry": {"resources": {"gate": {"hooks": "pre-create"}}}})
    send(stack)
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))

    stack.signal("gate", {"unset_hook": "pre-create"})

    stack.wait("CREATE_COMPLETE")


def test_a_late_signal_changes_nothing_and_an_unchanged_update_waits_for_nothing(stack):
    stack.begin_create(waiting(reader=dummy(value=attr("wait", "data"))))
    send(stack, {"data": "in time"})
    before, data = stack.wait("CREATE_COMPLETE").ids(), stack.outputs()["data"]

    assert [send(stack, {"data": "late"}), send(stack, {"status": "FAILURE"})] == [200, 200]
    stack.update().update(waiting(timeout=700, reader=dummy(value=attr("wait", "data"))))

    assert (stack.ids(), stack.outputs()["data"], stack.statuses()["reader"]) == (before, data, "CREATE_COMPLETE")


@pytest.mark.parametrize(
    "body", [[], "text", {"staus": "SUCCESS"}, {"status": "success"}, {"id": {}}, {"id": "x" * 300}]
)
def test_a_signal_that_is_not_valid_is_refused_and_not_counted(stack, body):
    stack.begin_create(waiting())

    assert send(stack, body) == 400
    assert stack.heat.resources.metadata(stack.id, "handle") == {}


def test_a_failure_gives_its_reason_and_does_not_doom_the_retry(stack):
    stack.begin_create(waiting())
    send(stack, {"status": "FAILURE", "reason": "disk\nis full"})
    assert (
        "resources.wait: the guest reported a failure: disk is full"
        in stack.wait("CREATE_FAILED").show().stack_status_reason
    )

    stack.begin_update()
    send(stack)

    stack.wait("UPDATE_COMPLETE")


def test_a_time_out_says_how_many_came_and_from_whom_and_a_retry_waits_afresh(stack):
    host = server(user_data_format="RAW", user_data=attr("handle", "curl_cli"))
    template = waiting(2, timeout=5, host=host)
    template["resources"]["wait"]["depends_on"] = "host"

    stack.create(template, expect="CREATE_FAILED")
    stack.update(expect="UPDATE_FAILED")

    assert stack.show().stack_status_reason.endswith("timed out after 5 s: 0 of 2 received from host")
    assert len(announcements(stack)) == 2
    assert all(it.startswith("waiting for 2 of 2 signals from host, until 20") for it in announcements(stack))


def test_raising_the_count_waits_for_the_rest(stack):
    stack.begin_create(waiting(1))
    send(stack)
    stack.wait("CREATE_COMPLETE").begin_update(waiting(2))
    eventually(lambda: any("1 of 2" in it for it in announcements(stack)))

    send(stack)

    assert json.loads(stack.wait("UPDATE_COMPLETE").outputs()["data"]).keys() == {"1", "2"}


def test_signals_and_the_deadline_outlast_a_restart(stack, served):
    stack.begin_create(waiting(2))
    send(stack)
    eventually(lambda: any("1 of 2" in it for it in announcements(stack)))

    served.restart()
    eventually(lambda: sum("1 of 2" in it for it in announcements(stack)) == 2)
    send(stack)

    stack.wait("CREATE_COMPLETE")
    assert len({it.partition("until")[2] for it in announcements(stack)}) == 1


def test_a_failure_elsewhere_does_not_wait_for_the_guest(stack):
    stack.create(waiting(broken=dummy(value=ref("handle"), fail=True, wait_secs=1)), expect="CREATE_FAILED")

    assert stack.show().stack_status_reason.endswith("resources.broken: Test Resource failed broken")


def test_the_api_heals_a_server_without_waiting_as_heat_does(stack):
    stack.begin_create(waiting(host=server(user_data_format="RAW", user_data=attr("handle", "curl_cli"))))
    send(stack)
    before = stack.wait("CREATE_COMPLETE").ids()
    stack.mark("host")

    assert moved(before, stack.update().ids()) == {"host"}


@pytest.mark.parametrize(
    ("handle", "waits_again"),
    [("AWS::CloudFormation::WaitConditionHandle", False), ("OS::Heat::UpdateWaitConditionHandle", True)],
)
def test_a_cloudformation_handle_is_a_signed_url(stack, handle, waits_again):
    def report():
        url = eventually(lambda: (found := stack.outputs()["url"]) not in used and found)
        used.append(url)
        assert requests.put(url, json={"Status": "SUCCESS"}, timeout=60).status_code == 400
        requests.put(url, json={"Status": "SUCCESS", "Reason": "", "UniqueId": "1", "Data": "up"}, timeout=60)

    condition, used = res("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout="600", Count=1), []
    resources = {"handle": res(handle), "wait": condition}
    stack.begin_create(hot(resources, outputs=outputs(url=ref("handle"), data=attr("wait", "Data"))))
    report()
    before = stack.wait("CREATE_COMPLETE").ids()

    stack.begin_update()
    if waits_again:
        report()

    assert stack.wait("UPDATE_COMPLETE").outputs()["data"] == '{"1": "up"}'
    assert moved(before, stack.ids()) == ({"handle", "wait"} if waits_again else set())


def test_members_of_a_group_report_to_their_parents_handle(stack):
    member = hot(
        {"host": server(user_data_format="RAW", user_data=param("notify"))}, parameters={"notify": {"type": "string"}}
    )
    template = waiting(5, nodes=group(5, res("node.yaml", notify=attr("handle", "curl_cli"))))
    template["resources"]["wait"]["depends_on"] = "nodes"
    stack.begin_create(template, {"node.yaml": member})

    assert "/host and 2 more" in eventually(lambda: announcements(stack))[0]
    token = stack.outputs()["token"]
    assert token not in json.dumps([it.to_dict() for it in stack.events(nested_depth=5)])
    assert token not in json.dumps(stack.nested("nodes/0").show().parameters)


def test_an_adopted_stack_gets_a_new_handle_and_waits_for_nothing(stacks, heat):
    old, new = stacks(), stacks()
    old.begin_create(waiting(host=server(user_data_format="RAW", user_data=attr("handle", "curl_cli"))))
    send(old)
    before = old.wait("CREATE_COMPLETE").ids()

    new.id = heat.stacks.create(stack_name=new.name, adopt_stack_data=json.dumps(heat.stacks.abandon(old.id)))["stack"][
        "id"
    ]

    assert moved(before, new.wait("ADOPT_COMPLETE").update().ids()) == {"handle"}
    assert send(new) == 200


def test_a_lower_count_waits_for_nothing_and_takes_no_late_signal(stack):
    stack.begin_create(waiting(2))
    assert [send(stack), send(stack)] == [200, 200]
    data = stack.wait("CREATE_COMPLETE").outputs()["data"]
    send(stack, {"status": "FAILURE"})

    assert stack.update(waiting(1)).outputs()["data"] == data


@pytest.mark.parametrize("transport", ["TOKEN_SIGNAL", "CFN_SIGNAL", "HEAT_SIGNAL"])
def test_a_guest_that_quotes_a_credential_does_not_put_it_in_an_event(stack, transport):
    template = waiting(other=res("OS::Heat::WaitConditionHandle", signal_transport=transport))
    template["outputs"] |= outputs(other=attr("other", "token" if transport == "TOKEN_SIGNAL" else "signal"))
    stack.begin_create(template)
    quoted = eventually(lambda: stack.outputs()["other"])

    send(stack, {"status": "FAILURE", "id": quoted if transport == "TOKEN_SIGNAL" else 1, "reason": f"ran {quoted}"})

    said = " ".join(it.resource_status_reason for it in stack.wait("CREATE_FAILED").events())
    assert "reported a failure: ran " in said
    assert not re.search("[0-9a-f]{40}", said)


def test_a_hidden_parameter_that_a_guest_quotes_in_its_failure_is_masked(stack):
    template = {**waiting(), "parameters": {"key": {"type": "string", "hidden": True}}}
    stack.begin_create(template, parameters={"key": "hush-hush"})

    send(stack, {"status": "FAILURE", "reason": "cannot log in with hush-hush"})

    assert stack.wait("CREATE_FAILED").show().stack_status_reason.endswith("cannot log in with ******")

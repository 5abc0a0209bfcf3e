"""Guests that reach only Swift. Stoker has no public URL here, and the test has nothing but the temp URLs."""

import json
import re
from contextlib import closing
from functools import partial

import pytest

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import Fault, Sandbox
from tests import agents
from tests.support import Stack, actions, attr, change, hot, outputs, ref, res, server

BY_SWIFT = {"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "POLL_TEMP_URL"}
HANDLES = {
    "OS::Heat::SwiftSignal": (res("OS::Heat::SwiftSignalHandle"), "endpoint"),
    "OS::Heat::WaitCondition": (res("OS::Heat::WaitConditionHandle", signal_transport="TEMP_URL_SIGNAL"), "signal"),
}


@pytest.fixture
def call(sandbox):
    return partial(agents.by_temp_url, sandbox)


def waiting(type_="OS::Heat::SwiftSignal", **condition):
    """With no properties for the condition, there is none."""
    handle, attribute = HANDLES[type_]
    resources, read = {"handle": handle}, {"url": attr("handle", attribute)}
    if condition:
        resources["wait"], read["data"] = res(type_, handle=ref("handle"), **condition), attr("wait", "data")
    return hot(resources, outputs=outputs(**read))


def url_of(stack):
    return re.search(r"http[^\"]+", stack.outputs()["url"])[0]


def meanwhile(stack, plan, act):
    """Applies the plan, and calls `act` whenever a step says that it is waiting."""
    stack.stoker.apply(plan, timeout=120, on_event=lambda event: event.reason.startswith("waiting") and act())


@pytest.mark.parametrize("type_", HANDLES)
def test_signals_are_counted_by_their_ids_whenever_they_come(stack, call, cloud, sandbox, type_):
    stack.apply(waiting(type_))
    url, template = url_of(stack), waiting(type_, timeout=600, count=3)
    for early in ({"id": "a", "status": "FAILURE"}, {"id": "a", "data": "é"}, ""):
        assert call("PUT", url, early).status == 201
    sandbox.inject(Fault(method="GET", status=500, times=8))

    meanwhile(stack, stack.plan(template), lambda: call("PUT", url, {"data": [1]}))

    assert json.loads(stack.outputs()["data"]) == {"a": "é", "2": None, "3": [1]}
    writes = cloud.writes()
    assert (actions(stack.apply(template)), url_of(stack), cloud.writes()) == ({}, url, writes)


def test_a_url_is_good_for_one_method_on_one_object_until_it_expires(stack, call, clock, sandbox):
    sandbox.request("object-store", "POST", "/", headers={"X-Account-Meta-Temp-URL-Key-2": "theirs"})
    account = sandbox.request("object-store", "HEAD", "/").headers
    stack.apply(waiting())
    url = url_of(stack)
    forged = [url.replace("?", "x?"), url.replace("sig=", "sig=0"), url[:-1] + "6", url.partition("&")[0]]

    assert [call("PUT", it).status for it in (url, *forged)] == [201, 401, 401, 401, 401]
    assert [call(method, url).status for method in ("HEAD", "GET", "DELETE")] == [200, 401, 401]
    assert {
        it for it in sandbox.request("object-store", "HEAD", "/").headers.items() if "key" in it[0]
    } < account.items()
    clock.skip(2**31)
    assert call("PUT", url).status == 401


def test_a_failure_or_a_bad_signal_fails_one_try_and_tells_no_url(stack, call):
    stack.apply(waiting())
    url, template = url_of(stack), waiting(timeout=5)
    tries = [
        ({"status": "FAILURE", "reason": f"ran curl '{url}'"}, "reported a failure: ran curl"),
        ("{", "it must be JSON"),
        ("[NaN]", "it must be JSON"),
        ("[" * 200 + "]" * 200, "max_yaml_depth"),
        ({"status": "DONE"}, "must be SUCCESS or FAILURE"),
        (" " * (2**20 + 1), "max_signal_bytes"),
    ]
    for signal, complaint in tries:
        call("PUT", url, signal)
        with pytest.raises(OperationFailed, match=complaint):
            stack.apply(template)
    with pytest.raises(OperationFailed, match="timed out after 5 s: 0 of 1"):
        stack.apply(template)
    call("PUT", url, {"unknown": "is ignored"})
    plan = stack.apply(template)

    assert stack.outputs()["data"] == '{"1": null}'
    assert re.search("sig=(.{64})", url)[1] not in repr([plan.changes, list(stack.stoker.events(stack.name))])


def test_a_heal_puts_a_container_back_and_waits_for_a_server_that_it_makes_again(stack, call, cloud, sandbox):
    stack.apply(waiting())
    url, template = url_of(stack), waiting(timeout=600)
    template["resources"]["host"] = server(user_data=attr("handle", "curl_cli"))
    sandbox.delete(sandbox.objects("swift_container")[0].id)
    assert (actions(stack.heal()), url_of(stack)) == ({"handle": "update"}, url)
    call("PUT", url, {"data": "first"})
    stack.apply(template)
    cloud.delete("server", stack.ids()["host"])

    meanwhile(stack, stack.stoker.plan_heal(stack.name), lambda: call("PUT", url, {"data": "second"}))

    assert stack.outputs()["data"] == '{"1": "second"}'


def deploying(host=None, **deployment):
    resources = {"host": host or server(**BY_SWIFT), "script": res("OS::Heat::SoftwareConfig", config="true")}
    read = {"agent": attr("host", "os_collect_config")}
    if deployment:
        given = {"config": ref("script"), "signal_transport": "TEMP_URL_SIGNAL", **deployment}
        resources["jobs"] = res("OS::Heat::SoftwareDeploymentGroup", servers=dict.fromkeys("ab", ref("host")), **given)
        read["said"] = attr("jobs", "deploy_stdouts")
    return hot(resources, outputs=outputs(**read))


class Agent:
    def __init__(self, stack, call):
        self.url, self._call = stack.outputs()["agent"]["request"]["metadata_url"], call
        self.answered = []

    def poll(self):
        return json.loads(self._call("GET", self.url).body)

    def run(self, **answer):
        for job in self.poll()["deployments"]:
            given = {entry["name"].removeprefix("deploy_"): entry["value"] for entry in job["inputs"]}
            if given["signal_id"] not in self.answered:
                self.answered.append(given["signal_id"])
                said = f"{given['action']} {given['word']}"
                self._call(given["signal_verb"], given["signal_id"], {"deploy_stdout": said, **answer})


def test_the_object_follows_a_servers_deployments_and_each_answer_counts_once(stack, call, cloud):
    def template(word):
        return deploying(input_values={"word": word}, actions=["CREATE", "UPDATE", "DELETE"])

    assert stack.apply(deploying()).warnings == ()
    agent = Agent(stack, call)
    meanwhile(stack, stack.plan(template("one")), agent.run)
    assert stack.outputs()["said"] == dict.fromkeys("ab", "CREATE one")
    writes = cloud.writes()
    assert (actions(stack.apply(template("one"))), cloud.writes()) == ({}, writes)

    with pytest.raises(OperationFailed, match="non-zero status code: 3"):
        meanwhile(stack, stack.plan(template("two")), partial(agent.run, deploy_status_code=3))
    stale = list(agent.answered)
    meanwhile(stack, stack.plan(template("three")), lambda: ([call("PUT", url, "{") for url in stale], agent.run()))
    assert stack.outputs()["said"] == dict.fromkeys("ab", "UPDATE three")

    meanwhile(stack, stack.plan(deploying(server(**BY_SWIFT) | {"metadata": {"role": "db"}})), agent.run)
    assert agent.poll() == {"role": "db", "deployments": [], "os-collect-config": stack.outputs()["agent"]}
    assert [kind for kind, _ in cloud.leftovers()].count("swift_container") == 1


def test_an_agent_learns_of_a_new_object_by_the_old_and_a_lost_one_is_put_back(stack, call, sandbox):
    def template(**place):
        made = deploying(server(deployment_swift_data=place, **BY_SWIFT))
        made["resources"]["box"] = res("OS::Swift::Container", name="mine")
        return made

    stack.apply(template())
    old, before = Agent(stack, call), stack.ids()
    stack.apply(template(container="mine", object="a/b é"))
    new = Agent(stack, call)
    assert old.poll() == new.poll()
    assert old.poll()["os-collect-config"]["request"]["metadata_url"] == new.url != old.url

    sandbox.delete("a/b é")
    assert (actions(stack.heal()), new.poll(), stack.ids()) == ({"host": "update"}, old.poll(), before)
    assert "delete first" in str(change(stack.heal("host"), "host").reasons)
    assert (new.poll()["deployments"], call("GET", old.url).status) == ([], 404)


def test_a_successor_keeps_the_object_that_it_shares_and_a_users_container_stays(stack, call, sandbox):
    place = {"container": "theirs", "object": "a"}
    host = res("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL", deployment_swift_data=place)
    sandbox.request("object-store", "PUT", "/theirs")
    stack.apply(deploying(host, signal_transport="NO_SIGNAL"))

    stack.heal("host")

    jobs = Agent(stack, call).poll()["deployments"]
    assert [it["value"] for job in jobs for it in job["inputs"] if it["name"] == "deploy_server_id"] == [
        stack.ids()["host"]
    ] * 2
    stack.destroy()
    assert sandbox.request("object-store", "DELETE", "/theirs").status == 204


def test_a_refusal_at_any_write_costs_only_time_and_leaves_nothing(stack, call, cloud, sandbox):
    host = res("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")
    template = deploying(host, actions=["SUSPEND"])
    template["resources"] |= waiting("OS::Heat::WaitCondition")["resources"]
    template["resources"]["run"] = res("OS::Heat::SoftwareDeployment", server=ref("host"), signal_transport="NO_SIGNAL")

    def is_cut_short(act, method, skip):
        """The write lands, and is said to have been refused."""
        sandbox.inject(Fault(method=method, skip=skip, status=403, lose_reply=True))
        try:
            act()
        except OperationFailed:
            return True
        finally:
            sandbox.clear_faults()
        return False

    for skip in range(6):
        is_cut_short(partial(stack.apply, template), "P*", skip)
        if skip % 2:
            stack.apply(template)
            assert len(Agent(stack, call).poll()["deployments"]) == 1
        if is_cut_short(stack.destroy, "DELETE", skip // 2):
            stack.destroy()
        assert cloud.leftovers() == []


def test_a_user_whom_swift_refuses_can_still_destroy_the_stack(stack, sandbox):
    template = deploying()
    template["resources"]["job"] = res("OS::Heat::SoftwareDeployment", server="a", signal_transport="TEMP_URL_SIGNAL")
    template["resources"] |= {"box": res("AWS::S3::Bucket"), **waiting()["resources"]}
    sandbox.inject(Fault(service="object-store", status=403, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(template)

    stack.destroy()

    assert stack.stoker.stacks() == []


def test_what_needs_an_address_or_a_swift_that_is_not_there_is_refused(stack, clock, tmp_path):
    polls_stoker = deploying(server(user_data_format="SOFTWARE_CONFIG"), name="a")
    with pytest.raises(InputError, match="guests must call back for jobs/a"):
        stack.apply(polls_stoker)

    template = deploying(name="a")
    template["resources"] |= waiting("OS::Heat::WaitCondition")["resources"]
    with (
        closing(Sandbox(lacking={"object-store"})) as lacking,
        Stoker(lacking, tmp_path / "other.db", clock=clock) as stoker,
        pytest.raises(InputError) as refusal,
    ):
        Stack(stoker, tmp_path).plan(template)
    assert set(re.findall(r"(host|jobs|handle)\b.*no object-store service", str(refusal.value))) == {
        "host",
        "jobs",
        "handle",
    }


def test_a_swift_that_keeps_no_versions_takes_one_signal_and_refuses_to_wait_for_two(clock, state, tmp_path):
    sandbox = Sandbox(now=clock.now, lacking=["versioned_writes"])
    with closing(sandbox), Stoker(sandbox, state, clock=clock) as stoker:
        stack = Stack(stoker, tmp_path / "templates")
        stack.apply(waiting())
        agents.by_temp_url(sandbox, "PUT", url_of(stack), {"data": "up"})

        with pytest.raises(OperationFailed, match="keeps no versions"):
            stack.apply(waiting(count=2, timeout=60))
        stack.apply(waiting(count=1, timeout=60))

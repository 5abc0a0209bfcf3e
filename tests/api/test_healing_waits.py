"""A heal waits until a server that it has made again reports. A server on the same state takes the signals."""

import json

import pytest
import requests

from stoker import InputError, OperationFailed
from tests.support import Stack, actions, attr, change, dummy, group, hot, moved, outputs, param, ref, res, server

NODE = hot(
    {
        "script": res("OS::Heat::SoftwareConfig", config=param("notify")),
        "parts": res("OS::Heat::MultipartMime", parts=[{"config": ref("script")}]),
        "host": server(user_data_format="RAW", user_data=ref("parts")),
    },
    parameters={"notify": {"type": "string"}},
)


def cluster(size=2, timeout=600):
    wait = res("OS::Heat::WaitCondition", handle=ref("handle"), count=size, timeout=timeout)
    return hot(
        {
            "handle": res("OS::Heat::WaitConditionHandle"),
            "nodes": group(size, res("node.yaml", notify=attr("handle", "curl_cli"))),
            "wait": {**wait, "depends_on": "nodes"},
            "reader": dummy(value=attr("wait", "data")),
            "silent": server(),
        },
        outputs=outputs(data=attr("wait", "data")),
    )


class Cluster(Stack):
    """Each time that Stoker says it waits, the next of `bodies` is sent."""

    def run(self, plan, *bodies):
        said, unsent = [], list(bodies)

        def answer(event):
            if event.reason.startswith("waiting for"):
                said.append(event.reason.partition(", until")[0])
                handle = self.heat.resources.get(self.name, "handle").attributes
                while unsent:
                    headers = {"X-Auth-Token": handle["token"]}
                    requests.post(handle["endpoint"], json=unsent.pop(0), headers=headers, timeout=60)

        self.stoker.apply(plan, public_url=self.url, on_event=answer)
        return said


@pytest.fixture
def stack(stoker, served, heat, cloud, tmp_path):
    stack = Cluster(stoker, tmp_path / "templates")
    stack.heat, stack.url = heat, served.url
    stack.run(stack.plan(cluster(), {"node.yaml": NODE}), {"data": "a"}, {"data": "b"})
    yield stack
    stack.destroy()
    assert cloud.leftovers() == []


def test_a_heal_waits_for_one_fresh_signal_from_the_server_that_it_makes(stack, cloud):
    before = stack.ids()
    cloud.delete("server", before["nodes/1/host"])

    plan = stack.stoker.plan_heal(stack.name)
    said = stack.run(plan, {"data": "b"})

    assert change(plan, "wait").reasons == ("it waits for 1 fresh signal <- nodes/1/host is made again",)
    assert said == ["waiting for 1 of 1 signal from nodes/1/host"]
    assert moved(before, stack.ids()) == {"nodes/1/host"}
    assert json.loads(stack.outputs()["data"]) == {"1": "a", "2": "b"}
    assert ("reader", "UPDATE_COMPLETE") not in stack.events()
    assert not stack.plan().changed


def test_new_data_from_the_new_server_reaches_its_readers(stack):
    stack.run(stack.stoker.plan_heal(stack.name, ["nodes/0"]), {"id": 1, "data": "new"})

    assert json.loads(stack.outputs()["data"]) == {"1": "new", "2": "b"}
    assert ("reader", "UPDATE_COMPLETE") in stack.events()


def test_a_heal_of_a_server_that_reports_to_nobody_waits_for_nothing(stack):
    assert actions(stack.heal("silent")) == {"silent": "replace"}


def test_a_heal_that_would_wait_with_no_address_is_refused_untouched(stack):
    before = stack.ids()

    with pytest.raises(InputError, match="guests must call back for wait, and have no address"):
        stack.heal("nodes/0/host")

    assert stack.ids() == before


def test_a_heal_whose_guest_fails_still_waits_when_it_is_run_again(stack):
    with pytest.raises(OperationFailed, match="wait: the guest reported a failure: no disk"):
        stack.run(stack.stoker.plan_heal(stack.name, ["nodes/0/host"]), {"status": "FAILURE", "reason": "no disk"})

    before = stack.ids()

    assert len(stack.run(stack.stoker.plan_heal(stack.name), {"data": "a"})) == 1
    assert stack.ids() == before
    assert json.loads(stack.outputs()["data"]) == {"1": "a", "2": "b"}


@pytest.mark.parametrize(("second", "lacking"), [("nodes/0/host", 1), ("nodes/1/host", 2)])
def test_a_second_heal_also_waits_for_a_server_that_the_first_never_heard_from(stack, second, lacking):
    with pytest.raises(OperationFailed):
        stack.run(stack.stoker.plan_heal(stack.name, ["nodes/0/host"]), {"status": "FAILURE"})

    said = stack.run(stack.stoker.plan_heal(stack.name, [second]), *[{}] * lacking)

    assert said[0].startswith(f"waiting for {lacking} of {lacking} signal")


def test_a_second_heal_does_not_wait_again_for_a_server_that_the_first_has_heard_from(stack):
    with pytest.raises(OperationFailed):
        stack.run(stack.stoker.plan_heal(stack.name, ["nodes/0/host", "nodes/1/host"]), {}, {"status": "FAILURE"})

    said = stack.run(stack.stoker.plan_heal(stack.name, ["nodes/1/host"]), {})

    assert said[0].startswith("waiting for 1 of 2 signals")

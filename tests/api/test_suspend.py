"""Suspending and resuming a stack."""

import pytest

from stoker.sandbox import Fault
from tests.support import dummy, group, hot, ref, res, server, volume

PLUGGED = {
    "host": server(),
    "disk": volume(),
    "plug": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk")),
}


def states(stack, cloud, *paths):
    ids = stack.ids()
    return [cloud.get("server", ids[path])["status"] for path in paths]


def acted_on(cloud, since):
    return [path.split("/")[2] for _, _, path, _ in cloud.writes()[since:]]


@pytest.mark.lab
def test_servers_at_every_depth_are_suspended_and_resumed(stack, cloud):
    template = hot({"pool": group(1, {"type": "unit.yaml"}), "host": server(), "other": dummy()})
    stack.create(template, {"unit.yaml": hot({"host": server()})})
    ids = stack.ids()

    stack.act("suspend")
    assert states(stack, cloud, "host", "pool/0/host") == ["SUSPENDED"] * 2
    assert {*stack.statuses().values(), stack.nested("pool/0").status()} == {"SUSPEND_COMPLETE"}

    stack.act("resume")
    assert states(stack, cloud, "host", "pool/0/host") == ["ACTIVE"] * 2
    assert set(stack.statuses().values()) == {"RESUME_COMPLETE"}
    assert stack.act("check").ids() == ids


def test_a_server_halts_before_what_it_depends_on_and_resumes_after_it(stack, cloud):
    template = hot({"back": {"type": "unit.yaml"}, "front": {**server(), "depends_on": "back"}})
    ids = stack.create(template, {"unit.yaml": hot({"host": server()})}).ids()
    before = len(cloud.writes())

    stack.act("suspend").act("resume")

    assert acted_on(cloud, before) == [ids["front"], ids["back/host"], ids["back/host"], ids["front"]]


@pytest.mark.parametrize(("action", "status"), [("os-stop", "SHUTOFF"), ("pause", "PAUSED")])
def test_a_server_that_was_halted_by_hand_stays_as_it_is(stack, cloud, action, status):
    cloud.act(stack.create(hot({"host": server()})).ids()["host"], action, status)
    before = cloud.writes()

    stack.act("suspend").act("resume")

    assert (states(stack, cloud, "host"), cloud.writes()) == ([status], before)


@pytest.mark.parametrize(("action", "status"), [("suspend", "SUSPENDED"), ("resume", "ACTIVE")])
def test_a_request_whose_reply_is_lost_is_not_sent_again(stack, cloud, sandbox, action, status):
    stack.create(hot({"host": server()}))
    if action == "resume":
        stack.act("suspend")
    before = len(cloud.writes())
    sandbox.inject(Fault(method="POST", path="/servers/*/action", lose_reply=True))

    stack.act(action)

    assert (states(stack, cloud, "host"), len(acted_on(cloud, before))) == ([status], 1)


@pytest.mark.parametrize(("harm", "reason"), [("delete", "no longer exists"), ("fail", "told to fail")])
def test_a_lost_or_broken_server_fails_alone_and_says_why(stack, cloud, sandbox, harm, reason):
    getattr(sandbox, harm)(stack.create(hot({"bad": server(), "good": server()})).ids()["bad"])

    stack.act("suspend", "SUSPEND_FAILED")

    assert reason in stack.show().stack_status_reason
    assert stack.statuses() == {"bad": "SUSPEND_FAILED", "good": "SUSPEND_COMPLETE"}
    stack.act("resume", "RESUME_FAILED")
    assert states(stack, cloud, "good") == ["ACTIVE"]


def test_a_suspend_that_nova_refused_can_be_asked_for_again(stack, cloud, sandbox):
    stack.create(hot({"pool": group(2, server())}))
    sandbox.inject(Fault(method="POST", path="/servers/*/action", status=403, message="Not today."))

    assert "Not today." in stack.act("suspend", "SUSPEND_FAILED").show().stack_status_reason

    assert states(stack.act("suspend"), cloud, "pool/0", "pool/1") == ["SUSPENDED"] * 2


@pytest.mark.lab
def test_a_suspended_stack_is_deleted_with_its_attached_volume(stack, cloud):
    ids = stack.create(hot(PLUGGED)).act("suspend").ids()

    stack.delete()

    assert (cloud.get("server", ids["host"]), cloud.get("volume", ids["disk"])) == (None, None)


def test_a_volume_is_not_forgotten_on_a_suspended_server_that_stays(stack, cloud):
    host = stack.create(hot(PLUGGED)).ids()["host"]
    cloud.act(host, "suspend", "SUSPENDED")

    stack.update(hot({"host": server()}), expect="UPDATE_FAILED")

    assert "resume that server first" in stack.show().stack_status_reason
    cloud.act(host, "resume", "ACTIVE")
    assert stack.update(hot({"host": server()})).ids() == {"host": host}


def test_a_check_fails_what_was_never_completed_and_an_update_still_makes_it(stack):
    def template(fail):
        return hot({"good": dummy(), "bad": dummy(fail=fail), "later": {**dummy(), "depends_on": "bad"}})

    stack.create(template(fail=True), expect="CREATE_FAILED").act("check", expect="CHECK_FAILED")

    assert stack.statuses() == {"good": "CHECK_COMPLETE", "bad": "CHECK_FAILED", "later": "INIT_COMPLETE"}
    assert stack.update(template(fail=False)).act("check").statuses()["bad"] == "CHECK_COMPLETE"

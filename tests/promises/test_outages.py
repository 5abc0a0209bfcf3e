"""A 404 is not proof of loss, and a lost object's id is kept until its successor is complete."""

import pytest

from stoker import OperationFailed, StokerError
from stoker.sandbox import Fault
from tests.support import actions, hot, port, ref, res, server, volume

ATTACHED = hot(
    {
        "data": volume(),
        "host": server(),
        "link": res("OS::Cinder::VolumeAttachment", volume_id=ref("data"), instance_uuid=ref("host")),
    }
)
ONE_OF_EACH = {
    "alarming": res("OS::Aodh::EventAlarm"),
    "block-storage": volume(),
    "compute": server(),
    "dns": res("OS::Designate::Zone", name="example.org.", email="a@example.org"),
    "key-manager": res("OS::Barbican::Secret", payload="x"),
    "messaging": res("OS::Zaqar::Queue"),
    "network": port(),
    "object-store": res("OS::Swift::Container"),
}


def outage(service, **more):
    return Fault(**{"service": service, "status": 404, "times": None, "message": "404 page not found", **more})


def overlooked(volume_id, **when):
    """Cinder itself says that the volume does not exist."""
    message = f"Volume {volume_id} could not be found."
    return Fault(method="GET", path=f"/volumes/{volume_id}", status=404, message=message, **{"times": None, **when})


@pytest.mark.parametrize("service", ONE_OF_EACH)
def test_a_service_that_answers_404_to_everything_loses_nothing(stack, sandbox, service):
    stack.apply(hot({"it": ONE_OF_EACH[service]}))
    ids = stack.ids()
    sandbox.inject(outage(service))

    assert stack.check() == {"it": "unknown"}
    assert actions(stack.heal()) == {}
    with pytest.raises(StokerError, match="is not answering"):
        stack.destroy()

    sandbox.clear_faults()
    assert (actions(stack.apply()), stack.ids(), stack.check()) == ({}, ids, {})


@pytest.mark.parametrize(
    "fault",
    [
        {"times": 1},
        {"times": 2},
        {"path": "/volumes/*"},
        {"message": "No route for /v3/volumes/{id}", "path": "/volumes/*"},
    ],
    ids=["one reply", "it ends after the probe", "only lists work", "the proxy quotes the path"],
)
def test_a_partial_outage_is_no_loss_either(stack, sandbox, fault):
    stack.apply(hot({"data": volume()}))
    message = fault.get("message", "Not Found").format(id=stack.ids()["data"])
    sandbox.inject(outage("block-storage", **{**fault, "message": message}))

    assert stack.check() in ({}, {"data": "unknown"})
    sandbox.clear_faults()


def test_the_services_own_words_do_not_count_while_it_answers_nothing_else(stack, sandbox):
    stack.apply(hot({"data": volume()}))
    sandbox.inject(outage("block-storage", message=f"Volume {stack.ids()['data']} could not be found."))

    assert stack.check() == {"data": "unknown"}
    sandbox.clear_faults()


def test_an_outage_that_begins_at_any_call_of_a_destroy_leaves_nothing_behind(stack, sandbox, cloud):
    for answered in range(30):
        stack.apply(ATTACHED)
        sandbox.inject(outage("*", skip=answered))
        try:
            stack.destroy()
        except StokerError:
            sandbox.clear_faults()
            stack.destroy()
        sandbox.clear_faults()
        assert cloud.leftovers() == []


def test_a_lost_volume_that_turns_up_after_a_failed_heal_is_taken_back(stack, sandbox, cloud):
    stack.apply(ATTACHED)
    ids = stack.ids()
    sandbox.inject(overlooked(ids["data"]))
    sandbox.inject(Fault(method="GET", path="/volumes/detail", status=403, times=None))
    sandbox.inject(Fault(method="POST", path="/volumes", status=400))
    with pytest.raises(OperationFailed):
        stack.heal()
    assert stack.ids()["data"] == ids["data"]

    sandbox.clear_faults()
    stack.heal()

    assert stack.ids() == ids
    assert [it["server_id"] for it in cloud.get("volume", ids["data"])["attachments"]] == [ids["host"]]


@pytest.mark.parametrize("looks", range(1, 5))
def test_a_lost_volume_that_turns_up_during_its_heal_is_neither_deleted_nor_forgotten(stack, sandbox, looks):
    stack.apply(hot({"data": volume()}))
    data = stack.ids()["data"]
    sandbox.inject(overlooked(data, times=looks))

    try:
        stack.heal()
    except OperationFailed as error:
        assert "has turned up again" in str(error)  # noqa: PT017
        sandbox.clear_faults()
        stack.heal()

    assert [it.id for it in sandbox.objects("volume")] == [stack.ids()["data"]] == [data]


def test_a_404_about_something_else_does_not_count_as_the_delete(stack, sandbox):
    stack.apply(hot({"data": {**volume(), "deletion_policy": "Snapshot"}}))
    ids = stack.ids()
    sandbox.inject(outage("block-storage", path="/backups*"))

    with pytest.raises(OperationFailed):
        stack.destroy()

    assert stack.ids() == ids
    sandbox.clear_faults()

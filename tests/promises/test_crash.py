"""A crash, a lost reply or a late request costs only time."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import Fault
from tests.support import Stack, actions, dummy, group, hot, port, ref, res, server, volume

UNIT = {
    "unit.yaml": hot(
        {"nic": port(name="u"), "disk": volume(name="u"), "host": server(name="u", networks=[{"port": ref("nic")}])}
    )
}


def made(sandbox):
    return Counter(it.kind for it in sandbox.objects() if it.name == "u")


@pytest.mark.parametrize("path", ["/ports", "/volumes", "/servers"])
@pytest.mark.parametrize(
    "effect",
    [{"lose_reply": True}, {"lose_reply": True, "status": 504}, {"status": 503}, {"lands_after": 3}, {"status": 429}],
    ids=["lost", "done but 504", "503", "late", "429"],
)
def test_an_unanswered_create_leaves_one_object(stack, sandbox, path, effect):
    sandbox.inject(Fault(method="POST", path=path, **effect))

    stack.apply(hot({"g": group(2, res("unit.yaml"))}), UNIT)
    stack.apply()

    assert made(sandbox) == {"port": 2, "volume": 2, "server": 2}


def test_what_an_unanswered_create_made_is_deleted_though_its_id_was_never_seen(stack, sandbox):
    sandbox.inject(Fault(method="POST", path="/volumes", lose_reply=True))
    sandbox.inject(Fault(method="GET", path="/volumes*", status=503, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"disk": volume(name="u")}))
    sandbox.clear_faults()
    assert made(sandbox) == {"volume": 1}

    stack.destroy()

    assert made(sandbox) == {}


def test_a_copy_whose_delete_went_unanswered_is_never_taken_back(stack, sandbox):
    stack.apply(hot({"nic": port(name="u")}))
    old = stack.ids()["nic"]
    sandbox.inject(Fault(method="DELETE", status=504, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({}))
    sandbox.clear_faults()

    stack.apply(hot({"nic": port(name="u")}))

    assert stack.ids()["nic"] != old
    assert made(sandbox) == {"port": 1}


def test_a_time_out_stops_the_operation_and_the_next_one_goes_on(stack, stoker):
    with pytest.raises(OperationFailed, match="timed out after 30 seconds"):
        stoker.apply(stack.plan(hot({"nic": port(), "x": dummy(wait_secs=-1, value=ref("nic"))})), timeout=30)

    assert stack.show().status == "CREATE_FAILED"
    stack.apply(hot({"nic": port(), "x": dummy(value=ref("nic"))}))
    assert stack.show().status == "CREATE_COMPLETE"


@pytest.fixture
def on_disk(tmp_path):
    """A stack whose state and sandbox another process can share."""
    with Stoker("sandbox", tmp_path / "state.db") as stoker:
        yield Stack(stoker, tmp_path)


def start_apply(stack, template, files=None):
    options = ["-t", stack.source(template, files).template, "--cloud", "sandbox", "--state", stack.folder / "state.db"]
    command = [sys.executable, "-m", "stoker", "apply", stack.name, "--yes", *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ)


def kill_when(process, holds):
    while not holds() and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL


@pytest.mark.parametrize("objects", [1, 14])
def test_a_killed_apply_goes_on_when_it_is_run_again(on_disk, objects):
    sandbox = on_disk.stoker.sandbox
    template = hot({"g": group(6, res("unit.yaml")), "last": {**dummy(wait_secs=0.5), "depends_on": "g"}})
    kill_when(start_apply(on_disk, template, UNIT), lambda: made(sandbox).total() >= objects)
    assert on_disk.show().status == "CREATE_FAILED"

    on_disk.apply()

    assert made(sandbox) == {"port": 6, "volume": 6, "server": 6}
    assert actions(on_disk.plan()) == {}
    on_disk.destroy()
    assert made(sandbox) == {}


def test_a_stack_has_one_runner_at_a_time(on_disk):
    process = start_apply(on_disk, hot({"x": dummy(wait_secs=-1)}))
    try:
        while not on_disk.stoker.stacks() and process.poll() is None:
            time.sleep(0.01)
        with pytest.raises(InputError, match="is busy"):
            on_disk.destroy()
    finally:
        kill_when(process, lambda: True)

    on_disk.destroy()
    assert on_disk.stoker.stacks() == []


def test_what_has_landed_late_does_not_stand_in_the_way_of_a_destroy(stack, sandbox, cloud):
    subnet = res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")
    nic = port(name="u", network=ref("net"))
    sandbox.inject(Fault(method="POST", path="/ports", lands_after=100))
    stack.apply(hot({"net": res("OS::Neutron::Net"), "subnet": subnet, "nic": nic}))
    cloud.until(lambda: len(cloud.list("port", name="u")) == 2)

    stack.destroy()

    assert cloud.leftovers() == []


def test_what_lands_after_its_operation_is_deleted_by_a_later_one_though_a_reply_is_lost(stack, sandbox, cloud):
    sandbox.inject(Fault(method="POST", path="/volumes", lands_after=100))
    stack.apply(hot({"disk": volume(name="u")}))
    cloud.until(lambda: len(cloud.list("volume", name="u")) == 2)
    sandbox.inject(Fault(method="DELETE", lose_reply=True))

    stack.apply()

    assert [it["id"] for it in cloud.list("volume", name="u")] == [stack.ids()["disk"]]

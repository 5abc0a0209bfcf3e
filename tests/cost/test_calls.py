"""What an operation asks of the cloud follows what changes, and not the size of the tree."""

from collections import Counter
from contextlib import contextmanager

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import attr, group, hot, outputs, port, ref, res, server, volume

UNIT = {"unit.yaml": hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])})}


def fleet(size):
    return hot({"units": group(size, res("unit.yaml"))})


@contextmanager
def calls_of(sandbox):
    """Counts by method and path."""
    calls, start = Counter(), len(sandbox.calls)
    yield calls
    calls.update(f"{call.method} {call.path}" for call in sandbox.calls[start:])


def test_a_thousand_servers_are_made_and_checked_with_list_calls(stoker, stack, sandbox):
    with calls_of(sandbox) as made:
        stack.apply(fleet(1000), UNIT)
    ids = stack.ids()
    sandbox.delete(ids["units/7/host"])
    sandbox.stop(ids["units/500/host"])
    sandbox.fail(ids["units/999/host"])

    with calls_of(sandbox) as checked:
        findings = stack.check()

    assert (made.pop("POST /ports"), made.pop("POST /servers")) == (1000, 1000)
    assert made.total() < 200
    assert findings == {"units/7/host": "missing", "units/500/host": "drifted", "units/999/host": "broken"}
    lists = {"GET /servers/detail": 1, "GET /ports": 20, "GET /floatingips": 10}
    assert checked == {**lists, f"GET /servers/{ids['units/7/host']}": 1, "GET /servers": 1}


def test_a_list_that_fails_leaves_the_check_to_direct_reads(stack, sandbox):
    stack.apply(fleet(3), UNIT)
    sandbox.delete(stack.ids()["units/1/host"])
    sandbox.inject(Fault(method="GET", path="/servers/detail", status=500, times=100))

    assert stack.check() == {"units/1/host": "missing"}
    sandbox.clear_faults()


def test_an_unchanged_update_calls_nothing(stack, sandbox):
    resources = {"nic": port(), "host": server(networks=[{"port": ref("nic")}]), "disk": volume()}
    files = {"unit.yaml": hot(resources, outputs=outputs(address=attr("host", "first_address")))}
    template = {**fleet(20), "outputs": outputs(addresses=attr("units", "address"))}
    stack.apply(template, files)

    with calls_of(sandbox) as calls:
        stack.apply(template, files)

    assert not calls


def test_servers_that_are_deleted_together_each_find_their_own_snapshot_again(stack, sandbox, cloud):
    stack.apply(hot({name: {**server(), "deletion_policy": "Snapshot"} for name in "abc"}))
    before = len(cloud.list("image"))
    sandbox.inject(Fault(method="DELETE", path="/servers/*", status=403, times=3))
    with pytest.raises(OperationFailed):
        stack.destroy()

    stack.destroy()

    assert len(cloud.list("image")) == before + 3


def test_deployments_that_begin_together_share_a_write_to_swift(stack, sandbox):
    host = server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_TEMP_URL")
    config = res("OS::Heat::SoftwareConfig", group="script", config="true")
    job = res("OS::Heat::SoftwareDeployment", server=ref("host"), config=ref("config"), signal_transport="NO_SIGNAL")

    with calls_of(sandbox) as calls:
        stack.apply(hot({"host": host, "config": config, "jobs": group(100, job)}))

    assert 0 < sum(count for call, count in calls.items() if "stoker-metadata" in call) < 40

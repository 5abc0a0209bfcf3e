"""What commands have protected or moved, and the quotas, as a server's callers meet them."""

import pytest
from heatclient import exc

from stoker import Stoker
from tests.support import attr, group, hot, outputs, port, res, volume


@pytest.fixture
def command(sandbox, state, clock):
    with Stoker(sandbox, state, clock=clock) as it:
        yield it


def test_an_update_a_heal_and_a_delete_are_refused(stack, command):
    stack.create(hot({"disks": group(2, volume()), "nic": port()}))
    command.protect(stack.id, "disks/1")
    stack.mark("disks/1")

    for request in (
        lambda: stack.update(hot({"disks": group(1, volume())})),
        stack.update,
        stack.nested("disks").update,
        stack.nested("disks").delete,
        stack.delete,
    ):
        with pytest.raises(exc.HTTPBadRequest, match="disks/1 is protected"):
            request()

    stack.mark("disks/1", unhealthy=False)
    assert "nic" not in stack.update(hot({"disks": group(2, volume())})).ids()
    command.protect(stack.id, "disks/1", clear=True)


def test_a_server_applies_a_move(stack, command):
    disk = stack.create(hot({"disks": group(1, volume())})).ids()["disks/0"]
    nested = stack.nested("disks")
    command.move(stack.id, "disks", "all/0")
    assert (stack.ids(), nested.status()) == ({}, "CREATE_COMPLETE")

    stack.update(hot({"all": group(1, group(1, volume()))}))

    assert (stack.ids()["all/0/0"], stack.ids()["all/0"]) == (disk, nested.id)


def test_what_cannot_fit_fails_before_any_write(stack, sandbox, cloud):
    sandbox.set_quota("volume", 1)

    stack.create(hot({"disks": group(2, volume())}), expect="CREATE_FAILED")

    assert "quota of volumes: it needs 2 more" in stack.show().stack_status_reason
    assert cloud.writes() == []


def test_a_guest_keeps_its_address_through_a_move(stack, command, http):
    handle = res("OS::Heat::WaitConditionHandle")
    stack.create(hot({"old": handle}, outputs=outputs(url=attr("old", "endpoint"), token=attr("old", "token"))))
    url, headers = stack.outputs()["url"], {"X-Auth-Token": stack.outputs()["token"]}

    command.move(stack.id, "old", "g/0")
    stack.update(hot({"g": group(1, handle)}))

    assert http.post(url, json={}, headers=headers).status_code == 200
    assert http.post(url.replace("/old/", "/other/"), json={}, headers=headers).status_code == 403

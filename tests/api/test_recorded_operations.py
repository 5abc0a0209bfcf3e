"""What Heat's clients do is in the history too, and they can have old servers kept."""

import pytest
from heatclient import exc

from tests.api.driver import eventually
from tests.support import dummy, group, hot, res, server

KEEP = "stoker:keep-old=1h"


def test_a_call_is_recorded_with_its_user_and_request_id(stack, http, stoker, tmp_path):
    unit = {"file:///home/me/parts/unit.yaml": hot({"a": dummy()})}
    stack.create(hot({"pool": group(1, res("file:///home/me/parts/unit.yaml"))}), unit)
    stack.mark("pool/0/a")
    reply = http.patch(stack.nested("pool/0").path, json={})
    stack.nested("pool/0").wait("UPDATE_COMPLETE")

    created, marked, healed = stoker.history(stack.name)

    assert (created.verb, marked.verb, marked.path) == ("CREATE", "MARK", "pool/0/a")
    assert (healed.revision, healed.path, healed.changes) == (1, "pool/0", {"pool/0/a": "replace"})
    assert healed.request_id == reply.headers["X-OpenStack-Request-Id"]
    assert healed.user
    assert healed.id in {event.operation for event in stoker.events(stack.name)}
    assert not stoker.plan(stack.name, stoker.write_input(stack.name, tmp_path / "out")).changed


def test_a_tag_keeps_old_servers_until_the_server_deletes_them(stack, stoker, cloud, clock):
    one, two = (hot({"host": server(user_data=text)}) for text in "ab")
    first = stack.create(one, tags=KEEP).ids()
    second = stack.update(two, tags=KEEP).ids()
    assert [it.id for it in stoker.show(stack.name).kept] == [first["host"]]
    with pytest.raises(exc.HTTPBadRequest, match="kept"):
        stack.heat.stacks.abandon(stack.address)

    assert stack.update(one, tags=KEEP).ids() == first
    clock.skip(3700)

    eventually(lambda: not stoker.show(stack.name).kept)
    assert cloud.get("server", second["host"]) is None
    assert stack.status() == "UPDATE_COMPLETE"
    with pytest.raises(exc.HTTPBadRequest, match="no valid age"):
        stack.update(one, tags="stoker:keep-old=soon")


def test_the_command_cancels_a_servers_update_with_a_rollback(stack, stoker):
    stack.create(hot({"a": dummy()}))
    stack.begin_update(hot({"a": dummy(), "slow": dummy(action_wait_secs={"create": 3000})}))
    eventually(lambda: stack.statuses().get("slow") == "CREATE_IN_PROGRESS")

    stoker.cancel(stack.name, rollback=True)

    assert list(stack.wait("ROLLBACK_COMPLETE").ids()) == ["a"]

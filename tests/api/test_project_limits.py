"""A server's limits refuse growth, however it comes about, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from heatclient import exc
from msgspec.structs import replace

from stoker.runner.project_limits import ProjectLimits
from tests.api import test_tenants
from tests.api.driver import SETTINGS, Stack, eventually
from tests.api.test_scaling import policy, scalable, signalled
from tests.support import dummy, group, hot, moved, port, ref, res

keystone, cloud_of, served, log_in, member = (
    test_tenants.keystone,
    test_tenants.cloud_of,
    test_tenants.served,
    test_tenants.log_in,
    test_tenants.member,
)
pytestmark = test_tenants.pytestmark

PAUSED = {"resource_registry": {"resources": {"*": {"hooks": "pre-create"}}}}


def limit(served, **limits):
    served.restart(replace(SETTINGS, project_limits=ProjectLimits(**limits)))


def of_size(size, **properties):
    return hot({"group": group(size - 1, dummy(**properties))})


@pytest.mark.parametrize("limits", [{"stacks": 3}, {"resources": 17}])
def test_concurrent_creates_share_the_room_before_they_have_made_anything(served, log_in, member, limits):
    limit(served, **limits)

    def create(number):
        body = {"stack_name": f"s{number}", "template": of_size(5), "environment": PAUSED}
        return member.http.post("/stacks", json=body)

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(create, range(8)))

    assert sorted(it.status_code for it in replies) == [201] * 3 + [400] * 5
    assert {it.json()["error"]["type"] for it in replies if not it.ok} == {"RequestLimitExceeded"}
    log_in("stranger").create(of_size(5))
    first = next(iter(member.heat.stacks.list()))
    Stack(member.heat, first.stack_name, first.id).delete()
    member.create(of_size(5))


@pytest.mark.parametrize("name", ["resources", "resources_per_stack"])
def test_an_update_of_a_root_or_of_a_nested_stack_may_grow_only_up_to_the_limit(served, member, name):
    limit(served, **{name: 4})
    files = {"inner.yaml": hot({"a": dummy()})}
    stack = member.create(hot({"inner": res("inner.yaml")}), files=files)

    with pytest.raises(exc.HTTPBadRequest, match="would have 5 resources, and may have 4"):
        stack.nested("inner").update(of_size(4))
    with pytest.raises(exc.HTTPBadRequest, match="Request limit exceeded"):
        stack.update(of_size(5))
    assert len(stack.update(of_size(4)).ids()) == 4


def test_a_signal_may_grow_a_group_only_up_to_the_limit(served, member):
    limit(served, resources=6)
    stack = member.create(scalable(2, policy=policy(1), down=policy(-1)))
    assert signalled(stack) == 3

    refused = member.http.post(f"{stack.path}/resources/policy/signal")

    assert (refused.status_code, refused.json()["error"]["type"]) == (400, "RequestLimitExceeded")
    limit(served, resources=1)
    assert signalled(stack, "down") == 2


def test_a_size_that_only_the_apply_learns_is_held_to_the_limit_at_every_try(served, member):
    limit(served, resources=6)
    size = {"yaql": {"expression": "len($.data)", "data": ref("nic")}}
    stack = member.create(hot({"nic": port(), "many": group(size, dummy())}), expect="CREATE_FAILED")
    assert "Request limit exceeded" in stack.show().stack_status_reason
    eventually(lambda: "limit exceeded" in stack.update(expect="UPDATE_FAILED").show().stack_status_reason)
    assert 2 <= sum(map(bool, stack.ids().values())) <= 6


def test_a_lowered_limit_blocks_no_heal_replacement_shrink_or_delete(served, member, sandbox):
    def template(size, value="a"):
        return hot({"nic": port(), "group": group(size, dummy(update_replace_value=value))})

    stack = member.create(template(4))
    before = stack.ids()
    limit(served, stacks=0, resources=1, resources_per_stack=1)

    sandbox.delete(before["nic"])
    stack.act("check", "CHECK_FAILED").mark("group/0")
    assert moved(before, stack.update().ids()) == {"nic", "group/0"}
    assert len(stack.update(template(4, "b")).update(template(2, "b")).ids()) == 4
    stack.delete()

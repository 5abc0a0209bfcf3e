"""A small change reads as many rows in a large tree as in a small one."""

from contextlib import contextmanager

import pytest
from heatclient.client import Client

from stoker import Source
from tests.api.driver import Served
from tests.api.driver import Stack as ServedStack
from tests.console.conftest import Console
from tests.cost.test_rows import UNIT
from tests.support import dummy, group, hot, param, ref, res

MEMBERS = 150
"""With their contents they are 900 records, and an operation that read them all would read more rows than that."""

ADDS_ONE = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}


def tree(**more):
    resources = {"units": group(MEMBERS, res("unit.yaml")), "few": group(1, res("unit.yaml")), **more}
    return hot(
        {**resources, "reader": dummy(value=param("text"))}, parameters={"text": {"type": "string", "default": "a"}}
    )


@contextmanager
def few_rows_read(door, most=60):
    store = door.guest_service.store
    before = store.rows_read
    yield
    assert 0 < store.rows_read - before < most


def test_the_commands_that_change_little_read_little(stack, stoker):
    stack.apply(tree(), UNIT)

    with few_rows_read(stoker):
        scaling = stoker.plan_scale(stack.name, "few", 2, list_unchanged=False)
        stoker.apply(scaling)
    with few_rows_read(stoker):
        stoker.mark(stack.name, "units/70/r1")
    with few_rows_read(stoker):
        stoker.mark(stack.name, "units/70/r1", clear=True)
    with few_rows_read(stoker):
        update = stoker.plan(stack.name, Source(parameters={"text": "b"}), list_unchanged=False)
        stoker.apply(update)
    with few_rows_read(stoker):
        stoker.move(stack.name, "units/70/r1", "units/71/other")

    assert [it.path for it in update.changes if it.action != "keep"] == ["reader"]
    assert len(update.changes) + update.unlisted == len(stoker.show(stack.name).resources)
    assert len(scaling.changes) + scaling.unlisted == len(stoker.show(stack.name).resources)


@pytest.fixture
def served(sandbox, state, clock):
    (served := Served(sandbox, state, clock)).start()
    yield served
    served.stop()


@pytest.fixture
def heat(served):
    sdk = served.connect("sandbox")
    return Client("1", session=sdk.session, endpoint_override=sdk.config.get_endpoint("orchestration"))


def test_the_requests_that_change_little_read_little(served, heat):
    scaled = res("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=res("unit.yaml"))
    policy = res("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("scaled"), **ADDS_ONE)
    handle = res("OS::Heat::WaitConditionHandle")
    stack = ServedStack(heat).create(tree(scaled=scaled, policy=policy, handle=handle), UNIT)
    member, group_stack, ids = stack.nested("units/70"), stack.nested("scaled"), stack.ids()
    polling = 600  # Each look at a stack's status reads a few rows.

    with few_rows_read(served.host):
        heat.resources.mark_unhealthy(member.id, "r1", True, "broken")
    with few_rows_read(served.host, polling):
        heat.stacks.update(member.id, existing=True)
        member.wait("UPDATE_COMPLETE")
    with few_rows_read(served.host):
        heat.resources.signal(stack.id, "handle", {"status": "SUCCESS"})
    with few_rows_read(served.host, polling):
        heat.stacks.update(stack.id, existing=True, parameters={"text": "b"})
        stack.wait("UPDATE_COMPLETE")
    with few_rows_read(served.host, polling):
        heat.resources.signal(stack.id, "policy")
        group_stack.wait("UPDATE_COMPLETE")
    with few_rows_read(served.host):
        assert heat.events.list(stack.id, nested_depth=5, filters={"resource_status": "FAILED"}, limit=20)
    with Console(served.url) as console, few_rows_read(served.host, 200):
        assert console.ask("GET", f"stacks/{stack.id}/timeline")["spans"]

    now = stack.ids()
    assert [path for path in ids if now[path] != ids[path]] == ["units/70/r1"]
    assert len(now) == len(ids) + 6


def test_a_page_of_stacks_reads_little_more_than_the_page(served, heat):
    names = [f"s{number}" for number in range(70)]
    for name in names:
        heat.stacks.create(stack_name=name, template=hot({}))
    while served.host.running:
        heat.stacks.get(names[-1])

    with few_rows_read(served.host, 30):
        page = [it.stack_name for it in heat.stacks.list(limit=20)]

    assert page == names[::-1][:20]
    assert [it.stack_name for it in heat.stacks.list(sort_keys="creation_time", sort_dir="asc")] == names

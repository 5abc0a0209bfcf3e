"""Nothing that works is lost, or stranded, by the way that an earlier operation ended."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import (
    actions,
    attr,
    change,
    dummy,
    group,
    hot,
    moved,
    outputs,
    param,
    port,
    ref,
    res,
    server,
    volume,
)


def fails(stack, sandbox, fault, template, **options):
    sandbox.inject(fault)
    with pytest.raises(OperationFailed):
        stack.apply(template, **options)
    sandbox.clear_faults()


def gated(resources, fail=True):
    return hot({**resources, "gate": {**dummy(fail=fail), "depends_on": list(resources)}})


def retained(resource):
    return {**resource, "deletion_policy": "Retain"}


@pytest.mark.parametrize("resource", [volume(), server()], ids=["volume", "server"])
def test_a_copy_whose_delete_was_never_sent_is_taken_back(stack, sandbox, resource):
    stack.apply(hot({"it": resource}))
    before = stack.ids()
    plan = stack.plan(hot({}))
    sandbox.inject(Fault(method="GET", status=503, times=None))
    with pytest.raises(OperationFailed):
        stack.stoker.apply(plan)
    sandbox.clear_faults()

    assert actions(stack.apply(hot({"it": resource}))) == {}
    assert stack.ids() == before


def test_the_plan_owns_up_to_the_loss_of_a_copy_whose_delete_went_unanswered(stack, sandbox):
    stack.apply(hot({"it": volume()}))
    fails(stack, sandbox, Fault(method="DELETE", status=504, times=None), hot({}))

    planned = change(stack.plan(hot({"it": volume()})), "it")

    assert (planned.action, planned.disruption) == ("replace", "data-loss")


@pytest.mark.parametrize("name", ["a", "b"], ids=["alone", "after another write"])
def test_going_back_from_a_refused_rebuild_does_not_rebuild(stack, sandbox, cloud, name):
    def template(script, name):
        return hot({"host": server(name=name, user_data=script, user_data_update_policy="REBUILD")})

    stack.apply(template("one", "a"))

    fails(stack, sandbox, Fault(method="POST", path="*/action", status=400), template("two", name), rollback=True)

    assert stack.show().status == "ROLLBACK_COMPLETE"
    assert [call[3] for call in cloud.writes() if call[2].endswith("/action")] == [400]


def test_an_old_copy_that_is_lost_meanwhile_is_not_taken_back(stack, cloud):
    stack.apply(hot({"host": server(user_data="one")}))
    old = stack.ids()["host"]
    with pytest.raises(OperationFailed):
        stack.apply(gated({"host": server(user_data="two")}))
    cloud.delete("server", old)

    stack.apply(hot({"host": server(user_data="one")}))

    assert [it["id"] for it in cloud.list("server")] == [stack.ids()["host"]]


def test_an_object_that_becomes_external_under_a_new_name_is_kept(stack, cloud):
    stack.apply(hot({"old": volume()}))
    disk = stack.ids()["old"]

    stack.apply(hot({"new": {"type": volume()["type"], "external_id": disk}}))

    assert (stack.ids(), stack.check()) == ({"new": disk}, {})
    cloud.delete("volume", disk)


def test_a_retained_copy_that_would_have_to_go_first_is_refused_until_its_policy_changes(stack):
    def key(kind):
        return res("OS::Nova::KeyPair", name="mine", type=kind)

    stack.apply(hot({"key": retained(key("ssh"))}))

    with pytest.raises(InputError, match="key is retained, but must be deleted first"):
        stack.plan(hot({"key": retained(key("x509"))}))
    assert actions(stack.apply(hot({"key": key("x509")}))) == {"key": "replace"}


def test_retain_on_a_holder_spares_nothing_while_the_holder_stays(stack, cloud):
    stack.apply(hot({"g": retained(group(2, volume()))}))

    stack.apply(hot({"g": retained(group(1, volume()))}))

    assert [it["id"] for it in cloud.list("volume")] == [stack.ids()["g/0"]]
    stack.apply(hot({"g": group(1, volume())}))


def test_a_port_that_a_failed_update_plugged_in_is_handed_over(stack, sandbox, cloud):
    def template(ports, script):
        host = server(networks=[{"port": ref(name)} for name in ports], user_data=script)
        return hot({"p": port(), "q": port(), "r": port(), "host": host})

    stack.apply(template("p", "one"))
    fails(stack, sandbox, Fault(method="POST", path="*/os-interface", skip=1, status=400), template("pqr", "one"))

    stack.apply(template("pqr", "two"))

    assert {cloud.get("port", stack.ids()[name])["device_id"] for name in "pqr"} == {stack.ids()["host"]}


@pytest.mark.lab
def test_a_port_that_must_go_first_is_unplugged_from_a_server_that_stays(stack, cloud):
    stack.apply(hot({"nic": port(mac_address="fa:16:3e:77:01:01"), "host": server(networks=[{"port": ref("nic")}])}))
    before = stack.ids()

    stack.heal("nic")

    assert moved(before, stack.ids()) == {"nic"}
    assert cloud.get("port", stack.ids()["nic"])["device_id"] == before["host"]


def test_a_member_that_is_removed_by_id_and_deleted_first_goes_alone(stack):
    stack.apply(hot({"g": group(3, port())}))
    before = stack.ids()

    stack.apply(hot({"g": group(2, port(), removal_policies=[{"resource_list": [before["g/0"]]}])}), delete_first=["g"])

    assert moved(before, stack.ids()) == {"g/0"}


def test_a_holders_mark_can_be_cleared_after_its_heal_has_failed(stack, sandbox):
    stack.apply(hot({"g": group(1, port())}))
    before = stack.ids()
    stack.mark("g")
    fails(stack, sandbox, Fault(method="POST", status=400), None)

    stack.mark("g", clear=True)
    stack.apply()

    assert stack.ids() == before


def test_a_rollback_returns_to_a_marked_copy_and_leaves_its_mark(stack):
    stack.apply(gated({"g": group(1, port())}, fail=False))
    before = stack.ids()
    stack.mark("g")

    with pytest.raises(OperationFailed):
        stack.apply(gated({"g": group(1, port())}), rollback=True)

    assert stack.ids() == before
    assert actions(stack.plan())["g"] == "replace"


def test_a_rollback_goes_by_the_ids_that_names_had(stack, cloud):
    blue = cloud.create("network", name="blue")
    stack.apply(hot({"router": res("OS::Neutron::Router"), "nic": port(network="blue")}))
    twin = cloud.create("network", name="blue")

    with pytest.raises(OperationFailed) as failed:
        stack.apply(gated({"nic": port(network=blue["id"])}), rollback=True)

    assert failed.value.rolled_back
    stack.destroy()
    for network in (blue, twin):
        cloud.delete("network", network["id"])


def test_there_is_no_rollback_once_old_copies_are_gone(stack, sandbox):
    stack.apply(hot({"host": server(user_data="one"), "nic": port()}))
    old = stack.ids()["host"]

    fails(stack, sandbox, Fault(service="network", method="DELETE", status=400), hot({"host": server()}), rollback=True)

    assert stack.show().status == "UPDATE_FAILED"
    assert stack.ids()["host"] != old
    assert actions(stack.plan()) == {"nic": "delete"}


@pytest.mark.parametrize("resource", [server(), port(), dummy(), group(2, volume())], ids=lambda it: it["type"])
def test_properties_that_are_unknown_as_a_whole_give_the_worst_case(stack, resource):
    given = {"map_merge": [resource["properties"], {"yaql": {"expression": "dict()", "data": ref("seed")}}]}
    stack.apply(hot({"seed": dummy(), "it": {**resource, "properties": given}}))
    before = stack.ids()

    plan = stack.heal("seed")

    assert [it.certain for it in plan.changes if it.path.startswith("it")] == [False] * (len(before) - 1)
    assert moved(before, stack.ids()) == {"seed"}


def test_a_plan_says_that_the_members_of_an_open_group_may_go(stack):
    size = {"yaql": {"expression": "len($.data)", "data": attr("key", "value")}}
    stack.apply(hot({"key": res("OS::Heat::RandomString", length=2), "g": group(size, volume())}))

    plan = stack.apply(hot({"key": res("OS::Heat::RandomString", length=1), "g": group(size, volume())}))

    member = change(plan, "g/1")
    assert (member.action, member.certain, member.disruption) == ("delete", False, "data-loss")
    assert list(stack.ids()) == ["g", "g/0", "key"]


def test_a_nested_immutable_parameter_can_be_put_right_until_its_stack_is_complete(stack):
    files = {"in.yaml": hot({"x": dummy(fail=param("p"))}, parameters={"p": {"type": "boolean", "immutable": True}})}
    with pytest.raises(OperationFailed):
        stack.apply(hot({"in": res("in.yaml", p=True)}), files)

    stack.apply(hot({"in": res("in.yaml", p=False)}))

    with pytest.raises(InputError, match="immutable"):
        stack.plan(hot({"in": res("in.yaml", p=True)}))


def test_an_output_that_the_cloud_would_not_give_fails_the_operation(stack, sandbox):
    stack.apply(hot({"nic": port()}))
    template = hot({"nic": port()}, outputs=outputs(name=attr("nic", "network", "name")))

    fails(stack, sandbox, Fault(method="GET", status=503, times=None), template)

    stack.apply()
    assert stack.outputs() == {"name": "private"}

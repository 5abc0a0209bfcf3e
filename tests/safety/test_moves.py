"""`move`, `adopt` and `release` change only the state."""

import pytest

from stoker import InputError
from tests.support import Stack, actions, attr, dummy, group, hot, outputs, param, port, ref, res, server, volume

UNIT = {"unit.yaml": hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])})}


def scaling(size, member):
    return res("OS::Heat::AutoScalingGroup", min_size=0, max_size=5, desired_capacity=size, resource=member)


@pytest.mark.lab
def test_a_server_moves_into_a_group_that_does_not_exist_yet(stack, stoker, cloud):
    stack.apply(hot({"web": server()}))
    web, grouped = stack.ids()["web"], hot({"webs": group(1, server())})
    [warning] = stack.plan(grouped).warnings
    assert warning.hint.endswith(f"stoker move {stack.name} web webs/0")
    writes = cloud.writes()

    stoker.move(stack.name, "web", "webs/0")

    assert (stack.ids(), stack.check()) == ({"webs/0": web}, {})
    assert actions(stack.apply(grouped)) == {"webs": "create"}
    assert (stack.ids()["webs/0"], cloud.writes(), actions(stack.plan())) == (web, writes, {})


@pytest.mark.parametrize(
    ("before", "moves", "after"),
    [
        ({"a": res("unit.yaml")}, [("a", "b")], {"b": res("unit.yaml")}),
        ({"a": res("unit.yaml")}, [("a", "a/0")], {"a": group(1, res("unit.yaml"))}),
        ({"a": res("unit.yaml")}, [("a", "g/first")], {"g": scaling(1, res("unit.yaml"))}),
        ({"g": group(1, res("unit.yaml"))}, [("g/0", "a")], {"a": res("unit.yaml")}),
        ({"g": group(1, port()), "p": port()}, [("p", "g/1")], {"g": group(2, port())}),
        ({"g": scaling(1, port()), "p": port()}, [("p", "g/extra")], {"g": scaling(1, port())}),
        ({"g": scaling(2, port())}, [("g", "h")], {"h": scaling(2, port())}),
        ({"u": res("unit.yaml")}, [("u/nic", "nic"), ("u/host", "host")], UNIT["unit.yaml"]["resources"]),
        (
            UNIT["unit.yaml"]["resources"],
            [("nic", "g/0/nic"), ("host", "g/0/host")],
            {"g": group(1, res("unit.yaml"))},
        ),
    ],
)
def test_what_is_moved_keeps_its_ids_and_costs_no_write(stack, stoker, cloud, before, moves, after):
    stack.apply(hot(before), UNIT)
    ids, writes = stack.ids(), cloud.writes()

    for old, new in moves:
        stoker.move(stack.name, old, new)
    stack.apply(hot(after), UNIT)

    for old, new in moves:
        moved = {new + path.removeprefix(old): it for path, it in ids.items() if f"{path}/".startswith(f"{old}/")}
        assert moved.items() <= stack.ids().items()
    assert (cloud.writes(), actions(stack.plan()), stack.check()) == (writes, {}, {})


def test_a_plan_suggests_one_move_for_each_twin_and_none_for_a_stranger(stack):
    def template(nic, host, unit, **more):
        return hot({nic: port(), host: server(networks=[{"port": ref(nic)}]), unit: res("unit.yaml"), **more})

    stack.apply(template("nic", "host", "unit", small=volume()), UNIT)

    warnings = stack.plan(template("nic2", "host2", "unit2", large=volume(size=2)), UNIT).warnings

    assert {tuple(it.hint.split()[-2:]) for it in warnings} == {(it, f"{it}2") for it in ("nic", "host", "unit")}


def test_a_secret_a_mark_and_a_protection_go_along(stack, stoker):
    def template(name):
        return hot(
            {name: res("OS::Heat::RandomString"), f"{name}_nic": port()}, outputs=outputs(it=attr(name, "value"))
        )

    stack.apply(template("a"))
    before = stack.outputs()
    stoker.protect(stack.name, "a")
    stack.mark("a_nic")
    stoker.move(stack.name, "a", "b")
    stoker.move(stack.name, stack.ids()["a_nic"], "b_nic")

    assert actions(stack.apply(template("b"))) == {"b_nic": "replace"}
    assert stack.outputs() == before
    assert [it.path for it in stack.show().resources if it.protected] == ["b"]
    stoker.protect(stack.name, "b", clear=True)


def test_until_the_next_apply_nothing_acts_on_the_old_template(stack, stoker):
    stack.apply(hot({"a": port(), "g": group(1, dummy())}))
    stoker.move(stack.name, "a", "later/b")

    for act in (stack.heal, lambda: stoker.plan_scale(stack.name, "g", 2), lambda: stack.apply(rollback=True)):
        with pytest.raises(InputError, match="moved"):
            act()
    with pytest.raises(InputError, match=f"stoker move {stack.name} later/b a"):
        stack.plan()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("nothing", "b", "no resource 'nothing'"),
        ("a", "g", "has a resource g already"),
        ("a", "a", "is there already"),
        ("g/0", "a/b", "a is no nested stack or group"),
        ("a", "x//y", "is not a path"),
    ],
)
def test_a_move_that_makes_no_sense_changes_nothing(stack, stoker, old, new, cause):
    stack.apply(hot({"a": dummy(), "g": group(1, dummy())}))

    with pytest.raises(InputError, match=cause):
        stoker.move(stack.name, old, new)
    assert actions(stack.heal()) == {}


@pytest.mark.lab
def test_what_one_stack_releases_another_adopts(stack, stoker, cloud, tmp_path):
    other, template = Stack(stoker, tmp_path / "other"), UNIT["unit.yaml"]
    other.apply(hot({"unit": res("unit.yaml")}), UNIT)
    ids, writes, source = other.ids(), cloud.writes(), stack.source(template)
    with pytest.raises(InputError, match=f"is unit/nic of the stack {other.name} already"):
        stoker.adopt(stack.name, "nic", ids["unit/nic"], source)

    assert stoker.release(other.name, "unit") == ids
    other.destroy()
    with pytest.raises(InputError, match="host reads nic, which does not exist yet"):
        stoker.adopt(stack.name, "host", ids["unit/host"], source)
    stoker.adopt(stack.name, "nic", ids["unit/nic"], source)
    assert actions(stack.plan()) == {"host": "create"}
    stoker.adopt(stack.name, "host", ids["unit/host"])

    assert stack.ids() == {"host": ids["unit/host"], "nic": ids["unit/nic"]}
    assert (actions(stack.heal()), cloud.writes()) == ({}, writes)


def test_what_an_adopted_object_lacks_is_mended_by_the_next_apply(stack, stoker, cloud):
    network = cloud.create("network", name="theirs")["id"]
    files = {"net.yaml": hot({"net": res("OS::Neutron::Net", name=param("n"))}, parameters={"n": {"type": "string"}})}
    stack.apply(hot({"other": dummy()}))

    stoker.adopt(
        stack.name, "in/net", network, stack.source(hot({"other": dummy(), "in": res("net.yaml", n="ours")}), files)
    )

    assert cloud.get("network", network)["name"] == "theirs"
    assert actions(stack.apply()) == {"in": "create", "in/net": "update"}
    assert cloud.get("network", stack.ids()["in/net"]) | {"id": network, "name": "ours"} == cloud.get(
        "network", network
    )


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nic", "it differs in network"),
        ("disk", "no volume has the id"),
        ("it", "no object of its own"),
        ("x", "no resource"),
    ],
)
def test_an_adoption_that_does_not_fit_stores_nothing(stack, stoker, cloud, path, cause):
    theirs = cloud.create("port", network_id=cloud.id_of("network", "heat-net"))["id"]

    with pytest.raises(InputError, match=cause):
        stoker.adopt(stack.name, path, theirs, stack.source(hot({"nic": port(), "disk": volume(), "it": dummy()})))

    assert stoker.stacks() == []
    cloud.delete("port", theirs)


@pytest.mark.parametrize("exists", [False, True])
def test_a_move_may_name_a_scaling_groups_member_that_is_yet_to_be_made(stack, stoker, exists):
    files = {"unit.yaml": hot({"disk": volume()})}
    units = res("OS::Heat::AutoScalingGroup", min_size=0, max_size=5, resource=res("unit.yaml"))
    stack.apply(hot({"a": volume(), "b": volume()} | ({"g": units} if exists else {})), files)
    before = stack.ids()

    for name in "ab":
        stoker.move(stack.name, name, f"g/{name}/disk")
    stack.apply(hot({"g": units}), files)

    assert [stack.ids()[f"g/{name}/disk"] for name in "ab"] == [before["a"], before["b"]]


def test_what_leaves_a_protected_holder_stays_protected(stack, stoker):
    stack.apply(hot({"g": group(1, volume())}))
    stoker.protect(stack.name, "g")

    stoker.move(stack.name, "g/0", "disk")

    with pytest.raises(InputError, match="disk is protected"):
        stack.apply()
    for path in ("g", "disk"):
        stoker.protect(stack.name, path, clear=True)


def test_a_volume_that_would_go_with_its_server_is_not_released_alone(stack, stoker):
    boot = {"volume_id": ref("disk"), "delete_on_termination": True}
    stack.apply(hot({"disk": volume(image="cirros"), "host": server(image=None, block_device_mapping_v2=[boot])}))

    with pytest.raises(InputError, match="would still delete disk along with host"):
        stoker.release(stack.name, "disk")

"""A stack in another region is part of the same tree."""

from contextlib import closing

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Sandbox
from tests.regions.trees import TWO, far, made
from tests.support import actions, attr, change, dummy, group, hot, outputs, param, port, ref, res, server, volume

NET = {"net": res("OS::Neutron::Net", name="n")}
SITE = {
    **NET,
    "sub": res("OS::Neutron::Subnet", network="n", cidr="10.9.0.0/24", name="s"),
    "key": res("OS::Nova::KeyPair", name="k"),
    "nic": port(network="n", name="p", fixed_ips=[{"ip_address": "10.9.0.9"}]),
    "host": server(name="h", key_name="k", networks=[{"port": ref("nic")}]),
}
DOWN = Fault(status=503, times=None)


def ids_in(sandbox):
    return {it.id for it in sandbox.objects()}


def test_each_region_has_its_own_names(stack, sandbox, two):
    stack.apply(top := hot({**SITE, "far": far(SITE)}))

    ids = stack.ids()
    assert made(sandbox) == made(two) != []
    assert two.objects("port")[-1].document["network_id"] == ids["far/net"] != ids["net"]
    assert actions(stack.apply(top)) == {}
    assert stack.check() == {}


@pytest.mark.parametrize("staying", ["here", "there"])
def test_a_delete_is_not_held_back_by_the_same_name_in_another_region(stack, sandbox, two, staying):
    stack.apply(hot({**SITE, "far": far(SITE)}))
    whole = made(sandbox)

    stack.apply(hot(SITE if staying == "here" else {"far": far(SITE)}))

    assert (made(sandbox), made(two)) == ((whole, []) if staying == "here" else ([], whole))


def test_a_name_or_an_id_of_the_first_region_is_refused_in_the_second(stack, two):
    stack.apply(hot(NET))
    for name in ("n", stack.ids()["net"]):
        with pytest.raises(InputError, match="nic: network"):
            stack.plan(hot({**NET, "far": far({"nic": port(network=name)})}))


def test_values_pass_between_regions_and_nested_stacks_inherit_theirs(stack, sandbox, two):
    home = far({"back": volume(name="back")}, "RegionOne")
    inner = {"g": group(2, port(name=param("word"))), "home": home}
    sections = {"parameters": {"word": {"type": "string"}}, "outputs": outputs(ids=attr("g", "refs"))}
    there = far(inner, sections=sections, parameters={"word": ref("disk")})

    stack.apply(hot({"disk": volume(name="d"), "far": there}, outputs=outputs(ids=attr("far", "outputs", "ids"))))

    assert made(two) == [("port", stack.ids()["disk"])] * 2
    assert made(sandbox) == [("volume", "back"), ("volume", "d")]
    assert set(stack.outputs()["ids"]) <= ids_in(two)


def test_a_heal_mends_only_what_the_second_region_has_lost(stack, two):
    stack.apply(hot({**SITE, "far": far(SITE)}))
    two.delete("h")

    assert stack.check() == {"far/host": "missing"}
    assert actions(stack.heal()) == {"far/host": "create"}
    assert stack.ids()["far/host"] in ids_in(two)
    assert {it.path for it in stack.show().resources if it.region == TWO} == {"far", *(f"far/{it}" for it in SITE)}


def test_an_unanswered_create_is_found_in_its_own_region(stack, two):
    two.inject(Fault(method="POST", path="/volumes", lose_reply=True))
    two.inject(Fault(method="GET", path="/volumes*", status=503, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"far": far({"disk": volume(name="d")})}))
    two.clear_faults()

    stack.apply()

    assert made(two) == [("volume", "d")]


def test_a_new_region_replaces_the_stack_and_a_rollback_undoes_that(stack, sandbox, two):
    inner = {"key": SITE["key"], "disk": volume(name="d")}
    stack.apply(hot({"far": far(inner, context={})}))
    before = stack.ids()
    assert actions(stack.apply(hot({"far": far(inner, "RegionOne")}))) == {}
    broken = dummy(fail=True) | {"depends_on": "far"}

    with pytest.raises(OperationFailed):
        stack.apply(hot({"far": far(inner), "broken": broken}), rollback=True)
    assert (stack.ids(), made(two)) == (before, [])

    plan = stack.apply(hot({"far": far(inner)}))
    assert change(plan, "far").action == "replace"
    assert change(plan, "far/disk").disruption == "data-loss"
    assert (made(sandbox), made(two)) == ([], [("keypair", "k"), ("volume", "d")])


def test_each_region_has_its_own_quota(stack, sandbox, two):
    for region in (sandbox, two):
        region.set_quota("volume", 1)
    stack.apply(hot({"a": volume(), "far": far({"a": volume()})}))

    with pytest.raises(InputError, match="quota of volumes in the region RegionTwo"):
        stack.apply(hot({"far": far({"a": volume(), "b": volume()})}))


def test_a_region_that_is_down_holds_up_only_what_is_in_it(stack, sandbox, two):
    sections = {"outputs": outputs(ip=attr("host", "addresses"))}
    tree, shown = {**SITE, "far": far(SITE, sections=sections)}, outputs(ip=attr("far", "outputs", "ip"))
    stack.apply(hot(tree, outputs=shown))
    there, said = made(two), stack.outputs()
    sandbox.delete("h")
    two.inject(DOWN)

    assert stack.check() == {"host": "missing"} | {f"far/{name}": "unknown" for name in SITE}
    assert actions(stack.heal()) == {"host": "create"}
    assert actions(stack.apply(hot({**tree, "disk": volume()}, outputs=shown))) == {"disk": "create"}
    assert stack.outputs() == said
    grown = hot({**SITE, "far": far({**SITE, "disk": volume()}, sections=sections)}, outputs=shown)
    assert actions(stack.apply(grown, skip=["far"])) == {"disk": "delete"}
    with pytest.raises((OperationFailed, InputError)):
        stack.destroy()
    assert made(two) == there


def test_a_region_that_is_not_known_yet_leaves_its_stack_open(stack, two):
    def tree(region):
        later = {"str_split": [",", {"list_join": [",", [region, ref(region)]]}, 0]}
        return hot({region: volume(), "far": far({"nic": port(name="p")}, later)})

    assert change(stack.apply(tree(TWO)), "far/nic").open
    assert made(two) == [("port", "p")]
    stack.apply(tree("RegionOne"))
    assert made(two) == []


def test_a_region_that_the_cloud_lacks_is_refused_by_the_plan(stack):
    with pytest.raises(InputError, match="no region 'Far', only RegionOne, RegionTwo"):
        stack.plan(hot({"far": far({}, "Far")}))


def test_no_record_moves_to_another_region(stack, stoker, two):
    stack.apply(hot({"disk": volume(), "far": far({"nic": port()})}))

    with pytest.raises(InputError, match="would have it is in the region RegionTwo"):
        stoker.move(stack.name, "disk", "far/disk")
    stoker.move(stack.name, "disk", "new/disk")
    with pytest.raises(InputError, match="its stack is in the region RegionTwo"):
        stack.plan(hot({"new": far({"disk": volume()})}))
    stoker.move(stack.name, "new/disk", "disk")


def test_an_object_is_adopted_in_its_own_region(stack, stoker, two):
    stack.apply(hot({"key": SITE["key"], "far": far({})}))
    two.request("compute", "POST", "/os-keypairs", body={"keypair": {"name": "k"}})

    stoker.adopt(stack.name, "far/key", "k", stack.source(hot({"key": SITE["key"], "far": far({"key": SITE["key"]})})))

    assert actions(stack.plan()) == {}


def test_a_rehearsal_is_refused_by_name(stack, stoker, two):
    with pytest.raises(InputError, match="another region or cloud is not supported"):
        stoker.rehearse(stack.name, stack.source(hot({"far": far(NET)})))


def test_the_second_region_of_a_file_is_durable(tmp_path):
    with closing(Sandbox(tmp_path / "cloud")) as first:
        first.in_region(TWO).request("network", "POST", "/networks", body={"network": {"name": "n"}})
    with closing(Sandbox(tmp_path / "cloud")) as again:
        assert (made(again), made(again.in_region(TWO))) == ([], [("network", "n")])

"""What passes into a nested stack, and what comes out."""

import re

import pytest

from stoker import InputError
from tests.support import actions, attr, dummy, hot, outputs, param, port, ref, res, server


def test_a_template_resource_is_known_by_its_arn_unless_it_says_otherwise(stack):
    files = {
        "plain.yaml": hot({}, outputs=outputs(name=param("OS::stack_name"), id=param("OS::stack_id"))),
        "wrapper.yaml": hot({"nic": port()}, outputs=outputs(**{"OS::stack_id": ref("nic")})),
    }
    wanted = outputs(plain=ref("plain"), wrapper=ref("wrapper"), own=attr("plain"), project=param("OS::project_id"))
    stack.apply(hot({"plain": res("plain.yaml"), "wrapper": res("wrapper.yaml")}, outputs=wanted), files)

    ids, got = stack.ids(), stack.outputs()
    assert re.fullmatch(f"{stack.name}-plain-[a-z2-7]{{12}}", got["own"]["name"])
    assert got["own"]["id"] == ids["plain"]
    assert got["plain"] == f"arn:openstack:heat::{got['project']}:stacks/{got['own']['name']}/{ids['plain']}"
    assert got["wrapper"] == ids["wrapper/nic"]


def test_a_child_inherits_parameter_defaults_and_the_registry_but_not_parameters(stack):
    declared = {name: {"type": "string", "default": "own"} for name in ("a", "b")}
    files = {
        "child.yaml": hot({"x": res("My::Thing")}, parameters=declared, outputs=outputs(got=[param("a"), param("b")])),
    }
    environment = {
        "parameters": {"a": "root"},
        "parameter_defaults": {"b": "everywhere"},
        "resource_registry": {"My::Child": "child.yaml", "My::Thing": "OS::Heat::None"},
    }
    template = hot({"c": res("My::Child")}, parameters=declared, outputs=outputs(got=attr("c", "got")))

    stack.apply(template, files, environment=environment)

    assert (stack.outputs(), list(stack.ids())) == ({"got": ["own", "everywhere"]}, ["c", "c/x"])


def test_a_template_may_wrap_the_type_that_it_overrides(stack):
    files = {"wrap.yaml": hot({"real": dummy(value=param("value"))}, parameters={"value": {"type": "string"}})}

    stack.apply(hot({"x": dummy(value="v")}), files, environment={"resource_registry": {dummy()["type"]: "wrap.yaml"}})

    assert list(stack.ids()) == ["x", "x/real"]


def test_stacks_nest_as_deep_as_the_limit(stack):
    files = {
        f"{depth}.yaml": hot({"n": res(f"{depth + 1}.yaml")}, outputs=outputs(o=attr("n", "o"))) for depth in range(32)
    }
    files["32.yaml"] = hot({"leaf": dummy(value="deep")}, outputs=outputs(o=attr("leaf", "output")))

    stack.apply(files["0.yaml"], files)

    assert stack.outputs() == {"o": "deep"}
    with pytest.raises(InputError, match="max_stack_depth"):
        stack.plan(hot({"n": res("0.yaml")}))


def test_a_child_sees_its_holders_metadata(stack):
    files = {"child.yaml": hot({}, outputs=outputs(seen={"resource_facade": "metadata"}))}

    stack.apply(hot({"c": {"type": "child.yaml", "metadata": {"a": 1}}}, outputs=outputs(it=attr("c", "seen"))), files)

    assert stack.outputs() == {"it": {"a": 1}}


def test_a_new_id_is_known_not_to_be_empty(stack):
    child = hot(
        {"x": {**dummy(), "condition": {"not": {"equals": [param("id"), ""]}}}}, parameters={"id": {"type": "string"}}
    )

    plan = stack.plan(hot({"nic": port(), "c": res("child.yaml", id=ref("nic"))}), {"child.yaml": child})

    assert [(it.action, it.certain, it.open) for it in plan.changes] == [("create", True, False)] * 3


def test_dependencies_are_inferred_across_stacks_for_create_and_delete(stack):
    given = {"net": {"type": "string"}}
    slow = {**res("OS::Neutron::Subnet", network=param("net"), cidr="10.60.0.0/24"), "depends_on": "wait"}
    files = {
        "subnets.yaml": hot({"wait": dummy(wait_secs=30), "sub": slow}, parameters=given),
        "hosts.yaml": hot({"host": server(networks=[{"network": param("net")}])}, parameters=given),
    }
    holders = {name: res(f"{name}.yaml", net=ref("net")) for name in ("hosts", "subnets")}
    stack.apply(hot({"net": res("OS::Neutron::Net"), **holders}), files)

    stack.apply(hot({}))

    order = stack.events().index
    assert order(("subnets/sub", "CREATE_COMPLETE")) < order(("hosts/host", "CREATE_IN_PROGRESS"))
    assert order(("hosts/host", "DELETE_COMPLETE")) < order(("subnets/sub", "DELETE_IN_PROGRESS"))


def test_an_inferred_edge_that_would_close_a_cycle_is_dropped(stack):
    subnet = {**res("OS::Neutron::Subnet", network=ref("net"), cidr="10.60.0.0/24"), "depends_on": "nic"}

    stack.apply(hot({"net": res("OS::Neutron::Net"), "nic": port(network=ref("net")), "sub": subnet}))

    assert {it.path: it.needs for it in stack.show().resources} == {"net": (), "nic": ("net",), "sub": ("net", "nic")}


def test_an_old_copy_outlives_the_old_copies_that_read_it_in_other_stacks(stack):
    child = hot(
        {"reader": dummy(value=param("v"), update_replace=True, wait_secs=5)}, parameters={"v": {"type": "string"}}
    )
    stack.apply(hot({"source": dummy(), "c": res("child.yaml", v=ref("source"))}), {"child.yaml": child})

    assert actions(stack.heal("source")) == {"source": "replace", "c": "update", "c/reader": "replace"}

    order = stack.events().index
    assert order(("c/reader", "DELETE_COMPLETE")) < order(("source", "DELETE_IN_PROGRESS"))


def test_a_port_that_names_its_subnet_waits_for_no_other_but_those_that_give_addresses_unasked(stack):
    def subnet(cidr, **more):
        return res("OS::Neutron::Subnet", network=ref("net"), cidr=cidr, **more)

    subnets = {
        "own": subnet("10.61.0.0/24"),
        "other": subnet("10.62.0.0/24"),
        "slaac": subnet("fd00:61::/64", ip_version=6, ipv6_address_mode="slaac", ipv6_ra_mode="slaac"),
    }
    nic = port(network=ref("net"), fixed_ips=[{"subnet": ref("own")}])

    stack.apply(hot({"net": res("OS::Neutron::Net"), **subnets, "nic": nic}))

    assert {it.path: it.needs for it in stack.show().resources}["nic"] == ("net", "own", "slaac")


SHORT = {"type": "string", "default": "", "constraints": [{"length": {"min": 1}}]}


@pytest.mark.parametrize(("declared", "fault"), [({"type": "string"}, "has no value"), (SHORT, "the default of")])
def test_parameter_defaults_may_yet_give_a_nested_template_what_it_lacks(stack, stoker, declared, fault):
    template = hot({"child": res("child.yaml")}, outputs=outputs(got=attr("child", "p")))
    files = {"child.yaml": hot({}, parameters={"p": declared}, outputs=outputs(p=param("p")))}

    [warning] = stoker.validate(stack.source(template, files), offline=True)
    with pytest.raises(InputError, match=fault):
        stack.plan(template, files)
    stack.apply(template, files, environment={"parameter_defaults": {"p": "given"}})

    assert fault in warning.message
    assert stack.outputs() == {"got": "given"}


def test_the_top_templates_default_must_keep_to_its_constraints_even_if_unused(stack, stoker):
    source = stack.source(hot({}, parameters={"p": SHORT}), environment={"parameter_defaults": {"p": "given"}})

    with pytest.raises(InputError, match="the default of the parameter 'p'"):
        stoker.validate(source, offline=True)

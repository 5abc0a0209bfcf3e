"""A failure is a path and the cloud's words; a bad template is all of its errors, and nothing is touched."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import attr, dummy, group, hot, param, port, ref, res, server

BAD = """\
heat_template_version: 2021-04-16
parameters:
  flavor: {type: string, default: m1.tinny, constraints: [{custom_constraint: nova.flavor}]}
resources:
  nic:
    type: OS::Neutron::Prot
  host:
    type: OS::Nova::Server
    properties:
      flavor: m1.tiny
      image: ciros
      user_dat: hello
      networks: [{port: {get_resource: nik}}]
  address:
    type: OS::Heat::Value
    properties: {value: {get_attr: [host, first_adress]}}
  inner:
    type: inner.yaml
    properties: {sise: 1}
"""
INNER = """\
heat_template_version: 2021-04-16
parameters: {size: {type: number, default: 1}}
resources:
  disk: {type: OS::Cinder::Volume, properties: {size: big}}
"""


@pytest.mark.lab
def test_a_failure_is_the_leafs_path_and_the_clouds_own_message(stack):
    inner = hot({"g": group(1, port(fixed_ips=[{"ip_address": "192.0.2.9"}]))})

    with pytest.raises(OperationFailed) as failed:
        stack.apply(hot({"inner": res("inner.yaml")}), {"inner.yaml": inner})

    (failure,) = failed.value.failures
    assert failure.path == "inner/g/0"
    assert "192.0.2.9" in failure.message
    assert not set("\\{[\n") & set(failure.message)
    shown = stack.show()
    assert (shown.status, shown.reason) == ("CREATE_FAILED", f"inner/g/0: {failure.message}")
    assert [(it.status, it.reason) for it in shown.resources] == [
        ("CREATE_FAILED", shown.reason),
        ("CREATE_FAILED", shown.reason),
        ("CREATE_FAILED", failure.message),
    ]


@pytest.mark.lab
def test_a_bad_template_gives_all_its_errors_at_once_and_touches_nothing(stack, stoker, cloud):
    with pytest.raises(InputError) as refused:
        stack.apply(BAD, {"inner.yaml": INNER})

    found = [(it.location.file.rpartition("/")[2], it.location.line, it.hint) for it in refused.value.problems]
    assert [(file, line) for file, line, _ in found] == [("inner.yaml", 4)] + [
        ("top.yaml", line) for line in (3, 6, 11, 12, 13, 16, 19)
    ]
    meant = ["m1.tiny", "OS::Neutron::Port", "cirros", "user_data", "nic", "first_address", "size"]
    assert [hint for _, _, hint in found[1:]] == [f"Did you mean '{name}'?" for name in meant]
    assert (cloud.writes(), stoker.stacks()) == ([], [])


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"a": dummy(value=ref("b")), "b": dummy(value=ref("a"))}, "a -> b -> a"),
        ({"a": {**dummy(), "depends_on": "a"}}, "a -> a"),
        ({"g": group(1, dummy(value=ref("a"))), "a": dummy(value=ref("g"))}, "g -> a -> g"),
        ({"off": {**dummy(), "condition": False}, "a": dummy(value=ref("off"))}, "switched off"),
        ({"g": group(2, dummy()), "a": dummy(value=attr("g", "outptu"))}, "no attribute 'outptu'"),
        ({"g": group(2, dummy()), "a": dummy(value=attr("g", "resource.2"))}, "no member '2'"),
        ({"g": group(2, dummy(valeu=1))}, "valeu"),
        ({"g": group(param("unset"), dummy(valeu=1))}, "valeu"),
        ({"g": group(param("unset"), res("OS::Nope"))}, "unknown type 'OS::Nope'"),
        ({"g": group(10**9, dummy())}, "max_resources"),
        ({"g": group(1000, group(1000, dummy()))}, "max_resources"),
        ({"a": res("top.yaml", unset=1), "b": res("top.yaml", unset=1)}, "max_(resources|stack_depth)"),
        ({"a": res("top.yaml", unset=1)}, "max_stack_depth"),
        ({"a": {**dummy(), "deletion_policy": "Snapshot"}}, "must be Delete or Retain"),
    ],
)
def test_offline_validation_refuses(stack, stoker, resources, message):
    source = stack.source(hot(resources, parameters={"unset": {"type": "number"}}))

    with pytest.raises(InputError, match=message) as refused:
        stoker.validate(source, offline=True)

    assert len(refused.value.problems) == 1


@pytest.mark.parametrize(
    ("resource", "name"),
    [
        (server(reservation_id="r-1"), "reservation_id"),
    ],
)
def test_what_is_not_supported_validates_and_is_refused_by_name_in_a_plan(stack, stoker, resource, name):
    source = stack.source(hot({"it": resource}))

    assert name in str(stoker.validate(source, offline=True)[0])
    with pytest.raises(InputError, match=name):
        stoker.plan(stack.name, source)


def test_each_name_is_looked_up_once(stack, sandbox):
    constrained = {
        "image": {"type": "string", "default": "cirros", "constraints": [{"custom_constraint": "glance.image"}]}
    }

    stack.apply(hot({"g": group(5, server(image=param("image")))}, parameters=constrained))

    assert len([call for call in sandbox.calls if call[0] == "image"]) == 1


def test_after_a_failure_running_steps_finish_and_its_readers_never_start(stack, sandbox):
    sandbox.inject(Fault(service="network", method="POST", status=400, message="No."))

    with pytest.raises(OperationFailed, match=r"^nic: No\.$"):
        stack.apply(hot({"nic": port(), "slow": server(), "x": dummy(value=ref("nic"))}))

    statuses = {it.path: it.status for it in stack.show().resources}
    assert (statuses["nic"], statuses["slow"]) == ("CREATE_FAILED", "CREATE_COMPLETE")
    assert "x" not in statuses

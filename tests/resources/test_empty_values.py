"""An empty value never widens access."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import attr, dummy, group, hot, param, port, ref, res, server, volume

pytestmark = pytest.mark.admin

GIVEN = param(["given", "value"])
PARAMETERS = {"given": {"type": "json"}}
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
AROUND = {
    "group": res("OS::Neutron::SecurityGroup"),
    "balancer": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
}


def rule(**properties):
    return res("OS::Neutron::SecurityGroupRule", security_group=ref("group"), **SSH, **properties)


def listed(**properties):
    return res("OS::Neutron::SecurityGroup", rules=[{**SSH, **properties}])


def ec2(**properties):
    given = {"IpProtocol": "tcp", "FromPort": "22", "ToPort": "22", **properties}
    return res("AWS::EC2::SecurityGroup", GroupDescription="d", SecurityGroupIngress=[given])


def listener(**properties):
    return res("OS::Octavia::Listener", loadbalancer=ref("balancer"), protocol="TCP", protocol_port=22, **properties)


def template(resource):
    needed = {name: it for name, it in AROUND.items() if repr(ref(name)) in repr(resource)}
    return hot({**needed, "it": resource}, parameters=PARAMETERS)


def given(value):
    return {"parameters": {"given": {"value": value}}}


TROVE_USER = {"name": "me", "password": "pw", "databases": ["db"], "host": GIVEN}
ALWAYS_REFUSED = {
    "remote_group": (rule(remote_group=GIVEN), ["", None]),
    "direction": (rule(direction=GIVEN), [None]),
    "in a group": (group(1, rule(remote_group=GIVEN)), ["", None]),
    "prefix in a group": (group(1, rule(remote_ip_prefix=GIVEN)), [None]),
    "remote_group_id": (listed(remote_group_id=GIVEN), ["", None]),
    "remote_mode": (listed(remote_mode=GIVEN), [None]),
    "whole rule": (res("OS::Neutron::SecurityGroup", rules=[GIVEN]), [None, {}]),
    **{key: (ec2(**{key: GIVEN}), ["", None]) for key in ("CidrIp", "IpProtocol", "FromPort", "ToPort")},
    **{key: (ec2(**{key: GIVEN}), ["", None]) for key in ("SourceSecurityGroupId", "SourceSecurityGroupName")},
    "port": (port(port_security_enabled=GIVEN), [None]),
    "net": (res("OS::Neutron::Net", port_security_enabled=GIVEN), [None]),
    "server's port": (
        server(networks=[{"network": "private", "port_extra_properties": {"port_security_enabled": GIVEN}}]),
        [None],
    ),
    "provider net": (res("OS::Neutron::ProviderNet", network_type="vxlan", shared=GIVEN), [None]),
    "flavor": (res("OS::Nova::Flavor", ram=1, vcpus=1, is_public=GIVEN), [None]),
    "volume type": (res("OS::Cinder::VolumeType", name="t", is_public=GIVEN), [None]),
    "password": (res("OS::Keystone::User", password=GIVEN), [""]),
    "allowed_cidrs": (listener(allowed_cidrs=GIVEN), [[], None]),
    "trove": (
        res("OS::Trove::Instance", flavor="m1.tiny", size=1, databases=[{"name": "db"}], users=[TROVE_USER]),
        ["", None],
    ),
    "magnum": (
        res(
            "OS::Magnum::ClusterTemplate",
            image="cirros",
            coe="kubernetes",
            external_network="public",
            floating_ip_enabled=GIVEN,
        ),
        [None],
    ),
}
EGRESS = [{"direction": "egress", "remote_ip_prefix": "10.0.0.0/8"}]
REFUSED_IN_AN_UPDATE = {
    "egress": (res("OS::Neutron::SecurityGroup", rules=GIVEN), EGRESS, []),
    "ec2 egress": (
        res("AWS::EC2::SecurityGroup", GroupDescription="d", SecurityGroupEgress=GIVEN),
        [{"CidrIp": "10.0.0.0/8"}],
        [],
    ),
    "server's groups": (server(security_groups=GIVEN), ["default"], [""]),
    "instance's groups": (
        res(
            "AWS::EC2::Instance",
            ImageId="cirros",
            InstanceType="m1.tiny",
            SubnetId="private-subnet",
            SecurityGroups=GIVEN,
        ),
        ["default"],
        [],
    ),
    "admin_state_up": (port(admin_state_up=GIVEN), False, None),
    "enabled": (res("OS::Keystone::User", enabled=GIVEN), False, None),
    "read_only": (volume(read_only=GIVEN), True, None),
}
HARMLESS = {
    "another end": (rule(remote_group=GIVEN, remote_ip_prefix="10.0.0.0/8"), ""),
    "the group itself": (listed(remote_mode="remote_group_id", remote_group_id=GIVEN), ""),
    "another ec2 end": (ec2(CidrIp=GIVEN, SourceSecurityGroupName="default"), ""),
    "no groups": (port(security_groups=GIVEN), []),
    "no pairs": (port(allowed_address_pairs=GIVEN), []),
    "no password": (res("OS::Keystone::User", password=GIVEN), None),
    "left out by a group": (group(1, port(port_security_enabled=GIVEN)), None),
    "written out": (listener(allowed_cidrs=[]), None),
    "written out in a group": (group(1, listener(allowed_cidrs=[])), None),
}


@pytest.mark.parametrize("case", ALWAYS_REFUSED)
def test_an_empty_value_that_would_widen_access_is_refused_with_its_line(stack, case):
    resource, values = ALWAYS_REFUSED[case]
    for value in values:
        with pytest.raises(InputError) as refused:
            stack.plan(template(resource), **given(value))

        [problem] = refused.value.problems
        assert "is empty, which would" in problem.message
        assert problem.location.line > 1
        assert problem.hint


@pytest.mark.parametrize("case", REFUSED_IN_AN_UPDATE)
def test_a_value_that_may_start_empty_cannot_turn_empty_and_lift_a_restriction(stack, case):
    resource, strict, empty = REFUSED_IN_AN_UPDATE[case]
    assert not stack.apply(template(resource), **given(empty)).warnings
    stack.apply(**given(strict))

    with pytest.raises(InputError, match="is empty, which would"):
        stack.plan(**given(empty))


@pytest.mark.parametrize("case", HARMLESS)
def test_an_empty_value_that_opens_nothing_by_accident_is_taken(stack, case):
    resource, value = HARMLESS[case]

    assert not stack.apply(template(resource), **given(value)).warnings


def test_a_template_may_itself_take_every_rule_away(stack):
    stack.apply(hot({"it": res("OS::Neutron::SecurityGroup", rules=EGRESS)}))

    [warning] = stack.apply(hot({"it": res("OS::Neutron::SecurityGroup", rules=[])})).warnings

    assert "will let all traffic leave" in warning.message


def repeated(items, **rule):
    return {"repeat": {"for_each": {"CIDR": items}, "template": {**rule, "remote_ip_prefix": "CIDR"}}}


def firewall(rules):
    return res("OS::Neutron::SecurityGroup", rules=rules)


FIREWALL = {"firewall.yaml": hot({"it": firewall(param("rules"))}, parameters={"rules": {"type": "json"}})}
PLACES = {
    "own": firewall,
    "in a group": lambda rules: group(1, firewall(rules)),
    "passed down": lambda rules: res("firewall.yaml", rules=rules),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("part", "strict"), [(repeated(GIVEN, direction="egress"), ["10.0.0.0/8"]), (GIVEN, EGRESS)])
def test_an_empty_list_cannot_take_the_egress_rules_from_among_others(stack, place, part, strict):
    stack.apply(template(PLACES[place]({"list_concat": [[SSH], part]})), FIREWALL, **given(strict))

    with pytest.raises(InputError, match=r"yaml:\d+: .* would let all traffic leave"):
        stack.plan(**given([]))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("rest", [[SSH], repeated(GIVEN), GIVEN], ids=["written", "repeated", "parameter"])
def test_an_edit_that_removes_the_egress_rules_is_taken_with_a_warning(stack, place, rest):
    stack.apply(template(PLACES[place]({"list_concat": [[SSH], rest, EGRESS]})), FIREWALL, **given([]))

    [warning] = stack.apply(template(PLACES[place]({"list_concat": [[SSH], rest]})), **given([])).warnings

    assert "will let all traffic leave" in warning.message
    assert not stack.plan().warnings


def with_switch(resource, **declared):
    return hot({"it": resource}, parameters={"on": {"type": "boolean", **declared}})


SWITCHES = {
    "port.yaml": with_switch(port(port_security_enabled=param("on")), default=True),
    "ports.yaml": with_switch(group(1, port(port_security_enabled=param("on"))), default=True),
    "middle.yaml": with_switch(res("port.yaml", on=param("on"))),
    "off.yaml": with_switch(port(port_security_enabled=param("on")), default=False),
    "down.yaml": with_switch(port(admin_state_up=param("on")), default=True),
    "volume.yaml": with_switch(volume(read_only=param("on")), default=True),
}


@pytest.mark.parametrize("file", ["port.yaml", "ports.yaml", "middle.yaml", "volume.yaml"])
def test_a_null_for_a_nested_templates_boolean_cannot_switch_a_protection_off(stack, file):
    stack.apply(template(res(file, on=GIVEN)), SWITCHES, **given(True))

    with pytest.raises(InputError, match=r"yaml:\d+: .* is false because its template was passed an empty value"):
        stack.plan(**given(None))
    assert not stack.apply(**given(False)).warnings


@pytest.mark.parametrize("file", ["off.yaml", "down.yaml"])
def test_such_a_null_is_false_where_that_opens_nothing_or_is_the_default(stack, file):
    assert not stack.apply(template(res(file, on=None)), SWITCHES, **given(None)).warnings


def test_a_remote_group_that_would_be_ignored_is_refused(stack):
    with pytest.raises(InputError, match=r"top.yaml:\d+: .*remote_group_id' is ignored, which would open") as refused:
        stack.plan(template(listed(remote_group_id=ref("group"))), **given(None))

    assert "remote_mode: remote_group_id" in refused.value.problems[0].hint
    with pytest.raises(InputError, match="is ignored"):
        stack.plan(template(listed(remote_group_id="default", remote_mode=GIVEN)), **given(None))
    for beside in ({"remote_mode": "remote_group_id"}, {"remote_ip_prefix": "10.0.0.0/8"}):
        assert not stack.plan(template(listed(remote_group_id=ref("group"), **beside)), **given(None)).warnings


def test_a_value_that_turns_out_empty_in_the_apply_leaves_the_rule_as_it_was(stack, cloud):
    stack.apply(hot({"group": AROUND["group"], "it": rule(remote_group="default")}))
    before = cloud.get("security_group", stack.ids()["group"])["security_group_rules"]
    plan = stack.plan(hot({"group": AROUND["group"], "nic": port(), "it": rule(remote_group=attr("nic", "device_id"))}))

    with pytest.raises(OperationFailed, match=r"top.yaml:\d+: it: property 'remote_group' is empty"):
        stack.stoker.apply(plan)

    assert cloud.get("security_group", stack.ids()["group"])["security_group_rules"] == before


def test_a_rule_that_is_open_already_plans_as_unchanged_with_a_warning(stack):
    stack.apply(template(rule()), **given(""))

    plan = stack.plan(template(rule(remote_group=GIVEN)), **given(""))

    assert not plan.changed
    assert "every address" in plan.warnings[0].message


def test_an_empty_group_is_refused_once_the_addresses_beside_it_go(stack):
    stack.apply(template(rule(remote_group=GIVEN, remote_ip_prefix="10.0.0.0/8")), **given(""))

    with pytest.raises(InputError, match="every address"):
        stack.plan(template(rule(remote_group=GIVEN)), **given(""))


def test_a_rollback_returns_to_an_empty_value(stack):
    resources = {"it": res("OS::Neutron::SecurityGroup", rules=GIVEN)}
    stack.apply(hot(resources, parameters=PARAMETERS), **given([]))
    failing = hot({**resources, "bad": {**dummy(fail=True), "depends_on": "it"}}, parameters=PARAMETERS)

    with pytest.raises(OperationFailed) as failed:
        stack.apply(failing, **given(EGRESS), rollback=True)

    assert failed.value.rolled_back


def test_a_listener_that_ends_tls_needs_a_certificate_that_is_not_empty(stack):
    resource = listener(default_tls_container_ref=GIVEN)
    resource["properties"]["protocol"] = "TERMINATED_HTTPS"

    with pytest.raises(InputError, match="needs 'default_tls_container_ref'"):
        stack.plan(template(resource), **given(""))


def test_a_nested_stack_that_is_that_open_already_can_be_replaced_by_a_heal(stack):
    stack.apply(hot({"it": res("port.yaml", on=False)}), SWITCHES)
    stack.apply(hot({"it": res("port.yaml", on=None)}))
    before = stack.ids()

    [warning] = stack.heal("it").warnings

    assert "the effect is to switch port security off" in warning.message
    assert stack.ids()["it/it"] != before["it/it"]

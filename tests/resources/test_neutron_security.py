"""Security groups and their rules."""

import pytest

from tests.support import actions, hot, ref, res

pytestmark = pytest.mark.lab

OPEN = {"egress IPv4 None", "egress IPv6 None"}


def tcp(number, **more):
    return {"protocol": "tcp", "port_range_min": number, "port_range_max": number, **more}


def rule(number, **more):
    return res("OS::Neutron::SecurityGroupRule", security_group=ref("group"), **tcp(number, **more))


def group(*rules, **resources):
    return hot({"group": res("OS::Neutron::SecurityGroup", rules=list(rules)), **resources})


def live(stack, cloud):
    """The id of each rule, by what it allows."""
    rules = cloud.get("security_group", stack.ids()["group"])["security_group_rules"]
    return {f"{each['direction']} {each['ethertype']} {each['port_range_min']}": each["id"] for each in rules}


def test_all_traffic_may_leave_unless_there_is_an_egress_rule(stack, cloud):
    for rules, allowed in [([tcp(53, direction="egress")], {"egress IPv4 53"}), ([], OPEN)] * 2:
        stack.apply(group(*rules))
        assert (set(live(stack, cloud)), stack.check()) == (allowed, {})


def test_rules_are_updated_by_difference_and_those_of_other_resources_stay(stack, cloud):
    added = {"short": rule(1), "long": rule(2, description="x" * 255)}
    stack.apply(group(tcp(22), tcp(80), tcp(25), **added))
    before = live(stack, cloud)
    plan = stack.apply(group(tcp(443), tcp(22), tcp(25, description="mail"), **added))
    changed = {name for name, _ in before.items() ^ live(stack, cloud).items()}
    assert changed == {"ingress IPv4 80", "ingress IPv4 443", "ingress IPv4 25"}
    assert (actions(plan), stack.check()) == ({"group": "update"}, {})


def test_the_same_rules_in_other_words_are_no_change(stack):
    stack.apply(group(tcp(22), tcp(80), added=rule(1)))
    respelled = group(tcp(80, protocol=6), tcp("22", remote_ip_prefix="0.0.0.0/0"), added=rule(1, protocol=6))
    assert actions(stack.plan(respelled)) == {}


def test_a_rule_can_move_between_the_list_and_resources_of_its_own(stack, cloud):
    for template in (
        group(tcp(22)),
        group(a=rule(22)),
        group(b=rule(22)),
        group(b=rule(22, description="ssh")),
        group(tcp(22)),
    ):
        stack.apply(template)
        assert set(live(stack, cloud)) == {"ingress IPv4 22", *OPEN}


def test_rules_that_were_changed_by_hand_are_drift(stack, cloud):
    stack.apply(group(tcp(22)))
    for meddle in (
        lambda: cloud.delete("security_group_rule", live(stack, cloud)["ingress IPv4 22"]),
        lambda: cloud.create("security_group_rule", security_group_id=stack.ids()["group"], direction="ingress"),
    ):
        meddle()
        assert stack.check() == {"group": "drifted"}
        stack.heal()
        assert set(live(stack, cloud)) == {"ingress IPv4 22", *OPEN}


def test_a_group_that_lists_no_rules_leaves_them_to_others(stack, cloud):
    stack.apply(group())
    cloud.create("security_group_rule", security_group_id=stack.ids()["group"], direction="ingress")
    assert stack.check() == {}

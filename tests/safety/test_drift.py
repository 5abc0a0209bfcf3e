"""A check shows what is wanted and what is found, and a heal mends it in place."""

import pytest

from tests.support import actions, hot, param, port, ref, res, server, volume

SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


def drift(stack):
    return {(it.path, each.property): each for it in stack.stoker.check(stack.name) for each in it.drift}


@pytest.mark.lab
def test_rules_names_and_groups_are_shown_and_mended(stack, cloud):
    resources = {
        "sg": res("OS::Neutron::SecurityGroup", name=stack.name, rules=[SSH]),
        "more": res("OS::Neutron::SecurityGroupRule", security_group=ref("sg"), protocol="icmp"),
        "web": server(name="web", security_groups=[ref("sg")]),
    }
    stack.apply(hot(resources))
    ids = stack.ids()
    assert drift(stack) == {}
    cloud.create("security_group_rule", security_group_id=ids["sg"], direction="ingress", protocol="udp")
    cloud.update("server", ids["web"], name="other")
    cloud.update("port", cloud.list("port", device_id=ids["web"])[0]["id"], security_groups=[])

    found = drift(stack)

    assert found.keys() == {("sg", "rules"), ("web", "name"), ("web", "security_groups")}
    assert (found["web", "name"].wanted, found["web", "name"].found) == ("web", "other")
    assert found["web", "security_groups"].found == []
    assert {it.get("protocol") for it in found["sg", "rules"].found} == {"tcp", "udp"}
    assert actions(stack.heal()) == {"sg": "update", "web": "update"}
    assert (stack.check(), stack.ids()) == ({}, ids)


def test_a_server_that_was_rebuilt_by_hand_is_rebuilt_again_and_the_plan_says_so(stack, cloud):
    stack.apply(hot({"web": server()}))
    web, image = stack.ids()["web"], cloud.id_of("image", "heat_cirros_image")
    cloud.request("compute", "POST", f"/servers/{web}/action", {"rebuild": {"imageRef": image}})
    cloud.until(lambda: cloud.get("server", web)["status"] == "ACTIVE")

    [found] = drift(stack).values()
    [change] = stack.heal().changes

    assert (found.wanted, found.found) == ("cirros", image)
    assert (change.action, change.disruption, stack.check()) == ("update", "data-loss", {})


def test_the_settings_of_a_servers_own_port_are_mended(stack, cloud):
    pairs = {"allowed_address_pairs": [{"ip_address": "10.0.0.9"}]}
    stack.apply(hot({"web": server(networks=[{"network": "private", "port_extra_properties": pairs}])}))
    cloud.update("port", cloud.list("port", device_id=stack.ids()["web"])[0]["id"], allowed_address_pairs=[])

    assert drift(stack).keys() == {("web", "networks")}
    assert (actions(stack.heal()), stack.check()) == ({"web": "update"}, {})


def test_what_cannot_be_mended_is_told_and_left_until_the_template_has_it(stack, cloud):
    stack.apply(hot({"disk": volume()}))
    disk = stack.ids()["disk"]
    cloud.request("block-storage", "POST", f"/volumes/{disk}/action", {"os-extend": {"new_size": 3}})
    cloud.until(lambda: cloud.get("volume", disk)["size"] == 3)

    [found] = drift(stack).values()
    plan = stack.heal()

    assert (found.wanted, found.found, found.mendable) == (1, 3, False)
    assert actions(plan) == {}
    assert "cannot be mended in place" in plan.warnings[0].message
    stack.apply(hot({"disk": volume(size=3)}))
    assert stack.check() == {}


@pytest.mark.admin
def test_a_fixed_property_that_was_changed_is_found(stack, cloud):
    stack.apply(hot({"nic": port(mac_address="fa:16:3e:00:00:01")}))
    cloud.update("port", stack.ids()["nic"], mac_address="fa:16:3e:00:00:02")

    assert [(it.found, it.mendable) for it in drift(stack).values()] == [("fa:16:3e:00:00:02", False)]


def test_a_secret_is_masked_on_both_sides(stack, cloud):
    stack.apply(
        hot({"nic": port(name=param("p"))}, parameters={"p": {"type": "string", "hidden": True, "default": "hush"}})
    )
    cloud.update("port", stack.ids()["nic"], name="hush2")

    assert "hush" not in repr(stack.stoker.check(stack.name))
    assert drift(stack).keys() == {("nic", "name")}

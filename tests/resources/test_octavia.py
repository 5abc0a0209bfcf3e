"""Load balancers: turns, replacement and healing. The conformance suite has each type alone."""

from contextlib import closing

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Sandbox
from tests.support import Stack, actions, attr, change, group, hot, moved, outputs, param, port, ref, res

PARTS = {"door", "pool", "probe", "members/0", "members/1", "members/2", "policy", "rule"}


@pytest.fixture
def sandbox(clock, is_admin, request):
    with closing(Sandbox(now=clock.now, admin=is_admin, durations=getattr(request, "param", None))) as cloud:
        yield cloud


def lb(kind, **properties):
    return res(f"OS::Octavia::{kind}", **properties)


def member(pool, address="10.0.0.1%index%", **more):
    return lb("PoolMember", pool=pool, address=address, protocol_port=80, **more)


def service(**changes):
    """A balancer with one of each part, on a network of its own and behind a floating IP."""
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.7.0.0/24"),
        "lb": lb("LoadBalancer", name="front", vip_subnet=ref("subnet")),
        "ip": res("OS::Neutron::FloatingIP", floating_network="public", port_id=attr("lb", "vip_port_id")),
        "uplink": res("OS::Neutron::RouterInterface", router="router1", subnet=ref("subnet")),
        "door": lb("Listener", name="door", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=80),
        "pool": lb("Pool", name="web", listener=ref("door"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
        "probe": lb("HealthMonitor", pool=ref("pool"), type="TCP", delay=5, timeout=5, max_retries=2),
        "members": {**group(3, member(ref("pool"))), "update_policy": {"rolling_update": {"max_batch_size": 2}}},
        "policy": lb("L7Policy", name="deny", listener=ref("door"), action="REJECT"),
        "rule": lb("L7Rule", l7policy=ref("policy"), type="PATH", compare_type="STARTS_WITH", value="/admin"),
    }
    for name, properties in changes.items():
        resources[name]["properties"] |= properties
    return hot(resources, outputs=outputs(vip=attr("lb", "vip_address"), members=attr("pool", "members")))


def shown(sandbox, kind):
    [it] = sandbox.objects(kind)
    return it.document


def leaves(plan):
    return {path: action for path, action in actions(plan).items() if not change(plan, path).holder}


def assert_serving(stack, sandbox):
    balancer, pool = shown(sandbox, "loadbalancer"), shown(sandbox, "lb_pool")
    assert shown(sandbox, "floatingip")["port_id"] == balancer["vip_port_id"]
    assert shown(sandbox, "lb_listener")["default_pool_id"] == pool["id"]
    assert stack.outputs()["vip"] == balancer["vip_address"]
    assert len(stack.outputs()["members"]) == len(pool["members"]) == 3
    assert pool["healthmonitor_id"] == stack.ids()["probe"]
    assert (stack.check(), actions(stack.plan())) == ({}, {})


def test_the_steps_under_one_balancer_take_turns(stack, sandbox):
    stack.apply(service())
    assert_serving(stack, sandbox)

    stack.destroy()

    assert [call for call in sandbox.calls if call.service == "load-balancer" and call.status == 409] == []


@pytest.mark.parametrize("sandbox", [{"PENDING_UPDATE": 120}], indirect=True)
def test_another_stack_waits_for_as_long_as_the_balancer_is_busy(stack, stoker, sandbox, cloud, clock, tmp_path):
    stack.apply(service())
    other, address = Stack(stoker, tmp_path / "other"), f"/lbaas/loadbalancers/{stack.ids()['lb']}"
    guests = {"members": group(2, member("web", "10.0.1.1%index%"))}
    guests["rule"] = lb("L7Rule", l7policy="deny", type="PATH", compare_type="CONTAINS", value="x")

    for step in (lambda: other.apply(hot(guests)), other.destroy):
        began, seen = clock.now(), len(sandbox.calls)
        assert cloud.request("load-balancer", "PUT", address, {"loadbalancer": {"tags": ["busy"]}})[0] == 200
        step()

        assert clock.now() - began > 120
        assert [call.status for call in sandbox.calls[seen:]].count(409) == 1


def test_a_replaced_pool_steps_aside_with_its_members_and_comes_back_on_failure(stack, sandbox):
    stack.apply(service())
    before, proxied = stack.ids(), service(pool={"protocol": "PROXY"})

    for rollback, path in ((False, "/lbaas/pools"), (True, "/lbaas/healthmonitors")):
        sandbox.inject(Fault(method="POST", path=path, ends_in_error=True))
        with pytest.raises(OperationFailed, match="went to status ERROR"):
            stack.apply(proxied, rollback=rollback)
        assert shown(sandbox, "lb_listener")["default_pool_id"] == before["pool"]
        assert set(before.values()) - {before["members"], before["uplink"]} <= {it.id for it in sandbox.objects()}
        stack.apply(service())

    assert change(stack.apply(proxied), "pool").order == "new first"
    assert moved(before, stack.ids()) == PARTS - {"door", "policy", "rule"}
    assert_serving(stack, sandbox)


def test_a_listener_is_deleted_first_only_if_its_successor_needs_its_port(stack, sandbox):
    stack.apply(service())

    for listener, order in (
        ({"protocol_port": 81}, "new first"),
        ({"protocol_port": 81, "protocol": "TCP"}, "delete first"),
    ):
        plan = stack.apply(service(door=listener))

        assert leaves(plan) == dict.fromkeys(PARTS, "replace")
        assert (change(plan, "door").order, change(plan, "door").disruption) == (order, "restart")
        assert_serving(stack, sandbox)


def test_a_fixed_address_passes_from_a_port_to_a_balancer_and_to_its_successor(stack, sandbox):
    parked = service()
    parked["resources"]["parked"] = port(network=ref("net"), fixed_ips=[{"ip_address": "10.7.0.99"}])
    stack.apply(parked)
    assert actions(stack.plan(service(lb={"vip_address": stack.outputs()["vip"]}))) == {"parked": "delete"}
    address = stack.ids()["ip"]

    stack.apply(service(lb={"vip_address": "10.7.0.99"}))
    plan = stack.heal("lb")

    assert change(plan, "lb").order == "delete first"
    assert (stack.outputs()["vip"], stack.ids()["ip"]) == ("10.7.0.99", address)
    assert_serving(stack, sandbox)


@pytest.mark.parametrize("fixed", [{}, {"vip_address": "10.7.0.99"}], ids=["any address", "fixed address"])
@pytest.mark.parametrize("harm", ["delete", "fail"])
def test_a_balancer_that_is_lost_or_broken_is_made_again_with_its_parts(stack, sandbox, harm, fixed):
    stack.apply(service(lb=fixed))
    before = stack.ids()
    getattr(sandbox, harm)(before["lb"])

    lost = {**dict.fromkeys({"lb", *PARTS}, "missing"), "ip": "drifted"}
    assert stack.check() == ({"lb": "broken"} if harm == "fail" else lost)
    stack.heal()

    assert moved(before, stack.ids()) == {"lb", *PARTS}
    assert_serving(stack, sandbox)


def test_each_part_is_healed_with_only_what_lies_under_it(stack, sandbox, cloud):
    stack.apply(service())
    in_pool = PARTS - {"door", "policy", "rule"}

    for harm, path, expected in [
        (sandbox.fail, "members/1", {"members/1"}),
        (sandbox.fail, "probe", {"probe"}),
        (sandbox.fail, "pool", in_pool),
        (sandbox.delete, "pool", in_pool),
        (sandbox.fail, "policy", {"policy", "rule"}),
        (sandbox.delete, "door", PARTS),
    ]:
        before = stack.ids()
        harm(before[path])
        stack.heal()
        assert moved(before, stack.ids()) == expected

    cloud.request(
        "load-balancer", "PUT", f"/lbaas/listeners/{stack.ids()['door']}", {"listener": {"default_pool_id": None}}
    )
    assert actions(stack.heal()) == {"pool": "update"}
    assert_serving(stack, sandbox)


def test_a_broken_balancer_takes_no_change_but_can_be_destroyed(stack, sandbox):
    stack.apply(service())
    sandbox.fail("front")

    for template in (service(pool={"name": "new"}), service(members={"count": 2})):
        with pytest.raises(OperationFailed, match="is in status ERROR, and takes no change"):
            stack.apply(template)

    stack.destroy()
    assert sandbox.objects("loadbalancer") == []


def test_a_balancer_does_not_take_another_stacks_listener_with_it(stack, stoker, sandbox, tmp_path):
    stack.apply(hot({"lb": lb("LoadBalancer", name="front", vip_subnet="private-subnet")}))
    other = Stack(stoker, tmp_path / "other")
    other.apply(hot({it: lb("Listener", loadbalancer="front", protocol=it, protocol_port=53) for it in ("TCP", "UDP")}))

    with pytest.raises(OperationFailed, match="still has listeners"):
        stack.destroy()

    assert other.check() == {}
    other.destroy()


def test_policies_end_in_the_order_of_their_positions(stack, sandbox):
    template = service(policy={"position": 1})
    for position in (30, 4, 17, 2):
        template["resources"][f"p{position}"] = lb(
            "L7Policy", name=str(position), listener=ref("door"), action="REJECT", position=position
        )

    stack.apply(template)

    order = sorted(sandbox.objects("lb_l7policy"), key=lambda it: it.document["position"])
    assert ([it.name for it in order], stack.check()) == (["deny", "2", "4", "17", "30"], {})


@pytest.mark.admin
def test_a_spent_quota_suggests_deleting_first(stack):
    template = hot(
        {
            "quota": lb("Quota", project=param("OS::project_id"), loadbalancer=1),
            "lb": {**lb("LoadBalancer", vip_subnet="private-subnet"), "depends_on": "quota"},
        }
    )
    stack.apply(template)

    with pytest.raises(OperationFailed, match="Quota has been met") as failed:
        stack.heal("lb")

    assert "--delete-first lb" in failed.value.failures[0].hint


@pytest.mark.admin
def test_the_custom_constraints_accept_what_exists_and_refuse_what_does_not(stack, stoker):
    template = service()
    template["resources"] |= {
        "a": lb("FlavorProfile", name="fp", provider_name="amphora", flavor_data="{}"),
        "b": lb("Flavor", name="large", flavor_profile="fp"),
        "c": lb("AvailabilityZoneProfile", name="zp", provider_name="amphora", availability_zone_data="{}"),
        "d": lb("AvailabilityZone", name="east & west", availability_zone_profile="zp"),
    }
    stack.apply(template)
    names = {"loadbalancer": "front", "listener": "door", "pool": stack.ids()["pool"], "l7policy": "deny"}
    names |= {
        "flavorprofile": "fp",
        "flavor": "large",
        "availabilityzoneprofile": "zp",
        "availabilityzone": "east & west",
    }
    declared = {it: {"type": "string", "constraints": [{"custom_constraint": f"octavia.{it}"}]} for it in names}

    assert stoker.validate(stack.source(hot({}, parameters=declared), parameters=names)) == ()
    with pytest.raises(InputError) as refused:
        stoker.validate(stack.source(hot({}, parameters=declared), parameters=dict.fromkeys(names, "none")))

    assert [it.message.endswith("has the name or id 'none'") for it in refused.value.problems] == [True] * len(names)


def test_properties_that_contradict_each_other_are_refused(stack):
    template = service(
        door={"protocol": "TERMINATED_HTTPS"},
        pool={"listener": None, "session_persistence": {"type": "APP_COOKIE"}},
        policy={"action": "REDIRECT_TO_POOL", "redirect_url": "https://example.invalid"},
        rule={"type": "HEADER"},
    )

    with pytest.raises(InputError) as refused:
        stack.stoker.validate(stack.source(template), offline=True)

    for words in (
        "needs 'default_tls_container_ref'",
        "either 'listener' or 'loadbalancer'",
        "needs 'cookie_name'",
        "needs 'redirect_pool'",
        "'redirect_url' goes only with",
        "needs 'key'",
    ):
        assert words in str(refused.value)


def test_any_property_may_be_unknown_in_a_plan(stack):
    stack.apply(service(lb={"vip_address": "10.7.0.99"}))
    template = service(lb={"vip_address": ""}, policy={"position": 1}, pool={"session_persistence": {}})
    for name in ("lb", "door", "pool", "probe", "policy", "rule"):
        resource = template["resources"][name]
        resource["properties"] = dict.fromkeys(resource["properties"], attr("later", "status"))
    template["resources"]["later"] = res("OS::Neutron::Net")

    plan = stack.plan(template)

    assert {(change(plan, it).action, change(plan, it).certain) for it in ("lb", "door", "pool")} == {
        ("replace", False)
    }


@pytest.mark.parametrize(
    "stuck",
    ["/lbaas/pools/*/members/*", "/lbaas/healthmonitors/*", "/lbaas/l7policies/*/rules/*", "/lbaas/listeners/*"],
)
def test_a_part_that_will_not_delete_goes_with_its_parent(stack, sandbox, stuck):
    stack.apply(service())
    sandbox.inject(Fault(method="DELETE", path=stuck, times=None, ends_in_error=True))

    stack.destroy()

    assert sandbox.objects("loadbalancer") == []


def test_a_part_that_will_not_delete_is_not_forgotten_while_its_parent_stays(stack, sandbox):
    stack.apply(template := service())
    del template["resources"]["probe"]
    sandbox.inject(Fault(method="DELETE", path="/lbaas/healthmonitors/*", ends_in_error=True))

    with pytest.raises(OperationFailed, match="was not deleted"):
        stack.apply(template)

    assert actions(stack.apply(template)) == {"probe": "delete"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"probe": {"url_path": "/"}}, "a TCP monitor takes no 'url_path'"),
        ({"probe": {"type": "HTTP", "expected_codes": "2xx"}}, "no status, list or range"),
        ({"probe": {"type": "HTTP", "url_path": "health"}}, "must begin with '/'"),
        ({"probe": {"type": "UDP-CONNECT"}}, "cannot probe a HTTP pool"),
        ({"pool": {"protocol": "TCP"}}, "cannot serve a listener of protocol HTTP"),
        ({"pool": {"session_persistence": {"type": "HTTP_COOKIE", "cookie_name": "a"}}}, "takes no 'cookie_name'"),
        ({"door": {"default_tls_container_ref": "https://keys.invalid/a"}}, "takes no certificate"),
    ],
)
def test_the_plan_refuses_what_octavia_would_after_the_old_part_is_gone(stack, changes, cause):
    stack.apply(service())

    with pytest.raises(InputError, match=cause):
        stack.plan(service(**changes))


def test_a_part_that_was_left_to_a_parent_which_then_stays_makes_way_for_its_successor(stack, sandbox):
    stack.apply(service())
    sandbox.inject(Fault(method="DELETE", path="/lbaas/healthmonitors/*", ends_in_error=True, times=2))
    sandbox.inject(Fault(method="DELETE", path=f"/lbaas/pools/{stack.ids()['pool']}", status=400, times=None))
    with pytest.raises(OperationFailed):
        stack.destroy()
    sandbox.clear_faults()

    stack.apply(service())

    assert_serving(stack, sandbox)


def test_a_monitor_is_held_to_a_pool_of_another_stack_and_ignores_an_empty_setting(stack, stoker, tmp_path):
    template, other = service(), Stack(stoker, tmp_path / "other")
    probe = template["resources"].pop("probe")
    stack.apply(template)

    def probing(**changes):
        return hot({"probe": lb("HealthMonitor", **probe["properties"] | {"pool": stack.ids()["pool"]} | changes)})

    other.apply(probing())
    with pytest.raises(InputError, match="cannot probe a HTTP pool"):
        other.plan(probing(type="UDP-CONNECT"))
    assert actions(other.apply(probing(url_path=""))) == {}
    other.destroy()


def test_a_policy_makes_way_for_the_delete_of_its_pool(stack, sandbox):
    def template(door):
        resources = service(policy={"action": "REDIRECT_TO_POOL", "redirect_pool": ref("second")})["resources"]
        resources[door] = lb("Listener", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=81)
        return hot(resources | {"second": lb("Pool", listener=ref(door), protocol="HTTP", lb_algorithm="ROUND_ROBIN")})

    stack.apply(template("side"))

    stack.apply(template("renamed"))

    assert shown(sandbox, "lb_l7policy")["redirect_pool_id"] == stack.ids()["second"]
    assert len(sandbox.objects("lb_l7rule")) == 1

"""An update that fails while things have let go is seen by a check, and can go on or go back."""

from contextlib import suppress

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.promises.test_obstacles import NIC, site
from tests.support import hot, ref, res, server, volume

USERS = {
    "a port": NIC,
    "a server on the network": server(networks=[{"network": ref("net")}]),
    "a server on the subnet": server(networks=[{"subnet": ref("subnet")}]),
}


def addresses(stack, cloud):
    ports = cloud.list("port", network_id=stack.ids()["net"])
    return [held["subnet_id"] for it in ports for held in it["fixed_ips"]]


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize("user", USERS)
def test_a_write_that_loses_its_answer_leaves_both_ways_open(stack, sandbox, cloud, user, goes_on):
    first, second = (site(cidr, routed=False, user=USERS[user]) for cidr in ("10.64.1.0/24", "10.64.0.0/16"))
    for writes in range(4):
        stack.apply(first)
        sandbox.inject(Fault(method="[PD]*", status=503, lose_reply=True, skip=writes, times=None))
        with suppress(OperationFailed):  # A step may read that its write took effect.
            stack.apply(second)
        sandbox.clear_faults()

        stack.apply(second if goes_on else first)

        assert (stack.check(), addresses(stack, cloud)) == ({}, [stack.ids()["subnet"]])


@pytest.mark.parametrize("user", USERS)
def test_a_check_names_what_is_left_without_an_address(stack, sandbox, user):
    stack.apply(site(routed=False, user=USERS[user]))
    sandbox.inject(Fault(method="POST", path="/subnets", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(site("10.64.0.0/16", routed=False, user=USERS[user]))

    assert stack.check()["user"] == "drifted"


def test_an_unanswered_create_elsewhere_does_not_hide_a_stranger(stack, sandbox, cloud):
    sandbox.inject(Fault(method="POST", path="/volumes", lose_reply=True))
    stack.apply(site(routed=False, disk=volume()))
    stranger = cloud.create("port", network_id=stack.ids()["net"])["id"]

    with pytest.raises(InputError, match=f"the port {stranger} .*is in the way"):
        stack.apply(site("10.64.2.0/24", routed=False, disk=volume()))
    cloud.delete("port", stranger)


def test_an_update_is_refused_if_the_cloud_does_not_say_what_is_in_its_way(stack, sandbox):
    stack.apply(site(routed=False))
    sandbox.inject(Fault(method="GET", path="/ports", status=503, times=None))

    with pytest.raises(InputError, match="subnet: cannot tell what is in its way"):
        stack.apply(hot({"net": res("OS::Neutron::Net")}))
    sandbox.clear_faults()


def test_a_subnet_whose_delete_has_begun_is_not_retained_in_the_way_of_its_successor(stack, sandbox):
    retained = site(routed=False)
    stack.apply(retained)
    sandbox.inject(Fault(method="DELETE", path="/subnets/*", status=503, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"net": res("OS::Neutron::Net")}))
    sandbox.clear_faults()
    retained["resources"]["subnet"]["deletion_policy"] = "Retain"

    stack.apply(retained)

    assert stack.check() == {}
    stack.apply(site(routed=False))

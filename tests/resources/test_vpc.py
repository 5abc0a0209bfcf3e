"""Which router has each subnet of a VPC, and which has a gateway. The conformance suite has the rest."""

import pytest

from stoker import StokerError
from tests.conformance.test_ec2 import ASSOCIATION, ATTACHMENT, LEAST, TABLE, VPC
from tests.support import Stack, actions, attr, hot, ref, res

PRIVATE = res("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.9.1.0/24")
WHOLE = {**VPC, "private": PRIVATE, "table": TABLE, "link": ASSOCIATION, "out": ATTACHMENT}
WHOLE["igw"] = res("AWS::EC2::InternetGateway")
REACHED = {
    "host": res("AWS::EC2::Instance", **LEAST, SubnetId=ref("subnet")),
    "eip": res("AWS::EC2::EIP", Domain="vpc"),
    "bound": res("AWS::EC2::EIPAssociation", AllocationId=attr("eip", "AllocationId"), InstanceId=ref("host")),
}
WIRED = {"default": (["10.9.1.0/24"], False), "table": (["10.9.0.0/24"], True)}


def without(*names):
    return {name: it for name, it in WHOLE.items() if name not in names}


def default_router(ids, cloud):
    return cloud.id_of("router", cloud.get("network", ids["vpc"])["name"])


def wiring(stack, cloud):
    """Each router's ranges, and whether it has a gateway."""
    ids = stack.ids()
    routers = {"default": default_router(ids, cloud), **{it: ids[it] for it in ids if it.startswith("table")}}

    def ranges(router):
        ports = cloud.list("port", device_id=router, network_id=ids["vpc"])
        return sorted(cloud.get("subnet", it["fixed_ips"][0]["subnet_id"])["cidr"] for it in ports)

    return {name: (ranges(it), bool(cloud.get("router", it)["external_gateway_info"])) for name, it in routers.items()}


def unplug(cloud, router, subnet):
    status, _ = cloud.request("network", "PUT", f"/routers/{router}/remove_router_interface", {"subnet_id": subnet})
    assert status == 200


@pytest.mark.lab
def test_a_subnet_is_on_the_default_router_unless_it_is_associated(stack, cloud):
    stack.apply(hot(WHOLE))
    assert (wiring(stack, cloud), stack.check()) == (WIRED, {})

    assert actions(stack.apply(hot(without("link", "out")))) == {"link": "delete", "out": "delete"}

    assert wiring(stack, cloud) == {"default": (["10.9.0.0/24", "10.9.1.0/24"], False), "table": ([], False)}
    assert stack.check() == {}


@pytest.mark.lab
def test_a_lost_default_router_is_made_again_and_no_id_changes(stack, cloud):
    stack.apply(hot(WHOLE))
    ids = stack.ids()
    unplug(cloud, default_router(ids, cloud), ids["private"])
    cloud.delete("router", default_router(ids, cloud))

    assert actions(stack.heal()) == {"vpc": "update", "private": "update"}
    assert (wiring(stack, cloud), stack.ids(), stack.check()) == (WIRED, ids, {})


def test_a_lost_route_table_comes_back_with_its_subnet_and_its_gateway(stack, cloud):
    stack.apply(hot(WHOLE))
    unplug(cloud, stack.ids()["table"], stack.ids()["subnet"])
    cloud.delete("router", stack.ids()["table"])

    assert actions(stack.heal()) == {"table": "create", "link": "create"}
    assert (wiring(stack, cloud), stack.check()) == (WIRED, {})


def test_a_later_table_gets_the_gateway_and_one_that_loses_it_is_mended_alone(stack, cloud):
    stack.apply(hot(WHOLE))
    stack.apply(hot({**WHOLE, "table2": TABLE}))
    assert wiring(stack, cloud)["table2"] == ([], True)
    cloud.update("router", stack.ids()["table2"], external_gateway_info={})
    writes = len(cloud.writes())

    assert actions(stack.heal()) == {"out": "update"}
    assert (len(cloud.writes()), wiring(stack, cloud)) == (writes + 1, {**WIRED, "table2": ([], True)})


def test_a_gateway_that_was_given_by_hand_is_reported(stack, cloud):
    stack.apply(hot(without("out")))

    cloud.update("router", stack.ids()["table"], external_gateway_info={"network_id": cloud.id_of("network", "public")})

    assert stack.check() == {"table": "drifted"}


@pytest.mark.parametrize("path", ["vpc", "subnet", "table", "link", "out"])
def test_an_eip_still_leads_to_its_instance_after_any_part_is_replaced(stack, cloud, path):
    stack.apply(hot(WHOLE | REACHED))

    stack.heal(path)

    assert (wiring(stack, cloud), stack.check()) == (WIRED, {})


@pytest.mark.lab
def test_an_eip_opens_the_default_router_and_follows_its_subnet_to_a_table_and_back(stack, cloud):
    stack.apply(hot(without("link") | REACHED))
    assert wiring(stack, cloud)["default"] == (["10.9.0.0/24", "10.9.1.0/24"], True)

    stack.apply(hot(WHOLE | REACHED))
    assert (wiring(stack, cloud)["table"], stack.check()) == (WIRED["table"], {})

    stack.apply(hot(without("link") | REACHED))
    assert (wiring(stack, cloud)["table"], stack.check()) == (([], True), {})


def test_a_subnet_with_an_eip_cannot_go_back_to_a_router_without_a_gateway(stack, cloud):
    stack.apply(hot(WHOLE | REACHED))
    writes = cloud.writes()

    with pytest.raises(StokerError, match="in the way, with the floating IP"):
        stack.apply(hot(without("link") | REACHED))

    assert cloud.writes() == writes
    stack.apply(hot(without("link") | {"host": REACHED["host"]}))


def test_a_subnet_of_another_stack_joins_the_default_router_and_keeps_the_vpc(stack, cloud, tmp_path):
    stack.apply(hot({"vpc": VPC["vpc"]}))
    other = Stack(stack.stoker, tmp_path / "other")

    other.apply(hot({"subnet": res("AWS::EC2::Subnet", VpcId=stack.ids()["vpc"], CidrBlock="10.9.2.0/24")}))

    assert wiring(stack, cloud) == {"default": (["10.9.2.0/24"], False)}
    with pytest.raises(StokerError, match="router interface"):
        stack.apply(hot({}))
    assert stack.check() == {}
    other.destroy()

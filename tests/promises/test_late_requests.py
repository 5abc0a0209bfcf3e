"""A create that lands after it was asked for again makes a twin, which may take what the wanted object needs."""

import pytest

from stoker import OperationFailed, Stoker
from stoker.sandbox import Fault, Sandbox
from tests.support import Stack, actions, hot, port, ref, res, server, volume


@pytest.fixture(params=[0, 20], ids=["instant", "slow"])
def sandbox(request, clock):
    """A server takes its ports only when it is built, so on a slow cloud both requests are accepted."""
    cloud = Sandbox(now=clock.now, durations={"BUILD": request.param})
    yield cloud
    cloud.close()


def booted_from(disk):
    return server(image=None, block_device_mapping_v2=[{"volume_id": disk, "delete_on_termination": True}])


RIVALRIES = {
    "a port": ("/servers", {"nic": port(), "it": server(networks=[{"port": ref("nic")}])}),
    "a port of its own": ("/servers", {"it": server(networks=[{"subnet": "private-subnet"}])}),
    "an address": ("/servers", {"it": server(networks=[{"network": "private", "fixed_ip": "10.0.0.40"}])}),
    "a boot volume": ("/servers", {"disk": volume(image="cirros"), "it": booted_from(ref("disk"))}),
    "the address of a port": ("/ports", {"it": port(fixed_ips=[{"ip_address": "10.0.0.40"}])}),
    "the address of a server's port": (
        "/ports",
        {"it": server(networks=[{"subnet": "private-subnet", "fixed_ip": "10.0.0.40"}])},
    ),
    "a range of addresses": (
        "/subnets",
        {"net": res("OS::Neutron::Net"), "it": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")},
    ),
}


@pytest.mark.parametrize("delay", range(5))
@pytest.mark.parametrize("rivalry", RIVALRIES)
def test_the_apply_completes_whichever_of_the_two_comes_first(stack, sandbox, rivalry, delay):
    path, resources = RIVALRIES[rivalry]
    sandbox.inject(Fault(method="POST", path=path, lands_after=delay))

    stack.apply(hot(resources))

    assert stack.check() == {}
    assert actions(stack.apply()) == {}
    assert {it.id for it in sandbox.objects() if it.kind == "server"} <= set(stack.ids().values())


@pytest.mark.parametrize("delay", range(5))
def test_the_apply_completes_though_the_twin_takes_the_last_of_a_quota(stack, sandbox, delay):
    sandbox.set_quota("volume", 1)
    sandbox.inject(Fault(method="POST", path="/volumes", lands_after=delay))

    stack.apply(hot({"it": volume()}))

    assert [it.id for it in sandbox.objects() if it.kind == "volume"] == [stack.ids()["it"]]


def test_a_create_that_makes_a_twin_each_time_is_given_up_with_its_own_reason(stack, sandbox):
    for _ in range(10):
        sandbox.inject(Fault(method="POST", path="/volumes", lands_after=2))
        sandbox.inject(Fault(method="POST", path="/volumes", ends_in_error=True))

    with pytest.raises(OperationFailed, match="error"):
        stack.apply(hot({"it": volume()}))

    assert stack.events().count(("it", "CREATE_FAILED")) == 3


def test_a_twin_that_cannot_be_deleted_holds_up_no_other_resource(stack, sandbox):
    before = {it.id for it in sandbox.objects()}
    sandbox.inject(Fault(method="POST", path="/ports", lands_after=2))
    sandbox.inject(Fault(method="DELETE", path="/ports/*", status=403, times=None))

    with pytest.raises(OperationFailed):
        stack.apply(hot({"nic": port(), "it": server(networks=[{"port": ref("nic")}])}))
    sandbox.clear_faults()

    assert actions(stack.apply()) == {}
    assert {it.id for it in sandbox.objects()} - before == set(stack.ids().values())


class TestAWriteThatLandsWhileItIsTriedAgain:
    """The second request meets an object that is busy with the first, and is refused."""

    @pytest.fixture
    def sandbox(self, clock):
        cloud = Sandbox(now=clock.now, durations={"deleting": 20, "extending": 20})
        yield cloud
        cloud.close()

    @pytest.mark.parametrize("delay", range(4))
    def test_a_delete(self, stack, sandbox, cloud, delay):
        stack.apply(hot({"it": volume()}))
        sandbox.inject(Fault(method="DELETE", path="/volumes/*", lands_after=delay))

        stack.destroy()

        assert cloud.list("volume") == []

    @pytest.mark.parametrize("delay", range(4))
    def test_an_update(self, stack, sandbox, cloud, delay):
        stack.apply(hot({"it": volume(size=1)}))
        sandbox.inject(Fault(method="POST", path="/volumes/*/action", lands_after=delay))

        stack.apply(hot({"it": volume(size=2)}))

        assert cloud.get("volume", stack.ids()["it"])["size"] == 2


def test_a_twin_that_is_only_soft_deleted_is_not_lost_from_sight(clock, tmp_path):
    sandbox = Sandbox(now=clock.now, soft_delete=True)
    sandbox.inject(Fault(method="POST", path="/servers", lands_after=3))
    sandbox.inject(Fault(method="POST", path="/servers/*/action", status=403, times=None))
    with Stoker(sandbox, tmp_path / "soft.db", clock=clock) as stoker:
        stack = Stack(stoker, tmp_path)
        with pytest.raises(OperationFailed):
            stack.apply(hot({"it": server()}))
        sandbox.clear_faults()

        stack.apply()

        assert [it.id for it in sandbox.objects("server")] == [stack.ids()["it"]]

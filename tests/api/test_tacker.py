"""Tacker's life cycle of a VNF, in both of its layouts."""

import pytest

from stoker.sandbox import Fault
from tests.api.driver import Stack
from tests.api.tacker import OperationFailed, Vnf
from tests.support import hot, moved, param, port, ref, res, server, volume

FILES = {
    "unit.yaml": hot(
        {
            "disk": volume(image=param("image-disk")),
            "link": port(network=param("net")),
            "node": server(
                image=None,
                flavor=param("flavor"),
                availability_zone=param("zone"),
                block_device_mapping_v2=[{"volume_id": ref("disk")}],
                networks=[{"port": ref("link")}],
                scheduler_hints={"group": param("apart")},
            ),
        },
        parameters={name: {"type": "string"} for name in ("flavor", "image-disk", "zone", "net", "apart")},
    )
}
GRANTED = {"computeFlavourId": "m1.tiny", "vcImageId": "cirros", "locationConstraints": "nova"}
HOSTS = 3


def granted(name, key):
    return param(["nfv", "VDU", name, key])


def unit_of(name):
    given = {"flavor": "computeFlavourId", "image-disk": "vcImageId", "zone": "locationConstraints"}
    properties = {prop: granted(name, key) for prop, key in given.items()}
    return res("unit.yaml", **properties, net=ref("net"), apart=ref("apart"))


def top(units):
    shared = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="192.168.77.0/24"),
        "apart": res("OS::Nova::ServerGroup", policies=["anti-affinity"]),
    }
    return hot(shared | units, parameters={"nfv": {"type": "json"}})


class Grouped(Vnf):
    """The units are the members of a scaling group."""

    def start(self, size):
        sizes = {"min_size": 1, "max_size": 9, "desired_capacity": granted("node", "desired_capacity")}
        template = top({"nodes": res("OS::Heat::AutoScalingGroup", **sizes, resource=unit_of("node"))})
        self.instantiate(template, FILES, {"VDU": {"node": {**GRANTED, "desired_capacity": size}}})

    def scale_out(self):
        self._resize(len(self.units()) + 1)

    def scale_in(self, unit):
        size = len(self.units())
        self.mark(unit.group_stack, unit.holder)
        self._resize(size - 1)

    def flavor_and_image(self, unit):
        properties = self.template(unit.group_stack)["resources"][unit.holder]["properties"]
        return properties["flavor"], properties["image-disk"]

    def _resize(self, size):
        self.update({"VDU": {"node": {"desired_capacity": size}}})


class Standard(Vnf):
    """Each unit is a resource of the root, with a number in its name."""

    def start(self, size, **grant):
        names = [f"node-{index}" for index in range(size)]
        template = top({name: unit_of(name) for name in names})
        self.instantiate(template, FILES, {"VDU": dict.fromkeys(names, GRANTED | grant)})

    def scale_out(self):
        name = f"node-{len(self.units())}"
        self.update({"VDU": {name: GRANTED}}, top({name: unit_of(name)}))

    def scale_in(self, unit):
        self.update(template={"resources": {unit.holder: None}})

    def flavor_and_image(self, unit):
        grant = self.nfv()["VDU"][unit.holder]
        return grant["computeFlavourId"], grant["vcImageId"]


both_layouts = pytest.mark.parametrize("layout", [Grouped, Standard])
with_and_without_rollback = pytest.mark.parametrize("rollback", [False, True])


@pytest.fixture
def vnf(layout, http, cloud):
    vnf = layout(http)
    yield vnf
    vnf.terminate()
    assert cloud.leftovers() == []


def keys_of(unit):
    """The unit's among `Vnf.ids`."""
    return {("nodes" if unit.group_stack else None, unit.holder)} | {
        (unit.holder, name) for name in FILES["unit.yaml"]["resources"]
    }


def again(vnf, unit):
    return next(it for it in vnf.units() if it.holder == unit.holder)


def assert_wired(cloud, unit):
    assert cloud.get("server", unit.server)["status"] == "ACTIVE"
    assert cloud.get("port", unit.ports["link"])["device_id"] == unit.server
    assert [it["server_id"] for it in cloud.get("volume", unit.volumes["disk"])["attachments"]] == [unit.server]


def fail_the_next_server(sandbox):
    sandbox.inject(Fault(method="POST", path="/servers", ends_in_error=True))


def take_a_host(cloud, group):
    """Returns the id of the server that does."""
    wanted = {"name": "other", "flavorRef": "1", "imageRef": cloud.id_of("image", "cirros"), "networks": "none"}
    body = {"server": wanted, "os:scheduler_hints": {"group": group}}
    return cloud.request("compute", "POST", "/servers", body, "2.79")[1]["server"]["id"]


@pytest.mark.lab
@both_layouts
def test_an_instance_is_read_back_whole_and_terminate_leaves_nothing(vnf, layout, cloud):
    vnf.start(2)

    units = vnf.units()
    assert len({it.server for it in units}) == len({it.stack for it in units}) == 2
    for unit in units:
        assert_wired(cloud, unit)
        assert (unit.name, bool(unit.group_stack)) == ("node", layout is Grouped)
        assert vnf.flavor_and_image(unit) == ("m1.tiny", "cirros")
        assert vnf.resource(unit.stack, "link")["attributes"]["fixed_ips"][0]["ip_address"].startswith("192.168.77.")
    (net,) = [it["physical_resource_id"] for it in vnf.resources() if it["resource_type"] == "OS::Neutron::Net"]
    assert cloud.get("port", units[0].ports["link"])["network_id"] == net

    vnf.terminate()
    assert vnf.show(vnf.address)["stack_status"] == "DELETE_COMPLETE"
    assert [cloud.get("network", net), *(cloud.get("server", it.server) for it in units)] == [None] * 3


@pytest.mark.lab
@both_layouts
def test_scaling_adds_a_unit_and_removes_the_chosen_one_and_nothing_else_moves(vnf, cloud, clock):
    vnf.start(2)
    before, old = vnf.ids(), vnf.units()
    clock.skip(1)

    vnf.scale_out()
    (added,) = [it for it in vnf.units() if it not in old]
    assert moved(before, vnf.ids()) == keys_of(added)
    assert added.created > max(it.created for it in old)

    # Left to itself, a group would drop an older one.
    vnf.scale_in(added)
    assert vnf.ids() == before
    assert cloud.get("server", added.server) is None


@pytest.mark.lab
@both_layouts
def test_a_heal_replaces_one_server_and_its_volume_only_if_asked(vnf, cloud):
    vnf.start(2)
    unit = vnf.units()[0]

    for volumes, replaced in [(False, ["node"]), (True, ["node", "disk"])]:
        before = vnf.ids()
        vnf.heal(unit, volumes=volumes)
        assert moved(before, vnf.ids()) == {(unit.holder, name) for name in replaced}
        assert cloud.get("server", unit.server) is None
        assert (cloud.get("volume", unit.volumes["disk"]) is None) is volumes
        assert_wired(cloud, unit := again(vnf, unit))


@pytest.mark.lab
@both_layouts
def test_heal_all_makes_the_stack_again_from_what_the_server_gives_back(vnf, cloud):
    vnf.start(1)
    vnf.scale_out()
    before, nfv, first = vnf.ids(), vnf.nfv(), vnf.id

    vnf.heal_all()

    assert (vnf.nfv(), len(vnf.ids())) == (nfv, len(before))
    assert {first, *before.values()}.isdisjoint({vnf.id, *vnf.ids().values()})
    for unit in vnf.units():
        assert_wired(cloud, unit)


@pytest.mark.lab
@pytest.mark.parametrize("layout", [Grouped])
def test_a_new_package_reaches_one_member_at_a_time_through_the_groups_own_template(vnf, cloud):
    def flavors():
        return [cloud.get("server", it.server)["flavor"]["original_name"] for it in units]

    vnf.start(2)
    before, units = vnf.ids(), vnf.units()
    stack = units[0].group_stack
    template = vnf.template(stack)
    template["resources"][units[0].holder]["properties"]["flavor"] = "m1.small"

    vnf.patch(stack, {"stack_id": stack, "template": template})
    assert flavors() == [vnf.flavor_and_image(it)[0] for it in units] == ["m1.small", "m1.tiny"]

    vnf.update({"VDU": {"node": {"computeFlavourId": "m1.small"}}})
    assert (flavors(), vnf.ids()) == (["m1.small"] * 2, before)


# Failures


@with_and_without_rollback
@pytest.mark.parametrize("layout", [Standard])
@pytest.mark.parametrize("size", [HOSTS + 1, HOSTS + 2])
def test_an_instantiate_that_finds_no_host_names_one_unit_however_many_fail(vnf, size, rollback):
    vnf.rollback = rollback
    with pytest.raises(OperationFailed, match="No valid host") as failed:
        vnf.start(size)
    assert failed.value.unit in [f"node-{index}" for index in range(size)]


@with_and_without_rollback
@pytest.mark.parametrize("layout", [Standard])
def test_a_failed_instantiate_is_retried_in_another_zone_by_the_stacks_name(vnf, sandbox, cloud, rollback):
    vnf.rollback = rollback
    fail_the_next_server(sandbox)
    with pytest.raises(OperationFailed):
        vnf.start(2, locationConstraints="")

    vnf.start(2, locationConstraints="nova")
    assert len(vnf.units()) == len(cloud.list("server")) == len(cloud.list("volume")) == 2


@pytest.mark.lab
@with_and_without_rollback
@pytest.mark.parametrize("layout", [Standard])
def test_a_scale_out_that_finds_no_host_names_the_new_unit(vnf, rollback):
    vnf.rollback = rollback
    vnf.start(1)
    for _ in range(HOSTS - 1):  # In turn, or Nova may choose one host twice.
        vnf.scale_out()
    before = vnf.ids()

    with pytest.raises(OperationFailed, match="No valid host") as failed:
        vnf.scale_out()

    assert failed.value.unit == f"node-{HOSTS}"
    assert moved(before, vnf.ids()).isdisjoint(before)
    assert (vnf.ids() == before) is rollback


@with_and_without_rollback
@pytest.mark.parametrize("layout", [Standard])
def test_a_heal_that_finds_no_host_names_the_unit_and_is_retried(vnf, cloud, rollback):
    vnf.rollback = rollback
    vnf.start(HOSTS)
    before, unit = vnf.ids(), vnf.units()[0]
    cloud.delete("server", unit.server)
    other = take_a_host(cloud, before[None, "apart"])
    with pytest.raises(OperationFailed, match="No valid host") as failed:
        vnf.heal(unit)
    assert failed.value.unit == unit.holder

    cloud.delete("server", other)
    vnf.update({"VDU": {unit.holder: {"locationConstraints": ""}}})
    assert moved(before, vnf.ids()) == {(unit.holder, "node")}
    assert_wired(cloud, again(vnf, unit))


@both_layouts
def test_a_failed_scale_out_is_undone_by_removing_what_it_added(vnf, sandbox):
    vnf.start(2)
    before, old = vnf.ids(), vnf.units()
    fail_the_next_server(sandbox)
    with pytest.raises(OperationFailed):
        vnf.scale_out()

    (added,) = [it for it in vnf.units() if it not in old]
    vnf.scale_in(added)
    assert vnf.ids() == before


# The v1 driver, which uses python-heatclient and bare ids


@pytest.mark.lab
@both_layouts
def test_v1_finds_children_by_their_owner_and_heals_a_server_in_one(vnf, heat):
    def tree(stack_id):
        yield stack_id
        for child in heat.stacks.list(filters={"owner_id": stack_id, "show_nested": True}):
            assert child.parent == stack_id
            yield from tree(child.id)

    vnf.start(2)
    before, unit = vnf.ids(), vnf.units()[0]
    assert [it.id for it in heat.stacks.list(filters={"name": vnf.name})] == [vnf.id]

    homes = {it.physical_resource_id: stack_id for stack_id in tree(vnf.id) for it in heat.resources.list(stack_id)}
    assert homes.keys() == set(before.values())

    heat.resources.mark_unhealthy(homes[unit.server], unit.name, True, "Healing")
    assert heat.stacks.get(vnf.id).stack_status == "CREATE_COMPLETE"
    heat.stacks.update(vnf.id, existing=True)
    Stack(heat, vnf.name, vnf.id).wait("UPDATE_COMPLETE")
    assert moved(before, vnf.ids()) == {(unit.holder, "node")}


@pytest.mark.lab
@pytest.mark.parametrize("layout", [Grouped])
def test_v1_takes_the_ids_of_a_group_and_its_members_for_those_of_stacks(vnf, heat):
    vnf.start(2)

    group = heat.resources.get(vnf.id, "nodes").physical_resource_id
    members = [heat.resources.get(group, it.resource_name) for it in heat.resources.list(group)]

    assert all(it.resource_status == "CREATE_COMPLETE" and it.creation_time for it in members)
    servers = {heat.resources.get(it.physical_resource_id, "node").physical_resource_id for it in members}
    assert servers == {it.server for it in vnf.units()}

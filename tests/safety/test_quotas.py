"""An apply that cannot fit is refused before any write."""

import shlex

import pytest

from stoker import InputError, Stoker
from stoker.sandbox import Fault
from tests.support import Stack, actions, group, hot, port, res, server, volume

BOOT = {"image": "cirros", "volume_size": 1, "delete_on_termination": True}


def refusal(stack, cloud, *given, **options):
    writes = cloud.writes()
    with pytest.raises(InputError) as error:
        stack.apply(*given, **options)
    assert cloud.writes() == writes
    return error.value.problems


@pytest.mark.lab
def test_new_copies_count_beside_old_ones_and_delete_first_makes_them_fit(stack, cloud, cloud_name, sandbox, tmp_path):
    def template(network):
        return hot({"nics": group(2, port(network=network))})

    stack.apply(template("private"))
    project = cloud.get("port", stack.ids()["nics/0"])["project_id"]
    used = cloud.request("network", "GET", f"/quotas/{project}/details")[1]["quota"]["port"]["used"]
    with Stoker(f"{cloud_name}-admin" if cloud_name != "sandbox" else sandbox, tmp_path / "admin.db") as admin:
        limit = Stack(admin, tmp_path / "limit")
        if cloud_name == "sandbox":
            sandbox.set_quota("port", used + 1)
        else:
            limit.apply(hot({"it": res("OS::Neutron::Quota", project=project, port=used + 1)}))
        try:
            [problem] = refusal(stack, cloud, template("heat-net"))
            numbers = f"it needs 2 more at its peak, and {used} of {used + 1} are in use"
            assert problem.message == f"the apply exceeds Neutron's quota of port: {numbers}"
            assert problem in stack.plan(template("heat-net")).warnings
            stack.apply(template("heat-net"), delete_first=["nics"])
        finally:
            if cloud_name != "sandbox":
                limit.destroy()


@pytest.mark.parametrize(
    ("quota", "limit", "resource", "named"),
    [
        ("server", 1, server(), "Nova's quota of instances: it needs 2"),
        ("cores", 1, server(), "Nova's quota of cores: it needs 2"),
        ("ram", 600, server(), "Nova's quota of ram: it needs 1,024"),
        ("server_group", 1, res("OS::Nova::ServerGroup"), "quota of server_groups"),
        ("gigabytes", 5, volume(size=3), "Cinder's quota of gigabytes: it needs 6"),
        ("volume", 1, server(image=None, block_device_mapping_v2=[BOOT]), "volumes"),
        ("floatingip", 1, res("OS::Neutron::FloatingIP", floating_network="public"), "quota of floatingip"),
        ("volume", 1, res("AWS::EC2::Volume", Size=1, AvailabilityZone="nova"), "quota of volumes"),
    ],
)
def test_each_quota_is_counted(stack, stoker, cloud, sandbox, quota, limit, resource, named):
    sandbox.set_quota(quota, limit)

    [problem] = refusal(stack, cloud, hot({"g": group(2, resource)}))

    assert named in problem.message
    assert "delete-first" not in problem.hint
    assert stoker.stacks() == []
    assert "g/0" in actions(stack.apply(hot({"g": group(1, resource)})))


def test_the_advice_works_as_it_is_given(stack, cloud, sandbox):
    stack.apply(hot({"web": server(), "old": server(name="old")}))
    sandbox.set_quota("server", 2)
    template = hot({"web": server(user_data="new"), "new": server(name="new")})

    [problem] = refusal(stack, cloud, template)
    paths = shlex.split(problem.hint.partition("add ")[2])[1::2]

    assert sorted(paths) == ["old", "web"]
    assert actions(stack.apply(template, delete_first=paths)) == {"web": "replace", "old": "delete", "new": "create"}


def test_an_update_in_place_needs_only_what_it_adds(stack, cloud, sandbox):
    stack.apply(hot({"disk": volume(size=3)}))
    sandbox.set_quota("gigabytes", 5)

    assert "it needs 3 more" in refusal(stack, cloud, hot({"disk": volume(size=6)}))[0].message
    assert actions(stack.apply(hot({"disk": volume(size=5)}))) == {"disk": "update"}


def test_a_roll_needs_room_for_one_batch(stack, cloud, sandbox):
    def template(data, batch):
        policy = {"rolling_update": {"max_batch_size": batch}}
        return hot({"g": {**group(4, server(user_data=data)), "update_policy": policy}})

    stack.apply(template("a", 1))
    sandbox.set_quota("server", 5)

    assert "it needs 2 more" in refusal(stack, cloud, template("b", 2))[0].message
    assert list(actions(stack.apply(template("b", 1))).values()).count("replace") == 4


def test_a_lost_object_is_healed_in_a_full_project(stack, sandbox):
    stack.apply(hot({"web": server()}))
    sandbox.set_quota("server", 1)
    sandbox.delete(stack.ids()["web"])

    assert actions(stack.heal()) == {"web": "create"}


def test_a_quota_that_cannot_be_read_is_a_warning(stack, sandbox):
    sandbox.inject(Fault(service="compute", method="GET", path="/limits", status=403))

    [warning] = stack.apply(hot({"web": server()})).warnings

    assert warning.message.startswith("Nova's quota cannot be read")


def test_the_port_that_a_lost_server_left_behind_makes_room(stack, sandbox, cloud):
    stack.apply(hot({"web": server(networks=[{"subnet": "private-subnet"}])}))
    sandbox.set_quota("port", len(cloud.list("port")))
    sandbox.delete(stack.ids()["web"])

    assert actions(stack.heal()) == {"web": "create"}


def test_a_volume_that_outlives_its_server_makes_no_room(stack, sandbox, cloud):
    def template(data):
        disks = [{**BOOT, "delete_on_termination": False}]
        return hot({"web": server(image=None, block_device_mapping_v2=disks, user_data=data)})

    stack.apply(template("a"))
    sandbox.set_quota("volume", 1)

    assert "delete-first" not in refusal(stack, cloud, template("b"))[0].hint
    stack.destroy()
    cloud.delete("volume", cloud.list("volume")[0]["id"])

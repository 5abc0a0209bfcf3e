"""A server's life: what each edit does to it, and what a check sees."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Sandbox
from tests.support import actions, attr, change, dummy, hot, moved, outputs, port, ref, res, server

lab = pytest.mark.lab


def host(**properties):
    return hot({"host": server(**properties)})


def verdict(plan, path="host"):
    found = change(plan, path)
    return str(found.action), str(found.disruption)


def own_tags(found):
    return sorted(tag for tag in found["tags"] if not tag.startswith("stoker-"))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"flavor": "m1.small"}, ("update", "restart")),
        ({}, {"flavor": "m1.small", "flavor_update_policy": "REPLACE"}, ("replace", "data-loss")),
        ({}, {"image": "heat_cirros_image"}, ("update", "data-loss")),
        ({}, {"image": "heat_cirros_image", "image_update_policy": "REPLACE"}, ("replace", "data-loss")),
        ({}, {"user_data": "x"}, ("replace", "data-loss")),
        ({}, {"user_data": "x", "user_data_update_policy": "REBUILD"}, ("update", "data-loss")),
        ({}, {"name": "n", "metadata": {"a": 1}, "tags": ["t"], "admin_pass": "sesame"}, ("update", "none")),
        ({"name": "n", "metadata": {"a": 1}, "tags": ["t"], "admin_pass": "sesame"}, {}, ("update", "none")),
        ({}, {"config_drive": True}, ("replace", "data-loss")),
        ({}, {"security_groups": ["default"]}, ("replace", "data-loss")),
    ],
)
def test_an_edit_does_what_its_rule_says_and_then_nothing(stack, before, after, expected):
    stack.apply(host(**before))
    ids = stack.ids()

    assert verdict(stack.apply(host(**after))) == expected

    assert bool(moved(ids, stack.ids())) == (expected[0] == "replace")
    assert actions(stack.plan(host(**after))) == stack.check() == {}


@pytest.mark.parametrize(
    ("before", "after", "action"),
    [
        ({}, {"key_name": "", "config_drive": False, "tags": [], "availability_zone": ""}, "keep"),
        ({"metadata": {"a": 1}}, {"metadata": {"a": "1"}}, "keep"),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}, "keep"),
        ({"user_data_update_policy": "IGNORE"}, {"user_data_update_policy": "IGNORE", "user_data": "x"}, "keep"),
        ({}, {"user_data_update_policy": "IGNORE", "user_data": "x"}, "update"),
        ({}, {"flavor_update_policy": "REPLACE", "image_update_policy": "REPLACE"}, "update"),
    ],
)
def test_an_edit_that_asks_nothing_new_writes_nothing(stack, cloud, before, after, action):
    stack.apply(host(**before))
    writes = cloud.writes()

    assert verdict(stack.apply(host(**after))) == (action, "none")
    assert cloud.writes() == writes


@lab
def test_one_update_resizes_rebuilds_and_relabels_and_leaves_what_others_set(stack, cloud):
    stack.apply(host(metadata={"old": "x", "map": {"b": [True]}}, tags=["old", "stays"]))
    id_ = stack.ids()["host"]
    cloud.request("compute", "POST", f"/servers/{id_}/metadata", {"metadata": {"theirs": "1"}})
    cloud.request("compute", "PUT", f"/servers/{id_}/tags/theirs", version="2.26")
    assert stack.check() == {}

    edits = {"flavor": "m1.small", "image": "heat_cirros_image", "name": "renamed", "admin_pass": "sesame"}
    edits |= {"user_data": "new", "user_data_update_policy": "REBUILD"}
    stack.apply(host(metadata={"map": {"b": [True]}, "n": 2}, tags=["stays", "new"], **edits))

    found = cloud.get("server", id_)
    assert (found["status"], found["name"], found["flavor"]["original_name"]) == ("ACTIVE", "renamed", "m1.small")
    assert found["image"]["id"] == cloud.id_of("image", "heat_cirros_image")
    assert found["metadata"] == {"map": '{"b": [true]}', "n": "2", "theirs": "1"}
    assert own_tags(found) == ["new", "stays", "theirs"]
    assert len(found["tags"]) == 4


@lab
def test_attributes_are_keyed_by_network_name_and_id_and_hold_no_token(stack, cloud):
    names = ("name", "networks", "addresses", "first_address", "tags", "show", "console_urls", "os_collect_config")
    floating = res("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("nic"))
    resources = {
        "nic": port(),
        "host": server(name="web", tags=["t"], admin_pass="sesame", networks=[{"port": ref("nic")}]),
        "floating": {**floating, "depends_on": "host"},
    }
    stack.apply(hot(resources, outputs=outputs(**{name: attr("host", name) for name in names})))

    told, ids = stack.outputs(), stack.ids()
    nic = cloud.get("port", ids["nic"])
    both = [nic["fixed_ips"][0]["ip_address"], cloud.get("floatingip", ids["floating"])["floating_ip_address"]]
    assert told["networks"] == {"private": both, nic["network_id"]: both}
    assert told["addresses"]["private"] == told["addresses"][nic["network_id"]]
    assert [(each["addr"], each["port"]) for each in told["addresses"]["private"]] == [
        (both[0], nic["id"]),
        (both[1], None),
    ]
    assert told["addresses"]["private"][0]["subnets"][0]["name"] == "private-subnet"
    assert (told["name"], told["first_address"], told["os_collect_config"]) == ("web", both[0], {})
    assert told["tags"] == told["show"]["tags"] == ["t"]
    assert "novnc" in told["console_urls"]


def test_only_the_readers_of_what_changes_follow(stack):
    readers = {name: dummy(value=attr("host", name)) for name in ("first_address", "name")}
    readers["port"] = dummy(value=attr("host", "addresses", "private", 0, "port"))
    stack.apply(hot({"host": server(name="a"), **readers}))

    plan = stack.apply(hot({"host": server(name="b", metadata={"k": "v"}), **readers}))

    assert actions(plan) == {"host": "update", "name": "update"}
    assert change(plan, "name").diff[0].new == "b"


@lab
def test_a_halted_server_is_started(stack, cloud):
    stack.apply(host())
    id_ = stack.ids()["host"]
    for action, status in (("os-stop", "SHUTOFF"), ("pause", "PAUSED"), ("suspend", "SUSPENDED")):
        cloud.act(id_, action, status)
        assert stack.check() == {"host": "drifted"}

        stack.heal()

        assert cloud.get("server", id_)["status"] == "ACTIVE"


@lab
def test_what_was_changed_by_hand_is_put_back_even_in_mid_resize(stack, cloud):
    stack.apply(host(name="web", metadata={"k": "v"}, tags=["t"]))
    id_ = stack.ids()["host"]
    cloud.update("server", id_, name="other")
    cloud.request("compute", "DELETE", f"/servers/{id_}/metadata/k")
    cloud.request("compute", "DELETE", f"/servers/{id_}/tags/t", version="2.26")
    resize = {"resize": {"flavorRef": cloud.id_of("flavor", "m1.small")}}
    cloud.request("compute", "POST", f"/servers/{id_}/action", resize)
    cloud.until(lambda: cloud.get("server", id_)["status"] == "VERIFY_RESIZE")
    assert stack.check() == {"host": "drifted"}

    stack.heal()

    found = cloud.get("server", id_)
    assert (found["name"], found["metadata"], own_tags(found)) == ("web", {"k": "v"}, ["t"])
    assert (found["status"], found["flavor"]["original_name"]) == ("ACTIVE", "m1.tiny")


@pytest.mark.parametrize(("harm", "finding"), [("delete", "missing"), ("fail", "broken")])
def test_a_lost_server_is_made_again_on_its_port(stack, cloud, sandbox, harm, finding):
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])}))
    before = stack.ids()
    getattr(sandbox, harm)(before["host"])
    assert stack.check() == {"host": finding}

    stack.heal()

    assert moved(before, stack.ids()) == {"host"}
    assert cloud.get("port", before["nic"])["device_id"] == stack.ids()["host"]


def test_a_rescued_server_is_left_alone(stack, cloud):
    stack.apply(host())
    cloud.act(stack.ids()["host"], "rescue", "RESCUE")

    assert stack.check() == {"host": "unknown"}
    assert actions(stack.heal()) == {}


class TestWhereDeletesAreSoft:
    @pytest.fixture
    def sandbox(self, clock):
        cloud = Sandbox(now=clock.now, soft_delete=True)
        yield cloud
        cloud.close()

    def test_a_soft_deleted_server_that_is_marked_is_forced_to_free_its_port(self, stack, cloud):
        stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])}))
        old = stack.ids()["host"]
        cloud.request("compute", "DELETE", f"/servers/{old}")
        cloud.until(lambda: cloud.get("server", old)["status"] == "SOFT_DELETED")
        assert stack.check() == {"host": "missing"}

        assert change(stack.heal("host"), "host").disruption == "data-loss"

        assert cloud.get("server", old) is None


@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"lands_after": 4}, {"status": 503}])
@pytest.mark.parametrize("path", ["/servers", "/ports"])
def test_an_unanswered_create_leaves_one_server_with_one_port(stack, cloud, sandbox, path, fault):
    sandbox.inject(Fault(method="POST", path=path, **fault))

    stack.apply(host(networks=[{"subnet": "private-subnet"}]))

    assert sorted(kind for kind, _ in cloud.leftovers()) == ["port", "server"]


@pytest.mark.parametrize("skip", range(3))
def test_an_update_goes_on_from_where_it_failed(stack, cloud, sandbox, skip):
    stack.apply(host())
    id_, edited = stack.ids()["host"], host(flavor="m1.small", image="heat_cirros_image")
    sandbox.inject(Fault(method="POST", path="/servers/*/action", status=400, skip=skip))
    with pytest.raises(OperationFailed):
        stack.apply(edited)

    stack.apply(edited)

    found = cloud.get("server", id_)
    assert (found["status"], found["flavor"]["original_name"]) == ("ACTIVE", "m1.small")
    assert found["image"]["id"] == cloud.id_of("image", "heat_cirros_image")


def test_labels_that_a_failed_update_set_go_on_rollback(stack, cloud, sandbox):
    stack.apply(host())
    sandbox.inject(Fault(method="POST", path="/servers/*/action", status=400))

    with pytest.raises(OperationFailed):
        stack.apply(host(metadata={"k": "v"}, tags=["t"], flavor="m1.small"), rollback=True)

    found = cloud.get("server", stack.ids()["host"])
    assert (found["metadata"], own_tags(found)) == ({}, [])


def test_the_policy_snapshot_makes_an_image_first(stack, cloud):
    stack.apply(hot({"host": {**server(), "deletion_policy": "Snapshot"}}))
    seeded = len(cloud.list("image"))

    stack.destroy()

    assert [image["status"] for image in cloud.list("image")] == ["active"] * (seeded + 1)


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ({"image": None}, "nothing to boot from"),
        ({"block_device_mapping_v2": [{"image": "cirros", "volume_size": 1}]}, "more than one thing to boot from"),
        ({"block_device_mapping_v2": [{"boot_index": -1}]}, "must have one source"),
        ({"block_device_mapping_v2": [{"swap_size": 1, "ephemeral_size": 1}]}, "must have one source"),
        ({"networks": [{"fixed_ip": "10.0.2.9"}]}, "names no network"),
        ({"networks": [{"allocate_network": "none"}, {"network": "private"}]}, "must stand alone"),
        ({"networks": [{"port": "p", "fixed_ip": "10.0.2.9"}]}, "both 'port' and 'fixed_ip'"),
        ({"networks": [{"port": "p"}], "security_groups": ["default"]}, "cannot go with 'security_groups'"),
        ({"networks": [{"network": "private", "floating_ip": "f"}]}, "no port for it"),
        ({"user_data": "x" * 49_000}, "at most 65535"),
        ({"reservation_id": "r-1"}, "'reservation_id' is not supported"),
    ],
)
def test_a_server_that_cannot_be_made_is_refused_by_the_plan(stack, properties, complaint):
    with pytest.raises(InputError, match=complaint):
        stack.plan(host(**properties))


@pytest.mark.parametrize(
    "setting", [{"software_config_transport": "POLL_SERVER_HEAT"}, {"deployment_swift_data": {"container": "c"}}]
)
def test_what_only_software_config_uses_has_no_effect_without_it(stack, cloud, setting):
    stack.apply(host(**setting))
    writes = cloud.writes()

    stack.apply(host())

    assert cloud.writes() == writes


class TestDeleteDuringTheBuild:
    @pytest.fixture
    def sandbox(self, clock):
        cloud = Sandbox(now=clock.now, durations={"BUILD": 600})
        yield cloud
        cloud.close()

    @pytest.fixture(autouse=True)
    def _still_building(self, stack, sandbox, cloud):
        sandbox.inject(Fault(method="GET", path="/servers/*", status=403))
        with pytest.raises(OperationFailed):
            stack.apply(host())
        assert [it["status"] for it in cloud.list("server")] == ["BUILD"]

    def test_an_error_may_be_the_builds_own_so_the_delete_is_asked_for_again(self, stack, sandbox, cloud):
        sandbox.inject(Fault(method="DELETE", path="/servers/*", ends_in_error=True))

        stack.destroy()

        assert cloud.list("server") == []

    def test_a_delete_that_fails_again_gives_novas_reason(self, stack, sandbox):
        sandbox.inject(Fault(method="DELETE", path="/servers/*", ends_in_error=True, times=2))

        with pytest.raises(OperationFailed, match="told to fail this server"):
            stack.destroy()

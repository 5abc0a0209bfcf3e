"""The new copy comes first, claims are handed over, and a failure hands them back."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, change, dummy, group, hot, moved, port, ref, res, server, volume

ADDRESS = "10.0.3.77"


def node(script, gate_fails=False):
    """A server with one of each thing that can be handed over, and a resource that reads it."""
    host = server(networks=[{"port": ref("nic")}, {"network": "private", "fixed_ip": ADDRESS}], user_data=script)
    link = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk"))
    gate = {**dummy(value=ref("host"), fail=gate_fails), "depends_on": "link"}
    return hot({"nic": port(), "host": host, "disk": volume(), "link": link, "gate": gate})


def holders(stack, cloud):
    """The servers that have the port, the address and the volume."""
    ids = stack.ids()
    (addressed,) = cloud.list("port", fixed_ips=f"ip_address={ADDRESS}")
    (attachment,) = cloud.get("volume", ids["disk"])["attachments"]
    return {cloud.get("port", ids["nic"])["device_id"], addressed["device_id"], attachment["server_id"]}


def from_volume(script):
    disks = [{"volume_id": ref("disk"), "boot_index": 0, "delete_on_termination": True}]
    host = server(image=None, block_device_mapping_v2=disks, user_data=script)
    return hot({"disk": volume(image="cirros"), "host": host})


def steps(stack, path, since):
    return [status for at, status in stack.events()[since:] if at == path]


@pytest.mark.lab
def test_a_resource_whose_type_changes_is_replaced_new_before_old(stack, cloud):
    stack.apply(hot({"web": server()}))
    old, seen = stack.ids()["web"], len(stack.events())

    plan = stack.apply(hot({"web": group(1, server())}))

    assert actions(plan) == {"web": "replace", "web/0": "create"}
    assert change(plan, "web").disruption == "data-loss"
    assert steps(stack, "web", seen) == [
        "CREATE_IN_PROGRESS",
        "CREATE_COMPLETE",
        "DELETE_IN_PROGRESS",
        "DELETE_COMPLETE",
    ]
    assert cloud.get("server", old) is None


@pytest.mark.lab
def test_ports_addresses_and_volumes_are_handed_over_and_back_on_rollback(stack, cloud):
    stack.apply(node("one"))
    first = stack.ids()

    with pytest.raises(OperationFailed) as failed:
        stack.apply(node("two", gate_fails=True), rollback=True)

    assert failed.value.rolled_back
    assert (stack.show().status, stack.ids()) == ("ROLLBACK_COMPLETE", first)
    assert holders(stack, cloud) == {first["host"]}

    plan = stack.apply(node("two"))

    assert actions(plan) == {"host": "replace", "link": "replace", "gate": "update"}
    assert holders(stack, cloud) == {stack.ids()["host"]} != {first["host"]}
    assert cloud.get("server", first["host"]) is None


@pytest.mark.lab
def test_a_replaced_port_hands_its_fixed_address_over_and_back(stack, cloud):
    def template(mac, fail=False):
        nic = port(fixed_ips=[{"ip_address": ADDRESS}], mac_address=f"fa:16:3e:77:00:{mac}")
        return hot({"nic": nic, "gate": dummy(value=ref("nic"), fail=fail)})

    def holder():
        return [it["id"] for it in cloud.list("port", fixed_ips=f"ip_address={ADDRESS}")]

    stack.apply(template("01"))
    old = stack.ids()["nic"]

    with pytest.raises(OperationFailed):
        stack.apply(template("02", fail=True), rollback=True)
    assert holder() == [old] == [stack.ids()["nic"]]

    stack.apply(template("02"))
    assert holder() == [stack.ids()["nic"]] != [old]


def test_if_the_new_server_fails_the_old_one_gets_everything_back_at_once(stack, cloud, sandbox):
    stack.apply(node("one"))
    before = stack.ids()
    sandbox.inject(Fault(service="compute", method="POST", path="/servers", ends_in_error=True))

    with pytest.raises(OperationFailed):
        stack.apply(node("two"))

    assert holders(stack, cloud) == {before["host"]}
    assert [it["id"] for it in cloud.list("server")] == [before["host"]]
    assert actions(stack.apply(node("one"))) == {}


def test_an_earlier_template_takes_the_old_copy_back(stack, cloud):
    stack.apply(node("one"))
    before = stack.ids()
    with pytest.raises(OperationFailed):
        stack.apply(node("two", gate_fails=True))

    plan = stack.apply(node("one"))

    assert change(plan, "host").reasons[0] == "an earlier copy is taken back"
    assert stack.ids() == before
    assert holders(stack, cloud) == {before["host"]}


@pytest.mark.lab
def test_a_server_on_a_boot_volume_is_deleted_first_and_the_volume_is_kept(stack, cloud):
    stack.apply(from_volume("one"))
    before, seen = stack.ids(), len(stack.events())

    plan = stack.apply(from_volume("two"))

    assert change(plan, "host").order == "delete first"
    assert steps(stack, "host", seen)[1:3] == ["DELETE_COMPLETE", "CREATE_IN_PROGRESS"]
    assert moved(before, stack.ids()) == {"host"}
    assert [it["server_id"] for it in cloud.get("volume", before["disk"])["attachments"]] == [stack.ids()["host"]]


@pytest.mark.parametrize("rollback", [False, True])
def test_if_its_successor_fails_the_old_definition_is_created_again(stack, cloud, sandbox, rollback):
    stack.apply(from_volume("one"))
    disk = stack.ids()["disk"]
    sandbox.inject(Fault(service="compute", method="POST", path="/servers", ends_in_error=True))

    with pytest.raises(OperationFailed):
        stack.apply(from_volume("two"), rollback=rollback)

    assert [(it["id"], it["status"]) for it in cloud.list("server")] == [(stack.ids()["host"], "ACTIVE")]
    assert [it["server_id"] for it in cloud.get("volume", disk)["attachments"]] == [stack.ids()["host"]]
    assert actions(stack.plan(from_volume("one"))) == {}


def test_a_volume_outlives_a_server_that_is_dropped(stack, cloud):
    template = from_volume("one")
    stack.apply(template)
    del template["resources"]["host"]

    stack.apply(template)

    assert cloud.get("volume", stack.ids()["disk"])["status"] == "available"


@pytest.mark.parametrize("path", ["g/0", "g"])
def test_the_last_of_a_quota_is_freed_by_delete_first_which_the_failure_suggests(stack, sandbox, path):
    stack.apply(hot({"g": group(1, server(user_data="one"))}))
    sandbox.set_quota("server", 1)
    sandbox.inject(Fault(path="/limits", status=403))  # Or the plan would know.
    edited = hot({"g": group(1, server(user_data="two"))})
    with pytest.raises(OperationFailed) as failed:
        stack.apply(edited)
    assert "--delete-first g/0" in failed.value.failures[0].hint

    plan = stack.apply(edited, delete_first=[path])

    assert change(plan, "g/0").order == "delete first"
    assert stack.show().status == "UPDATE_COMPLETE"


def test_delete_first_frees_what_a_renamed_resource_holds(stack, sandbox):
    stack.apply(hot({"old": server()}))
    sandbox.set_quota("server", 1)

    stack.apply(hot({"new": server()}), delete_first=["old"])

    assert list(stack.ids()) == ["new"]


def test_a_holder_that_was_deleted_first_is_created_again_if_its_successor_fails(stack, cloud):
    unit = hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])})
    stack.apply(hot({"g": res("unit.yaml")}), {"unit.yaml": unit})

    with pytest.raises(OperationFailed):
        stack.apply(hot({"g": group(1, dummy(fail=True))}), delete_first=["g"])

    assert cloud.get("port", stack.ids()["g/nic"])["device_id"] == stack.ids()["g/host"]
    assert actions(stack.plan(hot({"g": res("unit.yaml")}))) == {}


def test_delete_first_must_name_a_resource(stack):
    with pytest.raises(InputError, match=r"no resource has the path 'hots'\. Did you mean 'host'"):
        stack.plan(hot({"host": server()}), delete_first=["hots"])


def test_the_command_that_goes_on_may_name_a_path_that_was_deleted_first(stack, sandbox):
    stack.apply(hot({"old": server()}))
    sandbox.inject(Fault(method="POST", path="/servers", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"new": server()}), delete_first=["old"])

    stack.apply(delete_first=["old"])

    assert list(stack.ids()) == ["new"]


def test_two_servers_swap_their_ports(stack, cloud):
    def template(first, second):
        hosts = {"a": server(networks=[{"port": ref(first)}]), "b": server(networks=[{"port": ref(second)}])}
        return hot({"p": port(), "q": port(), **hosts})

    stack.apply(template("p", "q"))
    ids = stack.ids()

    assert actions(stack.apply(template("q", "p"))) == {"a": "update", "b": "update"}
    assert [cloud.get("port", ids[name])["device_id"] for name in "pq"] == [ids["b"], ids["a"]]


def test_a_renamed_server_takes_over_its_port(stack, cloud):
    stack.apply(hot({"nic": port(), "old": server(networks=[{"port": ref("nic")}])}))

    stack.apply(hot({"nic": port(), "new": server(networks=[{"port": ref("nic")}])}))

    assert cloud.get("port", stack.ids()["nic"])["device_id"] == stack.ids()["new"]


@pytest.mark.lab
def test_a_subnet_whose_delete_was_refused_is_taken_back(stack, cloud):
    without = {"net": res("OS::Neutron::Net")}
    whole = hot({**without, "sub": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.79.0.0/24")})
    stack.apply(whole)
    before = stack.ids()
    plan, stranger = stack.plan(hot(without)), cloud.create("port", network_id=before["net"])
    try:
        with pytest.raises(OperationFailed, match=r"^sub: "):
            stack.stoker.apply(plan)

        assert actions(stack.apply(whole)) == {}
        assert stack.ids() == before
    finally:
        cloud.delete("port", stranger["id"])


def test_a_failed_create_is_rolled_back_to_nothing(stack, cloud):
    with pytest.raises(OperationFailed):
        stack.apply(node("one", gate_fails=True), rollback=True)

    assert (stack.show().status, stack.ids(), cloud.leftovers()) == ("ROLLBACK_COMPLETE", {}, [])


def test_a_rollback_leaves_a_grown_volume_and_returns_the_rest(stack, cloud):
    stack.apply(hot({"disk": volume(name="a")}))

    with pytest.raises(OperationFailed) as failed:
        stack.apply(hot({"disk": volume(name="b", size=2), "gate": dummy(value=ref("disk"), fail=True)}), rollback=True)

    assert failed.value.rolled_back
    assert [cloud.get("volume", stack.ids()["disk"])[key] for key in ("name", "size")] == ["a", 2]


def test_what_cannot_change_in_place_is_no_bar_to_a_replacement_that_another_edit_brings(stack, cloud):
    stack.apply(hot({"disk": volume(size=2)}))

    plan = stack.apply(hot({"disk": volume(size=1, image="cirros")}))

    assert (change(plan, "disk").action, change(plan, "disk").disruption) == ("replace", "data-loss")
    assert cloud.get("volume", stack.ids()["disk"])["size"] == 1

"""No change means no change."""

import pytest

from tests.support import actions, attr, change, dummy, group, hot, moved, param, port, ref, res, server, volume

NODE = {"node.yaml": hot({"host": server(metadata={"vip": param("vip")})}, parameters={"vip": {"type": "string"}})}


def cluster(**vip):
    return hot({"vip": port(**vip), "nodes": group(2, res("node.yaml", vip=attr("vip", "fixed_ips", 0, "ip_address")))})


@pytest.mark.lab
def test_the_same_input_again_writes_nothing_at_any_depth(stack, cloud):
    stack.apply(cluster(), NODE)
    ids, writes = stack.ids(), cloud.writes()
    revision = cloud.get("port", ids["vip"])["revision_number"]

    plan = stack.apply(cluster(), NODE)

    assert actions(plan) == {}
    assert [it.path for it in plan.changes] == list(ids)
    assert (stack.ids(), cloud.writes()) == (ids, writes)
    assert cloud.get("port", ids["vip"])["revision_number"] == revision


def test_the_same_input_again_does_not_even_read(stack, sandbox):
    template = cluster()
    template["parameters"] = {"f": {"type": "string", "default": "m1.tiny"}}
    template["parameters"]["f"]["constraints"] = [{"custom_constraint": "nova.flavor"}]
    stack.apply(template, NODE)
    calls = len(sandbox.calls)

    stack.apply(template, NODE)

    assert sandbox.calls[calls:] == []


@pytest.mark.lab
def test_an_id_means_the_same_as_a_name(stack, cloud):
    def template(flavor, image, network):
        return hot({"g": group(1, server(flavor=flavor, image=image, networks=[{"network": network}]))})

    names = {"flavor": "m1.tiny", "image": "cirros", "network": "private"}
    stack.apply(template(**names))
    writes = cloud.writes()

    assert actions(stack.apply(template(**{kind: cloud.id_of(kind, name) for kind, name in names.items()}))) == {}
    assert actions(stack.apply(template(**names))) == {}
    assert cloud.writes() == writes


@pytest.mark.lab
def test_a_port_that_is_always_replaced_updates_its_readers_in_place(stack, cloud):
    template = cluster(replacement_policy="REPLACE_ALWAYS")
    stack.apply(template, NODE)
    before = stack.ids()

    plan = stack.apply(template, NODE)

    updated = ["nodes", "nodes/0", "nodes/0/host", "nodes/1", "nodes/1/host"]
    assert actions(plan) == {"vip": "replace", **dict.fromkeys(updated, "update")}
    assert change(plan, "vip").reasons == ("replacement_policy is REPLACE_ALWAYS",)
    assert moved(before, stack.ids()) == {"vip"}
    address = cloud.get("port", stack.ids()["vip"])["fixed_ips"][0]["ip_address"]
    assert cloud.get("server", before["nodes/1/host"])["metadata"]["vip"] == address


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(port(), port(admin_state_up=True), id="a default spelled out"),
        pytest.param(volume(size=1), volume(size="1"), id="a number quoted"),
        pytest.param(port(), res("OS::Neutron::Port", network_id="private"), id="an old spelling"),
        pytest.param(group(2, volume(size=1)), group("2", volume(size="1")), id="inside a group"),
        pytest.param(port(), {**port(), "type": "OS::Quantum::Port"}, id="an old name for the type"),
    ],
)
def test_another_spelling_is_no_change(stack, cloud, before, after):
    stack.apply(hot({"it": before}))
    writes = cloud.writes()

    assert actions(stack.apply(hot({"it": after}))) == {}
    assert cloud.writes() == writes


def test_what_other_resources_do_to_an_object_does_not_reach_its_readers(stack):
    def template(name):
        host = server(networks=[{"port": ref("nic")}])
        return hot({"nic": port(name=name), "host": host, "reader": dummy(value=attr("nic", "device_id"))})

    stack.apply(template("a"))

    assert actions(stack.apply(template("b"))) == {"nic": "update"}
    assert actions(stack.apply(template("b"))) == {}


class TestANameKeepsItsId:
    @pytest.fixture
    def renamed(self, stack, cloud):
        """A port on the network `blue`, a name that has since gone to another network."""
        first, second = cloud.create("network", name="blue"), cloud.create("network", name="other")
        stack.apply(hot({"nic": port(network="blue")}))
        cloud.update("network", first["id"], name="was-blue")
        cloud.update("network", second["id"], name="blue")
        yield second["id"]
        stack.destroy()
        for network in (first, second):
            cloud.delete("network", network["id"])

    def test_until_names_are_refreshed(self, stack, cloud, renamed):
        assert actions(stack.apply()) == {}

        plan = stack.apply(refresh_names=True)

        assert actions(plan) == {"nic": "replace"}
        assert change(plan, "nic").reasons == ("network <- its name now means another object <- --refresh-names",)
        assert cloud.get("port", stack.ids()["nic"])["network_id"] == renamed

    def test_until_the_resource_is_replaced(self, stack, cloud, renamed):
        stack.heal("nic")

        assert cloud.get("port", stack.ids()["nic"])["network_id"] == renamed

    def test_until_the_tree_replaces_the_object(self, stack, cloud):
        stack.apply(hot({"nic": port(network="own"), "net": res("OS::Neutron::Net", name="own")}))

        plan = stack.heal("net")

        assert actions(plan) == {"net": "replace", "nic": "replace"}
        assert change(plan, "nic").reasons == ("network <- net <- marked unhealthy",)
        assert cloud.get("port", stack.ids()["nic"])["network_id"] == stack.ids()["net"]
        assert actions(stack.plan()) == {}

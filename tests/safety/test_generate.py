"""Templates that are written from objects which were made by hand."""

import uuid
from types import SimpleNamespace

import pytest
import yaml

from stoker import InputError
from tests.support import Stack, actions, hot, res

pytestmark = pytest.mark.lab


def ref(name):
    return {"get_resource": name}


@pytest.fixture
def site(cloud):
    """A network behind a router, and a group that admits SSH."""
    net = cloud.create("network", name=f"app{uuid.uuid4().hex[:6]}")
    subnet = cloud.create("subnet", name="inside", network_id=net["id"], cidr="10.7.0.0/24", ip_version=4)["id"]
    way_out = {"network_id": cloud.id_of("network", "public")}
    router = cloud.create("router", name="edge", external_gateway_info=way_out)["id"]
    cloud.request("network", "PUT", f"/routers/{router}/add_router_interface", {"subnet_id": subnet})
    group = cloud.create("security_group", name=f"ssh-{net['name']}")
    rule(cloud, group["id"], protocol="tcp", port_range_min=22, port_range_max=22)
    return SimpleNamespace(net=net["id"], name=net["name"], subnet=subnet, router=router, group=group)


def rule(cloud, group, direction="ingress", **fields):
    return cloud.create("security_group_rule", security_group_id=group, direction=direction, **fields)


def boot(cloud, name, networks, image=None, **fields):
    image = cloud.id_of("image", "cirros") if image is None else image
    made = cloud.create("server", name=name, flavorRef="1", imageRef=image, networks=networks, **fields)["id"]
    cloud.until(lambda: cloud.get("server", made)["status"] == "ACTIVE")
    return made


def volume(cloud, name, **fields):
    made = cloud.create("volume", name=name, size=1, **fields)["id"]
    cloud.until(lambda: cloud.get("volume", made)["status"] == "available")
    return made


def adopted(stack, cloud, *ids, **choices):
    """Each resource's properties, and the warnings. The adoption must write nothing, and leave nothing to do."""
    writes = cloud.writes()
    made = stack.stoker.generate(stack.folder / "out", ids, adopt_as=stack.name, **choices)
    assert actions(stack.stoker.plan(stack.name)) == actions(stack.plan(made.template.read_text())) == {}
    assert cloud.writes() == writes
    resources = yaml.safe_load(made.template.read_text())["resources"]
    return {name: it.get("properties", {}) for name, it in resources.items()}, "\n".join(map(str, made.warnings))


def test_a_server_brings_what_it_needs_and_reads_as_if_written_by_hand(stack, cloud, site):
    wiring = [{"uuid": site.net, "fixed_ip": "10.7.0.9"}]
    server = boot(cloud, "web 1", wiring, security_groups=[{"name": site.group["name"]}], metadata={"role": "no"})
    (port,) = cloud.list("port", device_id=server)
    cloud.create("floatingip", floating_network_id=cloud.id_of("network", "public"), port_id=port["id"])
    data = volume(cloud, "data")
    cloud.request(
        "compute", "POST", f"/servers/{server}/os-volume_attachments", {"volumeAttachment": {"volumeId": data}}
    )
    cloud.until(lambda: cloud.get("volume", data)["status"] == "in-use")

    written, warnings = adopted(stack, cloud, server)

    assert written == {
        site.name: {"name": site.name},
        "inside": {"name": "inside", "network": ref(site.name), "cidr": "10.7.0.0/24"},
        "edge": {"name": "edge", "external_gateway_info": {"network": "public"}},
        "edge_router_interface": {"router": ref("edge"), "subnet": ref("inside")},
        site.group["name"]: {
            "name": site.group["name"],
            "rules": [{"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}],
        },
        "web_1": {
            "name": "web 1",
            "flavor": "m1.tiny",
            "image": "cirros",
            "user_data_format": "RAW",
            "networks": [{"network": ref(site.name), "subnet": ref("inside"), "fixed_ip": "10.7.0.9"}],
            "security_groups": [ref(site.group["name"])],
            "metadata": {"role": "no"},
        },
        "web_1_floating_ip": {
            "floating_network": "public",
            "port_id": {"get_attr": ["web_1", "addresses", site.name, 0, "port"]},
        },
        "data": {"name": "data", "size": 1},
        "web_1_volume_attachment": {"instance_uuid": ref("web_1"), "volume_id": ref("data"), "mountpoint": "/dev/sdb"},
    }
    assert "web_1: Nova does not show a server's user data" in warnings
    assert stack.check() == {}
    stack.heal("web_1")
    assert stack.check() == {}


def test_what_others_use_too_is_named_and_not_taken(stack, cloud, site, tmp_path):
    own, other = (
        cloud.create("port", name=name, network_id=site.net, security_groups=[site.group["id"]])["id"]
        for name in ("own", "other")
    )
    cloud.create("floatingip", floating_network_id=cloud.id_of("network", "public"), port_id=own)

    written, _ = adopted(stack, cloud, own)

    assert list(written) == ["own", "own_floating_ip"]
    assert (written["own"]["network"], written["own"]["security_groups"]) == (site.name, [site.group["name"]])
    with pytest.raises(InputError, match=f"belongs to the stack {stack.name} already"):
        stack.stoker.generate(tmp_path / "again", [own])
    stack.destroy()
    rest = Stack(stack.stoker, tmp_path / "rest")
    assert len(adopted(rest, cloud, other)[0]) == 6
    rest.destroy()


def test_a_boot_volume_and_a_named_port_are_resources_of_their_server(stack, cloud):
    root = volume(cloud, "root", imageRef=cloud.id_of("image", "cirros"))
    net = cloud.create("network", name="db")["id"]
    cloud.create("subnet", network_id=net, cidr="10.8.0.0/24", ip_version=4, gateway_ip=None)
    port = cloud.create("port", name="db", network_id=net, security_groups=[])["id"]
    disk = {"uuid": root, "source_type": "volume", "destination_type": "volume", "boot_index": 0}

    written, _ = adopted(stack, cloud, boot(cloud, "db", [{"port": port}], image="", block_device_mapping_v2=[disk]))

    assert written["db_server"]["block_device_mapping_v2"] == [{"volume_id": ref("root")}]
    assert written["db_server"]["networks"] == [{"port": ref("db_port")}]
    assert (written["db_port"]["security_groups"], written["db_subnet"]["gateway_ip"]) == ([], "")
    assert stack.check() == {}


def test_groups_that_name_each_other_can_be_made_again(stack, cloud):
    one, two = (cloud.create("security_group", name=name)["id"] for name in ("one", "two"))
    for group, remote in ((one, two), (two, one), (one, one)):
        rule(cloud, group, protocol="udp", remote_group_id=remote)

    written, warnings = adopted(stack, cloud, one, two)

    assert written["one"]["rules"] == [{"protocol": "udp", "remote_mode": "remote_group_id"}]
    assert (stack.check(), warnings) == ({}, "")
    stack.destroy()
    assert len(actions(stack.apply((stack.folder / "out/template.yaml").read_text()))) == 4


def test_what_a_template_cannot_say_is_a_warning(stack, cloud):
    group = cloud.create("security_group", name="sealed")
    for it in group["security_group_rules"]:
        cloud.delete("security_group_rule", it["id"])

    assert "sealed: a template cannot forbid all egress" in adopted(stack, cloud, "sealed")[1]


@pytest.mark.parametrize("metadata", [{"get_file": "/etc/hostname"}, {"Fn::Select": "0"}, {"on": "010", "é": "a: b"}])
def test_the_text_of_an_object_stays_text(stack, cloud, metadata):
    adopted(stack, cloud, volume(cloud, "# ../{x}", metadata=metadata))

    assert stack.check() == {}
    assert cloud.get("volume", *stack.ids().values())["metadata"] == metadata


def test_a_stopped_server_whose_image_is_gone_is_adopted_as_it_is(stack, cloud):
    if cloud.name != "sandbox":
        pytest.skip("It would have to upload an image.")
    server = boot(cloud, "old", "none", image := cloud.id_of("image", "heat_cirros_image"))
    cloud.act(server, "os-stop", "SHUTOFF")
    cloud._sandbox.delete(image)

    written, warnings = adopted(stack, cloud, server)

    assert written["old"]["image"] == image
    assert "old is drifted: server is stopped" in warnings


def test_everything_leaves_out_what_is_in_a_stack(stack, cloud, tmp_path):
    stack.apply(hot({"net": res("OS::Neutron::Net", name="managed")}))
    loose = volume(cloud, "loose")

    made = stack.stoker.generate(tmp_path / "out", everything=True)

    assert {"loose", "private", "router1"} <= {it.path for it in made.resources}
    assert not {"managed", "public", "default"} & {it.path for it in made.resources}
    assert [it.name for it in stack.stoker.stacks()] == [stack.name]
    cloud.delete("volume", loose)


@pytest.mark.parametrize(
    ("ids", "choices", "words"),
    [
        ([], {}, "no object is named"),
        (["privat"], {}, "no object 'privat'. Did you mean 'private'"),
        (["../x", ""], {}, "no object '../x'"),
        (["private"], {"adopt_as": "no spaces"}, "name"),
    ],
)
def test_a_bad_request_writes_nothing(stoker, tmp_path, ids, choices, words):
    with pytest.raises(InputError, match=words):
        stoker.generate(tmp_path / "out", ids, **choices)

    assert not (tmp_path / "out").exists()

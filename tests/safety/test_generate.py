"""Templates that are written from objects which were made by hand."""

import uuid
from functools import partial
from types import SimpleNamespace

import pytest
import yaml

from stoker import InputError
from stoker.sandbox import Fault
from tests.heat import WithHeat, heat_client
from tests.support import Stack, actions, hot, res

pytestmark = pytest.mark.lab

OTHER = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def sandbox(clock, is_admin):
    cloud = WithHeat(now=clock.now, admin=is_admin)
    yield cloud
    cloud.close()


@pytest.fixture
def on_sandbox(cloud):
    if cloud.name != "sandbox":
        pytest.skip("It needs a fault, another project, or a service that the lab lacks.")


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


def generated(stoker, folder, *ids, **choices):
    """The ids that the template has, and the warnings."""
    made = stoker.generate(folder, ids, **choices)
    return {it.id for it in made.resources}, "\n".join(map(str, made.warnings))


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
    device = cloud.get("volume", data)["attachments"][0]["device"]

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
        "web_1_volume_attachment": {"instance_uuid": ref("web_1"), "volume_id": ref("data"), "mountpoint": device},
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
    assert "  # Warning: a template cannot forbid all egress" in (stack.folder / "out/template.yaml").read_text()


@pytest.mark.admin
@pytest.mark.parametrize("how", ["shared", "external", "granted", "a stranger's port"])
def test_a_network_that_other_projects_may_use_is_taken_only_if_named(on_sandbox, stoker, cloud, tmp_path, how):
    net = cloud.create("network", name="common", shared=how == "shared", **{"router:external": how == "external"})["id"]
    cloud.create("subnet", network_id=net, cidr="10.8.0.0/24", ip_version=4)
    own = cloud.create("port", network_id=net)["id"]
    if how == "granted":
        grant = {"object_type": "network", "object_id": net, "action": "access_as_shared", "target_tenant": OTHER}
        assert cloud.request("network", "POST", "/rbac-policies", {"rbac_policy": grant})[0] == 201
    if how == "a stranger's port":
        cloud.create("port", network_id=net, project_id=OTHER)

    assert generated(stoker, tmp_path / "port", own) == ({own}, "")
    assert "common_subnet: something outside the template uses it too" in generated(stoker, tmp_path / "net", net)[1]


@pytest.mark.admin
def test_a_setting_that_has_no_property_is_a_warning(on_sandbox, stoker, cloud, tmp_path):
    cloud.create("network", name="wire", **{"provider:network_type": "flat", "provider:physical_network": "physnet1"})

    assert "does not say its provider:physical_network" in generated(stoker, tmp_path / "out", "wire")[1]


def test_the_rules_and_routes_that_a_stack_has_added_stay_its_own(stack, cloud, site, tmp_path):
    other, route = Stack(stack.stoker, tmp_path / "other"), {"destination": "10.99.0.0/24", "nexthop": "10.7.0.5"}
    added = {
        "rule": res("OS::Neutron::SecurityGroupRule", security_group=site.group["id"], protocol="udp"),
        "route": res("OS::Neutron::ExtraRoute", router_id=site.router, **route),
    }
    other.apply(hot(added))

    _, warnings = adopted(stack, cloud, site.net, site.router, site.group["id"])

    assert f"{site.group['name']}: something outside the template uses it too" in warnings
    assert stack.check() == {}
    other.destroy()
    assert stack.check() == {}


def test_a_clone_does_not_bring_the_volume_that_it_was_copied_from(stack, cloud):
    golden = volume(cloud, "golden")

    assert list(adopted(stack, cloud, volume(cloud, "clone", source_volid=golden))[0]) == ["clone"]
    stack.destroy()
    cloud.delete("volume", golden)


def test_a_subnet_from_a_pool_is_made_again_with_its_range(stack, cloud):
    fields = {"name": "pool", "prefixes": ["10.72.0.0/16"]}
    pool = cloud.request("network", "POST", "/subnetpools", {"subnetpool": fields})[1]["subnetpool"]["id"]
    net = cloud.create("network", name="pooled")["id"]
    cloud.create("subnet", name="fifth", network_id=net, subnetpool_id=pool, cidr="10.72.5.0/24", ip_version=4)
    adopted(stack, cloud, cloud.create("port", network_id=net)["id"])
    stack.destroy()

    stack.apply((stack.folder / "out/template.yaml").read_text())

    again = cloud.get("subnet", stack.ids()["fifth"])
    assert (again["cidr"], again["subnetpool_id"]) == ("10.72.5.0/24", stack.ids()["pool"])


def test_a_server_whose_addresses_cannot_be_asked_for_is_a_warning(stack, cloud):
    net = cloud.create("network", name="dual")["id"]
    for version, cidr in ((4, "10.8.0.0/24"), (6, "fd08::/64")):
        cloud.create("subnet", network_id=net, cidr=cidr, ip_version=version)

    assert "may get other addresses" in adopted(stack, cloud, boot(cloud, "both", [{"uuid": net}]))[1]


def test_a_load_balancer_brings_its_floating_ip(on_sandbox, stack, cloud, site):
    fields = {"name": "front", "vip_subnet_id": site.subnet}
    made = cloud.request("load-balancer", "POST", "/lbaas/loadbalancers", {"loadbalancer": fields})[1]["loadbalancer"]
    shown = partial(cloud.request, "load-balancer", "GET", f"/lbaas/loadbalancers/{made['id']}")
    cloud.until(lambda: shown()[1]["loadbalancer"]["provisioning_status"] == "ACTIVE")
    cloud.create("floatingip", floating_network_id=cloud.id_of("network", "public"), port_id=made["vip_port_id"])

    written, warnings = adopted(stack, cloud, "front", site.group["id"])

    assert (written["front_floating_ip"]["port_id"], warnings) == ({"get_attr": ["front", "vip_port_id"]}, "")


def test_a_service_that_is_down_costs_only_its_own_objects(on_sandbox, stoker, sandbox, site, tmp_path):
    fields = {"name": "front", "vip_subnet_id": site.subnet}
    sandbox.request("load-balancer", "POST", "/lbaas/loadbalancers", body={"loadbalancer": fields})
    port = sandbox.request("network", "POST", "/ports", body={"port": {"network_id": site.net}}).body["port"]["id"]
    sandbox.inject(Fault(service="load-balancer", status=503, times=None))

    ids, warnings = generated(stoker, tmp_path / "out", port)

    assert ids == {port}
    assert "any objects of Octavia are left out, since it could not be read" in warnings
    with pytest.raises(InputError, match="may be an object of Octavia"):
        stoker.generate(tmp_path / "front", ["front"])


@pytest.mark.parametrize("status", [403, 503])
def test_nothing_is_adopted_while_heat_does_not_say_what_it_has(on_sandbox, stoker, sandbox, clock, tmp_path, status):
    with heat_client("sandbox", sandbox, clock, tmp_path):
        sandbox.refuses = lambda method, path: status

        assert "cannot tell which objects are in Heat's" in generated(stoker, tmp_path / "read", "private")[1]
        with pytest.raises(InputError, match="cannot tell which objects are in Heat's"):
            stoker.generate(tmp_path / "taken", ["private"], adopt_as="taken")


@pytest.mark.parametrize(
    ("more", "is_whole"), [({}, True), ({"input": [{"size": 3}]}, False), ({"vars": {"a": 1}}, False)]
)
def test_a_workflow_that_says_more_than_a_template_can_is_a_warning(
    on_sandbox, stoker, cloud, tmp_path, more, is_whole
):
    text = yaml.safe_dump({"version": "2.0", "nightly": {"tasks": {"only": {"action": "std.noop"}}, **more}})
    assert cloud.request("workflowv2", "POST", "/workflows", text, headers={"Content-Type": "text/plain"})[0] == 201

    ids, warnings = generated(stoker, tmp_path / "out", "nightly", adopt_as="taken")

    assert (ids, "says more than a template can" not in warnings) == ({"nightly"}, is_whole)


@pytest.mark.parametrize("metadata", [{"get_file": "/etc/hostname"}, {"Fn::Select": "0"}, {"on": "010", "a: b": "é"}])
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
    disk = {"image": "cirros", "volume_size": 1}
    server = res(
        "OS::Nova::Server", flavor="m1.tiny", networks=[{"network": "private"}], block_device_mapping_v2=[disk]
    )
    stack.apply(hot({"net": res("OS::Neutron::Net", name="managed"), "server": server}))
    (made_by_nova,) = cloud.get("server", stack.ids()["server"])["os-extended-volumes:volumes_attached"]
    loose = volume(cloud, "loose")

    made = stack.stoker.generate(tmp_path / "out", everything=True)

    assert {"loose", "private", "router1"} <= {it.path for it in made.resources}
    assert not {"managed", "public", "default"} & {it.path for it in made.resources}
    assert [it.name for it in stack.stoker.stacks()] == [stack.name]
    assert made_by_nova["id"] not in {it.id for it in made.resources}
    assert any("private" in it.message and "uses it too" in it.message for it in made.warnings)
    stack.destroy()
    for left in (loose, made_by_nova["id"]):
        cloud.delete("volume", left)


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


def test_an_mtu_that_was_chosen_is_kept(stack, cloud):
    written, _ = adopted(stack, cloud, cloud.create("network", name="narrow", mtu=1280)["id"])

    assert written["narrow"]["value_specs"] == {"mtu": 1280}

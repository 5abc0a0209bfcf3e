"""Adopting what a stack has abandoned."""

import json

import pytest

from stoker.sandbox import ALT_PROJECT, Fault
from tests.api.driver import eventually
from tests.support import attr, dummy, group, hot, moved, outputs, port, ref, res, server, volume

NOBODY = "00000000-0000-4000-8000-000000000000"
FILES = {"unit.yaml": hot({"word": res("OS::Heat::RandomString")}, outputs=outputs(word=attr("word", "value")))}


def every_type(key_name, **changes):
    routed = {"depends_on": "interface"}
    networks = [{"network": ref("net")}, {"port": ref("port")}, {"subnet": ref("subnet"), "floating_ip": ref("spare")}]
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="192.168.77.0/24"),
        "router": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "interface": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "firewall": res("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}, {"remote_mode": "remote_group_id"}]),
        "rule": res("OS::Neutron::SecurityGroupRule", security_group=ref("firewall"), protocol="udp"),
        "port": port(network=ref("net"), security_groups=[ref("firewall")], fixed_ips=[{"subnet": ref("subnet")}]),
        "address": res("OS::Neutron::FloatingIP", floating_network="public"),
        "spare": res("OS::Neutron::FloatingIP", floating_network="public") | routed,
        "link": res("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("address"), port_id=ref("port")) | routed,
        "key": res("OS::Nova::KeyPair", name=key_name, save_private_key=True),
        "apart": res("OS::Nova::ServerGroup", policies=["soft-anti-affinity"]),
        "secret": res("OS::Heat::RandomString"),
        "script": res("OS::Heat::SoftwareConfig", config=attr("secret", "value")),
        "settings": res("OS::Heat::CloudConfig", cloud_config={"timezone": "UTC"}),
        "boot": res("OS::Heat::MultipartMime", parts=[{"config": ref("script")}, {"config": ref("settings")}]),
        "host": server(
            networks=networks,
            key_name=ref("key"),
            scheduler_hints={"group": ref("apart")},
            user_data=ref("boot"),
            user_data_format="RAW",
            metadata={"sizes": [1]},
            tags=["web"],
        ),
        "disk": volume(),
        "plug": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk")),
        "value": res("OS::Heat::Value", value=attr("host", "first_address")),
        "nothing": res("OS::Heat::None"),
        "dummy": dummy(value="x"),
        "units": group(2, {"type": "unit.yaml"}, removal_policies=[{"resource_list": ["0"]}]),
        "pool": res("OS::Heat::AutoScalingGroup", min_size=2, max_size=3, resource=res("OS::Heat::RandomString")),
    }
    for name, properties in changes.items():
        resources[name]["properties"] |= properties
    shown = outputs(
        key=attr("key", "private_key"),
        boot=attr("boot", "config"),
        networks=attr("host", "networks"),
        units=attr("units", "word"),
        pool=attr("pool", "outputs_list", "value"),
    )
    return hot(resources, outputs=shown)


def abandon(stack):
    data = stack.heat.stacks.abandon(stack.address)
    stack.wait("DELETE_COMPLETE")
    return data


def begin_adopt(stack, data, **fields):
    return stack.begin_create(None, adopt_stack_data=json.dumps(data), **fields)


def adopt(stack, data, expect="ADOPT_COMPLETE", **fields):
    return begin_adopt(stack, data, **fields).wait(expect)


def by_hand(definition, physical_id, notes=None):
    return {
        "template": hot({"it": definition}),
        "resources": {"it": {"resource_id": physical_id, "resource_data": notes}},
    }


def refusal(stack, data):
    """Why the adopt failed. The stack is deleted, which must take no object along."""
    reason = adopt(stack, data, "ADOPT_FAILED").show().stack_status_reason
    stack.delete()
    return reason


def leaves(stack):
    holders = {path.rpartition("/")[0] for path in stack.ids()}
    return {path: physical_id for path, physical_id in stack.ids().items() if path not in holders}


@pytest.mark.lab
def test_a_stack_of_the_common_types_is_adopted_as_it_was(stacks, cloud):
    old, new = stacks(), stacks()
    template = every_type(old.name)
    ids, shown, before = leaves(old.create(template, FILES)), old.outputs(), cloud.writes()

    adopt(new, abandon(old))

    assert set(new.statuses().values()) == {"ADOPT_COMPLETE"}
    assert (leaves(new), new.outputs()) == (ids, shown)
    new.update(template, FILES).act("check")
    assert (leaves(new), new.outputs(), cloud.writes()) == (ids, shown, before)
    new.delete()
    assert (cloud.get("network", ids["net"]), cloud.get("keypair", ids["key"])) == (None, None)


@pytest.mark.parametrize("junk", [{}, {"nics": 7, "lent": [], "alike": 1}, {"nics": [[], {"port": {}}], "parked": "x"}])
def test_an_adopted_stack_changes_and_heals_as_any_other_whatever_its_notes_say(stacks, cloud, junk):
    old, new = stacks(), stacks()
    data = abandon(old.create(every_type("key"), FILES))
    for entry in data["resources"].values():
        secrets = {name: it for name, it in entry["resource_data"].items() if name in ("value", "private_key")}
        entry["resource_data"] = {**junk, **secrets}
    ids = leaves(adopt(new, data).act("check"))

    changes = {
        "host": {"networks": [{"port": ref("port")}], "tags": [], "metadata": {}},
        "firewall": {"rules": []},
        "disk": {"size": 2, "metadata": {"k": "v"}},
        "net": {"name": "named"},
        "units": {"count": 1},
    }
    new.update(every_type("key", **changes), FILES).act("check")

    assert moved(ids, leaves(new)) == {"units/2/word"}
    assert [it["id"] for it in cloud.list("port", device_id=ids["host"])] == [ids["port"]]
    assert len(cloud.get("security_group", ids["firewall"])["security_group_rules"]) == 3
    for path in ("host", "key", "interface", "address", "disk", "rule"):
        new.mark(path)
    assert moved(ids, leaves(new.update().act("check"))) >= {"host", "address", "disk", "plug", "rule"}


@pytest.mark.parametrize("path", ["/servers/*", "/os-keypairs/*", "/security-groups/*", "/volumes/*"])
def test_an_adopt_goes_on_after_a_restart_and_still_writes_nothing(stacks, served, cloud, sandbox, path):
    old, new = stacks(), stacks()
    shown, before = old.create(every_type("key"), FILES).outputs(), cloud.writes()
    data = abandon(old)
    sandbox.inject(Fault(method="GET", path=path, status=429, retry_after=3000))
    begin_adopt(new, data)
    eventually(lambda: any(status == 429 for *_, status in list(sandbox.calls)))

    served.restart()

    assert (new.wait("ADOPT_COMPLETE").act("check").outputs(), cloud.writes()) == (shown, before)


def test_the_rollback_of_an_adopt_deletes_no_object(stacks, cloud):
    data = abandon(stacks().create(hot({"disk": volume(), "word": res("OS::Heat::RandomString", salt=ref("disk"))})))
    spoilt = {**data, "resources": {"disk": data["resources"]["disk"]}}
    before = cloud.writes()

    adopt(stacks(), spoilt, "ROLLBACK_COMPLETE", disable_rollback=False).delete()

    assert cloud.writes() == before
    adopt(stacks(), data)


def test_each_entry_of_networks_gets_its_own_port_back(stacks, cloud):
    def host(*networks):
        return hot({"host": server(networks=list(networks))}, outputs=outputs(addresses=attr("host", "networks")))

    plain, tagged = {"network": "private"}, {"subnet": "private-subnet", "tag": "second"}
    fixed = {"network": "private", "fixed_ip": "10.0.0.99"}
    old, new = stacks(), stacks()
    shown = old.create(host(plain, tagged, fixed)).outputs()
    first, _, third = shown["addresses"]["private"]

    assert adopt(new, abandon(old)).outputs() == shown

    assert new.update(host(plain, fixed)).outputs()["addresses"]["private"] == [first, third]


def test_a_port_that_was_plugged_in_by_hand_outlives_the_adopted_server(stacks, cloud):
    old, new = stacks(), stacks()
    host = old.create(hot({"it": server()})).ids()["it"]
    extra = cloud.create("port", network_id=cloud.id_of("network", "private"))["id"]
    cloud.request("compute", "POST", f"/servers/{host}/os-interface", {"interfaceAttachment": {"port_id": extra}})
    abandon(old)

    adopt(new, by_hand(server(), host)).delete()

    cloud.delete("port", extra)


def test_what_a_heal_can_mend_is_adopted_and_then_found(stack, cloud):
    network = cloud.create("network", name="theirs", admin_state_up=False)["id"]

    adopt(stack, by_hand(res("OS::Neutron::Net"), network)).act("check", "CHECK_FAILED").update()

    assert [cloud.get("network", network)[key] for key in ("name", "admin_state_up")] == ["theirs", True]


def test_a_rule_that_was_added_by_hand_is_still_drift(stacks, cloud, clock):
    old, new = stacks(), stacks()
    firewall = old.create(hot({"it": res("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}])})).ids()["it"]
    clock.skip(5)
    cloud.create("security_group_rule", security_group_id=firewall, direction="ingress")

    assert "rules" in adopt(new, abandon(old)).act("check", "CHECK_FAILED").show().stack_status_reason


def test_a_random_string_keeps_the_value_that_it_is_given(stack):
    data = by_hand(res("OS::Heat::RandomString"), "ID-0", {"value": "given"})
    data["template"]["outputs"] = outputs(value=attr("it", "value"))

    assert (adopt(stack, data).ids(), stack.update().outputs()) == ({"it": "ID-0"}, {"value": "given"})


@pytest.mark.parametrize("notes", [None, {"value": ""}, {"value": 5}, {"value": ["x"]}])
def test_a_random_string_is_not_drawn_anew(stack, notes):
    assert "no usable 'value'" in refusal(stack, by_hand(res("OS::Heat::RandomString"), "ID-0", notes))


def test_a_holder_whose_contents_cannot_be_adopted_says_so(stack):
    files = {name: json.dumps(it) for name, it in FILES.items()}
    adopt(stack, by_hand(res("unit.yaml"), "any") | {"files": files}, "ADOPT_FAILED")

    assert stack.heat.resources.get(stack.name, "it").resource_status == "ADOPT_FAILED"


def test_a_private_key_is_not_lost_in_silence(stacks):
    key = res("OS::Nova::KeyPair", name="key", save_private_key=True)
    data = abandon(stacks().create(hot({"it": key})))

    assert "no usable 'private_key'" in refusal(stacks(), by_hand(key, "key"))

    adopt(stacks(), data)


@pytest.mark.parametrize("physical_id", [NOBODY, "detail", "../ports"])
@pytest.mark.parametrize(
    "definition",
    [
        server(),
        volume(),
        port(),
        res("OS::Nova::ServerGroup"),
        res("OS::Nova::KeyPair", name=NOBODY),
        res("OS::Neutron::RouterInterface", router="router1", subnet="private-subnet"),
    ],
    ids=lambda it: it["type"],
)
def test_an_id_of_nothing_is_refused_by_name(stack, cloud, definition, physical_id):
    assert physical_id in refusal(stack, by_hand(definition, physical_id))
    assert cloud.writes() == []


def test_an_object_of_another_project_is_refused_though_it_can_be_seen(stack, cloud):
    assert "another project" in refusal(stack, by_hand(res("OS::Neutron::Net"), cloud.id_of("network", "public")))
    assert cloud.writes() == []


def test_an_object_of_another_project_that_cannot_be_seen_is_missing(stack, sandbox):
    made = sandbox.request("network", "POST", "/routers", body={"router": {}}, project=ALT_PROJECT).body["router"]["id"]

    assert "no router has the id" in refusal(stack, by_hand(res("OS::Neutron::Router"), made))

    sandbox.delete(made)


@pytest.mark.parametrize(
    ("made", "described", "difference"),
    [
        (port(), port(network="heat-net"), "network"),
        (server(), server(networks=[{"network": "private"}, {"network": "heat-net"}]), "networks.1"),
        (server(), server(image=None, block_device_mapping_v2=[{"image": "cirros"}]), "block_device_mapping_v2"),
        (volume(), volume(size=2), "size"),
        (res("OS::Nova::ServerGroup"), res("OS::Nova::ServerGroup", policies=["affinity"]), "policies"),
        (res("OS::Nova::KeyPair", name="k"), res("OS::Nova::KeyPair", name="k", public_key="ssh-rsa x"), "public_key"),
        (
            res("OS::Neutron::SecurityGroupRule", security_group="default"),
            res("OS::Neutron::SecurityGroupRule", security_group="default", protocol="udp"),
            "the traffic",
        ),
    ],
)
def test_an_object_that_is_not_the_one_described_is_refused_and_left_alone(stacks, cloud, made, described, difference):
    physical_id, before = stacks().create(hot({"it": made})).ids()["it"], cloud.writes()

    assert f"differs in {difference}" in refusal(stacks(), by_hand(described, physical_id))
    assert cloud.writes() == before


def test_what_only_joins_two_objects_must_join_them_already(stacks):
    address = res("OS::Neutron::FloatingIP", floating_network="public")
    ids = stacks().create(hot({"host": server(), "disk": volume(), "port": port(), "address": address})).ids()
    plug = res("OS::Cinder::VolumeAttachment", instance_uuid=ids["host"], volume_id=ids["disk"])
    link = res("OS::Neutron::FloatingIPAssociation", floatingip_id=ids["address"], port_id=ids["port"])

    assert "not attached" in refusal(stacks(), by_hand(plug, ids["disk"]))
    assert "leads to this port" in refusal(stacks(), by_hand(link, "15"))


def test_a_rule_that_ignores_its_remote_group_is_adopted_and_kept_but_no_other_is_added(stacks, http):
    def template(*rules):
        peers = res("OS::Neutron::SecurityGroup")
        return hot({"peers": peers, "firewall": res("OS::Neutron::SecurityGroup", rules=list(rules))})

    ignoring = {"protocol": "tcp", "remote_group_id": ref("peers")}
    data = abandon(stacks().create(template({"protocol": "tcp"})))
    stack = adopt(stacks(), data | {"template": template(ignoring)})

    stack.update(template(ignoring, {"protocol": "icmp"}))
    refused = http.put(stack.path, json={"template": template(ignoring, {**ignoring, "protocol": "udp"})})

    assert (refused.status_code, "rules.1.remote_group_id' is ignored" in refused.text) == (400, True)
    assert "rules.0" not in refused.text

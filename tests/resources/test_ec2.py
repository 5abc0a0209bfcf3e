"""What EC2's types make of their properties. The conformance suite has the rest."""

import pytest
import yaml

from stoker import InputError
from tests.boot import boot_metadata, parts, user_data
from tests.conformance.test_ec2 import CASES, LEAST, NET, NIC, ROUTED, pairs, tcp
from tests.support import actions, attr, change, hot, outputs, ref, res, volume

INIT = {"AWS::CloudFormation::Init": {"config": {"packages": {"yum": {"httpd": []}}}}}


def instance(**properties):
    return res("AWS::EC2::Instance", **LEAST, **properties)


def test_an_instance_is_set_up_for_the_cfn_tools_and_new_metadata_leaves_it_be(stack, sandbox, cloud):
    def template(metadata):
        host = instance(SubnetId=ref("subnet"), UserData="#!/bin/sh\ncfn-init", Tags=pairs(role="web"))
        return hot({**NET, "host": host | {"metadata": metadata}}, outputs=outputs(ip=attr("host", "PublicIp")))

    stack.apply(template(INIT))

    found, writes = parts(user_data(stack, sandbox)), cloud.writes()
    assert yaml.safe_load(found["cloud-config"].get_payload())["user"] == {"name": "ec2-user"}
    assert (found["cfn-userdata"].get_payload(), boot_metadata(stack, sandbox)) == ("#!/bin/sh\ncfn-init", INIT)
    assert cloud.get("server", stack.ids()["host"])["metadata"] == {"role": "web"}
    assert stack.outputs()["ip"].startswith("10.9.0.")
    assert (actions(stack.apply(template({}))), cloud.writes()) == ({"host": "update"}, writes)


def test_interfaces_go_by_their_index_and_change_in_place(stack, cloud):
    def template(*interfaces):
        read = outputs(host=attr("host", "PrivateIp"), two=attr("two", "PrivateIpAddress"))
        return hot({**NET, "one": NIC, "two": NIC, "host": instance(NetworkInterfaces=interfaces)}, outputs=read)

    stack.apply(template({"NetworkInterfaceId": ref("one"), "DeviceIndex": "5"}, ref("two")))
    assert stack.outputs()["host"] == stack.outputs()["two"]

    plan, ids = stack.apply(template(ref("one"))), stack.ids()

    assert (actions(plan), change(plan, "host").disruption) == ({"host": "update"}, "restart")
    assert [it["id"] for it in cloud.list("port", device_id=ids["host"])] == [ids["one"]]


def test_a_rebuilt_instance_gets_its_volumes_and_its_address_back(stack, cloud):
    resources = {
        **ROUTED,
        "given": volume(),
        "disk": res("AWS::EC2::Volume", AvailabilityZone="nova", Size=1),
        "host": instance(SubnetId=ref("subnet"), Volumes=[{"Device": "/dev/vdb", "VolumeId": ref("given")}]),
        "plug": res("AWS::EC2::VolumeAttachment", InstanceId=ref("host"), VolumeId=ref("disk"), Device="/dev/vdc"),
        "eip": res("AWS::EC2::EIP"),
        "lead": res("AWS::EC2::EIPAssociation", AllocationId=attr("eip", "AllocationId"), InstanceId=ref("host")),
    }
    stack.apply(hot(resources, outputs=outputs(address=ref("eip"))))

    assert actions(stack.heal("host")) == dict.fromkeys(("host", "plug", "lead"), "replace")

    ids, address = stack.ids(), cloud.get("floatingip", stack.ids()["eip"])
    assert {cloud.get("volume", ids[it])["attachments"][0]["server_id"] for it in ("given", "disk")} == {ids["host"]}
    assert cloud.get("port", address["port_id"])["device_id"] == ids["host"]
    assert address["floating_ip_address"] == stack.outputs()["address"]


def test_an_association_that_names_both_ends_another_way_still_holds(stack):
    def template(**ends):
        parts = {"nic": NIC, "host": instance(NetworkInterfaces=[ref("nic")]), "eip": res("AWS::EC2::EIP")}
        return hot({**ROUTED, **parts, "lead": res("AWS::EC2::EIPAssociation", **ends)})

    stack.apply(template(EIP=ref("eip"), InstanceId=ref("host")))
    stack.apply(template(AllocationId=attr("eip", "AllocationId"), NetworkInterfaceId=ref("nic")))

    assert stack.check() == {}


def test_a_block_device_is_made_from_a_snapshot_and_goes_with_the_instance(stack, cloud):
    source = cloud.create("volume", size=1)["id"]
    cloud.until(lambda: cloud.get("volume", source)["status"] == "available")
    snapshot = cloud.request("block-storage", "POST", "/snapshots", {"snapshot": {"volume_id": source}})[1]["snapshot"]
    path = f"/snapshots/{snapshot['id']}"
    cloud.until(lambda: cloud.request("block-storage", "GET", path)[1]["snapshot"]["status"] == "available")
    devices = [{"DeviceName": "vdb", "Ebs": {"SnapshotId": snapshot["id"], "VolumeSize": "2"}}]

    stack.apply(hot({**NET, "host": instance(SubnetId=ref("subnet"), BlockDeviceMappings=devices)}))

    assert {(it["size"], it["snapshot_id"]) for it in cloud.list("volume")} == {(1, None), (2, snapshot["id"])}
    stack.apply(hot({}))
    cloud.request("block-storage", "DELETE", path)
    cloud.until(lambda: cloud.request("block-storage", "GET", path)[0] == 404)
    cloud.delete("volume", source)


def test_a_groups_rules_are_neutrons(stack, cloud):
    rules = [
        tcp("80", CidrIp="10.0.0.0/8"),
        {"IpProtocol": "ICMP", "FromPort": -1},
        {"IpProtocol": -1, "CidrIp": "10.1.0.0/16"},
    ]

    stack.apply(hot({"it": res("AWS::EC2::SecurityGroup", GroupDescription="web", SecurityGroupIngress=rules)}))

    made = cloud.get("security_group", stack.ids()["it"])["security_group_rules"]
    assert {(it["direction"], it["protocol"], it["port_range_min"], it["remote_ip_prefix"]) for it in made} == {
        ("ingress", "tcp", 80, "10.0.0.0/8"),
        ("ingress", "icmp", None, None),
        ("ingress", None, None, "10.1.0.0/16"),
        ("egress", None, None, None),
    }


def test_faults_are_told_in_ec2s_words(stack):
    resources = {
        "a": instance(NetworkInterfaces=[{"DeviceIndex": 0}], SecurityGroups=["default"], UserData="x" * 70000),
        "b": res("AWS::EC2::SecurityGroup", GroupDescription="b", SecurityGroupEgress=[tcp("http")]),
        "c": res("AWS::EC2::Volume", AvailabilityZone="nova"),
        "d": res("AWS::EC2::EIPAssociation", EIP="10.0.0.1"),
    }

    with pytest.raises(InputError) as refusal:
        stack.plan(hot(resources))

    assert "http" not in str(refusal.value)
    said = ["'NetworkInterfaces.0' must", "and 'SecurityGroups' cannot", "UserData comes to", "'FromPort' must"]
    assert [it for it in (*said, "either 'Size'", "either 'InstanceId'") if it not in str(refusal.value)] == []


def _each_part_unknown(value):
    yield attr("later", "status")
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if not str(key).startswith(("get_", "list_join")):
            for part in _each_part_unknown(value[key]):
                yield {**value, key: part} if isinstance(value, dict) else [*value[:key], part, *value[key + 1 :]]


@pytest.mark.parametrize("case", [it for it in CASES if it.more], ids=lambda it: it.type)
def test_any_part_may_be_unknown_in_a_plan(stack, case):
    stack.apply(case.template())
    given = {**case.least, **case.more}
    if case.type == "AWS::EC2::Instance":
        given["BlockDeviceMappings"] = [{"DeviceName": "vdb", "Ebs": {"SnapshotId": attr("later", "status")}}]

    for properties in _each_part_unknown(given):
        later = res("OS::Neutron::Net")
        plan = stack.plan(hot({**case.needs, "later": later, "it": {"type": case.type, "properties": properties}}))

        assert actions(plan)["it"] in ("update", "replace")


@pytest.mark.parametrize(
    ("name", "successor"),
    [("CloudWatch::Alarm", "Aodh"), ("ElasticLoadBalancing::LoadBalancer", "Octavia"), ("RDS::DBInstance", "Trove")],
)
def test_a_type_that_heat_builds_on_what_is_gone_is_refused_with_its_successor(stack, name, successor):
    with pytest.raises(InputError, match="is not supported: Heat makes a") as refused:
        stack.plan(hot({"it": res(f"AWS::{name}")}))

    assert refused.value.problems[0].hint.startswith(f"OS::{successor}::")

from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res, volume

LEAST = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
NET = {
    "net": res("OS::Neutron::Net"),
    "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
}
GROUPS = {name: res("AWS::EC2::SecurityGroup", GroupDescription=name) for name in ("a", "b")}
ROUTED = {
    **NET,
    "router": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "route": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
}
HOST = res("AWS::EC2::Instance", **LEAST, SubnetId=ref("subnet"))
NIC = res("AWS::EC2::NetworkInterface", SubnetId=ref("subnet"))
VPC = {"vpc": res("AWS::EC2::VPC"), "subnet": res("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.9.0.0/24")}
TABLE = res("AWS::EC2::RouteTable", VpcId=ref("vpc"))
ASSOCIATION = res("AWS::EC2::SubnetRouteTableAssociation", RouteTableId=ref("table"), SubnetId=ref("subnet"))
ATTACHMENT = res("AWS::EC2::VPCGatewayAttachment", VpcId=ref("vpc"), InternetGatewayId=ref("igw"))


def pairs(**values):
    return [{"Key": key, "Value": value} for key, value in values.items()]


def tcp(port, **more):
    return {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **more}


CASES = [
    Case(
        "AWS::EC2::Instance",
        {**LEAST, "SubnetId": ref("subnet")},
        {
            "KeyName": ref("key"),
            "UserData": "#!/bin/sh\n",
            "AvailabilityZone": "nova",
            "SecurityGroups": [ref("a")],
            "SecurityGroupIds": [ref("b")],
            "Tags": pairs(role="web"),
            "NovaSchedulerHints": pairs(note="a"),
            "Volumes": [{"Device": "/dev/vdb", "VolumeId": ref("disk")}],
        },
        update={"InstanceType": "m1.small", "Tags": pairs(role="db")},
        replace={"UserData": "#!/bin/bash\n"},
        needs={**NET, **GROUPS, "disk": volume(), "key": res("OS::Nova::KeyPair", name=named("key"))},
        shows={"AvailabilityZone": "nova"},
    ),
    Case(
        "AWS::EC2::SecurityGroup",
        {"GroupDescription": "web"},
        {
            "VpcId": "any",
            "SecurityGroupIngress": [tcp(80, CidrIp="10.0.0.0/8"), tcp("22", SourceSecurityGroupId=ref("a"))],
            "SecurityGroupEgress": [{"IpProtocol": "icmp", "FromPort": -1, "ToPort": -1}],
        },
        update={
            "SecurityGroupIngress": [tcp(443, SourceSecurityGroupName=ref("a"))],
            "SecurityGroupEgress": [tcp(53)],
        },
        replace={"GroupDescription": "db"},
        needs={"a": GROUPS["a"]},
    ),
    Case(
        "AWS::EC2::NetworkInterface",
        {"SubnetId": ref("subnet")},
        {"PrivateIpAddress": "10.9.0.9", "GroupSet": [ref("a")], "Description": "a", "Tags": pairs(a="b")},
        update={"GroupSet": [ref("b")]},
        replace={"Description": "b"},
        needs={**NET, **GROUPS},
        shows={"PrivateIpAddress": "10.9.0.9"},
    ),
    Case(
        "AWS::EC2::Volume",
        {"AvailabilityZone": "nova", "Size": "1", "Tags": pairs(a="b"), "SnapshotId": ""},
    ),
    Case(
        "AWS::EC2::VolumeAttachment",
        {"InstanceId": ref("host"), "VolumeId": ref("disk"), "Device": "/dev/vdb"},
        replace={"Device": "/dev/vdc"},
        needs={**NET, "host": HOST, "disk": res("AWS::EC2::Volume", AvailabilityZone="nova", Size=1)},
        null=("show",),
    ),
    Case(
        "AWS::EC2::EIP",
        {},
        {"Domain": "vpc", "InstanceId": ref("one")},
        update={"InstanceId": ref("two")},
        needs={**ROUTED, "one": HOST, "two": HOST},
    ),
    Case(
        "AWS::EC2::EIPAssociation",
        {"EIP": ref("eip"), "InstanceId": ref("host")},
        replace={"NetworkInterfaceId": ref("nic")},
        needs={**ROUTED, "host": HOST, "nic": NIC, "eip": res("AWS::EC2::EIP")},
        null=("show",),
    ),
    Case("AWS::EC2::VPC", {}, {"CidrBlock": "10.9.0.0/16", "Tags": pairs(a="b")}, replace={"CidrBlock": "10.0.0.0/8"}),
    Case(
        "AWS::EC2::Subnet",
        VPC["subnet"]["properties"],
        {"AvailabilityZone": "nova", "Tags": pairs(a="b")},
        replace={"CidrBlock": "10.9.0.0/23"},
        needs={"vpc": VPC["vpc"]},
        shows={"AvailabilityZone": "nova"},
    ),
    Case(
        "AWS::EC2::RouteTable",
        TABLE["properties"],
        {"Tags": pairs(a="b")},
        replace={"Tags": pairs(a="c")},
        needs={"vpc": VPC["vpc"], "out": res(ATTACHMENT["type"], VpcId=ref("vpc"))},
    ),
    Case(
        "AWS::EC2::SubnetRouteTableAssociation",
        ASSOCIATION["properties"],
        replace={"RouteTableId": ref("other")},
        needs={**VPC, "table": TABLE, "other": TABLE},
        null=("show",),
    ),
    Case("AWS::EC2::InternetGateway", {}, {"Tags": pairs(a="b")}, replace={"Tags": pairs(a="c")}, null=("show",)),
    Case(
        "AWS::EC2::VPCGatewayAttachment",
        {"VpcId": ref("vpc")},
        {"InternetGatewayId": ref("igw")},
        replace={"InternetGatewayId": "other"},
        needs={"vpc": VPC["vpc"], "table": TABLE, "igw": res("AWS::EC2::InternetGateway")},
        null=("show",),
    ),
]


class TestEc2(Conformance):
    elsewhere = {
        "AWS::EC2::Instance": (("BlockDeviceMappings", "NetworkInterfaces"), "resources/test_ec2.py"),
        "AWS::EC2::EIPAssociation": (("AllocationId",), "resources/test_ec2.py"),
    }
    cases = CASES

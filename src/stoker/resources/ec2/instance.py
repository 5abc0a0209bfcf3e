"""AWS::EC2::Instance."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from stoker.model.changes import Disruption
from stoker.model.values import Unknown, Value, is_known
from stoker.resources.base import Attributes, Context, Peers, Properties
from stoker.resources.declaring import changeable, entries, exclusive
from stoker.resources.ec2.lists import PAIR, as_map, joined, renamed
from stoker.resources.ec2.translated import Translated
from stoker.resources.empty_values import default_group
from stoker.resources.nova import disks, networks, user_data
from stoker.resources.nova.server import Server
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.partial import unknown_from

_GROUP = Property(Shape.STRING, refers="neutron.security_group")
_VOLUME = {
    "Device": Property(Shape.STRING, "The device to ask for. Nova may pick another.", required=True),
    "VolumeId": Property(Shape.STRING, "The volume.", required=True, refers="cinder.volume"),
}
_EBS = {
    "SnapshotId": Property(Shape.STRING, "The snapshot to make it from.", required=True, refers="cinder.snapshot"),
    "VolumeSize": Property(Shape.INTEGER, "In GiB; else the snapshot's."),
    "DeleteOnTermination": Property(Shape.BOOLEAN, "It goes when the instance does.", default=True),
}
_DEVICE = {
    "DeviceName": Property(Shape.STRING, "Its name in the guest; vda boots.", required=True),
    "Ebs": Property(Shape.MAP, "The volume to make.", required=True, fields=_EBS),
}
_ADDRESSES = ("PrivateIp", "PublicIp", "PrivateDnsName", "PublicDnsName")


class Instance(Translated):
    """A virtual machine, whose user data is a script for the cfn-tools."""

    name = "AWS::EC2::Instance"
    microversion = Server.microversion
    native = Server()
    snapshots = False
    properties = {
        "ImageId": Property(Shape.STRING, "What it boots from.", required=True, refers="glance.image"),
        "InstanceType": changeable(
            Shape.STRING, "Its flavor.", required=True, refers="nova.flavor", disruption=Disruption.RESTART
        ),
        "KeyName": Property(Shape.STRING, "The key pair to log in with, as ec2-user.", refers="nova.keypair"),
        "UserData": Property(Shape.STRING, "A script for its first boot."),
        "AvailabilityZone": Property(Shape.STRING, "The zone to run in."),
        "SubnetId": changeable(Shape.STRING, "A subnet to make its port on.", refers="neutron.subnet"),
        "NetworkInterfaces": changeable(
            Shape.LIST, "Ports: ids, or maps of NetworkInterfaceId and DeviceIndex. They override SubnetId."
        ),
        "SecurityGroups": Property(
            Shape.LIST,
            "The groups of its port.",
            item=_GROUP,
            if_empty=default_group("SecurityGroupIds", "NetworkInterfaces"),
        ),
        "SecurityGroupIds": Property(
            Shape.LIST, "More such groups.", item=_GROUP, if_empty=default_group("SecurityGroups", "NetworkInterfaces")
        ),
        "Tags": changeable(Shape.LIST, "Its metadata in Nova.", item=PAIR),
        "NovaSchedulerHints": Property(Shape.LIST, "Wishes about its host.", item=PAIR),
        "Volumes": Property(Shape.LIST, "Volumes to attach.", default=[], item=Property(Shape.MAP, fields=_VOLUME)),
        "BlockDeviceMappings": Property(Shape.LIST, "Volumes to make.", item=Property(Shape.MAP, fields=_DEVICE)),
    }
    attributes = {
        **dict.fromkeys(_ADDRESSES, Attribute("Its first address.", depends=("SubnetId", "NetworkInterfaces"))),
        "AvailabilityZone": Attribute("The zone that it runs in.", on_demand=True),
        "show": Server.attributes["show"],
    }
    becomes = {
        "ImageId": "image",
        "InstanceType": "flavor",
        "KeyName": "key_name",
        "UserData": "user_data",
        "AvailabilityZone": "availability_zone",
        "Tags": "metadata",
        "NovaSchedulerHints": "scheduler_hints",
        **dict.fromkeys(("NetworkInterfaces", "SubnetId"), "networks"),
        **dict.fromkeys(("SecurityGroups", "SecurityGroupIds"), "security_groups"),
        **dict.fromkeys(("BlockDeviceMappings", "Volumes"), disks.NEW),
    }

    def convert(self, properties: Properties) -> Properties:
        subnet = [{"subnet": properties["SubnetId"]}] if "SubnetId" in properties else []
        return {
            "networks": _ports(properties.get("NetworkInterfaces", [])) or subnet,
            "security_groups": joined(properties, SecurityGroups=str, SecurityGroupIds=str),
            "metadata": as_map(properties, "Tags"),
            "scheduler_hints": as_map(properties, "NovaSchedulerHints", repeats=True),
            disks.NEW: joined(properties, BlockDeviceMappings=_new_disk, Volumes=_given_disk),
            user_data.LOGIN: "ec2-user",
        }

    def derive(self, attributes: Attributes) -> Attributes:
        return dict.fromkeys(_ADDRESSES, attributes["first_address"] or "0.0.0.0")

    def validate(self, properties: Properties) -> Iterator[Flaw]:
        yield from exclusive(properties, "NetworkInterfaces", "SecurityGroups")
        yield from exclusive(properties, "NetworkInterfaces", "SecurityGroupIds")
        interfaces = properties.get("NetworkInterfaces")
        for index, entry in enumerate(interfaces if isinstance(interfaces, list) else ()):
            if is_known(entry) and not _placed(entry, index):
                rule = "must be a port's id, or a map of NetworkInterfaceId and a whole number as DeviceIndex"
                yield Flaw(("NetworkInterfaces", index), f"property 'NetworkInterfaces.{index}' {rule}")
        for flaw in user_data.flaws(self.translate(properties)):
            yield Flaw(("UserData",), flaw.message.replace("user_data", "UserData"))

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        ports = [entry.get("port", "") for entry in networks.known_entries(self.translate(properties))]
        return [*filter(None, ports), *super().uses(properties, metadata, peers)]

    async def fetch(self, context: Context, attribute: str) -> Any:
        shown = await super().fetch(context, "show")
        return shown if attribute == "show" else shown and shown.get("OS-EXT-AZ:availability_zone")


def _ports(interfaces: Value) -> Value:
    """In the order of their indexes, which is not known unless each of them is."""
    if isinstance(interfaces, Unknown):
        return interfaces
    if unknown := unknown_from(used=[entry.get("DeviceIndex") for entry in entries(interfaces)]):
        return unknown
    placed = filter(None, (_placed(entry, index) for index, entry in enumerate(interfaces)))
    return [{"port": port} for _, port in sorted(placed, key=lambda it: it[0])]


def _placed(entry: Value, index: int) -> tuple[int, Value] | None:
    """An interface's index and its port, or None if it is faulty."""
    port, place = (
        (entry.get("NetworkInterfaceId"), entry.get("DeviceIndex")) if isinstance(entry, dict) else (entry, index)
    )
    is_sound = port and isinstance(port, str | Unknown) and re.fullmatch("[0-9]{1,9}", str(place))
    return (int(str(place)), port) if is_sound else None


def _new_disk(device: Properties) -> Value:
    if unknown := unknown_from(used=device["DeviceName"]) or (isinstance(device["Ebs"], Unknown) and device["Ebs"]):
        return unknown
    name = device["DeviceName"]
    ebs = renamed(
        device["Ebs"], SnapshotId="snapshot_id", VolumeSize="volume_size", DeleteOnTermination="delete_on_termination"
    )
    return {**ebs, "device_name": name, "boot_index": 0 if name in ("vda", "/dev/vda") else -1}


def _given_disk(volume: Properties) -> Value:
    return {**renamed(volume, VolumeId="volume_id", Device="device_name"), "boot_index": -1}

"""AWS::AutoScaling::LaunchConfiguration."""

from collections.abc import Iterable

from stoker.cloud import Cloud
from stoker.cloud.collections import SERVERS
from stoker.model.records import Copy
from stoker.model.values import Unknown, Value, reveal
from stoker.resources.base import Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import entries
from stoker.resources.ec2.lists import PAIR
from stoker.resources.empty_values import default_group
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update, is_note

MODEL = Property(Shape.STRING, "A server whose image, flavor, key and groups are copied.", refers="nova.server")

_COPIED = "(copied)"
_EBS = {
    "SnapshotId": Property(Shape.STRING, "The snapshot to make it from.", refers="cinder.snapshot"),
    "VolumeSize": Property(Shape.STRING, "In GiB."),
    "DeleteOnTermination": Property(Shape.BOOLEAN, "It goes with its instance.", default=True),
}
_DEVICE = {
    "DeviceName": Property(Shape.STRING, "Such as vdb.", required=True),
    "Ebs": Property(Shape.MAP, "The volume.", fields=_EBS),
}


class Modelled(ResourceType):
    """May take its settings from the server in `InstanceId`, which is read once."""

    service = "compute"

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if not (model := wanted.get("InstanceId")) or not isinstance(model, str):
            return wanted
        if copy and copy.properties.get("InstanceId") == model:
            return {**wanted, _COPIED: copy.properties[_COPIED]}
        if (server := await cloud.read(SERVERS, model)) is None:
            raise StepFailed(f"the server {model} no longer exists")
        copied = {
            "ImageId": (server["image"] or {}).get("id"),
            "InstanceType": server["flavor"]["id"],
            "KeyName": server.get("key_name"),
            "SecurityGroups": sorted({group["name"] for group in server.get("security_groups") or ()}),
        }
        if not copied["ImageId"] and not wanted.get("ImageId"):
            raise StepFailed(f"the server {model} boots from a volume, so it has no image to copy")
        return {**wanted, _COPIED: {name: value for name, value in copied.items() if value}}

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return name == _COPIED or super().same(name, wanted, copy)


class LaunchConfiguration(Modelled):
    """What a group makes its instances from."""

    name = "AWS::AutoScaling::LaunchConfiguration"
    metadata_update = Update.REPLACE
    properties = {
        "ImageId": Property(Shape.STRING, "The image.", refers="glance.image"),
        "InstanceType": Property(Shape.STRING, "The flavor.", refers="nova.flavor"),
        "InstanceId": MODEL,
        "KeyName": Property(Shape.STRING, "The key pair.", refers="nova.keypair"),
        "UserData": Property(Shape.STRING, "What each instance is given at boot."),
        "SecurityGroups": Property(Shape.LIST, "Their names or ids.", if_empty=default_group()),
        "BlockDeviceMappings": Property(Shape.LIST, "Volumes for each.", item=Property(Shape.MAP, fields=_DEVICE)),
        "NovaSchedulerHints": Property(Shape.LIST, "Hints for the scheduler.", item=PAIR),
    }
    attributes = {"show": Attribute("Always null.")}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not properties.get("InstanceId") and not (properties.get("ImageId") and properties.get("InstanceType")):
            yield Flaw((), "it needs both 'ImageId' and 'InstanceType', or else 'InstanceId'")
        for device in entries(properties.get("BlockDeviceMappings")):
            if not isinstance(volume := device.get("Ebs", {}), Unknown) and not volume.get("SnapshotId"):
                yield Flaw(("BlockDeviceMappings",), "each of BlockDeviceMappings needs an 'Ebs' with a 'SnapshotId'")


def copied(properties: Properties) -> dict[str, Value]:
    """What an instance takes from the server in `InstanceId`, if there is one."""
    if _COPIED in properties or not reveal(properties.get("InstanceId")):
        return dict(reveal(properties.get(_COPIED, {})))
    return dict.fromkeys(("ImageId", "InstanceType", "KeyName", "SecurityGroups"), Unknown("", "InstanceId"))


def for_instance(configuration: Properties) -> dict[str, Value]:
    own = {name: value for name, value in configuration.items() if name != "InstanceId" and not is_note(name)}
    return copied(configuration) | own

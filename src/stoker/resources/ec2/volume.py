"""AWS::EC2::Volume and AWS::EC2::VolumeAttachment."""

from collections.abc import Iterator
from functools import partial

from stoker.resources.base import Properties
from stoker.resources.cinder import volume, volume_attachment
from stoker.resources.declaring import SHOW, between
from stoker.resources.ec2.lists import PAIR, as_map
from stoker.resources.ec2.translated import Translated
from stoker.resources.schema import Flaw, Property, Shape, Update
from stoker.template import AllowedPattern

_fixed = partial(Property, update=Update.REFUSE)


class Volume(Translated):
    """A disk that outlives the instances that use it."""

    name = "AWS::EC2::Volume"
    native = volume.Volume()
    properties = {
        "AvailabilityZone": _fixed(Shape.STRING, "Where to put it.", required=True),
        "Size": _fixed(Shape.INTEGER, "In GiB.", constraints=between(1)),
        "SnapshotId": _fixed(Shape.STRING, "A backup to fill it with.", refers="cinder.backup"),
        "Tags": _fixed(Shape.LIST, "Its metadata in Cinder.", item=PAIR),
    }
    attributes = {"show": SHOW}
    becomes = {"AvailabilityZone": "availability_zone", "Size": "size", "SnapshotId": "backup_id", "Tags": "metadata"}

    def convert(self, properties: Properties) -> Properties:
        return {"metadata": as_map(properties, "Tags")}

    def validate(self, properties: Properties) -> Iterator[Flaw]:
        if not properties.keys() & {"Size", "SnapshotId"}:
            yield Flaw((), "either 'Size' or 'SnapshotId' is required")


class VolumeAttachment(Translated):
    """Plugs a volume into an instance."""

    name = "AWS::EC2::VolumeAttachment"
    native = volume_attachment.VolumeAttachment()
    # Heat refuses to change these, and so cannot replace the instance either.
    properties = {
        "InstanceId": Property(Shape.STRING, "The instance.", required=True, refers="nova.server"),
        "VolumeId": Property(Shape.STRING, "The volume.", required=True, refers="cinder.volume"),
        "Device": Property(
            Shape.STRING,
            "The device to ask for. Nova may pick another.",
            required=True,
            constraints=(AllowedPattern("/dev/vd[b-z]"),),
        ),
    }
    attributes = native.attributes
    becomes = {"InstanceId": "instance_uuid", "VolumeId": "volume_id", "Device": "mountpoint"}

"""What OS::Cinder::Volume takes and gives."""

import json

from stoker.cloud import Document
from stoker.model.changes import Disruption
from stoker.resources.base import Attributes
from stoker.resources.empty_values import switched_off
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.template.constraints import Range

TOKEN = "stoker_token"
"""The key, in a volume's metadata, of the token that it was created with."""

CINDERS_OWN_METADATA = ("readonly", "attached_mode")

TYPE_IS_COMPLETE = "volume type"
"""The fact that a type has its encryption and its QoS. A volume gets them only if they are there first."""

PROPERTIES = {
    "size": Property(Shape.INTEGER, "In GiB. It can only grow.", update=Update.IN_PLACE, constraints=(Range(min=1),)),
    "name": Property(Shape.STRING, "Its name; generated if not given.", update=Update.IN_PLACE),
    "description": Property(Shape.STRING, "What it is for.", update=Update.IN_PLACE),
    "metadata": Property(Shape.MAP, "Strings to keep with it.", default={}, update=Update.IN_PLACE),
    "volume_type": Property(Shape.STRING, "The kind of storage.", refers="cinder.vtype", update=Update.IN_PLACE),
    "availability_zone": Property(Shape.STRING, "Where to put it."),
    "image": Property(Shape.STRING, "An image to fill it with.", refers="glance.image", formerly=("imageRef",)),
    "snapshot_id": Property(Shape.STRING, "A snapshot to fill it with.", refers="cinder.snapshot"),
    "source_volid": Property(Shape.STRING, "A volume to clone.", refers="cinder.volume"),
    "backup_id": Property(
        Shape.STRING,
        "A backup to fill it with. A new one overwrites it.",
        refers="cinder.backup",
        update=Update.IN_PLACE,
        disruption=Disruption.DATA_LOSS,
    ),
    "read_only": Property(
        Shape.BOOLEAN,
        "Forbid writes. It is detached while this changes.",
        update=Update.IN_PLACE,
        disruption=Disruption.RESTART,
        if_empty=switched_off("allow writes again"),
    ),
    "scheduler_hints": Property(Shape.MAP, "Advice on where to put it."),
    "multiattach": Property(Shape.BOOLEAN, "Obsolete: the volume type decides this.", default=False),
}

_AS_TEXT = {
    "availability_zone": Attribute("Where it is.", depends=("availability_zone",)),
    "size": Attribute("Its GiB, as text.", depends=("size",)),
    "snapshot_id": Attribute("The snapshot that filled it, or 'None'.", depends=("snapshot_id",)),
    "source_volid": Attribute("The volume that it is a clone of, or 'None'.", depends=("source_volid",)),
    "volume_type": Attribute("The name of its type.", depends=("volume_type",)),
    "status": Attribute("Such as available or in-use.", live=True),
    "created_at": Attribute("When it was made."),
    "bootable": Attribute("Whether a server can boot from it, as text.", depends=("backup_id",)),
    "encrypted": Attribute("Whether it is encrypted, as text.", depends=("volume_type",)),
    "multiattach": Attribute("Whether servers can share it, as text.", depends=("volume_type",)),
    "attachments": Attribute("The old form of attachments_list, as text.", live=True),
}

ATTRIBUTES = _AS_TEXT | {
    "display_name": Attribute("Its name.", depends=("name",)),
    "display_description": Attribute("Its description.", depends=("description",)),
    "metadata": Attribute("Its metadata, as JSON text.", depends=("metadata", "read_only")),
    "metadata_values": Attribute("Its metadata, as a map.", depends=("metadata", "read_only")),
    "attachments_list": Attribute("Where it is attached.", live=True),
    "show": Attribute("All that Cinder says of it.", depends=None, live=True),
}


def attributes_of(volume: Document) -> Attributes:
    metadata = {key: value for key, value in volume["metadata"].items() if key != TOKEN}
    return {name: str(volume.get(name)) for name in _AS_TEXT} | {
        "display_name": volume["name"],
        "display_description": volume["description"],
        "metadata": json.dumps(metadata),
        "metadata_values": metadata,
        "attachments_list": volume["attachments"],
        "show": {**volume, "metadata": metadata},
    }

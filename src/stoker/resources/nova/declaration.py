"""The properties and attributes of OS::Nova::Server."""

from typing import Any

from msgspec.structs import replace

from stoker.model.changes import Disruption
from stoker.resources.base import METADATA
from stoker.resources.declaring import changeable
from stoker.resources.empty_values import default_group
from stoker.resources.guests import polling
from stoker.resources.neutron.port import Port
from stoker.resources.schema import Attribute, Property, Shape, Update, Widening
from stoker.template.constraints import AllowedValues, Format, Range


def _choice(description: str, *values: str, **more: Any) -> Property:
    return Property(Shape.STRING, description, constraints=(AllowedValues(values),), **more)


def _policy(description: str, default: str, *others: str) -> Property:
    return _choice(description, default, *others, default=default, update=Update.IN_PLACE)


_DISK = {
    "device_name": Property(Shape.STRING, "Its name in the guest, such as vda.", required=True),
    "volume_id": Property(Shape.STRING, "A volume to attach.", refers="cinder.volume"),
    "snapshot_id": Property(Shape.STRING, "A snapshot to make a volume from.", refers="cinder.snapshot"),
    "volume_size": Property(Shape.INTEGER, "The size of a new volume, in GiB."),
    "delete_on_termination": Property(Shape.BOOLEAN, "The volume goes when the server does."),
}

_DISK_V2 = _DISK | {
    "device_name": Property(Shape.STRING, "Its name in the guest, such as vda."),
    "image": Property(Shape.STRING, "An image to make a volume from.", refers="glance.image", formerly=("image_id",)),
    "swap_size": Property(Shape.INTEGER, "The size of a swap disk, in MiB."),
    "ephemeral_size": Property(Shape.INTEGER, "The size of a scratch disk, in GiB.", constraints=(Range(min=1),)),
    "ephemeral_format": _choice("The file system of a scratch disk.", "ext2", "ext3", "ext4", "xfs", "ntfs"),
    "device_type": _choice("What the guest takes it for.", "cdrom", "disk"),
    "disk_bus": _choice("The bus that it is on.", "ide", "lame_bus", "sata", "scsi", "usb", "virtio"),
    "boot_index": Property(Shape.INTEGER, "Its place in the boot order, or -1. A volume has 0 unless told."),
    "volume_type": Property(Shape.STRING, "The type of a new volume.", refers="cinder.vtype"),
}

_EXTRAS = {
    name: Port.properties[name]
    for name in (
        "admin_state_up",
        "allowed_address_pairs",
        "binding:vnic_type",
        "mac_address",
        "no_fixed_ips",
        "port_security_enabled",
        "propagate_uplink_status",
        "qos_policy",
        "value_specs",
    )
}

_NETWORK = {
    "network": Property(Shape.STRING, "A network to make a port on.", refers="neutron.network", formerly=("uuid",)),
    "subnet": Property(Shape.STRING, "A subnet to make a port on.", refers="neutron.subnet"),
    "port": Property(Shape.STRING, "A port that exists.", refers="neutron.port"),
    "fixed_ip": Property(Shape.STRING, "The new port's address.", constraints=(Format("ip_addr"),)),
    "port_extra_properties": Property(Shape.MAP, "The new port's settings.", fields=_EXTRAS),
    "floating_ip": Property(Shape.STRING, "The id of a floating IP to point at the port."),
    "tag": Property(Shape.STRING, "A label by which the guest can tell the interface."),
    "allocate_network": _choice("No network, or the project's own. It stands alone.", "none", "auto"),
}

PROPERTIES = {
    "name": changeable(Shape.STRING, "Its name; else one is generated."),
    "flavor": changeable(Shape.STRING, "Its size.", required=True, refers="nova.flavor", disruption=Disruption.RESTART),
    "flavor_update_policy": _policy("What a new flavor does.", "RESIZE", "REPLACE"),
    "image": changeable(Shape.STRING, "What it boots from.", refers="glance.image", disruption=Disruption.DATA_LOSS),
    "image_update_policy": _policy("What a new image does.", "REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"),
    "user_data": changeable(
        Shape.STRING, "Text for its first boot, or a config's id.", default="", disruption=Disruption.DATA_LOSS
    ),
    "user_data_update_policy": _policy("What new user data does.", "REPLACE", "IGNORE", "REBUILD"),
    "user_data_format": _choice(
        "How user data is wrapped.", "HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG", default="HEAT_CFNTOOLS"
    ),
    "networks": changeable(
        Shape.LIST,
        "Its interfaces, in order.",
        item=Property(Shape.MAP, fields=_NETWORK),
        if_empty=Widening("let Nova choose its network", "Name a network, or give allocate_network.", restricted=bool),
    ),
    "security_groups": Property(
        Shape.LIST,
        "The groups of the ports that are made for it.",
        default=[],
        item=Property(Shape.STRING, refers="neutron.security_group"),
        if_empty=default_group(),
    ),
    "block_device_mapping": Property(Shape.LIST, "Its volumes; vda boots.", item=Property(Shape.MAP, fields=_DISK)),
    "block_device_mapping_v2": Property(Shape.LIST, "Its disks.", item=Property(Shape.MAP, fields=_DISK_V2)),
    "key_name": Property(Shape.STRING, "The key pair to log in with. Empty means none.", refers="nova.keypair"),
    "admin_pass": changeable(Shape.STRING, "The administrator's password.", secret=True),
    "admin_user": Property(Shape.STRING, "Retired: as in Heat, the image chooses the user."),
    "availability_zone": Property(Shape.STRING, "The zone to run in."),
    "scheduler_hints": Property(Shape.MAP, "Wishes about its host, such as a server group."),
    "metadata": changeable(Shape.MAP, "Keys for the guest to read. What is not text becomes JSON.", default={}),
    "tags": changeable(Shape.LIST, "Labels to find it by.", item=Property(Shape.STRING)),
    "config_drive": Property(Shape.BOOLEAN, "Offer metadata on a disk too."),
    "diskConfig": _choice("Whether Nova grows the root partition.", "AUTO", "MANUAL"),
    "personality": Property(Shape.MAP, "Files to put in the guest, by path.", default={}),
    "reservation_id": Property(Shape.STRING, "Not supported: Nova chooses it."),
    **polling.PROPERTIES,
}

ATTRIBUTES = {
    "name": Attribute("Its name.", depends=("name",)),
    "addresses": Attribute(
        "Each address with its port, by network name and id.", depends=("networks",), live=True, on_demand=True
    ),
    "networks": Attribute("Its addresses, by network name and id.", depends=("networks",), live=True),
    "first_address": Attribute("One of its fixed addresses.", depends=("networks",), live=True),
    "accessIPv4": Attribute("The IPv4 address that was set by hand for reaching it."),
    "accessIPv6": Attribute("The IPv6 address that was set by hand for reaching it."),
    "instance_name": Attribute("Its name on the hypervisor, which only an admin sees."),
    "tags": Attribute("Its tags.", depends=("tags",)),
    "console_urls": Attribute("An address for each kind of console.", on_demand=True),
    "os_collect_config": replace(polling.ATTRIBUTE, depends=(*polling.PROPERTIES, METADATA, "user_data")),
    "show": Attribute("All that Nova shows.", depends=None, on_demand=True),
}

NO_AGENT = Attribute("Empty, since the guest does not poll.")

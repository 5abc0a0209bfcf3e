"""The types of Manila, the shared file system service."""

TYPES = {
    "OS::Manila::SecurityService": "share_network",
    "OS::Manila::Share": "share",
    "OS::Manila::ShareNetwork": "share_network",
    "OS::Manila::ShareType": "share_type",
}

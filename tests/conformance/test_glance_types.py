import os

from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance

LOCATION = os.environ.get("LAB_IMAGE_URL", "https://images.invalid/")
OTHER = "0" * 32
IDS = [f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2)]


class TestGlance(Conformance):
    elsewhere = {"OS::Glance::WebImage": (("id", "owner"), "resources/test_glance.py")}
    cases = [
        Case(
            "OS::Glance::WebImage",
            {"location": f"{LOCATION}?a", "disk_format": "raw", "container_format": "bare"},
            {"name": named("a"), "min_disk": 1, "min_ram": 64, "protected": False, "active": False, "tags": ["a"]}
            | {"visibility": "shared", "members": [OTHER], "extra_properties": {"a/b": 1, "os_hidden": True}}
            | {
                "architecture": "x86_64",
                "os_distro": "debian",
                "os_version": 12,
                "kernel_id": IDS[0],
                "ramdisk_id": IDS[0],
            },
            update={
                "active": True,
                "tags": ["b"],
                "visibility": "community",
                "members": [],
                "extra_properties": {"c": "d"},
            }
            | {
                "architecture": "aarch64",
                "os_distro": "rocky",
                "os_version": 9,
                "kernel_id": IDS[1],
                "ramdisk_id": IDS[1],
            },
            replace={"location": f"{LOCATION}?b"},
            sdk="openstack.image.v2.image:Image",
            beyond_sdk=("self", "a/b", "c"),
        ),
    ]

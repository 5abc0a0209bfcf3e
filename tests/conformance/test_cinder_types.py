from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res, server, volume

PROJECTS = {name: res("OS::Keystone::Project", name=named(name)) for name in ("ours", "theirs")}
TYPES = {name: res("OS::Cinder::VolumeType", name=named(name)) for name in ("fast", "slow")}
SPECS = {name: res("OS::Cinder::QoSSpecs", specs={"total_iops_sec": 5}) for name in ("limits", "others")}


class TestCinder(Conformance):
    elsewhere = {"OS::Cinder::Volume": (("snapshot_id", "backup_id"), "resources/test_cinder.py")}
    cases = [
        Case(
            "OS::Cinder::Volume",
            {"size": 1},
            {"name": named("a"), "description": "a", "metadata": {"a": "1"}, "read_only": False, "image": "cirros"}
            | {"availability_zone": "nova", "scheduler_hints": {"a": "b"}, "multiattach": False},
            update={"name": named("b"), "description": "b", "metadata": {"a": "2"}, "read_only": True, "size": 2},
            replace={"image": "heat_cirros_image"},
            shows={"size": "1", "bootable": "true", "metadata_values": {"a": "1", "readonly": "False"}},
            one_way=("size",),
            sdk="openstack.block_storage.v3.volume:Volume",
            beyond_sdk=("volume", "links"),
        ),
        Case(
            "OS::Cinder::Volume",
            {"source_volid": ref("source"), "volume_type": ref("fast")},
            update={"volume_type": ref("slow")},
            needs={**TYPES, "source": volume(volume_type=ref("fast"))},
            null=("display_description",),
            admin=True,
            label="clone",
        ),
        Case(
            "OS::Cinder::VolumeAttachment",
            {"instance_uuid": ref("host"), "volume_id": ref("disk")},
            {"mountpoint": "/dev/vdb"},
            replace={"volume_id": ref("spare")},
            needs={"host": server(networks=[{"allocate_network": "none"}]), "disk": volume(), "spare": volume()},
            null=("show",),
        ),
        Case(
            "OS::Cinder::VolumeType",
            {"name": named("a")},
            {"description": "a", "metadata": {"a": 1, "b": "<is> True"}, "is_public": False, "projects": [ref("ours")]},
            update={
                "name": named("b"),
                "description": "b",
                "metadata": {"a": "2", "c": ""},
                "projects": [ref("theirs")],
            },
            needs=PROJECTS,
            sdk="openstack.block_storage.v3.type:Type",
            beyond_sdk=("is_public", "qos_specs_id"),
        ),
        Case(
            "OS::Cinder::EncryptedVolumeType",
            {"volume_type": ref("fast"), "provider": "luks"},
            {"control_location": "back-end", "cipher": "aes-xts-plain64", "key_size": 512},
            update={"provider": "plain", "control_location": "front-end", "cipher": "aes-cbc-essiv", "key_size": 256},
            replace={"volume_type": ref("slow")},
            needs=TYPES,
            sdk="openstack.block_storage.v3.type:TypeEncryption",
        ),
        Case(
            "OS::Cinder::QoSSpecs",
            {"specs": {}},
            {"name": named("a"), "specs": {"consumer": "both", "read_iops_sec": 5, "write_iops_sec": 5}},
            update={"specs": {"read_iops_sec": "6", "total_bytes_sec": 7}},
            replace={"name": named("b")},
        ),
        Case(
            "OS::Cinder::QoSAssociation",
            {"qos_specs": ref("limits"), "volume_types": [ref("fast"), ref("slow")]},
            update={"volume_types": [ref("slow")]},
            replace={"qos_specs": ref("others")},
            needs=TYPES | SPECS,
            null=("show",),
            external=False,
        ),
        Case(
            "OS::Cinder::Quota",
            {"project": ref("ours"), "volumes": 3},
            {"snapshots": 0, "gigabytes": 30, "backups": -1, "backup_gigabytes": 40},
            update={"volumes": 4, "snapshots": 1, "gigabytes": -1, "backups": 2, "backup_gigabytes": 0},
            replace={"project": ref("theirs")},
            needs=PROJECTS,
            permanent=True,
            external=False,
            sdk="openstack.block_storage.v3.quota_set:QuotaSet",
        ),
    ]

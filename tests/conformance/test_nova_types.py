from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res, volume

PROJECTS = {name: res("OS::Keystone::Project", name=named(name)) for name in ("ours", "theirs")}
LIMITS = ["instances", "cores", "ram", "key_pairs", "metadata_items", "server_groups", "server_group_members"]
LIMITS += ["injected_files", "injected_file_content_bytes", "injected_file_path_bytes"]
LIMITS += ["fixed_ips", "floating_ips", "security_groups", "security_group_rules"]
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f test"


class TestNova(Conformance):
    elsewhere = {"OS::Nova::Server": (("reservation_id",), "resources/test_nova_server.py")}
    cases = [
        Case(
            "OS::Nova::Server",
            {"flavor": "m1.tiny", "image": "cirros", "networks": [{"network": "private"}]},
            {"name": named("a"), "metadata": {"a": 1}, "tags": ["a"], "key_name": ref("key"), "admin_pass": "sesame"}
            | {"user_data": "#!/bin/sh", "user_data_format": "RAW", "user_data_update_policy": "IGNORE"}
            | {"flavor_update_policy": "RESIZE", "image_update_policy": "REBUILD", "admin_user": "someone"}
            | {"availability_zone": "nova", "scheduler_hints": {"reservation": "r-1"}, "security_groups": ["default"]}
            | {"config_drive": True, "diskConfig": "AUTO", "personality": {"/etc/motd": "hello"}}
            | {"software_config_transport": "POLL_SERVER_CFN", "deployment_swift_data": {}},
            update={"name": named("b"), "metadata": {"a": 2}, "tags": ["b"], "flavor": "m1.small"},
            replace={"config_drive": False},
            needs={"key": res("OS::Nova::KeyPair", name=named("key"), public_key=KEY)},
            shows={"tags": ["a"], "os_collect_config": {}},
            null=("instance_name",),
            sdk="openstack.compute.v2.server:Server",
            beyond_sdk=("server", "os:scheduler_hints"),
        ),
        Case(
            "OS::Nova::Server",
            {
                "flavor": "m1.tiny",
                "networks": [{"allocate_network": "none"}],
                "block_device_mapping_v2": [{"volume_id": ref("root")}],
            },
            replace={
                "block_device_mapping_v2": [],
                "block_device_mapping": [{"device_name": "vda", "volume_id": ref("other")}],
            },
            needs={name: volume(image="cirros") for name in ("root", "other")},
            null=("instance_name",),
            label="volume",
        ),
        Case(
            "OS::Nova::KeyPair",
            {"name": named("a")},
            {"public_key": KEY, "save_private_key": True, "type": "ssh"},
            replace={"name": named("b")},
            shows={"public_key": KEY, "private_key": ""},
            sdk="openstack.compute.v2.keypair:Keypair",
            beyond_sdk=("id", "updated_at", "deleted_at"),
        ),
        Case(
            "OS::Nova::KeyPair",
            {"name": named("a"), "user": named("user")},
            needs={"user": res("OS::Keystone::User", name=named("user"))},
            external=False,
            admin=True,
            label="user",
        ),
        Case(
            "OS::Nova::ServerGroup",
            {},
            {"name": named("a"), "policies": ["anti-affinity"], "rules": {"max_server_per_host": 2}},
            replace={"rules": {"max_server_per_host": 3}},
            sdk="openstack.compute.v2.server_group:ServerGroup",
        ),
        Case(
            "OS::Nova::Flavor",
            {"vcpus": 1, "ram": 64},
            {"name": named("a"), "flavorid": named("id"), "disk": 1, "ephemeral": 2, "swap": 3, "rxtx_factor": 2}
            | {"extra_specs": {"hw:cpu_cores": 1, "a b": True}, "is_public": False, "tenants": [ref("ours")]},
            update={"extra_specs": {"hw:cpu_cores": "2", "c": ""}, "tenants": [ref("theirs")]},
            replace={"ram": 128},
            needs=PROJECTS,
            shows={"is_public": False, "extra_specs": {"hw:cpu_cores": "1", "a b": "True"}},
            sdk="openstack.compute.v2.flavor:Flavor",
            beyond_sdk=("links",),
        ),
        Case(
            "OS::Nova::HostAggregate",
            {"name": named("a")},
            {"hosts": ["compute-1", "compute-2"], "metadata": {"a": 1, "b": "2"}},
            update={"name": named("b"), "hosts": ["compute-3", "compute-2"], "metadata": {"a": "2", "c": "3"}},
            sdk="openstack.compute.v2.aggregate:Aggregate",
        ),
        Case(
            "OS::Nova::HostAggregate",
            {"name": named("a")},
            {"availability_zone": named("east")},
            update={"availability_zone": named("west")},
            label="zone",
        ),
        Case(
            "OS::Nova::Quota",
            {"project": ref("ours"), "cores": 0},
            dict.fromkeys(LIMITS, 3),
            update=dict.fromkeys(LIMITS, 4),
            replace={"project": ref("theirs")},
            needs=PROJECTS,
            permanent=True,
            external=False,
            sdk="openstack.compute.v2.quota_set:QuotaSet",
        ),
    ]

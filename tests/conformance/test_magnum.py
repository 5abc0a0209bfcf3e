from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

LEAST = {"coe": "kubernetes", "image": "cirros", "external_network": "public"}
KEY = {
    "key": res(
        "OS::Nova::KeyPair", name=named("key"), public_key="ssh-ed25519 " + "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    )
}
MORE = {
    "name": named("a"),
    "flavor": "m1.small",
    "master_flavor": "m1.medium",
    "keypair": ref("key"),
    "server_type": "vm",
    "fixed_network": "private",
    "fixed_subnet": "private-subnet",
    "dns_nameserver": "192.0.2.53",
    "network_driver": "calico",
    "volume_driver": "cinder",
    "docker_volume_size": 5,
    "docker_storage_driver": "overlay",
    "http_proxy": "http://proxy.example.org",
    "https_proxy": "https://proxy.example.org",
    "no_proxy": "example.org",
    "labels": {"kube_tag": "v1.30.0"},
    "tls_disabled": True,
    "registry_enabled": True,
    "master_lb_enabled": False,
    "floating_ip_enabled": False,
    "public": False,
}
SDK = "openstack.container_infrastructure_management.v1"


class TestMagnum(Conformance):
    cases = [
        Case(
            "OS::Magnum::ClusterTemplate",
            LEAST,
            MORE,
            update={"public": True},
            replace={"docker_volume_size": 6},
            needs=KEY,
            admin=True,
            sdk=f"{SDK}.cluster_template:ClusterTemplate",
            beyond_sdk=("project_id", "user_id"),
        ),
        Case("OS::Magnum::BayModel", LEAST | MORE, needs=KEY),
        Case(
            "OS::Magnum::Cluster",
            {"cluster_template": ref("template")},
            {
                "name": named("a"),
                "keypair": ref("key"),
                "node_count": 2,
                "master_count": 3,
                "discovery_url": "https://discovery.example.org/a",
                "create_timeout": 10,
            },
            update={"node_count": 3, "create_timeout": 20},
            replace={"name": named("b")},
            needs={**KEY, "template": res("OS::Magnum::ClusterTemplate", **LEAST)},
            shows={"status": "CREATE_COMPLETE", "node_count": 2, "master_count": 3},
            null=("status_reason",),
            unseen=("create_timeout",),
            sdk=f"{SDK}.cluster:Cluster",
            beyond_sdk=("container_version", "status_reason", "user_id"),
        ),
    ]

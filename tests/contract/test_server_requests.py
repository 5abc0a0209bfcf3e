"""What Nova decides without building a server."""

import base64

import pytest

pytestmark = pytest.mark.lab

NOBODY = "00000000-0000-4000-8000-000000000000"
PUBLIC_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32))).decode()
BLANK = {"source_type": "blank", "destination_type": "volume", "volume_size": 1, "boot_index": -1}


@pytest.mark.parametrize(
    ("version", "fields", "status"),
    [
        ("2.85", {"colour": "red"}, 400),
        ("2.85", {"name": " padded"}, 400),
        ("2.85", {"flavorRef": "m1.tiny"}, 400),
        ("2.85", {"imageRef": "cirros"}, 400),
        ("2.85", {"imageRef": NOBODY}, 400),
        ("2.85", {"imageRef": ""}, 400),
        ("2.85", {"key_name": "no-such-key"}, 400),
        ("2.85", {"key_name": ""}, 400),
        ("2.85", {"key_name": None}, 400),
        ("2.85", {"availability_zone": "nowhere"}, 400),
        ("2.85", {"metadata": {"number": 1}}, 400),
        ("2.85", {"metadata": {"long": "x" * 256}}, 400),
        ("2.85", {"metadata": {"a/b": "x"}}, 400),
        ("2.85", {"metadata": {f"k{n}": "" for n in range(129)}}, 403),
        ("2.85", {"user_data": "AAAA" * 16384}, 400),
        ("2.85", {"user_data": "A"}, 400),
        ("2.85", {"tags": ["a,b"]}, 400),
        ("2.85", {"tags": ["x" * 61]}, 400),
        ("2.85", {"networks": None}, 400),
        ("2.85", {"networks": "auto"}, 409),
        ("2.85", {"networks": []}, 409),
        ("2.85", {"networks": [{"uuid": NOBODY}]}, 400),
        ("2.85", {"networks": [{"port": NOBODY}]}, 400),
        ("2.85", {"networks": [{"uuid": "private"}]}, 400),
        ("2.85", {"security_groups": [{"name": "no-such-group"}]}, 400),
        ("2.85", {"personality": []}, 400),
        ("2.85", {"block_device_mapping_v2": [BLANK]}, 400),
        ("2.51", {"tags": ["early"]}, 400),
        ("2.36", {"networks": "none"}, 400),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_server_request_is_checked(cloud, version, fields, status):
    assert cloud.nova.post("/servers", {"server": cloud.server_request(**fields)}, version=version, expect=status)


@pytest.mark.parametrize(
    ("version", "fields"),
    [
        ("2.85", {"source_type": "volume", "uuid": NOBODY}),
        ("2.85", {"source_type": "snapshot", "uuid": NOBODY}),
        ("2.85", {"boot_index": 0}),
        ("2.85", {"boot_index": 2}),
        ("2.85", {"destination_type": "local"}),
        ("2.85", {"destination_type": "local", "guest_format": "swap"}),
        ("2.85", {"volume_type": "gold"}),
        ("2.66", {"volume_type": "__DEFAULT__"}),
    ],
    ids=str,
)
def test_a_second_disk_is_checked(cloud, version, fields):
    root = {"source_type": "image", "destination_type": "local", "uuid": cloud.seeded("cirros"), "boot_index": 0}
    request = cloud.server_request(block_device_mapping_v2=[root, BLANK | fields])
    assert cloud.nova.post("/servers", {"server": request}, version=version, expect=400)


def test_a_server_needs_free_addresses_on_a_network_with_a_subnet(cloud):
    def refused(status, **nic):
        cloud.nova.post("/servers", {"server": cloud.server_request(networks=[nic])}, version="2.85", expect=status)

    refused(400, uuid=cloud.add("network")["id"])
    network = cloud.subnet()["network_id"]
    port = cloud.add("port", network_id=network, device_id="something")
    refused(409, port=port["id"])
    refused(400, uuid=network, fixed_ip=port["fixed_ips"][0]["ip_address"])


def test_a_key_pair_belongs_to_one_user_under_a_unique_name(cloud):
    request = {"keypair": {"name": cloud.name(), "public_key": PUBLIC_KEY}}
    path = f"/os-keypairs/{request['keypair']['name']}"
    made = cloud.nova.make("/os-keypairs", request, version="2.92", expect=201)
    assert "private_key" not in made
    assert cloud.nova.show(path)["fingerprint"] == "0f:a2:0a:d7:38:3e:65:45:08:6b:63:84:1c:ff:dc:ba"
    assert made["name"] in [each["keypair"]["name"] for each in cloud.nova.show("/os-keypairs")]
    cloud.nova.post("/os-keypairs", request, expect=409)
    cloud.nova.stranger.get(path, expect=404)
    cloud.nova.post("/os-keypairs", {"keypair": {"name": cloud.name(), "public_key": "ssh-rsa AAAA"}}, expect=400)
    cloud.nova.delete(path, expect=202)


def test_key_pairs_are_generated_only_before_2_92(cloud):
    request = {"keypair": {"name": cloud.name()}}
    cloud.nova.post("/os-keypairs", request, version="2.92", expect=400)
    assert "PRIVATE KEY" in cloud.nova.make("/os-keypairs", request, expect=200)["private_key"]


@pytest.mark.parametrize(
    ("version", "fields"),
    [
        ("2.63", {"policy": "affinity"}),
        ("2.64", {"policies": ["affinity"]}),
        ("2.14", {"policies": ["soft-affinity"]}),
        ("2.15", {"policies": ["affinity", "anti-affinity"]}),
        ("2.64", {"policy": "affinity", "rules": {"max_server_per_host": 2}}),
    ],
    ids=str,
)
def test_a_server_group_request_follows_its_microversion(cloud, version, fields):
    assert cloud.nova.post("/os-server-groups", {"server_group": {"name": "g", **fields}}, version=version, expect=400)


def test_a_server_group_is_shown_as_the_microversion_has_it(cloud):
    request = {"name": cloud.name(), "policy": "anti-affinity", "rules": {"max_server_per_host": 2}}
    made = cloud.nova.make("/os-server-groups", {"server_group": request}, version="2.64", expect=200)
    assert made.items() >= request.items()
    assert cloud.nova.show(f"/os-server-groups/{made['id']}")["policies"] == ["anti-affinity"]
    assert made["id"] in cloud.nova.ids("/os-server-groups")

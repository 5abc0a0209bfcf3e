"""What a new sandbox holds: the lab's flavors, images and networks, with the same ids every time."""

from dataclasses import replace

from stoker.sandbox.call import Call
from stoker.sandbox.identity import DEFAULT_PROJECT
from stoker.sandbox.services import SERVICES, compute, images, network, storage
from stoker.sandbox.store import Store

FLAVORS = [  # name, vCPUs, MiB of memory, GiB of disk
    ("m1.tiny", 1, 512, 1),
    ("m1.small", 1, 2048, 20),
    ("m1.medium", 2, 4096, 40),
    ("m1.large", 4, 8192, 80),
]
IMAGES = ["cirros", "heat_cirros_image"]
NETWORKS = [("private", "private-subnet", "10.0.0.0/22"), ("heat-net", "heat-subnet", "10.0.5.0/24")]


def plant(admin: Call) -> None:
    """Runs before the file has its salt, which is why the ids are fixed."""
    for number, (name, vcpus, ram, disk) in enumerate(FLAVORS, start=1):
        compute.add_flavor(admin, {"id": str(number), "name": name, "vcpus": vcpus, "ram": ram, "disk": disk})
    for name in IMAGES:
        images.add_image(admin, name, visibility="public")
    storage.add_type(admin, {"name": storage.DEFAULT_TYPE, "description": "Default Volume Type"})
    _plant_networks(admin, replace(admin, project=DEFAULT_PROJECT))
    for api in SERVICES.values():
        api.plant(admin)
    mark_as_seeded(admin.store)


def mark_as_seeded(store: Store) -> None:
    store.set_number("seeded", store.sql("SELECT max(seq) FROM objects").fetchone()[0])


def _plant_networks(admin: Call, demo: Call) -> None:
    public = network.NETWORKS.create(admin, {"name": "public", "router:external": True})["id"]
    outside = {"name": "public-subnet", "cidr": "172.24.0.0/16", "enable_dhcp": False}
    network.SUBNETS.create(admin, {"network_id": public, "ip_version": 4, **outside})
    network.default_group(demo)
    router = network.ROUTERS.create(demo, {"name": "router1", "external_gateway_info": {"network_id": public}})
    for name, subnet_name, cidr in NETWORKS:
        inside = {"name": subnet_name, "cidr": cidr, "network_id": network.NETWORKS.create(demo, {"name": name})["id"]}
        subnet = network.SUBNETS.create(demo, {"ip_version": 4, **inside})
        network.add_interface(replace(demo, body={"subnet_id": subnet["id"]}), router["id"])

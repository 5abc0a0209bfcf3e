"""What the cloud itself costs: the same objects by bare calls, with no state and no engine."""

import sys
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import openstack

from tools.bench import workloads
from tools.bench.timing import Seconds, timed

_THREADS = 8
_PAUSE = 0.2
_PATIENCE = 300


class BareServers:
    def __init__(self, size: int) -> None:
        self._size = size
        self._cloud = cloud = openstack.connect("lab")
        self._network = cloud.network.find_network("private").id
        image, flavor = cloud.image.find_image("cirros").id, cloud.compute.find_flavor("m1.tiny").id
        self._server = {"name": f"floor-{uuid.uuid4().hex[:8]}", "imageRef": image, "flavorRef": flavor}
        self._made: dict[str, str] = {}
        self.ids = self._network, image, flavor

    def life(self) -> Seconds:
        return timed({"create": self._create, "delete": self._delete})

    def _create(self) -> None:
        self._made.clear()
        _each(self._make_one, range(self._size))
        self._await(self._size, status="ACTIVE")

    def _make_one(self, _: object) -> None:
        reply = self._cloud.network.post("/ports", json={"port": {"network_id": self._network}}, raise_exc=True)
        port = reply.json()["port"]["id"]
        server = {**self._server, "networks": [{"port": port}]}
        reply = self._cloud.compute.post("/servers", json={"server": server}, raise_exc=True)
        self._made[port] = reply.json()["server"]["id"]

    def _delete(self) -> None:
        _each(lambda it: self._cloud.compute.delete(f"/servers/{it}", raise_exc=True), self._made.values())
        self._await(0)
        _each(lambda it: self._cloud.network.delete(f"/ports/{it}", raise_exc=True), self._made)

    def _await(self, count: int, **filters: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        params = {"name": self._server["name"], **filters}
        while len(self._cloud.compute.get("/servers", params=params).json()["servers"]) != count:
            if time.monotonic() > deadline:
                sys.exit(f"The servers named {params['name']} are stuck.")
            time.sleep(_PAUSE)


def bare_rules(count: int) -> Seconds:
    """A security group, and one call for each of its rules."""
    neutron = openstack.connect("lab").network
    group = neutron.create_security_group(name=f"floor-{uuid.uuid4().hex[:8]}")

    def add(rule: dict[str, object]) -> None:
        body = {"security_group_rule": {**rule, "security_group_id": group.id}}
        neutron.post("/security-group-rules", json=body, raise_exc=True)

    try:
        return timed({"create": lambda: _each(add, workloads.rules(count))})
    finally:
        neutron.delete_security_group(group)


def _each(call: Callable[..., object], items: Iterable[object]) -> None:
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(call, items))

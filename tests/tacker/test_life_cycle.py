"""Unmodified Tacker takes its samples through their life, in both of its stack layouts."""

import os
import subprocess

import pytest

from tests.services.test_trusts import LAB
from tests.support import moved
from tests.tacker.driver import helpers

STANDARD = {
    "lcm-operation-user-data": "./UserData/userdata_standard.py",
    "lcm-operation-user-data-class": "StandardUserData",
}
NO_SUCH_FLAVOR = {"m1.tiny": "no-such-flavor"}


class Life:
    """The steps that both layouts share. Only Stoker is held to the ids that each may change, and to its rollbacks."""

    def __init__(self, vnf, tacker, engine, params):
        self.vnf, self.tacker, self.params, self.is_stoker = vnf, tacker, params, engine == "Stoker"

    def step(self, label, operation, body, changes=None, **params):
        """`changes` has the names of the resources that get new ids."""
        before = self.vnf.stack().ids()
        self.vnf.run(
            label, operation, body | {"additionalParams": body.get("additionalParams", {}) | self.params | params}
        )
        after = self.vnf.stack().ids()
        if self.is_stoker and changes is not None:
            kept = before.keys() & after.keys()
            assert sorted(path.rpartition("/")[2] for path in moved(before, after) & kept) == sorted(changes), label

    def scale(self):
        self.step("scale out", "scale", {"type": "SCALE_OUT", "aspectId": "VDU1_scale", "numberOfSteps": 2}, [])
        assert len(self.vnf.units("VDU1")) == 3
        self.step("scale in", "scale", {"type": "SCALE_IN", "aspectId": "VDU1_scale"}, [])
        assert len(self.vnf.units("VDU1")) == 2

    def heal(self, vdu):
        for label, names, with_volume in (
            ("heal one", [vdu], False),
            ("heal one, with its volume", [vdu, f"{vdu}-VirtualStorage"], True),
        ):
            unit, server = min(self.vnf.units(vdu).items())
            self.step(label, "heal", {"vnfcInstanceId": [unit]}, names, all=with_volume)
            assert server not in self.vnf.units(vdu).values()
        servers = set(self.vnf.units("VDU1").values())
        self.step("heal all", "heal", {}, all=True)
        assert servers.isdisjoint(self.vnf.units("VDU1").values())

    def connection_to(self, network):
        body = helpers().sample3_change_ext_conn({"net0": self.tacker.networks[network]})
        return {"extVirtualLinks": [body["extVirtualLinks"][0] | {"id": network}]}

    def networks(self):
        ports = (
            port
            for it in self.vnf.units("VDU1").values()
            for port in self.tacker.connection.network.ports(device_id=it)
        )
        return {name for port in ports for name, id_ in self.tacker.networks.items() if id_ == port.network_id}

    def reconnect(self, network):
        self.step("change of connectivity", "change_ext_conn", self.connection_to(network), ["VDU1_CP1"] * 2)
        assert network in self.networks()

    def roll_back(self, label, operation, body):
        servers, networks = self.vnf.units("VDU1"), self.networks()
        body = body | {"additionalParams": body.get("additionalParams", {}) | self.params}
        self.vnf.run(f"{label}, which fails", operation, body, expect="FAILED_TEMP")
        state = self.vnf.roll_back(f"rollback of the {label}")
        if self.is_stoker:
            assert state == "ROLLED_BACK"
            assert (self.vnf.units("VDU1"), self.networks()) == (servers, networks)

    def systems(self):
        """A server gets a new system by a rebuild, or by being replaced."""
        return {
            (it, self.tacker.connection.compute.get_server(it).image.get("id"))
            for it in self.vnf.units("VDU1").values()
        }

    def change_package(self, body):
        before = self.systems()
        self.step("change of package", "change_vnfpkg", body)
        assert before.isdisjoint(self.systems())
        assert self.vnf.show()["vnfdId"] == body["vnfdId"]

    def end(self):
        servers = self.vnf.units("VDU1").values()
        self.vnf.terminate()
        assert [self.tacker.connection.compute.find_server(it) for it in servers] == [None] * len(servers)


def without_scripts(body):
    """The samples' coordination scripts would call a guest, or a server that the lab lacks."""
    params = {name: it for name, it in body["additionalParams"].items() if "coordinate" not in name}
    return body | {"additionalParams": params}


def test_groups(tacker, new_vnf, engine):
    vnf, new = (
        new_vnf(tacker.onboard("test_instantiate_vnf_with_old_image_or_volume")),
        "test_change_vnf_pkg_with_new_volume",
    )
    life = Life(vnf, tacker, engine, {})
    vnf.instantiate(helpers().change_vnfpkg_instantiate(tacker.networks, tacker.subnets, "", "volume"))

    life.scale()
    life.heal("VDU1")
    life.reconnect("net1")
    life.roll_back(
        "change of package",
        "change_vnfpkg",
        without_scripts(helpers().change_vnfpkg(tacker.onboard(new, NO_SUCH_FLAVOR))),
    )
    life.change_package(without_scripts(helpers().change_vnfpkg(tacker.onboard(new))))
    life.roll_back("change of connectivity", "change_ext_conn", life.connection_to("one_address"))
    life.end()


def test_standard_user_data(tacker, new_vnf, engine):
    def change_to(descriptor):
        return without_scripts(helpers().sample4_change_vnfpkg(descriptor, tacker.networks, tacker.subnets))

    vnf, new = new_vnf(tacker.onboard("userdata_standard")), "userdata_standard_change_vnfpkg"
    life = Life(vnf, tacker, engine, STANDARD)
    vnf.instantiate(helpers().sample3_instantiate(tacker.networks, tacker.subnets, ""))

    life.scale()
    life.heal("VDU2")
    life.reconnect("net0")
    life.roll_back("change of package", "change_vnfpkg", change_to(tacker.onboard(new, NO_SUCH_FLAVOR)))
    life.change_package(change_to(tacker.onboard(new)))
    life.roll_back("change of connectivity", "change_ext_conn", life.connection_to("one_address"))
    life.end()


def retry_in_another_zone(tacker, new_vnf):
    vnf = new_vnf(tacker.onboard("userdata_standard_az_retry", {"sample4G": "m1.tiny"}))
    body = helpers().sample6_instantiate(tacker.networks, tacker.subnets, "")
    body["additionalParams"]["nfv"] = {"VDU": {"VDU1-0": {"locationConstraints": "nova:nosuch"}}}

    vnf.instantiate(body, "instantiate, with a zone retry")

    servers = [tacker.connection.compute.get_server(it) for it in vnf.units("VDU1").values()]
    return {(it.status, it.availability_zone) for it in servers}


@pytest.mark.parametrize(
    "engine", ["Stoker", pytest.param("Heat", marks=pytest.mark.xfail(reason="it leaves the boot volume reserved"))]
)
def test_zone_retry(tacker, new_vnf):
    assert retry_in_another_zone(tacker, new_vnf) == {("ACTIVE", "nova")}


@pytest.fixture(scope="module")
def _tacker_rolls_stacks_back():
    restart = [LAB, "restart", "tacker-conductor"]
    subprocess.run(restart, env=os.environ | {"LAB_TACKER_ROLLBACK": "1"}, check=True)
    yield
    subprocess.run(restart, check=True)


@pytest.mark.usefixtures("_tacker_rolls_stacks_back")
def test_zone_retry_after_a_rollback(tacker, new_vnf):
    assert retry_in_another_zone(tacker, new_vnf) == {("ACTIVE", "nova")}

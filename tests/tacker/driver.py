"""Drives real Tacker through its API, with its own sample packages and request bodies."""

import os
import runpy
import shutil
import struct
import time
import uuid
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from tests.api.driver import eventually

_SAMPLES = "samples/tests/functional/sol_v2_common"
_QCOW2_HEADER = struct.pack(">4sIQIIQ", b"QFI\xfb", 2, 0, 0, 16, 2**20)
_ENDED = ("COMPLETED", "FAILED_TEMP", "FAILED", "ROLLED_BACK")


def source(path):
    return Path(os.environ["LAB_TACKER_SOURCE"], path)


@cache
def helpers():
    """Tacker's own makers of packages and of request bodies."""
    folder = source("tacker/tests/functional/sol_v2_common")
    return SimpleNamespace(**runpy.run_path(folder / "utils.py") | runpy.run_path(folder / "paramgen.py"))


class Tacker:
    def __init__(self, connection, folder):
        self.connection, self._folder = connection, folder
        self._packages = []
        self.networks = {it.name: it.id for it in connection.network.networks()}
        self.subnets = {f"subnet{n}": connection.network.find_subnet(f"net{n}-subnet").id for n in (0, 1)}

    def call(self, method, path, **sent):
        headers = {"Version": "2.0.0", **sent.pop("headers", {})}
        url = path if path.startswith("http") else os.environ["LAB_TACKER_URL"] + path
        # Tacker holds a VNF's lock for a moment after it has reported an operation's end.
        retries = {"status_code_retries": 4, "retriable_status_codes": [409]}
        reply = self.connection.session.request(url, method, headers=headers, raise_exc=False, **retries, **sent)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply

    def onboard(self, sample, replacing=None):
        """Returns the descriptor's id. `replacing` maps texts in the sample to others."""
        descriptor = str(uuid.uuid4())
        archive = self._pack(sample, descriptor, replacing or {})
        package = "/vnfpkgm/v1/vnf_packages/" + self.call("POST", "/vnfpkgm/v1/vnf_packages", json={}).json()["id"]
        self._packages.append(package)
        sent = {"data": archive.read_bytes(), "headers": {"Content-Type": "application/zip"}}
        self.call("PUT", f"{package}/package_content", **sent)
        eventually(lambda: self.call("GET", package).json()["onboardingState"] == "ONBOARDED")
        return descriptor

    def remove_packages(self):
        for package in self._packages:
            self.call("PATCH", package, json={"operationalState": "DISABLED"})
            self.call("DELETE", package)

    def _pack(self, sample, descriptor, replacing):
        folder = self._folder / descriptor
        for name in (sample, "common"):
            shutil.copytree(source(_SAMPLES) / name, folder / name)
        for file in (folder / sample).rglob("*.yaml"):
            for old, new in replacing.items():
                file.write_text(file.read_text().replace(old, new))
        (image := folder / "cirros-0.5.2-x86_64-disk.img").write_bytes(_QCOW2_HEADER.ljust(2**18, b"\0"))
        standard = source("tacker/sol_refactored/infra_drivers/openstack/userdata_standard.py")
        (out := folder / "out").mkdir()
        helpers().make_zip(folder / sample, out, descriptor, image, standard if "userdata" in sample else None)
        return out / f"{sample}.zip"


class Vnf:
    """`auth_url` chooses the engine. `times` gets the time of each step, by its label."""

    def __init__(self, tacker, descriptor, auth_url, times):
        self._tacker, self._auth_url, self._times = tacker, auth_url, times
        self.id = tacker.call("POST", "/vnflcm/v2/vnf_instances", json={"vnfdId": descriptor}).json()["id"]
        self._path = f"/vnflcm/v2/vnf_instances/{self.id}"
        self._last = None

    def instantiate(self, body, label="instantiate"):
        vim = body["vimConnectionInfo"]["vim1"]
        vim["interfaceInfo"]["endpoint"] = self._auth_url
        vim["accessInfo"]["password"] = self._tacker.connection.config.get_auth_args()["password"]
        self.run(label, "instantiate", body)

    def run(self, label, operation, body, expect="COMPLETED"):
        began = time.monotonic()
        self._last = self._tacker.call("POST", f"{self._path}/{operation}", json=body).headers["Location"]
        assert self._wait(label, began, expect) == expect, f"{label}: {self._operation().get('error')}"

    def roll_back(self, label):
        """Returns the state that it ends in."""
        began, failed_at = time.monotonic(), self._operation()["stateEnteredTime"]
        self._tacker.call("POST", f"{self._last}/rollback")
        eventually(lambda: self._operation()["stateEnteredTime"] != failed_at or self._state() != "FAILED_TEMP")
        return self._wait(label, began, "ROLLED_BACK")

    def terminate(self):
        if self._state() == "FAILED_TEMP":
            self._tacker.call("POST", f"{self._last}/fail")
        self.run("terminate", "terminate", {"terminationType": "FORCEFUL"})

    def remove(self):
        """Also after a test that has failed half way."""
        if self._last and self._state() == "FAILED_TEMP":
            self._tacker.call("POST", f"{self._last}/fail")
        if self.show()["instantiationState"] == "INSTANTIATED":
            self.terminate()
        self._tacker.call("DELETE", self._path)

    def show(self):
        return self._tacker.call("GET", self._path).json()

    def units(self, vdu):
        """The id of each unit's server, by the id with which a heal names the unit."""
        info = self.show()["instantiatedVnfInfo"]
        servers = {it["id"]: it["computeResource"]["resourceId"] for it in info["vnfcResourceInfo"]}
        return {it["id"]: servers[it["vnfcResourceInfoId"]] for it in info["vnfcInfo"] if it["vduId"] == vdu}

    def _operation(self):
        return self._tacker.call("GET", self._last).json()

    def _state(self):
        return self._operation()["operationState"]

    def _wait(self, label, began, expect):
        eventually(lambda: self._state() in _ENDED)
        state = self._state()
        self._times[label] = f"{time.monotonic() - began:.0f} s" + ", and fails" * (state != expect)
        return state

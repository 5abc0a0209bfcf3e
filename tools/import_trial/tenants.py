"""The trial's own projects on the lab, each with one user, and their stacks in Heat."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import openstack
from openstack.connection import Connection

_PASSWORD = "lab-password"
_PATIENCE_SECONDS = 600


def wait_until(holds: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"Waited {_PATIENCE_SECONDS} s in vain for {what}.")
        time.sleep(0.5)


class Tenant:
    def __init__(self, admin: Connection, name: str) -> None:
        self.name, self._admin = name, admin
        self.project = admin.get_project(name) or admin.create_project(name, "default")
        self.user = admin.get_user(name) or admin.create_user(name, _PASSWORD, domain_id="default")
        admin.grant_role("member", user=self.user.id, project=self.project.id)
        self.login = {
            "auth_url": admin.config.get_auth_args()["auth_url"],
            "username": name,
            "password": _PASSWORD,
            "project_id": self.project.id,
            "user_domain_id": "default",
        }
        self.cloud = openstack.connect(load_yaml_config=False, load_envvars=False, auth=self.login)

    def heat(self, method: str, path: str, body: Any = None) -> Any:
        reply = self.cloud.session.request(path, method, body, endpoint_filter={"service_type": "orchestration"})
        return reply.json() if method == "GET" else None

    def stacks(self) -> list[dict[str, Any]]:
        """Those in Heat, with the nested ones."""
        return list(self.heat("GET", "/stacks?show_nested=true&show_hidden=true")["stacks"])

    def address(self, name: str) -> str:
        return next(f"/stacks/{name}/{it['id']}" for it in self.stacks() if it["stack_name"] == name)

    def create(self, name: str, **arguments: Any) -> None:
        self.heat("POST", "/stacks", {"stack_name": name, "disable_rollback": True, **arguments})

    def settle(self) -> None:
        wait_until(lambda: not any("PROGRESS" in it["stack_status"] for it in self.stacks()), "Heat")

    def remove(self) -> None:
        """With whatever it still has, in Heat or not."""
        cloud = self.cloud
        for server in cloud.compute.servers():
            cloud.delete_server(server.id, wait=True)
        for stack in sorted(self.stacks(), key=lambda it: it["stack_name"] == "base"):
            if not stack["parent"]:
                self.heat("DELETE", f"/stacks/{stack['stack_name']}/{stack['id']}")
        self.settle()
        for volume in cloud.block_storage.volumes():
            cloud.block_storage.delete_volume(volume)
        for pair in cloud.compute.keypairs():
            cloud.compute.delete_keypair(pair)
        network, own = self._admin.network, {"project_id": self.project.id}
        for listing in (network.ports, network.networks, network.security_groups):
            for made in listing(**own):
                with suppress(openstack.exceptions.NotFoundException):
                    made.delete(network)
        self._admin.identity.delete_user(self.user)
        self._admin.identity.delete_project(self.project)

"""Runs pairs on real services. Each process has a project of its own there, and an administrator in it."""

import fcntl
import json
import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import openstack
import yaml

from stoker import InputError, OperationFailed, Stoker
from stoker.resources.registry import find_type
from stoker.sandbox import SandboxObject
from tests.pairs import extras
from tests.pairs.cloud import Cloud

_NEUTRON = ("network", "subnet", "port", "router", "floatingip", "trunk", "subnetpool", "address_scope", "segment")
_LISTS = {
    **{it: ("network", f"/{it.replace('_', '-')}s") for it in (*_NEUTRON, "security_group", "security_group_rule")},
    "qos_policy": ("network", "/qos/policies"),
    "rbac_policy": ("network", "/rbac-policies"),
    "server": ("compute", "/servers/detail"),
    "keypair": ("compute", "/os-keypairs"),
    "server_group": ("compute", "/os-server-groups"),
    "flavor": ("compute", "/flavors/detail?is_public=None"),
    "aggregate": ("compute", "/os-aggregates"),
    "volume": ("block_storage", "/volumes/detail"),
    "volume_type": ("block_storage", "/types?is_public=None"),
    "qos_specs": ("block_storage", "/qos-specs"),
    "project": ("identity", "/projects"),
}
"""By the sandbox's name for a kind. One that is not here is shown by its parent, as a QoS rule is."""
_VERSIONS = {"compute": "2.79"}
_PRIVATE = ("server", "keypair", "server_group", "volume")
"""An administrator's list has only the project's own."""


def can_run(pair):
    """The lab has no Octavia, no key manager and none of the extras. Its Neutron chooses a subnet at random."""
    if any(map(_has_a_choice_of_subnets, (pair.before, pair.after))):
        return False
    definitions = pair.definitions()
    if {"OS::Cinder::EncryptedVolumeType", "OS::Cinder::Volume"} <= {it["type"] for it in definitions}:
        return False
    return all(find_type(it["type"]).tried and extras.VALUES.keys().isdisjoint(it["properties"]) for it in definitions)


def _has_a_choice_of_subnets(draft):
    subnets = (it["properties"] for it in draft.resources.values() if it["type"] == "OS::Neutron::Subnet")
    places = [(str(it["network"]), it.get("ip_version", 4)) for it in subnets]
    return len(set(places)) < len(places)


class Project:
    """It is kept for later runs."""

    def __init__(self, cloud, number):
        self.name = f"pairs-{number}"
        with openstack.connect(f"{cloud}-admin") as admin:
            keystone, auth = admin.identity, admin.config.get_auth_args()
            named = {"name": self.name, "domain_id": "default"}
            project = keystone.find_project(self.name) or keystone.create_project(**named)
            user = keystone.find_user(self.name) or keystone.create_user(**named, password=auth["password"])
            keystone.assign_project_role_to_user(project, user, keystone.find_role("admin"))
            entry = {"auth": auth | {"username": self.name, "project_name": self.name}}
        self._folder = tempfile.TemporaryDirectory()
        os.environ["OS_CLIENT_CONFIG_FILE"] = config = f"{self._folder.name}/clouds.yaml"
        Path(config).write_text(yaml.safe_dump({"clouds": {self.name: entry}}))
        self.id, self.connection = project.id, openstack.connect(self.name)
        self.listed("security_group")  # Neutron makes the default one at the first call.

    def listed(self, kind):
        service, path = _LISTS[kind]
        reply = getattr(self.connection, service).get(path, microversion=_VERSIONS.get(service), raise_exc=True).json()
        documents = next(it for key, it in reply.items() if not key.endswith("links"))
        return [it["keypair"] | {"id": it["keypair"]["name"]} if kind == "keypair" else it for it in documents]


@contextmanager
def alone_if_needed(pair):
    """Two projects may ask for one flavor name, one VLAN or one public address."""
    is_global = any(find_type(it["type"]).admin for it in pair.definitions())
    with Path(tempfile.gettempdir(), "stoker-pairs.lock").open("w") as lock:
        if is_global or "floating_ip_address" in json.dumps(pair.definitions()):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class LabCloud(Cloud):
    def __init__(self, opened, project, kinds):
        """It lists only these kinds of object."""
        self._project, self._kinds, self.stack = project, sorted(_LISTS.keys() & kinds), project.name
        self._older = {it["id"] for kind in self._kinds for it in project.listed(kind)}
        self._own = set()
        super().__init__(opened)
        opened.callback(self._clean_up)

    def open_stoker(self, state):
        return Stoker(self._project.name, state)

    def objects(self, ids=()):
        """Another project's objects count as seeded."""
        self._own.update(ids)
        return [self._described(kind, it) for kind in self._kinds for it in self._project.listed(kind)]

    def _described(self, kind, document):
        id_, name, project = str(document["id"]), document.get("name") or "", document.get("project_id")
        is_own = kind in _PRIVATE or project == self._project.id or id_ in self._own
        is_new = is_own and document["id"] not in self._older
        return SandboxObject(kind, id_, name, document.get("status", ""), not is_new, project, document)

    def _clean_up(self):
        with suppress(InputError, OperationFailed):  # It is destroyed already, or the outcome says what is wrong.
            self.destroy()

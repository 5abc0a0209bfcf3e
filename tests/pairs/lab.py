"""Runs pairs on real services. Each process has a project of its own there, and an administrator in it."""

import fcntl
import json
import os
import re
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import openstack
import yaml

from stoker import InputError, OperationFailed, Stoker
from stoker.cloud import Request, service_of
from stoker.resources.registry import find_type
from stoker.sandbox import SandboxObject
from tests.conformance.test_coverage import CASES
from tests.pairs import extras
from tests.pairs.cloud import Cloud
from tests.support import session_of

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
    "volume": ("block-storage", "/volumes/detail"),
    "volume_type": ("block-storage", "/types?is_public=None"),
    "qos_specs": ("block-storage", "/qos-specs"),
    "project": ("identity", "/projects"),
    **{f"lb_{it}": ("load-balancer", f"/lbaas/{it}s") for it in ("listener", "pool", "healthmonitor", "flavor")},
    "loadbalancer": ("load-balancer", "/lbaas/loadbalancers"),
    "lb_l7policy": ("load-balancer", "/lbaas/l7policies"),
    "lb_flavor_profile": ("load-balancer", "/lbaas/flavorprofiles"),
    "lb_availability_zone": ("load-balancer", "/lbaas/availabilityzones"),
    "lb_availability_zone_profile": ("load-balancer", "/lbaas/availabilityzoneprofiles"),
    "lb_member": ("load-balancer", "/lbaas/pools/{lb_pool}/members"),
    "lb_l7rule": ("load-balancer", "/lbaas/l7policies/{lb_l7policy}/rules"),
    "dns_zone": ("dns", "/zones"),
    "dns_recordset": ("dns", "/recordsets"),
    "alarm": ("alarming", "/alarms"),
    "secret": ("key-manager", "/secrets?limit=100"),
    "secret_container": ("key-manager", "/containers?limit=100"),
    "workflow": ("workflowv2", "/workflows"),
    "cron_trigger": ("workflowv2", "/cron_triggers"),
    "queue": ("messaging", "/queues?detailed=true"),
    "subscription": ("messaging", "/queues/{queue}/subscriptions"),
    "swift_container": ("object-store", "/?format=json"),
}
"""By the sandbox's name for a kind. One that is not here is shown by its parent, as a QoS rule is."""
_PARENT = re.compile(r"\{(\w+)\}")
_IDS = ("id", "alarm_id", "secret_ref", "container_ref", "name")
_MADE_UP = ("default_tls_container_ref", "sni_container_refs", "primaries")
"""The cases' values for these properties name nothing real."""
_VERSIONS = {"compute": "2.79"}
_PRIVATE = (
    "server",
    "keypair",
    "server_group",
    "volume",
    "secret",
    "secret_container",
    "queue",
    "subscription",
    "swift_container",
)
"""An administrator's list has only the project's own."""


def can_run(pair):
    """The lab has none of the extras, and its Cinder no key manager. Its Neutron chooses a subnet at random."""
    if any(map(_has_a_choice_of_subnets, (pair.before, pair.after))):
        return False
    definitions = pair.definitions()
    if {"OS::Cinder::EncryptedVolumeType", "OS::Cinder::Volume"} <= {it["type"] for it in definitions}:
        return False
    return all(map(_is_possible, definitions))


def _is_possible(definition):
    has_a_case = any(it.lab for it in CASES[definition["type"]])
    lacking = {*extras.VALUES, *_MADE_UP}
    return find_type(definition["type"]).tried and has_a_case and lacking.isdisjoint(definition["properties"])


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
        self._session = session_of(self.connection)
        self.listed("security_group")  # Neutron makes the default one at the first call.

    def listed(self, kind):
        service, path = _LISTS[kind]
        if parent := _PARENT.search(path):
            paths = [path.format_map({parent[1]: it["id"]}) for it in self.listed(parent[1])]
        else:
            paths = [path]
        return [self._completed(kind, it) for each in paths for it in self._list(service, each)]

    def _list(self, service, path):
        reply = self._send(service, "GET", path)
        if reply.status == 404:  # Another process has just deleted the parent.
            return []
        assert reply.status < 300, reply.body
        body = reply.body or []
        return body if isinstance(body, list) else next(it for key, it in body.items() if _is_the_list(key, it))

    def _completed(self, kind, document):
        if kind == "swift_container":
            headers = self._send("object-store", "HEAD", f"/{quote(document['name'])}").headers
            document = {
                "name": document["name"],
                "headers": {key: it for key, it in headers.items() if _is_setting(key)},
            }
        document = document.get("keypair", document)
        return document | {"id": next(document[key] for key in _IDS if key in document)}

    def _send(self, service, method, path):
        request = Request(service, method, path, version=_VERSIONS.get(service), headers=service_of(service).headers)
        return self._session.send(request)


def _is_the_list(key, value):
    return isinstance(value, list) and not key.endswith("links")


def _is_setting(header):
    return header.lower().startswith("x-container-") and "stoker" not in header.lower()


@contextmanager
def alone_if_needed(pair):
    """Two projects may ask for one flavor name, VLAN, DNS zone or public address, or count on one public network."""
    is_global = any(find_type(it["type"]).admin or "Designate" in it["type"] for it in pair.definitions())
    with Path(tempfile.gettempdir(), "stoker-pairs.lock").open("w") as lock:
        if is_global or re.search(
            "floating_ip_address|router:external|Nova::FloatingIP", json.dumps(pair.definitions())
        ):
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

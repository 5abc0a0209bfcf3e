"""Puts into a sandbox the objects that a template takes for granted."""

from collections.abc import Mapping
from typing import Any

from stoker.model.errors import InputError, Problem, suggest
from stoker.sandbox import ADMIN_PROJECT, DEFAULT_PROJECT, Sandbox, SandboxError
from stoker.sandbox.inventory import QUOTA_KINDS

_PLAIN: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    # The service, the path, the body's key, and the fields besides the name.
    "flavor": ("compute", "/flavors", "flavor", {"ram": 2048, "vcpus": 1, "disk": 20}),
    "keypair": ("compute", "/os-keypairs", "keypair", {}),
    "server_group": ("compute", "/os-server-groups", "server_group", {"policies": ["affinity"]}),
    "security_group": ("network", "/security-groups", "security_group", {}),
    "volume": ("block-storage", "/volumes", "volume", {"size": 1}),
    "volume_type": ("block-storage", "/types", "volume_type", {}),
    **{kind: ("identity", f"/{kind}s", kind, {}) for kind in ("domain", "project", "group", "role", "user")},
}
_ADMINS_OWN = ("flavor", "volume_type", "image", "external_network")
KINDS = ("external_network", "network", "image", *_PLAIN)
"""In the order in which they are made."""


def furnish(sandbox: Sandbox, names: Mapping[str, Any]) -> None:
    """`names` has a list for each kind, such as `images`, and a map of `quotas`. What exists already is left."""
    plurals = {f"{kind}s": kind for kind in KINDS}
    for key in names.keys() - plurals.keys() - {"quotas"}:
        raise InputError(Problem(f"a cloud has no '{key}'", hint=suggest(key, [*plurals, "quotas"])))
    made: dict[str, list[str]] = {}
    for plural, kind in plurals.items():
        there = {it.name for it in sandbox.objects(kind.removeprefix("external_"))} if names.get(plural) else set()
        made[kind] = [add(sandbox, kind, name) for name in dict.fromkeys(names.get(plural, ())) if name not in there]
    if made["external_network"]:
        _join(sandbox, made["network"], made["external_network"][0])
    for name, limit in names.get("quotas", {}).items():
        try:
            sandbox.set_quota(QUOTA_KINDS.get(name, name), limit)
        except SandboxError as error:
            raise InputError(Problem(str(error))) from None


def add(sandbox: Sandbox, kind: str, name: str) -> str:
    """Returns the new object's id. A network gets a subnet, named `NAME-subnet`."""
    project = ADMIN_PROJECT if kind in _ADMINS_OWN else DEFAULT_PROJECT
    if kind in _PLAIN:
        service, path, key, fields = _PLAIN[kind]
        return make(sandbox, service, path, key, project=project, name=name, **fields)
    if kind == "image":
        formats = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
        image = make(sandbox, "image", "/images", "", project=project, name=name, **formats)
        method = {"name": "web-download", "uri": "http://image.invalid/"}  # The sandbox fetches nothing.
        sandbox.request("image", "POST", f"/images/{image}/import", body={"method": method}, project=project)
        return image
    outside = {"router:external": kind == "external_network"}
    network = make(sandbox, "network", "/networks", "network", project=project, name=name, **outside)
    add_subnet(sandbox, network, f"{name}-subnet", project)
    return network


def add_subnet(sandbox: Sandbox, network: str, name: str, project: str = DEFAULT_PROJECT) -> str:
    """Its range is one that templates seldom use, from 100.64.0.0/10."""
    number = len(sandbox.objects("subnet"))
    hosts = {"ip_version": 4, "cidr": f"100.{64 + number // 16}.{number % 16 * 16}.0/20"}
    return make(sandbox, "network", "/subnets", "subnet", project=project, name=name, network_id=network, **hosts)


def make(sandbox: Sandbox, service: str, path: str, key: str, /, project: str = DEFAULT_PROJECT, **fields: Any) -> str:
    reply = sandbox.request(service, "POST", path, body={key: fields} if key else fields, project=project)
    if reply.status >= 300:
        raise InputError(Problem(f"the sandbox cannot have the {key or 'image'} '{fields.get('name')}': {reply.body}"))
    return str(reply.body.get(key, reply.body).get("id", fields.get("name")))


def _join(sandbox: Sandbox, networks: list[str], external: str) -> None:
    """So that their ports can have floating IPs."""
    if subnets := [it.id for it in sandbox.objects("subnet") if it.document["network_id"] in networks]:
        router = make(sandbox, "network", "/routers", "router", external_gateway_info={"network_id": external})
        for subnet in subnets:
            sandbox.request("network", "PUT", f"/routers/{router}/add_router_interface", body={"subnet_id": subnet})

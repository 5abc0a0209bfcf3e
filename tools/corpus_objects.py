"""Puts into a sandbox the objects that a template takes for granted."""

from itertools import count

from stoker.sandbox import Sandbox

_CIDRS = (f"10.{n // 256 % 128 + 128}.{n % 256}.0/24" for n in count())

# The service, the path, the body's key, and the fields besides the name.
_PLAIN = {
    "flavor": ("compute", "/flavors", "flavor", {"ram": 512, "vcpus": 1, "disk": 1}),
    "keypair": ("compute", "/os-keypairs", "keypair", {}),
    "server group": ("compute", "/os-server-groups", "server_group", {"policies": ["affinity"]}),
    "security group": ("network", "/security-groups", "security_group", {}),
    "volume": ("block-storage", "/volumes", "volume", {"size": 1}),
    **{noun: ("identity", f"/{noun}s", noun, {}) for noun in ("domain", "project", "group", "role", "user")},
}


def leave_one_network(sandbox: Sandbox) -> None:
    """Nova gives a server with no `networks` the project's only one."""
    path = f"/routers/{_id(sandbox, 'router1')}/remove_router_interface"
    sandbox.request("network", "PUT", path, body={"subnet_id": _id(sandbox, "heat-subnet")})
    sandbox.delete("heat-net")


def furnish(sandbox: Sandbox, noun: str, name: str) -> str:
    """The new object's id, or nothing if it is of no kind that is made here."""

    def make(service: str, path: str, key: str, /, **fields: object) -> str:
        reply = sandbox.request(service, "POST", path, body={key: fields} if key else fields)
        assert reply.status < 300, reply.body
        return reply.body.get(key, reply.body).get("id", name)

    private = _id(sandbox, "private")
    if noun in _PLAIN:
        *address, fields = _PLAIN[noun]
        return make(*address, name=name, **fields)
    if noun == "image":
        image = make("image", "/images", "", name=name, disk_format="raw", container_format="bare")
        method = {"name": "web-download", "uri": "http://127.0.0.1/image"}  # The sandbox fetches nothing.
        sandbox.request("image", "POST", f"/images/{image}/import", body={"method": method})
        return image
    if noun in ("network", "subnet"):
        network = make("network", "/networks", "network", name=name)
        return make("network", "/subnets", "subnet", name=name, network_id=network, ip_version=4, cidr=next(_CIDRS))
    if noun == "port":
        return make("network", "/ports", "port", name=name, network_id=private)
    if noun == "region":
        return make("identity", "/regions", "region", id=name)
    if noun == "server":
        boot = {"imageRef": _id(sandbox, "cirros"), "flavorRef": "1", "networks": [{"uuid": private}]}
        return make("compute", "/servers", "server", name=name, **boot)
    if noun == "pool":
        subnet = _id(sandbox, "private-subnet")
        balancer = make("load-balancer", "/lbaas/loadbalancers", "loadbalancer", vip_subnet_id=subnet)
        rules = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
        return make("load-balancer", "/lbaas/pools", "pool", name=name, loadbalancer_id=balancer, **rules)
    return ""


def _id(sandbox: Sandbox, name: str) -> str:
    return next(it.id for it in sandbox.objects() if it.name == name)

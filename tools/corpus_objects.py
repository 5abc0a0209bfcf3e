"""Puts into a sandbox the objects that a template of the corpus takes for granted."""

from functools import partial

from stoker.sandbox import Sandbox
from stoker.testing import surroundings


def leave_one_network(sandbox: Sandbox) -> None:
    """Nova gives a server with no `networks` the project's only one."""
    path = f"/routers/{_id(sandbox, 'router1')}/remove_router_interface"
    sandbox.request("network", "PUT", path, body={"subnet_id": _id(sandbox, "heat-subnet")})
    sandbox.delete("heat-net")


def furnish(sandbox: Sandbox, noun: str, name: str) -> str:
    """The new object's id, or nothing if it is of no kind that is made here."""
    make, private, kind = partial(surroundings.make, sandbox), _id(sandbox, "private"), noun.replace(" ", "_")
    if kind in ("network", "subnet"):  # A template may give the same name for both.
        return surroundings.add_subnet(sandbox, make("network", "/networks", "network", name=name), name)
    if kind in surroundings.KINDS:
        return surroundings.add(sandbox, kind, name)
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

"""Pools, with their members and health monitors."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, address, boolean, integer, nullable, one_of, record, text
from stoker.sandbox.services.balancing.listeners import LISTENERS, check_pool
from stoker.sandbox.services.balancing.service import (
    BALANCER,
    LABEL,
    PARENT,
    PORT_NUMBER,
    Balanced,
    api,
    invalid,
    linked,
    only_ids,
)
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link

_PERSISTENCE = record(
    type=Field(one_of("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"), required=True),
    cookie_name=Field(nullable(text(pattern=r"[^\s,;\\]+", what="a cookie's name")), None),
)
POOL_FIELDS = {
    "name": LABEL,
    "description": LABEL,
    "loadbalancer_id": Field(UUID, update=False),
    "listener_id": Field(UUID, update=False),
    "protocol": Field(one_of("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP", "UDP"), required=True, update=False),
    "lb_algorithm": Field(one_of("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"), required=True),
    "session_persistence": Field(nullable(_PERSISTENCE), None),
    "tls_enabled": Field(boolean, False),
}
MEMBER_FIELDS = {
    "name": LABEL,
    "address": Field(address, required=True, update=False),
    "protocol_port": Field(PORT_NUMBER, required=True, update=False),
    "subnet_id": Field(nullable(UUID), None, update=False),
    "weight": Field(nullable(integer(0, 256), 1), 1),
    "backup": Field(boolean, False),
    "monitor_address": Field(nullable(address), None),
    "monitor_port": Field(nullable(PORT_NUMBER), None),
}
_METHODS = one_of("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
_CODES = text(pattern=r"\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3}", what="a status, a list of them or a range")
_HTTP_DEFAULTS = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
MONITOR_FIELDS = {
    "name": LABEL,
    "pool_id": PARENT,
    "type": Field(one_of("HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT"), required=True, update=False),
    "delay": Field(integer(), required=True),
    "timeout": Field(integer(), required=True),
    "max_retries": Field(integer(1, 10), required=True),
    "max_retries_down": Field(integer(1, 10), 3),
    "http_method": Field(nullable(_METHODS), None),
    "url_path": Field(nullable(text(2048, pattern=r"/\S*", what="the path of a URL")), None),
    "expected_codes": Field(nullable(_CODES), None),
}


class Pools(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        shown = super().show(call, doc)
        redirecting = [{"id": it["listener_id"]} for it in linked(call, "lb_l7policy", "redirect_pool_id", doc)]
        shown["loadbalancers"] = [{"id": shown.pop("loadbalancer_id")}]
        return shown | {
            "listeners": only_ids(linked(call, "lb_listener", "default_pool_id", doc) + redirecting),
            "members": only_ids(linked(call, "lb_member", "pool_id", doc)),
            "healthmonitor_id": next((it["id"] for it in linked(call, "lb_healthmonitor", "pool_id", doc)), None),
        }

    def creating(self, call: Call, doc: Doc) -> None:
        listener = call.get("lb_listener", doc.pop("listener_id")) if "listener_id" in doc else None
        if listener:
            doc.setdefault("loadbalancer_id", listener["_balancer"])
        elif "loadbalancer_id" not in doc:
            raise invalid("a pool needs a loadbalancer_id or a listener_id")
        self.place(call, doc, call.store[doc["loadbalancer_id"]])
        _check_pool(call, doc)
        if listener:
            check_pool(listener, doc)
            if listener["default_pool_id"]:
                raise Refusal(409, f"Listener {listener['id']} has a default pool already.")
            LISTENERS.save(call, {**listener, "default_pool_id": doc["id"]})

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        _check_pool(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        for listener in linked(call, "lb_listener", "default_pool_id", doc):
            LISTENERS.save(call, {**listener, "default_pool_id": None})


def _check_pool(call: Call, pool: Doc) -> None:
    if persistence := pool["session_persistence"]:
        if bool(persistence["cookie_name"]) != (persistence["type"] == "APP_COOKIE"):
            raise invalid("a cookie_name and the type APP_COOKIE go together")
        if pool["protocol"] == "UDP" and persistence["type"] != "SOURCE_IP":
            raise invalid("a UDP pool has no cookies")
    provider = call.store[pool["_balancer"]]["provider"]
    if (pool["lb_algorithm"] == "SOURCE_IP_PORT") != (provider == "ovn"):
        raise Refusal(501, f"The provider {provider} does not support the algorithm {pool['lb_algorithm']}.")


class Members(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {name: value for name, value in super().show(call, doc).items() if name != "pool_id"}

    def creating(self, call: Call, doc: Doc) -> None:
        self.place(call, doc, call.store[call.store[doc["pool_id"]]["_balancer"]])
        if doc["address"] == "169.254.169.254":
            raise invalid(f"the address {doc['address']} is reserved")
        if doc["subnet_id"]:
            call.get("subnet", doc["subnet_id"], 400)


class Monitors(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        shown = super().show(call, doc)
        shown["pools"] = [{"id": shown.pop("pool_id")}]
        return shown

    def creating(self, call: Call, doc: Doc) -> None:
        pool = call.store[doc["pool_id"]]
        self.place(call, doc, call.store[pool["_balancer"]])
        on_udp = doc["type"] in ("UDP-CONNECT", "TCP", "HTTP")
        if not (on_udp if pool["protocol"] == "UDP" else doc["type"] != "UDP-CONNECT"):
            raise invalid(f"a {doc['type']} monitor cannot watch a {pool['protocol']} pool")
        self.updating(call, doc, doc, {name: value for name, value in doc.items() if value})

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if doc["type"] in ("HTTP", "HTTPS"):
            doc.update({name: doc[name] or default for name, default in _HTTP_DEFAULTS.items()})
        elif unfit := sorted(changes.keys() & _HTTP_DEFAULTS):
            raise invalid(f"a {doc['type']} monitor takes no {unfit[0]}")
        if doc["type"] == "UDP-CONNECT" and doc["delay"] < 3:
            raise invalid("the delay of a UDP-CONNECT monitor must be at least 3")


_IN_POOL = {"pool_id": Link("lb_pool", cascade=True)}
Pools(api, "lb_pool", "/lbaas/pools", POOL_FIELDS, key="pool", links={"loadbalancer_id": Link(BALANCER, cascade=True)})
Members(
    api,
    "lb_member",
    "/lbaas/pools/*/members",
    MEMBER_FIELDS,
    key="member",
    links=_IN_POOL,
    parents=("pool_id",),
    unique=("pool_id", "address", "protocol_port"),
)
Monitors(
    api,
    "lb_healthmonitor",
    "/lbaas/healthmonitors",
    MONITOR_FIELDS,
    key="healthmonitor",
    links=_IN_POOL,
    unique=("pool_id",),
)

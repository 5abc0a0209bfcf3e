"""Listeners."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import TEXT, UUID, Field, cidr, integer, list_of, nullable, one_of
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

# The protocols of the pools that can serve each kind of listener.
_SERVED_BY = {
    "TCP": ("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP"),
    "HTTP": ("HTTP", "PROXY", "PROXYV2"),
    "HTTPS": ("HTTPS", "PROXY", "PROXYV2", "TCP"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY", "PROXYV2"),
    "UDP": ("UDP",),
}
FIELDS = {
    "name": LABEL,
    "description": LABEL,
    "loadbalancer_id": PARENT,
    "protocol": Field(one_of(*_SERVED_BY), required=True, update=False),
    "protocol_port": Field(PORT_NUMBER, required=True, update=False),
    "connection_limit": Field(nullable(integer(-1), -1), -1),
    "default_pool_id": Field(nullable(UUID), None),
    "default_tls_container_ref": Field(nullable(TEXT), None),
    "sni_container_refs": Field(nullable(list_of(TEXT), []), []),
    "allowed_cidrs": Field(nullable(list_of(cidr)), None),
}
FILLED: Doc = {
    "insert_headers": {},
    "timeout_client_data": 50000,
    "timeout_member_connect": 5000,
    "timeout_member_data": 50000,
    "timeout_tcp_inspect": 0,
}
LINKS = {"loadbalancer_id": Link(BALANCER, cascade=True), "default_pool_id": Link("lb_pool", loose=True)}


def check_pool(listener: Doc, pool: Doc) -> None:
    if pool["_balancer"] != listener["_balancer"]:
        raise not_found("pool", pool["id"])
    if pool["protocol"] not in _SERVED_BY[listener["protocol"]]:
        raise invalid(f"a pool of protocol {pool['protocol']} cannot serve a listener of {listener['protocol']}")


class Listeners(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        shown = super().show(call, doc) | {"allowed_cidrs": doc["allowed_cidrs"] or None}
        shown["loadbalancers"] = [{"id": shown.pop("loadbalancer_id")}]
        return shown | {"l7policies": only_ids(linked(call, "lb_l7policy", "listener_id", doc))}

    def creating(self, call: Call, doc: Doc) -> None:
        balancer = call.store[doc["loadbalancer_id"]]
        self.place(call, doc, balancer)
        if doc["protocol"] == "TERMINATED_HTTPS" and not _has_certificate(doc):
            raise invalid("a TERMINATED_HTTPS listener needs a certificate")
        if any(_socket(other) == _socket(doc) for other in linked(call, self.kind, "loadbalancer_id", balancer)):
            raise Refusal(409, f"Another listener of this load balancer has port {doc['protocol_port']}.")
        _check(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        _check(call, doc)


def _socket(listener: Doc) -> tuple[bool, int]:
    return listener["protocol"] == "UDP", listener["protocol_port"]


def _has_certificate(listener: Doc) -> bool:
    return bool(listener["default_tls_container_ref"] or listener["sni_container_refs"])


def _check(call: Call, listener: Doc) -> None:
    if listener["protocol"] != "TERMINATED_HTTPS" and _has_certificate(listener):
        raise invalid(f"a {listener['protocol']} listener takes no certificate")
    if listener["default_pool_id"]:
        check_pool(listener, call.store[listener["default_pool_id"]])
    vip = call.store[listener["_balancer"]]["vip_address"]
    if any((":" in allowed) != (":" in vip) for allowed in listener["allowed_cidrs"] or ()):
        raise invalid(f"allowed_cidrs must be of the same IP version as {vip}")


LISTENERS = Listeners(api, "lb_listener", "/lbaas/listeners", FIELDS, FILLED, key="listener", links=LINKS)

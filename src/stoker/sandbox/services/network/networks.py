"""Networks."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field, boolean, integer, list_of, nullable
from stoker.sandbox.services.network import segments
from stoker.sandbox.services.network.collection import (
    DNS_DOMAIN,
    NAME,
    QOS_POLICY,
    SHARED,
    ZONE_HINTS,
    Collection,
    invalid,
)
from stoker.sandbox.services.network.subnets import DELETED_ALONG, SUBNETS, subnets_of
from stoker.sandbox.store import Doc

MTU = 1450
_LEAST_MTU = 68
FIELDS = {
    "name": NAME,
    "admin_state_up": Field(boolean, True),
    "shared": SHARED,
    "router:external": Field(boolean, False, admin=True),
    "is_default": Field(boolean, admin=True),
    "mtu": Field(integer(0), MTU),
    "port_security_enabled": Field(boolean, True),
    "qos_policy_id": QOS_POLICY,
    "dns_domain": DNS_DOMAIN,
    "availability_zone_hints": ZONE_HINTS,
    "vlan_transparent": Field(boolean, False, update=False),
    "qinq": Field(boolean, False, update=False),
    "provider:network_type": Field(TEXT, admin=True),
    "provider:physical_network": Field(nullable(TEXT), admin=True),
    "provider:segmentation_id": Field(nullable(integer()), admin=True),
    "segments": Field(list_of(OBJECT), update=False, admin=True),
}
FILLED: Doc = {
    "status": "ACTIVE",
    "availability_zones": [],
    "ipv4_address_scope": None,
    "ipv6_address_scope": None,
    "l2_adjacency": True,
}


class Networks(Collection):
    def show(self, call: Call, doc: Doc) -> Doc:
        subnets = subnets_of(call, doc["id"])
        places = [segments.as_provider(it) for it in segments.segments_of(call, doc["id"])] if call.is_admin else []
        return {
            **super().show(call, doc),
            **({"segments": places} if len(places) > 1 else places[0] if places else {}),
            "subnets": [subnet["id"] for subnet in subnets],
            "l2_adjacency": len({subnet.get("segment_id") for subnet in subnets}) < 2,
        }

    def creating(self, call: Call, doc: Doc) -> None:
        doc["revision_number"] = 1
        segments.lay(call, doc)
        _complete(call, doc)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        segments.relay(call, doc)
        _complete(call, doc)
        if changes.keys() & {"shared", "router:external"}:
            for subnet in subnets_of(call, doc["id"]):
                call.store.save(subnet | {"_public": doc["_public"], "router:external": doc["router:external"]})

    def deleting(self, call: Call, doc: Doc) -> None:
        for port in call.store.find("port", "network_id", doc["id"]):
            if port["device_owner"] not in DELETED_ALONG:
                raise Refusal(409, f"Network {doc['id']} is still in use, by port {port['id']}.", "NetworkInUse")
            call.store.remove(port["id"])
        for subnet in subnets_of(call, doc["id"]):
            SUBNETS.delete(call, subnet)
        for segment in segments.segments_of(call, doc["id"]):
            call.store.remove(segment["id"])


def _complete(call: Call, network: Doc) -> None:
    most = call.store.number("mtu", MTU)
    network["mtu"] = network["mtu"] or most
    if network["mtu"] < _LEAST_MTU:
        raise invalid(f"the requested MTU is too small; the minimum is {_LEAST_MTU}")
    if network["mtu"] > most:
        raise invalid(f"the requested MTU is too big; the maximum is {most}")
    network["_public"] = network["shared"] or network["router:external"]
    if network["router:external"]:
        network.setdefault("is_default", False)


NETWORKS = Networks("network", "/networks", FIELDS, FILLED)

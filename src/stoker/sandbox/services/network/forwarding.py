"""The port forwardings of floating IPs."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, address, integer, lowered, one_of, text
from stoker.sandbox.services.network.floating import FLOATING_IPS, router_between
from stoker.sandbox.services.network.nested import Nested
from stoker.sandbox.services.network.ports import drop_forwarding
from stoker.sandbox.store import Doc, public

NUMBER = Field(integer(1, 65535), required=True)
FIELDS = {
    "external_port": NUMBER,
    "internal_port": NUMBER,
    "internal_ip_address": Field(address, required=True),
    "internal_port_id": Field(UUID, required=True),
    "protocol": Field(lowered(one_of("dccp", "icmp", "ipv6-icmp", "sctp", "tcp", "udp")), required=True),
    "description": Field(text(1024), ""),
}


def _bad(reason: str) -> Refusal:
    return Refusal(400, f"Bad port_forwarding request: {reason}.", "BadRequest")


def sides_of(forward: Doc) -> list[str]:
    """No two may have the same outer side, or the same inner one."""
    inside = f"{forward['internal_port_id']} {forward['internal_ip_address']}"
    return [
        f"{forward['_parent']} {forward['protocol']} {forward['external_port']}",
        f"{inside} {forward['protocol']} {forward['internal_port']}",
    ]


class Forwardings(Nested):
    def show(self, call: Call, doc: Doc) -> Doc:
        ranges = {f"{side}_range": f"{doc[side]}:{doc[side]}" for side in ("external_port", "internal_port")}
        return public(doc) | ranges

    def saving(self, call: Call, doc: Doc, parent: Doc) -> None:
        port, inside = call.get("port", doc["internal_port_id"]), doc["internal_ip_address"]
        if parent["port_id"]:
            raise Refusal(409, f"Floating IP {parent['id']} leads to a port.", "FloatingIPPortAlreadyAssociated")
        if call.store.first("floatingip", "port_id", port["id"]):
            raise Refusal(409, f"Port {port['id']} has a floating IP.", "PortHasBindingFloatingIP")
        subnet_id = next((ip["subnet_id"] for ip in port["fixed_ips"] if ip["ip_address"] == inside), None)
        if subnet_id is None or ":" in inside:
            raise _bad(f"{inside} is not an IPv4 address of port {port['id']}")
        router_id = router_between(call, subnet_id, parent["floating_network_id"])
        if router_id is None or parent["router_id"] not in (None, router_id):
            raise _bad(f"floating IP {parent['id']} cannot reach subnet {subnet_id}")
        sides = sides_of(doc)
        if any(other["id"] != doc["id"] for other in call.store.scan(self.kind, "_keys", sides)):
            raise _bad("another port forwarding has the same port number")
        doc["_keys"] = [parent["id"], port["id"], subnet_id, *sides]
        call.store.save(parent | {"router_id": router_id})

    def delete(self, call: Call, doc: Doc) -> None:
        drop_forwarding(call, doc)


Forwardings(FLOATING_IPS, "port_forwarding", FIELDS, ("external_port", "protocol", "internal_port_id", "description"))

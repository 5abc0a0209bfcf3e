"""Load balancers, each with a port in Neutron for its address."""

from dataclasses import replace
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, UUID, Field, address
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.balancing.offerings import PROVIDER
from stoker.sandbox.services.balancing.service import BALANCER, LABEL, Balanced, api, invalid, linked, only_ids
from stoker.sandbox.services.network import PORTS
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link

FIELDS = {
    "name": LABEL,
    "description": LABEL,
    "vip_subnet_id": Field(UUID, required=True, update=False),
    "vip_address": Field(address, update=False),
    "provider": Field(PROVIDER, update=False),
    "flavor_id": Field(UUID, None, update=False),
    "availability_zone": Field(TEXT, None, update=False),
}
FILLED: Doc = {"additional_vips": [], "vip_qos_policy_id": None, "vip_sg_ids": [], "vip_vnic_type": "normal"}
LINKS = {"flavor_id": Link("lb_flavor", status=400), "_zone": Link("lb_availability_zone")}


class Balancers(Balanced):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {**super().show(call, doc), **_parts(call, doc)}

    def on_delete(self, call: Call, *ids: str) -> Any:
        doc = self.writable(call, *ids)
        if (call.param("cascade") or "").lower() != "true" and any(_parts(call, doc).values()):
            raise invalid(f"load balancer {doc['id']} still has listeners or pools")
        return super().on_delete(call, *ids)

    def creating(self, call: Call, doc: Doc) -> None:
        self.place(call, doc, doc)
        subnet = call.get("subnet", doc["vip_subnet_id"], 400)
        if doc["availability_zone"] is not None:
            doc["_zone"] = _enabled(call.store.first("lb_availability_zone", "name", doc["availability_zone"]))["id"]
        flavor = doc["flavor_id"] and _enabled(call.store[doc["flavor_id"]])
        # A copy of another cloud lacks the profiles, which only an administrator can list.
        if flavor and (profile := call.store.get(flavor["flavor_profile_id"])):
            provider = profile["provider_name"]
            if doc.setdefault("provider", provider) != provider:
                raise Refusal(400, f"Flavor {doc['flavor_id']} is not for the provider {doc['provider']}.")
        doc.setdefault("provider", "amphora")
        fixed = {"ip_address": doc["vip_address"]} if "vip_address" in doc else {}
        port = PORTS.create(
            replace(call, project=ADMIN_PROJECT),
            {
                "name": f"octavia-lb-{doc['id']}",
                "project_id": doc["_project"],
                "network_id": subnet["network_id"],
                "fixed_ips": [{"subnet_id": subnet["id"], **fixed}],
                "admin_state_up": False,
                "device_id": f"lb-{doc['id']}",
                "device_owner": "Octavia",
                "security_groups": [],
            },
        )
        doc.update(vip_port_id=port["id"], vip_network_id=port["network_id"])
        doc["vip_address"] = port["fixed_ips"][0]["ip_address"]

    def deleting(self, call: Call, doc: Doc) -> None:
        if port := call.store.get(doc["vip_port_id"]):
            PORTS.delete(call, port)
        # Listeners go first, as their policies hold on to pools.
        for listener in linked(call, "lb_listener", "loadbalancer_id", doc):
            api.kinds["lb_listener"].delete(call, listener)


def _parts(call: Call, doc: Doc) -> Doc:
    return {f"{noun}s": only_ids(linked(call, f"lb_{noun}", "loadbalancer_id", doc)) for noun in ("listener", "pool")}


def _enabled(offering: Doc | None) -> Doc:
    if not offering or not offering["enabled"]:
        raise invalid("the flavor or the availability zone does not exist, or is disabled")
    return offering


Balancers(api, BALANCER, "/lbaas/loadbalancers", FIELDS, FILLED, key="loadbalancer", links=LINKS)

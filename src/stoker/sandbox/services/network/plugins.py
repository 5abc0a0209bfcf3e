"""Metering, VPNs, port chains, taps and L2 gateways: served from their schemas, with the rules that span objects."""

from dataclasses import replace

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.schemas import chains, l2_gateways, metering, taps, vpn
from stoker.sandbox.served import Served
from stoker.sandbox.services.network.collection import api, invalid
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, end_transition

_PENDING = "PENDING_CREATE"


class _Plugin(Served):
    def show(self, call: Call, doc: Doc) -> Doc:
        return super().show(call, doc) | ({"tenant_id": doc["_project"]} if self.owner else {})

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if old.get("status") == _PENDING:
            raise Refusal(400, f"Invalid state {_PENDING} of vpnaas resource {doc['id']} for updating.")
        super().updating(call, doc, old, changes)


class _Policies(_Plugin):
    def check(self, call: Call, doc: Doc) -> None:
        """The API of 2026.2 still takes these, and sha1 is its default, but its database does not."""
        if doc["auth_algorithm"] == "sha1" or doc["encryption_algorithm"] == "3des":
            raise invalid("Neutron no longer has sha1 or 3des, so give another auth_algorithm or encryption_algorithm")


class _VpnServices(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        if not (gateway := call.store[doc["router_id"]]["external_gateway_info"]):
            raise Refusal(400, f"Router {doc['router_id']} has no external network gateway set.")
        ports = call.store.find("port", "device_id", doc["router_id"])
        if not any(ip["subnet_id"] == doc["subnet_id"] for port in ports for ip in port["fixed_ips"]):
            raise Refusal(400, f"Subnet {doc['subnet_id']} is not connected to Router {doc['router_id']}.")
        for ip in gateway["external_fixed_ips"]:
            doc["external_v6_ip" if ":" in ip["ip_address"] else "external_v4_ip"] = ip["ip_address"]
        doc["status"] = _PENDING  # No agent reports on it before it has a connection.


class _SiteConnections(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        if call.store[doc["ipsecpolicy_id"]]["transform_protocol"] == "ah-esp":
            raise Refusal(400, "The IPsec driver does not support the transform protocol ah-esp.")
        replace(call, doomed="").later(call.store[doc["vpnservice_id"]], _PENDING, end_transition, gone=False)

    def check(self, call: Call, doc: Doc) -> None:
        super().check(call, doc)
        subnet = call.store[call.store[doc["vpnservice_id"]]["subnet_id"]]
        if (":" in subnet["cidr"]) != (":" in doc["peer_cidrs"][0]):
            raise Refusal(400, "The subnet and the peer's ranges are not of one IP version.")


class _PortPairs(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        devices = {call.store[doc[end]]["device_id"] for end in ("ingress", "egress")}
        if len(devices) > 1 or not all(devices):
            raise invalid("the ports of a pair must both belong to one device")


def _correlations(call: Call, group: Doc) -> set[str | None]:
    return {call.store[pair]["service_function_parameters"]["correlation"] for pair in group["port_pairs"]}


class _PortPairGroups(_Plugin):
    def check(self, call: Call, doc: Doc) -> None:
        super().check(call, doc)
        if len(_correlations(call, doc)) > 1:
            raise invalid("the pairs of a group must have one correlation")


class _PortChains(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        allowed = {None, doc["chain_parameters"]["correlation"]}
        if not all(_correlations(call, call.store[group]) <= allowed for group in doc["port_pair_groups"]):
            raise invalid("a pair has another correlation than the chain")
        doc["_places"] = {group: place for place, group in enumerate(doc["port_pair_groups"])}

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        """As in networking-sfc, a group that stays keeps its position."""
        super().updating(call, doc, old, changes)
        places = {group: old["_places"].get(group, place) for place, group in enumerate(doc["port_pair_groups"])}
        doc |= {"_places": places, "port_pair_groups": sorted(places, key=places.__getitem__)}

    def check(self, call: Call, doc: Doc) -> None:
        super().check(call, doc)
        others = (it for it in call.store.scan(self.kind) if call.sees(it) and it["id"] != doc["id"])
        for theirs in (call.store[id_] for other in others for id_ in other["flow_classifiers"]):
            if any(chains.match_the_same_packets(call.store[id_], theirs) for id_ in doc["flow_classifiers"]):
                raise invalid(f"a flow classifier conflicts with {theirs['id']} of another chain")


class _TapServices(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        if call.store[doc["port_id"]]["_project"] != doc["_project"]:
            raise Refusal(403, "The specified port does not belong to the tenant.")


class _L2Gateways(_Plugin):
    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        """It changes the interfaces of the devices that are given, and can neither add a device nor remove one."""
        super().updating(call, doc, old, changes)
        held, given = ({it["device_name"]: it for it in each["devices"]} for each in (old, doc))
        if unknown := sorted(given.keys() - held.keys()):
            raise Refusal(404, f"Device {unknown[0]} could not be found.")
        if l2_gateways.have_vlans(doc["devices"]) != l2_gateways.have_vlans(old["devices"]):
            raise invalid("the interfaces must go on having segmentation ids, or having none")
        doc["devices"] = list((held | given).values())


class _L2Connections(_Plugin):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        if bool(doc["segmentation_id"]) in l2_gateways.have_vlans(call.store[doc["l2_gateway_id"]]["devices"]):
            raise invalid("either the gateway or the connection must have a segmentation id, and not both")


_TAP_LIFE = Life(creating="DOWN", ready="ACTIVE", deleting="PENDING_DELETE", busy=None)

_Plugin(api, metering.METERING_LABELS)
_Plugin(api, metering.METERING_RULES, owner="")
_Policies(api, vpn.IKE_POLICIES)
_Policies(api, vpn.IPSEC_POLICIES)
_VpnServices(api, vpn.VPN_SERVICES, life=Life(ready="ACTIVE", busy=None))
_SiteConnections(api, vpn.SITE_CONNECTIONS, life=Life(creating=_PENDING, ready="ACTIVE", busy=None))
_PortPairs(api, chains.PORT_PAIRS, clash_status=400)
_PortPairGroups(api, chains.PORT_PAIR_GROUPS)
_Plugin(api, chains.FLOW_CLASSIFIERS, clash_status=400)
_PortChains(api, chains.PORT_CHAINS, clash_status=400)
_TapServices(api, taps.TAP_SERVICES, life=_TAP_LIFE)
_Plugin(api, taps.TAP_FLOWS, life=_TAP_LIFE)
_L2Gateways(api, l2_gateways.L2_GATEWAYS)
_L2Connections(api, l2_gateways.L2_CONNECTIONS)

"""Site-to-site VPNs."""

from collections.abc import Hashable, Iterable

from stoker.cloud import Cloud, Document
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.resources.base import Peers, Properties
from stoker.resources.declaring import one_of
from stoker.resources.empty_values import SWITCHED_ON
from stoker.resources.from_schema import property_of
from stoker.resources.neutron import base
from stoker.resources.neutron.plugin import PluginType
from stoker.resources.schema import Attribute, Update, is_note
from stoker.resources.states import States
from stoker.sandbox.schemas import vpn

_UP = {"admin_state_up": {"if_empty": SWITCHED_ON}}
_HASH = {
    "auth_algorithm": {"default": None, "description": "The hash. By default sha1, or sha256 if the cloud has no sha1."}
}
_STATE = {"status": base.STATUS, "tenant_id": base.OWNER}
_PENDING = "(pending)"


class _Policy(PluginType):
    generated = True

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if "auth_algorithm" in wanted:
            return wanted
        return {**wanted, "auth_algorithm": "sha256" if await cloud.offers("network", "vpn-no-sha1-3des") else "sha1"}


class IKEPolicy(_Policy):
    """How the two ends of a VPN agree on keys. Its connections are replaced when it changes."""

    name = "OS::Neutron::IKEPolicy"
    schema = vpn.IKE_POLICIES
    amended = {**_HASH, "phase1_negotiation_mode": {"update": Update.REPLACE, "constraints": one_of("main")}}
    echoed = schema.keys
    attributes = {"tenant_id": base.OWNER}


class IPsecPolicy(_Policy):
    """How a VPN protects its traffic. Its connections are replaced when it changes."""

    name = "OS::Neutron::IPsecPolicy"
    schema = vpn.IPSEC_POLICIES
    amended = _HASH
    in_place = ("name", "description")
    echoed = schema.keys
    attributes = {"tenant_id": base.OWNER}


class VPNService(PluginType):
    """A router's end of VPNs, for one subnet."""

    name = "OS::Neutron::VPNService"
    schema = vpn.VPN_SERVICES
    renamed = {"router": "router_id", "subnet": "subnet_id"}
    amended = {**_UP, **{name: {"formerly": (field,)} for name, field in renamed.items()}}
    echoed = schema.keys
    attributes = _STATE
    states = States(failed=("ERROR",))  # It is PENDING_CREATE until it has a connection.
    pinned = True

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [(fact, wanted.get("router")) for fact in ("interface of", "gateway of")]

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        """Neutron cannot update one that is pending. That has never carried traffic, so it is replaced."""
        if not (copy and copy.id) or all(self.same(name, wanted, copy) for name in self.properties):
            return wanted
        live = await cloud.look(self.collection, copy.id)
        return {**wanted, _PENDING: True} if live and live["status"] == "PENDING_CREATE" else wanted

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return is_note(name) or super().same(name, wanted, copy)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        return (Update.REPLACE, Disruption.NONE) if _PENDING in wanted else super().rule(name, wanted, copy)


class IPsecSiteConnection(PluginType):
    """A VPN to one peer. It is complete once Neutron has set it up, even if the peer does not answer yet."""

    name = "OS::Neutron::IPsecSiteConnection"
    schema = vpn.SITE_CONNECTIONS
    amended = {
        **_UP,
        "dpd": {
            "fields": {"actions" if name == "action" else name: property_of(it) for name, it in vpn.DEAD_PEER.items()}
        },
    }
    in_place = ("name", "description", "admin_state_up")
    echoed = schema.keys
    attributes = {**_STATE, "auth_mode": Attribute("Always psk."), "route_mode": Attribute("Always static.")}
    loss = Disruption.RESTART

    def fields(self, properties: Properties, physical_name: str) -> Document:
        fields = super().fields(properties, physical_name)
        if isinstance(asked := fields.get("dpd"), dict):
            fields["dpd"] = {"action" if name == "actions" else name: it for name, it in asked.items()}
        return fields

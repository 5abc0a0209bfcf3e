"""neutron-vpnaas."""

from stoker.sandbox.schemas import LABELS, Doc, Key, Schema

_MODES = ("", "-ctr", *(f"-{mode}-{size}" for mode in ("ccm", "gcm") for size in (8, 12, 16)))
_CIPHERS = ("3des", *(f"aes-{bits}{mode}" for mode in _MODES for bits in (128, 192, 256)))
_HASHES = ("sha1", "sha256", "sha384", "sha512", "aes-xcbc", "aes-cmac")
_GROUPS = tuple(f"group{number}" for number in (2, 5, *range(14, 32)))
_LIFETIME = {
    "units": Key(str, "What the value counts.", "seconds", choices=("seconds",)),
    "value": Key(int, "How many.", 3600, least=60),
}
_POLICY = {
    **LABELS,
    "auth_algorithm": Key(str, "The hash that authenticates.", "sha1", update=True, choices=_HASHES),
    "encryption_algorithm": Key(str, "The cipher.", "aes-128", update=True, choices=_CIPHERS),
    "pfs": Key(str, "The Diffie-Hellman group, for forward secrecy.", "group5", update=True, choices=_GROUPS),
    "lifetime": Key(dict, "How long a key is used.", {"units": "seconds", "value": 3600}, update=True, keys=_LIFETIME),
}
_UP = Key(bool, "Whether it carries traffic.", True, update=True)

IKE_POLICIES = Schema(
    "neutron.ikepolicy",
    "network",
    "/vpn/ikepolicies",
    {
        **_POLICY,
        "ike_version": Key(str, "The version of IKE.", "v1", update=True, choices=("v1", "v2")),
        "phase1_negotiation_mode": Key(str, "How IKE begins.", "main", update=True, choices=("main", "aggressive")),
    },
    extension="vpnaas",
    frozen_in_use=True,
)
IPSEC_POLICIES = Schema(
    "neutron.ipsecpolicy",
    "network",
    "/vpn/ipsecpolicies",
    {
        **_POLICY,
        "transform_protocol": Key(str, "What protects a packet.", "esp", update=True, choices=("esp", "ah", "ah-esp")),
        "encapsulation_mode": Key(str, "How it is wrapped.", "tunnel", update=True, choices=("tunnel", "transport")),
    },
    extension="vpnaas",
    frozen_in_use=True,
)
VPN_SERVICES = Schema(
    "neutron.vpnservice",
    "network",
    "/vpn/vpnservices",
    {
        **LABELS,
        "admin_state_up": _UP,
        "router_id": Key(str, "The router, which needs a gateway.", required=True, refers="neutron.router"),
        "subnet_id": Key(str, "The subnet that peers reach, on that router.", required=True, refers="neutron.subnet"),
    },
    shown={"external_v4_ip": None, "external_v6_ip": None, "flavor_id": None},
    extension="vpnaas",
)

_ACTIONS = ("clear", "disabled", "hold", "restart", "restart-by-peer")
DEAD_PEER = {
    "action": Key(str, "What is done about a dead peer.", "hold", choices=_ACTIONS),
    "interval": Key(int, "The seconds between probes.", 30, least=0),
    "timeout": Key(int, "The seconds after which a silent peer is dead.", 120, least=0),
}


def _connection_flaw(it: Doc) -> str | None:
    if it["dpd"]["timeout"] <= it["dpd"]["interval"]:
        return "the timeout of 'dpd' must be longer than its interval"
    if len({":" in each for each in it["peer_cidrs"]}) != 1:
        return "'peer_cidrs' must have at least one range, and all of one IP version"
    least = 1280 if ":" in it["peer_cidrs"][0] else 68
    return f"'mtu' must be at least {least}" if 0 < it["mtu"] < least else None


SITE_CONNECTIONS = Schema(
    "neutron.ipsec_site_connection",
    "network",
    "/vpn/ipsec-site-connections",
    {
        **LABELS,
        "admin_state_up": _UP,
        "vpnservice_id": Key(str, "Its VPN service.", required=True, refers=VPN_SERVICES.name),
        "ikepolicy_id": Key(str, "Its IKE policy.", required=True, refers=IKE_POLICIES.name),
        "ipsecpolicy_id": Key(str, "Its IPsec policy.", required=True, refers=IPSEC_POLICIES.name),
        "peer_address": Key(str, "The peer's public address or host name.", required=True, update=True),
        "peer_id": Key(str, "What the peer calls itself.", required=True, update=True, pattern=r"[a-zA-Z0-9.@_:/-]*"),
        "peer_cidrs": Key(list, "The ranges behind the peer.", required=True, update=True, item=Key(str, is_cidr=True)),
        "psk": Key(str, "The key that both ends have.", required=True, update=True, secret=True),
        "mtu": Key(int, "The size of the largest packet.", 1500, update=True, least=0),
        "initiator": Key(
            str,
            "Whether this end may begin.",
            "bi-directional",
            update=True,
            choices=("bi-directional", "response-only"),
        ),
        "dpd": Key(
            dict,
            "Dead peer detection.",
            {name: it.default for name, it in DEAD_PEER.items()},
            update=True,
            keys=DEAD_PEER,
        ),
    },
    shown={
        "auth_mode": "psk",
        "route_mode": "static",
        "local_id": "",
        "local_ep_group_id": None,
        "peer_ep_group_id": None,
    },
    extension="vpnaas",
    flaw=_connection_flaw,
)

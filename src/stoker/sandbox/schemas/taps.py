"""tap-as-a-service."""

from stoker.sandbox.schemas import LABELS, Key, Schema

TAP_SERVICES = Schema(
    "neutron.taas.tap_service",
    "network",
    "/taas/tap_services",
    {
        **LABELS,
        "port_id": Key(str, "The port that gets the copies.", required=True, refers="neutron.port", cascade=True),
    },
    extension="taas",
)
TAP_FLOWS = Schema(
    "neutron.taas.tap_flow",
    "network",
    "/taas/tap_flows",
    {
        **LABELS,
        "source_port": Key(
            str, "The port whose traffic is copied.", required=True, refers="neutron.port", cascade=True
        ),
        "tap_service_id": Key(str, "Where the copies go.", required=True, refers=TAP_SERVICES.name, cascade=True),
        "direction": Key(str, "Which way that traffic goes.", required=True, choices=("IN", "OUT", "BOTH")),
        "vlan_filter": Key(str, "Only these VLANs, as in 9,18-27.", pattern=r"[0-9]+(-[0-9]+)?(,[0-9]+(-[0-9]+)?)*"),
    },
    extension="taas",
)

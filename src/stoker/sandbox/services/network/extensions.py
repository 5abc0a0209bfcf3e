"""What Neutron says about itself and its deployment."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.services.network.collection import api
from stoker.sandbox.store import Doc

ALIASES = [
    *("address-group", "address-scope", "allowed-address-pairs", "availability_zone", "binding", "dns-domain-ports"),
    *("dns-integration", "dvr", "ext-gw-mode", "external-net", "extra_dhcp_opt", "extraroute", "filter-validation"),
    *("fip-port-details", "flavors", "ip_allocation", "l3-ha", "net-mtu", "net-mtu-writable"),
    *("network_availability_zone", "pagination", "port-security", "port-security-groups-filtering", "project-id"),
    *("provider", "qos", "qos-fip", "router", "router_availability_zone", "security-group", "segment", "sorting"),
    *("security-groups-normalized-cidr", "security-groups-remote-address-group", "standard-attr-description"),
    *("standard-attr-revisions", "standard-attr-tag", "standard-attr-timestamp", "stateful-security-group"),
    *("subnet-service-types", "subnet_allocation", "tag-creation", "vlan-transparent"),
    *("extraroute-atomic", "floating-ip-port-forwarding", "floating-ip-port-forwarding-description", "multi-provider"),
    *("qos-bw-limit-direction", "qos-bw-minimum-ingress", "qos-pps-minimum", "quota-check-limit-default", "quotas"),
    *("rbac-policies", "standard-attr-segment", "trunk", "trunk-details"),
    *(
        "flow_classifier",
        "l2-gateway",
        "l2-gateway-connection",
        "metering",
        "sfc",
        "taas",
        "taas-vlan-filter",
        "vpnaas",
    ),
]


def _extension(alias: str) -> Doc:
    return {"alias": alias, "name": alias, "description": "", "updated": "2025-01-01T00:00:00-00:00", "links": []}


@api.route("GET", "/extensions")
def list_extensions(call: Call) -> Doc:
    return {"extensions": [_extension(alias) for alias in ALIASES if alias not in call.settings.lacking]}


@api.route("GET", "/extensions/*")
def show_extension(call: Call, alias: str) -> Doc:
    if alias not in ALIASES or alias in call.settings.lacking:
        raise not_found("extension", alias)
    return {"extension": _extension(alias)}


@api.route("GET", "/agents")
@api.route("GET", "/availability_zones")
def list_nothing(call: Call) -> Doc:
    return {call.path.strip("/"): []}


@api.route("GET", "/networks/*/dhcp-agents")
@api.route("GET", "/routers/*/l3-agents")
def list_hosting_agents(call: Call, id_: str) -> Doc:
    call.require_admin("get_agents")
    return {"agents": []}


@api.route("GET", "/auto-allocated-topology/*")
def allocate_topology(call: Call, project: str) -> None:
    raise Refusal(409, "Deployment error: there is no default external network.", "AutoAllocationFailure")

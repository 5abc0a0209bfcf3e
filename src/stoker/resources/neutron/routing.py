"""Infers which router interfaces and gateways a floating IP needs before it can be pointed at a port."""

from collections.abc import Hashable, Iterator

from stoker.model.values import Unknown, Value
from stoker.resources.base import Peers, Properties

_NETS = ("OS::Neutron::Net", "OS::Neutron::ProviderNet", "AWS::EC2::VPC")

GATEWAYS = "gateways"
"""Provided by every gateway that is a resource of its own."""

# Provided by every interface, for a port of which nothing is known; and by one whose network is not known.
_ANY = ("routed", "any network")
_UNTOLD = ("routed", "some network")


def gateway_claim(router: str) -> str:
    return f"router:{router}:gateway"


def forwards_to(port: Value) -> Hashable:
    """Neutron lets a port have both port forwards and a floating IP only if the forwards come first."""
    return "forwarded", port


def routes_given(subnet_or_port: Value, peers: Peers) -> Iterator[Hashable]:
    """The facts that an interface on this subnet or port provides."""
    yield "routed", subnet_or_port
    for network in _networks(subnet_or_port, peers):
        yield from routes_on(network, peers)


def routes_on(network: Value, peers: Peers) -> list[Hashable]:
    """The facts that an interface somewhere on this network provides."""
    return [_ANY, ("routed", network), _fact(network, peers) or _UNTOLD]


def network_of(properties: Properties) -> Value:
    """The network of a port or a subnet, which may be one of EC2's."""
    return properties.get("network") or properties.get("VpcId")


def routes_needed(port: Value, peers: Peers) -> Iterator[Hashable]:
    """The facts that a floating IP on this port awaits."""
    yield GATEWAYS
    for network in _networks(port, peers):
        yield _fact(network, peers) or _ANY
        # A subnet from outside the tree can only be on a network from outside it.
        if peers(network) is None:
            yield _UNTOLD


def _fact(network: Value, peers: Peers) -> Hashable | None:
    """That this network is routed, if it is clear which one it is."""
    if isinstance(network, Unknown):
        kind, _ = peers(network) or ("", {})
        return ("routed", Unknown(network.path)) if kind in _NETS and not network.attribute else None
    return ("routed", network) if network else None


def _networks(member: Value, peers: Peers) -> list[Value]:
    """The networks of a subnet, of a port, or of the server that a port comes from. None for one that is not known."""
    kind, properties = peers(member) or ("", {})
    if kind in _NETS:  # The port is read from a server's addresses, under this network's id.
        return [member]
    if isinstance(interfaces := properties.get("networks"), list) and interfaces:
        return [_network_behind(entry, peers) for entry in interfaces]
    return [network_of(properties)]


def _network_behind(interface: Value, peers: Peers) -> Value:
    if not isinstance(interface, dict):
        return None
    _, joined = peers(interface.get("port") or interface.get("subnet")) or ("", {})
    return interface.get("network") or network_of(joined)

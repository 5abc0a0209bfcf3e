"""OS::Neutron::ProviderNet."""

from collections.abc import Iterable

from msgspec.structs import replace

from stoker.model.changes import Disruption
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable
from stoker.resources.empty_values import PUBLIC
from stoker.resources.neutron import segment
from stoker.resources.neutron.net import Net
from stoker.resources.schema import Flaw, Shape

_AS_IN_NET = ("name", "admin_state_up", "port_security_enabled", "dns_domain", "tenant_id", "tags")


class ProviderNet(Net):
    """A network that is laid on a given physical one."""

    name = "OS::Neutron::ProviderNet"
    extension = "provider"
    admin = True
    properties = {
        "network_type": changeable(
            Shape.STRING, "What carries it. Neutron cannot change it.", required=True, constraints=segment.TYPES
        ),
        "physical_network": changeable(Shape.STRING, "The physical network. Neutron cannot change it."),
        "segmentation_id": changeable(Shape.STRING, "Its VLAN or tunnel id.", disruption=Disruption.RESTART),
        "router_external": changeable(Shape.BOOLEAN, "Whether routers may have a gateway on it.", default=False),
        "shared": replace(Net.properties["shared"], default=True, if_empty=PUBLIC),
        "availability_zone_hints": changeable(Shape.LIST, "The zones to place it in. Neutron cannot change them."),
        **{name: Net.properties[name] for name in _AS_IN_NET},
    }
    attributes = {name: Net.attributes[name] for name in ("status", "subnets", "segments", "show")}
    renamed = {**{name: f"provider:{name}" for name in segment.PLACE}, "router_external": "router:external"}
    optional = {"physical_network", "segmentation_id"}
    frozen = {"network_type", "physical_network", "availability_zone_hints"}
    foreseen = ()
    generated = False

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return segment.needless(properties)

    def claims(self, properties: Properties) -> Iterable[str]:
        return segment.place_claim(*map(properties.get, segment.PLACE))

"""Port chains, which steer traffic through a row of servers."""

from collections.abc import Hashable, Iterable

from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Peers, Properties
from stoker.resources.declaring import is_new_id
from stoker.resources.neutron.plugin import PluginType
from stoker.resources.schema import Flaw, Update
from stoker.sandbox.schemas import chains


class PortPair(PluginType):
    """The two ports of a server that traffic passes through."""

    name = "OS::Neutron::PortPair"
    schema = chains.PORT_PAIRS
    amended = {"service_function_parameters": {"default": {"correlation": None}, "fields": None}}

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [("plugged", wanted.get(end)) for end in ("ingress", "egress")]


class PortPairGroup(PluginType):
    """One step of a port chain."""

    name = "OS::Neutron::PortPairGroup"
    schema = chains.PORT_PAIR_GROUPS
    amended = {"port_pairs": {"required": True}}


class FlowClassifier(PluginType):
    """Chooses traffic for a port chain."""

    name = "OS::Neutron::FlowClassifier"
    schema = chains.FLOW_CLASSIFIERS

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if (given := properties.get("l7_parameters")) and is_known(given):
            yield Flaw(("l7_parameters",), "'l7_parameters' is not supported, as Neutron knows none")


class PortChain(PluginType):
    """Steers traffic through groups of port pairs."""

    name = "OS::Neutron::PortChain"
    schema = chains.PORT_CHAINS
    amended = {
        "flow_classifiers": {"default": []},
        "chain_parameters": {"default": {"correlation": "mpls"}, "fields": None},
    }
    loss = Disruption.RESTART

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "port_pair_groups" and not _keep_their_places(copy.properties[name], wanted[name]):
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)


def _keep_their_places(old: list[str], new: Value) -> bool:
    """An update leaves each group that the chain has already at its old position, whatever it is asked."""
    if not (isinstance(new, list) and all(is_known(it) or is_new_id(it) for it in new)):
        return False
    return all(old.index(it) == place for place, it in enumerate(new) if it in old)

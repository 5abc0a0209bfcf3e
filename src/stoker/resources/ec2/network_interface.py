"""AWS::EC2::NetworkInterface."""

from stoker.cloud import SUBNETS, Cloud
from stoker.model.records import Copy
from stoker.model.values import is_known
from stoker.resources.base import Attributes, Peers, Properties
from stoker.resources.declaring import SHOW
from stoker.resources.ec2.lists import IGNORED_TAGS, renamed
from stoker.resources.ec2.translated import Translated
from stoker.resources.neutron.base import IP_ADDRESS
from stoker.resources.neutron.port import Port
from stoker.resources.neutron.routing import network_of
from stoker.resources.schema import Attribute, Property, Shape

_NETWORK = "(network)"


class NetworkInterface(Translated):
    """A port on one subnet."""

    name = "AWS::EC2::NetworkInterface"
    native = Port()
    properties = {
        "SubnetId": Property(Shape.STRING, "Its subnet.", required=True, refers="neutron.subnet"),
        "PrivateIpAddress": Property(Shape.STRING, "The address to ask for.", constraints=IP_ADDRESS),
        "GroupSet": Port.properties["security_groups"],
        "Description": Property(Shape.STRING, "Taken, as in Heat, and without effect."),
        "Tags": IGNORED_TAGS,
    }
    attributes = {"PrivateIpAddress": Attribute("Its address.", depends=("PrivateIpAddress",)), "show": SHOW}
    becomes = {"SubnetId": "fixed_ips", "PrivateIpAddress": "fixed_ips", "GroupSet": "security_groups"}

    def convert(self, properties: Properties) -> Properties:
        address = renamed(properties, SubnetId="subnet", PrivateIpAddress="ip_address")
        return {"network": properties.get(_NETWORK), "fixed_ips": [address]}

    def derive(self, attributes: Attributes) -> Attributes:
        return {"PrivateIpAddress": next((it["ip_address"] for it in attributes["fixed_ips"]), None)}

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        subnet = wanted["SubnetId"]
        if copy and copy.properties.get("SubnetId") == subnet:
            network = copy.properties.get(_NETWORK)
        elif is_known(subnet):
            network = (await cloud.get(SUBNETS.service, SUBNETS.url(subnet)))["subnet"]["network_id"]
        else:
            network = network_of((peers(subnet) or ("", {}))[1]) or subnet
        return {**wanted, _NETWORK: network}

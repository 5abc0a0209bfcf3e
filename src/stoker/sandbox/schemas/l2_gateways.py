"""networking-l2gw."""

from typing import Any

from stoker.sandbox.schemas import NAME, Doc, Key, Schema, alike

_INTERFACE = {
    "name": Key(str, "Its name on the switch.", required=True),
    "segmentation_id": Key(
        list, "Its VLANs. Without any, each connection gives one.", item=Key(int, least=1, most=4094)
    ),
}
_DEVICE = {
    "device_name": Key(str, "The switch's name.", required=True),
    "interfaces": Key(list, "Its interfaces.", required=True, item=Key(dict, keys=_INTERFACE)),
}


def have_vlans(devices: Any) -> set[bool]:
    return {bool(interface.get("segmentation_id")) for device in devices for interface in device["interfaces"]}


def _gateway_flaw(it: Doc) -> str | None:
    if not (it["devices"] and all(device["interfaces"] for device in it["devices"])):
        return "it needs a device, and each device an interface"
    return "either every interface has a 'segmentation_id', or none" if len(have_vlans(it["devices"])) > 1 else None


L2_GATEWAYS = Schema(
    "neutron.l2_gateway",
    "network",
    "/l2-gateways",
    {"name": NAME, "devices": Key(list, "Its switches.", required=True, update=True, item=Key(dict, keys=_DEVICE))},
    extension="l2-gateway",
    admin=True,
    flaw=_gateway_flaw,
)
L2_CONNECTIONS = Schema(
    "neutron.l2_gateway_connection",
    "network",
    "/l2-gateway-connections",
    {
        "l2_gateway_id": Key(str, "The gateway.", required=True, refers=L2_GATEWAYS.name),
        "network_id": Key(str, "The network.", required=True, refers="neutron.network", cascade=True),
        "segmentation_id": Key(str, "The VLAN, if the gateway's interfaces have none.", "", pattern=r"[0-9]*"),
    },
    extension="l2-gateway-connection",
    admin=True,
    clash=alike("l2_gateway_id", "network_id"),
)

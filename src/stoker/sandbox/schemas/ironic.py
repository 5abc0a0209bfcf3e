"""Ironic, at the first microversion that has all of these fields."""

import re
from functools import partial

from stoker.sandbox.schemas import Doc, Key, Schema

_schema = partial(Schema, version="1.53", id="uuid", wrapped=False, detail=True, admin=True)
_NAME = Key(str, required=True)

NODES = _schema("ironic.node", "baremetal", "/nodes", {"name": _NAME, "driver": _NAME})
# The API takes a port's new node, but the conductor of Ironic 39 then fails.
_NODE = Key(str, "Its node.", required=True, refers=NODES.name, cascade=True)
PORT_GROUPS = _schema("ironic.portgroup", "baremetal", "/portgroups", {"name": _NAME, "node_uuid": _NODE})


def _port_flaw(it: Doc) -> str | None:
    link = it["local_link_connection"].keys()
    if not re.fullmatch(r"(?i)[0-9a-f]{2}(:[0-9a-f]{2}){5}", it["address"]):
        return "'address' must be a MAC address, as in 52:54:00:12:34:56"
    if it["is_smartnic"] and not link >= {"port_id", "hostname"}:
        return "a smart NIC needs 'port_id' and 'hostname' in 'local_link_connection'"
    return None


PORTS = _schema(
    "ironic.baremetal_port",
    "baremetal",
    "/ports",
    {
        "node_uuid": _NODE,
        "address": Key(str, "Its MAC address.", required=True, update=True),
        "portgroup_uuid": Key(str, "Its port group, on the same node.", update=True, refers=PORT_GROUPS.name),
        "local_link_connection": Key(dict, "The switch and the port that it is cabled to.", {}, update=True),
        "pxe_enabled": Key(bool, "Whether the node may boot through it.", True, update=True),
        "physical_network": Key(str, "The physical network that it is on.", update=True, pattern=r".{1,64}"),
        "extra": Key(dict, "Keys and values to put on it.", {}, update=True),
        "is_smartnic": Key(bool, "Whether it is a smart NIC.", False, update=True),
    },
    shown={"internal_info": {}},
    flaw=_port_flaw,
    clash=lambda one, other: one["address"].lower() == other["address"].lower(),
)

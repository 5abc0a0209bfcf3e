"""Ironic's ports. Its nodes are only enrolled, so nothing keeps a port from changing."""

import json
from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import patched
from stoker.sandbox.schemas import ironic
from stoker.sandbox.served import Served
from stoker.sandbox.store import Doc


def _error_document(refusal: Refusal) -> Doc:
    return {"error_message": json.dumps({"faultcode": "Client", "faultstring": str(refusal), "debuginfo": None})}


api = Api("baremetal", "/v1", _error_document, (1, 53, 53))


class _Ironic(Served):
    def given(self, call: Call) -> Any:
        if not isinstance(call.body, list):
            return call.body
        # As in Ironic, a port group counts only in the first operation.
        return {name: it for n, (name, it) in enumerate(patched(call).items()) if name != "portgroup_uuid" or not n}

    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {self.plural: shown, **({"next": following} if following else {})}


class _Ports(_Ironic):
    def check(self, call: Call, doc: Doc) -> None:
        super().check(call, doc)
        doc["address"] = doc["address"].lower()
        if doc["portgroup_uuid"] and call.store[doc["portgroup_uuid"]]["node_uuid"] != doc["node_uuid"]:
            raise Refusal(400, "A port cannot be added to a port group of another node.")
        if (link := doc["local_link_connection"]) and not (
            "port_id" in link and link.keys() & {"switch_id", "hostname"}
        ):
            raise Refusal(400, "local_link_connection needs port_id, and switch_id or hostname.")


_NODES = _Ironic(api, ironic.NODES, owner="", by_name=True)
_GROUPS = _Ironic(api, ironic.PORT_GROUPS, owner="", by_name=True, update_method="PATCH")
_Ports(api, ironic.PORTS, owner="", update_method="PATCH")


def _plant(admin: Call) -> None:
    nodes = [_NODES.create(admin, {"name": f"metal-{number}", "driver": "fake-hardware"}) for number in (1, 2)]
    _GROUPS.create(admin, {"name": "bond-1", "node_uuid": nodes[0]["id"]})


api.plant = _plant

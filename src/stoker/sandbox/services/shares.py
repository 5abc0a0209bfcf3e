"""Manila. A share holds nothing, and a share network has a share server for as long as it has a share."""

from typing import Any

from stoker.sandbox import catalog
from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import OBJECT, UUID, Field, cidr, envelope, parse
from stoker.sandbox.schemas import LABELS, manila
from stoker.sandbox.schemas.manila import HAS_SERVERS, IS_PUBLIC
from stoker.sandbox.served import Served, fields_of
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Link, Table

api = Api(manila.SERVICE, "/v2", versions=(2, 45, 45))

_STATUSES = (200, 200, 202)
_DEFAULT_TYPE = "default"


def _texts(call: Call, key: str) -> dict[str, str]:
    return {name: str(it) for name, it in parse(call, {key: envelope(call, key)}, {key: Field(OBJECT)})[key].items()}


def _action(call: Call, *names: str) -> tuple[str, Any]:
    name = next((it for it in names if isinstance(call.body, dict) and it in call.body), names[0])
    return name, envelope(call, name)


def _refuse_if_serving(call: Call, network: Doc) -> None:
    if _SHARES.linked_to(call, "share_network_id", network["id"]):
        raise Refusal(403, f"The share network {network['id']} is used by share servers.")


class _SecurityServices(Served):
    def on_list(self, call: Call, *parents: str) -> Any:
        if network := call.param("share_network_id"):
            return self.page(
                [self.show(call, call.store[it]) for it in _NETWORKS.get(call, network)["_services"]], None
            )
        return super().on_list(call)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        for network in _NETWORKS.linked_to(call, "_services", doc["id"]) if changes.keys() - LABELS.keys() else ():
            _refuse_if_serving(call, network)


class _ShareNetworks(Served):
    def creating(self, call: Call, doc: Doc) -> None:
        if bool(doc["neutron_net_id"]) != bool(doc["neutron_subnet_id"]):
            raise Refusal(400, "Give both neutron_net_id and neutron_subnet_id, or neither.")
        doc["_services"] = []

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if changes.keys() - LABELS.keys():
            _refuse_if_serving(call, doc)
            if not (old["neutron_net_id"] or (doc["neutron_net_id"] and doc["neutron_subnet_id"])):
                raise Refusal(400, "Give both neutron_net_id and neutron_subnet_id.")

    def on_action(self, call: Call, id_: str) -> Doc:
        action, given = _action(call, "add_security_service", "remove_security_service")
        named = parse(call, given, {"security_service_id": Field(UUID, required=True)})["security_service_id"]
        doc, service = self.writable(call, id_), call.get("security_service", named)
        _refuse_if_serving(call, doc)
        if action == "add_security_service":
            if any(call.store[it]["type"] == service["type"] for it in doc["_services"]):
                raise Refusal(409, f"The share network has a security service of the type {service['type']}.")
            doc["_services"].append(named)
        elif named in doc["_services"]:
            doc["_services"].remove(named)
        else:
            raise Refusal(400, f"The share network does not have the security service {named}.")
        self.save(call, doc)
        return self.reply(call, doc)


class _ShareTypes(Served):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        doc |= {"extra_specs": {name: str(it) for name, it in doc["extra_specs"].items()}, "_public": doc[IS_PUBLIC]}
        if doc["extra_specs"].get(HAS_SERVERS, "").lower() not in ("true", "false"):
            raise Refusal(400, f"The extra spec {HAS_SERVERS} is required, and must be true or false.")

    def on_set_specs(self, call: Call, id_: str) -> Any:
        doc = self.writable(call, id_)
        self.save(call, doc | {"extra_specs": doc["extra_specs"] | _texts(call, "extra_specs")})
        return call.body

    def on_drop_spec(self, call: Call, id_: str, key: str) -> None:
        if key == HAS_SERVERS:
            raise Refusal(403, f"The extra spec {key} cannot be deleted.")
        catalog.drop_spec(call, self.writable(call, id_), "extra_specs", key)


class _Shares(Served):
    def show(self, call: Call, doc: Doc) -> Doc:
        for_admin = {"host": "sandbox@backend#pool", "share_server_id": doc["share_network_id"]}
        return super().show(call, doc) | (for_admin if call.is_admin else {})

    def on_update(self, call: Call, *ids: str) -> Any:
        """It takes these three, and silently ignores the rest."""
        names = {"display_name": "name", "display_description": "description", "is_public": "is_public"}
        given = {names[key]: value for key, value in self.given(call).items() if key in names}
        return self.reply(call, self.update(call, self.writable(call, *ids), given))

    def on_delete(self, call: Call, *ids: str) -> Any:
        if (status := self.writable(call, *ids)["status"]) not in ("available", "error"):
            raise Refusal(403, f"Invalid share: its status must be available or error, and is {status}.")
        return super().on_delete(call, *ids)

    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        kind = call.store.get(doc["share_type"] or "") or call.store.first("share_type", "name", _DEFAULT_TYPE)
        if not kind or (kind["extra_specs"][HAS_SERVERS].lower() == "true") != bool(doc["share_network_id"]):
            raise Refusal(400, f"A share needs a type, and has a share network if and only if that has {HAS_SERVERS}.")
        doc |= {"share_type": kind["id"], "share_proto": doc["share_proto"].upper(), "created_at": call.stamp("")}
        doc["metadata"] = {name: str(it) for name, it in doc["metadata"].items()}

    def check(self, call: Call, doc: Doc) -> None:
        if doc["is_public"]:
            call.require_admin("share:set_public_share")
        doc["_public"] = doc["is_public"]

    def on_set_metadata(self, call: Call, id_: str) -> Any:
        self.save(call, self.writable(call, id_) | {"metadata": _texts(call, "metadata")})
        return call.body

    def on_list_exports(self, call: Call, id_: str) -> Doc:
        is_exported = self.get(call, id_)["status"] == "available"
        return {"export_locations": [{"path": f"192.0.2.10:/shares/{id_}", "preferred": True}] * is_exported}

    def on_action(self, call: Call, id_: str) -> Doc | None:
        action, given = _action(call, "allow_access", "deny_access")
        if (status := self.writable(call, id_)["status"]) != "available":
            raise Refusal(400, f"Access rules cannot change while the share is {status}.")
        if action == "allow_access":
            return _RULES.reply(call, _RULES.create(call, given, share_id=id_))
        _RULES.on_delete(call, parse(call, given, {"access_id": Field(UUID, required=True)})["access_id"])
        return None


class _AccessRules(Table):
    def on_list(self, call: Call, *parents: str) -> Any:
        if not (share := call.param("share_id")):
            raise not_found("share", "", 400)
        rules = self.linked_to(call, "share_id", call.get("share", share, 400)["id"])
        return self.page([self.show(call, it) for it in rules], None)

    def on_create(self, call: Call, *parents: str) -> Any:
        raise Refusal(404, "A rule is made by an action on its share.")

    def creating(self, call: Call, doc: Doc) -> None:
        if doc["access_type"] == "ip":
            parse(call, {"access_to": doc["access_to"]}, {"access_to": Field(cidr)})


_SecurityServices(api, manila.SECURITY_SERVICES, statuses=_STATUSES)
_NETWORKS = _ShareNetworks(api, manila.SHARE_NETWORKS, statuses=_STATUSES)
_NETWORKS.links = {**_NETWORKS.links, "_services": Link("security_service")}
_TYPES = _ShareTypes(api, manila.SHARE_TYPES, statuses=_STATUSES, owner="")
Served(api, manila.SNAPSHOTS, statuses=(202, 200, 202))
_LIFE = Life(creating="creating", ready="available", deleting="deleting", error="error", busy=None)
_SHARES = _Shares(api, manila.SHARES, statuses=_STATUSES, life=_LIFE)
_RULES = _AccessRules(
    api,
    "share_access",
    "/share-access-rules",
    fields_of(manila.ACCESS_RULE),
    key="access",
    plural="access_list",
    owner="",
    update_method="",
    unique=("share_id", "access_type", "access_to"),
    links={"share_id": Link("share", cascade=True)},
    life=Life(
        field="state", creating="queued_to_apply", ready="active", deleting="queued_to_deny", error="error", busy=None
    ),
)
api.route("POST", "/share-networks/*/action")(_NETWORKS.on_action)
api.route("POST", "/types/*/extra_specs")(_TYPES.on_set_specs)
api.route("DELETE", "/types/*/extra_specs/*", 202)(_TYPES.on_drop_spec)
api.route("PUT", "/shares/*/metadata")(_SHARES.on_set_metadata)
api.route("GET", "/shares/*/export_locations")(_SHARES.on_list_exports)
api.route("POST", "/shares/*/action", 202)(_SHARES.on_action)


def _plant(admin: Call) -> None:
    for name, has_servers in ((_DEFAULT_TYPE, False), ("with-servers", True)):
        _TYPES.create(admin, {"name": name, "extra_specs": {HAS_SERVERS: has_servers, "snapshot_support": True}})


api.plant = _plant

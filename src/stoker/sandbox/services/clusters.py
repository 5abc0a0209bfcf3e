"""Magnum. A cluster is only a record: it has no servers, and any image will do for it."""

from typing import Any

from stoker.sandbox.api import Api, phrase
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, TEXT, Field, boolean, integer, nullable, one_of, patched, text
from stoker.sandbox.services.compute.keypairs import find_keypair
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Table


def error_list(service: str, refusal: Refusal) -> Doc:
    """Zun's errors have the same shape."""
    said = {"status": refusal.status, "title": phrase(refusal.status), "detail": str(refusal)}
    return {"errors": [{"request_id": "", "code": service, **said, "links": []}]}


api = Api("container-infra", "/v1", lambda refusal: error_list("client", refusal), (1, 1, 14))

_WORD = Field(nullable(text(least=1)), None)
_TEMPLATE = {
    "name": Field(text(least=1)),
    "coe": Field(one_of("kubernetes"), required=True),
    "image_id": Field(text(least=1), required=True),
    **dict.fromkeys(("flavor_id", "master_flavor_id", "keypair_id", "external_network_id"), _WORD),
    **dict.fromkeys(
        ("fixed_network", "fixed_subnet", "dns_nameserver", "http_proxy", "https_proxy", "no_proxy"), _WORD
    ),
    "network_driver": Field(one_of("flannel", "calico", "cilium"), "flannel"),
    "volume_driver": Field(nullable(one_of("cinder")), None),
    "docker_volume_size": Field(nullable(integer(1)), None),
    "docker_storage_driver": Field(text(least=1), "overlay2"),
    "labels": Field(OBJECT, {}),
    "server_type": Field(one_of("vm", "bm"), "vm"),
    **dict.fromkeys(("tls_disabled", "registry_enabled", "master_lb_enabled"), Field(boolean, False)),
    "floating_ip_enabled": Field(boolean, True),
    "public": Field(boolean, False, admin=True),
}
_NAMED = {
    **dict.fromkeys(("flavor_id", "master_flavor_id"), "flavor"),
    **dict.fromkeys(("external_network_id", "fixed_network"), "network"),
    "image_id": "image",
    "fixed_subnet": "subnet",
}
_CLUSTER = {
    "name": Field(text(242, pattern=r"[a-zA-Z][a-zA-Z0-9_.-]*", what="a cluster's name"), update=False),
    "cluster_template_id": Field(TEXT, required=True, update=False),
    "keypair": Field(nullable(text(least=1)), None, update=False),
    "node_count": Field(integer(1), 1),
    "master_count": Field(integer(1), 1, update=False),
    "discovery_url": Field(nullable(text(2**16)), None, update=False),
    "create_timeout": Field(integer(), 60, update=False),
}


class _Magnum(Table):
    def on_list(self, call: Call, *parents: str) -> Any:
        if unknown := sorted(call.params.keys() - {"limit", "marker", "sort_key", "sort_dir"}):
            raise Refusal(400, f"Unknown argument: {unknown[0]}")
        return super().on_list(call)

    def on_update(self, call: Call, *ids: str) -> Any:
        changes = patched(call)
        return self.reply(call, self.update(call, self.writable(call, *ids), changes))

    def page(self, shown: list[Doc], following: str | None) -> Any:
        return {self.plural: shown, **({"next": following} if following else {})}

    def get(self, call: Call, *ids: str) -> Doc:
        if len(list(filter(call.sees, call.store.find(self.kind, "name", ids[0])))) > 1:
            raise Refusal(409, f"More than one is named {ids[0]}. Give its uuid.")
        return super().get(call, *ids)

    def creating(self, call: Call, doc: Doc) -> None:
        doc |= {"name": doc.get("name", f"{self.kind}-{doc['id'][:8]}"), "user_id": call.project}
        doc |= {"created_at": call.stamp("+00:00"), "updated_at": None}

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        doc["updated_at"] = call.stamp("+00:00")


class _Templates(_Magnum):
    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        for field, kind in _NAMED.items():
            if ref := doc[field]:
                found = call.store.first(kind, "name", ref) or call.get(kind, ref, 400)
                if field == "external_network_id" and not found["router:external"]:
                    raise Refusal(400, f"The network {ref} is not external.")
        if doc["keypair_id"]:
            find_keypair(call, doc["keypair_id"])
        if doc["docker_storage_driver"] == "devicemapper" and (doc["docker_volume_size"] or 0) < 3:
            raise Refusal(400, "The devicemapper driver needs a docker_volume_size of 3 or more.")
        doc["_public"] = doc["public"]

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        super().updating(call, doc, old, changes)
        if changes != {"public": True} and changes.keys() != {"name"}:
            self.deleting(call, doc)
        doc["_public"] = doc["public"]

    def deleting(self, call: Call, doc: Doc) -> None:
        if any(cluster["cluster_template_id"] == doc["id"] for cluster in call.store.scan("cluster")):
            raise Refusal(400, f"A cluster uses the template {doc['id']}.")


class _Clusters(_Magnum):
    def reply(self, call: Call, doc: Doc) -> Doc:
        return self.show(call, doc) if call.body is None else {"uuid": doc["id"]}

    def creating(self, call: Call, doc: Doc) -> None:
        super().creating(call, doc)
        template = _TEMPLATES.get(call, doc["cluster_template_id"])
        if doc["master_count"] % 2 == 0 or (doc["master_count"] > 1 and not template["master_lb_enabled"]):
            raise Refusal(400, "The number of masters must be odd, and more than one need a load balancer.")
        if doc["keypair"]:
            find_keypair(call, doc["keypair"])
        doc |= {"cluster_template_id": template["id"], "keypair": doc["keypair"] or template["keypair_id"]}
        doc |= {"stack_id": call.new_id(), "coe_version": "v1.30.0", "container_version": "1.7.0"}

    def show(self, call: Call, doc: Doc) -> Doc:
        shown = super().show(call, doc) | {"api_address": "https://192.0.2.1:6443"}
        for role, block in (("master", "192.0.2"), ("node", "198.51.100")):
            shown[f"{role}_addresses"] = [f"{block}.{n + 1}" for n in range(min(doc[f"{role}_count"], 254))]
        return shown | ({"status": "UPDATE_COMPLETE"} if doc["status"] == _LIFE.ready and doc["updated_at"] else {})

    def on_update(self, call: Call, *ids: str) -> Any:
        if (status := self.writable(call, *ids)["status"]).endswith("_FAILED"):
            raise Refusal(400, f"A cluster cannot be updated in status {status}.")
        return super().on_update(call, *ids)

    def on_resize(self, call: Call, ref: str) -> Any:
        cluster = self.writable(call, ref)
        if cluster["status"].endswith("_FAILED") and cluster["status"] != "UPDATE_FAILED":
            raise Refusal(400, f"A cluster cannot be resized in status {cluster['status']}.")
        return self.reply(call, self.update(call, cluster | {"status_reason": None}, call.body))

    def fail(self, call: Call, doc: Doc) -> None:
        super().fail(call, doc)
        call.store.save(call.store[doc["id"]] | {"status": f"{doc['status'].partition('_')[0]}_FAILED"})


_LIFE = Life(
    creating="CREATE_IN_PROGRESS",
    ready="CREATE_COMPLETE",
    updating="UPDATE_IN_PROGRESS",
    deleting="DELETE_IN_PROGRESS",
    reason="status_reason",
    busy=None,
)
_SHARED: Doc = {"id": "uuid", "update_method": "PATCH", "by_name": True}
_TEMPLATES = _Templates(api, "cluster_template", "/clustertemplates", _TEMPLATE, **_SHARED)
_CLUSTERS = _Clusters(
    api, "cluster", "/clusters", _CLUSTER, {"status_reason": None}, statuses=(202, 202, 204), life=_LIFE, **_SHARED
)
api.route("GET", "/clusters/detail")(_CLUSTERS.on_list)
api.route("POST", "/clusters/*/actions/resize", 202, since=7)(_CLUSTERS.on_resize)

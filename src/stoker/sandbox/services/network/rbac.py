"""RBAC policies, which let other projects see and use an object."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import UUID, Field, one_of
from stoker.sandbox.services.network.collection import Collection, invalid
from stoker.sandbox.services.network.subnets import subnets_of
from stoker.sandbox.store import Doc

KINDS = ("network", "qos_policy", "security_group", "address_scope", "subnetpool", "address_group")
SHARED, EXTERNAL = "access_as_shared", "access_as_external"
FIELDS = {
    "object_type": Field(one_of(*KINDS), required=True, update=False),
    "object_id": Field(UUID, required=True, update=False),
    "action": Field(one_of(SHARED, EXTERNAL), required=True, update=False),
    "target_tenant": Field(lambda value: value if value == "*" else UUID(value), required=True),
}


class Policies(Collection):
    def creating(self, call: Call, doc: Doc) -> None:
        if not call.owns(call.get(doc["object_type"], doc["object_id"])):
            raise invalid("only an administrator may share another project's object")
        if doc["action"] == EXTERNAL and doc["object_type"] != "network":
            raise invalid(f"{EXTERNAL} is only for a network")
        if doc["target_tenant"] == "*":
            call.require_admin("sharing with every project")
        others = _others(call, doc)
        if any(all(other[key] == doc[key] for key in FIELDS) for other in others):
            raise Refusal(409, "An RBAC policy with those values exists.", "DuplicateRbacPolicy")
        doc["_keys"] = [doc["object_id"]]
        _grant(call, doc, [*others, doc])

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        if doc["target_tenant"] != old["target_tenant"]:
            self.deleting(call, old)
            self.creating(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        shared = _grant(call, doc, _others(call, doc))
        for port in call.store.find("port", "network_id", shared["id"]):
            project = port["_project"]
            loses = doc["target_tenant"] in ("*", project) and project not in (shared["_project"], *shared["_granted"])
            if loses and not shared["_public"] and not port["device_owner"].startswith("network:"):
                raise Refusal(409, f"Other objects depend on RBAC policy {doc['id']}.", "RbacPolicyInUse")


def _others(call: Call, policy: Doc) -> list[Doc]:
    return [it for it in call.store.find("rbac_policy", "_keys", policy["object_id"]) if it["id"] != policy["id"]]


def _grant(call: Call, changed: Doc, policies: list[Doc]) -> Doc:
    """Brings the object in line with its policies, of which one has come or gone."""
    shared = call.store[changed["object_id"]]
    users, routers = ([it["target_tenant"] for it in policies if it["action"] == each] for each in (SHARED, EXTERNAL))
    if changed["action"] == EXTERNAL:
        shared["router:external"] = bool(routers)
    elif changed["target_tenant"] == "*":
        shared["shared"] = "*" in users
    open_to_all = "*" in routers if routers else shared.get("router:external", False)
    reach = {"_public": shared.get("shared") or open_to_all, "_granted": [*users, *routers]}
    shared |= {**reach, "_shared_with": users}
    call.store.save(shared)
    for subnet in subnets_of(call, shared["id"]):
        call.store.save(subnet | reach | {"router:external": shared["router:external"]})
    return shared


Policies("rbac_policy", "/rbac-policies", FIELDS, standard=False)

"""Database instances, each with a port in Neutron, and their datastores and backups."""

from dataclasses import replace
from typing import Any

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import UUID, Field, address, envelope, integer, list_of, parse, record, text
from stoker.sandbox.identity import ADMIN_PROJECT
from stoker.sandbox.services.network import PORTS
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Link, Table

api = Api("database", "/v1.0/{project}")

DATASTORES = {"mysql": ("8.0", "5.7"), "mariadb": ("11.4",), "postgresql": ("16",)}
"""The first of each is the default."""

WORD = text(least=1, pattern=r".*[0-9a-zA-Z].*", what="text with a letter or a digit")
NAME = Field(WORD, required=True)
GRANTS = list_of(record(name=NAME), unique=True)
DATABASES = list_of(record(name=NAME, character_set=Field(WORD), collate=Field(WORD)))
USERS = list_of(record(name=NAME, password=NAME, host=Field(text(least=1), "%"), databases=Field(GRANTS, [])))

VOLUME = record(size=Field(integer(1), required=True))
NIC = record(**dict.fromkeys(("net-id", "network_id", "subnet_id"), Field(UUID)), ip_address=Field(address))
_FIXED = {
    "flavorRef": WORD,
    "volume": VOLUME,
    "datastore": record(type=Field(WORD), version=Field(WORD)),
    "databases": DATABASES,
    "users": USERS,
    "nics": list_of(NIC, 1),
    "availability_zone": WORD,
    "restorePoint": record(backupRef=Field(UUID, required=True)),
    "replica_of": UUID,
}
_LIFE = Life(creating="BUILD", ready="ACTIVE", deleting="SHUTDOWN", reason="fault", busy=None)


def user_key(user: Doc) -> str:
    return f"{user['name']}@{user['host']}"


class Instances(Table):
    def show(self, call: Call, doc: Doc) -> Doc:
        shown = {name: doc[name] for name in ("id", "name", "status", "flavor", "volume", "datastore", "created")}
        links = [{**link, "href": link["href"].format(project=doc["_project"])} for link in api.links("instances", "")]
        shown["links"] = [{**link, "href": link["href"] + doc["id"]} for link in links]
        shown["operating_status"] = "HEALTHY" if doc["status"] == "ACTIVE" else ""
        shown |= {"ip": doc["ip"]} if "ip" in doc else {}
        shown |= {"fault": {"message": doc["fault"]}} if "fault" in doc else {}
        return shown | ({"replica_of": {"id": doc["replica_of"]}} if "replica_of" in doc else {})

    def on_list(self, call: Call, *parents: str) -> Any:
        return super().on_list(replace(call, params={it: call.params.get(it, []) for it in ("limit", "marker")}))

    def page(self, shown: list[Doc], following: str | None) -> Any:
        brief = [{name: value for name, value in it.items() if name not in ("fault", "created")} for it in shown]
        return {"instances": brief, **({"links": [{"rel": "next", "href": following}]} if following else {})}

    def on_update(self, call: Call, *ids: str) -> Any:
        super().on_update(call, *ids)

    def on_delete(self, call: Call, *ids: str) -> Any:
        doc = self.writable(call, *ids)
        if doc["status"] == "BUILD":
            raise Refusal(422, f"Instance {doc['id']} is still being built.")
        if self.linked_to(call, "replica_of", doc["id"]):
            raise Refusal(403, f"Instance {doc['id']} has replicas, which must be detached first.")
        return super().on_delete(call, *ids)

    def creating(self, call: Call, doc: Doc) -> None:
        if "replica_of" in doc:
            source = self.running(call, doc["replica_of"])
            if given := [name for name in ("flavorRef", "volume", "datastore", "databases", "users") if doc.get(name)]:
                raise Refusal(400, f"A replica cannot be given {', '.join(given)}.")
            doc |= {name: source[name] for name in ("flavor", "volume", "datastore", "databases", "users")}
        else:
            _equip(call, doc)
        if "restorePoint" in doc:
            call.get("db_backup", doc["restorePoint"]["backupRef"])
        for nic in doc.get("nics", ()):
            _plug(call, doc, nic)
        doc["created"] = call.stamp("")

    def deleting(self, call: Call, doc: Doc) -> None:
        if port := call.store.get(doc.get("_port", "")):
            PORTS.delete(call, port)

    def running(self, call: Call, id_: str) -> Doc:
        doc = self.writable(call, id_)
        if doc["status"] != "ACTIVE":
            raise Refusal(422, f"Instance {id_} is {doc['status']}, and cannot do this now.")
        return doc


def _equip(call: Call, doc: Doc) -> None:
    if "flavorRef" not in doc or "volume" not in doc:
        raise Refusal(400, "An instance needs a flavor and a volume.")
    datastore = doc.get("datastore", {}).get("type", "mysql")
    offered = [each["name"] for each in list_versions(call, datastore)["versions"]]
    if (version := doc.get("datastore", {}).get("version", offered[0])) not in offered:
        raise Refusal(400, f"Datastore version {version} could not be found.")
    doc |= {"datastore": {"type": datastore, "version": version}, "flavor": _flavor(call, doc["flavorRef"])}
    databases, users = doc.get("databases", ()), doc.get("users", ())
    doc |= {"databases": {it["name"]: it for it in databases}, "users": {user_key(it): it for it in users}}
    if (len(databases), len(users)) != (len(doc["databases"]), len(doc["users"])):
        raise Refusal(400, "A database or a user is listed twice.")
    if any(grant["name"] not in doc["databases"] for user in users for grant in user["databases"]):
        raise Refusal(400, "A user has a database that is not listed.")


def _flavor(call: Call, id_: str) -> Doc:
    return {"id": call.get("flavor", id_, 400)["id"]}


def _plug(call: Call, doc: Doc, nic: Doc) -> None:
    network = nic.get("network_id", nic.get("net-id"))
    fixed = {name: nic[name] for name in ("subnet_id", "ip_address") if name in nic}
    if not network or list(fixed) == ["ip_address"]:
        raise Refusal(400, "A NIC needs a network, and an address needs a subnet.")
    given = {"name": f"trove-{doc['id']}", "network_id": call.get("network", network, 400)["id"], "security_groups": []}
    port = PORTS.create(replace(call, project=ADMIN_PROJECT), given | ({"fixed_ips": [fixed]} if fixed else {}))
    doc |= {"_port": port["id"], "ip": [ip["ip_address"] for ip in port["fixed_ips"]]}


@api.route("GET", "/datastores/*/versions")
def list_versions(call: Call, datastore: str) -> Doc:
    if datastore not in DATASTORES:
        raise not_found("datastore", datastore)
    return {"versions": [{"id": f"{datastore}-{name}", "name": name} for name in DATASTORES[datastore]]}


@api.route("POST", "/instances/*/action", 202)
def resize(call: Call, id_: str) -> None:
    asked = parse(call, envelope(call, "resize"), {"flavorRef": Field(WORD), "volume": Field(VOLUME)})
    doc = INSTANCES.running(call, id_)
    if "volume" in asked and asked["volume"]["size"] > doc["volume"]["size"]:
        for each in (doc, *INSTANCES.linked_to(call, "replica_of", id_)):
            INSTANCES.begin(call, INSTANCES.running(call, each["id"]) | {"volume": asked["volume"]}, "RESIZE")
    elif "flavorRef" in asked and asked["flavorRef"] != doc["flavor"]["id"]:
        INSTANCES.begin(call, doc | {"flavor": _flavor(call, asked["flavorRef"])}, "RESIZE")
    else:
        raise Refusal(400, "A resize needs another flavor, or a larger volume.")


INSTANCES = Instances(
    api,
    "db_instance",
    "/instances",
    {"name": NAME, **{name: Field(check, update=False) for name, check in _FIXED.items()}},
    key="instance",
    owner="",
    statuses=(200, 202, 202),
    links={"replica_of": Link("db_instance")},
    life=_LIFE,
)
Table(
    api,
    "db_backup",
    "/backups",
    {"name": NAME, "instance": Field(UUID, required=True)},
    {"status": "COMPLETED"},
    key="backup",
    update_method="",
    statuses=(202, 200, 202),
    links={"instance": Link("db_instance", loose=True)},
)

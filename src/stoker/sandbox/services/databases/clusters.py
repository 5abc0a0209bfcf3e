"""Database clusters. A cluster is only a record: its instances have no servers or ports."""

from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, list_of, record
from stoker.sandbox.services.databases.instances import NAME, NIC, VOLUME, WORD, api, list_versions
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Table

_LEAST_MEMBERS = 3
_MEMBER = record(
    flavorRef=NAME, volume=Field(VOLUME, required=True), nics=Field(list_of(NIC, 1), []), availability_zone=Field(WORD)
)
_STATUS_IN_TASK = {"BUILDING": "BUILD", "NONE": "ACTIVE", "DELETING": "SHUTDOWN", "ERROR": "ERROR"}


class _Clusters(Table):
    def creating(self, call: Call, doc: Doc) -> None:
        datastore, members = doc["datastore"], doc["instances"]
        if datastore["version"] not in [it["name"] for it in list_versions(call, datastore["type"])["versions"]]:
            raise Refusal(400, f"Datastore version {datastore['version']} could not be found.")
        if datastore["type"] != "mariadb":
            raise Refusal(400, f"Clusters are not supported for {datastore['type']}.")
        kinds = {(it["flavorRef"], it["volume"]["size"]) for it in members}
        networks = {nic.get("network_id") for it in members for nic in it["nics"]}
        if len(members) < _LEAST_MEMBERS or len(kinds) > 1 or len(networks) > 1:
            raise Refusal(400, f"A cluster needs {_LEAST_MEMBERS} instances, of one flavor, size and network.")
        call.get("flavor", members[0]["flavorRef"], 400)
        for network in filter(None, networks):
            call.get("network", network, 400)
        doc["_ids"] = [call.new_id() for _ in members]

    def show(self, call: Call, doc: Doc) -> Doc:
        """A failure shows only in the instances."""
        members = [{"id": it, "status": _STATUS_IN_TASK[doc["task"]]} for it in doc["_ids"]]
        shown = {name: doc[name] for name in ("id", "name", "datastore")}
        shown |= {"task": {"name": "NONE" if doc["task"] == "ERROR" else doc["task"]}, "instances": members}
        return shown | (
            {"ip": [f"192.0.2.{n % 254 + 1}" for n in range(len(members))]} if doc["task"] == "NONE" else {}
        )

    def page(self, shown: list[Doc], following: str | None) -> Any:
        brief = [it | {"instances": [{"id": member["id"]} for member in it["instances"]]} for it in shown]
        return {"clusters": brief, **({"links": [{"rel": "next", "href": following}]} if following else {})}

    def on_delete(self, call: Call, *ids: str) -> Any:
        if self.writable(call, *ids)["task"] == "BUILDING":
            raise Refusal(422, "The cluster cannot be deleted while its task is BUILDING.")
        return super().on_delete(call, *ids)


_Clusters(
    api,
    "db_cluster",
    "/clusters",
    {
        "name": NAME,
        "datastore": Field(record(type=NAME, version=NAME), required=True),
        "instances": Field(list_of(_MEMBER), required=True),
    },
    key="cluster",
    owner="",
    update_method="",
    statuses=(200, 200, 202),
    life=Life(field="task", creating="BUILDING", ready="NONE", deleting="DELETING", busy=None),
)

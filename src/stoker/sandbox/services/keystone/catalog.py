"""Regions, services and endpoints. They are kept, but do not decide where the sandbox's own services are."""

from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Field, boolean, nullable, one_of, text
from stoker.sandbox.services.keystone.base import DESCRIPTION, ENABLED, ID, Directory
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Link

_WORD = text(255, 1)


class Regions(Directory):
    def on_list(self, call: Call, *parents: str) -> Any:
        if unknown := sorted(call.params.keys() - set(self.filters)):
            raise Refusal(400, f"Regions cannot be listed by {', '.join(unknown)}.")
        return super().on_list(call)

    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        chosen = given.get("id") if isinstance(given, dict) else None
        return super().create(call, given, id=chosen if isinstance(chosen, str) else None)

    def save(self, call: Call, doc: Doc) -> None:
        above = doc["parent_region_id"]
        while above is not None:
            if above == self.id_of(doc):
                raise Refusal(400, f"The region {above} would lie under itself.")
            above = self.get(call, above)["parent_region_id"]
        super().save(call, doc)

    def deleting(self, call: Call, doc: Doc) -> None:
        id_ = self.id_of(doc)
        if any(endpoint["region_id"] == id_ for endpoint in call.store.scan("endpoint")):
            raise Refusal(403, f"The region {id_} has endpoints, so it cannot be deleted.")
        for child in [other for other in call.store.scan(self.kind) if other["parent_region_id"] == id_]:
            self.delete(call, child)


class Endpoints(Directory):
    def save(self, call: Call, doc: Doc) -> None:
        if doc["region_id"] is not None and not REGIONS.seek(call, doc["region_id"]):
            raise Refusal(400, f"The region {doc['region_id']} does not exist.")
        doc["region"] = doc["region_id"]
        super().save(call, doc)


REGIONS = Regions(
    "region",
    {
        "id": Field(nullable(TEXT), update=False),
        "description": Field(nullable(TEXT, ""), ""),
        "parent_region_id": Field(nullable(_WORD), None),
        "enabled": Field(boolean),
    },
    filters=("parent_region_id",),
    shared=True,
)
SERVICES = Directory(
    "service",
    {
        "type": Field(_WORD, required=True),
        "name": Field(_WORD, ""),
        "description": Field(DESCRIPTION),
        "enabled": ENABLED,
    },
    filters=("name", "type"),
)
ENDPOINTS = Endpoints(
    "endpoint",
    {
        "service_id": Field(ID, required=True),
        "interface": Field(one_of("admin", "internal", "public"), required=True),
        "url": Field(text(225, 0, r"[a-zA-Z0-9+.-]+:.+", "a URL"), required=True),
        "region_id": Field(nullable(_WORD), None),
        "name": Field(TEXT),
        "description": Field(DESCRIPTION),
        "enabled": ENABLED,
    },
    filters=("interface", "service_id", "region_id"),
    links={"service_id": Link("service", cascade=True, status=400)},
)

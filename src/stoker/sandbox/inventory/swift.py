"""Loads Swift's account, its containers, and the names of their objects."""

from collections.abc import Mapping, Sequence

from stoker.sandbox.call import Call
from stoker.sandbox.services.objects import holders
from stoker.sandbox.services.objects.metadata import is_kept
from stoker.sandbox.store import Doc


def load(call: Call, objects: Mapping[str, Sequence[Doc]]) -> None:
    account = holders.account(call)
    for listed in objects.get("swift_account", ()):
        call.store.save(account | _headers("account", listed))
    for listed in objects.get("swift_container", ()):
        container = holders.new(call, holders.CONTAINER, account, listed["name"])
        call.store.save(container | _headers("container", listed))
        for row in listed["rows"]:
            described = {key: row[key] for key in ("bytes", "hash", "content_type")}
            call.store.save(holders.new(call, holders.OBJECT, container, row["name"]) | described | {"_text": None})


def _headers(level: str, listed: Doc) -> Doc:
    return {"headers": {name: value for name, value in listed["headers"].items() if is_kept(level, name)}}

"""The databases and the users inside an instance. Those that a template never had are left alone."""

from collections.abc import Iterable
from typing import Any

from stoker.cloud import Collection, Document
from stoker.model.records import Copy
from stoker.resources.base import Context, Properties

INSTANCES = Collection("database", "/instances", "instance", "instances", called="database instance")
KINDS = ("databases", "users")


def key_of(entry: Document) -> str:
    """A user is known by name and host together."""
    return f"{entry['name']}@{entry['host']}" if "host" in entry else str(entry["name"])


def owned(copy: Copy, kind: str) -> set[str]:
    """The databases or users that the copy owns, including those that an interrupted update may have made."""
    return {*map(key_of, copy.properties[kind]), *copy.data.get(kind, ())}


def as_sent(kind: str, entries: Iterable[Document]) -> list[Document]:
    return [{**it, "databases": _named(it["databases"])} if kind == "users" else it for it in entries]


async def drift(context: Context) -> dict[str, Any]:
    found = {}
    for kind in KINDS:
        if asked := context.copy.properties[kind]:
            live = await _read(context, kind)
            if any(key_of(it) not in live or _grants(live[key_of(it)]) != set(it.get("databases", ())) for it in asked):
                found[kind] = list(live.values())
    return found


async def bring(context: Context, kind: str, wanted: Properties) -> None:
    cloud, service = context.cloud, INSTANCES.service
    asked, before = {key_of(entry): entry for entry in wanted[kind]}, owned(context.copy, kind)
    live = await _read(context, kind)
    await context.remember(**{kind: sorted(before | asked.keys())})
    if new := [entry for key, entry in asked.items() if key not in live]:
        await cloud.post(service, INSTANCES.url(context.id, kind), {kind: as_sent(kind, new)})
    for key in sorted(asked.keys() & live.keys()) if kind == "users" else ():
        await _update_user(context, asked[key], live[key])
    for key in sorted((before - asked.keys()) & live.keys()):
        await cloud.delete(service, INSTANCES.url(context.id, kind, key))
    await context.remember(**{kind: sorted(asked)})


async def _update_user(context: Context, asked: Document, live: Document) -> None:
    cloud, service, user = context.cloud, INSTANCES.service, (context.id, "users", key_of(asked))
    # A password cannot be read, so it is set whether or not it differs.
    await cloud.put(service, INSTANCES.url(*user), {"user": {"password": asked["password"]}})
    if lacking := set(asked["databases"]) - _grants(live):
        await cloud.put(service, INSTANCES.url(*user, "databases"), {"databases": _named(lacking)})
    for database in sorted(_grants(live) - set(asked["databases"])):
        await cloud.delete(service, INSTANCES.url(*user, "databases", database))


async def _read(context: Context, kind: str) -> dict[str, Document]:
    listed = await context.cloud.list(INSTANCES.service, INSTANCES.url(context.id, kind), kind)
    return {key_of(entry): entry for entry in listed}


def _grants(live: Document) -> set[str]:
    return {database["name"] for database in live.get("databases", ())}


def _named(databases: Iterable[str]) -> list[Document]:
    return [{"name": name} for name in sorted(set(databases))]

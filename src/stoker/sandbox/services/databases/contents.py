"""The databases and the users inside an instance."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import Check, Field, envelope, parse
from stoker.sandbox.services.databases.instances import DATABASES, GRANTS, INSTANCES, NAME, USERS, api, user_key
from stoker.sandbox.store import Doc


def _given(call: Call, key: str, check: Check) -> list[Doc]:
    return list(parse(call, call.body, {key: Field(check, required=True)})[key])


def _entry(doc: Doc, kind: str, key: str) -> Doc:
    if key not in doc[kind]:
        raise not_found(kind.removesuffix("s"), key)
    entry: Doc = doc[kind][key]
    return entry


def _add(call: Call, id_: str, kind: str, entries: dict[str, Doc]) -> None:
    doc = INSTANCES.running(call, id_)
    if taken := sorted(entries.keys() & doc[kind].keys()):
        raise Refusal(400, f"{taken[0]} already exists.")
    call.store.save(doc | {kind: doc[kind] | entries})


@api.route("GET", "/instances/*/databases")
def list_databases(call: Call, id_: str) -> Doc:
    return {"databases": [{"name": name} for name in sorted(INSTANCES.running(call, id_)["databases"])]}


@api.route("GET", "/instances/*/users")
def list_users(call: Call, id_: str) -> Doc:
    users = INSTANCES.running(call, id_)["users"]
    return {"users": [{name: users[key][name] for name in ("name", "host", "databases")} for key in sorted(users)]}


@api.route("POST", "/instances/*/databases", 202)
def add_databases(call: Call, id_: str) -> None:
    _add(call, id_, "databases", {it["name"]: it for it in _given(call, "databases", DATABASES)})


@api.route("POST", "/instances/*/users", 202)
def add_users(call: Call, id_: str) -> None:
    _add(call, id_, "users", {user_key(it): it for it in _given(call, "users", USERS)})


@api.route("DELETE", "/instances/*/*/*", 202)
def remove(call: Call, id_: str, kind: str, key: str) -> None:
    doc = INSTANCES.running(call, id_)
    if kind not in ("databases", "users"):
        raise not_found("path", call.path)
    _entry(doc, kind, key)
    del doc[kind][key]
    call.store.save(doc)


@api.route("PUT", "/instances/*/users/*", 202)
def set_password(call: Call, id_: str, key: str) -> None:
    doc = INSTANCES.running(call, id_)
    _entry(doc, "users", key).update(parse(call, envelope(call, "user"), {"password": NAME}))
    call.store.save(doc)


@api.route("PUT", "/instances/*/users/*/databases", 202)
def grant(call: Call, id_: str, key: str) -> None:
    doc = INSTANCES.running(call, id_)
    grants = _entry(doc, "users", key)["databases"]
    grants += [it for it in _given(call, "databases", GRANTS) if it not in grants]
    call.store.save(doc)


@api.route("DELETE", "/instances/*/users/*/databases/*", 202)
def revoke(call: Call, id_: str, key: str, database: str) -> None:
    doc = INSTANCES.running(call, id_)
    grants = _entry(doc, "users", key)["databases"]
    if {"name": database} not in grants:
        raise not_found("database", database)
    grants.remove({"name": database})
    call.store.save(doc)

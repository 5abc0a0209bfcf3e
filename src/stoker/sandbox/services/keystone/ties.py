"""Who has which role where, and who is in which group."""

from functools import partial
from itertools import product

from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.keystone.base import TIES, Directory, api, listing
from stoker.sandbox.services.keystone.directory import DOMAINS, GROUPS, PROJECTS, ROLES, USERS
from stoker.sandbox.store import Doc, public

ASSIGNMENT, MEMBERSHIP = TIES
_FILTERS = {
    "user.id": "user",
    "group.id": "group",
    "role.id": "role",
    "scope.project.id": "project",
    "scope.domain.id": "domain",
}


def tie(kind: str, ends: tuple[Directory, ...], call: Call, *ids: str) -> None:
    """Its id is its path."""
    call.require_admin(f"identity:create_{kind}")
    docs = {end.kind: end.get(call, id_) for end, id_ in zip(ends, ids, strict=True)}
    home = docs.get("role", {}).get("domain_id")
    if home and "project" in docs and home != docs["project"]["domain_id"]:
        raise Refusal(403, f"The role belongs to the domain {home}, and the project to another.")
    named = dict(zip(docs, ids, strict=True))
    keys = [f"{end} {id_}" for end, id_ in named.items()]
    call.store.save({"id": _path(ends, ids), "_kind": kind, "_project": call.project, "_keys": keys, **named})


def _find(kind: str, ends: tuple[Directory, ...], call: Call, *ids: str) -> None:
    call.require_admin(f"identity:check_{kind}")
    if not call.store.get(_path(ends, ids), kind):
        raise Refusal(404, f"There is no {kind.replace('_', ' ')} at {call.path}.")


def _untie(kind: str, ends: tuple[Directory, ...], call: Call, *ids: str) -> None:
    _find(kind, ends, call, *ids)
    call.store.remove(_path(ends, ids))


def _path(ends: tuple[Directory, ...], ids: tuple[str, ...]) -> str:
    return "".join(f"{end.path}/{id_}" for end, id_ in zip(ends, ids, strict=True))


def _serve(kind: str, *ends: Directory) -> None:
    api.kinds[kind] = Kind(lambda call, doc: public(doc), lambda call, doc: call.store.remove(doc["id"]))
    for method, handler in {"PUT": tie, "GET": _find, "HEAD": _find, "DELETE": _untie}.items():
        api.route(method, _path(ends, ("*",) * len(ends)), 204)(partial(handler, kind, ends))


_serve(MEMBERSHIP, GROUPS, USERS)
for _scope, _actor in product((PROJECTS, DOMAINS), (USERS, GROUPS)):
    _serve(ASSIGNMENT, _scope, _actor, ROLES)


@api.route("GET", "/role_assignments")
def list_assignments(call: Call) -> Doc:
    call.require_admin("identity:list_role_assignments")
    wanted = [f"{end} {call.param(name)}" for name, end in _FILTERS.items() if name in call.params]
    found = call.store.scan(ASSIGNMENT, "_keys" if wanted else "", wanted[:1])
    return listing(call, "role_assignments", [_assignment(doc) for doc in found if set(wanted) <= set(doc["_keys"])])


@api.route("GET", "/users/*/groups")
def list_groups(call: Call, user: str) -> Doc:
    USERS.get(call, user)
    groups = (call.store[doc["group"]] for doc in call.store.find(MEMBERSHIP, "_keys", f"user {user}"))
    return listing(call, "groups", [{**GROUPS.show(call, doc), "membership_expires_at": None} for doc in groups])


def _assignment(doc: Doc) -> Doc:
    def parts(*ends: str) -> Doc:
        return {end: {"id": doc[end]} for end in ends if end in doc}

    links = {"assignment": f"{api.url}{doc['id']}"}
    return {**parts("role", "user", "group"), "scope": parts("project", "domain"), "links": links}

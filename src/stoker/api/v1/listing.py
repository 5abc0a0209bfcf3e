"""The list of stacks."""

from collections.abc import Callable, Iterable
from typing import Any

from stoker.api.v1.call import Call
from stoker.api.v1.filters import Filter, filtered, has_status, is_among, sorting
from stoker.api.v1.stack_documents import summary
from stoker.api.v1.values import Query
from stoker.api.v1.words import stack_reason
from stoker.model.refusals import Missing
from stoker.service.server.core.policy import Role, is_admin, require
from stoker.service.server.core.shapes import StackInfo

_FILTERS: dict[str, Filter[StackInfo]] = {
    "id": lambda it, values: it.address.id in values,
    "name": lambda it, values: it.address.name in values,
    "tenant": lambda it, values: it.address.project in values,
    "status": lambda it, values: has_status(it.status, values),
    "action": lambda it, values: is_among(it.status.verb, values),
    "username": lambda it, values: it.owner in values,
    "owner_id": lambda it, values: it.parent in values,
    "stack_status_reason": lambda it, values: stack_reason(it.status) in values,
    "disable_rollback": lambda it, values: is_among(not it.terms.rollback, values),
    "timeout_mins": lambda it, values: is_among(it.terms.timeout_minutes, values),
    "stack_user_project_id": lambda it, values: False,
}
_SYNONYMS = {
    "stack_name": "name",
    "stack_status": "status",
    "stack_action": "action",
    "stack_owner": "username",
    "parent": "owner_id",
}
_FILTERS |= {synonym: _FILTERS[key] for synonym, key in _SYNONYMS.items()}

_TAG_FILTERS: dict[str, Callable[[set[str], Iterable[str]], bool]] = {
    "tags": set.issubset,
    "tags_any": lambda asked, tags: not asked.isdisjoint(tags),
    "not_tags": lambda asked, tags: not asked.issubset(tags),
    "not_tags_any": set.isdisjoint,
}

_SORT_KEYS: dict[str, Callable[[StackInfo], Any]] = {
    "stack_name": lambda it: it.address.name.lower(),
    "stack_status": lambda it: it.status.progress,
    "creation_time": lambda it: it.created,
    "updated_time": lambda it: it.updated or 0,
}


async def stacks(call: Call) -> Any:
    limit, counted = call.query.number("limit"), call.query.flag("with_count")
    found = _matching(call)
    page = (await _in_order(call, found))[:limit]
    document: dict[str, Any] = {"stacks": [_row(call, it) for it in page]}
    if limit and len(page) == limit:
        document["links"] = [{"rel": "next", "href": call.with_query(call.own_url, marker=page[-1].address.id)}]
    if counted:
        document["count"] = len(found)
    return document


def _matching(call: Call) -> list[StackInfo]:
    query = call.query
    if query.flag("global_tenant"):
        require(call.caller, Role.ADMIN)
    shown = {key: bool(query.flag(f"show_{key}")) for key in ("nested", "deleted", "hidden")}
    return list(filtered(_tagged(call.stack_server.stacks(call.caller, **shown), query), query, _FILTERS))


def _tagged(rows: list[StackInfo], query: Query) -> list[StackInfo]:
    for key, fits in _TAG_FILTERS.items():
        if asked := set(query.tags(key) or ()):
            rows = [it for it in rows if fits(asked, it.terms.tags)]
    return rows


async def _in_order(call: Call, rows: list[StackInfo]) -> list[StackInfo]:
    """The stacks after the marker."""
    keys, descending = sorting(call.query, _SORT_KEYS)

    def place(it: StackInfo) -> tuple[Any, ...]:
        return (*(_SORT_KEYS[key](it) for key in keys), it.created, it.address.id)

    if marker := await _marker(call, rows):
        last = place(marker)
        rows = [it for it in rows if (place(it) < last if descending else place(it) > last)]
    return sorted(rows, key=place, reverse=descending)


async def _marker(call: Call, rows: list[StackInfo]) -> StackInfo | None:
    if (marker := call.query.text("marker")) is None:
        return None
    if listed := next((it for it in rows if it.address.id == marker), None):
        return listed
    try:  # It may have been deleted, or have changed, since the last page.
        return (await call.stack_server.open(call.caller, marker).detail(outputs=False)).info
    except Missing:
        return None


def _row(call: Call, info: StackInfo) -> dict[str, Any]:
    row = summary(call, info) | {"description": "", "tags": info.terms.tags or None}
    return row | {"project": call.project(info.address)} if is_admin(call.caller) else row

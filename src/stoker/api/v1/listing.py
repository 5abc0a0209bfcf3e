"""The list of stacks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from stoker.api.v1.call import Call
from stoker.api.v1.filters import Filter, filtered, has_status, is_among, sorting
from stoker.api.v1.stack_documents import summary
from stoker.api.v1.values import Query
from stoker.engine.state.event_words import stack_reason
from stoker.model.refusals import Missing
from stoker.service.server.core.policy import is_admin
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
    query = call.query
    limit, counted = query.number("limit"), query.flag("with_count")
    rule = "stacks:detail" if call.route.endswith("/detail") else "stacks:index"
    if everywhere := bool(query.flag("global_tenant")):
        rule = "stacks:global_index"
    shown = {key: bool(query.flag(f"show_{key}")) for key in ("nested", "deleted", "hidden")}
    keys, descending = sorting(query, _SORT_KEYS)
    document: dict[str, Any] = {}
    if counted or shown["nested"] or shown["deleted"] or keys not in ([], ["creation_time"]):
        found = list(_matching(call.stack_server.stacks(call.caller, rule=rule, **shown), query))
        rows: Iterable[StackInfo] = _in_order(found, keys, _marker(call, rule, found), descending=descending)
        document |= {"count": len(found)} if counted else {}
    else:  # The store has them in this order, so only the page is read.
        past = _marker(call, rule, [])
        by_age = call.stack_server.roots_by_age(
            call.caller, hidden=shown["hidden"], newest_first=descending, past=past, rule=rule
        )
        rows = _matching(by_age, query)
    page = list(islice(rows, limit))
    if limit and len(page) == limit:
        document["links"] = [{"rel": "next", "href": call.with_query(call.own_url, marker=page[-1].address.id)}]
    return {"stacks": [_row(call, it, with_project=everywhere or is_admin(call.caller)) for it in page], **document}


def _matching(rows: Iterable[StackInfo], query: Query) -> Iterator[StackInfo]:
    tests = [(fits, asked) for key, fits in _TAG_FILTERS.items() if (asked := set(query.tags(key) or ()))]
    tagged = (it for it in rows if all(fits(asked, it.terms.tags) for fits, asked in tests))
    return filtered(tagged, query, _FILTERS)


def _in_order(rows: list[StackInfo], keys: list[str], marker: StackInfo | None, *, descending: bool) -> list[StackInfo]:
    """The stacks after the marker."""

    def place(it: StackInfo) -> tuple[Any, ...]:
        return (*(_SORT_KEYS[key](it) for key in keys), it.created, it.address.id)

    if marker:
        last = place(marker)
        rows = [it for it in rows if (place(it) < last if descending else place(it) > last)]
    return sorted(rows, key=place, reverse=descending)


def _marker(call: Call, rule: str, rows: list[StackInfo]) -> StackInfo | None:
    if (marker := call.query.text("marker")) is None:
        return None
    if listed := next((it for it in rows if it.address.id == marker), None):
        return listed
    try:  # It may have been deleted, or have changed, since the last page.
        return call.stack_server.listed(call.caller, marker, rule)
    except Missing:
        return None


def _row(call: Call, info: StackInfo, *, with_project: bool) -> dict[str, Any]:
    row = summary(call, info) | {"description": "", "tags": info.terms.tags or None}
    return row | {"project": call.project(info.address)} if with_project else row

"""Showing and listing servers."""

import heapq
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from stoker.sandbox.api import TAG_FILTERS, marker_position, matches, matches_tags, search, tag_index
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.compute.service import STATUS_OF_STATE, STATUS_OF_TASK, api
from stoker.sandbox.services.compute.views import show
from stoker.sandbox.store import Doc

STATUSES = {*STATUS_OF_STATE.values(), *STATUS_OF_TASK.values(), "MIGRATING", "SHELVED", "SHELVED_OFFLOADED"}
# The last of these are an administrator's filters, which Nova drops for anyone else.
PARAMETERS = {
    *("name", "status", "image", "flavor", "changes-since", "limit", "marker", "sort_key", "sort_dir", *TAG_FILTERS),
    *("all_tenants", "deleted", "uuid", "host", "project_id", "tenant_id"),
}


def _timestamp(given: str) -> str:
    try:
        moment = datetime.fromisoformat(given)
    except ValueError:
        raise Refusal(400, f"Invalid input for changes-since: '{given}' is not a date and time.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _candidates(call: Call, filters: dict[str, list[str]]) -> Iterable[Doc]:
    if since := call.param("changes-since"):  # This list alone includes deleted servers.
        after = marker_position(call, 400)
        lists = [
            call.store.scan_from(kind, "updated", _timestamp(since), after=after) for kind in ("server", "tombstone")
        ]
        return heapq.merge(*lists, key=lambda server: -server["_seq"])
    indexed = filters | (tag_index(call) if call.version >= 26 else {})
    if exact := re.fullmatch(r"\^((?:[\w -]|\\\W)*)\$", call.param("name") or ""):
        indexed["name"] = [re.sub(r"\\(.)", r"\1", exact[1])]
    found = search(call, "server", indexed, newest=True, bad_marker=400)
    return (server for server in found if server["_state"] != "soft-delete")


def _servers(call: Call) -> Iterable[Doc]:
    if call.version >= 75 and (unknown := sorted(call.params.keys() - PARAMETERS)):
        raise Refusal(400, f"Invalid input for query parameters: {', '.join(unknown)}.")
    filters = {"_image": call.params["image"]} if "image" in call.params else {}
    if statuses := [status.upper() for status in call.params.get("status", ())]:
        if call.version >= 38 and STATUSES.isdisjoint(statuses):
            raise Refusal(400, "Invalid status value")
        filters["status"] = statuses
    try:
        name = re.compile(call.param("name") or "", re.IGNORECASE)
    except re.error:
        raise Refusal(400, "Invalid input for name: it is not a regular expression.") from None
    everyone = call.is_admin and "all_tenants" in call.params
    for server in _candidates(call, filters):
        mine = everyone or server["_project"] == call.project
        fits = matches(server, filters) and call.param("flavor") in (None, server["_flavor"]["id"])
        if mine and fits and name.search(server["name"]) and (call.version < 26 or matches_tags(call, server)):
            yield server


@api.route("GET", "/servers")
def list_servers(call: Call) -> Doc:
    brief = (
        {"id": each["id"], "name": each["name"], "links": api.links("servers", each["id"])} for each in _servers(call)
    )
    return api.page(call, "servers", brief)


@api.route("GET", "/servers/detail")
def list_in_detail(call: Call) -> Doc:
    page = api.page(call, "servers", (show(call, server) for server in _servers(call)))
    for server in page["servers"]:
        server.pop("server_groups", None)
    return page


@api.route("GET", "/servers/*")
def show_server(call: Call, id_: str) -> Doc:
    return {"server": show(call, call.get("server", id_))}

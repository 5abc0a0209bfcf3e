"""What a check sees on a server."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from stoker.cloud import Document
from stoker.model.records import Health
from stoker.resources.base import Context, Observation
from stoker.resources.nova import attributes, labels, networks, wiring
from stoker.resources.nova.calls import GONE, TAGGED_SERVERS, fault, server_name, shown_tags
from stoker.resources.nova.power import HALTED

_Drift: TypeAlias = tuple[str, Any, str]
"""The key, what was found in its place, and how to say so."""


async def observe(context: Context) -> Observation:
    server = await context.cloud.read(TAGGED_SERVERS, context.id)
    if not server or server["status"] in GONE:
        return Observation(
            Health.MISSING, f"server {context.id} {'was soft-deleted' if server else 'no longer exists'}"
        )
    status = server["status"]
    # All that Nova shows of a server whose cell is down is its id and this status.
    if status == "UNKNOWN":
        return Observation(Health.UNKNOWN, "Nova does not know the server's state", context.copy.attributes)
    links = await attributes.read_links(context)
    seen = {**attributes.of_server(context, server), **await attributes.of_links(context, server, links)}
    if status == "ERROR":
        return Observation(Health.BROKEN, f"server is in ERROR: {fault(server)}", seen)
    drift = list(_drift(context, server))
    # A resize that waits to be confirmed can be concluded. With the flavor unchanged, it is somebody's migration.
    resized = status == "VERIFY_RESIZE" and any(key == "flavor" for key, _, _ in drift)
    if status != "ACTIVE" and status not in HALTED and not resized:
        return Observation(Health.UNKNOWN, f"server is in {status}", seen)
    for nic in networks.recorded(context.copy):
        if what := await wiring.drift(context, nic, links.ports, links.floating):
            drift.append(("networks", [{"port": port} for port in sorted(links.ports)], what))
    if not drift:
        return Observation(attributes=seen)
    detail = "; ".join(what for _, _, what in drift)
    return Observation(Health.DRIFTED, detail, seen, {key: found for key, found, _ in drift})


def _drift(context: Context, server: Document) -> Iterator[_Drift]:
    copy, status = context.copy, server["status"]
    if status in HALTED:
        yield "status", status, f"server is {HALTED[status][0]}"
    if copy.external:
        return
    properties = copy.properties
    if server["name"] != server_name(copy, properties.get("name")):
        yield "name", server["name"], "name was changed"
    if server["flavor"]["id"] != properties["flavor"]:
        yield "flavor", server["flavor"]["id"], "flavor was changed"
    if labels.unmet(properties["metadata"], server["metadata"]):
        found = {key: value for key, value in server["metadata"].items() if key in properties["metadata"]}
        yield "metadata", found, "metadata was changed"
    if not set(properties.get("tags", ())) <= set(server["tags"]):
        yield "tags", shown_tags(server), "tags were removed"

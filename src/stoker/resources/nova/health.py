"""What a check sees on a server."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from stoker.cloud import Document
from stoker.model.errors import listed
from stoker.model.records import Health
from stoker.resources.base import Context, Observation
from stoker.resources.neutron.matching import covers
from stoker.resources.nova import attributes, images, labels, networks, wiring
from stoker.resources.nova.calls import TAGGED_SERVERS, TASK, fault, server_name, shown_tags
from stoker.resources.nova.power import HALTED
from stoker.resources.tokens import has_token

_Drift: TypeAlias = tuple[str, Any, str]
"""The key, what was found in its place, and how to say so."""


async def observe(context: Context) -> Observation:
    server = await context.cloud.look(TAGGED_SERVERS, context.id)
    if not server or server["status"] == "DELETED":
        return Observation(Health.MISSING, f"server {context.id} no longer exists")
    status = server["status"]
    if status == "SOFT_DELETED":
        detail = f"server {context.id} was soft-deleted"
        return Observation(Health.MISSING, detail, drift={"status": status}, restorable=True)
    # All that Nova shows of a server whose cell is down is its id and this status.
    if status == "UNKNOWN":
        return Observation(Health.UNKNOWN, "Nova does not know the server's state", context.copy.attributes)
    links = await attributes.read_links(context)
    seen = {**attributes.of_server(context, server), **await attributes.of_links(context, server, links)}
    if status == "ERROR":
        return Observation(Health.BROKEN, f"server is in ERROR: {fault(server)}", seen)
    if server.get(TASK) == "deleting":
        return Observation(Health.BROKEN, "server is being deleted", seen)
    drift = list(_drift(context, server))
    # A resize that waits to be confirmed can be concluded. With the flavor unchanged, it is somebody's migration.
    resized = status == "VERIFY_RESIZE" and any(key == "flavor" for key, _, _ in drift)
    if status != "ACTIVE" and status not in HALTED and not resized:
        return Observation(Health.UNKNOWN, f"server is in {status}", seen)
    for nic in networks.recorded(context.copy):
        if what := await wiring.drift(context, nic, links.ports, links.floating):
            drift.append(("networks", [{"port": port} for port in sorted(links.ports)], what))
    drift += _port_drift(context, links.ports)
    detail = "; ".join(what for _, _, what in drift)
    observed = Observation(attributes=seen).with_drift({key: found for key, found, _ in drift}, detail)
    return _with_added_ports(context, observed.with_stuck(_stuck(context, server)), links.ports)


def _with_added_ports(context: Context, seen: Observation, ports: Mapping[str, Document]) -> Observation:
    """Others may rely on a port that they have plugged in, so a heal leaves it."""
    copy, own = context.copy, {nic.port for nic in networks.recorded(context.copy)}
    added = sorted(it for it in ports.keys() - own if not context.peer(it) and not has_token(ports[it]))
    if not (added and copy.ready and "nics" in copy.data and copy.properties.get("networks")):
        return seen
    found = [*copy.properties["networks"], *({"port": it} for it in added)]
    return seen.with_stuck({"networks": found}, f"it was given the port {listed(added)}, which its template lacks")


def _drift(context: Context, server: Document) -> Iterator[_Drift]:
    copy, status = context.copy, server["status"]
    if status in HALTED and not (status == "SUSPENDED" and context.is_suspended):
        yield "status", status, f"server is {HALTED[status][0]}"
    if copy.external:
        return
    properties = copy.properties
    if server["name"] != server_name(copy, properties.get("name")):
        yield "name", server["name"], "name was changed"
    if server["flavor"]["id"] != properties["flavor"]:
        yield "flavor", server["flavor"]["id"], "flavor was changed"
    if server["image"] and "image" in properties and not images.is_built_from(context, server, properties["image"]):
        yield "image", server["image"]["id"], "it was rebuilt from another image"
    if labels.unmet(properties["metadata"], server["metadata"]):
        found = {key: value for key, value in server["metadata"].items() if key in properties["metadata"]}
        yield "metadata", found, "metadata was changed"
    if not set(properties.get("tags", ())) <= set(server["tags"]):
        yield "tags", shown_tags(server), "tags were removed"


def _port_drift(context: Context, ports: Mapping[str, Document]) -> Iterator[_Drift]:
    for port in wiring.with_other_groups(context, ports):
        groups = sorted(port["security_groups"])
        yield "security_groups", groups, f"port {port['id']} has other security groups: {listed(groups) or 'none'}"
    for nic in networks.recorded(context.copy):
        port, asked = ports.get(nic.port, {}), networks.tunable(nic.entry)
        if found := {key: port[key] for key in asked if key in port and not covers(key, asked[key], port[key])}:
            yield "networks", [{"port": nic.port, **found}], f"port {nic.port} was changed in {', '.join(found)}"


def _stuck(context: Context, server: Document) -> dict[str, Any]:
    properties = context.copy.properties
    zone = properties.get("availability_zone", "").partition(":")[0]  # An admin may name a host after it.
    pairs = {
        "key_name": (properties.get("key_name"), server.get("key_name")),
        "availability_zone": (zone, server.get("OS-EXT-AZ:availability_zone") or zone),
    }
    return {name: found for name, (wanted, found) in pairs.items() if wanted and wanted != found}

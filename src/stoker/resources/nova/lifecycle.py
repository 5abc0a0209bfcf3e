"""Creates and deletes a server."""

import re
from collections.abc import Sequence
from contextlib import suppress

from stoker.cloud import PORTS, SERVERS, VOLUMES, CloudError, Conflict, Document, NotFound, Transition
from stoker.resources.base import Attributes, Context, NoHost, Outraced, Properties, StepFailed
from stoker.resources.nova import (
    attributes,
    disks,
    images,
    labels,
    networks,
    server_ports,
    user_data,
    wiring,
)
from stoker.resources.nova.calls import (
    GONE,
    TAGGED_SERVERS,
    TASK,
    act,
    at_rest,
    fault,
    server_name,
    token,
    wait_briefly,
)

OLDEST_MICROVERSION = "2.52"
"""The first that takes tags in a create. A server is found by its tag after a crash."""
_OUTRACED = re.compile(r"exceeded maximum number of retries|group policy was violated", re.IGNORECASE)
_OPTIONS = {
    "key_name": "key_name",
    "availability_zone": "availability_zone",
    "admin_pass": "adminPass",
    "config_drive": "config_drive",
    "diskConfig": "OS-DCF:diskConfig",
}


async def create(context: Context) -> str:
    properties = context.copy.properties
    await user_data.admit(context)
    body, version = _request(context), await _version(context)
    body["server"]["networks"] = await wiring.request(context)

    async def boot() -> str:
        return str((await context.cloud.post("compute", SERVERS.path, body, version=version))["server"]["id"])

    try:
        return await boot()
    except CloudError as refusal:
        if isinstance(refusal, Conflict) and body["server"]["networks"] == "auto":
            raise StepFailed(str(refusal)) from refusal
        if refusal.status not in (400, 409) or not await _await_release(context, properties, str(refusal)):
            raise
    try:
        return await boot()
    except Conflict as refusal:
        raise StepFailed(str(refusal)) from refusal


def _request(context: Context) -> Document:
    copy, properties = context.copy, context.copy.properties
    optional = {
        **{field: properties.get(name) for name, field in _OPTIONS.items()},
        "metadata": labels.encoded(properties["metadata"]),
        "security_groups": [{"name": group} for group in properties["security_groups"]],
        "personality": user_data.files(properties),
        "user_data": user_data.build(context, properties),
    }
    server = {
        "name": server_name(copy, properties.get("name")),
        "flavorRef": properties["flavor"],
        "tags": sorted({token(copy), *properties.get("tags", ())}),
        **disks.request(properties),
        **{field: value for field, value in optional.items() if value},
    }
    hints = properties.get("scheduler_hints")
    return {"server": server} | ({"os:scheduler_hints": hints} if hints else {})


async def _version(context: Context) -> str:
    properties = context.copy.properties
    if any("volume_type" in disk for disk in disks.mappings(properties)):
        return "2.67"
    # Any volume may be multiattach, which needs 2.60. Files were dropped in 2.57.
    if disks.mappings(properties) and not properties["personality"] and await context.cloud.supports("compute", "2.60"):
        return "2.60"
    return OLDEST_MICROVERSION


async def _await_release(context: Context, properties: Properties, refusal: str) -> bool:
    """If the refusal names a given port or volume, gives them all time to be let go."""
    ports = [entry["port"] for entry in networks.entries(properties) if "port" in entry]
    volumes = list(disks.volumes(properties))
    if not any(each in refusal for each in (*ports, *volumes)):
        return False
    for port in ports:
        await wait_briefly(context, PORTS, port, lambda found: not found["device_id"])
    for volume in volumes:
        await wait_briefly(context, VOLUMES, volume, disks.is_free)
    return True


async def find(context: Context) -> Sequence[str]:
    tag = token(context.copy)
    listed = await context.cloud.list(
        "compute", SERVERS.listing, "servers", params={"tags": tag}, version=TAGGED_SERVERS.version
    )
    return [server["id"] for server in listed if tag in server.get("tags", ())]


async def finish(context: Context) -> Attributes:
    try:
        server = await at_rest(context, is_new=True)
    except StepFailed as failure:
        if "no valid host" in str(failure).lower():
            raise NoHost(str(failure)) from failure
        if context.copy.properties.get("scheduler_hints") and _OUTRACED.search(str(failure)):
            raise Outraced(str(failure)) from failure
        raise
    ports = await server_ports.plugged_ports(context) if networks.entries(context.copy.properties) else {}
    for nic in networks.recorded(context.copy):
        # If two servers were given the same port and one fails to build, Nova unbinds the port.
        if nic.port not in ports:
            raise Outraced(f"port {nic.port} was taken off the server while it was built")
    await wiring.finish(context, ports)
    # A port that was made a moment ago has no floating IP, unless its entry gave it one.
    if any(nic.given or "floating_ip" in nic.entry for nic in networks.recorded(context.copy)):
        links = await attributes.read_links(context, ports)
        await attributes.note_early_floating_ips(context, links)
    else:
        links = attributes.Links(ports, [])
    return {**attributes.of_server(context, server), **await attributes.of_links(context, server, links)}


async def delete(context: Context) -> None:
    server = await context.cloud.look(TAGGED_SERVERS, context.id) if context.copy.id else None
    if server:
        await _destroy(context, server)
    await delete_remains(context, disks.attached(server) if server else ())


async def delete_remains(context: Context, attached: Sequence[str] = ()) -> None:
    """Once the server is gone, it waits for its volumes to be free, and deletes the ports that were made for it."""
    copy = context.copy
    if copy.id:
        given = [volume for volume in disks.volumes(copy.properties) if f"volume:{volume}" not in copy.lent]
        await disks.await_release(context, dict.fromkeys((*given, *attached)))
    await wiring.dismantle(context)


async def _destroy(context: Context, server: Document) -> None:
    leaving = server["status"] in GONE or server.get(TASK) == "deleting"
    if context.copy.policy == "Snapshot" and context.copy.ready and not leaving and server["status"] != "ERROR":
        await images.save(context, context.copy.physical_name)  # The generated name is the token.
    await disks.spare_kept(context, server)
    try:
        await _remove(context, server["status"])
    except StepFailed:
        if server["status"] != "BUILD":
            raise
        await _remove(context, "ERROR")  # A build that fails meanwhile looks like a delete that has failed.


async def _remove(context: Context, status: str) -> None:
    if status not in GONE:
        with suppress(NotFound):
            await context.cloud.delete("compute", SERVERS.url(context.id))
    # A delete that fails leaves ERROR, so only any other status says that it is still going on.
    transition = None if status in ("ERROR", *GONE) else Transition(status, ends_gone=True)
    if await context.cloud.wait(SERVERS, context.id, lambda it: _has_gone(it) or _is_soft_deleted(it), transition):
        with suppress(NotFound):
            await act(context, "forceDelete")
        await context.cloud.wait(SERVERS, context.id, _has_gone)


def _is_soft_deleted(server: Document | None) -> bool:
    return server is not None and server["status"] == "SOFT_DELETED"


def _has_gone(server: Document | None) -> bool:
    if server and server["status"] == "ERROR" and not server.get(TASK):
        raise StepFailed(fault(server))
    return not server

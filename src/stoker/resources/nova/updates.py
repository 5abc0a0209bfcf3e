"""Changes a server in place, from whatever state it is in."""

import hashlib
from collections.abc import Set

from stoker.cloud import SERVERS, CloudError, Document, Unanswered
from stoker.resources.base import Attributes, Context, Properties, StepFailed
from stoker.resources.guests import polling
from stoker.resources.nova import attributes, images, labels, power, user_data, wiring
from stoker.resources.nova.calls import act, at_rest, server_name

_PHYSICAL = {"status", "name", "metadata", "tags", "networks", "flavor", "image", "user_data", "admin_pass"}


async def update(context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
    if polling.TRANSPORT in changed and user_data.polls(wanted):
        await polling.switch(context)
    if "security_groups" in changed:  # This is drift, since an edit of them in the template replaces the server.
        await wiring.regroup(context)
    seen = {} if changed.isdisjoint(_PHYSICAL) else await _change(context, wanted, changed)
    return {**context.copy.attributes, **seen, "os_collect_config": user_data.agent_settings(context.copy, wanted)}


async def _change(context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
    if "status" in changed:
        await power.undelete(context)
    server = await at_rest(context)
    if "flavor" in changed:
        server = await _conclude_resize(context, server, wanted["flavor"])
    if "status" in changed and server["status"] in power.HALTED:
        server = await power.start(context, server)
    await _relabel(context, server, wanted, changed)
    if "networks" in changed:
        await wiring.rewire(context, wanted)
    if "flavor" in changed and server["flavor"]["id"] != wanted["flavor"]:
        await _resize(context, wanted["flavor"])
    rebuilt = await _rebuild(context, server, wanted, changed)
    if "admin_pass" in changed and wanted.get("admin_pass") and not rebuilt:
        await act(context, "changePassword", {"adminPass": wanted["admin_pass"]})
    server = await at_rest(context)
    seen = attributes.of_server(context, server)
    if "networks" in changed:
        seen = {**seen, **await attributes.of_links(context, server, await attributes.read_links(context))}
    return seen


async def _relabel(context: Context, server: Document, wanted: Properties, changed: Set[str]) -> None:
    name = server_name(context.copy, wanted.get("name"))
    if "name" in changed and server["name"] != name:
        await context.cloud.put("compute", SERVERS.url(context.id), {"server": {"name": name}})
    if "metadata" in changed:
        await labels.update_metadata(context, server, wanted)
    if "tags" in changed:
        await labels.update_tags(context, server, wanted)


async def _resize(context: Context, flavor: str) -> None:
    await act(context, "resize", {"flavorRef": flavor})
    server = await _conclude_resize(context, await at_rest(context), flavor)
    # Nova goes back to the old flavor without a word, as when no host has room.
    if server["flavor"]["id"] != flavor:
        raise StepFailed(f"Nova could not resize the server to flavor {flavor}; its event list may say why")


async def _conclude_resize(context: Context, server: Document, flavor: str) -> Document:
    if server["status"] != "VERIFY_RESIZE":
        return server
    await act(context, "confirmResize" if server["flavor"]["id"] == flavor else "revertResize")
    return await at_rest(context, "VERIFY_RESIZE", "REVERT_RESIZE")


async def _rebuild(context: Context, server: Document, wanted: Properties, changed: Set[str]) -> bool:
    """Rebuilds the server if it lacks the wanted image or user data, and says whether it did."""
    image = wanted.get("image", "")
    new_image = "image" in changed and bool(server["image"]) and not images.is_built_from(context, server, image)
    new_data = "user_data" in changed and _lacks_user_data(context, wanted)
    if not (new_image or new_data):
        return False
    body = images.rebuild_request(wanted, image)
    if new_data:
        await user_data.admit(context)
        body["user_data"] = user_data.build(context, wanted) or None
    await _request_rebuild(context, body, new_data)
    await images.until_rebuilt(context, image)
    if new_data:
        await context.remember(user_data=_digest(wanted))
    return True


async def _request_rebuild(context: Context, body: Document, new_data: bool) -> None:
    held = context.copy.data.get("user_data")
    if new_data:
        await context.remember(user_data="in doubt")
    try:
        await act(context, "rebuild", body, "2.57" if new_data else None)
    except CloudError as error:
        # The rebuild was refused. If the note stayed, a rollback would rebuild, and wipe a disk that was never touched.
        if new_data and not isinstance(error, Unanswered):
            await context.remember(user_data=held)
        raise


def _lacks_user_data(context: Context, wanted: Properties) -> bool:
    """Nova shows user data only to admins, so a note tells whether an earlier try got as far as the rebuild."""
    held = context.copy.data.get("user_data") or _digest(context.copy.properties)
    return wanted["user_data_update_policy"] == "REBUILD" and held != _digest(wanted)


def _digest(properties: Properties) -> str:
    return hashlib.sha256(properties["user_data"].encode()).hexdigest()

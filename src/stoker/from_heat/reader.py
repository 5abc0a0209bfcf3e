"""Reads a live stack from Heat, by the routes that any of its project's members may call."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from stoker.cloud import Cloud, CloudError, Document, NotFound
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.paths import join
from stoker.model.redacted import Redacted
from stoker.model.waiting import all_of

SERVICE = "orchestration"
_ACTIONS = ("CREATE", "UPDATE", "ROLLBACK", "ADOPT", "RESTORE", "RESUME", "SNAPSHOT", "CHECK")
_IMPORTABLE = (*(f"{verb}_COMPLETE" for verb in _ACTIONS), "CHECK_FAILED", "SNAPSHOT_FAILED")
UPDATE_MAY_REPLACE = "An update in Heat may replace failed resources and lose their data, so try it with --dry-run."


class HeatStack(Redacted, frozen=True):
    name: str
    id: str
    tags: tuple[str, ...]
    template: Document
    environment: Document
    files: Mapping[str, str]
    objects: Mapping[str, Mapping[str, Any]]
    """By path, as `Adopt.objects` takes them."""


async def read_stack(cloud: Cloud, name_or_id: str) -> HeatStack:
    try:
        return await _read(cloud, name_or_id)
    except CloudError as error:
        raise InputError(Problem(f"cannot read {name_or_id} from Heat: {error}", hint="Check --cloud.")) from None


async def _read(cloud: Cloud, name_or_id: str) -> HeatStack:
    address = await _find(cloud, name_or_id)
    before = await _show(cloud, address)
    template, environment, files = await asyncio.gather(
        *(cloud.get(SERVICE, f"{address}/{part}") for part in ("template", "environment", "files"))
    )
    objects = await _objects(cloud, address, "")
    if (await _show(cloud, address))["updated_time"] != before["updated_time"]:
        raise InputError(Problem(f"Heat updated {name_or_id} while it was read", hint="Import it again."))
    tags = tuple(before.get("tags") or ())
    return HeatStack(before["stack_name"], before["id"], tags, template, environment, files or {}, objects)


async def list_stacks(cloud: Cloud, *, nested: bool = False) -> list[Document]:
    """The project's own, though Heat gives an administrator every project's."""
    project = (await cloud.account())[0]
    params = {"show_hidden": "true", **({"show_nested": "true"} if nested else {})}
    listed = await cloud.list(SERVICE, "/stacks", "stacks", params=params)
    return [it for it in listed if it.get("project", project) == project]


async def objects_in_stacks(cloud: Cloud) -> list[tuple[str, str, str]]:
    """For each resource in the project's stacks: the stack's name, its type and its object's id."""

    async def of(stack: Document) -> list[tuple[str, str, str]]:
        with suppress(NotFound):
            listed = await cloud.get(SERVICE, f"{address_of(stack['stack_name'], stack['id'])}/resources")
            return [
                (stack["stack_name"], it["resource_type"], it["physical_resource_id"]) for it in listed["resources"]
            ]
        return []

    return [it for each in await all_of(map(of, await list_stacks(cloud, nested=True))) for it in each]


async def _find(cloud: Cloud, name_or_id: str) -> str:
    own = await list_stacks(cloud)
    if found := next((it for it in own if name_or_id in (it["id"], it["stack_name"])), None):
        return address_of(found["stack_name"], found["id"])
    hint = suggest(name_or_id, (it["stack_name"] for it in own))
    raise InputError(Problem(f"Heat has no root stack '{name_or_id}' in this project", hint=hint))


async def _show(cloud: Cloud, address: str) -> Document:
    stack: Document = (await cloud.get(SERVICE, address, params={"resolve_outputs": "false"}))["stack"]
    if stack["stack_status"] not in _IMPORTABLE:
        message = (
            f"Heat's stack {stack['stack_name']} is {stack['stack_status']}, so it may not be what its template says"
        )
        raise InputError(
            Problem(
                message, hint=f"Let it come to rest, resume it, or have Heat complete an update. {UPDATE_MAY_REPLACE}"
            )
        )
    return stack


async def _objects(cloud: Cloud, address: str, holder: str) -> dict[str, Mapping[str, Any]]:
    """A stack at a time, since Heat's own `nested_depth` has a limit."""
    listed = (await cloud.get(SERVICE, f"{address}/resources", params={"with_detail": "true"}))["resources"]
    listed.sort(key=lambda it: (it.get("creation_time") or "", it["resource_name"]))  # A group's oldest go first.
    found = await asyncio.gather(*(_object(cloud, address, it, join(holder, it["resource_name"])) for it in listed))
    return {path: entry for each in found for path, entry in each.items()}


async def _object(cloud: Cloud, address: str, resource: Document, path: str) -> dict[str, Mapping[str, Any]]:
    if resource["resource_status"].endswith("IN_PROGRESS"):
        raise InputError(Problem(f"{path} is {resource['resource_status']} in Heat", hint="Wait for that to end."))
    attributes = resource.get("attributes") or {}
    entry = {"id": resource["physical_resource_id"] or resource["resource_name"], "notes": attributes}
    if link := next((it["href"] for it in resource["links"] if it["rel"] == "nested"), None):
        name, stack = map(unquote, link.rsplit("/", 2)[1:])  # No call goes to the link's own host.
        await _show(cloud, address_of(name, stack))
        contents = await _objects(cloud, address_of(name, stack), path)
        members = [it.removeprefix(f"{path}/") for it in contents if it.rpartition("/")[0] == path]
        return {path: {**entry, "id": stack, "name": name, "members": members}, **contents}
    # For many types Heat lists the object's own fields in place of the attributes.
    if "fingerprint" in attributes and "private_key" not in attributes:
        own = f"{address}/resources/{quote(resource['resource_name'], safe='')}"
        entry["notes"] = (await cloud.get(SERVICE, own, params={"with_attr": "private_key"}))["resource"]["attributes"]
    elif attributes.keys() & {"deploy_status_code", "output_values"} and resource["physical_resource_id"]:
        shown = await cloud.get(SERVICE, f"/software_deployments/{quote(entry['id'], safe='')}")
        entry["notes"] = {"outputs": shown["software_deployment"]["output_values"]}
    return {path: entry}


def address_of(name: str, stack: str) -> str:
    return f"/stacks/{quote(name, safe='')}/{quote(stack, safe='')}"

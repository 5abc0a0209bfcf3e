"""Reads a live stack from Heat, by the routes that any of its project's members may call."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote

from stoker.cloud import SERVERS, Cloud, CloudError, Document, NotFound
from stoker.cloud.transport import Params
from stoker.from_heat.history import SERVICE, StackHistory
from stoker.model.errors import InputError, Problem, listed, suggest
from stoker.model.ids import looks_like_uuid
from stoker.model.paths import join, last, parent
from stoker.model.redacted import Redacted
from stoker.model.waiting import all_of

_ACTIONS = ("CREATE", "UPDATE", "ROLLBACK", "ADOPT", "RESTORE", "RESUME", "SNAPSHOT", "CHECK")
_AT_REST = (*(f"{verb}_COMPLETE" for verb in _ACTIONS), "CHECK_FAILED", "SNAPSHOT_FAILED")
_HALF_UPDATED = ("UPDATE_FAILED", "ROLLBACK_FAILED", "RESTORE_FAILED")
_UNFINISHED = ("CREATE_FAILED", *_HALF_UPDATED)
_NO_OBJECT = ("INIT_COMPLETE", "DELETE_COMPLETE")
REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN)
"""Heat's answers to a route that its configuration or its policy switches off."""
UPDATE_MAY_REPLACE = "An update in Heat may replace failed resources and lose their data, so try it with --dry-run."


class HeatStack(Redacted, frozen=True):
    name: str
    id: str
    tags: tuple[str, ...]
    template: Document
    environment: Document
    files: Mapping[str, str]
    objects: Mapping[str, Mapping[str, Any]]
    """By path, as `Adopt.objects` takes them, and each with its `metadata`."""
    histories: Mapping[str, StackHistory]
    """By the path of each stack's holder."""
    failure: str
    """Heat's words, if a create or an update of the tree has not completed."""

    @property
    def address(self) -> str:
        return address_of(self.name, self.id)

    async def properties_of(self, path: str) -> Document | None:
        """As Heat last gave them to the resource."""
        history, physical_id = self.histories.get(parent(path)), self.objects.get(path, {}).get("id")
        return await history.properties(last(path), physical_id) if history else None


async def read_stack(cloud: Cloud, summary: Document) -> HeatStack:
    """`summary` is its entry in Heat's list."""
    address, reader = address_of(summary["stack_name"], summary["id"]), _TreeReader(cloud)
    before = await reader.show(address)
    template, environment, files = await asyncio.gather(
        *(cloud.get(SERVICE, f"{address}/{part}") for part in ("template", "environment", "files"))
    )
    objects = await reader.objects(address, "")
    if (await reader.show(address))["updated_time"] != before["updated_time"]:
        raise InputError(Problem(f"Heat updated {before['stack_name']} while it was read", hint="Import it again."))
    tags, texts = tuple(before.get("tags") or ()), (template, environment, files or {})
    return HeatStack(before["stack_name"], before["id"], tags, *texts, objects, reader.histories, reader.failure)


async def read_export(cloud: Cloud, address: str) -> Document | None:
    """It has the hidden parameters and the guests' secrets. None if abandon, and so export, is switched off."""
    try:
        exported: Document = await cloud.get(SERVICE, f"{address}/export")
    except CloudError as error:
        if error.status not in REFUSED:
            raise
        return None
    return exported


async def list_every_project(cloud: Cloud, filters: Params) -> list[Document]:
    """Only an administrator gets other projects' stacks, and each then names its `project`."""
    return await cloud.list(SERVICE, "/stacks", "stacks", params={"show_hidden": "true", **filters})


async def list_stacks(cloud: Cloud, *, nested: bool = False, **filters: str | list[str]) -> list[Document]:
    """The project's own, though Heat gives an administrator every project's."""
    project = (await cloud.account())[0]
    found = await list_every_project(cloud, {**filters, **({"show_nested": "true"} if nested else {})})
    return [it for it in found if it.get("project", project) == project]


async def objects_in_stacks(cloud: Cloud) -> list[tuple[str, str, str]]:
    """For each resource in the project's stacks: the stack's name, its type and its object's id."""

    async def of(stack: Document) -> list[tuple[str, str, str]]:
        with suppress(NotFound):
            found = await cloud.get(SERVICE, f"{address_of(stack['stack_name'], stack['id'])}/resources")
            return [(stack["stack_name"], it["resource_type"], it["physical_resource_id"]) for it in found["resources"]]
        return []

    return [it for each in await all_of(map(of, await list_stacks(cloud, nested=True))) for it in each]


async def look_up(cloud: Cloud, name_or_id: str) -> Document | None:
    """A root's entry in Heat's list."""
    found = await list_stacks(cloud, id=name_or_id) if looks_like_uuid(name_or_id) else []
    found = found or await list_stacks(cloud, name=name_or_id)
    return next((it for it in found if name_or_id in (it["id"], it["stack_name"])), None)


async def find(cloud: Cloud, name_or_id: str) -> Document:
    if found := await look_up(cloud, name_or_id):
        return found
    hint = suggest(name_or_id, (it["stack_name"] for it in await list_stacks(cloud)))
    raise InputError(Problem(f"Heat has no root stack '{name_or_id}' in this project", hint=hint))


class _TreeReader:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self.histories: dict[str, StackHistory] = {}
        self.failure = ""
        self._half_updated: set[str] = set()
        """The addresses of the stacks whose last update has failed."""

    async def show(self, address: str) -> Document:
        stack: Document = (await self._cloud.get(SERVICE, address, params={"resolve_outputs": "false"}))["stack"]
        if (status := stack["stack_status"]) in _UNFINISHED:
            self.failure = self.failure or f"{status} in Heat: {_first_line(stack['stack_status_reason'])}"
            self._half_updated |= {address} if status in _HALF_UPDATED else set()
        elif status not in _AT_REST:
            hint = "Delete it in Heat." if status == "DELETE_FAILED" else "Let it come to rest, or resume it."
            raise InputError(Problem(f"Heat's stack {stack['stack_name']} is {status}", hint=hint))
        return stack

    async def objects(self, address: str, holder: str) -> dict[str, Mapping[str, Any]]:
        """A stack at a time, since Heat's own `nested_depth` has a limit."""
        found = (await self._cloud.get(SERVICE, f"{address}/resources", params={"with_detail": "true"}))["resources"]
        found.sort(key=lambda it: (it.get("creation_time") or "", it["resource_name"]))  # A group's oldest go first.
        self.histories[holder] = StackHistory(self._cloud, address)
        if address in self._half_updated:
            await self._bring_back_old_objects(holder, found)
        made = [it for it in found if not (self.failure and it["resource_status"] in _NO_OBJECT)]
        entries = await all_of(self._object(address, it, join(holder, it["resource_name"])) for it in made)
        return {path: entry for each in entries for path, entry in each.items()}

    async def _bring_back_old_objects(self, holder: str, resources: list[Document]) -> None:
        """Where a replacement has failed, Heat lists the new object that it could not make. The old one is in use."""
        old = await self.histories[holder].old_objects({it["physical_resource_id"] for it in resources})
        for it in resources:
            has_none = it["resource_status"] in ("CREATE_FAILED", *_NO_OBJECT) and not it["physical_resource_id"]
            if has_none and len(old.get(it["resource_name"], ())) == 1:
                [physical_id] = old.pop(it["resource_name"])
                it.update(physical_resource_id=physical_id, resource_status="UPDATE_FAILED", attributes={})
        if old:
            objects = listed([f"{join(holder, name)} ({', '.join(ids)})" for name, ids in old.items()])
            message = f"Heat's failed update has left old objects that no stack would own: {objects}"
            raise InputError(Problem(message, hint=f"Have Heat complete an update first. {UPDATE_MAY_REPLACE}"))

    async def _object(self, address: str, resource: Document, path: str) -> dict[str, Mapping[str, Any]]:
        status, physical_id = resource["resource_status"], resource["physical_resource_id"]
        if status.endswith("IN_PROGRESS"):
            raise InputError(Problem(f"{path} is {status} in Heat", hint="Wait for that to end."))
        entry = {"id": physical_id or resource["resource_name"], "metadata": resource.get("metadata") or {}}
        if link := next((it["href"] for it in resource["links"] if it["rel"] == "nested"), None):
            name, stack = map(unquote, link.rsplit("/", 2)[1:])  # No call goes to the link's own host.
            await self.show(address_of(name, stack))
            if address in self._half_updated:  # The update may not have come to it.
                self._half_updated.add(address_of(name, stack))
            contents = await self.objects(address_of(name, stack), path)
            members = [last(it) for it in contents if parent(it) == path]
            return {path: {**entry, "id": stack, "name": name, "members": members}, **contents}
        if status == "CREATE_FAILED" and self.failure:
            return {path: {"id": physical_id or None, "failure": _first_line(resource["resource_status_reason"])}}
        if address in self._half_updated:
            entry["properties"] = await self.histories[parent(path)].properties(last(path), physical_id)
            if entry["properties"] is None:
                message = f"Heat has dropped the event that shows how far its failed update got with {path}"
                raise InputError(Problem(message, hint=f"Have Heat complete an update first. {UPDATE_MAY_REPLACE}"))
        return {path: entry | await self._details(address, resource)}

    async def _details(self, address: str, resource: Document) -> Document:
        """For many types Heat lists the object's own fields in place of the attributes."""
        cloud, attributes, physical_id = self._cloud, resource.get("attributes") or {}, resource["physical_resource_id"]
        own = f"{address}/resources/{quote(resource['resource_name'], safe='')}"
        if "fingerprint" in attributes and "private_key" not in attributes:
            shown = await cloud.get(SERVICE, own, params={"with_attr": "private_key"})
            return {"notes": shown["resource"]["attributes"]}
        if attributes.keys() & {"deploy_status_code", "output_values"} and physical_id:
            shown = await cloud.get(SERVICE, f"/software_deployments/{quote(physical_id, safe='')}")
            deployment = shown["software_deployment"]
            return {"notes": {"outputs": deployment["output_values"]}, "deployment": deployment}
        if physical_id and ("addresses" in attributes or resource["resource_type"] == "OS::Nova::Server"):
            metadata = {} if "metadata" in resource else await cloud.get(SERVICE, f"{own}/metadata")
            return {"notes": attributes, "ids": await self._made_from(physical_id), **metadata}
        return {"notes": attributes}

    async def _made_from(self, server_id: str) -> dict[str, str]:
        """Since the server was made, its image or flavor may have been deleted, and another may have taken the name."""
        server = await self._cloud.look(SERVERS, server_id) or {}
        ids = {name: server[name]["id"] for name in ("image", "flavor") if server.get(name)}
        if "flavor" in ids and await self._cloud.flavor(ids["flavor"]):
            del ids["flavor"]  # If it is another than the template's, that is drift.
        return ids


def _first_line(reason: str | None) -> str:
    return (reason or "").strip().partition("\n")[0].rstrip(".") or "Heat gives no reason"


def address_of(name: str, stack: str) -> str:
    return f"/stacks/{quote(name, safe='')}/{quote(stack, safe='')}"

"""OS::Zun::Container."""

import json
import shlex
from collections.abc import Hashable, Iterable, Mapping, Set
from http import HTTPStatus
from typing import Any

from stoker.cloud import CloudError, Document, Request
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, claim, echoes, entries, plain_name
from stoker.resources.neutron.base import subnets_needed
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Flaw, Update
from stoker.resources.states import States
from stoker.resources.zun import declaration, networks
from stoker.resources.zun.networks import CONTAINERS

_LONGEST_NAME = 255
_WITH_TTY = "1.36"
_TOKEN = "stoker_token"
_BUSY = ("Creating", "Rebuilding")
_ONLY_BY_FORCE = ("Restarting", "Unknown")
"""A container may stay in these for good, and Zun does not stop it there."""
_MOUNT_FIELDS = {"mount_path": "destination", "volume_id": "source", "volume_size": "size"}


class Container(RestType):
    """A container, which is started once it is made."""

    name = "OS::Zun::Container"
    tried = False
    collection = CONTAINERS
    loss = Disruption.DATA_LOSS
    replace_if_broken = True
    properties = declaration.PROPERTIES
    attributes = {
        **echoes(name="Its name."),
        "addresses": Attribute("Its addresses and ports, by network.", depends=("networks",), on_demand=True),
        "show": SHOW,
    }
    unsent = {"networks", "mounts"}
    ordered = {"command"}
    update_method = "PATCH"
    # `Deleted` means that the container is gone from its host, and that Zun still holds its ports and volumes.
    states = States(
        moving=("Creating", "Created", "Rebuilding"),
        failed=("Error", "Dead", "Deleted"),
        deleting=("status", "Deleting"),
        undeleted=("Error",),
        reason="status_reason",
    )

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        return declaration.flaws(properties)

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        try:
            shlex.split(command if isinstance(command := wanted.get("command"), str) else "")
        except ValueError:
            raise StepFailed("its command has an open quote, or ends in a backslash") from None

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        # Zun picks a network only for a new container.
        if name == "networks" and copy.properties.get(name) and not (isinstance(new := wanted.get(name), list) and new):
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [subnets_needed(it["network"], named=False) for it in entries(wanted.get("networks")) if "network" in it]

    def claims(self, properties: Properties) -> Iterable[str]:
        for entry in entries(properties.get("networks")):
            yield from networks.claims(entry)
        for mount in entries(properties.get("mounts")):
            yield from claim("volume", mount.get("volume_id"))

    def fields(self, properties: Properties, physical_name: str) -> Document:
        given = {name: value for name, value in properties.items() if value not in ("", [])}
        fields = super().fields(given, plain_name(physical_name, _LONGEST_NAME))
        if "command" in fields:
            fields["command"] = shlex.split(fields["command"])
        if "restart_policy" in fields:
            policy, _, retries = fields["restart_policy"].partition(":")
            fields["restart_policy"] = {"Name": policy, "MaximumRetryCount": retries or "0"}
        for name in fields.keys() & {"environment", "labels"}:
            fields[name] = {key: it if isinstance(it, str) else json.dumps(it) for key, it in fields[name].items()}
        return fields

    def creation(self, copy: Copy) -> Document:
        fields, given = super().creation(copy), copy.properties
        return {
            **fields,
            "labels": {**fields.get("labels", {}), _TOKEN: copy.key},
            "nets": list(map(networks.at_creation, given.get("networks", ()))),
            "mounts": [
                {_MOUNT_FIELDS[key]: it for key, it in mount.items() if it} for mount in given.get("mounts", ())
            ],
        }

    def likeness(self, copy: Copy) -> Document:
        return {"name": self.creation(copy)["name"], "labels": {_TOKEN: copy.key}}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        wanted = context.copy.properties.get("networks")
        strayed = wanted and not self.states.is_moving(live) and any(networks.differences(wanted, live))
        return super().drift(context, live) | ({"networks": live["addresses"]} if strayed else {})

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        labels = {key: value for key, value in (live.get("labels") or {}).items() if key != _TOKEN}
        return super().read_attributes(copy, {**live, "labels": labels})

    async def fetch(self, context: Context, attribute: str) -> Any:
        return await networks.addresses(context, await self.read(context))

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {}  # Its labels always have room for the token.

    async def create(self, context: Context) -> str:
        fields = self.creation(context.copy)
        version = _WITH_TTY if "tty" in fields else CONTAINERS.version
        request = Request(CONTAINERS.service, "POST", CONTAINERS.path, {"run": "true"}, fields, version)
        return str((await context.cloud.send(request)).body["uuid"])

    async def finish(self, context: Context) -> Attributes:
        live = await self.until_ready(context, await self.read(context))
        if live["status"] == "Stopped" and live.get("interactive"):
            raise StepFailed("the container is interactive, and has stopped")
        return self.read_attributes(context.copy, live)

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        if "networks" not in changed or not wanted.get("networks"):
            return live
        await networks.rewire(context, wanted["networks"], live)
        return await self.read(context)

    async def delete(self, context: Context) -> None:
        if not context.copy.id:
            return
        cloud = context.cloud
        live = await cloud.wait(CONTAINERS, context.id, lambda seen: not seen or seen["status"] not in _BUSY)
        if live and live["status"] == "Paused":
            await cloud.post(
                CONTAINERS.service, CONTAINERS.url(context.id, "unpause"), None, version=CONTAINERS.version
            )
            live = await self.states.begun(context, CONTAINERS, live)
        if live and live["status"] != "Deleting":
            await _ask_to_delete(context, live["status"])
            await self.states.begun(context, CONTAINERS, live)
        await self.states.deleted(cloud, CONTAINERS, context.id)


async def _ask_to_delete(context: Context, status: str) -> None:
    how, path = "force" if status in _ONLY_BY_FORCE else "stop", CONTAINERS.url(context.id)
    try:
        await context.cloud.delete(CONTAINERS.service, path, params={how: "true"}, version=CONTAINERS.version)
    except CloudError as error:
        if how == "force" and error.status == HTTPStatus.FORBIDDEN:
            advice = "Try again when it is running or stopped, or have an administrator delete it"
            raise StepFailed(f"the container is {status}, so Zun deletes it only by force. {advice}") from error
        raise

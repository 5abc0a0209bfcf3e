"""OS::Zaqar::Queue."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from http import HTTPStatus
from typing import Any

from stoker.cloud import Collection, Document, NotFound, Request
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties, ResourceType, StepFailed
from stoker.resources.declaring import changeable, claim, plain_name
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template.constraints import Length

SERVICE = "messaging"
QUEUES = Collection(SERVICE, "/queues", "", "queues")

_LONGEST_NAME = 64
_TOKEN = "stoker_token"
"""The key of its metadata that tells the copy's queue from any other of the same name."""
_JSON_PATCH = {"Content-Type": "application/openstack-messaging-v2.0-json-patch"}


class Queue(ResourceType):
    """A queue of messages."""

    name = "OS::Zaqar::Queue"
    service = SERVICE
    loss = Disruption.DATA_LOSS
    properties = {
        "name": Property(
            Shape.STRING, "Its name. One is made up if this is left out.", constraints=(Length(None, _LONGEST_NAME),)
        ),
        "metadata": changeable(Shape.MAP, "Labels, and settings such as _default_message_ttl."),
    }
    attributes = {
        "queue_id": Attribute("Its name.", depends=("name",)),
        "href": Attribute("Its URL.", depends=("name",)),
        "show": Attribute("Its metadata, under that key.", depends=None, live=True),
    }
    generated = True
    only_if_named = True  # Nothing shows which queues a stack has made for its guests.

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted.get("name") or None

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return self.claims(wanted)

    def claims(self, properties: Properties) -> Iterable[str]:
        return claim("queue", properties.get("name") or None)

    async def create(self, context: Context) -> str:
        copy = context.copy
        metadata = {**copy.properties.get("metadata", {}), _TOKEN: _token(copy)}
        reply = await context.cloud.send(Request(SERVICE, "PUT", QUEUES.url(_name(copy)), body=metadata))
        # Zaqar leaves a queue that exists as it is, and calls that a success.
        if reply.status != HTTPStatus.CREATED and not await self.find(context):
            raise StepFailed(f"a queue named '{_name(copy)}' exists already, and is not this resource's")
        return _name(copy)

    async def find(self, context: Context) -> Sequence[str]:
        return [] if await _own_metadata(context) is None else [_name(context.copy)]

    async def finish(self, context: Context) -> Attributes:
        return await _attributes(context, await _required_metadata(context))

    async def observe(self, context: Context) -> Observation:
        metadata, copy = await _own_metadata(context), context.copy
        if metadata is None:
            return Observation(Health.MISSING, "the queue no longer exists, or another has its name")
        attributes, asked = await _attributes(context, metadata), copy.properties.get("metadata", {})
        # Zaqar shows its own settings, which begin with an underscore, whether they were given or not.
        found = {key: value for key, value in metadata.items() if key in asked or not key.startswith("_")}
        if found != asked and "metadata" in copy.properties:
            return Observation(Health.DRIFTED, "the queue has drifted in metadata", attributes, {"metadata": found})
        return Observation(attributes=attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        asked = wanted.get("metadata", {})
        patch = [
            {"op": "remove", "path": _pointer(key)} for key in await _required_metadata(context) if key not in asked
        ]
        patch += [{"op": "add", "path": _pointer(key), "value": value} for key, value in asked.items() if key != _TOKEN]
        await context.cloud.send(Request(SERVICE, "PATCH", QUEUES.url(context.id), body=patch, headers=_JSON_PATCH))
        return await self.finish(context)

    async def delete(self, context: Context) -> None:
        if context.copy.id and await _own_metadata(context) is not None:
            await context.cloud.delete(SERVICE, QUEUES.url(context.id))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        await context.remember(token=(await _metadata(context) or {}).get(_TOKEN))
        return await super().adopt(context, notes)

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        found = []
        for queue in await project.cloud.list(SERVICE, QUEUES.path, QUEUES.plural, params={"detailed": "true"}):
            metadata = {key: value for key, value in queue["metadata"].items() if key != _TOKEN and value is not None}
            found.append(Existing(queue["name"], {**queue, "metadata": metadata}, queue["name"]))
        return found


def _name(copy: Copy) -> str:
    return copy.id or copy.properties.get("name") or plain_name(copy.physical_name, _LONGEST_NAME)


def _token(copy: Copy) -> Any:
    """An adopted queue keeps the one that it came with, or goes without."""
    return copy.data.get("token", copy.physical_name)


async def _metadata(context: Context) -> Document | None:
    """From the list, as a read of one queue answers with defaults even if there is none."""
    name = _name(context.copy)
    params = {"name": plain_name(name, _LONGEST_NAME), "detailed": "true"}  # The filter is a regular expression.
    listed = await context.cloud.list(SERVICE, QUEUES.path, QUEUES.plural, params=params)
    return next((dict(each["metadata"]) for each in listed if each["name"] == name), None)


async def _own_metadata(context: Context) -> Document | None:
    """Without the token; None unless the queue is there and is the copy's."""
    metadata, copy = await _metadata(context), context.copy
    return metadata if metadata is not None and (metadata.pop(_TOKEN, None) == _token(copy) or copy.external) else None


async def _required_metadata(context: Context) -> Document:
    if (metadata := await _own_metadata(context)) is None:
        raise NotFound("the queue no longer exists", HTTPStatus.NOT_FOUND)
    return metadata


async def _attributes(context: Context, metadata: Document) -> Attributes:
    root = str(await context.cloud.endpoint(SERVICE)).rstrip("/").removesuffix("/v2")
    return {"queue_id": context.id, "href": f"{root}/v2{QUEUES.url(context.id)}", "show": {"metadata": metadata}}


def _pointer(key: str) -> str:
    return "/metadata/" + key.replace("~", "~0").replace("/", "~1")

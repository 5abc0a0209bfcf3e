"""OS::Zaqar::Subscription and OS::Zaqar::MistralTrigger."""

import json
from collections.abc import Hashable, Iterable, Sequence, Set
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import Cloud, Collection, Document, NoService
from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Unknown
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import between, changeable, claim
from stoker.resources.existing import Existing, ProjectReader, Reference
from stoker.resources.mistral import base as mistral
from stoker.resources.rest import RestType
from stoker.resources.schema import Flaw, Property, Shape, Update
from stoker.resources.zaqar.queue import QUEUES, SERVICE
from stoker.template.constraints import Format

_SCHEMES = ("http", "https", "mailto", "trust+http", "trust+https")
_TRUST = "trust_id"
"""The option that Zaqar adds for a `trust+` subscriber, and only when the subscription is made."""
_MISTRAL = "(subscriber)"
_POSTED = ("workflow_id", "params", "input")

_COMMON = {
    "queue_name": Property(Shape.STRING, "The queue.", required=True, constraints=(Format("zaqar.queue"),)),
    "ttl": changeable(Shape.INTEGER, "Seconds until it expires.", default=220367260800, constraints=between(60)),
}


class _Subscribed(RestType):
    collection = Collection(SERVICE, "/queues/{queue_name}/subscriptions", "", "subscriptions")
    filters = ()
    update_method = "PATCH"
    terse = True
    generated = True
    only_if_named = True

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        # Zaqar would create a missing queue itself, and the tree's queue resource would then find its name taken.
        return claim("queue", wanted.get("queue_name"))

    def likeness(self, copy: Copy) -> Document:
        return {"subscriber": self.creation(copy)["subscriber"]}

    async def create(self, context: Context) -> str:
        copy = context.copy
        made = str((await context.cloud.post(SERVICE, self.home(copy).path, self.creation(copy)))["subscription_id"])
        if made in copy.data["alike"]:  # Zaqar answers with one that exists, if that is not confirmed.
            raise StepFailed(f"the queue has this subscriber already, in the subscription {made}")
        return made

    async def changes(self, context: Context, wanted: Properties, changed: Set[str]) -> Document:
        asked = self.fields(wanted, "")
        fields = {name: asked[name] for name in ("subscriber", "ttl") if name in changed}
        if changed - fields.keys():
            old = (await self.read(context)).get("options") or {}
            fields["options"] = {key: old[key] for key in old.keys() & {_TRUST}} | asked.get("options", {})
        return fields

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        found = []
        for queue in await project.visible(replace(QUEUES, id="name")):
            for live in await project.own(self.collection.under({"queue_name": queue})):
                if described := await self.describe(project, {**live, "queue_name": queue}):
                    found.append(described.amended(queue_name=Reference(queue, SERVICE)))
        return found


class Subscription(_Subscribed):
    """Passes a queue's messages on, to a URL or by mail."""

    name = "OS::Zaqar::Subscription"
    properties = {
        **_COMMON,
        "subscriber": changeable(Shape.STRING, "Where they go: an http, https or mailto URI.", required=True),
        "options": changeable(Shape.MAP, "How they are sent."),
    }
    unique = ("queue_name", "subscriber")

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        subscriber = properties["subscriber"]
        if isinstance(subscriber, str) and subscriber.partition(":")[0] not in _SCHEMES:
            yield Flaw(("subscriber",), "the subscriber has an unknown scheme", f"Choose from: {', '.join(_SCHEMES)}.")

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name == "subscriber" and not copy.properties[name].startswith("trust+"):
            new = wanted[name]
            if isinstance(new, Unknown) or new.startswith("trust+"):
                return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        options = {key: value for key, value in (live.get("options") or {}).items() if key != _TRUST}
        return None if _as_trigger(live) else await super().describe(project, {**live, "options": options})


class MistralTrigger(_Subscribed):
    """Runs a workflow for each message of a queue. The workflow has the message as env().notification."""

    name = "OS::Zaqar::MistralTrigger"
    properties = {
        **_COMMON,
        "workflow_id": changeable(Shape.STRING, "The workflow's name or id.", required=True, refers=mistral.WORKFLOW),
        "params": changeable(Shape.MAP, "The execution's parameters, such as env.", default={}),
        "input": changeable(Shape.MAP, "What the workflow is given.", default={}),
    }
    unique = ("queue_name",)

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        params = wanted["params"]
        if isinstance(params, dict) and not isinstance(params.get("env", {}), dict | Unknown):
            raise StepFailed("the env in params must be a map, to which the message is added")
        if copy and _MISTRAL in copy.properties:
            return {**wanted, _MISTRAL: copy.properties[_MISTRAL]}
        if not (address := await cloud.endpoint(mistral.SERVICE)):
            raise NoService(mistral.SERVICE)
        return {**wanted, _MISTRAL: f"trust+{address.rstrip('/').removesuffix('/v2')}/v2/executions"}

    def fields(self, properties: Properties, physical_name: str) -> Document:
        options = {"post_data": json.dumps(_posted(properties))}
        return {"subscriber": properties[_MISTRAL], "ttl": properties["ttl"], "options": options}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        asked, found = _posted(context.copy.properties), {}
        with suppress(KeyError, TypeError, ValueError):
            found = dict(json.loads(live["options"]["post_data"]))
        return super().drift(context, live) | {key: found.get(key) for key in _POSTED if found.get(key) != asked[key]}

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        properties = _as_trigger(live)
        return await super().describe(project, live | properties) if properties else None


def _as_trigger(live: Document) -> Document | None:
    """The inverse of `_posted`. None for a subscription that a trigger could not have made."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        posted = json.loads(live["options"]["post_data"])
        params = dict(posted["params"])
        if env := {key: value for key, value in params.pop("env").items() if key != "notification"}:
            params["env"] = env
        properties = {**posted, "params": params}
        if live["subscriber"].endswith("/v2/executions") and _posted(properties) == posted:
            return properties
    return None


def _posted(properties: Properties) -> Document:
    """What Zaqar sends to Mistral, with each message in place of its marker."""
    params = properties["params"]
    env = {**params.get("env", {}), "notification": "$zaqar_message$"}
    return {key: properties[key] for key in _POSTED} | {"params": {**params, "env": env}}

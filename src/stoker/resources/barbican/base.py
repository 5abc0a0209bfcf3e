"""What Barbican's types share. An object never changes, and its id is its URL."""

import re
from collections.abc import Iterable
from typing import Any

from stoker.cloud import Cloud, Collection, Document, NotFound, Params, Request
from stoker.model.records import Copy
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Property, Shape
from stoker.resources.states import States
from stoker.template.constraints import Format


def _collection(noun: str) -> Collection:
    return Collection("key-manager", f"/{noun}s", "", f"{noun}s", id=f"{noun}_ref", addressed=True)


SECRETS, CONTAINERS, ORDERS = map(_collection, ("secret", "container", "order"))

PLAIN_TEXT = "text/plain"
NAME = Property(Shape.STRING, "Its name. One is made up if this is left out.")
ALGORITHM = Property(Shape.STRING, "The key's algorithm, such as aes.")
MODE = Property(Shape.STRING, "The algorithm's mode, such as cbc.")
# Barbican refuses a time that has passed. A check here would refuse an unchanged template once the time had come.
EXPIRATION = Property(Shape.STRING, "When it expires, in ISO 8601.", constraints=(Format("iso_8601"),))
STATUS = Attribute("Its status.")

_LARGEST_PAGE = 100
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)


class BarbicanType(RestType):
    terse = True
    states = States(moving=("PENDING",), failed=("ERROR",), reason="error_reason")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return {name: value for name, value in wanted.items() if value}

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        # Barbican strips a name, and words a time in its own way.
        if field == "name":
            return bool(asked.strip() == (live or "").strip())
        return bool(live) if field == "expiration" else super().holds(field, asked, live)

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        # Objects of the same name may differ only in their payloads, which no list shows. So they are created one at a
        # time.
        return [f"barbican {properties['name'].strip()}"] if "name" in properties and not physical_id else ()

    async def listed(self, context: Context, params: Params) -> list[Document]:
        # Barbican decodes the filter twice, and then reads it as a pattern.
        narrowing = params if _PLAIN_NAME.fullmatch(str(params.get("name", ""))) else {}
        return await super().listed(context, {**narrowing, "limit": _LARGEST_PAGE})


async def payload_of(cloud: Cloud, ref: str) -> str | None:
    secret = await cloud.read(SECRETS, ref)
    if secret is None:
        raise NotFound(f"the secret {ref} no longer exists", 404)
    if not (kind := secret.get("content_types", {}).get("default")):
        return None
    reply = await cloud.send(Request(SECRETS.service, "GET", SECRETS.url(ref, "payload"), headers={"Accept": kind}))
    if kind != PLAIN_TEXT and "\N{REPLACEMENT CHARACTER}" in reply.body:
        raise StepFailed(f"the payload of the secret {ref} is not text, so a template cannot hold it")
    return str(reply.body)


def members(container: Document | None) -> dict[str, str]:
    """Its secrets, by their names in it."""
    return {member["name"]: member["secret_ref"] for member in (container or {}).get("secret_refs", ())}

"""OS::Barbican::Secret."""

import base64
from collections.abc import Iterable
from typing import Any

from stoker.cloud import Document
from stoker.model.changes import Disruption
from stoker.model.values import is_known
from stoker.resources.barbican import base
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import SHOW, between, is_set, one_of
from stoker.resources.schema import Attribute, Flaw, Property, Shape

_BINARY = "application/octet-stream"
_KINDS = one_of("symmetric", "public", "private", "certificate", "passphrase", "opaque")


class Secret(base.BarbicanType):
    """A secret that Barbican keeps."""

    name = "OS::Barbican::Secret"
    collection = base.SECRETS
    loss = Disruption.DATA_LOSS
    properties = {
        "name": base.NAME,
        "payload": Property(Shape.STRING, "The secret itself.", secret=True),
        "payload_content_type": Property(
            Shape.STRING, "The payload's type. Plain text if left out.", constraints=one_of(base.PLAIN_TEXT, _BINARY)
        ),
        "payload_content_encoding": Property(
            Shape.STRING, "How a binary one is written.", constraints=one_of("base64")
        ),
        "secret_type": Property(Shape.STRING, "What kind of secret it is.", default="opaque", constraints=_KINDS),
        "algorithm": base.ALGORITHM,
        "bit_length": Property(Shape.INTEGER, "The key's length.", constraints=between(0)),
        "mode": base.MODE,
        "expiration": base.EXPIRATION,
    }
    attributes = {
        "status": base.STATUS,
        "decrypted_payload": Attribute("The secret itself, as text.", secret=True, on_demand=True),
        "show": SHOW,
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        payload, kind = properties.get("payload"), properties.get("payload_content_type")
        if is_set(properties, "payload_content_type") and not payload:
            yield Flaw(("payload_content_type",), "'payload_content_type' needs a 'payload'")
        if kind == _BINARY and not properties.get("payload_content_encoding"):
            yield Flaw(("payload_content_type",), f"a payload of type {_BINARY} needs a 'payload_content_encoding'")
        elif kind == _BINARY and isinstance(payload, str) and not _is_base64(payload):
            yield Flaw(("payload",), "the payload is not base64")
        if is_set(properties, "payload_content_encoding") and is_known(kind) and kind != _BINARY:
            yield Flaw(("payload_content_encoding",), f"only a payload of type {_BINARY} has an encoding")

    def fields(self, properties: Properties, physical_name: str) -> Document:
        plain = {"payload_content_type": base.PLAIN_TEXT} if "payload" in properties else {}
        return {**plain, **super().fields(properties, physical_name)}

    async def fetch(self, context: Context, attribute: str) -> Any:
        return await base.payload_of(context.cloud, context.id)


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode(text)
    except ValueError:
        return False
    return True

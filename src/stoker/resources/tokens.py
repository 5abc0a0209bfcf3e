"""How an object carries the token by which it is found after a crash."""

import re
from enum import Enum, auto
from typing import Any

from stoker.cloud import Document

_IN_DESCRIPTION = re.compile(r" ?\[stoker:([^\s\[\]]+)\]\Z")
_AS_TAG = re.compile(r"stoker-[a-z2-7]{24}")


class Carrier(Enum):
    DESCRIPTION = auto()
    """After the user's own, if there is room."""
    SHORT_DESCRIPTION = auto()
    """Likewise, where a description holds less."""
    TAG = auto()
    NAME = auto()
    """Only a generated name has it. Otherwise the ids that match are recorded beforehand."""

    def stamp(self, fields: Document, key: str) -> Document:
        """The fields that a create sends so as to carry the token, if any do."""
        if self is Carrier.TAG:
            return {"tags": [*fields.get("tags", ()), tag_of(key)]}
        own = fields.get("description")
        described = f"{own} {token_of(key)}" if own else token_of(key)
        fits = len(described) <= {Carrier.DESCRIPTION: 255, Carrier.SHORT_DESCRIPTION: 160}.get(self, 0)
        return {"description": described} if fits else {}


def token_of(key: str) -> str:
    return f"[stoker:{key}]"


def tag_of(key: str) -> str:
    return f"stoker-{key}"


def is_token_tag(tag: object) -> bool:
    return isinstance(tag, str) and bool(_AS_TAG.fullmatch(tag))


def has_token(document: Document) -> bool:
    """Whether the description says that a resource of some stack made this object."""
    return bool(key_in(document))


def key_in(document: Document) -> str:
    """The key of the copy whose token is in the description, if one is."""
    found = _IN_DESCRIPTION.search(str(document.get("description")))
    return found[1] if found else ""


def without_tokens(value: Any, field: str = "") -> Any:
    """What the cloud shows, with descriptions and tags as their user wrote them."""
    if isinstance(value, list):
        return [without_tokens(item) for item in value if not (field == "tags" and is_token_tag(item))]
    if isinstance(value, dict):
        return {key: without_tokens(item, key) for key, item in value.items()}
    return _IN_DESCRIPTION.sub("", value) if field == "description" and isinstance(value, str) else value

"""Finds the objects that a service deletes along with their parent."""

from collections.abc import Mapping
from http import HTTPStatus

from stoker.cloud import CloudError, Collection, Document
from stoker.resources.base import Context
from stoker.resources.roles import Part
from stoker.resources.tokens import key_in


def part_of(noun: str, live: Document, *, within: str = "") -> Part:
    return Part(noun, str(live["id"]), within, key_in(live))


def shown_parts(live: Document, nouns: Mapping[str, str]) -> list[Part]:
    """The parts that the parent names in these fields. A field has one or a list, each as an id or as an object."""
    parts = []
    for field, noun in nouns.items():
        found = live.get(field) or []
        for each in found if isinstance(found, list) else [found]:
            parts.append(part_of(noun, each) if isinstance(each, dict) else Part(noun, str(each)))
    return parts


async def list_parts(context: Context, of: Collection, field: str = "") -> list[Document]:
    """The objects whose field has the copy's id, or with no field all. Empty if this user may not list them."""
    try:
        if field:
            return await context.cloud.having(of, field, context.id)
        return await context.cloud.list(of.service, of.listing, of.plural, version=of.version)
    except CloudError as error:
        if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            return []
        raise


def is_going(context: Context, physical_id: str | None) -> bool:
    """Whether the tree deletes this object, now or at the end of a rolling update."""
    peer = context.peer(physical_id or "")
    return bool(peer and not (context.is_kept(str(peer.id)) and (peer.current or peer.policy == "Retain")))

"""Tells from a resource's definition which wait condition handles its guest reports to."""

from collections.abc import Iterator

from stoker.model.guest_urls import ACCESS_KEY
from stoker.model.ids import UUID_PATTERN
from stoker.model.values import Value, parts
from stoker.resources.base import Peers
from stoker.resources.swift import temp_urls


def handles_in(value: Value, peers: Peers) -> list[str]:
    """The ids of the handles whose token or URL occurs in the value, or in a config that it names."""
    return list(dict.fromkeys(_handles(value, peers, set())))


def handles_named_in(text: str) -> list[str]:
    return [*ACCESS_KEY.findall(text), *temp_urls.objects_in(text)]


def _handles(value: Value, peers: Peers, seen: set[str]) -> Iterator[str]:
    for text in parts(value):
        if isinstance(text, str) and text not in seen:
            yield from handles_named_in(text)
            if UUID_PATTERN.fullmatch(text) and (peer := peers(text)) and peer[0].startswith("OS::Heat::"):
                seen.add(text)
                yield from _handles(dict(peer[1]), peers, seen)

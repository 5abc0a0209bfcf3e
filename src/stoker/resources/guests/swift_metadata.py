"""The Swift objects that a server's agent polls, each a copy of the server's metadata with its deployments."""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from msgspec import Struct, field, to_builtins

from stoker.cloud import Cloud, Conflict, NotFound
from stoker.model.records import Copy
from stoker.resources.base import Context, StepFailed
from stoker.resources.guest_protocol import Polled
from stoker.resources.swift import calls, emptying, temp_urls

_PLACES, _METADATA = "places", "published"
_OWNER = "x-object-meta-stoker-token"
_MADE_FOR_AGENTS = "x-container-meta-stoker-agents"

_ReadCommitted: TypeAlias = Callable[[], Polled | None]


class _Turns(Struct):
    """The steps of one operation take turns to write one server's objects."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    last: dict[tuple[bool, bool], tuple[int, bool]] = {}
    """By the options of `publish`: the number of the last turn that completed, and its result."""


_TURNS: WeakKeyDictionary[Cloud, defaultdict[str, _Turns]] = WeakKeyDictionary()


class Place(Struct, frozen=True):
    asked: Mapping[str, str]
    """The `deployment_swift_data` for which it was chosen."""
    container: str
    name: str
    url: str
    token: str
    """Marks the object as this server's, since a replacement server may be given the same object."""

    def is_anothers(self, live: Mapping[str, str] | None) -> bool:
        return live is not None and live.get(_OWNER, self.token) != self.token


def places_of(copy: Copy) -> list[Place]:
    """Every object that the server has polled, the current one last.

    The earlier ones are kept up to date too, because an agent learns of a new object from the one that it polls.
    """
    return [Place(**noted) for noted in copy.data.get(_PLACES, ())]


async def choose(context: Context, asked: Mapping[str, str]) -> None:
    """Makes the place that is asked for the one to poll."""
    places, token = places_of(context.copy), context.copy.key[:12]
    if not (chosen := next((place for place in places if place.asked == asked), None)):
        container, name = asked.get("container", f"stoker-metadata-{token}"), asked.get("object", f"metadata-{token}")
        chosen = Place(asked, container, name, await temp_urls.signed(context, "GET", container, name), token)
    if chosen not in places[-1:]:
        await _note(context, [*(place for place in places if place != chosen), chosen])


async def take_over(context: Context, asked: Mapping[str, str], notes: Mapping[str, Any]) -> None:
    """Adopts the objects that Heat or another stack wrote, so that the agent needs no new settings."""
    exported = notes[_PLACES] if isinstance(notes.get(_PLACES), list) else []
    urls = [*(it.get("url") for it in exported if isinstance(it, dict)), notes.get("metadata_put_url")]
    named = [(asked["container"], asked["object"])] if len(asked) > 1 else []
    places = []
    for container, name in list(filter(None, map(temp_urls.located, urls))) or named:
        if (live := await calls.head(context.cloud, container, name)) and await temp_urls.held_key(context.cloud):
            url = await temp_urls.signed(context, "GET", container, name)
            places.append(Place(asked, container, name, url, live.get(_OWNER, context.copy.key[:12])))
    if not places:
        raise StepFailed("the Swift object that its agent polls was not found: name it in deployment_swift_data")
    await _note(context, places)


async def note_metadata(context: Context, metadata: Mapping[str, Any]) -> None:
    """Records the metadata to publish, so that a deployment's step can write the server's objects too."""
    await context.remember(**{_METADATA: metadata})
    if context.copy.id:
        await context.guests.enlist()


async def publish_own(context: Context) -> None:
    """Publishes in the server's own step, which may take the object over from another server."""
    if context.copy.id:
        await publish(context.cloud, lambda: context.guests.polled(context.id), claim=True)
    else:
        await _write(context.cloud, places_of(context.copy), _document(context.copy, ()), make=True, claim=True)


async def publish(cloud: Cloud, read_committed: _ReadCommitted, *, make: bool = True, claim: bool = False) -> bool:
    """Writes what is committed to the objects. False if another server has taken over the current one.

    Another process may write too. So after each write this reads the store again, and writes again if it has changed.
    One write serves all the steps that were waiting for their turn when it began.
    """
    if not (first := read_committed()):
        return True
    cloud = cloud.at(first.server.site)  # A deployment may be in another region than its server.
    turns = _turns(cloud, first.server)
    arrival = turns.begun
    async with turns.lock:
        number, is_read = turns.last.get((make, claim), (0, True))
        if number > arrival:
            return is_read
        await asyncio.sleep(0)  # The steps that were committed together with this one join this write.
        turns.begun, written, is_read = turns.begun + 1, "", True
        while (now := read_committed()) and (document := _document(now.server, now.jobs())) != written:
            is_read, written = await _write(cloud, places_of(now.server), document, make=make, claim=claim), document
        turns.last[make, claim] = turns.begun, is_read
    if not now:
        await remove(cloud, first.server)
    return is_read


async def is_lost(cloud: Cloud, server: Copy) -> bool:
    return any([not await calls.head(cloud, place.container, place.name) for place in places_of(server)[-1:]])


async def remove(cloud: Cloud, server: Copy) -> None:
    """Deletes the server's objects. An empty container is deleted too, unless the user made it."""
    for place in places_of(server):
        async with _turns(cloud, server).lock:
            if not place.is_anothers(await calls.head(cloud, place.container, place.name)):
                await calls.delete(cloud, place.container, place.name)
        live = await calls.head(cloud, place.container)
        if live and (_MADE_FOR_AGENTS in live or "container" not in place.asked):
            await emptying.delete_if_empty(cloud, place.container)


async def _note(context: Context, places: Sequence[Place]) -> None:
    await context.remember(**{_PLACES: [to_builtins(place) for place in places]})


def _turns(cloud: Cloud, server: Copy) -> _Turns:
    return _TURNS.setdefault(cloud, defaultdict(_Turns))[server.key]


def _document(server: Copy, jobs: Sequence[Mapping[str, Any]]) -> str:
    return json.dumps({**server.data[_METADATA], "deployments": jobs}, sort_keys=True)


async def _write(cloud: Cloud, places: Sequence[Place], document: str, *, make: bool, claim: bool) -> bool:
    """The current place comes first, so that it is there when an older one points to it."""
    digest, is_read = hashlib.md5(document.encode(), usedforsecurity=False).hexdigest(), True
    for place in reversed(places):
        is_current, live = place is places[-1], await calls.head(cloud, place.container, place.name)
        if place.is_anothers(live) and not (claim and is_current):
            is_read &= not is_current
        elif (live and (calls.etag(live), live.get(_OWNER)) != (digest, place.token)) or (
            not live and make and is_current
        ):
            await _put(cloud, place, document)
    return is_read


async def _put(cloud: Cloud, place: Place, document: str) -> None:
    headers = {"content-type": "application/json", _OWNER: place.token}
    with suppress(NotFound):
        await calls.send(cloud, "PUT", place.container, place.name, headers=headers, body=document)
        return
    await calls.send(cloud, "PUT", place.container, headers={_MADE_FOR_AGENTS: "yes"})
    try:
        await calls.send(cloud, "PUT", place.container, place.name, headers=headers, body=document)
    # Another server's delete has just removed the container too. The engine retries a conflict.
    except NotFound as error:
        raise Conflict(str(error)) from error

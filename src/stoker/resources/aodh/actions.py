"""What an alarm does on entering a state. Templates give URLs and queues apart; Aodh has one list of URLs."""

from collections.abc import Iterator
from urllib.parse import urlencode

from stoker.cloud import Document
from stoker.model.values import is_known
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable
from stoker.resources.schema import Flaw, Property, Shape
from stoker.template.constraints import Format

_STATES = {"alarm": "it goes off", "ok": "all is well again", "insufficient_data": "data runs short"}
_QUEUE = Property(Shape.STRING, constraints=(Format("zaqar.queue"),))
_TO_QUEUE = "trust+zaqar://?"
_NOWHERE = (None, "", "trust+")
"""What a template makes of a policy's URL where Stoker has no public address."""

PROPERTIES = {
    **{f"{state}_actions": changeable(Shape.LIST, f"URLs to call when {event}.") for state, event in _STATES.items()},
    **{
        f"{state}_queues": changeable(Shape.LIST, f"Zaqar queues to post to when {event}.", default=[], item=_QUEUE)
        for state, event in _STATES.items()
    },
}


def not_urls(properties: Properties) -> Iterator[Flaw]:
    """Heat lets the name of a scaling policy stand for its URL."""
    for name in (f"{state}_actions" for state in _STATES):
        given = properties.get(name)
        for index, action in enumerate(given if isinstance(given, list) else ()):
            if is_known(action) and action not in _NOWHERE and not (isinstance(action, str) and ":" in action):
                hint = "For a scaling policy, write {get_attr: [NAME, alarm_url]}."
                yield Flaw((name, index), "an action that is not a URL is not supported", hint)


def joined(properties: Properties) -> Document:
    """The template's URLs and queues, as Aodh's lists of URLs."""
    return {f"{state}_actions": _urls(properties, state) + _queue_urls(properties, state) for state in _STATES}


def parted(properties: Properties, live: Document) -> Document:
    """Aodh's lists as the properties of a template, each just as it was given if it has not drifted."""
    found = {}
    for state in _STATES:
        shown = {_spelling(url): url for url in live.get(f"{state}_actions") or ()}
        called = set(map(_spelling, _urls(properties, state)))
        posted = {key for key in shown.keys() - called if key.startswith(_spelling(_TO_QUEUE))}
        for name, asked, has in (
            (f"{state}_actions", called, shown.keys() - posted),
            (f"{state}_queues", set(map(_spelling, _queue_urls(properties, state))) - called, posted),
        ):
            found[name] = properties.get(name) if asked == has else [shown[key] for key in sorted(has)]
    return found


def _urls(properties: Properties, state: str) -> list[str]:
    return [url for url in properties.get(f"{state}_actions", ()) if url not in _NOWHERE]


def _queue_urls(properties: Properties, state: str) -> list[str]:
    return [_TO_QUEUE + urlencode({"queue_name": queue}) for queue in properties.get(f"{state}_queues", ())]


def _spelling(url: str) -> str:
    """Aodh takes a URL apart and puts it together again, which drops the slashes before an empty host."""
    return url.replace("://", ":", 1).rstrip("?")

"""Reads an environment's `event_sinks`: the Zaqar queues that get a stack's events."""

import re
from collections.abc import Iterator

from msgspec import Struct

from stoker.model.errors import Problem
from stoker.template.position import Position, Report

_TYPE = "zaqar-queue"
_QUEUE_NAME = re.compile(r"(?!\.\.?\Z)[A-Za-z0-9_.-]{1,64}")
_SHORTEST_TTL = 60


class EventSink(Struct, frozen=True, omit_defaults=True):
    type: str
    target: str
    ttl: int | None = None


def read_sinks(section: Position, report: Report, unsupported: list[Problem]) -> Iterator[EventSink]:
    """A plug-in may give Heat other types, so those are valid."""
    for position in map(section.at, range(len(section.data))):
        if not report.is_map(position, "an event sink"):
            continue
        kind, target, ttl = map(position.data.get, ("type", "target", "ttl"))
        if not isinstance(kind, str):
            report.error(position, "an event sink needs a type", f"Add 'type: {_TYPE}'.")
        elif kind != _TYPE:
            message = f"the type '{kind}' in event_sinks is not supported"
            unsupported.append(Problem(message, position.at("type").location, f"Use {_TYPE}."))
        elif not (isinstance(target, str) and _QUEUE_NAME.fullmatch(target)):
            hint = "That has up to 64 letters, digits, underscores, dots and dashes."
            report.error(position.at("target"), "an event sink's target must be a queue's name", hint)
        elif ttl is not None and not (isinstance(ttl, int) and ttl >= _SHORTEST_TTL):
            report.error(position.at("ttl"), f"an event sink's ttl must be whole seconds, at least {_SHORTEST_TTL}")
        else:
            report.check_keys(position, EventSink.__struct_fields__, "an event sink")
            yield EventSink(kind, target, ttl)

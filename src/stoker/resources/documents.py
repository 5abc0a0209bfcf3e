"""Comparing the documents that services show."""

import json
from collections.abc import Set
from itertools import chain, count
from typing import Any


def contains(live: Any, asked: Any) -> bool:
    """Whether a service has kept what was asked for. It may add keys, reorder a list, and turn a scalar into text."""
    if isinstance(asked, dict):
        return isinstance(live or {}, dict) and all(contains((live or {}).get(key), it) for key, it in asked.items())
    if isinstance(asked, list):
        items = live or []
        if not isinstance(items, list) or len(items) != len(asked):
            return False
        if any(isinstance(item, dict | list) for item in asked):
            return items == asked or all(any(contains(each, item) for each in items) for item in asked)
        return sorted(map(_as_text, items)) == sorted(map(_as_text, asked))
    return bool(asked == live) or _as_text(asked) == _as_text(live)


def in_recorded_order(live: Any, recorded: Any, ordered: Set[str]) -> Any:
    """`live` with its lists as they were recorded, but for those of the fields whose order has a meaning."""
    if isinstance(live, dict) and isinstance(recorded, dict):
        return {
            field: value if field in ordered else in_recorded_order(value, recorded.get(field), ordered)
            for field, value in live.items()
        }
    return _in_old_places(live, recorded) if isinstance(live, list) and isinstance(recorded, list) else live


def _as_text(value: Any) -> str:
    text = "" if value is None else str(value)
    return text.lower() if text in ("True", "False") else text


def _in_old_places(live: list[Any], recorded: list[Any]) -> list[Any]:
    """Templates read items by position, so each keeps its place. A new item takes the place of one that has gone."""
    old, new = ([json.dumps(item, sort_keys=True) for item in each] for each in (recorded, live))
    places = {key: place for place, key in enumerate(old)}
    present = set(new)
    vacant = chain((place for place, key in enumerate(old) if key not in present), count(len(old)))
    order = [places[key] if key in places else next(vacant) for key in new]
    return [item for _, item in sorted(zip(order, live, strict=True), key=lambda placed: placed[0])]

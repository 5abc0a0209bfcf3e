"""The text that stands for a hidden parameter whose value an import could not recover.

It passes through functions as the value would, so a record shows where the value belongs. It never reaches the cloud.
"""

import re
from collections.abc import Mapping

from stoker.model.values import Value, parts

PLACEHOLDER = re.compile(r"~(?:unknown|sought)~((?:[0-9a-f]{2})+)~")
"""Neither JSON nor a URL escapes any of it."""


def placeholder(name: str) -> str:
    return f"~unknown~{name.encode().hex()}~"


def trial_placeholder(name: str) -> str:
    """For an import that is only tried, to see where the value goes. Unlike the other, any function takes it."""
    return f"~sought~{name.encode().hex()}~"


def name_of(found: re.Match[str]) -> str:
    return bytes.fromhex(found[1]).decode(errors="replace")


def unknown_names(value: Value, *, in_trials: bool = True) -> set[str]:
    """The parameters whose placeholders are anywhere in the value."""
    texts = (text for part in parts(value) for text in (part if isinstance(part, dict) else [part]))
    found = (it for text in texts if isinstance(text, str) for it in PLACEHOLDER.finditer(text))
    return {name_of(it) for it in found if in_trials or it[0].startswith("~unknown")}


def filled_in(value: Value, values: Mapping[str, str]) -> Value:
    """With these parameters' values in place of their placeholders."""
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda found: values.get(name_of(found), found[0]), value)
    if isinstance(value, dict):
        return {filled_in(key, values): filled_in(item, values) for key, item in value.items()}
    return [filled_in(item, values) for item in value] if isinstance(value, list) else value

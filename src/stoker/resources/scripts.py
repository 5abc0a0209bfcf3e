"""Finds the scripts for guests in a resource's properties, and reads as much shell syntax as a check needs."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.model.values import Value
from stoker.resources.base import ResourceType
from stoker.resources.heat.config import Config

_USER_DATA = ("user_data", "UserData")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<(?!<)[-~]?\s*[\\'\"]?([^\s'\";|&<>]+)")
_SHELL = re.compile(r"#!\S*(/|env +)(ba|da|k|z|a)?sh\b")
_CLOSED_QUOTES = re.compile(r"""(?:[^'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")*+""", re.DOTALL)
_OWN_FILE = re.compile(r"\$\{?(0|BASH_SOURCE)")


def scripts_in(kind: ResourceType, properties: Mapping[str, Any]) -> Iterator[tuple[tuple[str | int, ...], Value]]:
    """Each with the keys that lead to it."""
    if not isinstance(kind, Config):
        yield from (((name,), properties[name]) for name in _USER_DATA if name in properties and not kind.free_form)
        return
    if "config" in properties and not isinstance(properties["config"], dict):
        yield ("config",), properties["config"]
    for name in ("configs", "parts"):
        for index, part in enumerate(properties[name] if isinstance(properties.get(name), list) else ()):
            if isinstance(part, dict) and "config" in part:
                yield (name, index, "config"), part["config"]


def is_run_as_commands(line: str, script: str) -> bool:
    """Whether a shell would come to this line outside any quotes or here-document, where nothing can decode it."""
    before, found, _ = script.partition(f"\n{line}")
    if not found or not _SHELL.match(script) or _OWN_FILE.search(script) or before.endswith(("\\", "(")):
        return False
    end, commands = None, []
    for text in map(str.strip, before.splitlines()):
        if end is not None:
            end = None if text == end else end
        elif not text.startswith("#"):
            commands.append(text)
            end = opened[1] if (opened := _HERE_DOCUMENT.search(text)) else None
    return end is None and bool(_CLOSED_QUOTES.fullmatch("\n".join(commands)))

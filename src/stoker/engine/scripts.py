"""Refuses a guest's script that comes from a file which is not UTF-8, and so would arrive in base64."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from stoker.engine.ledger import kind_of
from stoker.engine.tree import Node, Tree
from stoker.engine.written import Keys, Written, written_properties
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.values import Value
from stoker.resources.base import ResourceType
from stoker.resources.heat.config import Config
from stoker.resources.holder import HolderType
from stoker.template import versions
from stoker.template.coercion import TYPES

_USER_DATA = ("user_data", "UserData")
_JOINING = ("list_join", "list_concat", "Fn::Join", "Fn::Replace", "Fn::Base64")
_DECODING = re.compile(r"base64|\bb64|decode", re.IGNORECASE)
_LINE = 77
"""Of base64, with its end. One is enough to know a file by."""
_MOST_PIECES = 10_000


class Scripts:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def problems(self, node: Node) -> list[Problem]:
        """A stack that runs such a script already is only warned, so that it can still be healed and changed."""
        options, binary = self._tree.options, node.stack.bundle.binary_files
        if not binary or not (node.kind and node.wanted) or isinstance(node.kind, HolderType):
            return []
        if options.healing or options.rolling_back or options.resizing or options.adopting is not None:
            return []
        return [
            self._problem(node, keys, file)
            for keys, script in _scripts(node.kind, node.wanted.properties)
            for file in _encoded_files(node, keys, script)
            if not self._is_in_use(script, node.stack.bundle.content(file))
        ]

    def _is_in_use(self, script: Value, content: str) -> bool:
        return any(it == script or content[:_LINE] in it for it in self._recorded)

    @lazy
    def _recorded(self) -> set[str]:
        copies = self._tree.ledger.copies.values()
        return {it for copy in copies for _, it in _scripts(kind_of(copy), copy.properties) if isinstance(it, str)}

    def _problem(self, node: Node, keys: Keys, file: str) -> Problem:
        message = f"{node.label}: {keys[0]} comes from {file}, which is not UTF-8, so a guest would get it in base64"
        return Problem(message, node.definition.position.at("properties", *keys).location, "Save the file as UTF-8.")


def _scripts(kind: ResourceType, properties: Mapping[str, Any]) -> Iterator[tuple[Keys, Value]]:
    if not isinstance(kind, Config):
        yield from (((name,), properties[name]) for name in _USER_DATA if name in properties and not kind.free_form)
        return
    if "config" in properties and not isinstance(properties["config"], dict):
        yield ("config",), properties["config"]
    for name in ("configs", "parts"):
        for index, part in enumerate(properties[name] if isinstance(properties.get(name), list) else ()):
            if isinstance(part, dict) and "config" in part:
                yield (name, index, "config"), part["config"]


def _encoded_files(node: Node, keys: Keys, script: Value) -> Iterator[str]:
    """A script may well carry a binary file in base64, if it decodes it. It cannot be one."""
    written, above = written_properties(node)
    pieces = list(islice(_pieces(written, (*above, *keys)), _MOST_PIECES))
    texts = [script] if isinstance(script, str) else pieces
    for file in node.stack.bundle.binary_files:
        line = node.stack.bundle.content(file)[:_LINE]
        is_the_script = any(it.startswith(line) for it in (*pieces[:1], *texts[:1]))
        if is_the_script or (any(line in it for it in texts) and not any(map(_DECODING.search, texts))):
            yield file


def _pieces(written: Written, keys: Keys = ()) -> Iterator[str]:
    """The texts that a value is put together from, which are known even if the value is not. Its start comes first."""
    for it in written.sources(keys, TYPES):
        call = it.call()
        if call is None:
            yield from [it.data] if isinstance(it.data, str) else ()
            for _, part in it.entries():
                yield from _pieces(part)
        elif call[1] is versions.GET_FILE:
            assert it.stack
            for name in islice(_pieces(call[2]), 1):
                file = it.stack.bundle.find(name, it.position.file)
                yield it.stack.bundle.content(file) if file else ""
        elif call[0].startswith("str_replace"):
            yield from _pieces(call[2], ("template",))
            yield from _pieces(call[2], ("params",))
        elif call[0].startswith(_JOINING):
            yield from _pieces(call[2])
        else:
            yield ""

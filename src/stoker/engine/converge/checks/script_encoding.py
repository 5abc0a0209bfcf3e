"""Refuses a guest's script that comes from a file which is not UTF-8, and so could not be run."""

import re
from collections.abc import Iterator
from itertools import islice

from stoker.engine.converge.checks.value_sources import sources, written_properties
from stoker.engine.converge.tree import DecidedNode, Node, Stack, Tree
from stoker.model.errors import Problem
from stoker.model.lazy import lazy
from stoker.model.values import Value
from stoker.resources.registry import kind_of
from stoker.resources.scripts import is_run_as_commands, scripts_in
from stoker.template import versions
from stoker.template.coercion import TYPES
from stoker.template.files import seems_encoded
from stoker.template.written import Keys, Written

_JOINING = ("list_join", "list_concat", "Fn::Join", "Fn::Replace", "Fn::Base64")
_DECODING = re.compile(r"base64|\bb64|decode", re.IGNORECASE)
_LINE = 77
"""The length of a line of base64, with its newline. One line is enough to recognise a file."""
_MOST_PIECES = 10_000


class ScriptEncoding:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def problems(self, node: DecidedNode) -> list[Problem]:
        """For a leaf. A script that the stack runs already is accepted, so that it can still be healed and changed."""
        options, bundle = self._tree.options, node.stack.bundle
        if not (bundle.binary_files or bundle.unmarked_utf16_files):
            return []
        if options.input_is_in_use or options.is_maintenance:
            return []
        return [
            self._problem(node, keys, file)
            for keys, script in scripts_in(node.kind, node.wanted.properties)
            for file in _encoded_files(node, keys, script)
            if not self._is_in_use(script, node.stack.bundle.content(file))
        ]

    def _is_in_use(self, script: Value, content: str) -> bool:
        return any(it == script or content[:_LINE] in it for it in self._recorded)

    @lazy
    def _recorded(self) -> set[str]:
        self._tree.ledger.read_all()
        copies = self._tree.ledger.copies.values()
        return {it for copy in copies for _, it in scripts_in(kind_of(copy), copy.properties) if isinstance(it, str)}

    def _problem(self, node: Node, keys: Keys, file: str) -> Problem:
        form = "base64" if file in node.stack.bundle.binary_files else "UTF-16"
        message = f"{node.label}: {keys[0]} comes from {file}, which is not UTF-8, so a guest would get it in {form}"
        return Problem(message, node.location("properties", *keys), "Save the file as UTF-8.")


def _encoded_files(node: Node, keys: Keys, script: Value) -> Iterator[str]:
    """The files that break the script. It may embed a binary file that it decodes, but it cannot be one."""
    written, above = written_properties(node)
    keys = (*above, *keys)
    pieces = list(islice(_pieces(written, keys), _MOST_PIECES))
    texts = [script] if isinstance(script, str) else pieces
    bundle = node.stack.bundle
    for file in bundle.binary_files | bundle.unmarked_utf16_files:
        content = bundle.content(file)
        line = content[:_LINE]
        if any(it.startswith(line) for it in (*pieces[:1], *texts[:1])):
            yield file
        elif any(line in it for it in texts):
            may_be_decoded = file in bundle.binary_files and any(map(_DECODING.search, texts))
            if not may_be_decoded or (
                seems_encoded(content) and is_run_as_commands(line, _joined(written, keys, script))
            ):
                yield file


def _joined(written: Written[Stack], keys: Keys, script: Value) -> str:
    """The script's text. If it is a `list_join` with unknown items, those get a placeholder."""
    if isinstance(script, str):
        return script
    for it in sources(written, keys, TYPES):
        if (call := it.call()) and call[0] in ("list_join", "Fn::Join") and isinstance(call[2].at(0).data, str):
            items = (item for _, items in islice(call[2].entries(), 1, None) for _, item in items.entries())
            return str(call[2].at(0).data.join(next(_pieces(item), "") or "x" for item in items))
    return ""


def _pieces(written: Written[Stack], keys: Keys = ()) -> Iterator[str]:
    """The literal texts that a value is built from, in order. They are known even if the value is not."""
    for it in sources(written, keys, TYPES):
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

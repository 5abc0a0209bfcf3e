"""A tree as Graphviz DOT. An arrow leads from a resource to one that it depends on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.model import paths
from stoker.report.text import Line, printable


def dot_lines(name: str, graph: Mapping[str, Any]) -> Iterator[Line]:
    contents = defaultdict(list)
    for node in graph["nodes"]:
        contents[paths.parent(node["path"])].append(node)

    def members(holder: str, indent: str) -> Iterator[Line]:
        for node in contents[holder]:
            path = node["path"]
            label = _label(path.rpartition("/")[2], node["type"])
            if node["holder"] or path in contents:
                yield Line(f"{indent}subgraph {_id(f'cluster_{path}')} {{")
                yield Line(f"{indent}  label={_label(path)};")
                yield Line(f"{indent}  {_id(path)} [label={label}, shape=folder];")
                yield from members(path, indent + "  ")
                yield Line(f"{indent}}}")
            else:
                yield Line(f"{indent}{_id(path)} [label={label}];")

    yield Line(f"digraph {_id(name)} {{")
    yield Line("  rankdir=RL;")
    yield Line("  node [shape=box];")
    yield from members("", "  ")
    for edge in graph["edges"]:
        yield Line(f"  {_id(edge['from'])} -> {_id(edge['to'])};")
    yield Line("}")


def _id(text: str) -> str:
    return f'"{_escape(text)}"'


def _label(*rows: str) -> str:
    """Graphviz reads entities even in a quoted label."""
    return '"' + "\\n".join(_escape(row).replace("&", "&amp;") for row in rows) + '"'


def _escape(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')

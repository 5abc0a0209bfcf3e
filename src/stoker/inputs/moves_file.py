"""Reads a moves file: the resources that a template has renamed, or put in another nested stack."""

from pathlib import Path

from stoker.inputs.strict_file import strict_file
from stoker.model.errors import Location
from stoker.model.history import Move
from stoker.model.limits import Limits
from stoker.template.position import Position, Report

_FORM = "Write 'moves:', and under it each move as '- {from: OLD, to: NEW}'."


def read_moves(file: str | Path, limits: Limits) -> list[tuple[Move, Location]]:
    with strict_file(file, limits) as (top, report):
        return [(move, entry.location) for entry in _entries(top, report) if (move := _move(entry, report))]


def _entries(top: Position, report: Report) -> list[Position]:
    if top.data is None or not report.is_map(top, "a moves file", _FORM):
        return []
    for name in top.data.keys() - {"moves"}:
        report.error(top.at(name), f"a moves file has no section '{name}'", _FORM)
    if isinstance(entries := top.get("moves") or [], list):
        return [top.at("moves", number) for number in range(len(entries))]
    report.error(top.at("moves"), "'moves' must be a list", _FORM)
    return []


def _move(entry: Position, report: Report) -> Move | None:
    if not isinstance(entry.data, dict) or entry.data.keys() != {"from", "to"}:
        report.error(entry, "a move must have 'from' and 'to', and nothing else", _FORM)
        return None
    old, new = (_path(entry.at(key)) for key in ("from", "to"))
    if old and new:
        return Move(old, new)
    report.error(entry, "'from' and 'to' must each be a path", "Join the resources' names with single slashes.")
    return None


def _path(given: Position) -> str:
    """A name such as `0` or `on` may be written without quotes."""
    path = "" if given.data is None or isinstance(given.data, dict | list) else given.typed or str(given.data)
    return path.strip("/") if all(path.strip("/").split("/")) else ""

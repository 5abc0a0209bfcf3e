"""One property's difference, as a few lines."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile, zip_longest
from typing import Any

from stoker.model.changes import Difference
from stoker.model.values import MASK, identical, item_changes
from stoker.report.text import Line, as_json

_WIDTH = 100
_LONGEST_ITEM = 4 * _WIDTH
_MOST_LINES = 24
_CONTEXT = 2
_MOST_ROWS_MATCHED = 400
"""Matching rows is quadratic, and only the first differences are shown."""

_PLACEHOLDERS = (MASK, "(known after apply", "(shown on each member)")
_COLOURS = {"+": "green", "-": "red"}
_CUT = Line("  ... (cut short; --json has it all)")


def diff_lines(difference: Difference) -> list[Line]:
    lines = list(islice(_compare(difference.property, difference.old, difference.new), _MOST_LINES + 1))
    if len(lines) > _MOST_LINES:
        lines[-1] = _CUT
    if difference.replaces:
        lines[0] = Line(f"{lines[0].text}  (forces replacement)", "magenta")
    return lines


def _compare(name: str, old: Any, new: Any) -> Iterator[Line]:
    present = [value for value in (old, new) if value is not None]
    if identical(old, new):
        # What differs is masked, or is shown elsewhere.
        yield Line(f"{name}: changed {_brief(new)}")
    elif any(present) and all(isinstance(value, dict) for value in present):
        yield from _compare_maps(name, old or {}, new or {})
    elif all(map(_is_short, present)):
        yield Line(f"{name}: {_brief(new)}" if old is None else f"{name}: {_brief(old)} -> {_brief(new)}")
    elif all(isinstance(value, list) for value in present):
        yield from _compare_lists(name, old or [], new or [])
    else:
        yield Line(f"{name}:")
        yield from _compare_text(old, new)


def _compare_maps(name: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Line]:
    for key in old | new:
        if (key in old) != (key in new) or not identical(old[key], new[key]):
            yield from _compare(f"{name}.{key}", old.get(key), new.get(key))


def _compare_lists(name: str, old: list[Any], new: list[Any]) -> Iterator[Line]:
    """The items that only one side has. If one item was edited, or only the order has changed, it goes by place."""
    changes = item_changes(old, new)
    differing = [at for at, pair in enumerate(zip_longest(old, new)) if not identical(*pair)]
    # Wrapping would break a long map at any letter, so a new list of them is shown key by key.
    has_long_maps = not old and any(isinstance(item, dict) and not _is_short(item) for item in new)
    if (len(old) == len(new) and len(changes) in (0, 2 * len(differing))) or has_long_maps or not changes:
        for at in differing:
            yield from _compare(f"{name}[{at}]", *(it[at] if at < len(it) else None for it in (old, new)))
    else:
        yield Line(f"{name}:")
        for sign in "-+":
            rows = [_brief(item, _LONGEST_ITEM) for its_sign, item in changes if its_sign == sign]
            yield from _signed(sign, rows, shorten=sign == "-" and len(rows) < len(changes))


def _is_short(value: Any) -> bool:
    return len(as_json(value)) <= _WIDTH and not (isinstance(value, str) and "\n" in value)


def _brief(value: Any, width: int = _WIDTH) -> str:
    if value is None:
        return "(not set)"
    if isinstance(value, str) and value.startswith(_PLACEHOLDERS):
        return value
    text = as_json(value)
    return text if len(text) <= width else f"{text[:width]}..."


def _compare_text(old: Any, new: Any) -> Iterator[Line]:
    sides = _rows(old), _rows(new)
    # A last line break is worth a row only if one side lacks it.
    if all(rows[-1] == "" for rows in sides if rows):
        sides = sides[0][:-1], sides[1][:-1]
    return _compare_rows(*sides)


def _rows(value: Any) -> list[str]:
    if value is None:
        return []
    return _fold((value if isinstance(value, str) else as_json(value)).split("\n"))


def _fold(rows: Sequence[str]) -> list[str]:
    """Long rows are wrapped rather than cut, so that a difference at the far end still shows."""
    return [row[start : start + _WIDTH] for row in rows for start in range(0, len(row) or 1, _WIDTH)]


def _compare_rows(old: list[str], new: list[str]) -> Iterator[Line]:
    shared = sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))
    start = max(shared - _CONTEXT, 0)
    end = start + _MOST_ROWS_MATCHED
    matcher = difflib.SequenceMatcher(None, old[start:end], new[start:end])
    for hunk in matcher.get_grouped_opcodes(_CONTEXT):
        if start or hunk[0][1]:
            yield Line("    ...")
        for kind, old_from, old_to, new_from, new_to in hunk:
            removed, added = old[start + old_from : start + old_to], new[start + new_from : start + new_to]
            if kind == "equal":
                yield from _signed(" ", removed)
            else:
                yield from _signed("-", removed, shorten=bool(added))
                yield from _signed("+", added)
    if old[end:] != new[end:]:
        yield _CUT


def _signed(sign: str, rows: list[str], *, shorten: bool = False) -> Iterator[Line]:
    """Rows with `+` or `-` before them. `shorten` shows only the first few, to leave room for what follows."""
    shown = rows[: _MOST_LINES // 3] if shorten else rows
    for row in shown:
        yield Line(f"  {sign} {row}", _COLOURS.get(sign))
    if len(shown) < len(rows):
        yield Line(f"  {sign} ... ({len(rows) - len(shown):,} more)", _COLOURS.get(sign))

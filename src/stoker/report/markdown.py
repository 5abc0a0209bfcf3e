"""A plan as Markdown for a pull request. Users' text goes in code spans, so it is never markup or an @mention."""

import re
from collections.abc import Iterable, Iterator

from stoker.model.changes import LINK, Action
from stoker.report.review import MARK, Entry, Review
from stoker.report.text import Line, counted
from stoker.report.wording import SIGNS

_LONGEST = 60_000
"""GitHub takes a comment of at most 65,536 characters."""
_FRAME = 200
"""The characters kept free for the heading of the changes, their code fences and the last line."""
_MOST_LISTED = 20
_WIDEST = 400


def markdown(review: Review) -> str:
    text = "\n\n".join(_blocks(review))
    shown: list[str] = []
    room = _LONGEST - _FRAME - len(text)
    for entry in review.tree:
        if (room := room - len(lines := "\n".join(_diff_lines(entry))) - 1) < 0:
            break
        shown.append(lines)
    text += f"\n\n### Changes\n\n{_fenced(shown, 'diff')}" if shown else ""
    if rest := sum(entry.action is not Action.KEEP for entry in review.tree[len(shown) :]):
        text += f"\n\nThere is no room for {counted(rest, 'more change')}. `stoker plan --html` has them all."
    return text + "\n"


def _blocks(review: Review) -> Iterator[str]:
    yield f"{MARK}\n## {_title(review.title)}"
    yield f"**{review.summary}**"
    if review.last_check:
        yield review.last_check
    if review.rehearsal:
        yield "### Rehearsal"
        shown = [line[:_WIDEST] for line in review.rehearsal[: 2 * _MOST_LISTED]]
        yield _fenced([*shown, *["..."] * (len(shown) < len(review.rehearsal))], "text")
    if review.moves:
        yield "### Moves"
        yield _listed([f"{_code(old)} to {_code(new)}" for old, new in review.moves[:_MOST_LISTED]], len(review.moves))
    if review.disruptive:
        yield "### Disruption, worst first"
        yield _listed([_brief(entry) for entry in review.disruptive[:_MOST_LISTED]], len(review.disruptive))
    if review.warnings:
        yield "### Warnings"
        yield _listed([_code(it) for it in review.warnings[:_MOST_LISTED]], len(review.warnings))


def _title(title: str) -> str:
    return re.sub(r"(?<=stack )(\S+) on cloud (.*)", lambda it: f"{_code(it[1])} on cloud {_code(it[2])}", title)


def _listed(items: list[str], total: int) -> str:
    more = [f"and {total - len(items):,} more"] * (total > len(items))
    return "\n".join(f"- {item}" for item in (*items, *more))


def _brief(entry: Entry) -> str:
    because = "".join(f", because {_code(LINK.join(chain))}" for chain in entry.reasons[:1])
    return f"**{entry.disruption}**: {entry.action} {_code(entry.path)}{because}"


def _diff_lines(entry: Entry) -> Iterator[str]:
    indent, notes = "  " * entry.depth, "".join(f"  [{note}]" for note in entry.notes)
    yield f"{SIGNS[entry.action]} {entry.action:<8} {indent}{entry.path}  ({entry.type}){notes}"
    reasons = (Line(f"because: {LINK.join(chain)}") for chain in entry.reasons)
    yield from (f"{'':15}{indent}{line.text}" for line in (*reasons, *entry.diff))


def _code(text: str) -> str:
    text = text if len(text) <= _WIDEST else f"{text[:_WIDEST]}..."
    ticks = _ticks(text, least=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _fenced(lines: Iterable[str], language: str) -> str:
    text = "\n".join(lines)
    fence = _ticks(text, least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])

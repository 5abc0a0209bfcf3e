"""A plan as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from stoker.model.changes import Action, Disruption
from stoker.report.review import MARK, Entry, Review
from stoker.report.text import counted

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_OPEN = 100
"""In a plan with more entries, only the top of the tree starts unfolded."""
_MOST_DISRUPTIVE = 20


def stylesheet() -> str:
    """The console shows a plan with it too."""
    return files(__package__).joinpath("plan.css").read_text()


def page(review: Review) -> str:
    head = (
        f'<!doctype html>\n{MARK}\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(review.title)}</title><style>{stylesheet()}</style>"
    )
    return f'{head}<body class="report"><main><h1>{escape(review.title)}</h1>{fragment(review)}</main></html>\n'


def fragment(review: Review) -> str:
    return "\n".join(['<div class="plan">', *_sections(review), "</div>"])


def _sections(review: Review) -> Iterator[str]:
    yield f'<p class="summary {review.worst}">{escape(review.summary)}</p><ul class="counts">'
    for action, count in review.counts.items():
        yield f'<li class="{action}"><b>{count:,}</b> {"unchanged" if action is Action.KEEP else f"to {action}"}</li>'
    yield "</ul>"
    if review.last_check:
        yield f'<p class="rest">{escape(review.last_check)}</p>'
    if review.rehearsal:
        yield from ("<h2>Rehearsal</h2><pre>", *map(escape, review.rehearsal), "</pre>")
    if review.moves:
        yield "<h2>Moves</h2>"
        yield from (f"<p><code>{escape(old)}</code> to <code>{escape(new)}</code></p>" for old, new in review.moves)
    if review.disruptive:
        yield "<h2>Disruption, worst first</h2>"
        yield from map(_brief, review.disruptive[:_MOST_DISRUPTIVE])
        if rest := review.disruptive[_MOST_DISRUPTIVE:]:
            yield from (
                f'<details class="more"><summary>{len(rest):,} more</summary>',
                *map(_brief, rest),
                "</details>",
            )
    if review.warnings:
        yield from ("<h2>Warnings</h2>", *(f'<p class="warning">{escape(it)}</p>' for it in review.warnings))
    if review.findings:
        yield from ("<h2>Findings</h2><pre>", *map(escape, review.findings), "</pre>")
    if review.tree:
        yield from ("<h2>Changes</h2>", *_tree(review.tree))


def _brief(entry: Entry) -> str:
    return f'<div class="disruptive {entry.disruption}"><p>{_headline(entry)}</p>{_reasons(entry)}</div>'


def _tree(entries: Sequence[Entry]) -> Iterator[str]:
    above: list[Entry] = []
    for entry in entries:
        while above and above[-1].depth >= entry.depth:
            yield _end(above.pop())
        is_open = len(entries) <= _MOST_OPEN or (entry.holder and not entry.depth)
        yield f'<details class="entry"{" open" * is_open}><summary>{_headline(entry)}</summary>'
        yield _reasons(entry) + _diff(entry)
        above.append(entry)
    yield from map(_end, reversed(above))


def _end(entry: Entry) -> str:
    rest = f'<p class="rest">{counted(entry.unchanged, "resource")} unchanged</p>' if entry.unchanged else ""
    return f"{rest}</details>"


def _headline(entry: Entry) -> str:
    tone = entry.disruption if entry.disruption is not Disruption.NONE else ""
    notes = "".join(f' <span class="note {tone * (it == tone)}">{escape(it)}</span>' for it in entry.notes)
    action = f'<span class="action {entry.action}">{entry.action}</span>'
    return f'{action} <code>{escape(entry.path)}</code> <span class="type">{escape(entry.type)}</span>{notes}'


def _reasons(entry: Entry) -> str:
    chains = (" &larr; ".join(f"<span>{escape(link)}</span>" for link in chain) for chain in entry.reasons)
    return "".join(f'<p class="chain">because {chain}</p>' for chain in chains)


def _diff(entry: Entry) -> str:
    lines = "\n".join(f'<span class="{line.colour or ""}">{escape(line.text)}</span>' for line in entry.diff)
    return lines and f"<pre>{lines}</pre>"

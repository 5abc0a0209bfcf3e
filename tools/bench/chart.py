"""Draws how many times faster Stoker is than Heat and OpenTofu, as SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from tools.bench.timing import Figure

_TITLES = {"heat": "The API, against Heat without its sleep", "tofu": "The command, against OpenTofu"}
_WIDTH, _LEFT, _DECADE, _ROW = 780, 220, 170, 17
_STYLE = "text{font:12px system-ui,sans-serif;fill:#24292f}.title{font-weight:600;font-size:13px}.end{text-anchor:end}"


def chart(figures: Sequence[Figure]) -> str:
    shown = [it for suite in _TITLES for it in figures if it.suite == suite]
    parts, y = [], 24
    for suite, rows in groupby(shown, lambda figure: figure.suite):
        parts.append(f'<text class="title" x="12" y="{(y := y + 2 * _ROW) - 4}">{_TITLES[suite]}</text>')
        for figure in rows:
            parts += _bar(figure, y := y + _ROW)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 36}" width="{_WIDTH}" role="img">',
            f"<title>How many times faster Stoker is</title><style>{_STYLE}</style>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *_grid(y + 8),
            *parts,
            f'<text x="{_LEFT}" y="{y + 26}">Times faster, on a log scale. A black tick is the target.</text>',
            "</svg>\n",
        ]
    )


def _x(ratio: float) -> float:
    return round(_LEFT + _DECADE * math.log10(max(ratio, 1)), 1)


def _grid(bottom: int) -> Iterator[str]:
    for ratio in (1, 10, 100, 1000):
        yield f'<path d="M{_x(ratio)} 28V{bottom}" stroke="#d8dee4"/>'
        yield f'<text x="{_x(ratio)}" y="20" text-anchor="middle">{ratio}</text>'


def _bar(figure: Figure, y: int) -> Iterator[str]:
    colour, end = "#2f81f7" if figure.holds else "#cf222e", _x(figure.ratio)
    yield f'<text class="end" x="{_LEFT - 8}" y="{y}">{escape(f"{figure.work} {figure.step}")}</text>'
    yield f'<rect x="{_LEFT}" y="{y - 10}" width="{end - _LEFT:.1f}" height="12" fill="{colour}"/>'
    if figure.at_least:
        yield f'<path d="M{_x(figure.at_least)} {y - 12}v16" stroke="#000" stroke-width="2"/>'
    yield f'<text x="{max(end, _x(figure.at_least)) + 6:.1f}" y="{y}">{figure.ratio:.{figure.ratio < 10:d}f}</text>'

"""Runs Stoker beside its peers, and exits 1 if a target is missed. The machine must be quiet.

python -m tools.bench [SUITE ...]
"""

import gc
import json
import sys
from pathlib import Path

from tools.bench.chart import chart
from tools.bench.suites import SUITES
from tools.bench.timing import Figure

RESULTS = Path("build/bench")


def line(figure: Figure) -> str:
    target = f"at most {figure.at_most:g}" if figure.at_most else f"at least {figure.at_least:g}"
    verdict = f"{target}: {'holds' if figure.holds else 'MISSED'}" if figure.at_most or figure.at_least else ""
    measures = f"{figure.ours:9.3f} {figure.theirs:9.3f} {figure.ratio:8.2f}"
    return f"{figure.suite:8} {figure.work:21} {figure.step:21} {measures}  {verdict}"


def main(names: list[str]) -> bool:
    if unknown := set(names) - SUITES.keys():
        sys.exit(f"There is no suite {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
    RESULTS.mkdir(parents=True, exist_ok=True)
    print(f"{'':52} {'Stoker':>9} {'peer':>9} {'ratio':>8}")
    gc.freeze()  # Or a long reply would be charged for scanning the libraries that are imported here.
    figures = []
    for name in names or SUITES:
        for figure in SUITES[name]():
            print(line(figure), flush=True)
            figures.append(figure)
    (RESULTS / "figures.json").write_text(json.dumps([figure._asdict() for figure in figures], indent=1))
    (RESULTS / "performance.svg").write_text(chart(figures))
    return all(figure.holds for figure in figures)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))

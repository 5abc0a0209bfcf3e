"""Compares `stoker validate --offline` with Heat's verdicts on a folder of other people's templates.

Usage: check_corpus.py CORPUS. The folder holds `heat-verdicts.tsv`, with a row for each template: its path, its
environment files, `accept` or `reject`, Heat's error, and its types.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from stoker import InputError, Source, Stoker

REFUSED_AT_CREATE = {
    "example-chef-template.yaml": "the config of a StructuredConfig is a list",
    "sample_lcm_with_user_data_invalid_hot.yaml": "a server has no flavor",
}
"""Heat's validate call checks no property's value, so it accepts these, which Heat cannot create."""


class Row(NamedTuple):
    name: str
    template: Path
    environments: list[Path]
    accepted: bool
    error: str

    def source(self, parameters: dict[str, Any] | None = None) -> Source:
        nested = self.template.parent / "nested"
        return Source(self.template, self.environments, parameters or {}, files=nested if nested.is_dir() else None)


def rows(corpus: Path) -> Iterator[Row]:
    for line in (corpus / "heat-verdicts.tsv").read_text().splitlines():
        name, environments, verdict, error, _ = line.split("\t")
        yield Row(name, corpus / name, [corpus / it for it in environments.split()], verdict == "accept", error)


def rejection(stoker: Stoker, row: Row) -> InputError | None:
    try:
        stoker.validate(row.source(), offline=True)
    except InputError as error:
        return error
    return None


def main(corpus: Path) -> int:
    tally: Counter[str] = Counter()
    with Stoker() as stoker:
        for row in rows(corpus):
            verdict = "accept" if row.accepted else "reject"
            if row.error.startswith("no parameter value"):
                tally["not scored"] += 1
            elif ((error := rejection(stoker, row)) is None) == row.accepted:
                tally[f"both {verdict}"] += 1
            elif error and (fault := REFUSED_AT_CREATE.get(row.template.name)):
                tally["that Heat refuses only at create"] += 1
                print(f"{row.name}: {fault}\n")
            else:
                tally["disagree"] += 1
                print(f"{row.name}: Heat says {verdict}\n{error or row.error}\n")
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(tally.items())))
    return 1 if tally["disagree"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)

"""Compares `stoker validate --offline` with Heat's verdicts on a folder of other people's templates.

Usage: check_corpus.py CORPUS. The folder holds `heat-verdicts.tsv`, with a row for each template: its path, its
environment files, `accept` or `reject`, Heat's error, and its types.
"""

import sys
from collections import Counter
from pathlib import Path

from stoker import InputError, Source, Stoker

REFUSED_AT_CREATE = {
    "example-chef-template.yaml": "the config of a StructuredConfig is a list",
}
"""Heat's validate call checks no property's value, so it accepts these, which Heat cannot create."""


def rejection(stoker: Stoker, corpus: Path, template: str, environments: str) -> InputError | None:
    nested = (corpus / template).parent / "nested"
    source = Source(
        corpus / template, [corpus / name for name in environments.split()], files=nested if nested.is_dir() else None
    )
    try:
        stoker.validate(source, offline=True)
    except InputError as error:
        return error
    return None


def main(corpus: Path) -> int:
    tally: Counter[str] = Counter()
    with Stoker() as stoker:
        known = {kind.name for kind in stoker.types()}
        for row in (corpus / "heat-verdicts.tsv").read_text().splitlines():
            template, environments, verdict, why, types = row.split("\t")
            if why.startswith("no parameter value"):
                tally["not scored"] += 1
            elif not known.issuperset(types.split()):
                tally["need other types"] += 1
            elif ((error := rejection(stoker, corpus, template, environments)) is None) == (verdict == "accept"):
                tally[f"both {verdict}"] += 1
            elif error and (fault := REFUSED_AT_CREATE.get(Path(template).name)):
                tally["that Heat refuses only at create"] += 1
                print(f"{template}: {fault}\n")
            else:
                tally["disagree"] += 1
                print(f"{template}: Heat says {verdict}\n{error or why}\n")
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(tally.items())))
    return 1 if tally["disagree"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)

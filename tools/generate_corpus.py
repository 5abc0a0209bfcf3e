"""Applies each template of the corpus, forgets the stack, and generates and adopts its objects.

Usage: python -m tools.generate_corpus CORPUS [PATTERN]. It counts the templates that `apply_corpus.py` can apply. One
passes if each of its objects is adopted, a check finds nothing, and the next plan is empty.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from stoker import StokerError
from stoker.resources.registry import find_type
from tools.apply_corpus import first_plan, prepared
from tools.check_corpus import Row, rows

LEAST_SHARE = 0.95


def outcome_of(row: Row) -> tuple[str, str]:
    with prepared(row) as (stoker, source, folder):
        try:
            view = stoker.apply(first_plan(stoker, source), play_guests=True)
        except StokerError:
            return "not applied", ""
        stoker.forget("corpus")
        ids = [_as_given(it) for it in view.resources if _is_object(it.type) and it.id]
        if not ids:
            return "without objects", ""
        try:
            stoker.generate(folder / "out", ids, adopt_as="again")
            wrong = [f"{it.path} is {it.finding}" for it in stoker.check("again")]
            wrong += [f"{it.action} {it.path}" for it in stoker.plan("again").changes if it.action != "keep"]
        except StokerError as error:
            wrong = [f"{str(error).splitlines()[0]} ({', '.join(_not_generated(view))})"]
        return "failed" if wrong else "passed", "; ".join(wrong)


def _is_object(name: str) -> bool:
    """Heat's own types, such as a deployment, are only records. An association is a field of its floating IP."""
    kind = find_type(name)
    return bool(kind and kind.service and not re.fullmatch(r"OS::Heat::\w+|.*IPAssociation", name))


def _as_given(resource) -> str:
    """A host aggregate's id may be a flavor's too."""
    return f"{resource.type}={resource.id}" if resource.type == "OS::Nova::HostAggregate" else resource.id


def _not_generated(view) -> list[str]:
    return sorted({it.type for it in view.resources if _is_object(it.type) and not find_type(it.type).generated})


def main(corpus: Path, pattern: str = "") -> int:
    tally: Counter[str] = Counter()
    for row in (it for it in rows(corpus) if it.accepted and re.search(pattern, it.name)):
        outcome, why = outcome_of(row)
        tally[outcome] += 1
        if why:
            print(f"{row.name}\n    {why}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return 0 if tally["passed"] >= LEAST_SHARE * (tally["passed"] + tally["failed"]) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]) if len(sys.argv) in (2, 3) else __doc__)

"""Applies each template that Heat accepts on a sandbox of its own, plans it again, and destroys it.

Usage: python -m tools.apply_corpus CORPUS [PATTERN]. The folder is as `check_corpus.py` describes. Unset parameters get
made-up values, the objects that a template names are put into the sandbox, and every guest reports success.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from stoker import InputError, Plan, Source, Stoker, StokerError
from stoker.sandbox import Sandbox
from tools.check_corpus import Row, rows
from tools.corpus_objects import furnish, leave_one_network
from tools.corpus_parameters import Guess

LEAST_SHARE = 0.9
_SECONDS = 120
_NOT_FOUND = re.compile(r"no ([a-z ]+) has the name or id '([^']+)'")


def first_plan(stoker: Stoker, source: Source) -> Plan:
    tried: set[tuple[str, str]] = set()
    while True:
        try:
            return stoker.plan("corpus", source)
        except InputError as error:
            lacking = set(_NOT_FOUND.findall(str(error))) - tried
            tried |= lacking
            if not [it for it in sorted(lacking) if furnish(stoker.sandbox, *it)]:
                raise


@contextmanager
def prepared(row: Row) -> Iterator[tuple[Stoker, Source, Path]]:
    """On a new sandbox, with a folder that lasts as long."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Sandbox(admin=True, duration=0)) as sandbox,
        Stoker(sandbox, Path(folder) / "state.db") as stoker,
    ):
        leave_one_network(sandbox)
        source = row.source(Guess(row.template, row.environments, partial(furnish, sandbox)).parameters())
        yield stoker, source, Path(folder)


def fault_of(row: Row) -> str:
    """Why the template did not get through, or nothing."""
    with prepared(row) as (stoker, source, _):
        sandbox, stage = stoker.sandbox, "plan"
        try:
            plan = first_plan(stoker, source)
            before = {it.id for it in sandbox.objects()}
            stage = "apply"
            stoker.apply(plan, timeout=_SECONDS, play_guests=True)
            stage = "second plan"
            if moved := [it.path for it in stoker.plan("corpus", source).changes if it.action != "keep"]:
                return f"{stage}: it would change {', '.join(moved)}"
            stage = "destroy"
            stoker.apply(stoker.plan_destroy("corpus"), timeout=_SECONDS, play_guests=True)
        except StokerError as error:
            return f"{stage}: {str(error).splitlines()[0].replace(f'{row.template.parent.resolve()}/', '')}"
        left = [f"{it.kind} {it.name or it.id}" for it in sandbox.objects() if it.id not in before and not it.seeded]
        return f"destroy: it left {', '.join(left)}" if left else ""


def main(corpus: Path, pattern: str = "") -> int:
    accepted = [row for row in rows(corpus) if row.accepted and re.search(pattern, row.name)]
    whole = 0
    for row in accepted:
        if fault := fault_of(row):
            print(f"{row.name}\n    {fault}", flush=True)
        whole += not fault
    print(f"{whole} of {len(accepted)} were applied, planned as unchanged, and destroyed with nothing left")
    return 0 if whole >= LEAST_SHARE * len(accepted) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]) if len(sys.argv) in (2, 3) else __doc__)

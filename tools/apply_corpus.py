"""Applies each template that Heat accepts on a sandbox of its own, plans it again, and destroys it.

Usage: python -m tools.apply_corpus CORPUS [PATTERN]. The folder is as `check_corpus.py` describes. Unset parameters get
made-up values, the objects that a template names are put into the sandbox, and every guest reports success.
"""

import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from stoker import InputError, Plan, Source, Stoker, StokerError
from stoker.engine.state.ledger import Ledger
from stoker.model.records import Progress
from stoker.resources.guests.handle import Handle
from stoker.resources.registry import kind_of
from stoker.sandbox import Sandbox
from stoker.service.guests.access import GuestService
from stoker.store import Projects
from tools.check_corpus import Row, rows
from tools.corpus_objects import furnish, leave_one_network
from tools.corpus_parameters import Guess

LEAST_SHARE = 0.9
_SECONDS = 120
_NOT_FOUND = re.compile(r"no ([a-z ]+) has the name or id '([^']+)'")
_PUBLIC_URL = "http://127.0.0.1:9"
"""Nothing calls it: the guests' signals are delivered in this process."""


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


def answer_guests(guest_service: GuestService, answered: set[str]) -> None:
    for root in guest_service.store.roots(Projects.ALL):
        ledger = Ledger(*guest_service.store.load(root))
        for deployment in ledger.deployments.values():
            if deployment.progress is Progress.IN_PROGRESS and (copy := ledger.copies.get(deployment.copy)):
                outputs = ledger.configs[deployment.config].outputs
                guest_service.deliver(root, copy, {it["name"]: "done" for it in outputs if not it.get("error_output")})
        for copy in ledger.copies.values():
            awaited = kind_of(copy).awaited_signals(copy.properties)
            if awaited and copy.key not in answered and (handle := ledger.with_id(awaited[0])):
                answered.add(copy.key)
                kind = kind_of(handle)
                assert isinstance(kind, Handle)
                for number in range(awaited[1]):
                    body = dict(zip(kind.keys, (f"{copy.key}{number}", "SUCCESS", "done", "done"), strict=True))
                    guest_service.deliver(root, handle, body)


@contextmanager
def guests_answering(stoker: Stoker) -> Iterator[None]:
    guest_service, over, answered = stoker.guest_service, threading.Event(), set()

    def answer() -> None:
        while not over.wait(0.05):
            answer_guests(guest_service, answered)

    thread = threading.Thread(target=answer)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def fault_of(row: Row) -> str:
    """Why the template did not get through, or nothing."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Sandbox(admin=True, duration=0)) as sandbox,
        Stoker(sandbox, Path(folder) / "state.db") as stoker,
    ):
        leave_one_network(sandbox)
        source = row.source(Guess(row.template, row.environments, partial(furnish, sandbox)).parameters())
        stage = "plan"
        try:
            plan = first_plan(stoker, source)
            before = {it.id for it in sandbox.objects()}
            with guests_answering(stoker):
                stage = "apply"
                stoker.apply(plan, timeout=_SECONDS, public_url=_PUBLIC_URL)
                stage = "second plan"
                if moved := [it.path for it in stoker.plan("corpus", source).changes if it.action != "keep"]:
                    return f"{stage}: it would change {', '.join(moved)}"
                stage = "destroy"
                stoker.apply(stoker.plan_destroy("corpus"), timeout=_SECONDS, public_url=_PUBLIC_URL)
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

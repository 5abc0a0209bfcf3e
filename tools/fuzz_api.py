"""Sends schemathesis's requests to Stoker's own API, on a server of its own with a sandbox.

It fails on a 5xx, on a reply that does not fit the OpenAPI document, and on a traceback in the server's log.
"""

import logging
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from typing import Any

import click
import hypothesis
import schemathesis
from hypothesis.configuration import set_hypothesis_home_dir
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from stoker.sandbox import Sandbox
from tests.api.driver import Served, eventually
from tests.api.native import TEMPLATE, Api, given
from tests.support import QuickClock, port

_CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
_CALLS_ON_A_STACK = 25
_PATHS = ["nic", "thing", "pool", "pool/0", "pool/*", "/", "pool/", "*"]
_GROWN = given({**TEMPLATE, "resources": {**TEMPLATE["resources"], "added": port()}})
_LIKELY: dict[str, list[Any]] = {
    "path": _PATHS,
    "old": [*_PATHS, 1, 1, 1, 2],
    "new": [*_PATHS, 1, 2, 2, 2],
    **{name: [[], *([it] for it in _PATHS)] for name in ("paths", "only", "skip", "delete_first", "remove")},
    "max_disruption": [None, "none", "restart", "data-loss"],
    "revision": [None, 1, 2],
    "keep_old": [None, 60],
    "size": [0, 1, 3],
    "moves": [None, [], *([[{"old": "thing", "new": it}, {"file": "moves"}]] for it in _PATHS)],
    "name": ["OS::Nova::Server"],
    "adopt_as": [None, "adopted"],
    "given": [{}, _GROWN],
}


class Fuzzer(logging.Handler):
    """Most values of a request are swapped for fitting ones, or nearly all would end in a 404 or a 400."""

    def __init__(self, url: str, sandbox: Sandbox, seed: int) -> None:
        super().__init__(logging.ERROR)
        self.statuses: Counter[int] = Counter()
        self.faults: dict[str, str] = {}
        self._api, self._sandbox, self._random = Api(url, "any"), sandbox, Random(seed)
        self._seed = seed
        self._samples: dict[str, Any] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            text = self.format(record)
            self.faults.setdefault(text.splitlines()[-1][:60], text)

    def run(self, operation: Any, mode: GenerationMode, examples: int) -> None:
        @hypothesis.seed(self._seed)
        @hypothesis.settings(
            max_examples=examples,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def send(case: Any) -> None:
            self._send(case)

        self._samples = {}
        with suppress(hypothesis.errors.Unsatisfiable):  # Some routes take nothing that could be wrong.
            send()

    def _send(self, case: Any) -> None:
        if not self._samples or self.statuses.total() % _CALLS_ON_A_STACK == 0:
            self._make_stack()
        if case.path.endswith("/adopt"):
            self._samples |= {"path": "added", "given": _GROWN}
        for values in (case.path_parameters, case.query, case.body):
            self._mix(values, 0.9 if values is case.path_parameters else self._random.choice([0.5, 0.9]))
        case.headers, case.cookies = {}, {}
        is_of_page = case.path.endswith("/session") or self._random.random() < 0.1
        reply = case.call(headers={"X-Stoker-Console": "1"} if is_of_page else {}, timeout=120)
        self.statuses[reply.status_code] += 1
        try:
            case.validate_response(reply, checks=_CHECKS)
        except FailureGroup as found:
            said = "\n".join(f"{it.title}: {it.message}" for it in found.exceptions)
            sent = f"{reply.request.url} {reply.request.body!r}"
            self.faults.setdefault(f"{case.operation.label} {said[:60]}", f"{sent[:1500]}\n{said[:1500]}")
        if reply.status_code == 200 and case.path.endswith(("/operations", "/forget", "/adopt")):
            self._samples = {}  # They are spent.

    def _mix(self, values: Any, share: float) -> None:
        for name in list(values) if isinstance(values, dict) else ():
            fitting = [*_LIKELY.get(name, ()), *([self._samples[name]] * 8 if name in self._samples else ())]
            if name.endswith("url"):  # The server is never sent to another host.
                del values[name]
            elif name in ("given", "settings") and isinstance(values[name], dict) and self._random.random() > share:
                made_up = {key: it for key, it in values[name].items() if self._random.random() < 0.4}
                values[name] = {**self._samples[name], **made_up}
            elif fitting and self._random.random() < share:
                values[name] = self._random.choice(fitting)

    def _make_stack(self) -> None:
        """It has two revisions, and perhaps a lost port. The earlier ones are forgotten."""
        eventually(lambda: not any("IN_PROGRESS" in it["status"] for it in self._api.ask("GET", "/stacks")))
        replies = [self._api.post(f"/stacks/{it['id']}/forget") for it in self._api.ask("GET", "/stacks")]
        left = (it for reply in replies if reply.ok for it in reply.json()["objects"])
        forgotten = next((it["id"] for it in left if it["path"] == "nic"), None)
        name = f"stack{self.statuses.total()}-{self._random.getrandbits(32)}"
        self._api.apply(name, given(word="first"))
        self._api.apply(name, given())
        self._samples = self._api.samples(name)
        if self._random.random() < 0.3:
            self._sandbox.delete(self._samples["physical_id"])
        if forgotten:  # No stack has its port now.
            self._samples |= {"physical_id": forgotten, "ids": [forgotten]}


@click.command()
@click.option("--examples", default=100, help="For each route: so many valid requests, and so many invalid ones.")
@click.option("--seed", default=0)
@click.option("--only", default="", help="The routes that have this in their method and path.")
def main(examples: int, seed: int, only: str) -> None:
    clock = QuickClock()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Sandbox(now=clock.now)) as sandbox,
        Served(sandbox, Path(folder, "state.db"), clock) as served,
    ):
        set_hypothesis_home_dir(folder)
        logging.getLogger().addHandler(fuzzer := Fuzzer(served.url, sandbox, seed))
        for result in schemathesis.openapi.from_url(f"{served.url}/stoker/v1/openapi.json").get_all_operations():
            if only in (operation := result.ok()).label:
                before = fuzzer.statuses.copy()
                for mode in GenerationMode:
                    fuzzer.run(operation, mode, examples)
                click.echo(f"{operation.label}: {dict(sorted((fuzzer.statuses - before).items()))}")
    for fault in fuzzer.faults.values():
        click.echo(f"\n{fault}")
    click.echo(f"{fuzzer.statuses.total():,} requests, {fuzzer.statuses[200]:,} served, {len(fuzzer.faults)} faults")
    sys.exit(bool(fuzzer.faults))


if __name__ == "__main__":
    main()

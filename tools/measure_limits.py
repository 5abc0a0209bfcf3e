"""Measures what it costs to refuse each of `tests/limits/cases.py`, through the command and through a server.

Give words to run only the cases whose names hold one, and DOORS to choose among validate, plan, apply and serve.
It fails if a refusal does not name its limit, or is too dear. One that is only too slow gets three tries.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from tests.limits.cases import CASES, Case

MOST_SECONDS, MOST_MIB = 2, 500
BYTECODE = Path(__file__).resolve().parent.parent / "build" / "bytecode"
COMMANDS = {"validate": ["validate"], "plan": ["plan", "it"], "apply": ["apply", "it", "--yes"]}


@dataclass
class Cost:
    said: str
    seconds: float
    """Of processor time."""
    mib: float
    wall: float
    slowest_other: float = 0
    """The longest that the server took over another request meanwhile."""


def guard() -> None:
    """A limit that fails must not take the machine with it."""
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))


@contextmanager
def stoker(folder: Path, *words: str) -> Iterator[subprocess.Popen[str]]:
    # An installed Stoker has its bytecode, whatever the settings of this shell.
    env = {"STOKER_CLOUD": "sandbox", "STOKER_STATE": str(folder / "state.db"), "PYTHONPYCACHEPREFIX": str(BYTECODE)}
    errors = subprocess.DEVNULL if words[0] == "serve" else subprocess.STDOUT
    command = [sys.executable, "-m", "stoker", *words]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True, preexec_fn=guard) as it:
        try:
            yield it
        finally:
            it.kill()


def by_command(case: Case, folder: Path, words: list[str]) -> Cost:
    words, began = [*words, *case.words(folder)], time.monotonic()
    with stoker(folder, *words) as process:
        said = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Cost(said, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.monotonic() - began)


def by_server(case: Case, folder: Path) -> Cost:
    with stoker(folder, "serve", "--listen", "127.0.0.1:0", "--json") as process, ThreadPoolExecutor(1) as thread:
        announced = ""
        while not announced.endswith("}\n") or announced.count("{") > announced.count("}"):
            announced += next(process.stdout)
        url, server, body = json.loads(announced)["url"] + "/v1/sandbox/stacks", psutil.Process(process.pid), case.body
        requests.get(url)
        before, began, others = seconds_of(server), time.monotonic(), [0.0]
        answer = thread.submit(outcome, url, body)
        with suppress(requests.ConnectionError):
            while not answer.done():
                others.append(requests.get(url).elapsed.total_seconds())
                time.sleep(0.1)
        if answer.exception():
            return Cost("the server died", 0, 0, time.monotonic() - began)
        mib = sum(map(peak_mib, [server, *server.children()]))
        return Cost(answer.result(), seconds_of(server) - before, mib, time.monotonic() - began, max(others))


def outcome(url: str, body: dict[str, object]) -> str:
    reply = requests.post(url, json=body)
    while reply.status_code == 201 or "CREATE_IN_PROGRESS" in reply.text:
        time.sleep(0.1)
        reply = requests.get(url)
    return reply.text


def seconds_of(server: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in [server, *server.children()])


def peak_mib(process: psutil.Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(case: Case, door: str) -> Cost:
    with tempfile.TemporaryDirectory(prefix="stoker-limits-") as folder:
        return by_server(case, Path(folder)) if door == "serve" else by_command(case, Path(folder), COMMANDS[door])


def faults_of(case: Case, cost: Cost) -> list[str]:
    faults = ["TOO SLOW"] * (cost.seconds > MOST_SECONDS) + ["TOO LARGE"] * (cost.mib > MOST_MIB)
    return faults + [f"NOT REFUSED BY NAME: {cost.said[-200:]!r}"] * (case.limit not in cost.said)


def measure_until_quick(case: Case, door: str) -> Cost:
    """Processor time swings on a shared host, so time alone earns another try. Any other fault stands."""
    for _ in range(3):
        cost = measure(case, door)
        if faults_of(case, cost) != ["TOO SLOW"]:
            break
    return cost


def main() -> None:
    doors = [door for door in (*COMMANDS, "serve") if door in os.environ.get("DOORS", door)]
    for door in doors:
        measure(CASES["a hungry query"], door)  # This writes the bytecode.
    costs, failed = [], 0
    print(f"{'case':44} {'door':8} {'CPU s':>6} {'wall s':>6} {'MiB':>5} {'other s':>7}")
    for name, case in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        for door in [door for door in doors if not case.late or door in ("apply", "serve")]:
            costs.append(cost := measure_until_quick(case, door))
            faults = faults_of(case, cost)
            failed += bool(faults)
            figures = f"{cost.seconds:6.2f} {cost.wall:6.2f} {cost.mib:5.0f} {cost.slowest_other:7.2f}"
            print(f"{name:44} {door:8} {figures}", *faults, flush=True)
    seconds, mib, other = (max(getattr(it, key) for it in costs) for key in ("seconds", "mib", "slowest_other"))
    print(
        f"\n{len(costs)} refusals, {failed} failed. At most {seconds:.2f} s and {mib:.0f} MiB; others, {other:.2f} s."
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

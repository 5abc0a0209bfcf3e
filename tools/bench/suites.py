"""Each suite runs Stoker beside a peer, and gives the figures with their targets."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from stoker import Source, Stoker
from stoker.cli.app import tune_interpreter
from stoker.cloud.transport import IN_FLIGHT
from stoker.sandbox import Sandbox
from tools.bench import api, commands, sandbox, workloads
from tools.bench.floor import BareServers, bare_rules
from tools.bench.large import crowd, huge, workers
from tools.bench.small_changes import change
from tools.bench.timing import Figure, Seconds, in_turns, medians, timed

_OVER_HEAT = {"nested:40": 150, "flat:100": 40, "chain:50": 40}
_READS_OVER_HEAT = 25
_OVER_TOFU = {"flat:500": 2, "nested:100": 2, "nested:1000": 20, "flat:5000": 12}
_QUICK_IN_TOFU = "flat:500", "nested:100"
_OVER_PROVIDER = {"create": 2.5, "delete": 3.5}
_CALL, _BOOT = 0.05, 20
_TENFOLD = {"flat:500": "flat:5000", "chain:500": "chain:5000", "nested:440": "nested:4400"}


def heat() -> Iterator[Figure]:
    """Heat's API, against Heat without its sleep."""
    for work, step, ours, theirs in _beside_heat(unpaused=True):
        is_read = step in ("preview", "list")
        target = _READS_OVER_HEAT * (work == "nested:40") if is_read else _OVER_HEAT[work]
        yield Figure("heat", work, step, ours, theirs, at_least=target)


def many() -> Iterator[Figure]:
    """200 independent stacks from 20 clients, against Heat without its sleep."""
    _restart_heat(unpaused=True)
    with api.serving() as server:
        ours, theirs = api.many_stacks(server), api.many_stacks(None)
    return (Figure("many", "200 of flat:5", step, ours[step], theirs[step], at_least=50) for step in theirs)


def stock() -> Iterator[Figure]:
    """The same, against Heat as it is shipped."""
    return (Figure("stock", *figure) for figure in _beside_heat(unpaused=False))


def tofu() -> Iterator[Figure]:
    """The command, against OpenTofu."""
    for work, target in _OVER_TOFU.items():
        peer = partial(commands.tofu, workloads.modules(work))
        ours, theirs = in_turns(5 if work in _QUICK_IN_TOFU else 1, partial(_repeated, work), peer)
        yield from (Figure("tofu", work, step, ours[step], theirs[step], at_least=target) for step in theirs)


def floor() -> Iterator[Figure]:
    """Real servers by the command, against bare calls and against OpenTofu with its OpenStack provider."""
    for size in (1, 3):  # The lab's services are slow to begin with, and may refuse first calls that come at once.
        BareServers(size).life()
    work, bare = "servers:10", BareServers(10)
    ours, least = in_turns(5, partial(commands.stoker, work), bare.life)
    yield from (Figure("floor", work, step, ours[step], least[step], at_most=1.1) for step in least)
    theirs = commands.tofu(workloads.server_modules(10, *bare.ids))
    for step, target in _OVER_PROVIDER.items():
        yield Figure("provider", work, step, ours[step], theirs[step], at_least=target)


def rules() -> Iterator[Figure]:
    """A security group by the command, against one bare call for each rule."""
    ours, theirs = in_turns(3, partial(commands.stoker, "rules:200"), partial(bare_rules, 200))
    yield Figure("rules", "rules:200", "create", ours["create"], theirs["create"], at_least=2)


def growth() -> Iterator[Figure]:
    """Ten times the size, against Stoker itself."""
    for door, life in {"command": commands.stoker, "API": _on_a_new_server}.items():
        for small, large in _TENFOLD.items():
            before, after = in_turns(3, partial(life, small), partial(life, large))
            work, memory = f"{large}, {door}", after.pop(commands.MEMORY)
            yield from (Figure("growth", work, step, after[step], before[step], at_most=12) for step in after)
            yield Figure("growth", work, commands.MEMORY, memory, 1024, at_most=1)


def cap() -> Iterator[Figure]:
    """1,000 servers on a slow sandbox, against the least that the cap on calls in flight allows."""
    # The first ports, every server's create in waves, and the last one's boot.
    least = _CALL + math.ceil(1000 / IN_FLIGHT) * _CALL + _BOOT
    with ProcessPoolExecutor(1, initializer=tune_interpreter) as process:  # It is set up as the command is.
        seconds = median(process.submit(_on_a_slow_sandbox, "servers:1000").result() for _ in range(3))
    yield Figure("cap", "servers:1000", "create", seconds, least, at_most=1.2)


def rehearsal() -> Iterator[Figure]:
    """The rehearsal of a new flavor for 1,000 servers, against their create on the sandbox. Both are commands."""
    files = workloads.templates("servers:1000")
    with sandbox.command(files) as stoker:
        seconds = timed({"create": stoker.create})
        for name, template in files.items():
            (stoker.folder / name).write_text(json.dumps(template).replace("m1.tiny", "m1.small"))
        seconds |= timed({"rehearse": partial(stoker, "rehearse", "-t", workloads.TOP)})
    yield Figure("rehearse", "servers:1000", "a new flavor", seconds["rehearse"], seconds["create"], at_most=3)


def client() -> Iterator[Figure]:
    """The command through --server, against the command on a state of its own."""
    with api.serving("sandbox") as server:
        for work in ("flat:1", "nested:100", "flat:5000"):
            through = partial(commands.stoker, work, ("--server", server.url))
            ours, own = in_turns(3, through, partial(commands.stoker, work))
            steps = (step for step in own if step != commands.MEMORY)
            yield from (Figure("client", work, step, ours[step], own[step], at_most=2) for step in steps)


def latency() -> Iterator[Figure]:
    """Another project's stack shows during a large create, against the same on an idle server."""
    with api.serving() as server, ProcessPoolExecutor(1) as other_caller:
        (small := api.Stack(api.connect(server, "lab-alt"), "flat:10")).create()
        calls = iter(range(1000, -1, -1))
        idle = _slowest_percentile(small.show, lambda: next(calls) > 0)
        create = other_caller.submit(_create, server, "nested:4400")
        busy = _slowest_percentile(small.show, lambda: not create.done())
        create.result()
    yield Figure("latency", "nested:4400", "show, 99th percentile", busy, idle, at_most=10)


def start() -> Iterator[Figure]:
    """Start-up, against a Python that does nothing."""
    bare, helping = partial(commands.run_quietly, sys.executable, "-c", ""), (commands.STOKER, "--help")
    steps = {"python": bare, "--help": partial(commands.run_quietly, *helping)}
    seconds, smallest = in_turns(9, partial(timed, steps), partial(commands.stoker, "flat:1"))
    yield Figure("start", "no stack", "--help", seconds["--help"], seconds["python"])
    yield Figure("start", "flat:1", "preview", smallest["preview"], seconds["python"])


def _restart_heat(*, unpaused: bool) -> None:
    variables = {**os.environ, "LAB_HEAT_UNPAUSED": "1" * unpaused}
    subprocess.run(["tools/lab/lab", "restart", "heat-engine"], env=variables, check=True, stdout=sys.stderr)


def _beside_heat(*, unpaused: bool) -> Iterator[tuple[str, str, float, float]]:
    _restart_heat(unpaused=unpaused)
    with api.serving() as server:
        doors = api.connect(server), api.connect()
        for door in doors:  # Neither is timed while it logs in, or imports.
            api.Stack(door, "nested:1").life()
        for work in _OVER_HEAT:
            stoker, real = (api.Stack(door, work) for door in doors)
            before, theirs = [stoker.life() for _ in range(3)], real.life()
            ours = medians([*before, *(stoker.life() for _ in range(2))])
            yield from ((work, step, ours[step], theirs[step]) for step in theirs)


def _repeated(work: str) -> Seconds:
    return medians([commands.stoker(work) for _ in range(1 if work in _QUICK_IN_TOFU else 3)])


def _on_a_new_server(work: str) -> Seconds:
    with api.serving() as server:
        door = api.connect(server)
        api.Stack(door, "nested:1").life()
        return api.Stack(door, work).life() | {commands.MEMORY: server.peak_memory()}


def _on_a_slow_sandbox(work: str) -> float:
    """The command has no option to slow the sandbox down."""
    with tempfile.TemporaryDirectory() as folder, closing(Sandbox(latency=_CALL, durations={"BUILD": _BOOT})) as cloud:
        for name, template in workloads.templates(work).items():
            Path(folder, name).write_text(json.dumps(template))
        with Stoker(cloud, Path(folder, "state.db")) as stoker:
            source = Source(Path(folder, workloads.TOP))
            return timed({"create": lambda: stoker.apply(stoker.plan("bench", source))})["create"]


def _create(server: api.Server, work: str) -> None:
    api.Stack(api.connect(server), work).create()


def _slowest_percentile(call: Callable[[], object], goes_on: Callable[[], bool]) -> float:
    seconds = []
    while goes_on():
        seconds.append(timed({"call": call})["call"])
        time.sleep(0.005)
    return quantiles(seconds, n=100)[-1]


_ON_THE_SANDBOX = start, change, tofu, huge, crowd, workers, cap, rehearsal, client
SUITES = {suite.__name__: suite for suite in (*_ON_THE_SANDBOX, growth, latency, floor, rules, heat, many, stock)}

"""One very large tree, and very many stacks, on the sandbox."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from tools.bench import sandbox
from tools.bench.commands import MEMORY
from tools.bench.timing import Figure, Seconds, in_turns, timed
from tools.bench.workloads import TOP, resource, template, templates

_STACKS, _WAITING = 10_000, 2000
_CLIENTS = 20
_SETTLE_SECONDS = 5


def huge() -> Iterator[Figure]:
    """A tree of nearly 100,000 resources, against one of a tenth of that. Each member is six with its holder."""
    before, after = _life(1666), _life(16_660)
    yield Figure("huge", "nested:16660", MEMORY, after.pop(MEMORY), 2048, at_most=1)
    yield from (Figure("huge", "nested:16660", step, after[step], before[step], at_most=12) for step in after)


def crowd() -> Iterator[Figure]:
    """A show among many stacks, some of which wait for a guest, against one on an idle server."""
    handle = {"handle": {"get_resource": "handle"}, "timeout": 3000}
    waiting = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", **handle),
    }
    with sandbox.server() as heat:
        stack = heat.create(templates("flat:5"))

        def show() -> float:
            return median(timed({"show": partial(heat, "GET", stack)})["show"] for _ in range(500))

        idle = show()
        for number in range(_STACKS - 1):
            heat.begin(f"s{number}", {TOP: template(waiting)} if number < _WAITING else templates("flat:1"))
        time.sleep(_SETTLE_SECONDS)
        work = f"{_STACKS:,} stacks"
        yield Figure("crowd", work, "show", show(), idle, at_most=3)
        yield Figure("crowd", work, "threads", heat.status("Threads"), _WAITING, at_most=0.1)
        yield Figure("crowd", work, "descriptors", heat.descriptors(), _WAITING, at_most=0.1)
        yield Figure("crowd", work, MEMORY, heat.status("VmHWM"), 1024, at_most=1)


def workers() -> Iterator[Figure]:
    """A server with two processes, against one with one."""
    two, one = in_turns(3, partial(_many_stacks, 2), partial(_many_stacks, 1))
    yield Figure("workers", "400 of nested:4", "create", two["create"], one["create"], at_least=1.6)


def _life(members: int) -> Seconds:
    peaks = []
    with sandbox.command(templates(f"nested:{members}")) as stoker:
        steps = {"create": stoker.create, "heal": partial(stoker, "heal", "units/7/r0", "--yes")}
        steps["delete"] = partial(stoker, "destroy", "--yes")
        seconds = timed({name: lambda step=step: peaks.append(step()) for name, step in steps.items()})
    return seconds | {MEMORY: max(peaks)}


def _many_stacks(processes: int) -> Seconds:
    files = templates("nested:4")
    with sandbox.server("--workers", str(processes)) as server, ThreadPoolExecutor(_CLIENTS) as threads:

        def create(prefix: str, each: int, client: int) -> None:
            heat = sandbox.Client(server.url)
            for stack in [heat.begin(f"{prefix}{client}-{number}", files) for number in range(each)]:
                heat.wait(stack)

        list(threads.map(partial(create, "warm", 1), range(_CLIENTS)))
        return timed({"create": lambda: list(threads.map(partial(create, "s", 20), range(_CLIENTS)))})

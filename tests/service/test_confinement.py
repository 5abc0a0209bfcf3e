import asyncio
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from stoker.inputs.expression_pool import ExpressionPool
from stoker.model.errors import InputError, Location
from stoker.model.limits import Limits
from stoker.model.values import Secret, Unknown
from tests.template.kit import bound, bundle_of, evaluate, hot

LIMIT = "past the limit max_expression_milliseconds (500)"
ENDLESS_PATTERN, ITS_UNDOING = "(a+)+b", "a" * 60
ENDLESS = f"'{ITS_UNDOING}'.matches('{ENDLESS_PATTERN}')"


@pytest.fixture
def confinement():
    with closing(ExpressionPool(Limits())) as confinement:
        yield confinement


def yaql(expression, data="1"):
    return f'{{yaql: {{expression: "{expression}", data: {data}}}}}'


def problems_of(expression, **parameters):
    with pytest.raises(InputError) as caught:
        evaluate(expression, **parameters)
    return caught.value.problems


def with_pattern(pattern, default="null"):
    return hot(f"parameters:\n  it: {{type: string, default: {default}, constraints: [allowed_pattern: '{pattern}']}}")


def workers_of(pid):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in (folder / "status").read_text() and b".expression_worker" in command_of(
                folder.name
            ):
                found.append(int(folder.name))
    return found


def command_of(pid):
    """Empty once the process has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_confined_expressions_mean_the_same(confinement):
    def outcomes():
        return (
            evaluate(yaql("$.data.select($ * 2)", "$x"), x=Secret([1, 2])),
            evaluate(yaql("$.data", "$x"), x=Unknown("a", "later")),
            problems_of(yaql("1 +", "$x"), x=Unknown("a", "later")),
            problems_of(yaql("int($.data)", "$x"), x=Secret("hush")),
            [bound(bundle_of(with_pattern("[a-z]+")), {"it": value}) for value in ("abc", "ab1")],
        )

    direct = outcomes()
    with confinement.limited():
        assert outcomes() == direct
        [problem] = bundle_of(with_pattern("(")).problems
    assert "allowed_pattern is not a regular expression" in problem.message


def test_an_endless_query_is_a_problem_at_its_line_and_harms_no_other(confinement):
    async def in_a_task():
        return problems_of(yaql(ENDLESS))

    with confinement.limited():
        [problem] = asyncio.run(in_a_task())
    with confinement.limited():
        assert evaluate(yaql("$.data + 1")) == 2
    assert (problem.message, problem.location) == (f"yaql: the expression is {LIMIT}", Location("/t/main.yaml", 5))


def test_an_endless_pattern_is_a_problem_of_its_parameter(confinement):
    with confinement.limited():
        _, [problem] = bound(bundle_of(with_pattern(ENDLESS_PATTERN)), {"it": ITS_UNDOING})
    assert problem.message == f"the parameter 'it' cannot be held to its allowed_pattern: the expression is {LIMIT}"
    assert problem.location == Location("/t/main.yaml", 3)


def test_a_template_is_not_blamed_later_for_what_one_request_suffered(confinement):
    sound = with_pattern(ENDLESS_PATTERN, "aab")
    with confinement.limited():
        for template in (with_pattern(ENDLESS_PATTERN, ITS_UNDOING), sound):
            with pytest.raises(InputError, match=r"main.yaml:3: .* max_expression_milliseconds"):
                bundle_of(template)
    with confinement.limited():
        assert bundle_of(sound).problems == []


def test_a_thousand_endless_queries_cost_one_time_out(confinement):
    queries = [yaql(ENDLESS, number) for number in range(500)] + [yaql(f"{ENDLESS} or {n}") for n in range(500)]
    with confinement.limited():
        problems = problems_of("\n    - ".join(["", *queries]))
    assert [LIMIT in problem.message for problem in problems] == [True]


def test_queries_that_each_end_in_time_are_held_to_a_total():
    slow = yaql("range(200).select($ * 2).sum()")
    with closing(ExpressionPool(Limits(max_total_expression_seconds=1))) as confinement, confinement.limited():
        [problem] = problems_of("\n    - ".join(["", *[slow] * 5000]))
    assert "max_total_expression_seconds (1)" in problem.message


def test_a_query_cannot_take_the_machines_memory():
    with closing(ExpressionPool(Limits(max_expression_milliseconds=60_000))) as confinement, confinement.limited():
        [problem] = problems_of(yaql("shiftBitsLeft(1, 8000000000) > 0"))
    assert "max_expression_bytes" in problem.message


def test_a_few_workers_serve_many_threads_and_end_when_closed(confinement):
    def double(number):
        with confinement.limited():
            return evaluate(yaql("$.data * 2", number))

    assert workers_of(os.getpid()) == []
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(double, range(200))) == list(range(0, 400, 2))
    assert 1 <= len(workers_of(os.getpid())) <= 4
    confinement.close()
    assert workers_of(os.getpid()) == []


def test_a_worker_that_died_while_idle_is_replaced(confinement):
    with confinement.limited():
        evaluate(yaql("1"))
        [worker] = workers_of(os.getpid())
        os.kill(worker, signal.SIGKILL)
        os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
        assert evaluate(yaql("2")) == 2


@pytest.mark.parametrize("last", ["1", ENDLESS])
def test_a_worker_outlives_ctrl_c_but_not_its_server(last):
    code = """
import signal, sys
from stoker.model.limits import Limits
from stoker.inputs.expression_pool import ExpressionPool
from tests.template.kit import evaluate
signal.signal(signal.SIGINT, lambda *_: None)
with ExpressionPool(Limits()).limited():
    for line in sys.stdin:
        print("asked", flush=True)
        print(evaluate(line), flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], process_group=0, **pipes
    ) as server:

        def ask(expression, lines):
            print(yaql(expression), file=server.stdin)
            return [server.stdout.readline().strip() for _ in range(lines)]

        assert ask("1", 2) == ["asked", "1"]
        [worker] = workers_of(server.pid)
        os.killpg(server.pid, signal.SIGINT)
        assert (ask("2", 2), workers_of(server.pid)) == (["asked", "2"], [worker])
        ask(last, 1)
        server.kill()
    until(lambda: not command_of(worker))

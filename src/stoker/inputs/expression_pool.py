"""Runs yaql and regular expressions in worker processes, which are killed if they exceed a time or memory limit."""

import errno
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Lock, Semaphore
from typing import Any

from msgspec import Struct

from stoker.model.limits import Limits
from stoker.template.expressions import Misuse
from stoker.template.risky import RUNNER, Stopped

_WORKERS = 4
_LIMIT_BY_EXIT = {-signal.SIGPROF: "max_expression_milliseconds", errno.ENOMEM: "max_expression_bytes"}


class _Allowance(Struct):
    """The time that one request or operation has left for its expressions."""

    seconds: float
    stopped: Stopped | None = None


class ExpressionPool:
    """A few worker processes, which start when they are needed. Any thread may use it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._slots = Semaphore(_WORKERS)
        self._lock = Lock()
        self._idle: list[_Worker] = []
        self._closed = False

    @contextmanager
    def limited(self) -> Iterator[None]:
        """Sends expressions to the pool, also from child tasks. Enter it once for each request or operation."""
        token = RUNNER.set(partial(self._run, _Allowance(self._limits.max_total_expression_seconds)))
        try:
            yield
        finally:
            RUNNER.reset(token)

    def close(self) -> None:
        """A worker that is busy ends with its call."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().end()

    def _run(self, left: _Allowance, function: Callable[..., Any], expression: str, arguments: tuple[Any, ...]) -> Any:
        if left.stopped:
            raise left.stopped.with_traceback(None)
        if left.seconds <= 0:
            raise self._over_limit("max_total_expression_seconds")
        most = self._limits.max_expression_milliseconds / 1000
        with self._worker() as worker:
            try:
                answer, seconds = worker.call(most, function, expression, *arguments)
            except (EOFError, OSError, pickle.UnpicklingError):
                left.stopped = self._explain(worker.end())
                raise left.stopped from None
        left.seconds -= seconds
        if isinstance(answer, Misuse):
            raise answer
        return answer

    def _explain(self, exit_status: int) -> Stopped:
        if exit_status not in _LIMIT_BY_EXIT:
            return Stopped("the expression's process was killed")
        return self._over_limit(_LIMIT_BY_EXIT[exit_status])

    def _over_limit(self, limit: str) -> Stopped:
        problem = self._limits.exceeded(limit, "the expression")
        return Stopped(problem.message, problem.hint)

    @contextmanager
    def _worker(self) -> Iterator["_Worker"]:
        with self._slots:
            worker = self._take_idle() or _Worker(self._limits.max_expression_bytes)
            try:
                yield worker
            except BaseException:
                worker.end()
                raise
            with self._lock:
                self._idle.append(worker)
        if self._closed:
            self.close()

    def _take_idle(self) -> "_Worker | None":
        with self._lock:
            while self._idle:
                if (worker := self._idle.pop()).is_alive:
                    return worker
                worker.end()
        return None


class _Worker:
    def __init__(self, memory: int) -> None:
        # With its own session it gets no Ctrl-C from the terminal. With -P it imports nothing from the working folder.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stoker.inputs.expression_worker", str(memory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, *call: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        pickle.dump(call, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def end(self) -> int:
        """Returns its exit status."""
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
        return self._process.wait()
